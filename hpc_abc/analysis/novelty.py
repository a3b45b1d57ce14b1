"""Is a new case unlike every known one? A classifier's odds only grow out there, where nothing trained it."""

from typing import NamedTuple

import numpy as np
from scipy import special

# The plain range will not do: a new case falls outside that of n others in 2 / (n + 1) of its features.
# With this margin, in standard deviations, 48 normal cases leave a 49th out in 0.4% of them.
MARGIN = 1.0
STRAY = 5.0  # robust standard deviations from the median; a known case so far out must not widen the margin
ENOUGH = 0.5  # the share of the known cases that a feature needs, to have a range


class Novelty(NamedTuple):
    """Each is (features,), and NaN for a feature that the new case or most known ones lack."""

    distance: np.ndarray  # to the nearest known case, in standard deviations
    low: np.ndarray  # the known cases' range
    high: np.ndarray

    @property
    def unlike(self) -> np.ndarray:
        return self.distance > MARGIN


def novelty(known: np.ndarray, new: np.ndarray, blur: np.ndarray) -> Novelty:
    """Compares new (features,) with known (cases, features), one feature at a time. NaN is missing.

    `blur` (features,) is a single case's uncertainty. It is the least that a standard deviation can be, so
    that cases which happen to agree do not make a trifle look large.
    """
    result = np.full((3, len(new)), np.nan)
    for i in np.flatnonzero(np.isfinite(new) & (np.isfinite(known).mean(axis=0) >= ENOUGH)):
        values = known[np.isfinite(known[:, i]), i]
        spread = max(_spread(values), blur[i], np.finfo(float).eps)
        result[:, i] = np.abs(values - new[i]).min() / spread, values.min(), values.max()
    return Novelty(*result)


def _spread(values: np.ndarray) -> float:
    reach = STRAY * np.median(np.abs(values - np.median(values))) / special.ndtri(0.75)
    return float(values[np.abs(values - np.median(values)) <= reach].std())
