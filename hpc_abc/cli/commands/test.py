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
from hpc_abc.cli.output import Format, FormatOption, note, print_table

if TYPE_CHECKING:
    from hpc_abc.analysis.design import Question
    from hpc_abc.parallel.pool import Pool


class Part(StrEnum):
    effects = "effects"
    population = "population"
    noise = "noise"


def command(
    source: EstimatesArgument,
    reference: ReferenceOption = None,
    adjust: AdjustOption = None,
    paired: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Cases with the same value are of one person.")
    ] = None,
    show: Annotated[Part, typer.Option(help="The table to print.")] = Part.effects,
    workers: ChainsOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Test which parameters differ between the groups, and estimate by how much.

    `finding` is the answer. In `a vs b`, the effect is that of a against b, with its 95% interval. Both
    come from a model of the whole cohort. H, p and p_adjusted are the Kruskal-Wallis test on the MAPs.
    """
    from hpc_abc.analysis.design import Question
    from hpc_abc.running.reading import with_chains

    question = Question(adjusted_columns(adjust), paired)
    with_chains(lambda pool: _drive(pool, source, reference, question, show, format), workers)


def _drive(
    pool: "Pool", source: Path, reference: str | None, question: "Question", show: Part, format: Format
) -> None:
    from hpc_abc.analysis.cautions import cautions
    from hpc_abc.analysis.comparisons import comparison_notes, group_tests, is_notable
    from hpc_abc.analysis.population import noise_table, population_table
    from hpc_abc.running.asking import ask
    from hpc_abc.running.reading import judged, read_posteriors

    posteriors, wants_effects = read_posteriors(source).against(reference), show is Part.effects
    if wants_effects:
        posteriors.reference()  # refuses a study with nothing to compare, before any work
    modelled = ask(pool, posteriors.result, question, required=not wants_effects, both_ways=wants_effects)
    posteriors = judged(pool, posteriors)
    if posteriors.group_names and (unlabelled := (posteriors.groups == "").sum()):
        note(f"{posteriors.noun.capitalize()}s left out for having no group: {unlabelled}.")
    if not wants_effects:
        assert modelled.fit is not None
        fit, design = modelled.fit, modelled.fit.design
        groups = posteriors.compared_groups() if len(design.groups) > 1 else design.groups
        print_table(noise_table(fit) if show is Part.noise else population_table(fit, groups), format)
        if show is Part.population and design.setting:
            note(f"The populations are {design.setting}.")
        note(*modelled.notes, *cautions(posteriors))
        return
    print_table(table := group_tests(posteriors, modelled), format)
    note(
        *comparison_notes(table, modelled),
        *modelled.notes,
        posteriors.reference_note(),
        *cautions(posteriors),
    )
    if result := posteriors.result:
        for parameter in table["parameter"][is_notable(table)].unique():
            if rivals := result.model.rivals_of_difference(result, parameter):
                note(rivals)
