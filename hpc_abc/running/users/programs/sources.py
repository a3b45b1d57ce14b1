"""The files that a program consists of: found and read once, and then watched for changes."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.running.users.programs.templates import names_in

if TYPE_CHECKING:
    from hpc_abc.running.users.programs.settings import ProgramKeys

MAX_TEMPLATE = 20_000_000  # bytes


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _template(path: Path) -> str:
    """Bytes that are not UTF-8 come back as they were, and so do the ends of lines."""
    if path.stat().st_size > MAX_TEMPLATE:
        raise InputError(f"the template {path} is larger than the limit of {MAX_TEMPLATE:,} bytes")
    return path.read_bytes().decode("utf-8-sig", "surrogateescape")


def _executable(word: str, folder: Path) -> Path:
    beside = folder / os.path.expanduser(word)  # noqa: PTH111
    found = shutil.which(beside) or (None if "/" in word else shutil.which(word))
    if found:
        return Path(found).absolute()
    if beside.is_file():
        raise InputError(f"{beside} is not executable. Use chmod +x, or name its interpreter before it")
    hint = ". Give each word of the command as an item of its own" if " " in word else ""
    raise InputError(f"there is no program {word!r} in {folder} or on the PATH{hint}")


class Sources:
    def __init__(self, keys: "ProgramKeys", folder: Path) -> None:
        own = {*keys.inputs, *keys.files, keys.output}  # these lie in the scratch folder
        first, *others = keys.command
        if names_in(first):
            raise InputError(f"the first word of the command names the program, so it cannot be {first!r}")
        named = {} if os.path.normpath(first) in own else {first: _executable(first, folder)}
        for word in others:
            if os.path.normpath(word) not in own and os.path.isfile(folder / word):  # noqa: PTH113  (too long)
                named[word] = folder / word
        self.paths = {word: str(path) for word, path in named.items()}  # as the command needs them
        self.linked = {name: folder / name for name in keys.files}
        try:
            self.templates = {name: _template(folder / source) for name, source in keys.inputs.items()}
            self._stamps = {path: _stamp(path) for path in [*named.values(), *self.linked.values()]}
            self._checksums = {path: _checksum(path) for path in self._stamps}
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        self.checksums = {name: self._checksums[path] for name, path in (named | self.linked).items()}

    def check_unchanged(self) -> None:
        """A program that is rebuilt during a run would mix two models in one posterior."""
        for path, stamp in self._stamps.items():
            now = _stamp(path) if path.exists() else None
            if now is None or (now != stamp and _checksum(path) != self._checksums[path]):
                raise SimulationError(
                    f"{path} has changed since the run began, or is missing on this node. Restore it to "
                    "resume. If the program itself writes it, move it away from the job's folder."
                )
            self._stamps[path] = now
