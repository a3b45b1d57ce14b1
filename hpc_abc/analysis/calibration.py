"""Simulation-based calibration, for any model: do the posteriors hold the truth as often as they claim?

Throughout, truth is (runs, parameters), drawn from the prior, and samples is (runs, draws, parameters).
"""

from typing import NamedTuple

import numpy as np
import scipy

from hpc_abc.analysis.groups import LEVEL

GRID = np.linspace(0, 1, 41)  # where the ranks' distribution is compared with the uniform one
NULL_DRAWS = 20_000


class Uniformity(NamedTuple):
    """The ranks' distribution on GRID, against a band that holds for all points and columns at once."""

    ecdf: np.ndarray  # (grid, columns)
    low: np.ndarray  # (grid,)
    high: np.ndarray  # (grid,)
    p: np.ndarray  # (columns,), for each column alone
    inside: np.ndarray  # (columns,)


def truth_ranks(truth: np.ndarray, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of draws below the truth, ties broken at random. Uniform if all is well (Talts 2018)."""
    below = (samples < truth[:, None]).sum(axis=1)
    tied = (samples == truth[:, None]).sum(axis=1)
    return (below + rng.random(truth.shape) * (tied + 1)) / (samples.shape[1] + 1)


def tarp_ranks(truth: np.ndarray, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The joint test of Lemos et al. 2023: the share of draws nearer than the truth to a random point.

    The points come from the pooled draws, which follow the prior, so no range need be known.
    """
    pooled = samples.reshape(-1, samples.shape[-1])
    spread = np.where(np.ptp(pooled, axis=0) > 0, pooled.std(axis=0), 1)
    low, high = np.quantile(pooled, [0.005, 0.995], axis=0)
    points = rng.uniform(low, high, truth.shape)
    of_truth = np.linalg.norm((truth - points) / spread, axis=-1, keepdims=True)
    of_draws = np.linalg.norm((samples - points[:, None]) / spread, axis=-1, keepdims=True)
    return truth_ranks(of_truth, of_draws, rng)[:, 0]


def uniformity(ranks: np.ndarray, rng: np.random.Generator) -> Uniformity:
    """Tests each column of ranks (runs, columns) by its most surprising point (Säilynoja et al. 2022).

    Calibrated posteriors leave the band, anywhere in any column, with probability at most LEVEL.
    """
    runs, columns = ranks.shape
    possible, points = np.arange(runs + 1)[:, None], np.arange(len(GRID))
    below = scipy.stats.binom(runs, GRID)  # the number of ranks below each point
    tail = np.minimum(below.cdf(possible), below.sf(possible - 1))
    null_counts = rng.multinomial(runs, np.diff(GRID, prepend=0), NULL_DRAWS).cumsum(axis=1)
    null = np.sort(tail[null_counts, points].min(axis=1))

    counts = (ranks.T[:, None] <= GRID[:, None]).sum(axis=-1)
    surprise = tail[counts, points].min(axis=1)
    p = (1 + np.searchsorted(null, surprise, side="right")) / (1 + NULL_DRAWS)
    limit = null[int(NULL_DRAWS * LEVEL / columns)]
    allowed = tail >= limit
    low, high = allowed.argmax(axis=0), runs - allowed[::-1].argmax(axis=0)
    return Uniformity(counts.T / runs, low / runs, high / runs, p, surprise >= limit)


def coverage(ranks: np.ndarray, level: float) -> np.ndarray:
    """The share of runs whose central interval of this level holds the truth."""
    return (np.abs(ranks - 0.5) <= level / 2).mean(axis=0)


def recovery(truth: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posterior means' correlation with the truth, and their RMS error over the truth's spread.

    A sampler that ignores the data is calibrated too; it shows here, with 0 and 1.
    """
    means = samples.mean(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        covariance = ((means - means.mean(axis=0)) * (truth - truth.mean(axis=0))).mean(axis=0)
        correlation = covariance / (means.std(axis=0) * truth.std(axis=0))
        return correlation, np.sqrt(((means - truth) ** 2).mean(axis=0)) / truth.std(axis=0)
