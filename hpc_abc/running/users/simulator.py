"""Users' own simulators: given a random stream for each key, and checked at every call."""

import math
import pickle
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.files.fingerprint import reachable
from hpc_abc.parallel.pickling import GLOBAL_GENERATORS, deep_copy
from hpc_abc.running.users.gaps import ShapeCheck, has_failed, with_gaps
from hpc_abc.running.users.importing import own_traceback
from hpc_abc.running.users.programs.failures import Request
from hpc_abc.running.users.programs.program import Program
from hpc_abc.running.users.returned import as_numbers, in_order
from hpc_abc.running.users.shipping import Code, code_of, forget_code
from hpc_abc.running.users.streams import GENERATORS, Seeder, Streams, borrowed_generators, global_generators
from hpc_abc.running.users.watchdog import WATCHDOG, Late

SIGNS_OF_A_SLIP = "shape", "indices", "unpack"  # in `batched`, among the words of an error
BATCHED = "With `batched`, theta has a row for each simulation, and so must the result."
UNBATCHED = "Without `batched`, theta is one vector of parameters."


@contextmanager
def watched() -> Iterator[None]:
    """Around a run. The one child for all time limits holds the code as it was, so it ends with the run."""
    try:
        yield
    finally:
        WATCHDOG.close()
        forget_code()


def own_generators(code: Any) -> list[Any]:
    """The random generators that the code keeps from call to call."""
    found = [part for part in reachable(code) if issubclass(type(part), GENERATORS)]
    return [x for x in found if id(x) not in GLOBAL_GENERATORS and type(x) is not random.SystemRandom]


