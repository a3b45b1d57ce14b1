"""Tempered SMC (Del Moral et al. 2006) for an energy that is cheap, and needs no simulation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.emulation.network import features
from hpc_abc.samplers.metropolis import differences, log_uniform
from hpc_abc.samplers.mixture import Mixture, fit_mixture, supported_components
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.sabc.schedules import KEPT, next_beta

EnergyFn = Callable[[np.ndarray], np.ndarray]
FitFn = Callable[[np.ndarray, np.random.Generator], Mixture]  # to particles

UNMOVED, FINALLY_UNMOVED = 0.2, 0.05  # the share of the particles that a stage may leave where they were
MIXED = 0.5  # the largest such share at the end of a run that is trusted
MOST_STEPS, MOST_STAGES = 36, 100
JUMPS = 2  # for each step of differential evolution
STRIDE = 0.4  # of those steps, which are there for where the mixture is thin
RIDGE = 1e-3  # of each variance
DEFENSIVE = (0.15, 1.7)  # the weight of one more component, and its spread over the particles'
ITERATIONS = 6  # of its fit


class Population(NamedTuple):
    position: np.ndarray  # (n, parameters)
    energy: np.ndarray  # (n,)

    def rows(self, index: np.ndarray | slice) -> "Population":
        return Population(self.position[index], self.energy[index])


class Moved(NamedTuple):
    population: Population
    is_mixed: bool  # whether most particles have jumped
    centre: np.ndarray  # the mean of `levels` over the later steps, which is more exact than that of the last


class Tempered(NamedTuple):
    population: Population  # in a random order
    is_mixed: bool
    centre: np.ndarray
    log_evidence: float
    beta: float = 0.0
    stage: int = 0

    @property
    def has_ended(self) -> bool:
        return self.beta == 1 or self.stage == MOST_STAGES


def levels(position: np.ndarray) -> np.ndarray:
    """Where each coordinate lies in its prior, from −1 to 1."""
    return features(True, position)


def _ridge(points: np.ndarray) -> np.ndarray:
    return RIDGE * points.var(axis=0) + 1e-24


def quick_fit(points: np.ndarray, rng: np.random.Generator) -> Mixture:
    return fit_mixture(points, supported_components(points), rng, ridge=_ridge(points), iterations=ITERATIONS)


class _Halves:
    """Each half of the particles makes proposals that were fitted to the other half.

    A fit flatters the points that it was made from, so they would leave the tails too easily. Copies of one
    particle therefore stay together.
    """

    def __init__(self, position: np.ndarray, fit_fn: FitFn, rng: np.random.Generator) -> None:
        originals, original_of = np.unique(position[:, 0], return_inverse=True)
        first = (rng.permutation(len(originals)) % 2 == 0)[original_of]
        self.rows = np.flatnonzero(first), np.flatnonzero(~first)
        self.partners = [position[rows] if len(rows) else position for rows in self.rows[::-1]]
        self.mixtures = [self._defended(fit_fn(partners, rng), partners) for partners in self.partners]

    @staticmethod
    def _defended(mixture: Mixture, partners: np.ndarray) -> Mixture:
        # Particles in a tail that the fit has missed could never jump out, and their copies would pile up.
        share, width = DEFENSIVE
        covariance = np.atleast_2d(np.cov(partners, rowvar=False, bias=True)) + np.diag(_ridge(partners))
        return Mixture(
            np.append((1 - share) * mixture.weights, share),
            np.vstack([mixture.means, partners.mean(axis=0)]),
            np.vstack([mixture.factors, width * np.linalg.cholesky(covariance)[None]]),
        )

    def propose(self, position: np.ndarray, jumps: bool, rng: np.random.Generator) -> np.ndarray:
        proposed = position.copy()
        for rows, partners, mixture in zip(self.rows, self.partners, self.mixtures, strict=True):
            if jumps:
                proposed[rows] = mixture.draw(len(rows), rng)
            else:
                proposed[rows] += STRIDE * differences(partners, len(rows), rng)
        return proposed

    def log_density(self, position: np.ndarray) -> np.ndarray:
        """log q of a jump to each position."""
        log_q = np.empty(len(position))
        for rows, mixture in zip(self.rows, self.mixtures, strict=True):
            log_q[rows] = mixture.log_density(position[rows])
        return log_q


def rejuvenate(
    population: Population,
    prior: Prior,
    energy_fn: EnergyFn,
    beta: float,
    unmoved: float,
    rng: np.random.Generator,
    fit_fn: FitFn = quick_fit,
) -> Moved:
    """Metropolis-Hastings steps on prior · exp(−β u), until all but a share have jumped."""
    (position, energy), count = population, len(population.energy)
    halves, waiting, means = _Halves(position, fit_fn, rng), np.ones(count, bool), []
    density, log_q = prior.log_density(position) - beta * energy, halves.log_density(position)
    for step in range(MOST_STEPS):
        jumps = step % (JUMPS + 1) < JUMPS
        proposed = halves.propose(position, jumps, rng)
        new_energy, new_log_q = energy_fn(proposed), halves.log_density(proposed)
        new_density = prior.log_density(proposed) - beta * new_energy
        log_hastings = log_q - new_log_q if jumps else 0.0
        accepted = new_density - density + log_hastings > log_uniform(count, rng)
        position = np.where(accepted[:, None], proposed, position)
        energy, density, log_q = np.where(
            accepted, (new_energy, new_density, new_log_q), (energy, density, log_q)
        )
        means.append(levels(position).mean(axis=0))
        if jumps:
            waiting &= ~accepted
        if waiting.mean() <= unmoved:
            break
    centre = np.mean(means[len(means) // 4 :], axis=0)
    return Moved(Population(position, energy), bool(waiting.mean() <= MIXED), centre)


def from_prior(prior: Prior, energy_fn: EnergyFn, count: int, rng: np.random.Generator) -> Tempered:
    position = prior.draw(count, rng)
    return Tempered(
        Population(position, energy_fn(position)), True, levels(position).mean(axis=0), prior.log_weight
    )


def cool(
    tempered: Tempered, prior: Prior, energy_fn: EnergyFn, rng: np.random.Generator, fit_fn: FitFn = quick_fit
) -> Tempered:
    """One stage: cool as far as keeps half of the effective sample size, resample and move."""
    population, count = tempered.population, len(tempered.population.energy)
    beta = next_beta(tempered.beta, population.energy, KEPT)
    log_weights = -(beta - tempered.beta) * population.energy
    log_evidence = tempered.log_evidence + float(special.logsumexp(log_weights) - np.log(count))
    population = population.rows(rng.permutation(systematic(log_weights, count, rng)))
    moved = rejuvenate(
        population, prior, energy_fn, beta, FINALLY_UNMOVED if beta == 1 else UNMOVED, rng, fit_fn
    )
    return Tempered(*moved, log_evidence, beta, tempered.stage + 1)


def temper(
    prior: Prior, energy_fn: EnergyFn, count: int, rng: np.random.Generator, fit_fn: FitFn = quick_fit
) -> Tempered:
    tempered = from_prior(prior, energy_fn, count, rng)
    while not tempered.has_ended:
        tempered = cool(tempered, prior, energy_fn, rng, fit_fn)
    return tempered
