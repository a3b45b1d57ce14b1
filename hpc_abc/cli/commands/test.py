from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpc_abc.cli.options import (
    AdjustOption,
    ChainsOption,
    EstimatesArgument,
    ReferenceOption,
    adjusted_columns,
)
from hpc_abc.cli.output import Format, FormatOption, note, print_answer, print_table

if TYPE_CHECKING:
    from hpc_abc.analysis.design import Question
    from hpc_abc.analysis.population import Modelled
    from hpc_abc.analysis.posteriors import Posteriors
    from hpc_abc.parallel.pool import Pool


class Part(StrEnum):
    effects = "effects"
    findings = "findings"
    population = "population"
    noise = "noise"


def command(
    source: EstimatesArgument,
    reference: ReferenceOption = None,
    adjust: AdjustOption = None,
    paired: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Cases with the same value are of one person.")
    ] = None,
    show: Annotated[Part, typer.Option(help="What to print. `findings` is the answer alone.")] = Part.effects,
    workers: ChainsOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Test which parameters differ between the groups, and estimate by how much.

    `finding` is the answer. In `a vs b`, the effect is that of a against b, with its 95% interval. Both
    come from a model of the whole cohort. With --format, H, p and p_adjusted are Kruskal-Wallis on the MAPs.
    """
    from hpc_abc.analysis.design import Question
    from hpc_abc.running.reading import with_chains

    question = Question(adjusted_columns(adjust), paired)
    with_chains(lambda pool: _drive(pool, source, reference, question, show, format), workers)


def _drive(
    pool: "Pool", source: Path, reference: str | None, question: "Question", show: Part, format: Format
) -> None:
    from hpc_abc.analysis.cautions import cautions
    from hpc_abc.running.asking import ask
    from hpc_abc.running.reading import judged, read_posteriors

    posteriors, compares = read_posteriors(source).against(reference), show in (Part.effects, Part.findings)
    if compares:
        posteriors.reference()  # refuses a study with nothing to compare, before any work
    modelled = ask(pool, posteriors.result, question, required=not compares, both_ways=compares)
    posteriors = judged(pool, posteriors)
    if posteriors.group_names and (unlabelled := (posteriors.groups == "").sum()):
        note(f"{posteriors.noun.capitalize()}s left out for having no group: {unlabelled}.")
    if compares:
        _compare(posteriors, modelled, show, format)
    else:
        _describe(posteriors, modelled, show, format)
    note(*modelled.notes, *cautions(posteriors, brief=format is Format.table))


def _describe(posteriors: "Posteriors", modelled: "Modelled", show: Part, format: Format) -> None:
    from hpc_abc.analysis.population import noise_table, population_table
    from hpc_abc.analysis.trade_offs import all_ridge_notes
    from hpc_abc.cli.views.groups import print_populations

    assert modelled.fit is not None
    fit, design = modelled.fit, modelled.fit.design
    if show is Part.noise:
        print_table(noise_table(fit), format)
        return
    table = population_table(fit, posteriors.compared_groups() if len(design.groups) > 1 else design.groups)
    if format is Format.table:
        print_populations(table)
    else:
        print_table(table, format)
    if design.setting:
        note(f"The populations are {design.setting}.")
    note(*all_ridge_notes(posteriors, is_pooled=True))


def _compare(posteriors: "Posteriors", modelled: "Modelled", show: Part, format: Format) -> None:
    import pandas as pd

    from hpc_abc.analysis.comparisons import comparison_notes, group_tests, is_notable
    from hpc_abc.cli.views.groups import findings, print_tests

    tests = group_tests(posteriors, modelled)
    match show, format:
        case Part.findings, Format.table:
            print_answer(findings(tests, posteriors, modelled))
        case Part.findings, _:
            print_table(pd.DataFrame({"finding": findings(tests, posteriors, modelled)}), format)
        case _, Format.table:
            print_tests(tests, posteriors, modelled)
        case _:
            print_table(tests, format)
    if show is Part.effects:
        note(*comparison_notes(tests, modelled, brief=format is Format.table))
    if show is Part.effects or posteriors.reference().guessed:
        note(posteriors.reference_note())
    if result := posteriors.result:
        for parameter in tests["parameter"][is_notable(tests)].unique():
            if rivals := result.model.rivals_of_difference(result, parameter):
                note(rivals)
