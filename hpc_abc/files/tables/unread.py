"""What a file holds outside its table: refused if it may be more rows, and otherwise named."""

from collections.abc import Iterable

from hpc_abc.errors import InputError
from hpc_abc.files.tables import comments, numerals
from hpc_abc.files.tables.headers import Headings, Layout
from hpc_abc.files.tables.sheets import Row
from hpc_abc.wording import listed

_TELLING = 3  # numbers in a row; a title may have a date and a count


def check_unread(layout: Layout, header: list[str], rows: list[Row], headings: Headings) -> None:
    """Refuses a number under one of the table's headings, and a row of numbers under none."""
    source, move = layout.sheet.name, "Move such rows into the table, or delete them"
    above = [row for row in layout.above if not comments.is_marked(row.cells[0])]
    beside = (
        Row(n, [c for i, c in enumerate(cells) if i >= len(header) or not header[i]]) for n, cells in rows
    )
    elsewhere = f"only sheet {layout.sheet.title!r} is read. Put all rows on it, or hide this sheet"
    telling = min(_TELLING, max(2, sum(map(headings.has_numbers, header))))
    for place, outside, problem in [
        (source, above, f"it stands above the header. {move}, or start them with #"),
        (source, beside, f"its columns have no heading. {move}"),
        *((sheet.name, top, elsewhere) for sheet, top in layout.other_sheets),
    ]:
        if number := _first_measurement(outside, headings, telling):
            raise InputError(f"{place}, row {number}: this looks like more measurements, but {problem}")


def _first_measurement(rows: Iterable[Row], headings: Headings, telling: int) -> int | None:
    text_above: dict[int, str] = {}
    for number, cells in rows:
        under = [text_above.get(i, "") for i, cell in enumerate(cells) if numerals.is_number(cell)]
        if under.count("") >= telling or any(map(headings.has_numbers, under)):
            return number
        text_above |= {
            i: cell
            for i, cell in enumerate(cells)
            if not (numerals.is_missing(cell) or numerals.is_number(cell))
        }
    return None


def unread_notes(layout: Layout, header: list[str], rows: list[Row]) -> list[str]:
    beside = next((row for row in rows if any(row.cells[len(header) :])), None)
    parts = [f"the cells to its right (from row {beside.number})"] if beside else []
    parts += [f"{'hidden sheet' if s.hidden else 'sheet'} {s.title!r}" for s, _ in layout.other_sheets]
    return [f"Read the table on sheet {layout.sheet.title!r}, but not {listed(parts)}."] if parts else []
