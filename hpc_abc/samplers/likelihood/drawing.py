"""Draws from prior × learned likelihood, by tempering from a mixture that covers the simulations."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.emulation.tempering import FitFn, Tempered, rejuvenate, temper
from hpc_abc.samplers.likelihood import laplace
from hpc_abc.samplers.likelihood.density import LOG_ROOT
from hpc_abc.samplers.likelihood.learning import Likelihood
from hpc_abc.samplers.likelihood.region import Region
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc.proposals import fit_population

COMPONENTS = 16  # at most
FITTED = 1_500  # points that a mixture is fitted to, or 40 for each parameter
WIDER = 1.15  # than the simulations, the first particles are
NOWHERE = 1e6  # the energy where the posterior is 0
CHUNK = 2_048  # positions at a time, which fit the processor's cache
COPIES = 0.003  # the share of the last draws that may be copies of others


def outline(points: np.ndarray, rng: np.random.Generator, components: int = COMPONENTS) -> Mixture:
    step = max(1, len(points) // max(FITTED, 40 * points.shape[1]))
    return fit_population(points[::step], components, rng)


@dataclass(frozen=True)
class _Start:
    """A mixture in the part of a prior."""

    mixture: Mixture
    log_weight: float = 0.0

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.mixture.draw(count, rng)

    def log_density(self, position: np.ndarray) -> np.ndarray:
        return self.mixture.log_density(position)


def draw(
    likelihood: Likelihood,
    prior: Prior,
    region: Region,
    simulated: np.ndarray,
    count: int,
    is_last: bool,
    rng: np.random.Generator,
) -> Tempered:
    """Within the region, in which `simulated` are the positions that the likelihood was learned from."""

    def log_posterior_fn(position: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            parts = [likelihood(position[i : i + CHUNK]) for i in range(0, len(position), CHUNK)]
        return prior.log_density(position) - position.shape[1] * LOG_ROOT + np.concatenate(parts)

    cover = outline(simulated, rng, 1 if likelihood.is_linear else 4)
    start: Any = _Start(cover._replace(factors=WIDER * cover.factors))
    fit_fn: FitFn = partial(outline, components=1 if likelihood.is_linear and not is_last else COMPONENTS)
    # With many parameters, no fit to the particles is good enough to jump by.
    if likelihood.is_linear and (normal := laplace.approximation(log_posterior_fn, cover, rng)):
        start, fit_fn = _Start(normal), lambda *_: normal

    def energy_fn(position: np.ndarray) -> np.ndarray:
        """−log(prior × likelihood ÷ start)."""
        with np.errstate(invalid="ignore"):
            energy = start.log_density(position) - log_posterior_fn(position)
        # Past a point only the order matters, and no energy may reach that of an impossible θ.
        energy = np.where(energy > 1e3, 1e3 * (1 + np.log(np.maximum(energy, 1e3) / 1e3)), energy)
        return np.where(region.holds(position) & (energy < NOWHERE), energy, NOWHERE)

    tempered = temper(start, energy_fn, count, rng, fit_fn)
    if is_last:
        moved = rejuvenate(tempered.population, start, energy_fn, tempered.beta, COPIES, rng, fit_fn)
        tempered = tempered._replace(population=moved.population)
    return tempered
