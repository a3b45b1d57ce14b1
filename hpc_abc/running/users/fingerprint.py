"""A checksum of a user's function, so that results of an edited model are never taken for its own."""

import copyreg
import functools
import gc
import hashlib
import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from hpc_abc.running.users.user_code import is_dunder, is_users, meaning, references

MAX_OBJECTS = 200_000  # besides arrays and plain containers; some objects make up new members for ever

_SCALARS = {bool, int, float, complex, str, bytes, range, type(None)}
_CONTAINERS = {tuple, list, dict, set, frozenset}
# Objects of these packages hold the state of a process, which differs between two runs of one model.
_MACHINERY = (
    *("_io", "_random", "_thread", "asyncio", "concurrent", "io", "logging", "multiprocessing", "os"),
    *("queue", "random", "socket", "subprocess", "tempfile", "threading", "weakref", "_weakrefset"),
    *("IPython", "h5py", "matplotlib.artist", "mpi4py", "numpy.random", "rich", "tqdm"),
)
_FILLED_BY_USE = {"_abc_impl", "_value2member_map_", "_inverted_", "_neff"}  # of abc, enum and scipy
_MEANINGFUL_DUNDERS = {"__wrapped__", "__dict__", "__pydantic_fields__"}  # the last two of pydantic


def fingerprint(thing: Any) -> str:
    """Covers the code, and the values and other functions that it refers to. Comments do not count.

    Objects count with the state that pickle would save. It does not follow calls within installed libraries
    or compiled code, nor files that the code reads. It imports the user's modules that the code would import.
    """
    with warnings.catch_warnings(action="ignore"):
        return (_hash([_plain_bytes(thing)]) if _is_plain(thing) else _Walk().digest(thing)).hex()[:16]


def _hash(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
        digest.update(b"\0")
    return digest.digest()


def _is_plain(thing: Any) -> bool:
    kind = type(thing)  # not isinstance, which a proxy can fool
    if kind in _SCALARS:
        return True
    return issubclass(kind, np.ndarray | np.generic) and not thing.dtype.hasobject


def _plain_bytes(thing: Any) -> bytes:
    if isinstance(thing, np.ndarray):
        return f"{thing.dtype}{thing.shape}\0".encode() + thing.tobytes()
    too_long_for_repr = type(thing) is int and thing.bit_length() > 2000
    return (hex(thing) if too_long_for_repr else repr(thing)).encode(errors="replace")


def _is_set(thing: Any) -> bool:
    return issubclass(type(thing), set | frozenset)


class _Walk:
    """Digests each object from the digests of its members, so it does not matter which are shared."""

    def __init__(self) -> None:
        self._done: dict[int, tuple[bytes, Any]] = {}  # with the object, lest another take its id
        self._open: dict[int, int] = {}  # the depth of each object on the way down
        self._outlines: dict[int, tuple[bytes, Any]] = {}
        self._objects = 0

    def digest(self, thing: Any) -> bytes:
        """With a stack of its own, as data may be nested deeper than Python can recurse."""
        stack = [self._visit(thing)]
        while stack:
            if (member := next(stack[-1], None)) is None:
                stack.pop()
            else:
                stack.append(self._visit(member))
        return self._done[id(thing)][0]

    def _visit(self, thing: Any) -> Iterator[Any]:
        """Yields each member that must be visited before this can go on."""
        self._open[id(thing)] = depth = len(self._open)
        digest = hashlib.sha256()
        unordered: list[bytes] = []
        add = unordered.append if _is_set(thing) else digest.update
        for member in self._members(thing):
            if _is_plain(member):
                add(_plain_bytes(member) + b"\0")
            elif id(member) in self._open:
                add(b"cycle %d\0" % (depth - self._open[id(member)]))
            else:
                if id(member) not in self._done:
                    yield member
                add(self._done[id(member)][0])
        digest.update(b"".join(sorted(unordered)))
        del self._open[id(thing)]
        self._done[id(thing)] = digest.digest(), thing

    def _members(self, thing: Any) -> list[Any]:
        if type(thing) not in _CONTAINERS:
            self._objects += 1
            if self._objects > MAX_OBJECTS:
                return []
        return sorted(thing, key=self._rank) if _is_set(thing) else _members(thing)

    def _rank(self, member: Any) -> bytes:
        """Where members of a set refer to each other, their digests depend on which is visited first."""
        if id(member) not in self._outlines:
            self._outlines[id(member)] = _outline(member), member
        return self._outlines[id(member)][0]


def _outline(thing: Any, depth: int = 2) -> bytes:
    """Enough of an object to put it in an order that every process agrees on."""
    if _is_plain(thing):
        return _plain_bytes(thing)
    if not depth or _is_set(thing) or issubclass(type(thing), type | FunctionType):
        return b""
    return _hash(_outline(member, depth - 1) for member in _members(thing)[:12])


def _members(thing: Any) -> list[Any]:
    """All that makes a thing what it is."""
    if type(thing) in (tuple, list):
        return [len(thing), *thing]
    try:
        if type(thing) is dict:
            return _items(thing)
        return _code_members(thing) or _data_members(thing) or _pickled_members(thing)
    except Exception:  # any object may refuse to be looked into
        return [type(thing).__qualname__]


def _items(mapping: Mapping[Any, Any]) -> list[Any]:
    return [part for item in mapping.items() for part in (len(item), *item)]


def _code_members(thing: Any) -> list[Any] | None:
    match thing:
        case CodeType():
            return meaning(thing)
        case FunctionType():
            own = _state(vars(thing)) if is_users(thing) else vars(thing).get("__wrapped__")
            return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, own, *references(thing)]
        case MethodType():
            return [thing.__func__, thing.__self__]
        case property():
            return [thing.fget, thing.fset]
        case functools.cached_property():
            return [thing.func]
        case np.vectorize():
            return [thing.pyfunc, thing.otypes, thing.signature]
        case np.ufunc():  # np.frompyfunc offers no other way to its function
            return [thing.__name__, *(x for x in gc.get_referents(thing) if isinstance(x, FunctionType))]
        case ModuleType():
            return _module_members(thing)
        case type():
            return _class_members(thing)
    return _wrapper_members(thing)


