"""A prior of scipy.stats distributions. A call of scipy's `ppf` costs as much as a hundred cheap
simulations, so the commonest families are mapped from normal coordinates directly."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from hpc_abc.problem.priors import NormalisedPrior

Map = Callable[[np.ndarray], np.ndarray]


def _uniform(low: float, high: float, z: np.ndarray) -> np.ndarray:
    return np.clip(low + (high - low) * special.ndtr(z), np.nextafter(low, high), np.nextafter(high, low))


def _normal(mean: float, deviation: float, z: np.ndarray) -> np.ndarray:
    return mean + deviation * z


def _by_quantiles(marginal: Any, z: np.ndarray) -> np.ndarray:
    return NormalisedPrior({"": marginal}).theta(z[:, None])[:, 0]


def _map(marginal: Any) -> Map:
    match getattr(getattr(marginal, "dist", None), "name", None):
        case "uniform":
            return partial(_uniform, *marginal.support())
        case "norm":
            return partial(_normal, marginal.mean(), marginal.std())
    return partial(_by_quantiles, marginal)


class ScipyPrior(NormalisedPrior):
    @cached_property
    def _maps(self) -> list[Map]:
        return [_map(marginal) for marginal in self.marginals.values()]

    def theta(self, position: np.ndarray) -> np.ndarray:
        return np.column_stack([to_theta(z) for to_theta, z in zip(self._maps, position.T, strict=True)])
