"""`hpc-abc drug`. It imports the science late, so that `--help` is quick."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpc_abc.cli.options import WorkersOption
from hpc_abc.cli.output import Format, FormatOption, note, print_answer, print_table
from hpc_abc.errors import InputError

if TYPE_CHECKING:
    from hpc_abc.models.cardiac.drug_store import Trial
    from hpc_abc.parallel.pool import Pool

Table = StrEnum("Table", ["changes", "outcomes", "members"])
BRACKETS = "In brackets is the middle 90% of the cells that stay normal. `--format wide` has every biomarker."
SHORT = {"stay normal": "normal", "fail to repolarise": "no repol.", "depolarise early": "EAD"}


def command(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="POPULATION.h5", help="From `populate`; or, alone, a job file or a finished trial."
        ),
    ],
    drugs: Annotated[
        Path | None,
        typer.Argument(metavar="[DRUGS.csv]", help="Columns drug, current, IC50, Hill and concentration."),
    ] = None,
    concentrations: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="For every drug, in the unit of the IC50s. [default: the table's]"),
    ] = None,
    beats: Annotated[int | None, typer.Option(metavar="N", help="[default: the population's]")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="STORE.h5", help="The store. [default: POPULATION-DRUGS.h5]")
    ] = None,
    workers: WorkersOption = None,
    table: Annotated[Table, typer.Option(help="What to print.")] = Table.changes,
    format: FormatOption = Format.table,
) -> None:
    """Block the currents of a population of heart cells, as each drug would at each concentration.

    It prints the change in APD90, and the shares of cells that fail to repolarise or depolarise early.
    The same command resumes a run that was stopped. `hpc-abc report` draws the dose-response curves.
    """
    from hpc_abc.parallel import launch

    options = {"concentrations": concentrations, "beats": beats, "out": out}
    launch(lambda pool: _show(_trial(pool, source, drugs, options), table, format), workers)


def _trial(pool: "Pool", source: Path, drugs: Path | None, options: dict[str, Any]) -> "Trial":
    from hpc_abc.files.stores.hdf5 import kind_of
    from hpc_abc.models.cardiac.drug_job import read_job
    from hpc_abc.models.cardiac.drug_store import KIND, read_trial
    from hpc_abc.models.cardiac.drug_trial import run_trial

    if drugs is not None:
        job = read_job(None, population=source, drugs=drugs, **options)
    elif source.suffix.lower() == ".toml":
        job = read_job(source, **options)
    elif kind_of(source) == KIND and all(value is None for value in options.values()):
        return read_trial(source)
    else:
        raise InputError("a new trial needs a population and a table: hpc-abc drug POPULATION.h5 DRUGS.csv")
    trial = run_trial(pool, *job.inputs(), job.store, job.beats)
    note(f"{job.store} holds the result. `hpc-abc report` makes its page.")
    return trial


def _show(trial: "Trial", table: str, format: Format) -> None:
    from hpc_abc.files.tables.export import printable
    from hpc_abc.models.cardiac import drug_effects, drug_findings
    from hpc_abc.populations.findings import labelled

    frame = drug_effects.TABLES[table](trial)
    if format is not Format.table:
        print_table(frame, format)
        if trial.synthetic:
            note("The data are synthetic, not measurements.")
    elif table == "changes":
        said = [*map(" ".join, drug_findings.opening(trial, frame)), BRACKETS]
        shown = drug_findings.durations(frame, drug_effects.concentration_heading(trial))
        print_answer(said, shown.rename(columns=SHORT), synthetic=trial.synthetic)
    else:
        print_answer([], labelled(frame), synthetic=trial.synthetic)
    note(*(printable(f"Warning: {warning}") for warning in drug_effects.warnings(trial)))
