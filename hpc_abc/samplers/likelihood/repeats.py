"""Features of independent repeats, which do not depend on their order."""

from itertools import combinations, pairwise

import numpy as np
import scipy
from scipy import special

BLOCKS = 20  # of the sorted values
MOST_BLOCKS = 300  # of all columns together
MOST_COLUMNS = 100
FULLY_PAIRED, PAIRED = 8, 24  # columns; with more, only the correlations, and then only those of neighbours


def block_means(repeats: np.ndarray, blocks: int = BLOCKS) -> np.ndarray:
    """(n, blocks) of the sorted rows (n, repeats). The blocks are shorter in the tails, which say more."""
    count = repeats.shape[1]
    reach = special.ndtri(1 - 1 / (count + 1))
    starts = np.unique(np.append(0, np.round(count * special.ndtr(np.linspace(-reach, reach, blocks - 1)))))
    starts = starts[starts < count].astype(int) if count > blocks else np.arange(count)
    return np.add.reduceat(np.sort(repeats, axis=1), starts, axis=1) / np.diff(starts, append=count)


def _log_size(sizes: np.ndarray, of: np.ndarray) -> np.ndarray:
    """The log of a gap or a spread, which is 0 among ties."""
    return np.log(np.abs(sizes) + 1e-3 * np.where(of > 0, of, 1))


def shape_features(repeats: np.ndarray, blocks: int = BLOCKS) -> tuple[np.ndarray, np.ndarray]:
    """The block means, and the logs of the gaps between them."""
    means = block_means(repeats, blocks)
    gaps = np.diff(means, axis=1)
    return means, _log_size(gaps, np.median(gaps, axis=1, keepdims=True) if gaps.size else gaps)


def _standard(repeats: np.ndarray) -> np.ndarray:
    centred = repeats - repeats.mean(axis=1, keepdims=True)
    return centred / (centred.std(axis=1, keepdims=True) + 1e-300)


def _dependence(first: np.ndarray, second: np.ndarray, in_full: bool) -> list[np.ndarray]:
    """Fisher's z of two columns' correlation; in full, also moments of their ranks."""
    found = [np.arctanh(0.999999 * (_standard(first) * _standard(second)).mean(axis=1))]
    if in_full:
        a, b = (_standard(scipy.stats.rankdata(column, axis=1)) for column in (first, second))
        found += [product.mean(axis=1) for product in (a * b, a * a * b, a * b * b, a * a * b * b)]
    return found


def invariants(results: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """(n, features) of results (n, repeats, columns), of which `measured` (repeats, columns) count."""
    columns = np.flatnonzero(measured.any(axis=0))
    features: list[np.ndarray] = []
    with np.errstate(all="ignore"):
        for column in columns:
            repeats = results[:, measured[:, column], column]
            features += [repeats.mean(axis=1), repeats.std(axis=1)]
            features += shape_features(repeats, int(np.clip(MOST_BLOCKS // len(columns), 3, BLOCKS)))
        for i, j in combinations(columns, 2) if len(columns) <= PAIRED else pairwise(columns):
            if (both := measured[:, i] & measured[:, j]).sum() > 2:
                features += _dependence(
                    results[:, both, i], results[:, both, j], len(columns) <= FULLY_PAIRED
                )
    return np.column_stack(features)
