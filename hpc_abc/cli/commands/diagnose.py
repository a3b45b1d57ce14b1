import atexit
import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpc_abc.cli.options import EstimatesArgument, ReferenceOption, WorkersOption
from hpc_abc.cli.output import Format, FormatOption, note, print_table
from hpc_abc.errors import InputError
from hpc_abc.wording import listed

if TYPE_CHECKING:
    from hpc_abc.parallel.pool import Pool


def command(
    source: EstimatesArgument,
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]", help="A cohort table of new cases.")] = None,
    reference: ReferenceOption = None,
    job: Annotated[
        Path | None, typer.Option(metavar="JOB.toml", help="The store's job file, if it names a program.")
    ] = None,
    workers: WorkersOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Score a test of the groups on held-out cases or, given NEW, give a verdict on each new case."""
    if new is None:
        _score(source, reference, format)
    else:
        from hpc_abc.parallel import launch

        launch(lambda pool: _give_verdicts(pool, source, new, job, reference, format), workers)


def _score(source: Path, reference: str | None, format: Format) -> None:
    from hpc_abc.analysis.diagnosis import diagnosis_notes, held_out_table
    from hpc_abc.running.reading import read_posteriors

    posteriors = read_posteriors(source).against(reference)
    print_table(held_out_table(posteriors), format)
    note(*diagnosis_notes(posteriors))


def _give_verdicts(
    pool: "Pool", source: Path, new: Path, job: Path | None, reference: str | None, format: Format
) -> None:
    from hpc_abc.analysis.diagnosis import diagnosis_notes, scored_groups
    from hpc_abc.analysis.verdicts import verdict_table
    from hpc_abc.files.tables.export import printable
    from hpc_abc.running.driver import infer_more
    from hpc_abc.running.reading import read_posteriors

    known = read_posteriors(source).against(reference)
    if known.result is None:
        raise InputError(
            "a verdict needs a study's store: a table of estimates lacks the settings to infer with"
        )
    scored_groups(known)  # refuses a study with nothing to learn from, before any simulation
    model, cohort = known.result.model.with_cases(source, new, job)
    if model.kind == "study":  # a user's code may leave files for the last collection to close
        atexit.register(gc.freeze)  # collecting the libraries' objects would take a fifth of the whole time
    note(*cohort.notes)
    table = verdict_table(known, infer_more(pool, known.result, model, cohort))
    print_table(table, format)
    if uncompared := table.attrs["uncompared"]:
        note(
            f"For {listed(map(printable, uncompared))}, only the parameters were checked against the study's "
            f"range: too few of its {model.noun}s have the same conditions and shape to compare raw values."
        )
    note("Probabilities and error rates take all of the study's groups as equally common.")
    note(*diagnosis_notes(known))
