"""What sets a new donor outside the range of the donors who trained the classifier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpc_abc.analysis.held_out import CLEAR_ODDS
from hpc_abc.analysis.novelty import Novelty, novelty, resampled
from hpc_abc.models.platelet.donors import MEASURED, Donor
from hpc_abc.models.platelet.settings import LOG_FLOOR, NoiseSettings
from hpc_abc.report.words import number
from hpc_abc.wording import first_few

UNLIKE = "unlike anyone in the study"
NAMED = 4  # values, in one reason


class Oddity(NamedTuple):
    name: str
    distance: float  # to the nearest donor of the study, in standard deviations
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
    ends = np.array([found.low, found.high])
    low, high = np.exp(ends, out=ends, where=logs)
    odd = (
        Oddity(names[i], found.distance[i], values[i], low[i], high[i])
        for i in np.flatnonzero(found.unlike).tolist()
    )
    return sorted(odd, key=lambda oddity: -oddity.distance)


def _log_series(donor: Donor) -> tuple[np.ndarray, np.ndarray]:
    rows = donor.rows()
    return rows[:, 0], np.log(np.maximum(rows[:, 1:], LOG_FLOOR))


def compare_measurements(
    known: Sequence[Donor], donor: Donor, noise: NoiseSettings
) -> tuple[list[Oddity], np.ndarray]:
    """The donor's odd values, and which outputs could be compared at all after time 0.

    The study's curves are read off at the donor's own times. Posterior means alone would not do: they shrink
    to the prior, so they can look ordinary where the blood is not.
    """
    times, logs = _log_series(donor)
    curves = np.array([resampled(*_log_series(other), times).ravel() for other in known])
    found = novelty(curves, logs.ravel(), np.tile([getattr(noise, name) for name in MEASURED], len(times)))
    names = [f"{output} at {time:g} s" for time in times for output in MEASURED]
    oddities = _oddities(names, donor.rows()[:, 1:].ravel(), found, np.ones(logs.size, dtype=bool))
    return oddities, np.isfinite(found.distance).reshape(logs.shape)[1:].any(axis=0)


def compare_odds(name: str, known: np.ndarray, log_odds: float) -> list[Oddity]:
    """Parameters that are each within range can add up to odds that no known donor (donors,) comes near."""
    found = novelty(known[:, None], np.array([log_odds]), np.log([CLEAR_ODDS]))
    return _oddities([name], np.exp([log_odds]), found, np.array([True]))


def compare_parameters(
    names: Sequence[str], logarithmic: np.ndarray, known: np.ndarray, variances: np.ndarray, means: np.ndarray
) -> list[Oddity]:
    """The odd ones among a donor's posterior means, beside the known ones (donors, parameters)."""
    found = novelty(known, means, np.sqrt(variances.mean(axis=0)))
    return _oddities(names, np.exp(means, out=means.copy(), where=logarithmic), found, logarithmic)
