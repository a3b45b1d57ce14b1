"""The divergence ρ between a set of points and the data.

Each point spreads over the bins of every biomarker, and of every pair of them. A set's tables are the sums
of its points' masses, so adding or removing one point is a cheap update.
"""

import numpy as np
from scipy import special

from hpc_abc.models.jit import inline, kernel
from hpc_abc.models.lanes import WIDTH, load, log, store
from hpc_abc.populations.spread import usual

BINS = 32  # 30 equal ones, and an unbounded one at each end
FEWEST_PAIRED = 5  # rows that have both biomarkers; a pair with fewer is left out
_EMPTY = 1e-12  # stands in for a mass of zero, whose log is infinite


def bin_masses(points: np.ndarray, data: np.ndarray) -> np.ndarray:
    """(points, biomarkers, BINS), and 0 for a NaN. The bins and a point's spread come from the data alone."""
    values = usual(data)
    spread = np.nanstd(values, axis=0, ddof=1) * np.isfinite(data).sum(axis=0) ** (-1 / 6)
    low, high = np.nanmin(values, axis=0) - 3 * spread, np.nanmax(values, axis=0) + 3 * spread
    below = special.ndtr((np.linspace(low, high, BINS - 1, axis=1) - points[:, :, None]) / spread[:, None])
    return np.nan_to_num(np.diff(below, prepend=0, append=1))


@inline
def add_point(tables: np.ndarray, mass: np.ndarray, weight: float, out: np.ndarray) -> None:
    """Tables are (rows, BINS): for each k <= j, one row if k = j, or else the BINS rows of the pair."""
    row = 0
    for k in range(len(mass)):
        for j in range(k, len(mass)):
            for i in range(1 if k == j else BINS):
                share = weight if k == j else weight * mass[k, i]
                for column in range(BINS):
                    out[row, column] = tables[row, column] + share * mass[j, column]
                row += 1


@kernel
def summed_tables(masses: np.ndarray) -> np.ndarray:
    d = masses.shape[1]
    tables = np.zeros((d + d * (d - 1) // 2 * BINS, BINS))
    for mass in masses:
        add_point(tables, mass, 1.0, tables)
    return tables


def mean_tables(points: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each table over the points that have its biomarkers, and a matrix of the tables that have enough."""
    has = np.isfinite(points).astype(float)
    counts = has.T @ has
    k, j = np.triu_indices(len(counts))
    by_row = np.repeat(counts[k, j], np.where(k == j, 1, BINS))
    tables = summed_tables(bin_masses(points, data)) / np.maximum(by_row, 1)[:, None]
    return tables.astype(np.float32), counts >= min(FEWEST_PAIRED, len(points))


@kernel
def fill_distances(
    sums: np.ndarray, count: int, target: np.ndarray, known: np.ndarray, matrix: np.ndarray
) -> None:
    """Jensen-Shannon distances between the float32 tables sums/count and target; 0 where not `known`."""
    partial, start = np.empty((1, WIDTH), np.float32), 0
    for k in range(len(matrix)):
        for j in range(k, len(matrix)):
            stop = start + (1 if k == j else BINS) * BINS // WIDTH
            total = 0 * load(target, start)
            for row in range(start, stop):
                a, b = max(load(sums, row) / count, _EMPTY), max(load(target, row), _EMPTY)
                per_mean = 2 / (a + b)
                total = total + (a * log(a * per_mean) + b * log(b * per_mean))
            store(partial, 0, total)
            matrix[k, j] = matrix[j, k] = np.sqrt(max(0.5 * partial.sum(), 0.0)) if known[k, j] else 0.0
            start = stop


def distance_matrix(points: np.ndarray, data: np.ndarray) -> np.ndarray:
    """P: the Jensen-Shannon distance of each biomarker on the diagonal, and of each pair off it.

    An empty set of points gives NaN.
    """
    matrix = np.full((data.shape[1], data.shape[1]), np.nan)
    if len(points):
        (tables, has), (target, known) = mean_tables(points, data), mean_tables(data, data)
        fill_distances(tables, 1, target, has & known, matrix)
    return matrix
