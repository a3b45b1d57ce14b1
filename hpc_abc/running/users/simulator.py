"""Users' own simulators: found by name, given a random stream for each key, and checked at every call."""

import importlib
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.running.users.watchdog import Watchdog
from hpc_abc.wording import listed

_SPREAD = 0x2360ED051FC65DA44385DF649FCCF645  # odd, so it spreads a key over all 128 bits of the state


def load_function(reference: str, folder: Path | None = None) -> Callable[..., Any]:
    """The function named by "module:function". The module may lie in `folder` or in the working folder."""
    module, _, name = reference.partition(":")
    if not (module and name) or module.startswith("."):
        raise InputError(f'{reference!r} should be "module:function", such as "epidemic:simulate"')
    places = [str(place.resolve()) for place in (folder, Path.cwd()) if place]
    sys.path[:] = dict.fromkeys(places + sys.path)  # workers are given the same path
    try:
        function: Any = importlib.import_module(module.removesuffix(".py"))
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise InputError(f"there is no module {module!r} in {places[0]}, and none is installed") from None
        raise InputError(f"importing {module!r} failed.\n{own_traceback(error)}") from None
    source = getattr(function, "__file__", "Python itself")  # shows a name that another module has taken
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise InputError(f"the module {module!r} has no function {name!r}. It was loaded from {source}")
    return function


def own_traceback(error: BaseException) -> str:
    """The traceback of the user's code, without our frames or those of the import system."""
    report = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parents[1] / "_")[:-1], "<frozen importlib", importlib.__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()


class Streams(ISpawnableSeedSequence):
    """One generator, set to the stream of any key in a tenth of the time that a new one would take."""

    def __init__(self) -> None:
        self._key = self._children = 0
        self._bits = np.random.PCG64(self)  # type: ignore[arg-type]
        self._state: Any = self._bits.state
        self._rng = np.random.Generator(self._bits)

    def of(self, key: int) -> np.random.Generator:
        self._key, self._children = key, 0
        self._state["state"] = {"state": key * _SPREAD % 2**128, "inc": 2 * key + 1}
        self._bits.state = self._state
        return self._rng

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> np.ndarray:
        return np.random.SeedSequence(self._key).generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        """So that `rng.spawn` too depends on the key alone."""
        parent = np.random.SeedSequence(self._key, n_children_spawned=self._children)
        self._children += n_children
        return parent.spawn(n_children)


def stream(key: int) -> np.random.Generator:
    """The generator of the simulation with this key: `simulator(theta, stream(key))` replays it."""
    return Streams().of(int(key))


def labels_of(values: Any) -> tuple[str, ...]:
    """The keys of a dict, the index of a Series or the columns of a DataFrame. Mere numbering is none."""
    labels = list(values.keys()) if hasattr(values, "keys") else []
    numbered = labels == list(range(len(labels))) and not isinstance(values, Mapping)
    return () if numbered else tuple(map(str, labels))


def in_order(result: Any, names: Sequence[str], source: str) -> Any:
    """A labelled result as an array whose last axis follows `names`. Any other is left as it is."""
    if not names or not (labels := labels_of(result)):
        return result
    if sorted(labels) != sorted(names):
        raise SimulationError(f"{source} returned {listed(labels)}, but the outputs are {listed(names)}")
    keys = dict(zip(labels, result.keys(), strict=True))
    columns = [result[keys[name]] for name in names]
    if len({np.shape(column) for column in columns}) > 1:
        raise SimulationError(f"{source} returned {listed(labels)} in different shapes")
    stack: Any = np.ma.stack if any(map(np.ma.isMA, columns)) else np.stack
    return stack(columns, axis=-1)


def as_numbers(result: Any, shape: tuple[int, ...], source: str) -> np.ndarray:
    """A result as floats of the wanted shape. Axes of length 1 do not matter; masked values are NaN."""
    if type(result) is np.ndarray and result.shape == shape and result.dtype.kind != "c":
        return result
    if result is None or np.iscomplexobj(result):
        raise SimulationError(f"{source} returned {result!r:.60}, but real numbers are needed")
    if isinstance(result, Mapping):
        raise SimulationError(f"{source} returned a dict, but the data have no names to match: return a list")
    values = np.ma.filled(result.astype(float), np.nan) if np.ma.isMA(result) else np.asarray(result, float)
    if values.shape != shape and values.squeeze().shape != tuple(size for size in shape if size != 1):
        if values.ndim == 0 and not np.isfinite(values):  # a bare NaN is a plain way to say "failed"
            return np.full(shape, np.nan)
        raise SimulationError(f"{source} returned the shape {values.shape}, but the data need {shape}")
    return values.reshape(shape)


