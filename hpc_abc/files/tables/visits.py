"""Several visits of one person: each is a case of its own, and a covariate ties them together."""

from collections.abc import Sequence

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names, privacy
from hpc_abc.files.tables.table import Table

HEADINGS = ("visit", "visit id", "visit no", "visit number")
_PERSON = ("subject", "person")  # headings whose text is stored as anonymous codes


def split_visits(table: Table, case: str, keep: Sequence[str] = ()) -> list[str]:
    """If a name in the column `case` has several visits, renames the cases as in `P1_2`. Returns notes."""
    heading = next(iter(table.others_named(HEADINGS)), None)
    if heading is None:
        return []
    rows, cells = names.rows_by_case(table, case), _in_one_spelling(names.labels(table, heading))
    visits = {person: {cells[row] for row in own} - {""} for person, own in rows.items()}
    if all(len(own) < 2 for own in visits.values()):
        return []
    _check_public(table, heading, cells, keep)
    names.check_spellings(table, case, rows)  # or two people would get one code
    owners: dict[str, str] = {}
    cases, people = [""] * len(table), [""] * len(table)
    for person, own in rows.items():
        for row in own:
            if len(visits[person]) > 1 and not cells[row]:
                raise table.error(
                    row, f"{heading} is empty, but {case} {person!r} has several. Give it on every row"
                )
            visit = cells[row] or min(visits[person], default="")
            cases[row], people[row] = f"{person}_{visit}" if visit else person, person
            if (other := owners.setdefault(cases[row], person)) != person:
                raise table.error(
                    row, f"visits of {other!r} and {person!r} would both be {cases[row]!r}. Rename one"
                )
    tie = next((name for name in _PERSON if not table.others_named([name])), None)
    if tie is None:
        raise InputError(f"{table.source}: a column 'subject' is made to tie the visits. Rename your own")
    table.set_text(case, cases)
    table.set_text(tie, people)
    return [
        f"Each visit is analysed as a {case} of its own, such as {min(cases, key=names.natural_order)!r}. "
        f"The column {tie!r} pairs the visits of one person."
    ]


def _in_one_spelling(cells: list[str]) -> list[str]:
    spellings = {names.likeness(cell): cell for cell in sorted(set(cells))}
    return [spellings[names.likeness(cell)] for cell in cells]


def _check_public(table: Table, heading: str, cells: list[str], keep: Sequence[str]) -> None:
    """A visit becomes part of a name, and names are stored as they are."""
    _, withheld = privacy.anonymised({"visit": sorted(set(cells))})
    if withheld and heading not in map(table.find, keep):
        raise InputError(
            f"{table.source}: the column {heading!r} would label the results, but its dates or text may "
            "point to a person. Number the visits, or name the column under `keep` in the job file"
        )
