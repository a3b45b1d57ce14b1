"""The spread of recordings (rows, biomarkers), of which some may be NaN and a few may be wild."""

import numpy as np

FEW = 0.02  # of the rows; more are a second mode, not slips
NEAREST, FARTHEST = 5, 12  # standard deviations: a nearer value is never wild, and a farther one always is
WIDENING = 1.1  # between those, a value is wild if it alone raises the standard deviation so much


def _wild(column: np.ndarray) -> np.ndarray:
    values = column[np.isfinite(column)]
    order = np.argsort(np.abs(values - np.median(values)), kind="stable")
    rest = values[order[: -1 - int(FEW * len(values))]]
    if len(rest) < 4 or not np.ptp(rest):
        return np.zeros(len(column), bool)
    # One value at z standard deviations multiplies the variance of n others by about 1 + z²/n.
    limit = np.clip(np.sqrt((WIDENING**2 - 1) * len(rest)), NEAREST, FARTHEST)
    outside = (column < rest.min()) | (column > rest.max())
    return outside & (np.abs(column - rest.mean()) > limit * rest.std(ddof=1))


def is_wild(data: np.ndarray) -> np.ndarray:
    return np.column_stack([_wild(column) for column in data.T])


def usual(data: np.ndarray) -> np.ndarray:
    """With NaN for each wild value. Kernels and bins take their size from these, so it blurs no other."""
    return np.where(is_wild(data), np.nan, data)


def varies(data: np.ndarray, least: int) -> bool:
    """Whether each biomarker has so many values, not all the same."""
    columns = [column[np.isfinite(column)] for column in data.T]
    return all(len(values) >= least and np.ptp(values) for values in columns)
