"""A table that fits in a terminal: long text wraps, and columns that do not fit go into further blocks."""

import textwrap
from collections.abc import Sequence
from itertools import groupby, zip_longest

import pandas as pd
from rich.cells import cell_len

from hpc_abc.cli.output import WIDTH
from hpc_abc.files.tables.export import aligned_columns, printable, to_text

GAP = 2
NARROWEST = 34  # text is not wrapped to less
MOST_KEYS = 5  # columns that name a row

Column = list[list[str]]  # the lines of each cell, the heading's first


def paragraph(text: str) -> str:
    return "".join(line + "\n" for line in _lines(printable(text), WIDTH, indent="  "))


def fitted(table: pd.DataFrame, titles: Sequence[str] = ()) -> str:
    """Every column that is not blank. Each block starts with the columns that tell the rows apart.

    If the table is too wide, the columns named in `titles` leave it, and stand as a line above their rows.
    """
    if table.empty:
        return to_text(table)
    table = table.loc[:, (table.notna() & (table != "")).any()]
    cells = aligned_columns(table)
    if titles and sum(cell_len(column[0]) + GAP for column in cells) - GAP > WIDTH:
        return _under_titles(table, [name for name in titles if name in table])
    return "\n".join(map(_block, _blocks(table, cells)))


def _under_titles(table: pd.DataFrame, titles: list[str]) -> str:
    others = table.drop(columns=titles)
    blocks, keys, parts = _blocks(others, aligned_columns(others)), table[titles].to_numpy().tolist(), []
    for key, run in groupby(range(len(table)), keys.__getitem__):
        title = ", ".join(f"{name} {cell}" for name, cell in zip(titles, key, strict=True) if cell)
        rows = [0, *(row + 1 for row in run)]  # after the headings
        own = ([[column[row] for row in rows] for column in block] for block in blocks)
        parts.append(paragraph(title) + "".join(map(_block, own)))
    return "\n".join(parts)


def _blocks(table: pd.DataFrame, cells: list[list[str]]) -> list[list[Column]]:
    widths = [cell_len(column[0]) for column in cells]
    columns = [_wrapped(*pair) for pair in zip(cells, _narrowed(widths), strict=True)]
    if _span(columns) <= WIDTH:
        return [columns]
    keys = columns[: _key_count(table, columns)]
    blocks = [list(keys)]
    for column in columns[len(keys) :]:
        if len(blocks[-1]) > len(keys) and _span([*blocks[-1], column]) > WIDTH:
            blocks.append(list(keys))
        blocks[-1].append(column)
    return blocks


def _lines(text: str, width: int, indent: str = "") -> list[str]:
    wide = sum(cell_len(letter) > 1 for letter in text)  # some scripts take two columns a letter
    letters = max(width - wide, width // 2)
    return textwrap.wrap(text, letters, subsequent_indent=indent, break_on_hyphens=False)


def _narrowed(widths: list[int]) -> list[int]:
    """The widest give way first."""
    limit = min(max(widths), WIDTH)
    while limit > NARROWEST and sum(min(width, limit) + GAP for width in widths) - GAP > WIDTH:
        limit -= 1
    return [min(width, limit) for width in widths]


def _wrapped(cells: list[str], width: int) -> Column:
    def lines(cell: str) -> list[str]:
        if (own := cell_len(cell)) <= width:
            return [cell + " " * (width - own)]
        return [part + " " * (width - cell_len(part)) for part in _lines(cell.strip(), width)]

    if cell_len(cells[0]) == width:
        return [[cell] for cell in cells]
    return [lines(cell.rstrip()) for cell in cells]


def _span(columns: list[Column]) -> int:
    return sum(cell_len(column[0][0]) + GAP for column in columns) - GAP


def _key_count(table: pd.DataFrame, columns: list[Column]) -> int:
    """As few leading columns as tell the rows apart, while they leave room for any other."""
    count = 1
    while count < min(MOST_KEYS, len(columns) - 1) and table.iloc[:, :count].duplicated().any():
        if _span(columns[: count + 1]) + GAP + NARROWEST > WIDTH:
            break
        count += 1
    return count


def _block(columns: list[Column]) -> str:
    blanks = [" " * cell_len(column[0][0]) for column in columns]
    lines = (line for row in zip(*columns, strict=True) for line in zip_longest(*row))
    return "".join(
        (" " * GAP).join([part or blank for part, blank in zip(line, blanks, strict=True)]).rstrip() + "\n"
        for line in lines
    )
