"""The steps of adaptive SMC-ABC (Del Moral, Doucet and Jasra 2012), with a distance learned at each stage."""

import numpy as np

from hpc_abc.samplers.interface import Target
from hpc_abc.samplers.metropolis import jump_or_step, log_uniform
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.smc_abc.metric import Metric, learn_metric, plain_metric
from hpc_abc.samplers.smc_abc.moments import table_layout
from hpc_abc.samplers.smc_abc.proposals import fit_population, flatten
from hpc_abc.samplers.smc_abc.state import Population, Simulated

KEPT = 0.3  # of the particles, at each new tolerance
FINEST = 1e-7  # of the prior's spread: a thinner population has a covariance that rounding may spoil
JUMPS = 0.8  # of the proposals; the others are differential-evolution steps
JUMP_POWER = 0.8  # of the likelihood in a jump's mixture, which widens it a little
JUMP_COMPONENTS = 4


def learn_distance(target: Target, simulated: Simulated) -> Metric:
    if target.are_distances:
        return plain_metric(simulated.outputs, target.observed)
    return learn_metric(simulated.position, simulated.outputs, target.observed, table_layout(target.measured))


def tighten(population: Population, target: Target) -> Population | None:
    """With the next distance, and its quantile `KEPT` as the tolerance. None if there is no room for one."""
    particles = population.particles
    if np.linalg.eigvalsh(np.atleast_2d(np.cov(particles.position.T)))[0] < FINEST**2:
        return None
    metric = learn_distance(target, population.recent)
    distance = np.sort(metric.compare(particles.outputs, target.observed)[0])
    if not len(nearer := distance[distance < distance[-1]][: int(KEPT * len(distance))]):
        return None
    return population._replace(metric=metric, tolerance=nearer[-1], earlier=particles.position, sweeps=0)


def _is_within(population: Population, outputs: np.ndarray, target: Target) -> np.ndarray:
    if population.metric is None:
        return np.ones(len(outputs), bool)
    return population.metric.compare(outputs, target.observed)[0] <= population.tolerance


def resample(population: Population, target: Target, rng: np.random.Generator) -> Population:
    """With the weights 1[d(x) ≤ ε]."""
    log_weights = np.where(_is_within(population, population.particles.outputs, target), 0.0, -np.inf)
    return population._replace(
        particles=population.particles.rows(systematic(log_weights, len(log_weights), rng))
    )


def propose(
    population: Population, target: Target, rng: np.random.Generator
) -> tuple[Population, np.ndarray, np.ndarray]:
    """Which particles are worth a simulation, and at what positions.

    θ' is accepted if log U < log(prior(θ') q(θ) ÷ prior(θ) q(θ')) and d(x') ≤ ε. This is the first test.
    """
    position, jump = population.particles.position, population.jump
    if jump is None or not population.sweeps:
        jump = flatten(fit_population(position, JUMP_COMPONENTS, rng), JUMP_POWER)
    proposed, log_hastings = jump_or_step(position, position, jump, JUMPS, rng)
    log_ratio = target.prior.log_density(proposed) - target.prior.log_density(position) + log_hastings
    movers = np.flatnonzero(log_ratio > log_uniform(len(position), rng))
    return population._replace(jump=jump), movers, proposed[movers]


def accept(
    population: Population, movers: np.ndarray, candidates: Simulated, target: Target
) -> tuple[Population, float]:
    """The second test. Also the share of the particles that moved."""
    count = len(population.particles.key)
    accepted = np.flatnonzero(_is_within(population, candidates.outputs, target)) if len(movers) else movers
    source = np.arange(count)
    source[movers[accepted]] = count + accepted
    particles = population.particles.joined(candidates).rows(source)
    return population._replace(particles=particles, sweeps=population.sweeps + 1), len(accepted) / count
