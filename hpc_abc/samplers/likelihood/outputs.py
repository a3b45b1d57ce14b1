"""Puts each output on a scale where a normal density has a chance, and gives those with ties their cells."""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.likelihood.density import Values

KNEE = 4.0  # spreads from the median, beyond which a value counts logarithmically
TIED = 0.05  # of the simulations share one value, in an output that has cells
FAR = 1e4  # spreads: the open side of the first or last cell
SAMPLED = 2_000  # rows that the scales are chosen on
POOLED = 200  # the same, for one scale of a whole series
LOG_MARGIN = 0.01  # nats for each simulation that logs must gain


class Prepared(NamedTuple):
    simulated: Values
    observed: Values  # one row
    log_jacobian: float  # from a density of the observed y to that of the data

    @classmethod
    def of(cls, values: Values, log_jacobian: float = np.nan) -> "Prepared":
        """The last row is of the data."""
        return cls(values.rows(slice(-1)), values.rows(slice(-1, None)), log_jacobian)


def _sample(columns: np.ndarray) -> np.ndarray:
    return columns[:: max(1, len(columns) // SAMPLED)]


class Scale(NamedTuple):
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray) -> "Scale":
        """The median, and a spread that is the standard deviation for a normal column."""
        low, centre, high = np.quantile(_sample(columns), [0.067, 0.5, 0.933], axis=0)
        spread = np.where(high > low, (high - low) / 3, np.abs(columns - centre).max(axis=0) / KNEE)
        return cls(centre, np.where(spread > 0, spread, 1.0))

    @classmethod
    def pooled(cls, series: np.ndarray) -> "Scale":
        """One for all values of these rows (n, values)."""
        return cls.of(series[:: max(1, len(series) // POOLED)].reshape(-1, 1))

    def linear(self, columns: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.clip((columns - self.centre) / self.spread, -1e300, 1e300)

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        z = self.linear(columns)
        inside = np.clip(z, -KNEE, KNEE)
        return inside + np.arcsinh(z - inside)

    def log_slope(self, row: np.ndarray) -> np.ndarray:
        beyond = np.maximum(np.abs(row - self.centre) / self.spread - KNEE, 0)
        return -np.log(self.spread * np.hypot(1, beyond))


def z_scores(columns: np.ndarray, floor: float = 1e-300) -> np.ndarray:
    """By the mean and the standard deviation. Single precision needs a higher `floor` under the latter."""
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + floor)


def standardised(columns: np.ndarray) -> np.ndarray:
    return Scale.of(columns)(columns)


def _fit_in_nats(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each column's mean log density, less a constant, if its scaled values are normal about a line in x."""
    scale, design = Scale.of(columns), np.column_stack([x, np.ones(len(x))])
    y = scale(columns)
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    return scale.log_slope(columns).mean(axis=0) - np.log(residuals.std(axis=0) + 1e-12)


def _offsets(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """c where log(value + c) fits better than the value, and else NaN. Zeros need c above 0."""
    offsets, positive = np.full(columns.shape[1], np.nan), columns.min(axis=0) >= 0
    if positive.any():
        values = columns[:, positive]
        least = np.where(values > 0, values, np.inf).min(axis=0)
        offset = np.where(values.min(axis=0) > 0, 0, least)
        x, values = _sample(x), _sample(values[: len(x)])
        logs = np.log(values + offset)
        gain = _fit_in_nats(x, logs) - logs.mean(axis=0) - _fit_in_nats(x, values)
        offsets[positive] = np.where(gain > LOG_MARGIN, offset, np.nan)
    return offsets


def _has_ties(column: np.ndarray) -> bool:
    counts = np.unique(_sample(column), return_counts=True)[1]
    return counts.max() > max(2, TIED * counts.sum())


def _cell_edges(y: np.ndarray) -> np.ndarray:
    """(2, n) to halfway to the neighbouring values. A tie at either end holds all that lies beyond it."""
    levels, level_of, counts = np.unique(y, return_inverse=True, return_counts=True)
    halves = np.maximum(np.diff(levels) / 2, 1e-3) if len(levels) > 1 else np.full(0, 1.0)
    first, last = (FAR if counts[end] > 2 else halves[end] for end in (0, -1))
    return np.array([-np.append(first, halves)[level_of], np.append(halves, last)[level_of]])


def _independent(y: np.ndarray) -> np.ndarray:
    """The columns that are no sum of a constant and those before them, as the last of some shares is.

    Such a sum holds however a row is scaled. Wild rows are scaled down, or they would make all columns alike.
    """
    z = Scale.of(y).linear(y)
    rows = np.column_stack([np.ones(len(z)), z]) / np.abs(z).max(axis=1, keepdims=True, initial=KNEE)
    unit = rows / (np.linalg.norm(rows, axis=0) + 1e-300)
    return np.diag(np.linalg.cholesky(unit.T @ unit + 1e-13 * np.eye(unit.shape[1])))[1:] > 1e-5


def prepare(x: np.ndarray, outputs: np.ndarray, observed: np.ndarray) -> Prepared:
    """From features x (n, inputs), and outputs (n, outputs) of which none is constant."""
    kept = _independent(outputs)
    columns = np.vstack([outputs, observed])[:, kept].astype(float)
    offsets = _offsets(x, columns)
    logged = ~np.isnan(offsets)
    columns[:, logged] = np.log(columns[:, logged] + offsets[logged])
    scale, tied = Scale.of(columns), np.array([_has_ties(column) for column in columns.T])
    y = scale(columns).T
    edges = np.array([_cell_edges(row) for row in y[tied]]).reshape(-1, 2, len(columns)).swapaxes(0, 1)
    values = Values(np.vstack([y[~tied], y[tied]]).astype(np.float32), edges.astype(np.float32))
    log_slopes = scale.log_slope(columns[-1]) - np.where(logged, columns[-1], 0)
    # A cell's probability is that of a tie. A value of its own has a density: the probability over the width.
    is_alone = (y[tied] == y[tied, -1:]).sum(axis=1) <= 2
    log_slopes[tied] = np.where(is_alone, log_slopes[tied] - np.log(edges[1, :, -1] - edges[0, :, -1]), 0)
    return Prepared.of(values, float(log_slopes.sum()))
