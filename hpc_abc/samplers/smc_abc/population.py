"""The steps of adaptive SMC-ABC (Del Moral, Doucet and Jasra 2012), with a distance learned at each stage."""

import numpy as np

from hpc_abc.samplers.interface import Target
from hpc_abc.samplers.metropolis import jump_or_step, log_uniform
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.smc_abc.lag import narrowing
from hpc_abc.samplers.smc_abc.metric import Metric, learn_metric, plain_metric
from hpc_abc.samplers.smc_abc.moments import table_layout
from hpc_abc.samplers.smc_abc.proposals import fit_population, flatten, with_kernels
from hpc_abc.samplers.smc_abc.state import Asked, Jumps, Population, Simulated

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
    distance, differences = metric.compare(particles.outputs, target.observed)
    distance = np.sort(distance)
    if not len(nearer := distance[distance < distance[-1]][: int(KEPT * len(distance))]):
        return None
    return Population(
        particles,
        population.recent,
        metric,
        tolerance=nearer[-1],
        earlier=particles.position,
        stage=population.stage + 1,
        narrowing=narrowing(particles, differences, population.jump),
    )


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


def _jump(population: Population, rng: np.random.Generator) -> Mixture:
    position = population.particles.position
    return population.jump or flatten(fit_population(position, JUMP_COMPONENTS, rng), JUMP_POWER)


def propose(
    population: Population, target: Target, rng: np.random.Generator
) -> tuple[Population, np.ndarray, np.ndarray]:
    """Which particles are worth a simulation, and at what positions.

    θ' is accepted if log U < log(prior(θ') q(θ) ÷ prior(θ) q(θ')) and d(x') ≤ ε. This is the first test.
    """
    position, jump = population.particles.position, _jump(population, rng)
    proposed, log_hastings = jump_or_step(position, position, jump, JUMPS, rng)
    log_ratio = target.prior.log_density(proposed) - target.prior.log_density(position) + log_hastings
    movers = np.flatnonzero(log_ratio > log_uniform(len(position), rng))
    return population._replace(jump=jump), movers, proposed[movers]


def _log_weights(position: np.ndarray, mixture: Mixture, target: Target) -> np.ndarray:
    """w(θ) = prior(θ) ÷ mixture(θ)."""
    return target.prior.log_density(position) - mixture.log_density(position)


def propose_ahead(
    population: Population, target: Target, rng: np.random.Generator
) -> tuple[Population, np.ndarray, np.ndarray, Jumps]:
    """As `propose`, for particles that will have moved or been resampled by the time that the results are in.

    So all jump, with kernels in place of the steps. The first test is against a typical particle:
    U < w(θ') ÷ c, where c is the median w. This is known as rejection control.
    """
    position, jump = population.particles.position, _jump(population, rng)
    if (jumps := population.jumps_ahead) is None:
        mixture = with_kernels(jump, position, rng)
        jumps = Jumps(mixture, float(np.median(_log_weights(position, mixture, target))))
    proposed = jumps.mixture.draw(len(position), rng)
    log_ratio = _log_weights(proposed, jumps.mixture, target) - jumps.log_c
    movers = np.flatnonzero(log_ratio > log_uniform(len(position), rng))
    return population._replace(jump=jump, jumps_ahead=jumps), movers, proposed[movers], jumps


def _passes_late_test(
    position: np.ndarray, proposed: np.ndarray, jumps: Jumps, target: Target, rng: np.random.Generator
) -> np.ndarray:
    """U < prior(θ') q(θ) ÷ prior(θ) q(θ') = max(w(θ'), c) ÷ max(w(θ), c), for the particle θ as it is now."""
    both = _log_weights(np.vstack([position, proposed]), jumps.mixture, target)
    old, new = np.split(np.maximum(both, jumps.log_c), 2)
    return new - old > log_uniform(len(position), rng)


def accept(
    population: Population,
    asked: Asked,
    valid: np.ndarray,
    candidates: Simulated,
    target: Target,
    rng: np.random.Generator,
) -> tuple[Population, float]:
    """The second test, for the `valid` rows of a batch. Also the share of the particles that moved."""
    count, movers = len(population.particles.key), asked.movers[valid]
    accepted = np.flatnonzero(_is_within(population, candidates.outputs, target)) if len(movers) else movers
    if asked.jumps and len(accepted):
        now, proposed = population.particles.position[movers[accepted]], candidates.position[accepted]
        accepted = accepted[_passes_late_test(now, proposed, asked.jumps, target, rng)]
    source = np.arange(count)
    source[movers[accepted]] = count + accepted
    particles = population.particles.joined(candidates).rows(source)
    # A proposal from an earlier stage is that much less likely to be accepted, which is no fault of this one.
    assert asked.stage is not None
    cost = population.cost + len(valid) * KEPT ** (population.stage - asked.stage)
    return population._replace(particles=particles, cost=cost), len(accepted) / count
