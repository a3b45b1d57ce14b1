"""What sets a new case outside the range of the cases who trained the classifier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpc_abc.analysis.coordinates import from_coordinates
from hpc_abc.analysis.held_out import CLEAR_ODDS
from hpc_abc.analysis.measurements import Series, resampled
from hpc_abc.analysis.novelty import Novelty, novelty
from hpc_abc.analysis.words import number
from hpc_abc.problem.model import Model
from hpc_abc.wording import first_few

UNLIKE = "unlike anyone in the study"
NAMED = 4  # values, in one reason


class Oddity(NamedTuple):
    name: str
    distance: float  # to the nearest case of the study, in standard deviations
    value: float
    low: float  # the study's range
    high: float

    def __str__(self) -> str:
        span = f"{number(self.low)} to {number(self.high)}"
        if self.low < self.value < self.high:
            span += ", but none near it"
        return f"{self.name} is {number(self.value)} (study: {span})"


def unlike_anyone(oddities: Sequence[Oddity]) -> str:
    return f"{UNLIKE}: {first_few(map(str, oddities), NAMED)}"


def _oddities(names: Sequence[str], values: np.ndarray, found: Novelty, logs: np.ndarray) -> list[Oddity]:
    """The furthest first. The ranges of the features marked in `logs` are turned back into natural units."""
    low, high = from_coordinates(np.array([found.low, found.high]), logs)
    odd = (
        Oddity(names[i], found.distance[i], values[i], low[i], high[i])
        for i in np.flatnonzero(found.unlike).tolist()
    )
    return sorted(odd, key=lambda oddity: -oddity.distance)


def compare_measurements(
    model: Model, known: Sequence[Series], new: Series
) -> tuple[list[Oddity], np.ndarray]:
    """The case's odd values, and which outputs could be compared at all after the start.

    The study's curves are read off at the case's own places. Posterior means alone would not do: they shrink
    to the prior, so they can look ordinary where the measurements are not.
    """
    curves = np.array([resampled(x.places, x.transformed(x.values), new.places).ravel() for x in known])
    blur = np.nan_to_num(new.scales)
    blur[: new.start] = blur[new.start]  # each output has one yardstick
    if new.log_floor is None and not np.nansum(new.values % 1):  # counts cannot differ by less than 1
        blur = np.maximum(blur, 1)
    found = novelty(curves, new.transformed(new.values).ravel(), blur.ravel())
    names = [model.label(output, place) for place in new.places for output in new.outputs]
    oddities = _oddities(names, new.values.ravel(), found, np.full(len(names), new.log_floor is not None))
    return oddities, np.isfinite(found.distance).reshape(new.values.shape)[new.start :].any(axis=0)


def compare_odds(name: str, known: np.ndarray, log_odds: float) -> list[Oddity]:
    """Parameters that are each within range can add up to odds that no known case (cases,) comes near."""
    found = novelty(known[:, None], np.array([log_odds]), np.log([CLEAR_ODDS]))
    return _oddities([name], np.exp([log_odds]), found, np.array([True]))


def compare_parameters(
    names: Sequence[str], logarithmic: np.ndarray, known: np.ndarray, variances: np.ndarray, means: np.ndarray
) -> list[Oddity]:
    """The odd ones among a case's posterior means, beside the known ones (cases, parameters)."""
    found = novelty(known, means, np.sqrt(variances.mean(axis=0)))
    return _oddities(names, from_coordinates(means, logarithmic), found, logarithmic)
