"""Cases and groups in a table: text, tidied so that a stray space or capital changes nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from hpc_abc.files.tables import numerals
from hpc_abc.files.tables.table import Column, Table

GROUP = Column("group")
SYNTHETIC = Column("synthetic")
MAX_CASES = 10_000
MAX_NAME = 200  # characters
_WHOLE_NUMBER = re.compile(r"^([0-9]+)[.,]00?$")
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1 ?)+", re.IGNORECASE)
_MINUS = str.maketrans("–—−", "---")

Rows = dict[str, list[int]]  # of each case
Value = TypeVar("Value")


def case_column(noun: str) -> Column:
    """The column that names the cases, such as `subject` or `subject id`."""
    return Column(noun, aliases=(f"{noun} id", f"{noun} name"))


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts V9 before V10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def likeness(name: str) -> str:
    """Equal for names that differ only in case or spaces."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_genotype(label: str) -> bool:
    """Whether it is pairs of one letter, as in `Aa`, `r/r` or `AaBb`, so that its case may matter."""
    return bool(_GENOTYPE.fullmatch(label))


def tidy(text: str) -> str:
    """Single spaces, one spelling for each accent, and none of the invisible marks that pasting leaves."""
    return " ".join(unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", text)).split())


def labels(table: Table, column: str) -> list[str]:
    """A column of text in which `NA` means that nothing was recorded, and `400.0` is `400`."""
    cells = table.text(column)
    tidied = {cell: _WHOLE_NUMBER.sub(r"\1", tidy(cell)) for cell in set(cells)}
    has_plus = any(set(label) == {"+"} for label in tidied.values())
    meanings = {cell: _meaning(label, has_plus) for cell, label in tidied.items()}
    return [meanings[cell] for cell in cells]


def _meaning(label: str, has_plus: bool) -> str:
    """A dash is a missing value, except in a column that sorts cases into `+` and `-`."""
    plain = label.translate(_MINUS)
    if set(plain) == {"-"}:
        return plain if has_plus else ""
    return "" if numerals.is_missing(label) else label


def rows_by_case(table: Table, case: str) -> Rows:
    """The rows of each name in the column `case`, in the file's order."""
    rows: Rows = {}
    for row, name in enumerate(map(tidy, table.text(case))):
        if name not in rows:
            if not name:
                raise table.error(
                    row, f"the {case} is empty. Name the {case} on every row, without merged cells"
                )
            if len(rows) == MAX_CASES:
                raise table.error(row, f"more than the limit of {MAX_CASES:,} {case}s")
            _check_name(table, row, case, name)
        rows.setdefault(name, []).append(row)
    return rows


def check_spellings(table: Table, case: str, rows: Rows) -> None:
    """A slip in one row's name would make a case of that row."""
    first: dict[str, str] = {}
    for name, own in rows.items():
        if (other := first.setdefault(likeness(name), name)) != name:
            raise table.error(
                own[0],
                f"{case} {name!r} and {other!r} differ only in case or spaces. Spell one {case} in one way",
            )


def in_natural_order(rows: Rows) -> Rows:
    return {name: rows[name] for name in sorted(rows, key=natural_order)}


def _check_name(table: Table, row: int, column: str, name: str) -> None:
    if len(name) > MAX_NAME:
        raise table.error(row, f"the {column} is longer than the limit of {MAX_NAME} characters")
    if any(unicodedata.category(character) == "Cc" for character in name):
        raise table.error(row, f"the {column} {name!r} contains a control character")


def one_value_each(
    table: Table, case: str, rows: Rows, values: Sequence[Value | None], conflict: str
) -> dict[str, Value]:
    """The value of each case that has one. One row is enough to give it, and the others must agree."""
    found: dict[str, Value] = {}
    for name, own in rows.items():
        for row in own:
            if (value := values[row]) is not None and found.setdefault(name, value) != value:
                raise table.error(row, f"{case} {name!r} {conflict}, {found[name]!r} and {value!r}")
    return found


def groups_of(table: Table, case: str, rows: Rows, column: str = GROUP.name) -> dict[str, str]:
    """Each case's group ("" for none), in its most frequent spelling."""
    written = labels(table, column)
    counts, commonest = Counter(written), {}
    for label in sorted(counts, key=lambda label: (counts[label], label)):
        commonest[likeness(label)] = label
    for label in counts:
        if is_genotype(label) and label != (other := commonest[likeness(label)]):
            raise table.error(
                written.index(label),
                f"the groups {label!r} and {other!r} differ only in case or spaces. If they are genotypes, "
                f"give them names that differ by more, such as '{label} 1' and '{other} 2'. If not, spell "
                "them alike",
            )
    spelling = {label: commonest[likeness(label)] or None for label in counts}
    groups = one_value_each(table, case, rows, [spelling[label] for label in written], "is in two groups")
    for name, group in groups.items():
        _check_name(table, rows[name][0], column, group)
    return {name: groups.get(name, "") for name in rows}
