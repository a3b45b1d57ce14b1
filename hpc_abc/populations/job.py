"""What the workers of `hpc-abc populate` run: a model, and calibrations of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.populations.built_in import BatchFunction
from hpc_abc.problem.batch import Batch, generator
from hpc_abc.problem.result import Calls
from hpc_abc.problem.sample import Sample
from hpc_abc.running.job import Run, RunState, SamplingJob, conclusion
from hpc_abc.running.resumable import Session
from hpc_abc.running.users.simulator import Simulator
from hpc_abc.samplers.interface import Outcome
from hpc_abc.samplers.sabc.annealer import Annealer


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


class Calibrated(NamedTuple):
    sample: Sample
    outputs: np.ndarray  # of its particles
    is_member: np.ndarray | None


@dataclass
class CalibrationRun(Run):
    """It anneals, simulates its particles once more for their outputs, and may pick a subset."""

    model: Model
    sampler: Annealer
    subset: Subset | None = None

    def simulate(self, batch: Batch) -> np.ndarray:
        return self.model(batch)

    def last_batch(self, outcome: Outcome) -> Batch:
        return Batch(outcome.sample.theta, outcome.sample.key)

    def conclude(self, outcome: Outcome, results: np.ndarray, calls: Calls) -> Calibrated:
        if not np.isfinite(results).all():
            raise SimulationError(
                "The model is not deterministic: it rejected parameters that it had accepted."
            )
        if self.subset is None:
            return Calibrated(outcome.sample, results, None)
        from hpc_abc.populations.subpopulation import choose_members

        data, scored, fewest = self.subset
        rng = generator(self.sampler.seed, self.sampler.name, "members")
        return Calibrated(
            outcome.sample, results, choose_members(results[:, scored], data[:, scored], fewest, rng)
        )


def calibrate(session: Session, runs: dict[str, CalibrationRun], label: str) -> dict[str, Calibrated]:
    job = SamplingJob(runs.__getitem__, next(iter(runs.values())).model.warm_up)
    return session.complete(job, runs, RunState, label, conclusion)


def fixed_batch(theta: np.ndarray) -> Batch:
    """A deterministic model has no use for keys."""
    return Batch(theta, np.zeros(len(theta), np.uint64))
