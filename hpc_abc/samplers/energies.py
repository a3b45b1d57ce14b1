"""Energies: how badly a simulation matches the data. The target is prior · exp(−beta · energy)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpc_abc.problem.priors import student_log_density
from hpc_abc.samplers.state import Arrays


class Energy:
    """By default the energy is the distance itself."""

    is_rank = False

    def distance(self, outputs: np.ndarray) -> np.ndarray:
        """(n, components) from n finite simulations. A row that is not finite is a failed simulation."""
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

    def distance(self, outputs: np.ndarray) -> np.ndarray:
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
class Noise:
    """Independent Student-t measurement errors, added to the values or to their logs."""

    scale: np.ndarray | float  # broadcasts against one simulation
    dof: float = np.inf
    log_floor: float | None = None  # if set, errors are on logs, and smaller values count as this

    def transform(self, values: np.ndarray) -> np.ndarray:
        """To the scale on which errors have unit size."""
        return (values if self.log_floor is None else np.log(np.maximum(values, self.log_floor))) / self.scale

    def measure(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What measurements of these true values would read."""
        size = values.shape
        error = rng.standard_normal(size) if np.isinf(self.dof) else rng.standard_t(self.dof, size)
        noisy = (self.transform(values) + error) * self.scale
        return noisy if self.log_floor is None else np.exp(noisy)


@dataclass(frozen=True)
class NoiseEnergy(Energy):
    """Minus the log density of the measurements given a simulation: at beta = 1 the target is the posterior.

    NaN in `observed` is a missing value. With errors on logs, the density is that of the logs.
    """

    observed: np.ndarray
    noise: Noise

    @cached_property
    def _measured(self) -> np.ndarray:
        return ~np.isnan(self.observed)

    @cached_property
    def _log_scales(self) -> float:
        return np.log(np.broadcast_to(self.noise.scale, self.observed.shape)[self._measured]).sum()

    def residuals(self, outputs: np.ndarray) -> np.ndarray:
        """(n, measurements), in units of the noise."""
        return (self.noise.transform(self.observed) - self.noise.transform(outputs))[:, self._measured]

    def of_residuals(self, residuals: np.ndarray) -> np.ndarray:
        return self._log_scales - student_log_density(residuals, self.noise.dof).sum(axis=1)

    def distance(self, outputs: np.ndarray) -> np.ndarray:
        return self.of_residuals(self.residuals(outputs))[:, None]
