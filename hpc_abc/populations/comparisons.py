"""Statistics of finished populations. None of them needs numba."""

from typing import NamedTuple

import numpy as np
from scipy import stats

SIGNIFICANT = 0.001  # the paper's level


class Shifts(NamedTuple):
    """From one population to another, for each parameter."""

    first_median: np.ndarray
    second_median: np.ndarray
    rank_biserial: np.ndarray  # +1 if the second population lies wholly above the first, −1 if below
    p: np.ndarray  # two-sided Mann-Whitney U


def rho(matrix: np.ndarray) -> float:
    """The largest singular value of a matrix of distances."""
    return float(np.linalg.norm(matrix, 2)) if matrix.size and np.isfinite(matrix).all() else np.nan


def within_ranges(outputs: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Which models calibration to ranges keeps. A rejected model has NaN, and so is not kept."""
    return np.all((outputs >= data.min(axis=0)) & (outputs <= data.max(axis=0)), axis=1)


def shifts(first: np.ndarray, second: np.ndarray) -> Shifts:
    test = stats.mannwhitneyu(second, first, axis=0, method="asymptotic")
    effect = 2 * test.statistic / (len(first) * len(second)) - 1
    return Shifts(np.median(first, axis=0), np.median(second, axis=0), effect, test.pvalue)


def rank_correlations(theta: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Spearman's coefficient with each parameter, over the members that have a response."""
    columns = np.column_stack([response, theta])[np.isfinite(response)]
    if len(columns) < 3:
        return np.full(theta.shape[1], np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant response has no correlation
        return np.corrcoef(stats.rankdata(columns, axis=0), rowvar=False)[0, 1:]
