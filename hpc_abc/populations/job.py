"""What the workers of `hpc-abc populate` run: a model, and calibrations of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.populations.built_in import BatchFunction
from hpc_abc.problem.batch import Batch, generator
from hpc_abc.running.users.simulator import Simulator
from hpc_abc.samplers.annealer import Annealer
from hpc_abc.samplers.state import State


@dataclass(frozen=True)
class UserFunction:
    """A user's `function(theta)`, which takes one row or, if vectorised, many."""

    function: Callable[[np.ndarray], Any]
    parameters: tuple[str, ...]
    outputs: int
    labels: tuple[str, ...]  # of the outputs, unless the user gave them no names
    vectorised: bool

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        shape = (self.outputs,)
        simulator = Simulator(
            lambda rows, _rng: self.function(rows), self.parameters, shape, labels=self.labels
        )
        keys = fixed_batch(theta).keys
        return simulator(theta[None], keys[:1])[0] if self.vectorised else simulator(theta, keys)


@dataclass(frozen=True)
class Model:
    """Some columns of a deterministic function's outputs."""

    function: BatchFunction
    columns: tuple[int, ...]

    def __call__(self, batch: Batch) -> np.ndarray:
        return self.function(batch.theta)[:, self.columns]

    def warm_up(self) -> None:
        getattr(self.function, "warm_up", lambda: None)()


class Subset(NamedTuple):
    """How a run picks its population from its particles."""

    data: np.ndarray
    scored: list[int]  # the columns whose divergence is minimised
    fewest: int


class RunState(NamedTuple):
    batch: Batch | None
    annealing: State
    outputs: np.ndarray | None = None  # of the final particles, which are the last batch
    is_member: np.ndarray | None = None


@dataclass(frozen=True)
class CalibrationJob:
    """Each run anneals, simulates its particles once more for their outputs, and may pick a subset."""

    model: Model
    annealers: dict[str, Annealer]
    subsets: dict[str, Subset] = field(default_factory=dict)

    def warm_up(self) -> None:
        self.model.warm_up()

    def start(self, run: str) -> RunState:
        annealing = self.annealers[run].start()
        return RunState(annealing.batch, annealing)

    def simulate(self, run: str, batch: Batch) -> np.ndarray:
        return self.model(batch)

    def advance(self, run: str, state: RunState, outputs: np.ndarray) -> RunState:
        if state.annealing.stop:
            return RunState(None, state.annealing, outputs, self._members(run, outputs))
        annealing = self.annealers[run].advance(state.annealing, outputs)
        if annealing.batch is not None:
            return RunState(annealing.batch, annealing)
        assert annealing.particles is not None
        return RunState(Batch(annealing.particles.theta, annealing.particles.key), annealing)

    def progress(self, state: RunState) -> float:
        return 0.95 * state.annealing.progress

    def _members(self, run: str, outputs: np.ndarray) -> np.ndarray | None:
        if not np.isfinite(outputs).all():
            raise SimulationError(
                "The model is not deterministic: it rejected parameters that it had accepted."
            )
        if run not in self.subsets:
            return None
        from hpc_abc.populations.subpopulation import choose_members

        data, scored, fewest = self.subsets[run]
        rng = generator(self.annealers[run].seed, run, "members")
        return choose_members(outputs[:, scored], data[:, scored], fewest, rng)


def fixed_batch(theta: np.ndarray) -> Batch:
    """A deterministic model has no use for keys."""
    return Batch(theta, np.zeros(len(theta), np.uint64))
