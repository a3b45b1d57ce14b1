from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpc_abc.cli.options import SeedOption, WorkersOption
from hpc_abc.cli.output import Format, FormatOption, note, print_table
from hpc_abc.errors import InputError

if TYPE_CHECKING:
    from hpc_abc.parallel.pool import Pool
    from hpc_abc.populations.store import Populations

Table = StrEnum(
    "Table", ["methods", "summary", "drivers", "parameters", "members", "shifts", "block", "correlations"]
)


def command(
    job: Annotated[
        Path | None,
        typer.Argument(
            metavar="[JOB.toml]", help="A job file, which options override; or a finished .h5 store."
        ),
    ] = None,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of biomarkers.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="STORE.h5", help="The store. [default: population.h5]")
    ] = None,
    particles: Annotated[int | None, typer.Option(metavar="N", help="[default: 2000]")] = None,
    seed: SeedOption = None,
    workers: WorkersOption = None,
    table: Annotated[
        Table, typer.Option(help="What to print. `members` is the population itself.")
    ] = Table.methods,
    format: FormatOption = Format.table,
) -> None:
    """Find a population of models whose outputs are distributed like a table of biomarkers.

    The model is a built-in heart cell, unless a job file names another. The same command resumes a run that
    was stopped. To export a population: hpc-abc populate STORE.h5 --table members --format csv
    """
    from hpc_abc.parallel import launch

    name, options = table.value, {"data": data, "out": out, "particles": particles, "seed": seed}
    if job is None or not _is_store(job):
        launch(lambda pool: _show(_calibrate(pool, job, options, name), name, format), workers)
    elif given := [option for option, value in options.items() if value is not None]:
        raise InputError(f"{job} is a finished store, so --{given[0]} does not apply")
    else:
        from hpc_abc.populations.store import read_populations

        _show(read_populations(job), name, format)


def _is_store(path: Path) -> bool:
    if path.suffix == ".toml":  # as under mpirun, where the other ranks have no use for h5py
        return False
    from hpc_abc.files.stores.hdf5 import is_store

    return is_store(path)


def _calibrate(pool: "Pool", path: Path | None, options: dict[str, Any], table: str) -> "Populations":
    from hpc_abc.populations.inputs import read_inputs
    from hpc_abc.populations.run import run_populations
    from hpc_abc.populations.settings import read_population_file
    from hpc_abc.populations.tables import check_available

    job = read_population_file(path, **options)
    check_available(table, job.settings, len(job.data))
    populations = run_populations(pool, read_inputs(job), job.out)
    note(f"{job.out} holds the result. `hpc-abc report` makes its page.")
    return populations


def _show(populations: "Populations", table: str, format: Format) -> None:
    from hpc_abc.cli.views.populations import print_populations
    from hpc_abc.populations import tables as population_tables
    from hpc_abc.populations.cautions import cautions

    population_tables.check_available(table, populations.settings, len(populations.cohorts))
    frame = population_tables.TABLES[table](populations)
    if format is Format.table:
        print_populations(populations, table, frame)
    else:
        print_table(frame, format)
        if populations.synthetic:
            note("The data are synthetic, not measurements.")
    note(*(f"Warning: {warning}" for warning in cautions(populations)))
