"""Reads a user's file whole, unless it is too large to be what it should."""

from pathlib import Path

from hpc_abc.errors import InputError


def read_bounded(path: Path, megabytes: int, kind: str) -> bytes:
    """`kind` is what the limit is for, as in "a table"."""
    try:
        with path.open("rb") as file:
            content = file.read((megabytes << 20) + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    check_size(path, len(content), megabytes, kind)
    return content


def check_size(path: Path, size: int, megabytes: int, kind: str) -> None:
    if size > megabytes << 20:
        raise InputError(f"{path} holds more than the limit of {megabytes} MB for {kind}")
