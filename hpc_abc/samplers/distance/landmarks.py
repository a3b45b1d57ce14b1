"""Signed coordinates for a user's own distance, which says how far off a simulation is, but not which way.

A few far simulations L serve as landmarks, as in trilateration. With cⱼ = d(x, Lⱼ)^q − d(data, Lⱼ)^q, the
coordinates are cⱼ − c₁. They are 0 at the data, and blind to whatever the distance ignores. If it is
Euclidean in some features, then with q = 2 they are exactly linear in those. They are so with q = 1 for the
square of that, and between the landmarks the cⱼ themselves are for a sum of absolute values.
"""

import math
from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.interface import Measure
from hpc_abc.samplers.smc_abc.metric import whitening

PRICE = 0.03  # of a coordinate, in `_unexplained`
PLACES = (0.85, 0.995)  # of the landmarks, as quantiles of the distance
SPARE, MOST = 24, 100  # coordinates that the far landmarks have room for, and the others at most
END = 0.05  # of the simulations, in a mean
FEWEST = 3  # landmarks besides, since a few may agree in a component
ROUNDING = 1e-13  # of the largest distance
PROBED = 20  # simulations for each coordinate, on which those are chosen
ROWS_PER_COORDINATE = 4  # at least
DIGITS = 8  # of a coordinate, so that equal results stay ties


class Form(NamedTuple):
    power: int  # q
    is_relative: bool  # whether c₁ is taken off

    def contrasts(self, distances: np.ndarray) -> np.ndarray:
        """(n, contrasts), from the distances (1 + n, components, landmarks) of the data and n simulations."""
        changes = distances[1:] ** self.power - distances[0] ** self.power
        return (changes[:, :, 1:] - changes[:, :, :1] if self.is_relative else changes).reshape(
            len(changes), -1
        )


EXACT_FORMS = Form(1, True), Form(2, True)
FORMS = *EXACT_FORMS, Form(1, False)


def _whitening(contrasts: np.ndarray) -> np.ndarray:
    """(contrasts, coordinates), without the directions that are constant but for rounding."""
    # Not from the covariance, which would lose a feature that is 1,000 times smaller than another.
    _, sizes, axes = np.linalg.svd(contrasts - contrasts.mean(axis=0), full_matrices=False)
    spreads = sizes / np.sqrt(len(contrasts))
    kept = (spreads > ROUNDING) & (np.arange(len(sizes)) < len(contrasts) / ROWS_PER_COORDINATE)
    return axes[kept].T / spreads[kept]


def _rank(form: Form, distances: np.ndarray) -> int:
    return _whitening(form.contrasts(distances)).shape[1]


def _unexplained(contrasts: np.ndarray, position: np.ndarray) -> float:
    """The sum of the log variances that a regression leaves, allowing for what chance explains."""
    x, y = (contrasts - contrasts.mean(axis=0)) @ _whitening(contrasts), position - position.mean(axis=0)
    squares = ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum(axis=0)
    return float(np.log(squares / max(len(x) - 2 * x.shape[1], 1) + 1e-300).sum()) + PRICE * x.shape[1]


def _distances(measure: Measure, values: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """(1 + n, components, landmarks) of the data, and then of these values."""
    rows = np.vstack([measure.values, values])
    return np.stack([measure.distance_fn(rows, mark) for mark in marks], axis=-1)


class Chart(NamedTuple):
    marks: np.ndarray  # (landmarks, values)
    unit: np.ndarray  # (components, 1) of the distances
    form: Form
    matrix: np.ndarray  # from contrasts to coordinates
    is_exact: bool  # the coordinates are the distance's own features, and so have a joint density

    def coordinates(self, measure: Measure, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            contrasts = self.form.contrasts(_distances(measure, values, self.marks) / self.unit)
            return np.round(contrasts @ self.matrix, DIGITS)


def _needed(form: Form, distances: np.ndarray, rank: int) -> int:
    """The fewest landmarks that span what all do: k Euclidean features take k + 1."""
    _, components, count = distances.shape
    fewest = 1 + math.ceil(rank / components)
    return next((k for k in range(fewest, count) if _rank(form, distances[:, :, :k]) == rank), count)


def _landmarks(values: np.ndarray, position: np.ndarray, components: int) -> np.ndarray:
    """Far simulations, and then the means of those at each end of each axis of θ, which hold little noise."""
    far = values[(np.linspace(*PLACES, FEWEST + math.ceil(SPARE / components)) * len(values)).astype(int)]
    centred = position - position.mean(axis=0)
    orders, some = np.argsort(centred @ whitening(centred), axis=0).T, math.ceil(END * len(values))
    means = [values[end].mean(axis=0) for order in orders for end in (order[:some], order[-some:])]
    return np.vstack([np.unique(far, axis=0), *means[: MOST // components]])


def chart(measure: Measure, values: np.ndarray, position: np.ndarray, components: int) -> Chart | None:
    """From simulations around the data, nearest first. None if the distance cannot tell them apart."""
    marks = _landmarks(values, position, components)
    rows = np.unique(np.linspace(0, PLACES[0] * len(values), PROBED * len(marks) * components).astype(int))
    # The landmarks are probed too: any kink of the distance lies at one, and would else pass as linear.
    probe = _distances(measure, np.vstack([values[rows], marks]), marks)
    usable = np.isfinite(probe).all(axis=(0, 1))
    if usable.sum() < 2:
        return None
    marks, probe = marks[usable], probe[:, :, usable]
    unit = probe.max(axis=(0, 2))[:, None] + 1e-300
    probe = probe / unit
    rank, form = min((_rank(form, probe), form) for form in EXACT_FORMS)
    if not rank:
        return None
    # A cube is linear in nothing, so it shows the rank that any other distance would have.
    is_exact = rank < _rank(form._replace(power=3), probe) or len(measure.values) == 1
    needed = _needed(form, probe, rank) if is_exact else len(marks)
    probe = probe[: 1 + len(rows), :, :needed]
    if not is_exact:
        form = min(FORMS, key=lambda form: _unexplained(form.contrasts(probe), position[rows]))
    matrix = _whitening(form.contrasts(probe))
    return Chart(marks[:needed], unit, form, matrix, is_exact) if matrix.size else None
