"""All that a worker needs to infer data sets with a user's simulator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hpc_abc import summaries
from hpc_abc.errors import InputError, SimulationError
from hpc_abc.problem.batch import Batch, simulation_keys
from hpc_abc.running.users.simulator import Simulator, from_blocks, own_traceback, to_blocks
from hpc_abc.samplers.annealer import Annealer
from hpc_abc.samplers.moments import table_layout
from hpc_abc.samplers.state import State

HELD_NUMBERS = 1 << 22  # of results at a time, before they are reduced
STORED_CALLS = 20  # of a batched simulator, among those with a failure


@dataclass(frozen=True)
class Comparison:
    """Turns results into the numbers that the sampler compares with one data set."""

    observed: np.ndarray  # NaN where a value is missing
    distance: Callable[[np.ndarray, np.ndarray], Any] | None = None
    learned: summaries.Summary | None = None
    widest: int | None = None  # more outputs than this are averaged with their neighbours

    @property
    def measured(self) -> np.ndarray:
        return ~np.isnan(self.observed.ravel())

    @property
    def target(self) -> np.ndarray:
        return np.zeros(self._components) if self.distance else self(self.observed[None])[0]

    @property
    def layout(self) -> np.ndarray:
        """Reduced results have lost the shape of the data, and are one series."""
        is_reduced = self.distance or self.learned or len(self.target) != self.measured.sum()
        return table_layout(~np.isnan(self.target if is_reduced else self.observed))

    @cached_property
    def _components(self) -> int:
        distances = self._distance_of(self.observed)
        if np.isnan(distances).any() and not self.measured.all():
            raise InputError(
                "the distance gives NaN for data with missing values. Both of its arguments have those gaps: "
                "use functions such as np.nanmean"
            )
        return len(distances)

    def succeeded(self, results: np.ndarray) -> np.ndarray:
        return np.isfinite(results.reshape(len(results), -1)[:, self.measured]).all(axis=1)

    def __call__(self, results: np.ndarray) -> np.ndarray:
        """(n, numbers) from results (n, *observed.shape). A failure stays a row that is not finite."""
        if self.distance:
            return self._distances(results)
        values = results.reshape(len(results), -1)
        if self.learned:
            return np.where(self.succeeded(results)[:, None], summaries.apply(self.learned, values), np.nan)
        values = values if self.measured.all() else values[:, self.measured]
        if not self.widest or values.shape[1] <= self.widest:
            return values
        with np.errstate(invalid="ignore", over="ignore"):
            return np.add.reduceat(values, np.arange(self.widest) * values.shape[1] // self.widest, axis=1)

    def _distances(self, results: np.ndarray) -> np.ndarray:
        distances = np.full((len(results), self._components), np.nan)
        results = np.where(np.isnan(self.observed), np.nan, results)  # the same gaps on both sides
        for i in np.flatnonzero(self.succeeded(results)):
            distances[i] = self._distance_of(results[i])
        if (negative := distances[np.isfinite(distances) & (distances < 0)]).size:
            raise SimulationError(f"The distance returned {negative[0]:g}, but it must never be negative.")
        return distances

    def _distance_of(self, result: np.ndarray) -> np.ndarray:
        assert self.distance is not None
        try:
            return np.ravel(self.distance(result.copy(), self.observed.copy())) + 0.0
        except Exception as error:
            raise SimulationError(f"The distance failed for {result}.\n{own_traceback(error)}") from None


@dataclass(frozen=True)
class Caller:
    """The simulator for the scheduler. The row of a batched one is a whole block, which nothing can split."""

    simulator: Simulator
    block: int
    cases: dict[str, Simulator] = field(default_factory=dict)  # in its place, for the runs that they name

    def wrap(self, batch: Batch) -> Batch:
        return Batch(*to_blocks(batch.theta, batch.keys, self.block), batch.phase) if self.block else batch

    def unwrap(self, outputs: np.ndarray, rows: int) -> np.ndarray:
        return from_blocks(outputs, rows) if self.block else outputs

    def __call__(self, batch: Batch, run: str = "") -> np.ndarray:
        return self.cases.get(run, self.simulator)(batch.theta, batch.keys)

    def note_calls(self, noted: Batch, batch: Batch, succeeded: np.ndarray) -> Batch:
        """Add the blocks of `batch` that hold a failure, as only the whole call can replay one."""
        if not self.block or succeeded.all():
            return noted
        call = np.arange(len(succeeded)) // self.block
        rows = np.isin(call, np.unique(call[~succeeded])[: STORED_CALLS - len(np.unique(noted.keys))])
        keys = batch.keys[call[rows] * self.block]
        return Batch(np.concatenate([noted.theta, batch.theta[rows]]), np.concatenate([noted.keys, keys]))


class DatasetState(NamedTuple):
    batch: Batch | None
    annealing: State
    failed_calls: Batch
    predictive: np.ndarray | None = None


@dataclass(frozen=True)
class InferenceJob:
    """One run for each data set: sample, then simulate each draw afresh if `predicts`."""

    caller: Caller
    comparisons: dict[str, Comparison]
    annealers: dict[str, Annealer]
    predicts: bool

    def start(self, run: str) -> DatasetState:
        annealing = self.annealers[run].start()
        assert annealing.batch is not None
        return DatasetState(self.caller.wrap(annealing.batch), annealing, annealing.batch.rows(slice(0)))

    def simulate(self, run: str, batch: Batch) -> np.ndarray:
        if batch.phase == "predictive":
            return self.caller(batch, run)
        comparison, shape = self.comparisons[run], self.comparisons[run].observed.shape
        step = max(1, HELD_NUMBERS // (comparison.observed.size * (self.caller.block or 1)))
        parts = (self.caller(batch.rows(slice(i, i + step)), run) for i in range(0, len(batch.keys), step))
        compared = np.concatenate([comparison(results.reshape(-1, *shape)) for results in parts])
        return compared.reshape(*batch.theta.shape[:-1], -1)

    def predictive_batch(self, run: str, annealing: State) -> Batch:
        assert annealing.particles is not None
        theta = annealing.particles.theta
        return Batch(
            theta, simulation_keys(len(theta), self.annealers[run].seed, run, "predictive"), "predictive"
        )

    def advance(self, run: str, state: DatasetState, outputs: np.ndarray) -> DatasetState:
        asked = state.annealing.batch or self.predictive_batch(run, state.annealing)
        outputs = self.caller.unwrap(outputs, len(asked.keys))
        if asked.phase == "predictive":
            calls = self.caller.note_calls(
                state.failed_calls, asked, self.comparisons[run].succeeded(outputs)
            )
            return DatasetState(None, state.annealing, calls, outputs)
        calls = self.caller.note_calls(state.failed_calls, asked, np.isfinite(outputs).all(axis=1))
        annealing = self.annealers[run].advance(state.annealing, outputs)
        batch = annealing.batch or (self.predictive_batch(run, annealing) if self.predicts else None)
        return DatasetState(batch and self.caller.wrap(batch), annealing, calls)

    def progress(self, state: DatasetState) -> float:
        return state.annealing.progress
