"""Annealing towards the density of the data (Lawson et al., Sci Adv 4:e1701676, 2018)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from hpc_abc.populations.built_in import Box
from hpc_abc.populations.jump import BetaJump
from hpc_abc.populations.spread import usual
from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.sabc.annealer import Annealer
from hpc_abc.samplers.sabc.energies import Energy
from hpc_abc.samplers.sabc.schedules import Tempering
from hpc_abc.samplers.sabc.staggered import Staggered

_PAIRS_AT_ONCE = 100_000  # of a simulation and a data point; they fit in the cache


@dataclass(frozen=True)
class DataDensity(Energy):
    """Minus the log of a Gaussian kernel density of the data (observations, biomarkers).

    Along a biomarker that an observation lacks, its kernel is as wide as all the other observations together.
    """

    data: np.ndarray

    @cached_property
    def bandwidth(self) -> np.ndarray:
        counts, d = np.isfinite(self.data).sum(axis=0), self.data.shape[1]
        return np.nanstd(usual(self.data), axis=0, ddof=1) * (4 / ((d + 2) * counts)) ** (1 / (d + 4))

    @cached_property
    def _kernels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The origin, and each kernel's centre from there and its variances."""
        values = usual(self.data)
        origin, lacking = np.nanmean(values, axis=0), np.isnan(self.data)
        variances = self.bandwidth**2 + lacking * np.nanvar(values, axis=0, ddof=1)
        return origin, np.where(lacking, 0, self.data - origin), variances

    def log_density(self, outputs: np.ndarray) -> np.ndarray:
        origin, centres, variances = self._kernels
        # −2 log N(y; c, v) = Σ (y² − 2 y c + c²) / v + log 2πv
        slopes = np.hstack([1 / variances, -2 * centres / variances]).T
        constants = (centres**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
        sums, rows = [], max(1, _PAIRS_AT_ONCE // len(centres))
        for start in range(0, len(outputs), rows):
            y = outputs[start : start + rows] - origin
            sums.append(special.logsumexp(-0.5 * (np.hstack([y**2, y]) @ slopes + constants), axis=1))
        return np.concatenate(sums) - np.log(len(centres))

    def distance(self, outputs: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return -self.log_density(outputs)[:, None]


@dataclass(frozen=True)
class Uniform:
    """What the prior needs of scipy.stats.uniform, whose import would cost every rank half a second."""

    low: float
    high: float

    def ppf(self, probability: np.ndarray) -> np.ndarray:
        return self.low + (self.high - self.low) * probability

    def logpdf(self, value: np.ndarray) -> np.ndarray:
        return np.where((value >= self.low) & (value <= self.high), -np.log(self.high - self.low), -np.inf)

    def support(self) -> tuple[float, float]:
        return self.low, self.high


def box_prior(box: Box) -> Prior:
    return Prior({name: Uniform(*ends) for name, ends in box.items()})


def latin_hypercube(box: Box, count: int, rng: np.random.Generator) -> np.ndarray:
    strata = rng.permuted(np.tile(np.arange(count), (len(box), 1)), axis=1).T
    return box_prior(box).quantiles((strata + rng.random(strata.shape)) / count)


def density_annealer(
    box: Box, data: np.ndarray, particles: int, budget: int, seed: int, name: str
) -> Annealer:
    """Tempered SMC towards a density on the box that is proportional to the data's at the model's output."""
    return Staggered(
        box_prior(box), DataDensity(data), Tempering(), BetaJump(box), particles, budget, seed, name
    )
