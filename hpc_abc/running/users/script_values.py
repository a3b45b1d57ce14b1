"""Carries `model.K = 5` from a script to its local workers, which import `model` afresh.

A value that differs from a worker's was either set by the script, or is each process's own, as a scratch
folder is. A second fresh import tells which: it agrees with the worker's only in the first case.
MPI ranks run the script themselves, and are left alone.
"""

import importlib
import os
import pickle
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cached_property, reduce
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from hpc_abc.errors import HpcAbcError
from hpc_abc.files.fingerprint import fingerprint, reachable
from hpc_abc.files.user_code import is_users, mentions
from hpc_abc.parallel import local
from hpc_abc.parallel.launcher import find_launcher
from hpc_abc.running.users.shipping import module_globals, pickled, set_global

MOST_FOR_RANKS = 1 << 20  # bytes of one value under MPI, where every rank gets it and hardly any needs it
ABSENT = "absent"


class Outline(NamedTuple):
    """Checksums of a value and of its parts."""

    checksum: str
    parts: dict[Any, "Outline"]


class Setting(NamedTuple):
    module: str
    name: str
    checksum: str
    pickled: bytes | None
    is_assigned: bool  # by the simulator itself, as with `global FOLDER`


def _parts(value: Any) -> dict[Any, Any] | None:
    """Of a dict, or of a user's object: one part may be set by the script, and another be a process's own."""
    if isinstance(value, dict):
        return value
    is_plain_object = is_users(type(value)) or type(value).__name__ in ("SimpleNamespace", "Namespace")
    return getattr(value, "__dict__", None) if is_plain_object and not isinstance(value, type) else None


def _outline(value: Any, depth: int = 4) -> Outline:
    parts = (_parts(value) if depth else None) or {}
    named = {key: _outline(part, depth - 1) for key, part in parts.items() if type(key) in (str, int)}
    return Outline(fingerprint(value), named)


def _current(module: str, name: str) -> Any:
    home: Any = importlib.import_module(module)
    return reduce(lambda thing, part: getattr(thing, part, ABSENT), name.split("."), home)


def _print_outlines(result: str) -> None:
    sys.argv[:], names = pickle.load(sys.stdin.buffer)
    Path(result).write_bytes(pickle.dumps([_outline(_current(*name)) for name in names]))


def _fresh_outlines(settings: list[Setting]) -> list[Outline]:
    with tempfile.NamedTemporaryFile() as result:
        done = subprocess.run(
            [sys.executable, "-P", "-c", f"import {__name__} as m; m._print_outlines({result.name!r})"],
            input=pickle.dumps((sys.argv, [setting[:2] for setting in settings])),
            capture_output=True,
            check=False,
        )
        if done.returncode:
            raise HpcAbcError(f"Importing the simulator once more failed.\n{done.stderr.decode()[-2000:]}")
        return pickle.loads(result.read())


def _belongs_to_master(value: Any) -> bool:
    """Its process id, or a temporary file, which a simulator makes on its first call in each process."""
    if isinstance(value, str | Path) and Path(value).is_relative_to(tempfile.gettempdir()):
        return True
    if isinstance(value, tempfile.TemporaryDirectory):
        return True
    return isinstance(value, int | str | Path) and str(os.getppid()) in re.findall(r"\d+", str(value))


def _merged(masters: Any, ours: Any, fresh: Outline) -> Any:
    """The master's value, but for whatever differs between two imports."""
    theirs, own = _parts(masters), _parts(ours)
    if theirs is None or own is None or type(masters) is not type(ours):
        return masters if fingerprint(ours) == fresh.checksum else ours
    for key in list(theirs):
        if key in own and key in fresh.parts:
            theirs[key] = _merged(theirs[key], own[key], fresh.parts[key])
        elif key not in own and _belongs_to_master(theirs[key]):
            del theirs[key]
    return masters


def _adopt(setting: Setting, fresh: Outline) -> None:
    module, name = setting[:2]
    ours = _current(module, name)
    if setting.pickled is None:
        is_filled_by_use = setting.is_assigned or _parts(ours) is not None or isinstance(ours, list)
        if not is_filled_by_use and fingerprint(ours) == fresh.checksum:
            raise HpcAbcError(
                f"The script changed {module}.{name}, which cannot be sent to a worker. Set it in {module}."
            )
        return
    masters = pickle.loads(setting.pickled)
    if not (setting.is_assigned and _belongs_to_master(masters)):
        set_global(module, name, _merged(masters, ours, fresh))


def _differs(setting: Setting) -> bool:
    with suppress(ImportError):  # a module that only the master can import is not used here
        return fingerprint(_current(*setting[:2])) != setting.checksum
    return False


_adopted: list[Setting] = []


def _arrived(settings: list[Setting]) -> None:
    is_local_worker = getattr(sys.modules["__main__"].__spec__, "name", "") == local.__name__
    if not is_local_worker or settings == _adopted:
        return
    _adopted[:] = settings
    if differing := list(filter(_differs, settings)):
        for setting, fresh in zip(differing, _fresh_outlines(differing), strict=True):
            _adopt(setting, fresh)


class ScriptValues:
    """Travels with a user's functions, and takes effect where it is unpickled."""

    def __init__(self, *code: Any) -> None:
        self._code = code

    @cached_property
    def _settings(self) -> list[Setting]:
        functions = [x for x in reachable(self._code) if type(x) is FunctionType and is_users(x)]
        assigned = {name for x in functions for name in mentions(x.__code__, "STORE_GLOBAL")}
        launcher, settings = find_launcher(), []
        for module, name, value in module_globals(self._code):
            content = pickled(value)
            if content and len(content) > MOST_FOR_RANKS and launcher and launcher.may_have_company:
                content = None
            settings.append(Setting(module, name, fingerprint(value), content, name in assigned))
        return settings

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self._settings,)
