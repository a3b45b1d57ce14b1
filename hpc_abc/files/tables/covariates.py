"""The further columns of a table that describe its cases, as far as a store may hold them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names, privacy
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
    if aside := [repr(heading) for heading in table.others if heading in stored]:
        notes.append(f"Recorded, but not read as a measurement or a group: {listed(aside)}.")
    if all(map(privacy.is_full_name, rows)):
        withheld.append(f"The column {case!r} labels the results as it is. If it names people, use codes.")
    of_case = {
        name: {heading: cells[i] for heading, cells in stored.items() if cells[i]}
        for i, name in enumerate(rows)
    }
    return Covariates(of_case, notes + withheld)
