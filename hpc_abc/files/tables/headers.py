"""Finds the table among a file's sheets and rows, and says which column is which."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hpc_abc.errors import InputError
from hpc_abc.files.tables import numerals, units
from hpc_abc.files.tables.sheets import Row, Sheet, read_sheets

AS_WRITTEN = "the heading's unit"  # as a column's unit: whichever its heading has, with no conversion
MAX_TITLE_ROWS = 100
_LONGEST = 200  # characters in a heading that is worth matching
_BRACKETED = re.compile(r"(.*?)[(\[{](.*)[)\]}]")
_WORD_END = re.compile(r"(?<=[^\W_])(?![^\W_])")


class Column(NamedTuple):
    """A column that a reader knows."""

    name: str
    unit: str | None = None  # None for text, "" for a pure number
    aliases: tuple[str, ...] = ()
    thousands: bool = False  # its values run to thousands, so `172.200` is not 172.2
    counted: tuple[str, ...] = ()  # words for what it counts, which may stand in its unit

    def conversion(self, written: str) -> float | None:
        """The factor from the `written` unit to this column's; None if there is none."""
        return units.conversion(written, self.unit or "", self.counted)


class Layout(NamedTuple):
    """Where a table starts. The rest of it follows in `rows`."""

    sheet: Sheet
    above: list[Row]
    header: Row | None
    rows: Iterator[Row]
    known_columns: int
    other_sheets: Sequence[tuple[Sheet, list[Row]]] = ()  # of a workbook, with their first rows

    @property
    def title(self) -> str:
        return "\n".join(" ".join(row.cells) for row in self.above)


def letters(text: str) -> str:
    """What is left of a heading without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


class Headings:
    """Recognises `Time`, `time (min)`, `time_min` and `time in min` as the column `time`."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = {letters(name): c for c in columns for name in (c.name, *c.aliases)}

    def match(self, heading: str) -> tuple[Column, str] | None:
        """The column and the unit written after it. A unit in brackets need not be one that we know."""
        if len(heading) > _LONGEST:
            return None
        heading = re.sub("(?<=10)(?=[⁻¹²³⁴-⁹])", "^", heading)  # or messages would call 10⁹ "109"
        heading = " ".join(unicodedata.normalize("NFKC", heading).split())
        if column := self._columns.get(letters(heading)):
            return column, "%" if "%" in heading else ""
        if (parts := _BRACKETED.fullmatch(heading)) and (column := self._columns.get(letters(parts[1]))):
            return column, parts[2].strip().removeprefix("in ")
        for end in itertools.islice(_WORD_END.finditer(heading), 4):  # no name has more words
            column = self._columns.get(letters(heading[: end.start()]))
            if column and column.unit is not None:
                rest = re.sub(r"^[ ,:_.-]*(?:in[ _])?", "", heading[end.start() :], flags=re.IGNORECASE)
                for unit in (rest, rest.removeprefix("/")):  # `count/µl`, then `time/s`
                    if column.conversion(unit):
                        return column, unit
        return None

    def has_numbers(self, heading: str) -> bool:
        match = self.match(heading)
        return match is not None and match[0].unit is not None

    def count(self, row: Row) -> int:
        return len({match[0] for cell in row.cells if cell and (match := self.match(cell))})


def find_table(path: Path, columns: Sequence[Column], headerless_width: int) -> Layout:
    """The sheet, or the separator, whose header names the most columns."""
    headings, layouts, failures, worksheets = Headings(columns), [], [], []
    for sheet in read_sheets(path):
        try:
            top = list(itertools.islice(sheet.rows, MAX_TITLE_ROWS + 1))
        except InputError as error:  # perhaps only because this is the wrong separator
            failures.append(error)
            continue
        if not sheet.separator and (top or sheet.hidden):
            worksheets.append((sheet, top))
        # One known word may be chance, which matters only if the table may have no header at all.
        layout = _headed(sheet, top, headings, 2 if headerless_width else 1)
        layout = layout or _bare(sheet, top, headerless_width)
        layouts += [layout] if layout else []
    if not layouts:
        raise failures[0] if failures else _no_table(path, columns, headerless_width)
    best = max(layouts, key=lambda layout: layout.known_columns)
    if failures and not best.sheet.separator:
        raise failures[0]
    return best._replace(other_sheets=[(sheet, top) for sheet, top in worksheets if sheet is not best.sheet])


def _no_table(path: Path, columns: Sequence[Column], headerless_width: int) -> InputError:
    other = f", nor {headerless_width} columns without a header" if headerless_width else ""
    names = ", ".join(column.name for column in columns)
    return InputError(f"{path}: found no header row with columns such as {names}{other}")


def _starting_at(sheet: Sheet, top: list[Row], start: int, header: Row | None, known: int) -> Layout:
    rows = itertools.chain(top[start + bool(header) :], sheet.rows)
    return Layout(sheet, top[:start], header, rows, known)


def _headed(sheet: Sheet, top: list[Row], headings: Headings, least: int) -> Layout | None:
    counts = [headings.count(row) for row in top]
    if max(counts, default=0) < least:
        return None
    # Of equal rows, a comment that lists the columns gives way to the header itself.
    start = max(range(len(top)), key=lambda i: (counts[i], not top[i].cells[0].startswith("#")))
    return _starting_at(sheet, top, start, top[start], counts[start])


def _bare(sheet: Sheet, top: list[Row], width: int) -> Layout | None:
    for start, row in enumerate(top if width else []):
        if sum(bool(numerals.readings(cell)) for cell in row.cells) >= 4:  # more than a title holds
            wide_enough = any(len(row.cells) >= width for row in top[start:])
            return _starting_at(sheet, top, start, None, 1) if wide_enough else None
    return None
