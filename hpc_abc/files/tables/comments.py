"""Rows that start with `#`: remarks, rows commented out, or cases with names such as `#12`."""

import re

from hpc_abc.errors import InputError
from hpc_abc.files.tables import numerals
from hpc_abc.files.tables.sheets import Row, margin

_MARKED = re.compile(r"#(?![A-Z/0]+[!?]$)", re.IGNORECASE)  # a spreadsheet's errors start with one too
_NUMBERED = re.compile(r"# ?[0-9]+")


def is_marked(cell: str) -> bool:
    return bool(_MARKED.match(cell)) and not numerals.is_missing(cell)


def is_remark(row: Row) -> bool:
    """Whether the row is prose after a `#`, even if its commas have split it into cells."""
    first, *rest = filter(None, row.cells)
    if not is_marked(first) or (rest and _NUMBERED.fullmatch(first)):
        return False
    numbers = sum(bool(numerals.readings(cell)) for cell in rest)
    is_sentence = len(first.split()) > 2
    return numbers <= (1 if is_sentence else 0)  # as in `# Left out on May 3, 2026`


def check_marked_rows(source: str, rows: list[Row]) -> None:
    """If all rows of data start with `#`, that is how they are named. If only some do, it may not be."""
    first = margin(rows)
    marked = next((row for row in rows if is_marked(row.cells[first])), None)
    plain = next((row for row in rows if not is_marked(row.cells[first])), None)
    if marked and plain:
        raise InputError(
            f"{source}, row {marked.number}: {marked.cells[first][:60]!r} starts with #, but row "
            f"{plain.number} does not. If the row is commented out, delete it. "
            "If that is a name, drop the # or put another column first"
        )
