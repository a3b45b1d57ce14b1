"""The one reader of tables: files as people save them in, named columns in our units out."""

import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.tables import comments, export, numerals, units, unread
from hpc_abc.files.tables.headers import AS_WRITTEN, Column, Headings, Layout, find_table, letters
from hpc_abc.files.tables.sheets import MAX_CELLS, MAX_ROWS, Row, Uncalculated, margin
from hpc_abc.wording import listed

__all__ = ["Column", "Table", "read_table"]

_SUMMARY_ROWS = frozenset(["total", "totals", "grand total", "sum", "mean", "average", "median"])
_DATA = (
    r"\b(?:data(?:sets?)?|donors?|cohorts?|patients|subjects|cases|cells|recordings|measurements|observations"
    r"|biomarkers|estimates|values|examples?|table)\b"
)
_UNIT_IN_TITLE = re.compile(r"(?:\bin |\bunits?\W+| [(\[])([^\s,;)\]]+)", re.IGNORECASE)
_UNIT_COLUMN = re.compile(r"(?:^|[\W_])units?$", re.IGNORECASE)
_PLAIN = re.compile(r"[0-9.eE+-]*")


def read_table(
    path: str | Path,
    columns: Sequence[Column],
    *,
    headerless: Sequence[Column] = (),
    max_rows: int = MAX_ROWS,
    keeps_missing: bool = False,
) -> "Table":
    """Reads the table whose header names some of `columns`, or else one laid out as `headerless`.

    A row of nothing but marks such as NA is passed over, unless it `keeps_missing`.
    """
    layout = find_table(Path(path), columns, len(headerless))
    source, headings = layout.sheet.name, Headings(columns)
    rows = list(itertools.islice(_data_rows(layout, headings, keeps_missing), max_rows + 1))
    if len(rows) > max_rows:
        raise InputError(f"{source} has more than the limit of {max_rows:,} rows")
    if layout.header:
        header = layout.header.cells
        if rows and (joined := _with_units(header, rows[0], headings)):
            header, rows = joined, rows[1:]
    else:
        header = [""] * margin(rows) + [column.name for column in headerless]
    if not rows:
        raise InputError(f"{source} has no rows below its header")
    comments.check_marked_rows(source, rows)
    _check_rows(layout, len(header), rows)
    table = Table(layout, header, rows, columns if layout.header else headerless)
    unread.check_unread(layout, header, rows, Headings([*columns, *headerless]))
    return table


def _data_rows(layout: Layout, headings: Headings, keeps_missing: bool) -> Iterator[Row]:
    header = layout.header.cells if layout.header else []
    for row in layout.rows:
        is_comment = comments.is_remark(row) and not _with_units(header, row, headings)
        is_void = not keeps_missing and all(map(numerals.is_missing, row.cells))
        if not (is_comment or is_void or row.cells == header):
            yield row


def _with_units(header: list[str], row: Row, headings: Headings) -> list[str] | None:
    """The header joined with the row below it, if that row holds units and no numbers."""
    joined, has_unit = list(header), False
    for i, (heading, cell) in enumerate(zip(header, row.cells, strict=False)):
        column, written = headings.match(heading) or (Column(heading), "")
        if column.unit is None or numerals.is_missing(cell) or (cell, column.unit) == ("1", ""):
            continue
        unit = cell.strip("()[]")
        if units.is_unit(cell) if column.unit == AS_WRITTEN else column.conversion(unit):
            has_unit = True
        elif numerals.readings(cell):
            return None
        joined[i] = heading if written == unit else f"{heading} ({unit})"
    return joined if has_unit else None


def _check_rows(layout: Layout, width: int, rows: list[Row]) -> None:
    """Refuses rows whose cells may have slipped into the wrong columns, and rows that sum up the others."""
    separator = layout.sheet.separator
    if width * len(rows) > MAX_CELLS:
        raise InputError(f"{layout.sheet.name} has more than the limit of {MAX_CELLS:,} cells")
    uneven = separator in (",", ";") and len({len(row.cells) for row in rows}) > 1
    keeps_empty_ends = any(not row.cells[-1] for row in rows)
    for number, cells in rows:
        where = f"{layout.sheet.name}, row {number}"
        label = next(filter(None, cells))
        if label.casefold().rstrip(":") in _SUMMARY_ROWS:
            raise InputError(f"{where}: {label!r} looks like a summary of the other rows. Delete that row")
        spills = any(cells[width:]) and (separator or not layout.header)
        if spills or (uneven and keeps_empty_ends and len(cells) != width):
            hint = " A number or name with a comma in it needs quotation marks." if separator == "," else ""
            raise InputError(f"{where} has {len(cells)} cells, but the table has {width} columns.{hint}")


