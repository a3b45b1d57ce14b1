"""What bears on every result of a study, in plain words. The commands and the page say the same."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpc_abc.analysis.checks import confounding_table, convergence_table
from hpc_abc.analysis.copies import copies
from hpc_abc.analysis.fit import MISFIT
from hpc_abc.analysis.information import ROUGH
from hpc_abc.analysis.measurements import Series
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.residuals import is_misfit, shared_residuals, suspect_value
from hpc_abc.analysis.words import NAMED, signed, some_names
from hpc_abc.files.tables.export import printable
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.problem.sample import STOP_REASONS, UNRELIABLE_STOPS
from hpc_abc.wording import counted, first_few, listed

# How a posterior's own warnings begin, if a sentence on the whole cohort says the same.
_SAID = (
    "the model does not fit",
    "the budget was too small",
    *(STOP_REASONS[stop] for stop in UNRELIABLE_STOPS),
)
NOISIER = "noisier"  # in the identity of a result whose fits were judged again, at the cohort's own noise
SAW_LABELS = (
    "DSSL has already seen the group labels, and they shaped these posteriors. So p-values are too "
    "small, and no score from the posteriors is truly held out."
)


class Caution(NamedTuple):
    headline: str  # for the page
    text: str  # which stands on its own


def share(count: int, result: Result, every: str = "all") -> str:
    """As in "3 of the 48 donors", or "all 48 donors"."""
    noun, total = result.model.noun, len(result)
    if total == 1:
        return f"the {noun}"
    return f"{every} {total:,} {noun}s" if count == total else f"{count:,} of the {total:,} {noun}s"


def _stops(result: Result) -> Iterator[Caution]:
    for stop in UNRELIABLE_STOPS:
        if names := [name for name, posterior in result.items() if posterior.record.stop == stop]:
            headline = f"The computation did not finish for {share(len(names), result)}."
            yield Caution(headline, f"{listed(map(printable, names))}: {STOP_REASONS[stop]}.")


def _fit(result: Result) -> Iterator[Caution]:
    if misfit := [name for name, posterior in result.items() if is_misfit(posterior)]:
        whom = share(len(misfit), result, every="any of the")
        yield Caution(
            f"The model does not fit {whom}.",
            f"The model does not fit {len(misfit)} of the study's {len(result)} {result.model.noun}s, "
            f"so their parameters mean little: {some_names(misfit)}.",
        )
    suspects = [f"{name} {x}" for name, one in result.items() if (x := suspect_value(result.model, one))]
    if suspects:
        headline = f"{counted(len(suspects), 'value')} may be mistyped."
        yield Caution(headline, f"Possibly mistyped in the study: {some_names(suspects)}.")
    if copied := first_few(copies(result), NAMED):
        headline = "Some values agree too exactly for chance."
        yield Caution(headline, f"Possibly copied, and not measured: {copied}.")


def _noise(result: Result) -> Iterator[Caution]:
    if note := result.identity.get(NOISIER):
        yield Caution("The measurements are noisier than the settings say.", note)


def _estimates(result: Result) -> Iterator[Caution]:
    table, names = convergence_table(result), np.array(list(result), dtype=object)
    sides = table["piled"].str.replace(r":(low|high)\b", r" \1,", regex=True).str.rstrip(",")
    labels = names + " (" + sides + ")" if result.is_named else sides
    if len(piled := labels[sides != ""]):
        yield Caution(
            f"A parameter presses against the edge of its allowed range in {share(len(piled), result)}.",
            f"The true value may lie beyond the edge of the prior in {some_names(piled)}.",
        )
    for causes, signs in result.model.rival_causes(result):
        cases = some_names(f"{name} ({sign})" for name, sign in signs.items())
        yield Caution("A good fit can name the wrong cause.", f"In {cases}, {causes}")
    # With one lineage left, the error is NaN.
    if len(rough := names[table["converged"] & ~(table["mc_error"] <= ROUGH)]):
        which = (
            f"these posteriors may be too narrow: {some_names(rough)}"
            if result.is_named
            else "the posterior may be too narrow"
        )
        headline = f"There were too few particles for {share(len(rough), result)}."
        yield Caution(headline, f"Too few particles, so {which}.")


def systematic_errors(result: Result) -> list[str]:
    """The values that lie to one side of the fit across cases, as in "size at 20 s (+12%)"."""
    table, found = shared_residuals(result), []
    in_logs = Series.of(result.model, result.first).log_floor is not None
    for output, place, _, residual, *_ in table[table["systematic"]].to_numpy():
        size = f"{np.expm1(residual):+.0%}" if in_logs else signed(residual)
        found.append(f"{result.model.label(output, place)} ({size})")
    return found


def _cohort(result: Result) -> Iterator[Caution]:
    noun = result.model.noun
    if leans := systematic_errors(result):
        text = f"Across {noun}s, these values lie to one side of the model's fit: {some_names(leans)}."
        yield Caution(f"The model has errors that the {noun}s share.", text)
    confounding = confounding_table(result)
    if len(settings := confounding["setting"][confounding["confounded"]]):
        text = (
            f"Confounded with the groups, and so a possible cause of any difference: {some_names(settings)}."
        )
        yield Caution("The groups differ in more than their label.", text)
    if (shard := result.identity.get("shard", "1/1")) != "1/1":
        yield Caution("Merge the shards first.", f"This is only shard {shard} of a study.")


def other_warnings(posterior: Posterior) -> tuple[str, ...]:
    """Its own, apart from those on its fit and its convergence."""
    return tuple(text for text in posterior.warnings if not text.startswith(_SAID))


def _in_brief(cautions: list[Caution]) -> list[Caution]:
    headlines = " ".join(dict.fromkeys(caution.headline for caution in cautions))
    return [Caution("Caution:", f"{headlines} `hpc-abc check` says for whom.")] if cautions else []


def all_cautions(result: Result, brief: bool = False) -> list[Caution]:
    """If `brief`, those on single cases' estimates come as one, by their headlines."""
    if not result.is_named:
        texts = result.warnings or ([MISFIT] if result.first.fit.doubtful else [])
        return [*(Caution("Caution:", text) for text in texts), *_estimates(result)]
    unsaid = result.with_(replace(one, warnings=other_warnings(one)) for one in result.values())
    own = (Caution("Caution:", printable(text)) for text in unsaid.warnings)
    estimates = _in_brief(list(_estimates(result))) if brief else _estimates(result)
    return [*_stops(result), *_noise(result), *_fit(result), *own, *estimates, *_cohort(result)]


def study_cautions(result: Result, brief: bool = False) -> list[str]:
    return [caution.text for caution in all_cautions(result, brief)]


def cautions(posteriors: Posteriors, brief: bool = False) -> list[str]:
    """The same for any posteriors, with what their source adds."""
    notes = [f"The study's {posteriors.noun}s are synthetic."] if posteriors.synthetic else []
    if posteriors.saw_labels:
        notes.append(SAW_LABELS)
    if posteriors.result is not None:
        return notes + study_cautions(posteriors.result, brief)
    unknown = "whether the labels shaped its estimates, or whether the model fits"
    if posteriors.are_maps:
        notes.append("MAPs do not show which parameters trade off, so a difference in one may be another's.")
    if posteriors.uninformed is None:
        unknown = "which parameters the data inform, " + unknown
    return [*notes, f"A plain table does not say {unknown}."]
