"""Changes that the measurements cannot tell apart.

A posterior weighs only the causes that its prior allows. Where the true cause lies beyond the prior, another
parameter moves in its place, and the model still fits. `benchmarks.verdicts` shows which.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpc_abc.analysis.information import LEANS, leaning
from hpc_abc.files.stores.study import Study
from hpc_abc.files.tables.export import printable
from hpc_abc.models.platelet import PARAMETERS
from hpc_abc.models.platelet.donors import MEASURED
from hpc_abc.report.findings.posteriors import prior_quantiles
from hpc_abc.wording import listed

NAMED = 8  # donors, in one sentence
SIDES = ("low", "high")
TRUE_AP = "AP for the count at 0 s"
NO_ADHESION = "a defect of adhesion (pAd below its prior)"


class Lookalike(NamedTuple):
    signs: dict[str, str]  # quantity -> the side that it moves to
    causes: str  # what moves any of them so
    settled_by: str | None = None  # an output that tells them apart, if it is measured after time 0


LOOKALIKES = (
    Lookalike({"vAP": "low"}, NO_ADHESION, settled_by="ap"),
    Lookalike({TRUE_AP: "low"}, NO_ADHESION),
    Lookalike(
        {"pAg": "low", "pT": "high", "pF": "high", "aT": "high"},
        "a defect of aggregation (pAg below its prior), or pT, pF or aT above its prior,",
    ),
    Lookalike(
        {"pAg": "high", "pT": "low", "pF": "low", "aT": "low"},
        "excessive aggregation (pAg above its prior), or pT or pF below its prior,",
    ),
)


def _unsettled(study: Study, lookalike: Lookalike) -> np.ndarray:
    """(donors,)"""
    if lookalike.settled_by is None:
        return np.ones(len(study.cohort.donors), dtype=bool)
    return np.isnan(study.observed[..., MEASURED.index(lookalike.settled_by)]).all(axis=1)


def _doubt(lookalike: Lookalike) -> str:
    doubt = f"{lookalike.causes} would look the same."
    if lookalike.settled_by is None:
        return doubt
    return f"{doubt} Measuring {lookalike.settled_by} after time 0 would tell them apart."


def _leans(study: Study) -> dict[tuple[str, str], np.ndarray]:
    """For each quantity and side, the donors whose posterior leans that way."""
    marks = np.array([leaning(quantiles) for quantiles in prior_quantiles(study)])
    leans = {
        (name, side): marks[:, j, i] for j, side in enumerate(SIDES) for i, name in enumerate(PARAMETERS)
    }
    leans[TRUE_AP, "low"] = np.zeros(len(marks), dtype=bool)
    if study.settings.starting_counts == "uncertain":
        # Platelets that do not stick pass for platelets that were never there, and the count for an error.
        least = np.array([donor.ap0 for donor in study.cohort.donors]) * np.exp(-study.settings.noise.ap0)
        fitted = np.array([run.theta[:, -1] for run in study.samples.runs.values()])
        leans[TRUE_AP, "low"] = (fitted < least[:, None]).mean(axis=1) > LEANS
    return leans


def _signs(study: Study) -> Iterator[tuple[Lookalike, dict[str, str]]]:
    """Each lookalike, with the donors that it bears on and what they show, as in "low vAP"."""
    leans = _leans(study)
    for lookalike in LOOKALIKES:
        shown = {}
        for index in np.flatnonzero(_unsettled(study, lookalike)):
            if signs := [
                f"{side} {name}" for name, side in lookalike.signs.items() if leans[name, side][index]
            ]:
                shown[study.cohort.donors[index].name] = listed(signs)
        yield lookalike, shown


def donor_doubts(study: Study) -> dict[str, list[str]]:
    """For each donor, a sentence on each other cause of what its posterior shows."""
    doubts: dict[str, list[str]] = {donor.name: [] for donor in study.cohort.donors}
    for lookalike, shown in _signs(study):
        for donor, signs in shown.items():
            doubts[donor].append(f"The fit has {signs}, but {_doubt(lookalike)}")
    return doubts


def study_doubts(study: Study) -> list[str]:
    """The same, with all the donors of one cause in one sentence."""
    doubts = []
    for lookalike, shown in _signs(study):
        if shown:
            donors = listed((f"{printable(donor)} ({signs})" for donor, signs in shown.items()), NAMED)
            doubts.append(f"In {donors}, {_doubt(lookalike)}")
    return doubts


def difference_doubt(study: Study, parameter: str) -> str:
    """What else could make this parameter differ between groups, or nothing."""
    found = [like for like in LOOKALIKES if parameter in like.signs and _unsettled(study, like).any()]
    if len(found) == 1:
        return f"Where {parameter} is {found[0].signs[parameter]}er, {_doubt(found[0])}"
    others = [name for name in PARAMETERS if name != parameter and any(name in like.signs for like in found)]
    return (
        f"Beyond their priors, {listed(others)} can each pass for a change in {parameter}." if others else ""
    )
