"""A file for HDF5 to write to, which keeps the disk's errors from it."""

import io
from pathlib import Path
from typing import Any


class Shielded(io.FileIO):
    """HDF5 does not survive a write that fails: it can no longer close the file, and the process crashes.

    So the first error is held back until this file is closed. From then on nothing is written, and nothing
    is read back, as it might be half of a record.
    """

    def __init__(self, path: Path) -> None:
        self._failure: OSError | None = None
        super().__init__(path, "w+")

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self._failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return 0

    def readinto(self, buffer: Any) -> int:
        if self._failure:
            memoryview(buffer).cast("B")[:] = bytes(len(buffer))
            return len(buffer)
        return super().readinto(buffer)

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._failure:
            raise self._failure from None
