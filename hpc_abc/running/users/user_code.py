"""What a function's code does and what it refers to, apart from where and how it was written down."""

import dis
import importlib
import importlib.util
import sys
import sysconfig
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

_STANDARD = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
# These come and go with line breaks, and with whether an import was compiled in the same file or cell.
_PADDING = {"NOP", "EXTENDED_ARG", "PUSH_NULL"}
_SYNONYMS = {"LOAD_METHOD": "LOAD_ATTR"}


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


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in _PADDING]


def meaning(code: CodeType) -> list[Any]:
    """The arguments, instructions and constants, without line numbers or the docstring."""
    steps = _instructions(code)
    offsets = [step.offset for step in steps]

    def operand(step: dis.Instruction) -> Any:
        if step.opcode in dis.hasconst:
            return code.co_consts[step.arg or 0]
        if step.opcode in dis.hasjrel:
            return bisect_left(offsets, step.argval)
        return step.argval if step.opcode in dis.hasname else step.arg

    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [
        code.co_varnames[: code.co_argcount + code.co_kwonlyargcount],
        [bisect_left(offsets, offset) for handler in handlers for offset in handler[:3]],
        *(part for step in steps for part in (_SYNONYMS.get(step.opname, step.opname), operand(step))),
    ]


def _all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from _instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_instructions(constant)


def _import_users(name: str, items: tuple[str, ...], package: str | None) -> list[ModuleType]:
    """Run an import of the user's own code early, so that it cannot matter whether it has run before."""
    with suppress(Exception, SystemExit):  # the simulator reports it, if it ever gets there
        name = importlib.util.resolve_name(name, package)
        top = name.partition(".")[0]
        if top in sys.modules:
            wanted = is_users(sys.modules[top])
        else:  # a library may take seconds to import, and is not followed
            spec: Any = importlib.util.find_spec(top)
            path = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations))
            wanted = _is_users_place(top, path)
        if wanted:
            return [__import__(name, fromlist=items), sys.modules[name]]
    return []


def _imported(steps: list[dis.Instruction], package: str | None) -> Iterator[ModuleType]:
    for level, items, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield from _import_users("." * level.argval + step.argval, items.argval or (), package)


def _attributes(modules: list[ModuleType], names: list[str]) -> Iterator[tuple[str, Any]]:
    """Whatever has one of the names in the user's modules, or in the modules so named within them."""
    queue = list(dict.fromkeys(modules))
    for module in queue:
        for name, value in _named(vars(module), names):
            if not _is_users_module(value):
                yield name, value
            elif value not in queue:
                queue.append(value)


def _named(namespace: Mapping[str, Any], names: list[str]) -> list[tuple[str, Any]]:
    """Without `__name__`, `__file__` and the like, which tell only where the code is."""
    return [(name, namespace[name]) for name in names if name in namespace and not is_dunder(name)]


def _is_users_module(thing: Any) -> bool:
    return issubclass(type(thing), ModuleType) and is_users(thing)


def references(function: FunctionType) -> list[Any]:
    """The values that a function takes from its closure and, if it is a user's, from globals and modules."""
    used: list[tuple[str, Any]] = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            used.append((name, cell.cell_contents))
    if not is_users(function):
        return used
    steps = list(_all_instructions(function.__code__))
    loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    used += _named(function.__globals__, sorted(loaded))
    modules = [value for _, value in used if _is_users_module(value)]
    modules += _imported(steps, function.__globals__.get("__package__"))
    # Text constants count as names too, for getattr.
    names = {s.argval for s in steps if s.opcode in (*dis.hasname, *dis.hasconst) and type(s.argval) is str}
    values = [(name, value) for name, value in used if not _is_users_module(value)]
    return [*values, *_attributes(modules, sorted(names))]
