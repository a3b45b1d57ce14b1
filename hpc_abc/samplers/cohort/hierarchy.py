"""The model, in the coordinates where each case's own prior is a standard normal.

    z_i = x_i β + b_person(i) + d_i,   d_i ~ N(0, σ²_group(i)),   b ~ N(0, τ²),   y_i ~ p(y | z_i, noise)

x_i marks the case's group and holds its covariates. Each quantity has its own β, σ and τ.
"""

from typing import Any, NamedTuple

import numpy as np

# The priors. A group's mean is a standard normal, like a case, and half of that variance is common to all.
EFFECT_SD = 1.0  # of the difference between two groups, and of a covariate's coefficient
UNEQUAL_SD = 0.3  # the scale of a group's log σ about the common one
UNEQUAL_DOF = 3.0  # Student's: a normal would lend a small, varied group the precision of a large, even one
NOISE_SD = 0.5  # of a noise scale's log about the stated one


class Layout(NamedTuple):
    """Who is who, among n cases."""

    groups: np.ndarray  # (n, groups) 1 for a case's own
    covariates: np.ndarray  # (n, columns), 0 at the setting where the groups are compared
    persons: np.ndarray | None = None  # (n,) from 0, if some cases are of the same person

    @property
    def matrix(self) -> np.ndarray:
        return np.hstack([self.groups, self.covariates])


class Draws(NamedTuple):
    """One draw, or many along the first axes."""

    coefficients: Any  # (p, q) β
    spread: Any  # (groups, q) σ
    person_spread: Any  # (q,) τ, or 0
    log_noise: Any  # (k,)
    z: Any  # (n, q)


def thinned(draws: Draws, count: int) -> Draws:
    """So many draws, evenly spaced, or else all."""
    rows = np.unique(np.linspace(0, len(draws.spread) - 1, count).astype(int))
    return draws._replace(**{name: x[rows] for name, x in draws._asdict().items() if len(x)})


def prior_precision(layout: Layout) -> np.ndarray:
    groups, own = layout.groups.shape[1], EFFECT_SD**2 / 2
    covariance = EFFECT_SD**2 * np.eye(layout.matrix.shape[1])
    covariance[:groups, :groups] = own * np.eye(groups) + 1 - own
    return np.linalg.inv(covariance)
