"""Slow results kept on disk, so that a job reads, checks and compiles a model once."""

import contextlib
import fcntl
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path

from hpc_abc.files.atomic import replacing
from hpc_abc.user_cache import cache_root

_DIGEST = hashlib.sha256().digest_size


@functools.cache
def _source() -> bytes:
    """Of the reader and the solver. The drug trial and the population only call those."""
    here = Path(__file__).parent
    files = [file for file in sorted(here.glob("*.py")) if not file.name.startswith(("drug_", "population"))]
    return b"".join(file.read_bytes() for file in [*files, here.parent / "lanes.py"])


def checksum(key: object) -> str:
    """Of the key's repr, and of the source that results depend on."""
    return hashlib.sha256(_source() + repr(key).encode()).hexdigest()[:32]


def _read(path: Path) -> bytes | None:
    """None if the file is missing or damaged: half of some machine code must never run."""
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[_DIGEST:]).digest() == content[:_DIGEST]:
            return content[_DIGEST:]
    return None


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, which the key's checksum must determine."""
    folder = cache_root() / "cells"
    path = folder / checksum(key)
    if (content := _read(path)) is not None:
        return content
    folder.mkdir(exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        with contextlib.suppress(OSError):  # on a file system without locks, each rank does the work itself
            fcntl.flock(lock, fcntl.LOCK_EX)
        if (content := _read(path)) is None:
            content = make()
            with replacing(path, durable=False) as temporary:
                temporary.write_bytes(hashlib.sha256(content).digest() + content)
    return content
