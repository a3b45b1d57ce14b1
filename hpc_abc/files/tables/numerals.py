"""Numbers as people type them: decimal points or commas, and thousands set off by the other or by a space."""

import re
import unicodedata
from collections.abc import Sequence

from hpc_abc.files.tables.sheets import StoredNumber

_NOT_AVAILABLE = "#n/a #nv #n/b #n/d #n/d! #i/t #saknas! #puuttuu!"  # as Excel writes it across Europe
MISSING = frozenset(["", *f"na n/a n.a. <na> nan null - -- – — . {_NOT_AVAILABLE}".split()])
MARKS = ".,"


def _numeral(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<gap>[{thousands} '’])(?:[0-9]{{2,3}}(?P=gap))*[0-9]{{3}}"
    if thousands != ",":  # only commas set off pairs, as in India's 1,72,200
        grouped = grouped.replace("{2,3}", "{3}")
    digits = rf"(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return re.compile(rf"(?P<number>[+-]?{digits}(?:[eE][+-]?[0-9]+)?)(?: ?(?P<unit>[^\W\d_].*|[/%×].*))?")


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
# A cell can prove a mark by having it, or by having the other twice.
_PROOFS = ((".", ",", re.compile(r"\.|,[0-9]+,")), (",", ".", re.compile(r",|\.[0-9]+\.")))
_LONGEST = 400  # characters; the largest double has 309 digits


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def parse(cell: str, decimal: str) -> tuple[float, str] | None:
    """The number in a cell and the unit after it, given the decimal mark; None if it holds none."""
    if isinstance(cell, StoredNumber):
        return float(cell), ""
    if not cell.isascii():
        # Wide digits and narrow spaces become plain ones. Superscripts must not: 10³ is not 103.
        plain = (c if c in "⁰¹²³⁴⁵⁶⁷⁸⁹" else unicodedata.normalize("NFKC", c) for c in cell)
        cell = "".join(plain).replace("−", "-")
    if len(cell) > _LONGEST or not (match := _NUMERALS[decimal].fullmatch(cell)):
        return None
    number = match["number"].replace(match["gap"], "") if match["gap"] else match["number"]
    return float(number.replace(",", ".")), match["unit"] or ""


def readings(cell: str) -> set[tuple[float, str]]:
    """What the cell can mean: nothing, one number, or two, as `1.234` does."""
    return {reading for mark in MARKS if (reading := parse(cell, mark))}


def is_number(cell: str) -> bool:
    """Whether the cell holds a number and nothing else."""
    return any(not unit for _, unit in readings(cell))


def decimal_marks(cells: Sequence[str]) -> set[str]:
    """The decimal marks that these cells prove to be in use: `26.8` proves one, and `1.234` neither."""
    return {
        mark
        for mark, other, may_prove in _PROOFS
        if any(parse(cell, mark) and not parse(cell, other) for cell in filter(may_prove.search, cells))
    }
