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


class Jumps(NamedTuple):
    """A proposal that does not depend on the particle: q(θ) ∝ min(mixture(θ), prior(θ) ÷ c)."""

    mixture: Mixture
    log_c: float


class Population(NamedTuple):
    """Particles from π_ε(θ, x) ∝ prior(θ) p(x | θ) 1[d(x) ≤ ε]. A stage has one distance d and one ε."""

    particles: Simulated
    recent: Simulated  # accepted or not: the next distance is learned from them
    metric: Metric | None = None  # None before the first stage
    tolerance: float = np.inf
    earlier: np.ndarray | None = None  # the positions at the end of the last stage
    jump: Mixture | None = None  # fitted once a stage
    jumps_ahead: Jumps | None = None  # likewise
    stage: int = 0
    cost: float = 0.0  # of this stage so far, in simulations; see `population.accept`
    narrowing: float | None = None  # see `lag.narrowing`


class Asked(NamedTuple):
    """A batch that is under way, with what is needed to judge its results."""

    batch: Batch
    position: np.ndarray  # of its rows
    movers: np.ndarray  # the particle that each row is offered to
    stage: int | None  # in which it was proposed; None in the second phase
    jumps: Jumps | None  # if it was proposed before the particles' places were known


class Importance(NamedTuple):
    """The second phase: independent draws from a proposal that was fitted to the population."""

    proposal: Proposal
    kept: Simulated  # the nearest so far
    cut_short: bool  # the first phase ended before a tighter tolerance had become too costly


class State(NamedTuple):
    asked: tuple[Asked, ...]  # oldest first; none at the end
    population: Population
    importance: Importance | None  # None in the first phase
    failures: Failures
    history: History
    step: int = 0  # batches so far; it names the random streams
    simulations: int = 0
    progress: float = 0.0

    @property
    def batch(self) -> Batch | None:
        return self.asked[0].batch if self.asked else None

    @property
    def ahead(self) -> tuple[Batch, ...]:
        return tuple(asked.batch for asked in self.asked[1:])

    @property
    def committed(self) -> int:
        """Simulations that are done or under way."""
        return self.simulations + sum(len(asked.movers) for asked in self.asked)
