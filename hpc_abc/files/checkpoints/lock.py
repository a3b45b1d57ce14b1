"""A lock that holds across nodes, and that the system releases however its process dies.

It is `lockf`: on GPFS `flock` covers one node only, and Cray's DVS lacks it. Such a lock belongs to the
process, which loses it on closing any descriptor of the file. So a file that is held is never opened again.
"""

import errno
import fcntl
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

Outcome = Literal["taken", "held", "unsupported"]

_ours: dict[tuple[int, Path], IO[bytes]] = {}  # by process, as a fork inherits no lock
_one_at_a_time = threading.Lock()


def try_lock(file: IO[bytes], mode: int = fcntl.LOCK_EX) -> Outcome:
    try:
        fcntl.lockf(file, mode | fcntl.LOCK_NB)
    except OSError as error:  # POSIX names two errors for a lock that is held
        return "held" if error.errno in (errno.EACCES, errno.EAGAIN) else "unsupported"
    return "taken"


def _key(path: Path) -> tuple[int, Path]:
    return os.getpid(), path.resolve()


def _is_still(path: Path, file: IO[bytes]) -> bool:
    """Its last holder may have removed it."""
    return path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat())


def acquire(path: Path) -> Outcome:
    """Unless it is held, call `release` afterwards."""
    with _one_at_a_time:
        if _key(path) in _ours:
            return "held"
        file = path.open("ab")
        outcome = try_lock(file)
        if outcome == "held" or not _is_still(path, file):
            file.close()
            return "held"
        _ours[_key(path)] = file
        return outcome


def release(path: Path) -> None:
    with _one_at_a_time, suppress(KeyError):
        _ours.pop(_key(path)).close()


def is_held(path: Path) -> bool:
    with _one_at_a_time, suppress(OSError):
        if _key(path) in _ours:
            return True
        with path.open("rb") as file:
            return try_lock(file, fcntl.LOCK_SH) == "held"
    return False
