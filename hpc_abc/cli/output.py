"""Results go to standard output, notes to standard error."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable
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
    sys.stdout.write(render(table))


def print_answer(sentences: Iterable[str], *tables: pd.DataFrame, synthetic: bool = False) -> None:
    """What was found, and then the tables that show it."""
    from hpc_abc.cli.layout import fitted
    from hpc_abc.files.tables.export import printable

    sentences = ["These results are from synthetic data.", *sentences] if synthetic else sentences
    opening = "".join(_wrapped(printable(sentence)) + "\n" for sentence in sentences)
    sys.stdout.write("\n".join(filter(None, [opening, *(fitted(table) for table in tables if len(table))])))


def note(*messages: str) -> None:
    """In a log each stays on one line, to be searched for."""
    sys.stdout.flush()  # both streams may go to one file
    for message in messages:
        print(_wrapped(message) if sys.stderr.isatty() else message, file=sys.stderr)


def _wrapped(text: str) -> str:
    rules = textwrap.TextWrapper(
        WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(map(rules.fill, text.splitlines()))
