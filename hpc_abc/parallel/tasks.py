"""Jobs, and the two kinds of task that any process can do for one."""

import pickle
import traceback
from time import perf_counter
from typing import Any, NamedTuple, Protocol

import numpy as np

from hpc_abc.errors import HpcAbcError, SimulationError
from hpc_abc.problem.batch import Batch

State = Any  # a tree of NamedTuples with a field `batch`, which is None once the run is finished


class Job(Protocol):
    """Independent runs, each a chain of pure steps with a batch of simulations between them.

    A state may also have `ahead`: the batches that follow its `batch`, whatever that one's results. They are
    simulated while a straggler or a step is awaited. The next state's batches must begin with them.

    A job may also have `warm_up()`, which the master calls before any worker sees the job.
    """

    def start(self, run: str, /) -> State: ...

    def simulate(self, run: str, batch: Batch, /) -> np.ndarray:
        """Row i of the result depends on row i of the batch alone."""

    def advance(self, run: str, state: Any, outputs: np.ndarray, /) -> State: ...

    def progress(self, state: Any, /) -> float:
        """The rough fraction done."""


class Parcel(NamedTuple):
    """An unfinished state on its way from one worker to the next. The master reads only the label."""

    batch: Batch
    progress: float
    pickled: bytes
    ahead: tuple[Batch, ...] = ()


def batches(state: State | Parcel) -> tuple[Batch, ...]:
    """All that a state has asked for, in the order in which its steps take them."""
    if state is None or state.batch is None:
        return ()
    return (state.batch, *getattr(state, "ahead", ()))


def unpacked(state: State | Parcel) -> State:
    return pickle.loads(state.pickled) if isinstance(state, Parcel) else state


class Simulate(NamedTuple):
    """Simulate part of a run's batch."""

    run: str
    batch: Batch


class Step(NamedTuple):
    """Start a run or advance it. With `rows`, simulate whole batches and advance, up to that many rows."""

    run: str
    state: State = None
    outputs: np.ndarray | None = None
    rows: int = 0
    seconds: float = 0.0  # and begin no further batch after this time


class Reply(NamedTuple):
    value: Any  # the outputs of a Simulate, or the state after a Step
    simulations: int = 0
    simulation_seconds: float = 0.0
    output_bytes: int = 0
    steps: int = 0
    step_seconds: float = 0.0


Task = Simulate | Step


def execute(job: Job, task: Task) -> Reply:
    """Do a task. Whatever goes wrong becomes an `HpcAbcError`, which reads the same from any rank."""
    began = perf_counter()
    try:
        if isinstance(task, Simulate):
            outputs = _simulate(job, task.run, task.batch)
            return Reply(outputs, len(outputs), perf_counter() - began, outputs.nbytes)
        if task.rows:
            return _whole_steps(job, task)
        if task.outputs is None:
            state = job.start(task.run)
        else:
            state = job.advance(task.run, unpacked(task.state), task.outputs)
        return Reply(_contiguous(state), steps=1, step_seconds=perf_counter() - began)
    except HpcAbcError:
        raise
    except (Exception, SystemExit) as error:
        raise HpcAbcError(f"A step of {task.run!r} failed.\n{describe(error)}") from None


def _whole_steps(job: Job, task: Step) -> Reply:
    state, phase = unpacked(task.state), task.state.batch.phase
    rows = output_bytes = steps = 0
    simulating = 0.0
    began = now = perf_counter()
    while True:
        outputs = _simulate(job, task.run, state.batch)
        simulating += perf_counter() - now
        rows, output_bytes, steps = rows + len(outputs), output_bytes + outputs.nbytes, steps + 1
        state = _contiguous(job.advance(task.run, state, outputs))
        now, batch = perf_counter(), state.batch
        late = now - began > task.seconds
        if late or batch is None or batch.phase != phase or rows + len(batch.keys) > task.rows:
            return Reply(state, rows, simulating, output_bytes, steps, now - began - simulating)


def _simulate(job: Job, run: str, batch: Batch) -> np.ndarray:
    try:
        # A copy, so that a simulator that writes into its argument does no more harm here than on a worker.
        outputs = job.simulate(run, Batch(batch.theta.copy(), batch.keys.copy(), batch.phase))
    except HpcAbcError:
        raise
    except (Exception, SystemExit) as error:
        raise _blame(job, run, batch, error) from None
    outputs = np.ascontiguousarray(outputs)
    if len(outputs) != len(batch.keys):
        raise SimulationError(f"{len(batch.keys)} simulations of {run!r} gave {len(outputs)} results.")
    return outputs


def _blame(job: Job, run: str, batch: Batch, error: BaseException) -> SimulationError:
    """Find the row that failed, by running halves of the batch again."""
    while (count := len(batch.keys)) > 1:
        for half in (slice(count // 2), slice(count // 2, None)):
            try:
                job.simulate(run, batch.rows(np.arange(count)[half]))
            except (Exception, SystemExit) as again:
                batch, error = batch.rows(half), again
                break
        else:
            break
    where = f"at theta = {batch.theta[0].tolist()} with key {batch.keys[0]}" if count else "on no rows"
    if count > 1:
        where = f"in a batch of {count} but in neither half of it. The batch begins {where}"
    return SimulationError(f"A simulation of {run!r} failed {where}.\n{describe(error)}")


def describe(error: BaseException) -> str:
    """The traceback, without the frame that caught it."""
    frames = error.__traceback__ and error.__traceback__.tb_next
    return "".join(traceback.format_exception(type(error), error, frames, chain=False)).rstrip()


def _contiguous(tree: Any) -> Any:
    """Sums round differently with the memory layout, so a state has the one that messages and files give."""
    if isinstance(tree, np.ndarray):
        return tree if tree.flags.c_contiguous else tree.copy()
    if isinstance(tree, tuple):
        return tuple.__new__(type(tree), [_contiguous(branch) for branch in tree])
    if isinstance(tree, dict):
        return {name: _contiguous(branch) for name, branch in tree.items()}
    return tree


def array_bytes(tree: Any) -> int:
    if isinstance(tree, tuple | dict):
        return sum(map(array_bytes, tree.values() if isinstance(tree, dict) else tree))
    return len(tree) if isinstance(tree, bytes) else getattr(tree, "nbytes", 0)