class Trace(NamedTuple):
    """A call, with where its random numbers came from."""

    result: np.ndarray
    used_rng: bool = False
    global_marks: tuple[Any, ...] = ()  # how far each global generator that it used had got
    own_before: tuple[bytes, ...] = ()  # the states of `own_generators`
    own_after: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Simulator:
    """Calls `function(theta, rng, **conditions)` for rows of parameters, for one case.

    A failed simulation is a row that is not finite. A batched function takes many rows with one generator.
    Its results depend on which rows go together, so it is called on blocks that `running.blocks` has fixed.
    Cases that have the very same `function` and `reduce` share them in messages, and in a time limit's child.
    """

    function: Callable[..., Any]
    parameters: Sequence[str]
    shape: tuple[int, ...]  # of one result, after `reduce`
    reduce: Callable[[Any], Any] | None = None  # applied to each result, such as a summary
    time_limit: float | None = None  # seconds for one call. A function then runs in a child.
    labels: tuple[str, ...] = ()  # of the last axis of a result; one that has labels is matched to them
    conditions: Mapping[str, Any] = field(default_factory=dict)  # each call gets copies
    gaps: Any = None  # `gaps_of` the data before `reduce`; each result is given them
    given_shape: tuple[int, ...] = ()  # of those data, if the results' scatter must be like theirs

    def __call__(self, theta: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """(n, *shape) from theta (n, parameters); from blocks (n, block, parameters), (n, block, *shape)."""
        outputs = np.full((*theta.shape[:-1], *self.shape), np.nan)
        call = self._call_in_child if self._is_watched else self._call

        def fill(row: int, key: int) -> None:
            try:
                outputs[row] = call(theta[row].copy(), key)
            except SimulationError as error:
                raise self._located(error, theta[row], key) from None

        with self._code.at_home():
            if keys.any() and not self._is_watched:
                self._seeder.run(fill, keys.tolist())
            else:  # the child seeds its own generators, and a deterministic model has no keys
                for row, key in enumerate(keys.tolist()):
                    fill(row, key)
        return outputs

    def trace(self, theta: np.ndarray, key: int) -> Trace:
        """One call, for a row or a block."""
        try:
            return self._in_child("_trace", theta, key) if self.time_limit else self._trace(theta.copy(), key)
        except Late:
            return Trace(np.array(np.nan))
        except SimulationError as error:
            raise self._located(error, theta, key) from None

    def with_time_limit(self, seconds: float) -> "Simulator":
        return CaseFields(self._case.fields | {"time_limit": seconds}).with_code(self._code)

    @property
    def program(self) -> Program | None:
        return self.function if isinstance(self.function, Program) else None

    def program_log(self, theta: np.ndarray, key: int) -> str:
        """Of a call that failed, by making it again."""
        assert self.program
        try:
            self.program.insist(self._request(theta, key))
        except SimulationError as error:
            return f"One was {self._where(theta, key)}. {error}"
        return (
            "Yet the program works here. So its summary is NaN, or it fails on other nodes or beside itself."
        )

    def _request(self, theta: np.ndarray, key: int) -> Request:
        values = dict(zip(self.parameters, theta.tolist(), strict=True)) | dict(self.conditions)
        return Program.request(
            values, self._streams.of(key), None if self.reduce else self.shape, self.time_limit
        )

    @property
    def _is_watched(self) -> bool:
        return bool(self.time_limit) and not self.program

    def __reduce__(self) -> tuple[Any, ...]:
        return CaseFields.with_code, (self._case, self._code)

    @cached_property
    def _code(self) -> Code:
        return code_of(self.function, self.reduce)

    @cached_property
    def _case(self) -> "CaseFields":
        names = [each.name for each in fields(self) if each.name not in ("function", "reduce")]
        return CaseFields(
            {name: getattr(self, name) for name in names} | {"conditions": dict(self.conditions)}
        )

    @cached_property
    def _streams(self) -> Streams:
        return Streams()

    @cached_property
    def _seeder(self) -> Seeder:
        return Seeder()

    @cached_property
    def _check_shape(self) -> ShapeCheck:
        return ShapeCheck(self.given_shape)

    def _in_child(self, method: str, theta: np.ndarray, key: int) -> Any:
        assert self.time_limit
        return WATCHDOG.call(self._code, self._case, method, (theta, key), self.time_limit)

    def _call_in_child(self, theta: np.ndarray, key: int) -> Any:
        try:
            return self._in_child("_call_seeded", theta, key)
        except Late:
            return math.nan

    def _call_seeded(self, theta: np.ndarray, key: int) -> np.ndarray:
        for generator in global_generators():
            generator.seed(key)
        with self._code.at_home():
            return self._call(theta, key)

    def _trace(self, theta: np.ndarray, key: int) -> Trace:
        own = own_generators((self.function, self.reduce))
        before = tuple(map(pickle.dumps, own))
        with borrowed_generators() as generators:
            result = np.array(self._call_seeded(theta, key))  # a copy, as a simulator may reuse its buffer
            marks = [generator.mark_if_used(key) for generator in generators]
        used = tuple(mark for mark in marks if mark is not None)
        return Trace(result, self._streams.were_drawn_from, used, before, tuple(map(pickle.dumps, own)))

    def _call(self, theta: np.ndarray, key: int) -> np.ndarray:
        try:
            if theta.ndim == 2:
                return self._call_block(theta, key)
            return self._checked(self._simulate(theta, key))
        except SimulationError:
            raise
        except (Exception, SystemExit) as error:
            raise SimulationError(f"it raised an exception.\n{own_traceback(error)}") from None

    def _simulate(self, theta: np.ndarray, key: int) -> Any:
        if isinstance(self.function, Program):
            result = self.function.simulate(self._request(theta, key))
            return result if self.reduce else self.function.by_name(result, self.labels)
        if not self.conditions:
            return self.function(theta, self._streams.of(key))
        conditions = {name: _copied(value) for name, value in self.conditions.items()}
        return self.function(theta, self._streams.of(key), **conditions)

    def _checked(self, result: Any) -> np.ndarray:
        if self.reduce is None:
            return self._numbers(result, "the simulator")
        if has_failed(result, self.gaps):
            return np.full(self.shape, np.nan)
        self._check_shape(result)
        return self._numbers(
            self.reduce(with_gaps(result, self.gaps) if self.gaps else result), "the summary"
        )

    def _numbers(self, result: Any, source: str) -> np.ndarray:
        return as_numbers(in_order(result, self.labels, source), self.shape, source)

    def _call_block(self, block: np.ndarray, key: int) -> np.ndarray:
        outputs, count = np.full((len(block), *self.shape), np.nan), _filled(block)
        outputs[:count] = self.as_simulated(
            self._simulate(block[:count], key), count, "the batched simulator"
        )
        return outputs

    def as_simulated(self, results: Any, count: int, source: str) -> np.ndarray:
        """(count, *shape) from so many results of the function."""
        if self.reduce:
            results = [self._checked(result) for result in results]
        elif isinstance(results, list | tuple):
            results = [in_order(result, self.labels, source) for result in results]
        elif getattr(results, "ndim", None) != 1:  # the index of a Series labels the rows here
            results = in_order(results, self.labels, source)
        return as_numbers(results, (count, *self.shape), source)

    def _located(self, error: SimulationError, theta: np.ndarray, key: int) -> SimulationError:
        message = f"A simulation failed {self._where(theta, key)}: {error}"
        if not self.program and any(sign in str(error) for sign in SIGNS_OF_A_SLIP):
            message += f"\n{BATCHED if theta.ndim == 2 else UNBATCHED}"
        return SimulationError(message)

    def _where(self, theta: np.ndarray, key: int) -> str:
        if theta.ndim == 1 or _filled(theta) == 1:
            values = (
                f"{name} = {x!r}" for name, x in zip(self.parameters, theta.ravel().tolist(), strict=False)
            )
            return f"at {', '.join(values)}, with key {key}"
        columns = zip(self.parameters, theta[: _filled(theta)].T, strict=True)
        ranges = (f"{name} from {column.min():.6g} to {column.max():.6g}" for name, column in columns)
        return f"in a batch of {_filled(theta)} with {', '.join(ranges)}, and key {key}"


class CaseFields(NamedTuple):
    """The fields of a `Simulator`, without its code."""

    fields: dict[str, Any]

    def with_code(self, code: Code) -> Simulator:
        simulator = Simulator(function=code.function, reduce=code.reduce, **self.fields)
        vars(simulator)["_code"] = code
        return simulator


def _copied(value: Any) -> Any:
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.copy()
    return value if isinstance(value, float | int | str) else deep_copy(value)


def _filled(block: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(block[:, 0])))
