"""Parameters that the data show only in a combination, so that a difference in one passes for the other's.

A posterior on such a ridge slides as a whole when either changes. Its width along the ridge is the prior's
doing, and does not average out over cases.
"""

import numpy as np
from scipy import linalg, special

from hpc_abc.analysis.information import UNINFORMED

BLIND = 1 - UNINFORMED**2  # the variance between the cases' means over that within them, along a ridge
POOLED = 8.0  # that, times the cases of a cohort model: it then learns under twice what its prior knows
LUCK = 0.5  # of the least scatter that chance usually gives among so many directions (Marchenko and Pastur)
TIED = 0.25  # the least correlation of two parameters that is due to ridges
REACH = 4.0  # posterior standard deviations that a group may have moved along a ridge unseen


def _ridge_covariance(within: np.ndarray, between: np.ndarray, freedom: int, blind: float) -> np.ndarray:
    """The part of `within` in the directions where the cases' means hardly scatter.

    Where the data show a direction, their noise alone scatters the means by a posterior's width.
    """
    size = len(within)
    if freedom <= size:
        return np.zeros_like(within)
    by_luck = LUCK * (1 - np.sqrt(size / freedom)) ** 2
    within = within + 1e-9 * np.eye(size)  # the shares of a whole lie in a plane
    scatter, directions = linalg.eigh(between + 1e-9 * np.eye(size), within)
    ridges = within @ directions[:, scatter < min(blind, by_luck)]
    return ridges @ ridges.T


def rivals(samples: list[np.ndarray], groups: np.ndarray, is_pooled: bool) -> np.ndarray:
    """(parameters, parameters): where the groups' difference in the row's could be one in the column's."""
    names, codes = np.unique(groups, return_inverse=True)
    means = np.array([draws.mean(axis=0) for draws in samples])
    within = np.mean([np.atleast_2d(np.cov(draws.T, ddof=0)) for draws in samples], axis=0)
    sd = np.sqrt(np.diag(within))
    sd = np.where(sd > 0, sd, np.inf)
    centres = np.array([means[codes == code].mean(axis=0) for code in range(len(names))])
    residuals, freedom = (means - centres[codes]) / sd, len(groups) - len(names)
    between = residuals.T @ residuals / max(freedom, 1)
    blind = min(BLIND, POOLED / len(groups)) if is_pooled else BLIND
    ties = np.abs(_ridge_covariance(within / np.outer(sd, sd), between, freedom, blind))
    np.fill_diagonal(ties, 0)
    return ties > np.maximum(TIED, np.ptp(centres, axis=0) / sd / REACH)[:, None]


def joint_p(shift: np.ndarray, covariance: np.ndarray, freedom: int) -> float:
    """Hotelling's test of a difference in any combination of the parameters."""
    size, sd = len(shift), np.sqrt(np.diag(covariance))
    if freedom < size or not sd.all():
        return 1.0
    squared = shift / sd @ np.linalg.pinv(covariance / np.outer(sd, sd)) @ (shift / sd)
    return float(special.fdtrc(size, freedom - size + 1, squared * (freedom - size + 1) / (size * freedom)))
