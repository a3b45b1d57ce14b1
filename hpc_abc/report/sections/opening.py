"""What was found, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hpc_abc.analysis.comparisons import is_notable
from hpc_abc.analysis.diagnosis import COHORT_MODEL, DISCLAIMER
from hpc_abc.analysis.groups import LEVEL
from hpc_abc.analysis.population import ENTANGLED
from hpc_abc.analysis.scores import predictive_band
from hpc_abc.analysis.words import apart, hundredths, interval, number
from hpc_abc.report.blocks import Note, Section
from hpc_abc.report.sections.tables import MARK, MARK_MEANING, Pair, Tables, marked_names
from hpc_abc.wording import counted, first_few, listed

MAX_DIFFERENCES = 3  # that are spelled out for one parameter
MAX_SCORES = 4  # groups, likewise
MAX_PARAMETERS = 12  # likewise


def opening_section(tables: Tables) -> Section:
    parts = (_warning, _calibration, _estimates, _reference, _differences, _limits, _diagnosis)
    notes = [note for part in parts for note in part(tables)]
    remarks = [MARK_MEANING] if any(MARK in note.lead + note.text for note in notes) else []
    if tables.pairs or tables.model.introduction:
        remarks.append(f"{DISCLAIMER} It must not decide anyone's care.")
    return Section("What was found", [*notes, *remarks])


def _warning(tables: Tables) -> Iterator[Note]:
    """The faults that undo everything else come before it."""
    faults = {
        f"the model does not fit most of the {tables.model.noun}s": tables.misfit.mean() > 0.5,
        "most of the computations did not finish": tables.convergence["converged"].mean() < 0.5,
        "the method used the group labels to estimate the parameters that it then compares": bool(
            tables.posteriors.saw_labels and tables.pairs
        ),
    }
    if present := [fault for fault, holds in faults.items() if holds]:
        yield Note("Do not rely on these results:", f"{listed(present)}.", "caution")


def _calibration(tables: Tables) -> Iterator[Note]:
    if tables.result.truth is None:
        return
    lead = f"This is a test of the method, on {tables.model.noun}s whose true parameters are known."
    if tables.calibration is None:
        yield Note(lead, "All share one truth, so the spread of their MAPs shows how repeatable a MAP is.")
        return
    table = tables.calibration.table
    low, high = table["coverage_90"].iloc[: len(tables.model.names)].agg(["min", "max"])
    coverage = f"The 90% intervals held the truth for {low:.0%} to {high:.0%} of them, by parameter."
    yield Note(
        lead,
        f"{coverage} {tables.calibration.summary()}",
        "good" if table["calibrated"].all() else "caution",
    )


def _estimates(tables: Tables) -> Iterator[Note]:
    """The finding of a study that compares nothing."""
    if tables.pairs or tables.result.truth is not None:
        return
    samples, parts = tables.result.samples, []
    for i, (name, unit, meaning, _) in enumerate(tables.model.parameters):
        if name not in tables.vague:
            # One case's own uncertainty, or else the spread between cases.
            values = samples[0, :, i] if len(samples) == 1 else np.median(samples[..., i], axis=1)
            low, middle, high = apart(predictive_band(values, 0.9))
            subject, value = f"{name} ({meaning})" if meaning else name, f"{middle} {unit}".strip()
            parts.append(f"{subject} is about {value} ({low} to {high})")
    if parts:
        ranges = (
            "are 90% intervals" if len(samples) == 1 else f"hold 90% of the {tables.model.noun}s' estimates"
        )
        yield Note("What the data say.", f"{first_few(parts, MAX_PARAMETERS)}. The ranges {ranges}.")


def _reference(tables: Tables) -> Iterator[Note]:
    if tables.pairs and tables.posteriors.reference().guessed:
        yield Note("Check which group is the reference.", tables.posteriors.reference_note(), "caution")


def _difference(pair: Pair, row: pd.Series) -> str:
    neutral = float(row["measure"] == "ratio")
    size = interval(row["effect"], row["effect_low"], row["effect_high"])
    direction = "higher" if row["effect"] > neutral else "lower"
    text = f"{direction} in {pair.group} than in {pair.baseline}, with a {row['measure']} of {size}"
    if "further_effect" in row and not np.isnan(row["further_effect"]):
        size = interval(row["further_effect"], row["further_effect_low"], row["further_effect_high"])
        text += f", or {size} once the other confounded columns are allowed for"
    return f"{text}, which is borderline" if row["borderline"] else text


def _pair_sizes(tables: Tables, parameter: int) -> str:
    """The pairs of groups that differ in this parameter, the clearest first, or nothing."""
    rows = [(p, p.tests.iloc[parameter]) for p in tables.pairs if is_notable(p.tests).iloc[parameter]]
    sizes = [_difference(*found) for found in sorted(rows, key=lambda x: x[1]["p_posterior_adjusted"])]
    if len(sizes) > MAX_DIFFERENCES:
        sizes[MAX_DIFFERENCES:] = [f"and different in {counted(len(sizes) - MAX_DIFFERENCES, 'more pair')}"]
    return f" It is {'; '.join(sizes)}. Ranges are 95% intervals." if sizes else ""


def _parameter_note(tables: Tables, overall: pd.DataFrame, parameter: int) -> Note:
    row, name = overall.iloc[parameter], marked_names(overall).iloc[parameter]
    adjusted = row["p_adjusted" if tables.posteriors.saw_labels else "p_posterior_adjusted"]
    p = f"adjusted p = {number(adjusted, 2)}"
    quantity, text = tables.quantities[parameter], _pair_sizes(tables, parameter)
    if quantity.meaning:
        text = f"This is the {quantity.meaning}.{text}"
    if row["borderline"]:
        lead = f"{name} may differ between the groups: the evidence is borderline ({p})."
        text += f" With p so near {LEVEL}, a run with another seed could put it on either side."
    elif row["discriminates"]:
        lead = f"{name} differs between the groups ({p})."
    else:
        lead = f"{name} stands out in a pair of groups, but not over all of them ({p})."
        text += " That is weaker evidence: it does not allow for the number of pairs that were tried."
    return Note(lead, f"{text} {tables.model.rivals_of_difference(tables.result, quantity.name)}".strip())


def _differences(tables: Tables) -> Iterator[Note]:
    if isinstance(tables.tests, str):
        if tables.result.truth is None:
            yield Note("No groups were compared:", f"{tables.tests}.")
        return
    overall, fit = tables.tests.iloc[: len(tables.quantities)], tables.modelled.fit
    if fit and fit.fault:
        yield Note("No groups were compared:", f"the cohort model failed, as {fit.fault}.", "caution")
        return
    if fit and fit.design.setting:
        yield Note(
            f"The groups are compared {fit.design.setting}.", "Its own effect is estimated, and left out."
        )
    if overall["finding"].str.startswith(ENTANGLED).all():
        return
    if not is_notable(overall).any():
        text = "That does not show that the groups are alike: a small study misses small differences."
        yield Note("No parameter differs clearly between the groups.", text)
    in_a_pair = np.any([pair.tests["discriminates"] for pair in tables.pairs], axis=0)
    anywhere = is_notable(overall).to_numpy() | in_a_pair
    order = np.argsort(overall["p_posterior_adjusted"].to_numpy(), kind="stable")
    notable = order[anywhere[order]]
    for parameter in notable[:MAX_PARAMETERS]:
        yield _parameter_note(tables, overall, parameter)
    if len(notable) > MAX_PARAMETERS:
        more = counted(len(notable) - MAX_PARAMETERS, "more parameter")
        yield Note(f"{more}:", "see “Differences between the groups”.")
    # A borderline result is at odds with neither answer.
    published = overall["p_adjusted"] < LEVEL
    if ((published != is_notable(overall)) & ~overall["borderline"] & overall["H"].notna()).any():
        found = listed(marked_names(overall)[published]) or "no parameter"
        text = f"It sees only the likeliest values (MAPs). Over all groups, it singles out {found}."
        yield Note("The published test disagrees.", text)


def _limits(tables: Tables) -> Iterator[Note]:
    if tables.modelled.notes:
        yield Note("On the comparison of the groups.", " ".join(tables.modelled.notes), "caution")


def _diagnosis(tables: Tables) -> Iterator[Note]:
    if isinstance(tables.held_out, str):
        if tables.pairs:
            yield Note(f"No test for a new {tables.model.noun} could be scored:", f"{tables.held_out}.")
        return
    by_group = [rows.set_index("classifier") for _, rows in tables.held_out.groupby("group", sort=False)]
    for rows in by_group[:MAX_SCORES]:
        yield _score(rows, tables.posteriors.saw_labels, tables.model.noun)
    if len(by_group) > MAX_SCORES:
        yield Note(
            f"{counted(len(by_group) - MAX_SCORES, 'more group')}:",
            f"see “A test for a new {tables.model.noun}”.",
        )


def _auc(row: pd.Series) -> str:
    return interval(row["auc"], row["auc_low"], row["auc_high"], hundredths)


def _score(rows: pd.DataFrame, saw_labels: bool, noun: str) -> Note:
    model = rows.loc[COHORT_MODEL if COHORT_MODEL in rows.index else "logistic on posteriors"]
    group, reference = model["group"], model["reference"]
    if saw_labels:
        lead = f"Telling {group} from {reference} cannot be scored fairly from these parameters."
    elif model["auc_low"] > 0.5:
        lead = f"The parameters tell {group} from {reference} better than chance."
    else:
        lead = f"It is not proven that the parameters can tell {group} from {reference}."
    text = (
        f"On {noun}s left out of its training, a test on the parameters found {model['sensitivity']:.0%} of "
        f"{group} and cleared {model['specificity']:.0%} of {reference}. Its AUC, where 0.5 is chance and 1 "
        f"is perfect, is {_auc(model)}."
    )
    if "logistic on raw measurements" in rows.index:
        raw = rows.loc["logistic on raw measurements"]
        text += f" The raw measurements, with no model, give {_auc(raw)}"
        text += (
            ", so there is no proof that the model adds anything." if model["auc_low"] <= raw["auc"] else "."
        )
    return Note(lead, text)
