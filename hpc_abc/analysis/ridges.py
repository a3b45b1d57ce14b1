"""Parameters that the data show only in a combination, so that a difference in one passes for the other's.

A posterior on such a ridge slides as a whole when either changes. Its width along the ridge is the prior's
doing, and does not average out over cases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.analysis.information import UNINFORMED

BLIND = 1 - UNINFORMED**2  # the variance between the cases' means over that within them, along a ridge
POOLED = 8.0  # that, times the cases of a cohort model: it then learns under twice what its prior knows
LUCK = 0.5  # of the least scatter that chance usually gives among so many directions (Marchenko and Pastur)
TIED = 0.25  # the least correlation of a parameter with the others that is due to ridges
REACH = 4.0  # posterior standard deviations that a group may have moved along a ridge unseen


class Members(NamedTuple):
    """The posteriors of one group."""

    means: np.ndarray  # (cases, parameters)
    within: np.ndarray  # (parameters, parameters), the sum of their covariances

    @classmethod
    def of(cls, samples: list[np.ndarray]) -> "Members":
        means = np.array([draws.mean(axis=0) for draws in samples])
        centred = (draws - mean for draws, mean in zip(samples, means, strict=True))
        return cls(means, sum((own.T @ own / len(own) for own in centred), np.zeros(1)))


def _ridge_covariance(within: np.ndarray, between: np.ndarray, freedom: int, blind: float) -> np.ndarray:
    """The part of `within` in the directions where the cases' means hardly scatter.

    Where the data show a direction, their noise alone scatters the means by a posterior's width.
    """
    size = len(within)
    if freedom <= size:
        return np.zeros_like(within)
    by_luck = LUCK * (1 - np.sqrt(size / freedom)) ** 2
    # Whitened by hand, as SciPy's generalised `eigh` would add a slow import to every `diagnose`.
    root = np.linalg.cholesky(within + 1e-9 * np.eye(size))  # the shares of a whole lie in a plane
    whiten = np.linalg.inv(root)
    scatter, directions = np.linalg.eigh(whiten @ (between + 1e-9 * np.eye(size)) @ whiten.T)
    ridges = root @ directions[:, scatter < min(blind, by_luck)]
    return ridges @ ridges.T


def rivals(groups: Sequence[Members], is_pooled: bool, shift: np.ndarray | float = 0) -> np.ndarray:
    """(parameters, parameters): where a shift of the row's posterior mean could be the column's doing."""
    count = sum(len(own.means) for own in groups)
    within = np.sum([own.within for own in groups], axis=0) / count
    sd = np.sqrt(np.diag(within))
    sd = np.where(sd > 0, sd, np.inf)
    residuals = np.vstack([own.means - own.means.mean(axis=0) for own in groups]) / sd
    between = residuals.T @ residuals / max(count - len(groups), 1)
    blind = min(BLIND, POOLED / count) if is_pooled else BLIND
    ties = np.abs(_ridge_covariance(within / np.outer(sd, sd), between, count - len(groups), blind))
    np.fill_diagonal(ties, 0)
    # In a sum of many, each tie is weak, though together they hide as much as one strong one.
    is_tied = np.linalg.norm(ties, axis=1) > np.maximum(TIED, np.abs(shift) / sd / REACH)
    return is_tied[:, None] & (ties > np.minimum(TIED, ties.max(axis=1) / 2)[:, None])


def joint_p(shift: np.ndarray, covariance: np.ndarray, freedom: int) -> float:
    """Hotelling's test of a difference in any combination of the parameters."""
    size, sd = len(shift), np.sqrt(np.diag(covariance))
    if freedom < size or not sd.all():
        return 1.0
    squared = shift / sd @ np.linalg.pinv(covariance / np.outer(sd, sd)) @ (shift / sd)
    return float(special.fdtrc(size, freedom - size + 1, squared * (freedom - size + 1) / (size * freedom)))
