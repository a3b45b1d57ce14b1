from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpc_abc.cli.options import EstimatesArgument, ReferenceOption, WorkersOption
from hpc_abc.cli.output import Format, FormatOption, note, print_table

if TYPE_CHECKING:
    from hpc_abc.parallel.pool import Pool


def command(
    source: EstimatesArgument,
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]", help="A cohort table of new donors.")] = None,
    reference: ReferenceOption = None,
    workers: WorkersOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Score the pathology test on held-out donors or, given NEW, give a verdict on each new donor."""
    if new is None:
        _score(source, reference, format)
    else:
        from hpc_abc.parallel import launch

        launch(lambda pool: _give_verdicts(pool, source, new, reference, format), workers)


def _score(source: Path, reference: str | None, format: Format) -> None:
    from hpc_abc.report.findings.diagnosis import diagnosis_notes, held_out_table
    from hpc_abc.report.findings.posteriors import read_posteriors

    posteriors = read_posteriors(source).against(reference)
    print_table(held_out_table(posteriors), format)
    note(*diagnosis_notes(posteriors))


def _give_verdicts(pool: "Pool", source: Path, new: Path, reference: str | None, format: Format) -> None:
    from hpc_abc.models.platelet.cohort import read_cohort
    from hpc_abc.report.findings.diagnosis import diagnosis_notes
    from hpc_abc.report.findings.posteriors import read_posteriors
    from hpc_abc.workflows.study.diagnosis import diagnose

    known, cohort = read_posteriors(source).against(reference), read_cohort(new)
    note(*cohort.notes)
    print_table(diagnose(pool, known, cohort), format)
    note("Probabilities and error rates take all of the study's groups as equally common.")
    note(*diagnosis_notes(known))
