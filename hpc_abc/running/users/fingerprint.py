"""A checksum of a user's function, so that results of an edited model are never taken for its own.

Code counts as the bytes that Python compiled it to: they hold no comments, need no source file, and are what
runs even if that file has been edited since. Objects count with the state that they offer to pickle.
"""

import copyreg
import functools
import gc
import hashlib
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from hpc_abc.running.users.user_code import closure_of, globals_of, is_dunder, is_users

MAX_OBJECTS = 200_000  # besides arrays and plain containers; some objects make up new members for ever

_SCALARS = {bool, int, float, complex, str, bytes, range, type(None)}
_CONTAINERS = {tuple, list, dict, set, frozenset}
# Objects of these packages hold the state of a process, which differs between two runs of one model.
_MACHINERY = (
    *("asyncio", "concurrent", "io", "itertools", "logging", "multiprocessing", "os", "queue", "random"),
    *("socket", "subprocess", "tempfile", "threading", "weakref"),
    *("IPython", "h5py", "matplotlib.artist", "mpi4py", "numpy.random", "rich", "tqdm"),
)


def fingerprint(thing: Any) -> str:
    """Covers the code, and the values and other functions that it refers to. Comments do not count.

    It does not follow calls within installed libraries or compiled code, nor files that the code reads.
    It imports the user's modules that the code would import.
    """
    digest = hashlib.sha256()
    with warnings.catch_warnings(action="ignore"):
        for part in reachable(thing):
            digest.update(_as_bytes(part) + b"\0")
    return digest.hexdigest()[:16]


def reachable(thing: Any, into_sets: bool = True) -> Iterator[Any]:
    """The thing and all that it is made of, in an order that every process agrees on."""
    queue, objects = deque([thing]), 0
    seen: dict[int, tuple[int, Any]] = {}  # with the object, lest another take its id
    while queue:
        part = queue.popleft()
        if id(part) in seen:
            yield f"as number {seen[id(part)][0]}"
            continue
        yield part
        if _is_plain(part):
            continue
        if type(part) not in (tuple, frozenset):  # whether equal constants are shared is up to the compiler
            seen[id(part)] = len(seen), part
        objects += type(part) not in _CONTAINERS
        if issubclass(type(part), set | frozenset):
            members = sorted(part, key=_outline) if into_sets else []
        else:
            members = _members(part) if type(part) in _CONTAINERS or objects < MAX_OBJECTS else []
        yield len(members)
        queue += members


def _outline(thing: Any) -> list[bytes]:
    """Enough to put the members of a set in order."""
    return [_as_bytes(part) for part in islice(reachable(thing, into_sets=False), 50)]


def _is_plain(thing: Any) -> bool:
    kind = type(thing)  # not isinstance, which a proxy can fool
    return kind in _SCALARS or (issubclass(kind, np.ndarray | np.generic) and not thing.dtype.hasobject)


def _as_bytes(thing: Any) -> bytes:
    if not _is_plain(thing):
        return b"object"
    if isinstance(thing, np.ndarray):
        return f"{thing.dtype}{thing.shape}\0".encode() + thing.tobytes()
    return (hex(thing) if type(thing) is int else repr(thing)).encode(errors="replace")


def _members(thing: Any) -> list[Any]:
    """All that makes a thing what it is."""
    try:
        if type(thing) in (tuple, list):
            return list(thing)
        if type(thing) is dict:
            return list(thing.items())
        return _code_members(thing) or _data_members(thing) or _pickled_members(thing)
    except Exception:  # any object may refuse to be looked into
        return [type(thing).__qualname__]


def _code_members(thing: Any) -> list[Any] | None:
    match thing:
        case CodeType():
            return [
                thing.co_code,
                thing.co_exceptiontable,
                thing.co_names,
                thing.co_varnames,
                thing.co_consts,
            ]
        case FunctionType():
            constants = tuple(None if x is thing.__doc__ else x for x in thing.__code__.co_consts)
            used = [(each.name, each.value) for each in globals_of(thing)]
            own = _attributes(vars(thing)) if is_users(thing) else vars(thing).get("__wrapped__")
            given = [thing.__defaults__, thing.__kwdefaults__, *closure_of(thing)]
            return [thing.__code__.replace(co_consts=constants), *given, *used, own]
        case MethodType():
            return [thing.__func__, thing.__self__]
        case property():
            return [thing.fget, thing.fset]
        case functools.cached_property():
            return [thing.func]
        case ModuleType() if is_users(thing) and thing.__name__ != "__main__":  # passed around as a value
            return [_attributes({name: value for name, value in vars(thing).items() if callable(value)})]
        case ModuleType():
            return [thing.__name__]
        case np.ufunc():  # np.frompyfunc offers no other way to its function
            return [thing.__name__, *(x for x in gc.get_referents(thing) if isinstance(x, FunctionType))]
        case type():
            return _class_members(thing)
    return None


