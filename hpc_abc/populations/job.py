"""What the workers of `hpc-abc populate` run: a model, and calibrations of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.populations.built_in import BatchFunction
from hpc_abc.populations.settings import PopulationSettings
from hpc_abc.problem.batch import Batch, generator
from hpc_abc.problem.result import Calls
from hpc_abc.problem.sample import Sample
from hpc_abc.running.job import Run, RunState, SamplingJob, conclusion
from hpc_abc.running.resumable import Session
from hpc_abc.running.users.programs.program import Program
from hpc_abc.running.users.script_values import ScriptValues
from hpc_abc.running.users.simulator import Simulator
from hpc_abc.samplers.interface import Outcome
from hpc_abc.samplers.sabc.annealer import Annealer

ACCEPTED = "accepted"  # the phase in which particles are simulated once more
PATIENCE = 10  # times the time limit in that phase: a particle that was just in time must not be lost


def _without_rng(function: Callable[[np.ndarray], Any], theta: np.ndarray, _rng: Any) -> Any:
    return function(theta)


@dataclass(frozen=True)
class UserFunction:
    """A user's `function(theta)`, which takes one row or, if vectorised, many; or a program."""

    simulator: Simulator
    vectorised: bool
    script_values: ScriptValues

    @classmethod
    def of(cls, function: Any, settings: PopulationSettings, labels: tuple[str, ...]) -> Self:
        """`labels` are those of the outputs, unless the user gave them no names."""
        simulate_fn = function if isinstance(function, Program) else partial(_without_rng, function)
        shape, limit = (len(settings.outputs),), settings.time_limit
        simulator = Simulator(simulate_fn, tuple(settings.box), shape, time_limit=limit, labels=labels)
        return cls(simulator, settings.vectorised, ScriptValues(function))

    def __call__(self, theta: np.ndarray, patient: bool = False) -> np.ndarray:
        simulator, keys = self.simulator, fixed_batch(theta).keys
        if patient and simulator.time_limit:
            simulator = simulator.with_time_limit(PATIENCE * simulator.time_limit)
        return simulator(theta[None], keys[:1])[0] if self.vectorised else simulator(theta, keys)


@dataclass(frozen=True)
class Model:
    """Some columns of a deterministic function's outputs."""

    function: BatchFunction
    columns: tuple[int, ...]

    def __call__(self, batch: Batch) -> np.ndarray:
        if isinstance(self.function, UserFunction):
            return self.function(batch.theta, patient=batch.phase == ACCEPTED)[:, self.columns]
        return self.function(batch.theta)[:, self.columns]

    @property
    def program(self) -> Program | None:
        return self.function.simulator.program if isinstance(self.function, UserFunction) else None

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
        return Batch(outcome.sample.theta, outcome.sample.key, ACCEPTED)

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
