"""Moves: where each particle proposes to go next.

A proposal outside the prior is rejected, never drawn again: redrawing would drain the prior's edges.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.interface import Arrays
from hpc_abc.samplers.metropolis import differences, jump_or_step
from hpc_abc.samplers.mixture import Mixture, fit_mixture, supported_components
from hpc_abc.samplers.sabc.state import Cooling

JUMPS = 0.5  # of the proposals of a `MixtureMove`
RIDGE = 1e-3  # of each variance, added to the components of a jump so that none is singular


class Situation(NamedTuple):
    """All that a move may look at."""

    position: np.ndarray  # (m, parameters) of the particles that move
    partners: np.ndarray  # (n, parameters) of the particles that shape the proposal
    cooling: Cooling
    memory: Arrays


class Proposal(NamedTuple):
    position: np.ndarray  # (m, parameters)
    log_hastings: np.ndarray | float  # log q(back) − log q(forth); minus infinity withdraws a proposal
    memory: Arrays


class Move:
    blocks = 2  # one half moves while the other holds still as its partners; with 1, all move at once
    least_acceptance = 0.0  # in the last stage; with less, the particles that moved may be the same few

    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        raise NotImplementedError

    def propose_apart(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        """For movers that have no copy among their partners."""
        return self.propose(situation, rng)

    def begin_stage(self, memory: Arrays, position: np.ndarray, rng: np.random.Generator) -> Arrays:
        """See all the particles, just after a resampling."""
        return memory

    def observe(self, memory: Arrays, position: np.ndarray, outputs: np.ndarray) -> Arrays:
        """See every valid simulation, accepted or not."""
        return memory


def split_by_original(position: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """A random part for each particle, which its copies share."""
    originals, original_of = np.unique(position[:, 0], return_inverse=True)
    return (rng.permutation(len(originals)) % parts)[original_of]


def jump_distribution(partners: np.ndarray, rng: np.random.Generator) -> Mixture:
    rounding = (1e-12 * partners[0]) ** 2 + 1e-300  # the partners may all be copies of one particle
    ridge = np.maximum(RIDGE * partners.var(axis=0), rounding)
    return fit_mixture(partners, supported_components(partners), rng, ridge=ridge)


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
    """Some particles jump, which crosses the population. Steps reach where the mixture is thin."""

    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        position, partners = situation.position, situation.partners
        proposed, log_hastings = jump_or_step(
            position, partners, jump_distribution(partners, rng), JUMPS, rng
        )
        return Proposal(proposed, log_hastings, situation.memory)
