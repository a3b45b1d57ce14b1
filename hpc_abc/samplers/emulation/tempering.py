"""Tempered SMC (Del Moral et al. 2006) for an energy that is cheap, so that it needs no scheduler."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.metropolis import differences, log_uniform
from hpc_abc.samplers.mixture import fit_mixture, supported_components
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.sabc.schedules import KEPT, next_beta

EnergyFn = Callable[[np.ndarray], np.ndarray]

UNMOVED, FINALLY_UNMOVED = 0.3, 0.03  # the share of the particles that a stage may leave where they were
MOST_STEPS, MOST_STAGES = 60, 100
JUMPS = 3  # for each step of differential evolution
STRIDE = 0.5  # of those steps, which are there for where the mixture is thin
RIDGE = 1e-3  # of each variance


class Population(NamedTuple):
    position: np.ndarray  # (n, parameters)
    energy: np.ndarray  # (n,)

    def rows(self, index: np.ndarray | slice) -> "Population":
        return Population(self.position[index], self.energy[index])


class Tempered(NamedTuple):
    population: Population  # in a random order
    log_evidence: float
    stages: list[np.ndarray]  # the positions at each temperature, from the prior on
    is_mixed: bool  # whether it reached temperature 1, and moved there


def rejuvenate(
    population: Population, prior: Prior, energy_fn: EnergyFn, beta: float, unmoved: float, rng: np.random.Generator
) -> tuple[Population, bool]:
    """Metropolis-Hastings steps on prior · exp(−β u), until all but a share have jumped; and whether they did."""
    (partners, energy), count = population, len(population.energy)
    ridge = RIDGE * partners.var(axis=0) + 1e-24
    mixture = fit_mixture(partners, supported_components(partners), rng, ridge=ridge, iterations=8)
    position, waiting = partners, np.ones(count, bool)
    density, log_q = prior.log_density(position) - beta * energy, mixture.log_density(position)
    for step in range(MOST_STEPS):
        jumps = step % (JUMPS + 1) < JUMPS
        proposed = mixture.draw(count, rng) if jumps else position + STRIDE * differences(partners, count, rng)
        new_energy, new_log_q = energy_fn(proposed), mixture.log_density(proposed)
        new_density = prior.log_density(proposed) - beta * new_energy
        log_hastings = log_q - new_log_q if jumps else 0.0
        accepted = new_density - density + log_hastings > log_uniform(count, rng)
        position = np.where(accepted[:, None], proposed, position)
        energy, density, log_q = np.where(accepted, (new_energy, new_density, new_log_q), (energy, density, log_q))
        if jumps:
            waiting &= ~accepted
        if waiting.mean() <= unmoved:
            break
    return Population(position, energy), bool(waiting.mean() <= UNMOVED)


def temper(prior: Prior, energy_fn: EnergyFn, count: int, rng: np.random.Generator) -> Tempered:
    """Each stage cools as far as keeps half of the effective sample size, resamples and moves."""
    position = prior.draw(count, rng)
    population, stages = Population(position, energy_fn(position)), [position]
    beta, log_evidence, is_mixed = 0.0, prior.log_weight, False
    while beta < 1 and len(stages) <= MOST_STAGES:
        colder = next_beta(beta, population.energy, KEPT)
        log_weights, beta = -(colder - beta) * population.energy, colder
        log_evidence += float(special.logsumexp(log_weights) - np.log(count))
        population = population.rows(rng.permutation(systematic(log_weights, count, rng)))
        unmoved = FINALLY_UNMOVED if beta == 1 else UNMOVED
        population, is_mixed = rejuvenate(population, prior, energy_fn, beta, unmoved, rng)
        stages.append(population.position)
    return Tempered(population, log_evidence, stages, is_mixed and beta == 1)
