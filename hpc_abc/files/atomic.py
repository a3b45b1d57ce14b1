"""Files that are either whole or absent, whenever the process dies."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

UNFINISHED = ".hpc-abc-*.tmp"


@contextmanager
def replacing(path: Path | str, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds.

    A `durable` file is on the disk before it gets its name, so it survives a crash of the machine too.
    """
    target = Path(path).resolve()  # write through a symbolic link, and keep the link
    temporary = target.with_name(UNFINISHED.replace("*", secrets.token_hex(8)))
    try:
        yield temporary
        if durable:
            with temporary.open("rb") as file:
                os.fsync(file)
        with suppress(OSError):  # a file that its owner made private stays so
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, temporary, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from None  # the name that the user knows
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_all(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Add new files, by name and content, to a folder. If one fails, none stays."""
    with ExitStack() as undo:
        for name, content in files:
            (folder / name).touch(exist_ok=False)
            undo.callback((folder / name).unlink)
            with replacing(folder / name, durable=False) as temporary:
                temporary.write_bytes(content)
        undo.pop_all()
