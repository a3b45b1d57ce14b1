"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

JobArgument = Annotated[
    Path | None, typer.Argument(metavar="[JOB.toml]", help="A job file; options override it.")
]
EstimatesArgument = Annotated[
    Path, typer.Argument(metavar="STUDY.h5", help="A store, or a table of MAPs or samples.")
]
ProtocolOption = Annotated[str | None, typer.Option(metavar="calibrated|paper", help="[default: calibrated]")]
ParticlesOption = Annotated[int | None, typer.Option(metavar="N", help="For each donor. [default: 510]")]
SeedOption = Annotated[int | None, typer.Option(metavar="N", help="[default: 0]")]
WorkersOption = Annotated[int | None, typer.Option(metavar="N", help="Local cores to use. [default: all]")]
ChainsOption = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="Local cores to use. [default: one for each chain]"),
]
AdjustOption = Annotated[
    str | None,
    typer.Option(
        metavar="A,B",
        help="Compare the groups at equal values of these columns, and of the instrument's settings unless "
        "`none` is among them.",
    ),
]
DonorsOption = Annotated[str | None, typer.Option(metavar="A,B", help="These donors only.")]
ReferenceOption = Annotated[
    str | None,
    typer.Option(
        metavar="GROUP",
        help="The group that patients are compared with. [default: the job file's diagnosis.reference, or "
        "the group with healthy, control, ctrl, normal or reference in its name, or the first by name]",
    ),
]


class FigureFormat(StrEnum):
    pdf = "pdf"
    svg = "svg"


ExportOption = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="A new folder for each figure, and each table as CSV.")
]
FiguresOption = Annotated[FigureFormat, typer.Option(help="The format of exported figures.")]


def comma_separated(option: str | None) -> list[str] | None:
    return None if option is None else [name.strip() for name in option.split(",") if name.strip()]


def adjusted_columns(option: str | None) -> tuple[str, ...]:
    """An empty list is "none"."""
    return () if option is None else tuple(comma_separated(option) or ["none"])
