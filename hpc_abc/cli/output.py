"""Results go to standard output, notes to standard error."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 100


class Format(StrEnum):
    table = "table"
    wide = "wide"
    csv = "csv"
    json = "json"


FormatOption = Annotated[
    Format,
    typer.Option(
        "--format", help=f"`table` is the answer, in {WIDTH} columns. The others have every column."
    ),
]


def print_table(table: pd.DataFrame, format: Format) -> None:
    from hpc_abc.cli.layout import fitted
    from hpc_abc.files.tables.export import to_csv, to_json, to_text

    render = {Format.table: fitted, Format.wide: to_text, Format.csv: to_csv, Format.json: to_json}[format]
    sys.stdout.write(render(table.set_axis(_distinct(table.columns), axis=1)))


def _distinct(headings: Iterable[str]) -> list[str]:
    """A user's name may be one of ours, such as `p` or `group`. The later column gains an underscore."""
    distinct: list[str] = []
    for heading in headings:
        while heading in distinct:
            heading += "_"
        distinct.append(heading)
    return distinct


def print_answer(
    sentences: Iterable[str], *tables: pd.DataFrame, synthetic: bool = False, titles: Sequence[str] = ()
) -> None:
    """What was found, and then the tables that show it. For `titles`, see `fitted`."""
    from hpc_abc.cli.layout import fitted, paragraph

    sentences = ["These results are from synthetic data.", *sentences] if synthetic else sentences
    parts = ["".join(map(paragraph, sentences)), *(fitted(table, titles) for table in tables if len(table))]
    sys.stdout.write("\n".join(filter(None, parts)))


def note(*messages: str) -> None:
    """In a log each stays on one line, to be searched for. In a terminal no path is broken."""
    from hpc_abc.files.tables.export import printable

    sys.stdout.flush()  # both streams may go to one file
    rules = textwrap.TextWrapper(
        WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    for line in (printable(line) for message in messages for line in message.splitlines()):
        print(rules.fill(line) if sys.stderr.isatty() else line, file=sys.stderr)
