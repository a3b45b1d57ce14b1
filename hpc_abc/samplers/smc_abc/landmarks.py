"""Signed coordinates for a user's own distance, which says how far off a simulation is, but not which way.

A few far simulations L serve as landmarks, as in trilateration. With cⱼ = d(x, Lⱼ)^q − d(data, Lⱼ)^q, the
coordinates are cⱼ − c₁. They are 0 at the data, and blind to whatever the distance ignores. If it is
Euclidean in some features, then with q = 2 they are exactly linear in those. They are so with q = 1 for the
square of that, and between the landmarks the cⱼ themselves are for a sum of absolute values.
"""

import math

import numpy as np
from scipy import linalg

from hpc_abc.samplers.interface import Measure
from hpc_abc.samplers.smc_abc.metric import whitening

FORMS = ((1, True), (2, True), (1, False))  # q, and whether c₁ is taken off
PRICE = 0.03  # of a coordinate, in `_unexplained`: where one form is exact, the others need many more
PLACES = (0.85, 0.995)  # of the landmarks, as quantiles of the distance
PER_PARAMETER, SPARE, MOST = 2, 24, 128  # landmarks
ROUNDING = 1e-11  # of the largest distance
PROBED = 10  # simulations for each landmark, to find how few landmarks will do
FEWEST_ROWS, ROWS_PER_LEVERAGE = 4_000, 1_500


def _distances(measure: Measure, values: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """(n, components, landmarks)"""
    return np.stack([measure.distance_fn(values, mark) for mark in marks], axis=-1)


def _contrasts(distances: np.ndarray, power: int, is_relative: bool) -> np.ndarray:
    """(n, components, landmarks), from the distances of the data and then of n simulations."""
    distances = distances[:, :, np.isfinite(distances).all(axis=(0, 1))]
    distances = distances / (distances.max(axis=(0, 2), keepdims=True, initial=0) + 1e-300)
    changes = distances[1:] ** power - distances[0] ** power
    return changes - changes[:, :, :1] if is_relative else changes


def _uncorrelated(contrasts: np.ndarray) -> np.ndarray:
    """(n, coordinates), without those that are constant but for rounding."""
    contrasts = contrasts.reshape(len(contrasts), -1)
    contrasts = contrasts[:, contrasts.std(axis=0) > ROUNDING]
    if not contrasts.size:
        return contrasts
    contrasts = contrasts / contrasts.std(axis=0)
    white = contrasts @ whitening(contrasts - contrasts.mean(axis=0))
    return white[:, white.std(axis=0) > 0.9]


def _unexplained(coordinates: np.ndarray, position: np.ndarray) -> float:
    """The sum of the log variances that a regression leaves, allowing for what chance explains."""
    x, y = coordinates - coordinates.mean(axis=0), position - position.mean(axis=0)
    squares = ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum(axis=0)
    return float(np.log(squares / max(len(x) - 2 * x.shape[1], 1) + 1e-300).sum()) + PRICE * x.shape[1]


def _best(distances: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The contrasts at the power that tells most about θ."""
    candidates = (_contrasts(distances, *form) for form in FORMS)
    return min(candidates, key=lambda one: _unexplained(_uncorrelated(one), position[: len(one)]))


def leverage(coordinates: np.ndarray) -> float:
    """The data's squared distance from the centre. A regression's variance there is (1 + this) ÷ n."""
    return float((coordinates.mean(axis=0) ** 2).sum())


def _landmarks(measure: Measure, values: np.ndarray, position: np.ndarray) -> np.ndarray:
    """As few as span what more of them would: k Euclidean features take k + 1."""
    places = np.linspace(*PLACES, min(MOST, PER_PARAMETER * position.shape[1] + SPARE)) * len(values)
    marks = values[np.unique(places.astype(int))]
    rows = np.unique(np.linspace(0, PLACES[0] * len(values), PROBED * len(marks)).astype(int))
    probe = _distances(measure, np.vstack([measure.values, values[rows]]), marks)
    if len(marks := marks[np.isfinite(probe).all(axis=(0, 1))]) < 2:
        return marks
    contrasts = _best(probe, position[rows]).reshape(-1, len(marks))
    triangle, pivots = linalg.qr(contrasts, mode="r", pivoting=True)
    return marks[np.union1d(0, pivots[: 1 + np.sum(np.abs(np.diag(triangle)) > ROUNDING)])]


def coordinates(measure: Measure, values: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Of the first of these simulations, which come nearest first: as many as a regression needs."""
    marks, most = _landmarks(measure, values, position), math.ceil(PLACES[0] * len(values))
    if len(marks) < 2:
        return values[:, :0]
    rows = min(most, FEWEST_ROWS)
    distances = _distances(measure, np.vstack([measure.values, values[:rows]]), marks)
    found = _uncorrelated(_best(distances, position))
    if (wanted := min(most, int(ROWS_PER_LEVERAGE * leverage(found)))) <= rows:
        return found
    distances = np.concatenate([distances, _distances(measure, values[rows:wanted], marks)])
    return _uncorrelated(_best(distances, position))
