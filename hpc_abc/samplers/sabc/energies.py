"""Energies: how badly a simulation matches the data. The target is prior · exp(−beta · energy)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import student_log_cdf, student_log_density
from hpc_abc.samplers.interface import Arrays


class Energy:
    """By default the energy is the distance itself."""

    is_rank = False

    def distance(self, outputs: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """(n, components) from the finite simulations of n rows of θ. A row that is not finite has failed."""
        raise NotImplementedError

    def calibrate(self, distance: np.ndarray) -> Arrays:
        """Learn from the distances of the prior sample, once."""
        return {}

    def energy(self, distance: np.ndarray, table: Arrays) -> np.ndarray:
        return distance


@dataclass(frozen=True)
class RankEnergy(Energy):
    """The rank of a distance among those of the prior sample (Albert, Künsch and Scheidegger 2015).

    `distance_fn` maps n simulations to (n,) or (n, components) distances that are never negative.
    """

    distance_fn: Callable[[np.ndarray], np.ndarray]
    is_rank = True

    def distance(self, outputs: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return self.distance_fn(outputs).reshape(len(outputs), -1)

    def calibrate(self, distance: np.ndarray) -> Arrays:
        table = {}
        for component, column in enumerate(distance.T):
            # Distinct knots keep the interpolation monotone when distances tie.
            knots, counts = np.unique(column[column > 0], return_counts=True)
            last = 1.5 * knots[-1] if len(knots) else np.finfo(float).tiny
            levels = ((column <= 0).sum() + np.cumsum(counts)) / (len(column) + 1)
            table[f"cdf{component}"] = np.array([[0, *knots, last], [0, *levels, 1]])
        return table

    def energy(self, distance: np.ndarray, table: Arrays) -> np.ndarray:
        return np.column_stack([np.interp(column, *table[f"cdf{i}"]) for i, column in enumerate(distance.T)])


@dataclass(frozen=True)
class NoiseEnergy(Energy):
    """u = −log p(data | simulation) = Σ log scale − log t(residual ÷ scale).

    At β = 1 the target is the posterior. With errors on logs, the density is that of the logs.
    """

    observed: np.ndarray  # (numbers,)
    noise: Noise

    @cached_property
    def _log_scales(self) -> float:
        return np.log(np.broadcast_to(self.noise.scale, self.observed.shape)).sum()

    def residuals(self, outputs: np.ndarray) -> np.ndarray:
        """(n, numbers), in units of the known scales. By columns, as the sums over them are then quickest."""
        return np.asfortranarray(self.noise.transform(self.observed) - self.noise.transform(outputs))

    def of_residuals(self, residuals: np.ndarray, theta: np.ndarray | None) -> np.ndarray:
        """θ is needed only for inferred scales."""
        if theta is None or not self.noise.is_inferred:
            return self._log_scales - student_log_density(residuals, self.noise.dof).sum(axis=1)
        factors = self.noise.factors(theta, self.observed.shape)
        with np.errstate(all="ignore"):  # a scale of 0 gives an energy that is not finite, and is rejected
            scaled, dof = residuals / factors, self.noise.dof
            terms = np.log(factors) - student_log_density(scaled, dof)
            # A value at the floor is censored. As a density, each exact match would pull the scale towards 0.
            floored = self.noise.is_floored(self.observed)
            terms[:, floored] = -student_log_cdf(scaled[:, floored], dof)
            return self._log_scales + terms.sum(axis=1)

    def distance(self, outputs: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return self.of_residuals(self.residuals(outputs), theta)[:, None]
