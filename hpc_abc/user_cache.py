"""The folder for compiled kernels, emulators and cohort models."""

import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from hpc_abc.errors import HpcAbcError


def _is_usable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return False
    # A cache holds machine code, so another user's folder is never trusted.
    return os.access(folder, os.W_OK) and folder.stat().st_uid == os.getuid()


@cache
def cache_root() -> Path:
    """The first writable of NUMBA_CACHE_DIR, the user's cache folder and the temporary folder."""
    candidates = [Path(tempfile.gettempdir())]
    with suppress(RuntimeError):  # a container's user may have no home
        candidates.insert(0, Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser())
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        candidates.insert(0, Path(named))
    for parent in candidates:
        if _is_usable(folder := parent / f"hpc_abc-{os.getuid()}"):
            return folder
    raise HpcAbcError("There is no writable folder for compiled kernels. Set NUMBA_CACHE_DIR to one.")
