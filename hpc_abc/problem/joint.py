"""A user's prior as a map from independent standard normals z to θ, one factor after another."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hpc_abc.problem.priors import NormalisedPrior, probability, rejection_sample

# θ (n, k) from the factor's own z (n, k) and the earlier parameters, by name. `inverse` undoes each.
Map = partial[np.ndarray]


class Factor(NamedTuple):
    names: tuple[str, ...]
    map_fn: Map

    @property
    def is_conditional(self) -> bool:
        return self.map_fn.func is conditional


def quantile_fn(marginal: Any) -> Callable[[np.ndarray], np.ndarray]:
    """scipy's frozen distributions call it `ppf`, and its newer objects `icdf`."""
    return marginal.icdf if hasattr(marginal, "icdf") else marginal.ppf


def uniform(low: float, high: float, z: np.ndarray, _: Any) -> np.ndarray:
    return np.clip(low + (high - low) * special.ndtr(z), np.nextafter(low, high), np.nextafter(high, low))


def normal(mean: float, deviation: float, z: np.ndarray, _: Any) -> np.ndarray:
    return mean + deviation * z


def by_quantiles(marginal: Any, z: np.ndarray, _: Any) -> np.ndarray:
    return np.reshape(quantile_fn(marginal)(probability(z[:, 0])), (-1, 1))


def marginal_map(marginal: Any) -> Map:
    """scipy's `ppf` costs as much as a hundred cheap simulations, so the commonest families do without."""
    match getattr(getattr(marginal, "dist", None), "name", None):
        case "uniform":
            return partial(uniform, *marginal.support())
        case "norm":
            return partial(normal, marginal.mean(), marginal.std())
    return partial(by_quantiles, marginal)


def conditional(
    function: Callable[..., Any], parents: tuple[str, ...], z: np.ndarray, known: Mapping[str, Any]
) -> np.ndarray:
    """`function` takes copies of its parents' columns, and gives a distribution for each row."""
    with np.errstate(all="ignore"):
        return by_quantiles(function(**{name: copy(known[name]) for name in parents}), z, known)


def multivariate_t(mean: np.ndarray, root: np.ndarray, dof: float, z: np.ndarray, _: Any) -> np.ndarray:
    """θ = mean + root · t. Given t₁ to tᵢ, the next is Student-t with ν + i degrees of freedom, scaled by
    √((ν + Σ t²) ÷ (ν + i)). With infinite ν this is the multivariate normal."""
    t = z.copy()
    if np.isinf(dof):
        return mean + t @ root.T
    for i in range(z.shape[1]):
        scale = np.sqrt((dof + (t[:, :i] ** 2).sum(axis=1)) / (dof + i))
        t[:, i] = scale * special.stdtrit(dof + i, probability(z[:, i]))
    return mean + t @ root.T


def dirichlet(alpha: np.ndarray, z: np.ndarray, _: Any) -> np.ndarray:
    """θᵢ = gᵢ ÷ Σ g, where gᵢ ~ Gamma(αᵢ)."""
    gammas = np.maximum(special.gammaincinv(alpha, probability(z)), np.finfo(float).tiny)
    return gammas / gammas.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class JointPrior(NormalisedPrior):
    """`marginals` describes each column. A constraint cuts the prior, and leaves the rest in proportion."""

    factors: tuple[Factor, ...]
    order: tuple[str, ...]  # of the simulator's θ, which has the constants and lacks the noise scales
    constants: Mapping[str, float] = field(default_factory=dict)
    constraint_fn: Callable[[np.ndarray], bool] | None = None  # of the simulator's θ

    def with_columns(self) -> Iterator[tuple[Factor, slice]]:
        """Each factor, and its own columns of a position and of θ."""
        start = 0
        for factor in self.factors:
            yield factor, slice(start, start + len(factor.names))
            start += len(factor.names)

    def theta(self, position: np.ndarray) -> np.ndarray:
        theta, known = np.empty(position.shape), dict[str, Any](self.constants)
        for (names, map_fn), own in self.with_columns():
            theta[:, own] = map_fn(position[:, own], known)
            known |= zip(names, theta[:, own].T, strict=True)
        return theta

    def arguments(self, theta: np.ndarray) -> np.ndarray:
        if self.order == self.names:
            return theta
        columns = dict(zip(self.names, np.moveaxis(theta, -1, 0), strict=True)) | dict(self.constants)
        return np.stack(np.broadcast_arrays(*(columns[name] for name in self.order)), axis=-1)

    def unconstrained(self) -> "JointPrior":
        return replace(self, constraint_fn=None)

    def allows(self, position: np.ndarray) -> np.ndarray:
        if self.constraint_fn is None:
            return super().allows(position)
        return np.fromiter(map(self.constraint_fn, self.arguments(self.theta(position))), bool, len(position))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rejection_sample(super().draw, self.allows, count, rng)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        def draw_fn(count: int, rng: np.random.Generator) -> np.ndarray:
            return special.ndtri(rng.random((count, len(self.names))))

        return self.theta(rejection_sample(draw_fn, self.allows, count, rng))

    def log_density(self, position: np.ndarray) -> np.ndarray:
        log_density = super().log_density(position)
        return np.where(self.allows(position), log_density, -np.inf) if self.constraint_fn else log_density
