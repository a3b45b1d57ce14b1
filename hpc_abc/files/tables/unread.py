"""What a file holds outside its table: refused if it looks like more rows, and otherwise named."""

import bisect
from collections.abc import Iterable, Iterator, Sequence

from hpc_abc.errors import InputError
from hpc_abc.files.tables import comments, numerals
from hpc_abc.files.tables.headers import Layout
from hpc_abc.files.tables.sheets import Row
from hpc_abc.wording import listed

SAMPLE_ROWS = 30  # of the table, to compare others with
_ALIKE = 3  # the factor within which two cases' measurements mostly lie
_TELLING = 3  # numbers in a row; fewer would also match a list of ages and blood counts


def check_unread(layout: Layout, header: list[str], rows: list[Row], sample: Iterable[Sequence[str]]) -> None:
    """Compares by the size of the numbers alone, since stray rows have other headings or none.

    `sample` holds the measured cells of some of the table's rows.
    """
    patterns = _patterns(sample)
    for source, row, problem in _outside(layout, header, rows):
        sizes = _sizes(row.cells)
        if any(_resembles(sizes, pattern) for pattern in patterns):
            raise InputError(f"{source}, row {row.number}: this looks like more measurements, but {problem}")


def unread_notes(layout: Layout, header: list[str], rows: list[Row]) -> list[str]:
    beside = next((row for row in rows if any(row.cells[len(header) :])), None)
    parts = [f"the cells to its right (from row {beside.number})"] if beside else []
    parts += [f"{'hidden ' * sheet.hidden}sheet {sheet.title!r}" for sheet, _ in layout.other_sheets]
    return [f"Read the table on sheet {layout.sheet.title!r}, but not {listed(parts)}."] if parts else []


def _outside(layout: Layout, header: list[str], rows: list[Row]) -> Iterator[tuple[str, Row, str]]:
    """Each piece of a row that is not read: where it is, its cells, and why it is not read."""
    source, move = layout.sheet.name, "Move such rows into the table, or delete them"
    for row in layout.above:
        if not comments.is_marked(row.cells[0]):
            yield source, row, f"it stands above the header. {move}"
    for row in rows:
        if cells := [cell for i, cell in enumerate(row.cells) if i >= len(header) or not header[i]]:
            yield source, Row(row.number, cells), f"its columns have no heading. {move}"
    for sheet, top in layout.other_sheets:
        for row in top:
            problem = f"only sheet {layout.sheet.title!r} is read. Put all rows on it, or hide this sheet"
            yield sheet.name, row, problem


def _sizes(cells: Iterable[str]) -> list[float]:
    """The magnitudes of the numbers other than 0, ascending."""
    readings = filter(None, map(numerals.readings, filter(None, cells)))
    return sorted(filter(None, (abs(max(reading)[0]) for reading in readings)))


def _patterns(sample: Iterable[Sequence[str]]) -> list[list[float]]:
    """The rows that are full enough to recognise others by. A lone number never is."""
    rows = [_sizes(cells) for cells in sample]
    least = max(2, min(_TELLING, max(map(len, rows), default=0)))
    return [sizes for sizes in rows if len(sizes) >= least]


def _resembles(sizes: list[float], pattern: list[float]) -> bool:
    """Whether each number of the pattern has one of its own among `sizes` that is alike."""
    position = 0
    for size in pattern:
        position = bisect.bisect_left(sizes, size / _ALIKE, position)
        if position == len(sizes) or sizes[position] > size * _ALIKE:
            return False
        position += 1
    return True
