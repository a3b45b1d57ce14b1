"""A text file or a workbook as rows of text cells. `headers` decides which of them hold the table."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hpc_abc.errors import InputError
from hpc_abc.files.bounded import check_size, read_bounded

MEGABYTES = 64  # of a file, and of a workbook once unpacked
MAX_CELLS = 10_000_000
MAX_COLUMNS = 1_000
MAX_ROWS = 2**20  # as in Excel, empty rows included
MAX_SHEETS = 100
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that decodes a file is taken
SEPARATORS = ",;\t|"
_LONGEST_LINE = 100_000
# Programs that cannot calculate store 0 or an old value for each formula, and ask Excel to redo them all.
_STALE = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class StoredNumber(str):
    """A workbook's own number, whose point is a decimal point in any language."""

    __slots__ = ()


class Uncalculated(str):
    """A formula whose value the workbook does not hold, with the address of its cell."""

    __slots__ = ()


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[str]


class Sheet(NamedTuple):
    """A worksheet, or a text file split at one separator. Rows are read on demand, without the empty ones."""

    name: str  # for messages
    separator: str  # "" in a workbook
    rows: Iterator[Row]  # none in a hidden sheet
    title: str = ""  # on a worksheet's tab
    hidden: bool = False


def margin(rows: list[Row]) -> int:
    """The number of empty columns to the left of these rows."""
    return min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0)


def read_sheets(path: Path) -> list[Sheet]:
    data = read_bounded(path, MEGABYTES, "a table")
    if data.startswith(_ZIP):
        return _worksheets(path, data)
    if data.startswith(_OLD_EXCEL):
        raise InputError(f"{path} is an old or password-protected workbook: save it as plain .xlsx or CSV")
    text = _decoded(path, data)
    return [Sheet(str(path), mark, _bounded(path, _split(path, text, mark))) for mark in SEPARATORS]


def _decoded(path: Path, data: bytes) -> str:
    import charset_normalizer

    # Its scores are made for prose: by them, a table of units and signs is noise, or UTF-8 is Windows-1252.
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    if not matches:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252: save it as CSV UTF-8 or .xlsx"
        )
    return str(min(matches, key=lambda match: ENCODINGS.index(match.encoding)))


def _bounded(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    cells = 0
    for row in rows:
        cells += len(row.cells) + 1
        if cells > MAX_CELLS or row.number > MAX_ROWS:
            raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
        if any(row.cells):
            if any(row.cells[MAX_COLUMNS:]):
                raise InputError(f"{path}, row {row.number}: more than the limit of {MAX_COLUMNS:,} columns")
            yield Row(row.number, row.cells[:MAX_COLUMNS])


def _lines(text: str) -> Iterator[str]:
    for line in io.StringIO(text, newline=None):
        if len(line) > _LONGEST_LINE:
            raise csv.Error(f"the row is longer than the limit of {_LONGEST_LINE:,} characters")
        yield line


def _split(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            # A cell may hold a line break, but one that holds whole rows has swallowed them.
            if reader.line_num > number and any(_holds_rows(cell, separator) for cell in cells):
                raise csv.Error("a quotation mark is not closed")
            yield Row(number, [cell.strip() for cell in cells])
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {number}: {error}") from None


def _holds_rows(cell: str, separator: str) -> bool:
    return cell.partition("\n")[2].count(separator) >= 3


def _worksheets(path: Path, data: bytes) -> list[Sheet]:
    import openpyxl

    # openpyxl has no exception of its own for a damaged file, and warns of styles that we never read.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_size(path, sum(part.file_size for part in archive.infolist()), MEGABYTES, "a table")
        # Not asked of openpyxl, which reports this flag as set wherever it is absent.
        stale = any(_STALE.search(archive.read(n)) for n in archive.namelist() if n.endswith("workbook.xml"))
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=computed, keep_links=False)
            for computed in (True, False)
        )
    except InputError:
        raise
    except Exception:
        raise _damaged(path) from None
    if len(values.worksheets) > MAX_SHEETS:
        raise InputError(f"{path} has more than the limit of {MAX_SHEETS} sheets")
    pairs = zip(values.worksheets, formulas.worksheets, strict=True)
    return [_worksheet(path, *pair, stale=stale) for pair in pairs]


def _worksheet(path: Path, values: Any, formulas: Any, *, stale: bool) -> Sheet:
    hidden = values.sheet_state != "visible"
    rows = iter(()) if hidden else _bounded(path, _worksheet_rows(path, values, formulas, stale))
    return Sheet(f"{path}, sheet {values.title!r}", "", rows, values.title, hidden)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or is not an Excel workbook: save it again as .xlsx or CSV")


def _worksheet_rows(path: Path, values: Any, formulas: Any, stale: bool) -> Iterator[Row]:
    try:
        for sheet in (values, formulas):
            sheet.reset_dimensions()  # the stated size can be wrong, and would cut rows off
        for number, pair in enumerate(zip(values.rows, formulas.rows, strict=True), start=1):
            yield Row(number, [_cell_text(cell, source, stale) for cell, source in zip(*pair, strict=True)])
    except Exception:
        raise _damaged(path) from None


def _cell_text(cell: Any, source: Any, stale: bool) -> str:
    value = cell.value
    if source.data_type == "f" and (stale or (value is None and cell.data_type == "n")):
        formula = getattr(source.value, "text", source.value)  # an array formula is an object
        return Uncalculated(f"{str(formula)[:60]!r} (cell {source.coordinate})")
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).strip()
    text = repr(value).removesuffix(".0")
    if re.fullmatch("0+", cell.number_format):
        text = text.zfill(len(cell.number_format))  # the label 7, shown as 007
    return StoredNumber(text)