@dataclass(frozen=True)
class Simulator:
    """Calls `function(theta, rng)` for rows of parameters. A failed simulation is a row that is not finite.

    A batched function takes many rows with one generator. Its results depend on which rows go together, so
    it is called on blocks that `to_blocks` has fixed.
    """

    function: Callable[[np.ndarray, np.random.Generator], Any]
    parameters: Sequence[str]
    shape: tuple[int, ...]  # of one result, after `reduce`
    reduce: Callable[[Any], Any] | None = None  # applied to each result, such as a summary
    time_limit: float | None = None  # seconds for one call, which then runs in a child process
    labels: tuple[str, ...] = ()  # of the last axis of a result; one that has labels is matched to them

    def __call__(self, theta: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """(n, *shape) from theta (n, parameters); from blocks (n, block, parameters), (n, block, *shape)."""
        outputs = np.full((*theta.shape[:-1], *self.shape), np.nan)
        call = self._watchdog if self.time_limit else self._call
        for i, key in enumerate(keys.tolist()):
            try:
                outputs[i] = call(theta[i].copy(), key)
            except SimulationError as error:
                raise SimulationError(f"A simulation failed {self._where(theta[i], key)}: {error}") from None
        return outputs

    @contextmanager
    def watched(self) -> Iterator[None]:
        """On leaving, end the child that a time limit started: it shares this process's locks."""
        try:
            yield
        finally:
            if watchdog := vars(self).get("_watchdog"):
                watchdog.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _streams(self) -> Streams:
        return Streams()

    @cached_property
    def _watchdog(self) -> Watchdog:
        assert self.time_limit
        if hasattr(self.function, "py_func") and not self.function.signatures:  # type: ignore[attr-defined]
            self._compile(self.function)
        return Watchdog(replace(self, time_limit=None)._call, self.time_limit)

    def _compile(self, kernel: Any) -> None:
        """Compile a numba function here, so that it neither counts as simulating nor dies with a child."""
        kernel.compile(tuple(map(kernel.typeof_pyval, (np.zeros(1), self._streams.of(0)))))

    def _call(self, theta: np.ndarray, key: int) -> np.ndarray:
        try:
            if theta.ndim == 2:
                return self._call_block(theta, self._streams.of(key))
            return self._checked(self.function(theta, self._streams.of(key)))
        except SimulationError:
            raise
        except (Exception, SystemExit) as error:
            raise SimulationError(f"it raised an exception.\n{own_traceback(error)}") from None

    def _checked(self, result: Any) -> np.ndarray:
        if self.reduce is None:
            return self._numbers(result, "the simulator")
        floats = isinstance(result, float | np.ndarray) and np.result_type(result).kind == "f"
        if floats and not np.isfinite(result).all():  # a summary might hide the failure, or raise on it
            return np.full(self.shape, np.nan)
        return self._numbers(self.reduce(result), "the summary")

    def _numbers(self, result: Any, source: str) -> np.ndarray:
        return as_numbers(in_order(result, self.labels, source), self.shape, source)

    def _call_block(self, block: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        outputs, count = np.full((len(block), *self.shape), np.nan), _filled(block)
        results, source = self.function(block[:count], rng), "the batched simulator"
        if self.reduce:
            results = [self._checked(result) for result in results]
        elif isinstance(results, list | tuple):
            results = [in_order(result, self.labels, source) for result in results]
        elif getattr(results, "ndim", None) != 1:  # the index of a Series labels the rows here
            results = in_order(results, self.labels, source)
        outputs[:count] = as_numbers(results, (count, *self.shape), source)
        return outputs

    def _where(self, theta: np.ndarray, key: int) -> str:
        if theta.ndim == 1 or _filled(theta) == 1:
            values = (
                f"{name} = {x!r}" for name, x in zip(self.parameters, theta.ravel().tolist(), strict=False)
            )
            return f"at {', '.join(values)}, with key {key}"
        columns = zip(self.parameters, theta[: _filled(theta)].T, strict=True)
        ranges = (f"{name} from {column.min():.6g} to {column.max():.6g}" for name, column in columns)
        return f"in a batch of {_filled(theta)} with {', '.join(ranges)}, and key {key}"


def _filled(block: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(block[:, 0])))


def to_blocks(theta: np.ndarray, keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows as blocks (blocks, size, parameters), padded with NaN, each with the key of its first row."""
    size = min(size, len(theta))
    padding = np.full((-len(theta) % size, theta.shape[1]), np.nan)
    return np.concatenate([theta, padding]).reshape(-1, size, theta.shape[1]), keys[::size]


def from_blocks(outputs: np.ndarray, rows: int) -> np.ndarray:
    return outputs.reshape(-1, *outputs.shape[2:])[:rows]
