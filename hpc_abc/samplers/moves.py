"""Moves: where each particle proposes to go next.

A proposal outside the prior is rejected, never drawn again: redrawing would drain the prior's edges.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.mixture import Mixture, fit_mixture, supported_components
from hpc_abc.samplers.state import Arrays, Cooling


class Situation(NamedTuple):
    """All that a move may look at."""

    position: np.ndarray  # (m, parameters) of the particles that move
    partners: np.ndarray  # (n, parameters) of the particles that shape the proposal
    cooling: Cooling  # `sweeps` is 0 just after a resampling
    memory: Arrays


class Proposal(NamedTuple):
    position: np.ndarray  # (m, parameters)
    log_hastings: np.ndarray | float  # log q(back) − log q(forth); minus infinity withdraws a proposal
    memory: Arrays


class Move:
    blocks = 2  # one half moves while the other holds still as its partners; with 1, all move at once

    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        raise NotImplementedError

    def observe(self, memory: Arrays, position: np.ndarray, outputs: np.ndarray) -> Arrays:
        """See every valid simulation, accepted or not."""
        return memory


def differences(partners: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Symmetric steps along the lines between random pairs of partners (ter Braak 2006)."""
    size, dimensions = partners.shape
    first = rng.integers(size, size=count)
    second = (first + rng.integers(1, max(size, 2), size=count)) % size
    gamma = 2.38 / np.sqrt(2 * dimensions) * (1 + 1e-5 * rng.standard_normal((count, 1)))
    return gamma * (partners[first] - partners[second])


def jump_distribution(partners: np.ndarray, rng: np.random.Generator) -> Mixture:
    rounding = (1e-12 * partners[0]) ** 2 + 1e-300  # the partners may all be copies of one particle
    ridge = np.maximum(1e-3 * partners.var(axis=0), rounding)
    return fit_mixture(partners, supported_components(partners), rng, ridge=ridge)


def jump_or_step(
    situation: Situation, mixture: Mixture, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """New positions, and which are jumps to the mixture. The others are differential-evolution steps."""
    jumps = rng.random(len(situation.position)) < share
    proposed = situation.position + differences(situation.partners, len(jumps), rng)
    proposed[jumps] = mixture.draw(jumps.sum(), rng)
    return proposed, jumps


class DifferentialEvolution(Move):
    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        steps = differences(situation.partners, len(situation.position), rng)
        return Proposal(situation.position + steps, 0.0, situation.memory)


@dataclass(frozen=True)
class GaussianMove(Move):
    """A random walk whose covariance is `inflation` times the partners'."""

    inflation: float = 0.8

    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        # The triangular factor of the centred partners is a root of their covariance, even a singular one.
        partners = situation.partners
        root = np.linalg.qr(partners - partners.mean(axis=0), mode="r")
        scale = np.sqrt(self.inflation / (len(partners) - 1))
        steps = scale * rng.standard_normal((len(situation.position), len(root))) @ root
        return Proposal(situation.position + steps, 0.0, situation.memory)


class MixtureMove(Move):
    """Half of the particles jump, which crosses the population. Steps reach where the mixture is thin."""

    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        position, mixture = situation.position, jump_distribution(situation.partners, rng)
        proposed, jumps = jump_or_step(situation, mixture, 0.5, rng)
        log_hastings = np.where(jumps, mixture.log_density(position) - mixture.log_density(proposed), 0.0)
        return Proposal(proposed, log_hastings, situation.memory)
