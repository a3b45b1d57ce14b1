"""What was found, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hpc_abc.analysis.groups import LEVEL
from hpc_abc.analysis.scores import predictive_band
from hpc_abc.analysis.words import hundredths, interval, number
from hpc_abc.models.platelet import MEANINGS, PARAMETERS, UNITS
from hpc_abc.report.blocks import Note, Section
from hpc_abc.report.findings.diagnosis import DISCLAIMER
from hpc_abc.report.findings.groups import is_notable
from hpc_abc.report.findings.lookalikes import difference_doubt
from hpc_abc.report.study.results import MARK, MARK_MEANING, Pair, Results, marked_names
from hpc_abc.wording import counted, listed

MAX_DIFFERENCES = 3  # that are spelled out for one parameter
MAX_SCORES = 4  # patient groups, likewise


def found_section(results: Results) -> Section:
    parts = (_warning, _calibration, _estimates, _reference, _differences, _diagnosis)
    notes = [note for part in parts for note in part(results)]
    key = [MARK_MEANING] * any(MARK in note.lead + note.text for note in notes)
    return Section("What was found", [*notes, *key, f"{DISCLAIMER} It must not decide anyone's care."])


def _warning(results: Results) -> Iterator[Note]:
    """The faults that undo everything else come before it."""
    faults = {
        "the model does not fit most of the donors": results.misfit.mean() > 0.5,
        "most of the computations did not finish": results.convergence["converged"].mean() < 0.5,
        "the method used the group labels to estimate the parameters that it then compares": bool(
            results.posteriors.saw_labels and results.pairs
        ),
    }
    if present := [fault for fault, holds in faults.items() if holds]:
        yield Note("Do not rely on these results:", f"{listed(present)}.", "caution")


def _calibration(results: Results) -> Iterator[Note]:
    if results.study.truth is None:
        return
    lead = "This is a test of the method, on donors whose true parameters are known."
    if results.calibration is None:
        yield Note(lead, "All share one truth, so the spread of their MAPs shows how repeatable a MAP is.")
        return
    table = results.calibration.table
    low, high = table["coverage_90"].iloc[: len(PARAMETERS)].agg(["min", "max"])
    coverage = f"The 90% intervals held the truth for {low:.0%} to {high:.0%} of them, by parameter."
    yield Note(
        lead,
        f"{coverage} {results.calibration.summary()}",
        "good" if table["calibrated"].all() else "caution",
    )


def _estimates(results: Results) -> Iterator[Note]:
    """The finding of a study that compares nothing."""
    if results.pairs or results.study.truth is not None:
        return
    samples, parts = results.study.posterior, []
    for i, name in enumerate(PARAMETERS):
        if name not in results.vague:
            # One donor's own uncertainty, or else the spread between donors.
            values = samples[0, :, i] if len(samples) == 1 else np.median(samples[..., i], axis=1)
            low, middle, high = predictive_band(values, 0.9)
            value = f"{number(middle, 2)} {UNITS[name]}".strip()
            parts.append(
                f"{name} ({MEANINGS[name]}) is about {value} ({number(low, 2)} to {number(high, 2)})"
            )
    if parts:
        ranges = "are 90% intervals" if len(samples) == 1 else "hold 90% of the donors' estimates"
        yield Note("What the data say.", f"{'; '.join(parts)}. The ranges {ranges}.")


def _reference(results: Results) -> Iterator[Note]:
    if results.pairs and results.posteriors.reference().guessed:
        yield Note("Check which group is the healthy one.", results.posteriors.reference_note(), "caution")


def _difference(pair: Pair, row: pd.Series) -> str:
    neutral = float(row["measure"] == "ratio")
    size = interval(row["effect"], row["effect_low"], row["effect_high"])
    direction = "higher" if row["effect"] > neutral else "lower"
    text = f"{direction} in {pair.group} than in {pair.baseline}, with a {row['measure']} of {size}"
    return text + ", which is borderline" * bool(row["borderline"])


def _pair_sizes(results: Results, parameter: int) -> str:
    """The pairs of groups that differ in this parameter, the clearest first, or nothing."""
    rows = [(p, p.tests.iloc[parameter]) for p in results.pairs if is_notable(p.tests).iloc[parameter]]
    sizes = [_difference(*found) for found in sorted(rows, key=lambda x: x[1]["p_posterior_adjusted"])]
    if len(sizes) > MAX_DIFFERENCES:
        sizes[MAX_DIFFERENCES:] = [f"and different in {counted(len(sizes) - MAX_DIFFERENCES, 'more pair')}"]
    return f" It is {'; '.join(sizes)}. Ranges are 95% intervals." if sizes else ""


def _parameter_note(results: Results, overall: pd.DataFrame, parameter: int) -> Note:
    row, name = overall.iloc[parameter], marked_names(overall).iloc[parameter]
    p = f"adjusted p = {number(row['p_posterior_adjusted'], 2)}"
    text = f"This is the {MEANINGS[PARAMETERS[parameter]]}.{_pair_sizes(results, parameter)}"
    if row["borderline"]:
        lead = f"{name} may differ between the groups: the evidence is borderline ({p})."
        text += f" With p so near {LEVEL}, a run with another seed could put it on either side."
    elif row["p_posterior_adjusted"] < LEVEL:
        lead = f"{name} differs between the groups ({p})."
    else:
        lead = f"{name} stands out in a pair of groups, but not over all of them ({p})."
        text += " That is weaker evidence: it does not allow for the number of pairs that were tried."
    return Note(lead, f"{text} {difference_doubt(results.study, PARAMETERS[parameter])}".strip())


def _differences(results: Results) -> Iterator[Note]:
    if isinstance(results.tests, str):
        if results.study.truth is None:
            yield Note("No groups were compared:", f"{results.tests}.")
        return
    overall = results.tests.iloc[: len(PARAMETERS)]
    if not is_notable(overall).any():
        text = "That does not show that the groups are alike: a small study misses small differences."
        yield Note("No parameter differs clearly between the groups.", text)
    in_a_pair = np.any([pair.tests["p_posterior_adjusted"] < LEVEL for pair in results.pairs], axis=0)
    anywhere = is_notable(overall).to_numpy() | in_a_pair
    for parameter in np.argsort(overall["p_posterior_adjusted"].to_numpy(), kind="stable"):
        if anywhere[parameter]:
            yield _parameter_note(results, overall, parameter)
    # A borderline result is at odds with neither answer.
    if ((overall["discriminates"] != is_notable(overall)) & ~overall["borderline"]).any():
        found = listed(marked_names(overall)[overall["discriminates"]]) or "no parameter"
        text = f"It sees only each donor's likeliest value (MAP). Over all groups, it singles out {found}."
        yield Note("The published test disagrees.", text)


def _diagnosis(results: Results) -> Iterator[Note]:
    if isinstance(results.held_out, str):
        if results.pairs:
            yield Note("No test for a new person could be scored:", f"{results.held_out}.")
        return
    by_group = [rows.set_index("classifier") for _, rows in results.held_out.groupby("group", sort=False)]
    for rows in by_group[:MAX_SCORES]:
        yield _score(rows, results.posteriors.saw_labels)
    if len(by_group) > MAX_SCORES:
        yield Note(f"{counted(len(by_group) - MAX_SCORES, 'more group')}:", "see “A test for a new person”.")


def _auc(row: pd.Series) -> str:
    return interval(row["auc"], row["auc_low"], row["auc_high"], hundredths)


def _score(rows: pd.DataFrame, saw_labels: bool) -> Note:
    model = rows.loc["logistic on posteriors"]
    group, reference = model["group"], model["reference"]
    if saw_labels:
        lead = f"Telling {group} from {reference} cannot be scored fairly from these parameters."
    elif model["auc_low"] > 0.5:
        lead = f"The parameters tell {group} from {reference} better than chance."
    else:
        lead = f"It is not proven that the parameters can tell {group} from {reference}."
    text = (
        f"On donors left out of its training, a test on the parameters found {model['sensitivity']:.0%} of "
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
