"""The commands that only the platelet model has. They import the science late, so that `--help` is quick."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import Format, FormatOption, note, print_table
from hpc_abc.errors import InputError

SET_HELP = (
    "Change a typical value; repeat for more. The names are pAd, pAg, pT, pF (1/s), aT, vAP, vNAP (m/s), "
    "and the starting counts nap0 and ap0 (1/µl)."
)


def example() -> None:
    """Print a synthetic cohort of 16 donors, to try the program on or to copy the layout of."""
    print((files(__package__) / "example.csv").read_text(encoding="utf-8"), end="")


def cohort(
    file: Annotated[Path, typer.Argument(help="A cohort table: CSV, tab-separated or .xlsx.")],
    format: FormatOption = Format.table,
) -> None:
    """Print a cohort table as it was understood, in the tidy layout."""
    from hpc_abc.models.platelet.cohort import read_cohort, unit_headings

    donors = read_cohort(file)
    note(*donors.notes)
    table = donors.to_frame()
    print_table(table.rename(columns=unit_headings(donors)) if format is Format.csv else table, format)


def simulate(
    changes: Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help=SET_HELP)] = None,
    layer: Annotated[str, typer.Option(help="The trapped layer: mixed, or pinned as published.")] = "mixed",
    times: Annotated[str, typer.Option(help="Observation times in seconds.")] = "20,60,120,300",
    runs: Annotated[int, typer.Option(help="Independent runs at these values.")] = 1,
    seed: Annotated[int, typer.Option(help="The same seed gives the same runs.")] = 0,
    picture: Annotated[
        Path | None, typer.Option(help="Draw the first run's plate at the last time: .png, .pdf or .svg.")
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Run the platelet model: clusters (1/mm²), their size (µm²), and nap and ap in suspension (1/µl)."""
    values, seconds = _values(changes or []), [_number("--times", time) for time in times.split(",")]
    from hpc_abc.models.platelet.deposition import simulation_table

    print_table(simulation_table(values, layer, seconds, seed, runs, picture), format)


def _values(changes: list[str]) -> dict[str, float]:
    values: dict[str, float] = {}
    for change in changes:
        name, equals, value = (part.strip() for part in change.partition("="))
        if not equals:
            raise InputError(f"--set needs NAME=VALUE, such as pAd=110, not {change!r}.")
        if name in values:
            raise InputError(f"--set gives {name!r} twice.")
        values[name] = _number(f"--set {name!r}", value)
    return values


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option}: {text!r} is not a number, such as 110 or 1.7e-3.") from None
