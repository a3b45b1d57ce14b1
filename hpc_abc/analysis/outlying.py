"""How unlike its replicates is a data set, when nothing is known of their distribution?

The data are one row in a pool with the replicates, and every step treats all rows alike. So if the data are
exchangeable with the replicates, their rank is uniform, be the values discrete, constant, heavy-tailed or
multimodal, and however many they are (a Monte Carlo test: Besag and Diggle 1977).
"""

import numpy as np
import scipy

KNEE = 5.0  # values count linearly up to about this many spreads from their median, then logarithmically
NEIGHBOURS = 0.02  # of the rows
LONGEST_LEAD = 1e3  # a lead over rows that are all equal counts as this
RIDGE = 1e-6  # of the largest variance, at least: any thinner direction may be rounding


def surprise(pool: np.ndarray) -> np.ndarray:
    """For each entry of (rows, columns), −log of the share of its column that is at least as large.

    Ranks cannot tell how far the largest leads, so it gains log(1 + its lead ÷ the runner-up's).
    """
    share = scipy.stats.rankdata(-pool, "max", axis=0) / len(pool)
    ordered = np.sort(pool, axis=0)
    lead = np.maximum(pool - ordered[-2], 0)
    usual = np.maximum(ordered[-2] - ordered[len(pool) // 2], lead / LONGEST_LEAD)
    return np.log1p(np.divide(lead, usual, out=np.zeros_like(lead), where=usual > 0)) - np.log(share)


def extremeness(pool: np.ndarray) -> np.ndarray:
    """The surprise of each entry, in either direction."""
    return np.maximum(surprise(pool), surprise(-pool))


def outlyingness(pool: np.ndarray) -> np.ndarray:
    """(rows,) the surprise of each row's worst symptom."""
    scaled, extreme = _scaled(pool), extremeness(pool)
    symptoms = [
        extreme.mean(axis=1),
        extreme.max(axis=1),
        _mahalanobis(scaled),
        _isolation(scaled),
        _trend(scaled),
    ]
    return surprise(np.column_stack(symptoms)).max(axis=1)


def _scaled(pool: np.ndarray) -> np.ndarray:
    centred = pool - np.median(pool, axis=0)
    typical, largest = np.quantile(np.abs(centred), 2 / 3, axis=0), np.abs(centred).max(axis=0)
    spread = np.where(typical > 1e-100 * largest, typical, largest)  # of mostly equal counts
    return np.arcsinh(centred / np.where(spread > 0, spread, 1) / KNEE)


def _mahalanobis(scaled: np.ndarray) -> np.ndarray:
    """Each row's distance from the others, h ÷ (1 − h) for its leverage h: a wrong shape, or too much noise.

    It sees through a wide posterior, which moves all values together. The ridge grows with the columns,
    where the smallest variances are ever more a matter of chance.
    """
    rows, columns = scaled.shape
    centred = scaled - scaled.mean(axis=0)
    if columns < rows:
        variances, axes = np.linalg.eigh(centred.T @ centred)
        squares = (centred @ axes) ** 2
    else:
        variances, axes = np.linalg.eigh(centred @ centred.T)
        squares = axes**2 * variances
    ridge = max(np.quantile(variances, 0.25, method="lower") * min(columns / rows, 1), RIDGE * variances[-1])
    leverage = squares @ (1 / (variances + ridge))
    return np.sqrt(np.maximum(leverage, 0) / (1 - 1 / rows - leverage)).round(9)  # equal rows stay equal


def _isolation(scaled: np.ndarray) -> np.ndarray:
    """The distance to a near neighbour: large for a row that lies between two modes."""
    products = scaled @ scaled.T
    squares = np.diag(products)[:, None] + np.diag(products) - 2 * products
    nearest = max(2, int(NEIGHBOURS * len(scaled)))
    return np.sqrt(np.abs(np.partition(squares, nearest, axis=1)[:, nearest]).round(9))


def _trend(scaled: np.ndarray) -> np.ndarray:
    """The correlation of neighbouring errors: a wrong shape shows here, even if inferred noise covers it."""
    return (scaled[:, 1:] * scaled[:, :-1]).sum(axis=1) / ((scaled**2).sum(axis=1) + 1e-100)
