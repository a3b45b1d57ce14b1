"""The folder OUT.failures: a numbered folder for each of the first failed calls, from any rank."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hpc_abc.errors import InputError
from hpc_abc.running.users.programs.outputs import STDERR, STDOUT

CALL, LOG = "call.json", "log.txt"
KEPT_BYTES = 50_000  # from the end of each stream


class Request(NamedTuple):
    """All that a call needs besides the program. It holds no command."""

    values: dict[str, Any]  # parameters, conditions and the seed
    shape: tuple[int, ...] | None = None  # that the output must have
    time_limit: float | None = None


def _end_of(path: Path, size: int) -> str:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - size))
        return file.read(size).decode(errors="replace").rstrip()
    return ""


def log_of(folder: Path, output: str | None, size: int = KEPT_BYTES) -> str:
    titles = {STDOUT: "standard output", STDERR: "standard error"} | ({output: output} if output else {})
    ends = {title: _end_of(folder / name, size) for name, title in titles.items()}
    return (
        "\n".join(f"--- {title} ---\n{text}" for title, text in ends.items() if text) or "It wrote nothing."
    )


def failures_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.failures")


def kept_in(folder: Path) -> list[Path]:
    return [path.parent for path in folder.glob(f"[0-9]*/{CALL}")]


def keep(folder: Path, most: int, request: Request, log: str) -> bool:
    """False once there is no more room. Making a folder is atomic, so no two ranks take one number."""
    call = json.dumps(request._asdict(), indent=1)
    with suppress(OSError):  # a log is not worth the run
        for number in range(1, most + 1):
            place = folder / str(number)
            with suppress(FileExistsError):
                place.mkdir(parents=True)
                (place / LOG).write_text(log + "\n", encoding="utf-8", errors="replace")
                (place / CALL).write_text(call)
                return True
            with suppress(FileNotFoundError):
                if (place / CALL).read_text() == call:  # made again after a resume
                    return True
    return False


def clear(folder: Path) -> None:
    """Our own files only."""
    for place in kept_in(folder):
        for name in (LOG, CALL):
            (place / name).unlink(missing_ok=True)
    for place in [*folder.glob("[0-9]*"), folder]:
        with suppress(OSError):
            place.rmdir()


def read_call(place: Path) -> Request:
    try:
        values, shape, time_limit = Request(**json.loads((place / CALL).read_text()))
        limit = None if time_limit is None else float(time_limit)
        return Request(dict(values), None if shape is None else tuple(map(int, shape)), limit)
    except (OSError, ValueError, TypeError):
        raise InputError(f"{place} is not a failed call. Name a folder such as STORE.h5.failures/1") from None
