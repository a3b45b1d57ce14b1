"""Sends a user's code to another process, so that it behaves there as it does here."""

import functools
import importlib
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

from hpc_abc.files.fingerprint import reachable
from hpc_abc.files.user_code import Global, globals_of, is_users
from hpc_abc.parallel import pickling


class _Pickler(pickling.Pickler):
    """Notes the functions and classes of the script."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.from_script: dict[str, Any] = {}

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, FunctionType | type) and thing.__module__ == "__main__":
            self.from_script[thing.__qualname__] = thing
        return super().reducer_override(thing)


@dataclass(frozen=True, eq=False)
class Code:
    """A simulator and its summary, which all the cases of a problem share."""

    function: Callable[..., Any]
    reduce: Callable[[Any], Any] | None
    script: ModuleType | None = None  # in another process: what stands in for the user's script

    def __reduce__(self) -> tuple[Any, ...]:
        pickler = _Pickler(file := io.BytesIO())
        pickler.dump((self.function, self.reduce))
        script = self.script or sys.modules["__main__"]
        pickler.dump(pickler.from_script | {"__file__": getattr(script, "__file__", None)})
        return _arrived, (file.getvalue(),)

    @contextmanager
    def at_home(self) -> Iterator[None]:
        """`multiprocessing` looks for the script's functions in `__main__`, or in the file that it names."""
        main = sys.modules["__main__"]
        sys.modules["__main__"] = self.script or main
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def pickled(value: Any) -> bytes | None:
    with suppress(Exception):  # such as a library's handle, which the import makes anew
        return pickling.dumps(value)
    return None


def _class_values(kind: type) -> list[Global]:
    """As `model.Cell.CAPACITY = 5` sets them."""
    if not is_users(kind) or "<locals>" in kind.__qualname__ or issubclass(kind, Enum):
        return []
    return [
        Global(kind.__module__, f"{kind.__qualname__}.{name}", value)
        for name, value in vars(kind).items()
        if not (name.startswith("_") or callable(value) or hasattr(value, "__get__"))
    ]


def module_globals(code: Any) -> list[Global]:
    """The values that the code reads from the user's modules, other than the script."""
    parts = list(reachable(code))
    found = [each for part in parts if type(part) is FunctionType for each in globals_of(part)]
    found += [each for part in parts if issubclass(type(part), type) for each in _class_values(part)]
    return [
        each
        for each in {each[:2]: each for each in found}.values()
        if each.module != "__main__" and each.module in sys.modules and not _is_definition(each)
    ]


def code_among(conditions: Mapping[str, Any]) -> list[Any]:
    """Those that may hold functions. Arrays and tables would only take long to search."""
    return [value for value in conditions.values() if not hasattr(value, "__array__")]


def set_global(module: str, name: str, value: Any) -> None:
    *path, last = name.split(".")
    setattr(functools.reduce(getattr, path, importlib.import_module(module)), last, value)


_latest: list[Code] = []


def code_of(function: Callable[..., Any], reduce: Callable[[Any], Any] | None) -> Code:
    """The same object for each of many cases, so that it is sent once."""
    if not (_latest and _latest[0].function is function and _latest[0].reduce is reduce):
        _latest[:] = [Code(function, reduce)]
    return _latest[0]


def forget_code() -> None:
    _latest.clear()


def _is_definition(each: Global) -> bool:
    """Whether it is a function or class under its own name, which an import gives as it is."""
    return each[:2] == (getattr(each.value, "__module__", None), getattr(each.value, "__name__", None))


def _arrived(pickled: bytes) -> Code:
    unpickler, script = pickle.Unpickler(io.BytesIO(pickled)), ModuleType("__main__")
    function, reduce = unpickler.load()
    vars(script).update(unpickler.load())
    return Code(function, reduce, script)


def module_values(code: Any) -> list[bytes]:
    """What the code reads from the user's modules. A fresh import would undo `model.DOSE = 5`."""
    return list(filter(None, map(pickled, module_globals(code))))


def set_module_values(pickled: list[bytes]) -> None:
    """Those of `module_values`."""
    for each in pickled:
        with suppress(Exception):  # a module that only the sender can import is not used here
            set_global(*pickle.loads(each))
