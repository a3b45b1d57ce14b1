"""The numbers in a program's output. Anything doubtful is unreadable: no word is passed over."""

import re
from collections.abc import Sequence

import numpy as np

from hpc_abc.wording import unknown

STDOUT, STDERR = "hpc-abc.stdout", "hpc-abc.stderr"  # in each scratch folder
COMMENT = "#!%"
# Fortran writes D or Q for E, and drops the letter before an exponent of three digits: 0.1234-100.
_NUMBER = re.compile(
    r"(?P<digits>[+-]?(?:\d+\.?\d*|\.\d+))(?:[edq](?P<exponent>[+-]?\d+))?"
    r"|(?P<long_digits>[+-]?\d*\.\d+)(?P<long_exponent>[+-]\d{3})"
    r"|(?P<special>[+-]?(?:nan|inf|infinity))",
    re.IGNORECASE | re.ASCII,
)
_REPEAT = re.compile(r"(\d{1,6})\*(.+)", re.ASCII)  # Fortran's list-directed 3*1.5


class Unreadable(Exception):
    """Its text says why."""


def number(word: str) -> float:
    if not (match := _NUMBER.fullmatch(word)):
        raise Unreadable(f"{word[:40]!r} is not a number")
    exponent = match["exponent"] or match["long_exponent"] or "0"
    return float(match["special"] or f"{match['digits'] or match['long_digits']}e{exponent}")


def _cells(line: str) -> list[str]:
    """One separator to a line, so that neither an empty cell nor a decimal comma can shift the columns."""
    separator = next((mark for mark in ";," if mark in line), None)
    cells: list[str] = []
    for cell in line.removesuffix(separator or "").split(separator):
        repeat = _REPEAT.fullmatch(cell := cell.strip().strip('"'))
        cells += [repeat[2]] * int(repeat[1]) if repeat else [cell]
    return cells


def _rows(lines: Sequence[str]) -> list[list[str]]:
    return [_cells(line) for line in lines if line[0] not in COMMENT]


def _under_headings(lines: Sequence[str], names: Sequence[str]) -> tuple[list[list[str]], list[int]]:
    """The rows below the first line that has all the names, which may be a comment, and where each is."""
    for index, line in enumerate(lines):
        headings = _cells(line.lstrip(COMMENT))
        if all(headings.count(name) == 1 for name in names):
            rows = _rows(lines[index + 1 :])
            if rows and len(rows[0]) != len(headings):
                raise Unreadable(f"it has {len(headings)} headings, but a row of {len(rows[0])} cells")
            return rows, list(map(headings.index, names))
    first = _cells(lines[0].lstrip(COMMENT))
    raise Unreadable(unknown("column", next(name for name in names if first.count(name) != 1), first))


def read_output(
    text: str, columns: Sequence[str] | Sequence[int] = (), after: str | None = None, skip: int = 0
) -> np.ndarray:
    """(rows, columns); or one axis for a single row or column, or for lines of different lengths."""
    if after:
        _, found, text = text.rpartition(after)
        if not found:
            raise Unreadable(f"it lacks {after!r}")
        text = text.removeprefix("\n")
    lines = list(filter(None, map(str.strip, text.splitlines()[skip:])))
    if lines and columns and isinstance(columns[0], str):
        rows, places = _under_headings(lines, list(map(str, columns)))
    else:
        rows, places = _rows(lines), [int(column) - 1 for column in columns if lines]
    if not rows:
        raise Unreadable("it has no numbers")
    is_ragged = len(set(map(len, rows))) > 1
    if not columns and (is_ragged or len(rows) == 1):
        return np.array([number(cell) for row in rows for cell in row])
    if is_ragged:
        raise Unreadable("its rows differ in length")
    if places and max(places) >= len(rows[0]):
        raise Unreadable(f"it has no column {max(places) + 1}")
    table = np.array([[number(row[place]) for place in places or range(len(row))] for row in rows])
    return table[:, 0] if table.shape[1] == 1 else table


def shaped(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A list may be wrapped over lines in any way. A table may not, as its order would be a guess."""
    wanted = tuple(size for size in shape if size != 1)
    if values.size != np.prod(shape) or (len(wanted) > 1 and values.squeeze().shape != wanted):
        raise Unreadable(f"its numbers have the shape {values.shape}, but the data need {shape}")
    return values.reshape(shape)
