"""The first section of a page: what was found, in everyday words."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from hpc_abc.analysis.checks import MEASURED_VALUES, recorded_settings
from hpc_abc.analysis.confounding import FEW_LEVELS
from hpc_abc.analysis.diagnosis import COHORT_MODEL, DISCLAIMER
from hpc_abc.analysis.scores import predictive_band
from hpc_abc.analysis.words import number
from hpc_abc.report.blocks import Block, Note, Section
from hpc_abc.report.sections.cohort_charts import curves_chart, effects_chart
from hpc_abc.report.sections.differences import MAX_GROUPS, MAX_PAIRS, difference_notes
from hpc_abc.report.sections.phrases import called, roughly, with_unit
from hpc_abc.report.sections.tables import Tables
from hpc_abc.wording import counted, first_few, listed

MAX_ESTIMATES = 12
MAX_NAMED = 8  # cases
MANY = 40  # cases: with fewer, no range leaves out 2.5% at each end


def opening_section(tables: Tables) -> Section:
    parts = (
        _warning,
        _calibration,
        _estimates,
        _reference,
        difference_notes,
        _unsound,
        _settings,
        _limits,
        _diagnosis,
    )
    blocks: list[Block] = [note for part in parts for note in part(tables)]
    blocks += [*effects_chart(tables), *filter(None, [tables.model.introduction]), curves_chart(tables)]
    if tables.pairs or tables.model.introduction:
        blocks.append(f"{DISCLAIMER} It must not decide anyone's care.")
    return Section("What was found", blocks)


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


def _ranges(tables: Tables) -> tuple[np.ndarray, str]:
    """(low middle high, parameters), and what the ranges do."""
    samples, noun = tables.result.samples, tables.model.noun
    if len(samples) == 1:
        return predictive_band(samples[0]), "are 95% intervals, in which the true values should lie"
    estimates = np.median(samples, axis=1)
    if len(samples) >= MANY:
        return predictive_band(estimates), f"hold 95% of the {noun}s' estimates"
    return np.quantile(
        estimates, [0, 0.5, 1], axis=0
    ), f"run from the lowest {noun}'s estimate to the highest"


def estimates_note(tables: Tables) -> Iterator[Note]:
    ends, meaning = _ranges(tables)
    parts: list[str] = []
    for i, quantity in enumerate(tables.model.parameters):
        if quantity.name not in tables.vague:
            low, middle, high = roughly(ends[:, i])
            subject = called(quantity, capital=not parts)
            parts.append(f"{subject} is about {with_unit(middle, quantity.unit)} ({low} to {high})")
    if parts:
        yield Note("What the data say.", f"{first_few(parts, MAX_ESTIMATES)}. The ranges {meaning}.")


def _estimates(tables: Tables) -> Iterator[Note]:
    """The finding of a study that compares nothing."""
    if not tables.pairs and tables.result.truth is None:
        yield from estimates_note(tables)


def _reference(tables: Tables) -> Iterator[Note]:
    if tables.pairs and tables.posteriors.reference().guessed:
        yield Note("Check which group is the reference.", tables.posteriors.reference_note(), "caution")


def _unsound(tables: Tables) -> Iterator[Note]:
    """One wild estimate widens every interval, so it bears on all that was found or not found."""
    names = list(compress(tables.posteriors.cases, ~tables.is_sound & (tables.posteriors.groups != "")))
    if tables.pairs and names:
        text = (
            "The fit is poor, a value is suspect or the computation did not finish in "
            f"{listed(names, MAX_NAMED)}. Even one such can hide a difference between the groups, or make "
            "one. Correct it or leave it out, and run again."
        )
        lead = (
            f"The comparison includes {counted(len(names), tables.model.noun)} whose estimates mean little."
        )
        yield Note(lead, text, "caution", names_cases=True)


def _setting_by_group(tables: Tables, setting: str) -> str:
    """As in "a has 9 at 100 and 7 at 400; b has 16 at 400", or each group's median."""
    cases = [
        (case.group, recorded_settings(tables.model, case).get(setting))
        for case in tables.result.cohort.cases
    ]
    known = pd.DataFrame(cases, columns=["group", "value"]).dropna()
    numbers = pd.to_numeric(known["value"], errors="coerce")
    is_numeric, parts = numbers.notna().all(), []
    values = numbers.map(lambda x: number(x, 6)) if is_numeric else known["value"].astype(str)
    for name in tables.posteriors.compared_groups():
        own = known["group"] == name
        if is_numeric and numbers.nunique() > FEW_LEVELS:
            parts.append(f"{name} has a median of {number(numbers[own].median())}")
        else:
            counts = Counter(values[own]).most_common()
            shares = (f"{count:,} {'at' if is_numeric else 'with'} {value}" for value, count in counts)
            parts.append(f"{name} has {listed(shares, MAX_GROUPS) or 'no record'}")
    return first_few(parts, MAX_GROUPS)


