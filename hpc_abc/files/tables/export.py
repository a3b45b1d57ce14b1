"""Tables as text: aligned for a terminal, CSV for a spreadsheet, JSON for a program."""

from __future__ import annotations

import json
import math
import re
from typing import TYPE_CHECKING

import numpy as np
from rich.cells import cell_len

from hpc_abc.files.tables import comments

if TYPE_CHECKING:
    import pandas as pd

Value = str | bool | int | float | None

# Apostrophes before the sign are guarded too, so that removing one apostrophe always undoes the guard.
_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]|'+#")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^[0\s]|\s$')
_DIGITS = 4  # significant, in a terminal


def guard(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def printable(text: str) -> str:
    """The text with line breaks, terminal escapes and other controls spelled out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def to_csv(table: pd.DataFrame) -> str:
    """Numbers at full precision, and missing values empty."""
    rows: list[list[Value]] = [[str(name) for name in table.columns], *_rows(table)]
    # Among other names, one that starts with # would look commented out.
    mixed = len({comments.is_marked(str(row[0])) for row in rows[1:]}) > 1
    return "".join(",".join(_csv_cell(value, mixed) for value in row) + "\n" for row in rows)


def to_json(table: pd.DataFrame) -> str:
    """A list of records. JSON has no NaN or infinity, so they are null."""
    names = [str(name) for name in table.columns]
    rows = ([None if v in (math.inf, -math.inf) else v for v in row] for row in _rows(table))
    records = (json.dumps(dict(zip(names, row, strict=True)), allow_nan=False) for row in rows)
    return "[\n" + ",\n".join(records) + "\n]\n"


def to_text(table: pd.DataFrame) -> str:
    """Every row and column, with text to the left and numbers to the right."""
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*aligned_columns(table), strict=True))


def aligned_columns(table: pd.DataFrame) -> list[list[str]]:
    """Each one's heading and cells, padded to one width."""
    return [_aligned(str(name), _values(column)) for name, column in table.items()]


def _rows(table: pd.DataFrame) -> list[list[Value]]:
    return list(map(list, zip(*(_values(column) for _, column in table.items()), strict=True)))


def _values(column: pd.Series) -> list[Value]:
    cells = column.astype(object).where(column.notna(), None).tolist()
    return [cell if type(cell) is str else _plain(cell) for cell in cells]


def _plain(cell: object) -> Value:
    value = cell.item() if isinstance(cell, np.generic) else cell
    return value if isinstance(value, Value) else str(value)


def _csv_cell(value: Value, guard_hash: bool) -> str:
    if not isinstance(value, str):
        return "" if value is None else repr(value).removesuffix(".0")
    text = "'" + value if guard_hash and comments.is_marked(value) else guard(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _short(value: Value) -> str:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 10**_DIGITS - 1 < abs(value) < 1e12 else f"{value:.{_DIGITS}g}"
    return "" if value is None else str(value)


def _aligned(name: str, values: list[Value]) -> list[str]:
    cells = [_short(value) for value in (name, *values)]
    width = max(lengths := list(map(cell_len, cells)))
    pads = [" " * (width - length) for length in lengths]
    if any(isinstance(value, str | bool) for value in values):
        return [cell + pad for cell, pad in zip(cells, pads, strict=True)]
    return [pad + cell for cell, pad in zip(cells, pads, strict=True)]
