"""Changes that the measurements cannot tell apart.

A posterior weighs only the causes that its prior allows. Where the true cause lies beyond the prior, another
parameter moves in its place, and the model still fits. `benchmarks.verdicts` shows which.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpc_abc.analysis.information import LEANS, leaning, prior_levels
from hpc_abc.models.platelet import OUTPUTS, PARAMETERS
from hpc_abc.problem.result import Result
from hpc_abc.wording import listed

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


def _unsettled(result: Result, lookalike: Lookalike) -> np.ndarray:
    """(donors,)"""
    if lookalike.settled_by is None:
        return np.ones(len(result), dtype=bool)
    column = OUTPUTS.index(lookalike.settled_by)
    return np.array([not case.measured[:, column].any() for case in result.cohort.cases])


def _sentence(lookalike: Lookalike) -> str:
    text = f"{lookalike.causes} would look the same."
    if lookalike.settled_by is None:
        return text
    return f"{text} Measuring {lookalike.settled_by} after time 0 would tell them apart."


def _leans(result: Result) -> dict[tuple[str, str], np.ndarray]:
    """For each quantity and side, the donors whose posterior leans that way."""
    marks = np.array([leaning(levels) for levels in prior_levels(result)])
    leans = {
        (name, side): marks[:, j, i] for j, side in enumerate(SIDES) for i, name in enumerate(PARAMETERS)
    }
    leans[TRUE_AP, "low"] = np.zeros(len(marks), dtype=bool)
    if (settings := result.model.settings).starting_counts == "uncertain":
        # Platelets that do not stick pass for platelets that were never there, and the count for an error.
        measured = np.array([case.conditions["ap0"] for case in result.cohort.cases])
        least = measured * np.exp(-settings.noise.ap0)
        fitted = np.array([posterior["ap0"] for posterior in result.values()])
        leans[TRUE_AP, "low"] = (fitted < least[:, None]).mean(axis=1) > LEANS
    return leans


def rival_causes(result: Result) -> Iterator[tuple[str, dict[str, str]]]:
    """Each lookalike that bears on some donors, and what they show, as in "low vAP"."""
    leans, names = _leans(result), list(result)
    for lookalike in LOOKALIKES:
        shown = {}
        for index in np.flatnonzero(_unsettled(result, lookalike)):
            if signs := [
                f"{side} {name}" for name, side in lookalike.signs.items() if leans[name, side][index]
            ]:
                shown[names[index]] = listed(signs)
        if shown:
            yield _sentence(lookalike), shown


def rivals_of_difference(result: Result, parameter: str) -> str:
    """What else could make this parameter differ between groups, or nothing."""
    found = [like for like in LOOKALIKES if parameter in like.signs and _unsettled(result, like).any()]
    if len(found) == 1:
        return f"Where {parameter} is {found[0].signs[parameter]}er, {_sentence(found[0])}"
    others = [name for name in PARAMETERS if name != parameter and any(name in like.signs for like in found)]
    return (
        f"Beyond their priors, {listed(others)} can each pass for a change in {parameter}." if others else ""
    )