def _class_members(kind: type) -> list[Any]:
    if _is_from(type(kind), "numba"):  # a jitclass derives from its source
        return [*kind.__bases__]
    if not is_users(kind):
        return [kind.__qualname__]
    own = _attributes(vars(kind))
    if issubclass(kind, Enum):  # its private tables fill with use
        own = {name: value for name, value in own.items() if callable(value)}
        own |= {name: member.value for name, member in kind.__members__.items()}
    return [kind.__qualname__, own, getattr(kind, "model_fields", None), *kind.__bases__]


def _is_from(kind: type, *packages: str) -> bool:
    prefixes = tuple(f"{package}." for package in packages)
    return any(f"{base.__module__}.".startswith(prefixes) and not is_users(base) for base in kind.__mro__)


def _data_members(thing: Any) -> list[Any] | None:
    """Objects that pickle cannot save, or saves in a form that changes with use."""
    kind = type(thing)
    if _is_from(kind, *_MACHINERY) or (isinstance(thing, Iterator) and not is_users(kind)):
        return ["machinery"]
    if is_users(kind) or isinstance(thing, functools.partial):
        return None
    if hasattr(thing, "__wrapped__"):  # as by numba or functools.cache, without what it compiled or cached
        return [thing.__wrapped__, getattr(thing, "targetoptions", None)]
    if isinstance(thing, np.vectorize):
        return [thing.pyfunc, thing.otypes, thing.signature]
    if _is_from(kind, "pandas") and hasattr(thing, "to_numpy"):
        return [thing.to_numpy(), *getattr(thing, "axes", ())]
    if _is_from(kind, "scipy") and hasattr(thing, "get_knots"):  # a spline holds memory that was never set
        return [thing.get_knots(), thing.get_coeffs(), getattr(thing, "ext", None)]
    if _is_from(kind, "scipy") and hasattr(thing, "simplices"):  # a triangulation adds tables with use
        return [thing.points, thing.simplices]
    if _is_from(kind, "scipy") and hasattr(thing, "tocoo"):  # a sparse matrix sorts itself with use
        entries = thing.tocoo(copy=True)
        entries.sum_duplicates()
        return [entries.shape, entries.data, np.array(entries.coords, int)]
    if _is_from(kind, "numba") and not callable(thing) and not hasattr(thing, "__iter__"):  # a jitclass's
        return [getattr(thing, name) for name in dir(thing) if not name.startswith("_")]
    if hasattr(kind, "__array__") and hasattr(kind, "tolist"):  # arrays of objects, and tensors
        return [kind, thing.tolist()]
    return [dict(thing)] if isinstance(thing, Mapping) and not isinstance(thing, dict) else None


def _pickled_members(thing: Any) -> list[Any]:
    kind = type(thing)
    try:
        reducer = copyreg.dispatch_table.get(kind)
        recipe: Any = reducer(thing) if reducer else thing.__reduce_ex__(4)
    except Exception:
        return [kind, vars(thing) if is_users(kind) else None]
    if isinstance(recipe, str):  # the name of a global
        return [kind, recipe]
    _, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    if isinstance(state, dict):
        state = {name: value for name, value in state.items() if not _is_cache(kind, str(name))} or None
    return [kind, arguments, state, *(items or ()), *(pairs or ())]


def _is_cache(kind: type, name: str) -> bool:
    lazy = isinstance(getattr(kind, name, None), functools.cached_property)
    return lazy or ("cache" in name and not is_users(kind))


def _attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Without Python's own records, such as `__doc__` and `__module__`."""
    named = sorted(attributes.items())
    return {name: value for name, value in named if not is_dunder(name) or callable(value)}