def _module_members(module: ModuleType) -> list[Any]:
    """A module that is passed around as a value, so that any of its functions might be called."""
    if not is_users(module) or module.__name__ == "__main__":
        return [module.__name__]
    return [_state({name: value for name, value in vars(module).items() if callable(value)})]


def _class_members(kind: type) -> list[Any]:
    if hasattr(kind, "class_type") and _is_from(type(kind), ("numba",)):  # a jitclass derives from its source
        return [*kind.__bases__]
    if not is_users(kind):
        return [kind.__qualname__]
    return [kind.__qualname__, _state(vars(kind)), *kind.__bases__]


def _wrapper_members(thing: Any) -> list[Any] | None:
    """A library's wrapper, such as numba's or functools.cache, without what it has compiled or cached."""
    if is_users(type(thing)) or isinstance(thing, functools.partial) or not hasattr(thing, "__wrapped__"):
        return None
    return [thing.__wrapped__, getattr(thing, "targetoptions", None)]


def _is_from(kind: type, packages: tuple[str, ...]) -> bool:
    prefixes = tuple(f"{package}." for package in packages)
    return any(f"{base.__module__}.".startswith(prefixes) and not is_users(base) for base in kind.__mro__)


def _data_members(thing: Any) -> list[Any] | None:
    """Objects that pickle cannot save, or saves in a form that changes with use."""
    kind = type(thing)
    if _is_from(kind, _MACHINERY) or (isinstance(thing, Iterator) and not is_users(kind)):
        return [kind if is_users(kind) else "machinery"]
    if isinstance(thing, Enum):
        return [kind, _state(vars(thing))]
    if is_users(kind):
        return None
    if _is_from(kind, ("pandas",)) and hasattr(thing, "to_numpy"):
        names = thing.names if hasattr(kind, "names") else hasattr(kind, "name") and thing.name
        return [kind, names, thing.to_numpy(), *getattr(thing, "axes", ())]
    if _is_from(kind, ("scipy.sparse",)) and hasattr(thing, "tocoo"):
        entries = thing.tocoo(copy=True)
        entries.sum_duplicates()  # which also sorts them
        return [entries.shape, entries.data, np.array([entries.row, entries.col], int)]
    if _is_from(kind, ("scipy.interpolate",)) and hasattr(thing, "_eval_args"):
        return [kind, thing._eval_args, thing.ext]  # a UnivariateSpline also keeps memory that was never set
    if _is_from(kind, ("numba",)) and hasattr(kind, "_numba_type_"):  # an instance of a jitclass
        jitted = thing._numba_type_.class_type
        code = jitted.jit_methods, jitted.jit_props, jitted.jit_static_methods
        return [*code, {name: getattr(thing, name) for name in jitted.struct}]
    if hasattr(kind, "__array__") and hasattr(kind, "tolist"):  # arrays of objects, and tensors
        return [kind, thing.tolist()]
    return _items(thing) if isinstance(thing, Mapping) and not isinstance(thing, dict) else None


def _pickled_members(thing: Any) -> list[Any]:
    kind = type(thing)
    try:
        reducer = copyreg.dispatch_table.get(kind)
        recipe: Any = reducer(thing) if reducer else kind.__reduce_ex__(thing, 4)  # type: ignore[call-arg]
    except Exception:
        return [kind, _instance_state(thing, vars(thing)) if is_users(kind) else None]
    if isinstance(recipe, str):  # the name of a global
        return [kind, recipe]
    _, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    states = state if type(state) is tuple else (state,)  # those of __dict__ and of __slots__
    attributes = [part for each in states for part in _instance_state(thing, each)]
    return [kind, *attributes, arguments, list(items or ()), list(pairs or ())]


def _instance_state(thing: Any, state: Any) -> list[Any]:
    """Without the attributes that are computed on first use."""
    if type(state) is not dict or not all(type(name) is str for name in state):
        return [] if state is None else [state]
    kind = type(thing)
    kept = {
        name: value
        for name, value in state.items()
        if not isinstance(inspect.getattr_static(kind, name, None), functools.cached_property)
    }
    if not is_users(kind):
        kept = {name: _settled(thing, name, value) for name, value in kept.items() if not _is_cache(name)}
    return [part for item in _state(kept).items() for part in item]


def _is_cache(name: str) -> bool:
    return name.startswith("_") and "cache" in name


def _settled(thing: Any, name: str, value: Any) -> Any:
    """Libraries keep `_x = None` until the property `x` is first read."""
    if value is None and isinstance(getattr(type(thing), name.removeprefix("_"), None), property):
        with suppress(Exception):
            return getattr(thing, name.removeprefix("_"))
    return value


def _state(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """In the order of their names, and without Python's own records, such as `__doc__` and `__module__`."""
    return {
        name: value
        for name, value in sorted(attributes.items())
        if name not in _FILLED_BY_USE
        and (not is_dunder(name) or name in _MEANINGFUL_DUNDERS or callable(value))
    }
