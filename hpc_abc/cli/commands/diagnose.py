from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpc_abc.cli.options import (
    AdjustOption,
    EstimatesArgument,
    ReferenceOption,
    WorkersOption,
    adjusted_columns,
)
from hpc_abc.cli.output import Format, FormatOption, note, print_table
from hpc_abc.errors import InputError
from hpc_abc.wording import listed

if TYPE_CHECKING:
    from hpc_abc.analysis.design import Question
    from hpc_abc.parallel.pool import Pool


def command(
    source: EstimatesArgument,
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]", help="A cohort table of new cases.")] = None,
    reference: ReferenceOption = None,
    job: Annotated[
        Path | None, typer.Option(metavar="JOB.toml", help="The store's job file, if it names a program.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page, with a sheet for each new case.")
    ] = None,
    adjust: AdjustOption = None,
    workers: WorkersOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Score a test of the groups on held-out cases or, given NEW, give a verdict on each new case."""
    from hpc_abc.analysis.design import Question
    from hpc_abc.parallel import launch
    from hpc_abc.running.reading import with_chains

    question = Question(adjusted_columns(adjust))
    if new is None and out:
        raise InputError("--out writes the sheets of NEW cases. For those of the study, use `hpc-abc report`")
    if new is None:
        with_chains(lambda pool: _score(pool, source, reference, question, format), workers)
    else:
        launch(lambda pool: _give_verdicts(pool, source, new, job, out, reference, question, format), workers)


def _score(pool: "Pool", source: Path, reference: str | None, question: "Question", format: Format) -> None:
    from hpc_abc.analysis.diagnosis import diagnosis_notes, held_out_table, scored_groups
    from hpc_abc.cli.views.diagnosis import print_scores
    from hpc_abc.running.asking import ask_scorer
    from hpc_abc.running.reading import judged, read_posteriors

    posteriors = read_posteriors(source, brief=True).against(reference)
    scored_groups(posteriors)  # refuses a study with nothing to learn from, before any work
    modelled = ask_scorer(pool, posteriors.result, question)
    scores, brief = held_out_table(posteriors, modelled.scorer), format is Format.table
    if brief:
        print_scores(scores, posteriors)
    else:
        print_table(scores, format)
    note(*modelled.notes, *diagnosis_notes(judged(pool, posteriors), modelled.scorer, brief))


def _give_verdicts(
    pool: "Pool",
    source: Path,
    new: Path,
    job: Path | None,
    out: Path | None,
    reference: str | None,
    question: "Question",
    format: Format,
) -> None:
    from hpc_abc.analysis.diagnosis import diagnosis_notes, scored_groups
    from hpc_abc.analysis.trade_offs import all_ridge_notes
    from hpc_abc.analysis.verdicts import check_study, verdict_table
    from hpc_abc.cli.views.diagnosis import print_verdicts
    from hpc_abc.running.asking import ask_scorer
    from hpc_abc.running.cohort_model import new_likelihoods
    from hpc_abc.running.driver import infer_more
    from hpc_abc.running.reading import judged, read_posteriors, write_sheets

    if out:
        from hpc_abc.report.writing import check_outputs

        check_outputs(out, None)
    known = read_posteriors(source).against(reference)
    if known.result is None:
        raise InputError(
            "a verdict needs a study's store: a table of estimates lacks the settings to infer with"
        )
    scored_groups(known)  # refuses a study with nothing to learn from, before any simulation
    model, cohort = known.result.model.with_cases(source, new, job)
    modelled = ask_scorer(pool, known.result, question)
    scorer = modelled.scorer
    check_study(known, scorer)
    note(*cohort.notes)
    likelihoods_fn = partial(new_likelihoods, pool, known.result, scorer.fit.design) if scorer else None
    inferred = infer_more(pool, known.result, model, cohort)
    table = verdict_table(known, inferred, scorer, likelihoods_fn)
    if brief := format is Format.table:
        print_verdicts(table)
    else:
        print_table(table, format)
    if uncompared := table.attrs["uncompared"]:
        note(
            f"For {listed(uncompared)}, only the parameters were checked against the study's "
            f"range: too few of its {model.noun}s have the same conditions and shape to compare raw values."
        )
    note("Probabilities and error rates take all of the study's groups as equally common.")
    note(*all_ridge_notes(known, is_pooled=False))
    known = judged(pool, known)
    note(*modelled.notes, *diagnosis_notes(known, scorer, brief))
    if out:
        write_sheets(known, scorer, inferred, table, (new, source), out)
        note(f"Wrote {out}.")