def _says_synthetic(title: str, kinds: Sequence[str]) -> bool:
    """Membranes and drugs are synthetic too, so the word must stand alone or describe some kind of data."""
    pattern = (
        rf"(?<!not )(?<!not a )(?<!no )(?<!non-)\bsynthetic +(?:(?:{'|'.join(kinds)}) +)?{_DATA}"
        rf"|{_DATA} +(?:is|are) +synthetic\b"
        rf"|(?:^|{_DATA}(?: [0-9]+)?)[^\w\n]*synthetic\b(?! *\w|-\w)"
    )
    return bool(re.search(pattern, title, re.IGNORECASE | re.MULTILINE))


class Table:
    """Columns by name. Rows are counted from 0 here, and as the file has them in messages."""

    def __init__(self, layout: Layout, header: list[str], rows: list[Row], columns: Sequence[Column]) -> None:
        self.source = layout.sheet.name
        self.has_header = layout.header is not None
        self.row_numbers = [row.number for row in rows]
        self.others: list[str] = []  # the headings of columns that the reader did not ask for
        self.written_units: dict[str, str] = {}
        self.notes = unread.unread_notes(layout, header, rows)
        self._title = layout.title
        self._separator = layout.sheet.separator
        self._columns = {column.name: column for column in columns}
        self._cells: dict[str, Sequence[str]] = {}
        headings = Headings(columns)
        by_column = itertools.zip_longest(*(row.cells for row in rows), fillvalue="")
        for position, heading in enumerate(header):
            cells = next(by_column, [""] * len(rows))
            # Without a heading, the first column is the row numbers that R and pandas write.
            if heading or (position and any(cells)):
                self._add(
                    " ".join(export.unguard(heading).split()) or f"column {position + 1}", cells, headings
                )
        self._marks = {
            name: numerals.decimal_marks(self._cells[name])
            for name, column in self._columns.items()
            if name in self and column.unit is not None
        }

    def _add(self, heading: str, cells: Sequence[str], headings: Headings) -> None:
        match = headings.match(heading)
        name = match[0].name if match else heading
        if name.casefold() in map(str.casefold, self._cells):
            raise InputError(f"{self.source}: two columns are both read as {name!r}. Rename or delete one")
        # One unit throughout is harmless where nothing is converted.
        harmless = int(any(column.unit == AS_WRITTEN for column in self._columns.values()))
        if not match and _UNIT_COLUMN.search(heading) and len(set(cells) - {""}) > harmless:
            raise InputError(
                f"{self.source}: the column {heading!r} would be ignored. Units belong in the header, "
                "as in 'time (min)'; if it holds something else, rename it"
            )
        self._cells[name] = cells
        if not match:
            self.others.append(name)
        elif match[1]:
            self.written_units[name] = match[1]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: str) -> bool:
        return name in self._cells

    @property
    def synthetic(self) -> bool:
        """Whether the title says so, or a column `synthetic` does."""
        marked = any(cell.casefold() in ("yes", "true", "1") for cell in self.text("synthetic"))
        counted = (word for column in self._columns.values() for word in column.counted)
        return marked or _says_synthetic(self._title, ["test", *counted])

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.source}, row {self.row_numbers[row]}: {message}")

    def refuse(self, bad: np.ndarray, name: str, reason: str) -> None:
        """Raises for the first row that is `bad`, quoting its cell in the column `name`."""
        if bad.any():
            row = int(bad.argmax())
            cell = self._cells[name][row]
            raise self.error(row, f"{name} is {repr(cell[:60]) if cell else 'empty'}, {reason}")

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self:
                near = self.lookalike(name)
                found = f" Is it {near!r}?" if near else f" Known headings: {listed(self._columns)}."
                unknown = ", ".join(repr(other[:60]) for other in self.others[:10])
                rest = f" Columns not understood: {unknown}." if unknown else ""
                raise InputError(f"{self.source} has no column {name!r}.{found}{rest}")

    def find(self, heading: str) -> str:
        """The name of the column that a user means by this heading, whatever its case and punctuation."""
        match = Headings(list(self._columns.values())).match(heading)
        spellings = {letters(other): other for other in self.others}
        name = match[0].name if match else heading
        name = name if name in self else spellings.get(letters(name), name)
        if name in self:
            return name
        near = self.lookalike(name, cutoff=0.4)
        hint = f" Is it {near!r}?" if near else ""
        raise InputError(f"{self.source} has no column {heading!r}.{hint} It has {listed(self._cells)}.")

    def others_named(self, spellings: Sequence[str]) -> list[str]:
        """The columns that the reader did not ask for under any of these headings."""
        return [other for other in self.others if letters(other) in map(letters, spellings)]

    def set_text(self, name: str, cells: Sequence[str]) -> None:
        """Replaces a column of text, or adds one to the `others`."""
        if name not in self:
            self.others.append(name)
        self._cells[name] = cells

    def lookalike(self, name: str, cutoff: float = 0.75) -> str | None:
        """The unknown heading that may have been meant as `name`."""
        others = {other.casefold()[:60]: other for other in self.others}
        word = re.compile(rf"(?<![a-z]){re.escape(name.casefold())}(?![a-z])")
        near = [
            *filter(word.search, others),
            *difflib.get_close_matches(name.casefold(), others, cutoff=cutoff),
        ]
        return others[near[0]] if near else None

    def text(self, name: str) -> list[str]:
        """The cells as they were typed; all empty if there is no such column."""
        return [export.unguard(str(cell)) for cell in self._calculated(name)]

    def _calculated(self, name: str) -> Sequence[str]:
        cells = self._cells.get(name, [""] * len(self))
        for row, cell in enumerate(cells):
            if isinstance(cell, Uncalculated):
                raise self.error(
                    row,
                    f"{name} is {cell}, a formula that was not calculated. "
                    "Open the workbook, recalculate it and save it",
                )
        return cells

    def numbers(self, name: str) -> np.ndarray:
        """The column in our unit, with NaN where a value is missing or there is no such column."""
        if name not in self:
            return np.full(len(self), np.nan)
        if name not in self.written_units:
            self._check_title(name)
        factor = self.conversion(name)
        cells, mark = self._calculated(name), self.decimal_mark(name)
        values = _plain_numbers(cells) if mark == "." else None
        if values is None:
            values = np.array([self._number(name, row, mark) for row in range(len(self))])
        if factor != 1:
            values = np.array([_scaled(value, factor) for value in values.tolist()])
        self.refuse(np.isinf(values), name, "which is too large a number")
        return values + 0.0  # -0 is 0

    def conversion(self, name: str) -> float:
        """The factor from the unit in the column's heading to ours."""
        if name not in self.written_units or self._columns[name].unit in (None, AS_WRITTEN):
            return 1.0
        return self._factor(name, self.written_units[name])

    def _factor(self, name: str, unit: str, row: int | None = None) -> float:
        ours = self._columns[name].unit or ""
        if factor := self._columns[name].conversion(unit):
            return factor
        message = f"cannot convert {name} from {unit[:60]!r} to {ours or 'a pure number'}"
        raise InputError(f"{self.source}: {message}") if row is None else self.error(row, message)

    def _check_title(self, name: str) -> None:
        """Refuses a unit in the title that could be this column's: nothing says which columns it is for."""
        ours = self._columns[name].unit
        for unit in _UNIT_IN_TITLE.findall(self._title):
            if ours and self._columns[name].conversion(unit) not in (None, 1):
                raise InputError(
                    f"{self.source}: the title mentions the unit {unit!r}. "
                    f"Say which unit {name} has in its heading: '{name} ({unit})' or '{name} ({ours})'"
                )

    def decimal_mark(self, name: str) -> str | None:
        """The mark that settles cells such as `1.234`: by the column, else the file, else its counts."""
        own = self._marks[name] if name in self._marks else numerals.decimal_marks(self._cells[name])
        proven = own or set().union(*self._marks.values())
        if not proven:
            counts = (n for n in self._marks if self._columns[n].thousands and self.conversion(n) == 1)
            typed = "".join(c for n in counts for c in self._cells[n] if len(numerals.readings(c)) > 1)
            proven = {mark for mark, gap in ((".", ","), (",", ".")) if gap in typed}
            if self._separator == "," and not any("," in cell for cell in self._cells[name]):
                return "."
        return next(iter(proven)) if len(proven) == 1 else None

    def _number(self, name: str, row: int, mark: str | None) -> float:
        cell = self._cells[name][row]
        if numerals.is_missing(cell):
            return np.nan
        settled = numerals.parse(cell, mark) if mark else None
        readings = [settled] if settled else sorted(numerals.readings(cell))
        if not readings:
            raise self.error(row, f"{name} is {cell[:60]!r}, not a number. A missing value is empty or NA")
        if len(readings) > 1:
            (small, _), (large, _) = readings
            raise self.error(
                row,
                f"{name} is {cell!r}, which could be {small:g} or {large:g}. "
                "Save the numbers without thousands separators, or with a fourth decimal",
            )
        value, unit = readings[0]
        if not unit or unit == self.written_units.get(name):
            return value
        if self._columns[name].unit in (None, AS_WRITTEN):
            raise self.error(row, f"{name} is {cell[:60]!r}, not a number. A unit belongs in the heading")
        factor = self._factor(name, unit, row)
        if name not in self.written_units:
            return _scaled(value, factor)
        if factor != self.conversion(name):
            raise self.error(row, f"{name} is {cell!r}, but its heading says {self.written_units[name]!r}")
        return value


def _plain_numbers(cells: Sequence[str]) -> np.ndarray | None:
    """The quick way through a column that a program wrote."""
    if not _PLAIN.fullmatch("".join(cells)):
        return None
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None


def _scaled(value: float, factor: float) -> float:
    """Rounded, so that 172.2 thousand is exactly the 172,200 of a file in our units."""
    return value if factor == 1 else float(f"{value * factor:.15g}")
