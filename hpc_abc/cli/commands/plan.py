from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpc_abc.cli.options import SeedOption, WorkersOption, comma_separated
from hpc_abc.cli.output import Format, FormatOption, note, print_answer, print_table
from hpc_abc.errors import InputError
from hpc_abc.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from hpc_abc.parallel.pool import Pool


class Part(StrEnum):
    spreads = "spreads"
    design = "design"


def command(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[STUDY.h5]", help="Draw the cases from this store, or a job file's prior."),
    ] = None,
    times: Annotated[
        str | None, typer.Option(metavar="T,T", help="When to measure. [default: as now]")
    ] = None,
    outputs: Annotated[
        str | None, typer.Option(metavar="A,B", help="What to measure at each time. [default: as now]")
    ] = None,
    wells: Annotated[int, typer.Option(metavar="N", help="Of each measurement; in a search, at most.")] = 1,
    measurements: Annotated[
        int | None, typer.Option(metavar="N", help="Search for the best design of so many.")
    ] = None,
    add: Annotated[
        int | None, typer.Option(metavar="N", help="Search for so many beside the present design.")
    ] = None,
    parameters: Annotated[
        str | None, typer.Option(metavar="A,B", help="Those that a search should inform. [default: all]")
    ] = None,
    donors: Annotated[
        int | None, typer.Option(metavar="N", help="How many to simulate. [default: 64]")
    ] = None,
    effect: Annotated[
        str | None,
        typer.Option(metavar="NAME=X", help="Say how many cases two groups need, to find this effect."),
    ] = None,
    sizes: Annotated[
        str | None, typer.Option(metavar="N,N", help="Of each group, for --effect. [default: 8 to 256]")
    ] = None,
    seed: SeedOption = None,
    workers: WorkersOption = None,
    show: Annotated[Part, typer.Option(help="The table to print.")] = Part.spreads,
    format: FormatOption = Format.table,
) -> None:
    """Predict how well a design of measurements would inform each parameter, or search for the best one.

    In a search, --times and --outputs are the candidates.
    """
    from hpc_abc.parallel import launch

    asked = {
        "times": _numbers(times),
        "outputs": comma_separated(outputs),
        "parameters": comma_separated(parameters),
    }
    counts = {"wells": wells, "measurements": measurements, "add": add, "cases": donors, "seed": seed}
    if effect is None and sizes is None:
        launch(lambda pool: _drive(pool, source, asked | counts, show, format), workers)
    else:
        launch(lambda pool: _size(pool, source, asked | counts, effect, sizes, format), workers)


def _numbers(option: str | None) -> list[float] | None:
    try:
        return None if option is None else [float(text) for text in option.split(",")]
    except ValueError:
        raise InputError(f"--times should be numbers with commas between, not {option!r:.60}") from None


def _drive(pool: "Pool", source: Path | None, options: dict[str, Any], show: Part, format: Format) -> None:
    from hpc_abc.files.jobs.jobfile import overlay, parse
    from hpc_abc.files.stores.hdf5 import is_store
    from hpc_abc.running.loading import open_result
    from hpc_abc.running.planning import Question, plan
    from hpc_abc.running.request import read_request

    question = parse(Question, overlay({}, options))
    if source and is_store(source):
        study = open_result(source)
        found = plan(pool, study.model.simulating(source, study.cohort), study.cohort, study, question)
    else:
        request = read_request(source, "validate", {})
        found = plan(pool, request.model, request.selected, None, question)
    table = found.spreads if show is Part.spreads else found.design
    if format is Format.table:
        print_answer([_informed(found.spreads), *found.notes], table)
    else:
        print_table(table, format)
        note(*found.notes)


def _informed(spreads: "pd.DataFrame") -> str:
    names, is_informed = spreads["parameter"], spreads["informed"] > 0.5
    text = f"In most cases, the design would inform {listed(names[is_informed]) or 'no parameter'}."
    if is_informed.any() and not is_informed.all():
        text += f" That leaves out {listed(names[~is_informed])}."
    return text


def _size(
    pool: "Pool",
    source: Path | None,
    options: dict[str, Any],
    effect: str | None,
    sizes: str | None,
    format: Format,
) -> None:
    from hpc_abc.files.jobs.jobfile import overlay, parse
    from hpc_abc.files.stores.hdf5 import is_store
    from hpc_abc.running.loading import open_result
    from hpc_abc.running.planning import Question
    from hpc_abc.running.sample_size import Sizing, sample_sizes

    name, _, value = (effect or "").rpartition("=")
    if not name:
        raise InputError("a sample size needs --effect with a name and a number, such as rate=0.7")
    if not (source and is_store(source)):
        raise InputError(
            "a sample size needs a study's store, such as a pilot, to know how much people differ"
        )
    try:
        asked = {
            "name": name.strip(),
            "effect": float(value),
            "sizes": sizes and list(map(int, sizes.split(","))),
        }
    except ValueError:
        raise InputError("--effect should end in a number, and --sizes should be whole numbers") from None
    question, sizing = parse(Question, overlay({}, options)), parse(Sizing, overlay({}, asked))
    table, notes = sample_sizes(pool, open_result(source), question, sizing)
    if format is Format.table:
        print_answer(notes, table)
    else:
        print_table(table, format)
        note(*notes)
