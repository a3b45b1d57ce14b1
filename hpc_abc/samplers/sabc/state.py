"""The annealer's state: immutable trees of arrays, so that a checkpoint is just a copy."""

from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch
from hpc_abc.problem.sample import Failures, History
from hpc_abc.samplers.interface import Arrays


class Particles(NamedTuple):
    """Whole records, one row for each particle. They are only ever permuted together."""

    position: np.ndarray  # (n, parameters), in the prior's coordinates
    theta: np.ndarray  # (n, parameters), in natural units
    distance: np.ndarray  # (n, components)
    energy: np.ndarray  # (n, components)
    key: np.ndarray  # (n,) of the simulation behind the record: copies share it
    ancestor: np.ndarray  # (n,) the first particle of its lineage, for the Monte Carlo error

    def rows(self, index: np.ndarray) -> "Particles":
        return Particles(*(column[index] for column in self))

    def joined(self, more: "Particles") -> "Particles":
        return Particles(*(np.concatenate(pair) for pair in zip(self, more, strict=True)))

    def distinct(self) -> int:
        return len(np.unique(self.key))


class Cooling(NamedTuple):
    """Where the schedule stands. A stage lasts from one resampling to the next."""

    beta: np.ndarray  # (components,) inverse temperatures
    log_evidence: float = 0.0
    sweeps: int = 0  # in this stage
    accepted: int = 0  # in this stage

    def after_sweep(self, moved: int) -> "Cooling":
        return self._replace(sweeps=self.sweeps + 1, accepted=self.accepted + moved)


class Pending(NamedTuple):
    """The proposals whose simulations are under way."""

    particle: np.ndarray  # (m,) which particle made each
    position: np.ndarray  # (m, parameters)
    threshold: np.ndarray  # (m,) a proposal is accepted if beta · energy is below it

    @classmethod
    def none(cls, parameters: int) -> "Pending":
        return cls(np.empty(0, int), np.empty((0, parameters)), np.empty(0))


class Stagger(NamedTuple):
    """The parts of a population whose sweeps overlap, until they next meet."""

    part: np.ndarray  # (n,) of each particle
    queue: tuple[
        tuple[Batch, Pending], ...
    ] = ()  # of the parts that follow the present one; some may be empty
    goes_on: bool = False  # whether another sweep follows this one


class State(NamedTuple):
    batch: Batch | None  # what to simulate next; None once stopped
    pending: Pending
    particles: Particles | None
    cooling: Cooling | None  # None until the prior sample is complete
    table: Arrays  # what the energy learned from the prior sample, then frozen
    memory: Arrays  # what the move carries from one proposal to the next
    failures: Failures
    history: History
    step: int = 0  # batches so far; it names the random streams
    block: int = 0  # the part of the population that is moving, within its sweep
    moved: int = 0  # in this sweep
    simulations: int = 0
    progress: float = 0.0  # a rough fraction of the work done
    stop: str = ""  # why it stopped: a key of `problem.sample.STOP_REASONS`
    stagger: Stagger | None = None

    @property
    def ahead(self) -> tuple[Batch, ...]:
        return tuple(batch for batch, _ in self.stagger.queue if len(batch.keys)) if self.stagger else ()
