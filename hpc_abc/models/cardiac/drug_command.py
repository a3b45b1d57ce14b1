"""`hpc-abc drug`. It imports the science late, so that `--help` is quick."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpc_abc.cli.options import WorkersOption
from hpc_abc.cli.output import Format, FormatOption, note, print_table
from hpc_abc.errors import InputError

if TYPE_CHECKING:
    from hpc_abc.models.cardiac.drug_store import Trial
    from hpc_abc.parallel.pool import Pool

Table = StrEnum("Table", ["changes", "outcomes", "members"])


def command(
    store: Annotated[
        Path, typer.Argument(metavar="POPULATION.h5", help="From `populate`; or, alone, a finished trial.")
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

    It prints each biomarker's change, and the shares of cells that fail to repolarise or depolarise early.
    The same command resumes a run that was stopped. `hpc-abc report` draws the dose-response curves.
    """
    from hpc_abc.parallel import launch

    def drive(pool: "Pool") -> None:
        from hpc_abc.files.stores.hdf5 import kind_of
        from hpc_abc.models.cardiac.drug_store import KIND, read_trial
        from hpc_abc.models.cardiac.drug_table import read_doses
        from hpc_abc.models.cardiac.drug_trial import run_trial
        from hpc_abc.populations.store import read_populations

        if drugs is not None:
            path = out or Path(f"{store.stem}-{drugs.stem}.h5")
            trial = run_trial(pool, read_populations(store), read_doses(drugs, concentrations), path, beats)
            note(f"{path} holds the result. `hpc-abc report` makes its page.")
        elif kind_of(store) == KIND and (concentrations, beats, out) == (None, None, None):
            trial = read_trial(store)
        else:
            raise InputError(
                "a new trial needs a population and a table: hpc-abc drug POPULATION.h5 DRUGS.csv"
            )
        _show(trial, table, format)

    launch(drive, workers)


def _show(trial: "Trial", table: str, format: Format) -> None:
    from hpc_abc.files.tables.export import printable
    from hpc_abc.models.cardiac import drug_effects

    if trial.synthetic:
        note("The data are synthetic, not measurements.")
    note(*(printable(f"Warning: {warning}") for warning in drug_effects.warnings(trial)))
    print_table(drug_effects.TABLES[table](trial), format)
