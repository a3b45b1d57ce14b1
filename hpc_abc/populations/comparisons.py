"""Statistics of finished populations. None of them needs numba."""

import numpy as np
import scipy


def rho(matrix: np.ndarray) -> float:
    """The largest singular value of a matrix of distances."""
    return float(np.linalg.norm(matrix, 2)) if matrix.size and np.isfinite(matrix).all() else np.nan


def within_ranges(outputs: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Which models calibration to ranges keeps. A rejected model has NaN, and so is not kept."""
    return np.all((outputs >= np.nanmin(data, axis=0)) & (outputs <= np.nanmax(data, axis=0)), axis=1)


def rank_biserial(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each column, +1 if the second population lies wholly above the first, and −1 if below."""
    test = scipy.stats.mannwhitneyu(second, first, axis=0, method="asymptotic")
    return 2 * test.statistic / (len(first) * len(second)) - 1


def rank_correlations(theta: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Spearman's coefficient with each parameter, over the members that have a response."""
    columns = np.column_stack([response, theta])[np.isfinite(response)]
    if len(columns) < 3:
        return np.full(theta.shape[1], np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant response has no correlation
        return np.corrcoef(scipy.stats.rankdata(columns, axis=0), rowvar=False)[0, 1:]