def _settings(tables: Tables) -> Iterator[Note]:
    """What differs between the groups beside their label."""
    fit = tables.modelled.fit
    if not tables.pairs:
        return
    settings = [
        name for name in dict.fromkeys([*tables.allowed_for, *tables.confounded]) if name != MEASURED_VALUES
    ]
    if not settings:
        return
    terms, text = tables.model.terms, []
    for name in settings[:MAX_PAIRS]:
        if name in terms:
            text.append(f"The {name} is {terms[name]}.")
        heading = tables.model.headings.get(name, name)
        text.append(f"By {heading}, {_setting_by_group(tables, name)}.")
    if fit and fit.design.setting and not fit.fault:
        text.append(
            f"The groups are compared {fit.design.setting}, so that this cannot pass for a difference."
        )
    if confounded := [name for name in settings if name in tables.confounded]:
        yield Note(f"The groups are not alike in {listed(confounded, MAX_PAIRS)}.", " ".join(text), "caution")
    else:
        yield Note(f"The {tables.model.noun}s differ in {listed(settings, MAX_PAIRS)}.", " ".join(text))


def _limits(tables: Tables) -> Iterator[Note]:
    if tables.modelled.notes:
        text = " ".join(tables.modelled.notes)
        yield Note("On the comparison of the groups.", text, "caution", names_cases=True)


def _diagnosis(tables: Tables) -> Iterator[Note]:
    noun = tables.model.noun
    if isinstance(tables.held_out, str):
        if tables.pairs:
            yield Note(f"No test for a new {noun} could be scored:", f"{tables.held_out}.")
        return
    table, reference = tables.held_out, tables.held_out["reference"].iloc[0]
    if tables.posteriors.saw_labels:
        lead = (
            f"Telling {listed(table['group'].unique(), MAX_GROUPS)} from {reference} cannot be scored fairly"
        )
        yield Note(lead, "from parameters that the labels have shaped.")
        return
    rows = {name: own.set_index("group") for name, own in table.groupby("classifier")}
    ours = rows[COHORT_MODEL if COHORT_MODEL in rows else "logistic on posteriors"]
    raw = rows.get("logistic on raw measurements", ours.iloc[:0])
    for is_proven, own in ours.groupby(ours["auc_low"] > 0.5):
        yield _score(own, raw[raw.index.isin(own.index)], bool(is_proven), noun)


def _score(ours: pd.DataFrame, raw: pd.DataFrame, is_proven: bool, noun: str) -> Note:
    """Of the groups that the test can tell from the reference, or of those that it cannot."""
    reference, groups = ours["reference"].iloc[0], listed(ours.index, MAX_GROUPS)
    if is_proven:
        lead = f"The model's test can tell {groups} from {reference} better than chance."
    else:
        lead = f"It is not proven that the model's test can tell {groups} from {reference}."
    scores = (
        f"found {row['sensitivity']:.0%} of the {group} group and cleared {row['specificity']:.0%} of the "
        f"{reference} group"
        for group, row in ours.iterrows()
    )
    text = f"On {noun}s that it had not learned from, it {first_few(scores, MAX_GROUPS)}."
    text += " A coin gets 50% of each."
    if not is_proven and (ours["sensitivity"] + ours["specificity"] > 1).any():
        text += f" Among so few {noun}s, anything better may be luck."
    if not is_proven and len(told := raw.index[raw["auc_low"] > 0.5]):
        text += f" The raw measurements, with no model, do tell {listed(told, MAX_GROUPS)} from {reference}."
    elif is_proven and len(raw):
        beats = (ours["auc_low"][raw.index] > raw["auc"]).all()
        text += f" It {'beats' if beats else 'is not proven to beat'} the raw measurements, with no model."
    return Note(lead, text)
