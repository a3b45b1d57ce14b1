"""From θ back to the standard normals z of a `JointPrior`, for simulations that were made elsewhere.

Where many z give one θ, as under a discrete prior, one of them is drawn as the prior would. Outside the
prior, z is NaN.
"""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np
from scipy import linalg, special

from hpc_abc.problem import joint
from hpc_abc.problem.joint import JointPrior
from hpc_abc.problem.priors import probability

SIMPLEX = 1e-5  # how far from 1 the shares of a Dirichlet may sum, as they may have been rounded

Known = Mapping[str, Any]
Generator = np.random.Generator


def _normal_score(level: np.ndarray) -> np.ndarray:
    """Φ⁻¹, as far as `probability` reaches."""
    return special.ndtri(np.clip(level, *probability(np.array([-np.inf, np.inf]))))


def _uniform(low: float, high: float, theta: np.ndarray, *_: Any) -> np.ndarray:
    return np.where((low <= theta) & (theta <= high), _normal_score((theta - low) / (high - low)), np.nan)


def _normal(mean: float, deviation: float, theta: np.ndarray, *_: Any) -> np.ndarray:
    return (theta - mean) / deviation


def _is_discrete(marginal: Any) -> bool:
    """scipy's newer objects have both a `pdf` and a `pmf`."""
    if hasattr(marginal, "pdf") and hasattr(marginal, "pmf"):
        return bool(np.any(marginal.pmf(marginal.median()) > 0))
    return hasattr(marginal, "pmf")


def _by_levels(marginal: Any, theta: np.ndarray, _: Known, rng: Generator) -> np.ndarray:
    """z = Φ⁻¹(F(θ) − U P(θ)), where the mass P is 0 for a continuous prior."""
    values = theta[:, 0]
    if not hasattr(marginal, "cdf"):
        return np.full(theta.shape, np.nan)
    if _is_discrete(marginal):
        mass = marginal.pmf(values)
        level, inside = marginal.cdf(values) - rng.random(len(values)) * mass, mass > 0
    else:
        level, inside = marginal.cdf(values), marginal.pdf(values) > 0
    (low, high), (least, most) = marginal.support(), probability(np.array([-np.inf, np.inf]))
    is_reached = ((least <= level) & (level <= most)) | (values == low) | (values == high)
    return np.where(inside & is_reached, _normal_score(level), np.nan)[:, None]


def _conditional(
    function: Callable[..., Any], parents: tuple[str, ...], theta: np.ndarray, known: Known, rng: Generator
) -> np.ndarray:
    return _by_levels(function(**{name: copy(known[name]) for name in parents}), theta, known, rng)


def _multivariate_t(mean: np.ndarray, root: np.ndarray, dof: float, theta: np.ndarray, *_: Any) -> np.ndarray:
    t = linalg.solve_triangular(root, (theta - mean).T, lower=True, check_finite=False).T
    if np.isinf(dof):
        return t
    z = np.empty(t.shape)
    for i in range(t.shape[1]):
        scale = np.sqrt((dof + (t[:, :i] ** 2).sum(axis=1)) / (dof + i))
        z[:, i] = _normal_score(special.stdtr(dof + i, t[:, i] / scale))
    return z


def _dirichlet(alpha: np.ndarray, theta: np.ndarray, _: Known, rng: Generator) -> np.ndarray:
    """gᵢ = θᵢ G, where the sum G ~ Gamma(Σ α) is independent of θ."""
    z = _normal_score(special.gammainc(alpha, theta * rng.gamma(alpha.sum(), size=(len(theta), 1))))
    return np.where((theta >= 0) & (np.abs(theta.sum(axis=1, keepdims=True) - 1) < SIMPLEX), z, np.nan)


_INVERSES: dict[Any, Callable[..., np.ndarray]] = {
    joint.uniform: _uniform,
    joint.normal: _normal,
    joint.by_quantiles: _by_levels,
    joint.conditional: _conditional,
    joint.multivariate_t: _multivariate_t,
    joint.dirichlet: _dirichlet,
}


def positions(prior: JointPrior, theta: np.ndarray, rng: Generator) -> np.ndarray:
    """Undoes `prior.theta`. A column is also NaN if its prior has no `cdf`, and a row if it is forbidden."""
    position = np.full(theta.shape, np.nan)
    known = dict[str, Any](prior.constants) | dict(zip(prior.names, theta.T, strict=True))
    for (_, map_fn), own in prior.with_columns():
        if inverse_fn := _INVERSES.get(map_fn.func):
            with np.errstate(all="ignore"):
                position[:, own] = inverse_fn(*map_fn.args, theta[:, own], known, rng)
    position[~np.isfinite(position)] = np.nan
    inside = np.flatnonzero(~np.isnan(position).any(axis=1))
    position[inside[~prior.allows(position[inside])]] = np.nan
    return position
