"""The further columns of a table that describe its cases, as far as a store may hold them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names, numerals, privacy
from hpc_abc.files.tables.table import Table
from hpc_abc.wording import listed


class Covariates(NamedTuple):
    of_case: dict[str, dict[str, str]]  # by heading, without the missing ones
    notes: list[str]


def read_covariates(
    table: Table,
    case: str,
    rows: names.Rows,
    *,
    keep: Sequence[str] = (),
    known: Sequence[str] = (),
    quantities: Collection[str] = (),
) -> Covariates:
    """The columns that the reader has no other use for, if they hold at most one value for each case.

    Args:
        case: the column that names the cases, whose `rows` these are.
        keep: headings that the user wants stored as they are.
        known: the reader's own optional columns, which are stored as they are too.
        quantities: as for `privacy.anonymised`.
    """
    if isinstance(keep, str):
        raise InputError(f"keep should be a list of headings, such as [{keep!r}]")
    columns, notes = {}, []
    for heading in sorted([*table.others, *known], key=str.lower):
        cells = names.labels(table, heading)
        found = [{cells[row] for row in own} - {""} for own in rows.values()]
        if any(len(set(map(names.likeness, texts))) > 1 for texts in found):
            notes.append(f"The column {heading!r} is not used: it has several values for one {case}.")
        elif any(found):
            columns[heading] = [min(texts, default="") for texts in found]
    stored, withheld = privacy.anonymised(columns, [*known, *map(table.find, keep)], quantities)
    stored = {heading: _plain_numbers(cells, table, heading) for heading, cells in stored.items()}
    if aside := [repr(heading) for heading in table.others if heading in stored]:
        notes.append(f"Recorded, but not read as a measurement or a group: {listed(aside)}.")
    if all(map(privacy.is_full_name, rows)):
        withheld.append(f"The column {case!r} labels the results as it is. If it names people, use codes.")
    of_case = dict(zip(rows, privacy.by_case(stored, len(rows)), strict=True))
    return Covariates(of_case, notes + withheld)


def _plain_numbers(cells: list[str], table: Table, heading: str) -> list[str]:
    """`79,6` as `79.6` and `1 200` as `1200`, or the analyses would take a quantity for a category."""
    if not all(map(numerals.is_number, filter(None, cells))):
        return cells
    mark = table.decimal_mark(heading)
    return [_plain_number(cell, mark) for cell in cells]


def _plain_number(cell: str, mark: str | None) -> str:
    """As it was typed if it is plain already, or if nothing settles what `1.234` means."""
    reading = numerals.parse(cell, mark) if mark else None
    readings = {reading} if reading else numerals.readings(cell)
    if len(readings) != 1:
        return cell
    number, _ = readings.pop()
    is_plain = re.fullmatch(r"[-+0-9eE]*\.?[-+0-9eE]*", cell) and float(cell) == number
    return cell if is_plain else f"{number:.15g}"
