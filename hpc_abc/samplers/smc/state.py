"""The sampler's state: an immutable tree of arrays, so that a checkpoint is just a copy."""

from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch
from hpc_abc.problem.sample import Failures, History
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc.chains import Chains
from hpc_abc.samplers.smc.moves import Guide, Proposals, Tuning
from hpc_abc.samplers.smc.surrogate import Memory, Polynomial


class Particles(NamedTuple):
    position: np.ndarray  # (n, parameters), where the prior is a standard normal
    energy: np.ndarray  # (n,)
    key: np.ndarray  # (n,) of the simulation behind it: copies share it

    def rows(self, index: np.ndarray) -> "Particles":
        return Particles(*(column[index] for column in self))

    def joined(self, more: "Particles") -> "Particles":
        return Particles(*map(np.concatenate, zip(self, more, strict=True)))


class Draws(NamedTuple):
    """Independent draws whose simulations are under way: from the prior, or for the evidence."""

    batch: Batch
    position: np.ndarray  # (simulations, parameters)
    mixture: Mixture | None = None  # that they came from, for the evidence
    outside: int = 0  # further ones, which broke the constraint


class Turn(NamedTuple):
    """The proposals of one half of the particles, whose simulations are under way."""

    batch: Batch
    position: np.ndarray  # (simulations, parameters)
    half: int
    proposals: Proposals  # of the whole half
    threshold: np.ndarray  # a proposal is accepted if β · u′ is below it, and simulated unless it is −∞


class Stretch(NamedTuple):
    """From one meeting of the halves to the next."""

    half: np.ndarray  # (n,) of each particle
    guides: tuple[Guide, ...]  # for each half
    sweeps: int  # still to end
    moved: int = 0  # in this sweep


class State(NamedTuple):
    queue: tuple[Draws | Turn, ...]
    particles: Particles
    memory: Memory
    tuning: Tuning
    failures: Failures
    history: History
    failed: np.ndarray  # (n, parameters): the positions of the latest failures
    beta: float = 0.0
    due: int = 0  # sweeps of this stage, after the stretch
    stretch: Stretch | None = None
    chains: Chains | None = None  # at temperature 1
    polynomial: Polynomial | None = None
    fitted_at: int = 0  # simulations
    errors: np.ndarray = np.empty(0)  # u − ũ of the latest travels at temperature 1
    evidence: tuple[float, float] = (np.nan, np.nan)  # its log, and the error of that
    gave_up: bool = False
    step: int = 0  # batches so far; it names the random streams
    simulations: int = 0
    progress: float = 0.0

    @property
    def batch(self) -> Batch | None:
        return self.queue[0].batch if self.queue else None

    @property
    def ahead(self) -> tuple[Batch, ...]:
        return tuple(pending.batch for pending in self.queue[1:])
