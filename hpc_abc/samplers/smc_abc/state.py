"""The state of SMC-ABC: immutable trees of arrays, so that a checkpoint is just a copy."""

from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch
from hpc_abc.problem.sample import Failures, History
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc.adjustment import Proposal
from hpc_abc.samplers.smc_abc.metric import Metric


class Simulated(NamedTuple):
    """Simulations that succeeded. The distance changes, so they keep their outputs in its place."""

    position: np.ndarray  # (n, parameters), where the prior is a standard normal
    outputs: np.ndarray  # (n, numbers)
    key: np.ndarray  # (n,) copies share it

    def rows(self, index: slice | np.ndarray) -> "Simulated":
        return Simulated(*(column[index] for column in self))

    def joined(self, more: "Simulated") -> "Simulated":
        return Simulated(*(np.concatenate(pair) for pair in zip(self, more, strict=True)))

    def distinct(self) -> int:
        return len(np.unique(self.key))


class Population(NamedTuple):
    """Particles from π_ε(θ, x) ∝ prior(θ) p(x | θ) 1[d(x) ≤ ε]. A stage has one distance d and one ε."""

    particles: Simulated
    recent: Simulated  # accepted or not: the next distance is learned from them
    metric: Metric | None = None  # None before the first stage
    tolerance: float = np.inf
    earlier: np.ndarray | None = None  # the positions at the end of the last stage
    jump: Mixture | None = None  # fitted once a stage
    sweeps: int = 0  # in this stage


class Importance(NamedTuple):
    """The second phase: independent draws from a proposal that was fitted to the population."""

    proposal: Proposal
    kept: Simulated  # the nearest so far
    cut_short: bool  # the first phase ended before a tighter tolerance had become too costly


class State(NamedTuple):
    batch: Batch | None  # what to simulate next; None at the end
    position: np.ndarray  # of the batch's rows
    movers: np.ndarray  # the particle that proposed each of them
    population: Population
    importance: Importance | None  # None in the first phase
    failures: Failures
    history: History
    step: int = 0  # batches so far; it names the random streams
    simulations: int = 0
    progress: float = 0.0
