"""The one job: each run samples, then simulates its draws once more and concludes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.parallel.tasks import batches
from hpc_abc.problem.archive import Earlier
from hpc_abc.problem.batch import Batch
from hpc_abc.problem.result import Calls
from hpc_abc.problem.sample import Bank
from hpc_abc.running.blocks import Blocks
from hpc_abc.samplers.failures import succeeded
from hpc_abc.samplers.interface import Outcome, Sampler

HELD_RUNS = 64  # that a process keeps built
START = "start"  # the phase of a batch with no rows, which a run that takes up simulations begins with


class Run:
    """What the job needs of one run. Any process can build it from the run's name."""

    sampler: Sampler
    blocks = Blocks()
    known: Outcome | None = None  # if the sampling was done before

    def after(self, earlier: Earlier) -> "Run":
        """The same run, starting from these simulations."""
        raise NotImplementedError

    def simulate(self, batch: Batch) -> np.ndarray:
        """For a batch as `blocks` wraps it: the sampler's numbers, or for the last batch the full results."""
        raise NotImplementedError

    def last_batch(self, outcome: Outcome) -> Batch:
        raise NotImplementedError

    def conclude(self, outcome: Outcome, results: np.ndarray, calls: Calls) -> Any:
        """A tree of arrays, from the last batch's results and the failed calls before it."""
        raise NotImplementedError


class RunState(NamedTuple):
    batch: Batch | None
    calls: Calls  # of a batched simulator, with a failure
    sampling: Any = None  # the sampler's own state, until it has ended
    outcome: Outcome | None = None  # and then its result
    conclusion: Any = None
    ahead: tuple[Batch, ...] = ()
    earlier: Earlier | None = None


def taking_up(earlier: Earlier, calls: Calls) -> RunState:
    """A first state. The job goes to every process, but a state only to the one that takes its next step."""
    return RunState(Batch(calls.theta[:0], calls.key[:0], START), calls, earlier=earlier)


@dataclass(frozen=True)
class SamplingJob:
    build_fn: Callable[[str], Run]
    warm_up: Callable[[], None]
    _built: dict[str, Run] = field(default_factory=dict)

    def _run(self, name: str) -> Run:
        if name not in self._built:
            if len(self._built) >= HELD_RUNS:
                del self._built[next(iter(self._built))]
            self._built[name] = self.build_fn(name)
        return self._built[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return SamplingJob, (self.build_fn, self.warm_up)

    def start(self, name: str) -> RunState:
        run = self._run(name)
        if run.known:
            return self._ask_last(run, run.known, run.blocks.no_calls(run.last_batch(run.known)))
        sampling = run.sampler.start()
        return self._ask(run, sampling, run.blocks.no_calls(sampling.batch))

    def simulate(self, name: str, batch: Batch) -> np.ndarray:
        return np.empty(0) if batch.phase == START else self._run(name).simulate(batch)

    def advance(self, name: str, state: RunState, outputs: np.ndarray) -> RunState:
        if state.earlier is None:
            return self._advance(self._run(name), state, outputs)
        earlier = state.earlier
        following = self._advance(self._run(name).after(earlier), state, outputs)
        if following.sampling is None:  # the outcome has the bank now
            earlier = earlier._replace(bank=Bank(*(rows[:0].copy() for rows in earlier.bank)))
        return following._replace(earlier=earlier)

    def _advance(self, run: Run, state: RunState, outputs: np.ndarray) -> RunState:
        if state.batch and state.batch.phase == START:
            return self._ask(run, run.sampler.start(), state.calls)
        if state.outcome:
            results = run.blocks.unwrap(outputs, run.last_batch(state.outcome))
            return RunState(None, state.calls, conclusion=run.conclude(state.outcome, results, state.calls))
        outputs = run.blocks.unwrap(outputs, state.sampling.batch)
        calls = run.blocks.noted(state.calls, state.sampling.batch, succeeded(outputs))
        return self._ask(run, run.sampler.advance(state.sampling, outputs), calls, state.ahead)

    def _ask(self, run: Run, sampling: Any, calls: Calls, wrapped: tuple[Batch, ...] = ()) -> RunState:
        """The sampler's batches, of which the first few are `wrapped` already."""
        if sampling.batch is None:
            return self._ask_last(run, run.sampler.result(sampling), calls)
        wrapped += tuple(map(run.blocks.wrap, batches(sampling)[len(wrapped) :]))
        return RunState(wrapped[0], calls, sampling, ahead=wrapped[1:])

    def _ask_last(self, run: Run, outcome: Outcome, calls: Calls) -> RunState:
        if len((batch := run.last_batch(outcome)).keys):
            return RunState(run.blocks.wrap(batch), calls, outcome=outcome)
        return RunState(None, calls, conclusion=run.conclude(outcome, np.empty(0), calls))

    def progress(self, state: RunState) -> float:
        if state.outcome is None and state.sampling is None:
            return 0.0
        return 0.9 * (1 if state.outcome else state.sampling.progress)  # the rest is the last batch


def conclusion(state: RunState) -> Any:
    return state.conclusion
