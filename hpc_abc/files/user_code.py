"""Which code is the user's own, and which values and modules it refers to."""

import dis
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

_STANDARD = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Global(NamedTuple):
    module: str
    name: str
    value: Any


def _is_users_place(module: str, path: str) -> bool:
    installed = path.startswith(_STANDARD) or "site-packages" in path or "dist-packages" in path
    return module == "__main__" or not (installed or module.partition(".")[0] == "hpc_abc")


def is_users(thing: type | FunctionType | ModuleType) -> bool:
    """Whether it belongs to a script, a notebook or a module that is not installed as a library."""
    if isinstance(thing, FunctionType):  # by its globals, as functools.wraps overwrites __module__
        return _is_users_place(thing.__globals__.get("__name__", ""), thing.__globals__.get("__file__") or "")
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
    if module is None or module.__name__ == "__main__":
        return True
    path = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return bool(path and _is_users_place(module.__name__, path))


def is_any_loaded() -> bool:
    """Whether a module of the user's has been imported, besides the script."""
    modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
    return any(is_users(module) for module in modules if module is not sys.modules["__main__"])


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def mentions(code: CodeType, kind: str = "") -> set[str]:
    """The names and texts in the code, or only those in one kind of instruction, such as "GLOBAL"."""
    operands = [step.argval for step in dis.get_instructions(code) if kind in step.opname]
    parts = [part for each in operands for part in (each if isinstance(each, tuple) else [each])]
    inner = [mentions(constant, kind) for constant in code.co_consts if isinstance(constant, CodeType)]
    return {part for part in parts if isinstance(part, str)}.union(*inner)


def _imported(function: FunctionType) -> Iterator[ModuleType]:
    """Run its imports of the user's own code early, so that it cannot matter whether they have run before."""
    items = sorted(mentions(function.__code__, "IMPORT_FROM"))
    for written in sorted(mentions(function.__code__, "IMPORT_NAME")):
        for dots in ("", ".", ".."):
            with suppress(Exception, SystemExit):  # the simulator reports it, if it ever gets there
                name = importlib.util.resolve_name(dots + written, function.__globals__.get("__package__"))
                spec: Any = importlib.util.find_spec(top := name.partition(".")[0])
                path = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations))
                if _is_users_place(top, path):  # a library may take seconds to import, and is not followed
                    yield from (__import__(name, fromlist=items), sys.modules[name])


def _named(namespace: dict[str, Any], names: Iterable[str]) -> list[Global]:
    """Without `__name__`, `__file__` and the like, which tell only where the code is."""
    found = [name for name in sorted(names) if name in namespace and not is_dunder(name)]
    return [Global(namespace.get("__name__", ""), name, namespace[name]) for name in found]


def is_users_module(thing: Any) -> bool:
    return issubclass(type(thing), ModuleType) and is_users(thing)


def closure_of(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            values.append(cell.cell_contents)
    return values


def globals_of(function: FunctionType) -> list[Global]:
    """The globals that a user's function reads, and all that it names in the user's modules."""
    if not is_users(function):
        return []
    code = function.__code__
    found = _named(function.__globals__, mentions(code, "GLOBAL") | mentions(code, "LOAD_NAME"))
    given = [*closure_of(function), *(function.__defaults__ or ()), *(each.value for each in found)]
    modules = list(dict.fromkeys([*filter(is_users_module, given), *_imported(function)]))
    for module in modules:
        for each in _named(vars(module), mentions(code)):
            found.append(each)
            if is_users_module(each.value) and each.value not in modules:
                modules.append(each.value)
    return [each for each in found if not is_users_module(each.value)]
