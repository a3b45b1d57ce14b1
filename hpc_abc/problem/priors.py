"""Independent priors, and the coordinates in which particles move."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy import special

# Beyond this, the normal distribution function rounds to 1 and an unbounded quantile is infinite.
_EDGE = 8.0


def probability(z: np.ndarray) -> np.ndarray:
    """Φ(z), kept off 0 and 1."""
    return special.ndtr(np.clip(z, -_EDGE, _EDGE))


class Marginal(Protocol):
    """The part of a frozen scipy.stats distribution that we use."""

    def ppf(self, probability: Any) -> Any: ...
    def logpdf(self, value: Any) -> Any: ...
    def support(self) -> tuple[float, float]: ...


@dataclass(frozen=True)
class Flat:
    """scipy's `uniform` or `loguniform`, for a model that would otherwise load scipy.stats on every rank."""

    low: float
    high: float
    logarithmic: bool

    def _ends(self) -> tuple[float, float]:
        return (np.log(self.low), np.log(self.high)) if self.logarithmic else (self.low, self.high)

    def ppf(self, probability: np.ndarray) -> np.ndarray:
        start, end = self._ends()
        level = start + probability * (end - start)
        return np.clip(np.exp(level) if self.logarithmic else level, self.low, self.high)

    def logpdf(self, value: np.ndarray) -> np.ndarray:
        (start, end), inside = self._ends(), np.clip(value, self.low, self.high)
        jacobian = np.log(inside) if self.logarithmic else 0.0
        return np.where(inside == value, -jacobian - np.log(end - start), -np.inf)

    def support(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class LogStudent:
    """A positive quantity whose log is Student-t around the log of `centre`, cut off at two limits."""

    centre: float
    scale: float
    dof: float
    low: float
    high: float

    def _standardise(self, value: Any) -> np.ndarray:
        return np.log(np.divide(value, self.centre)) / self.scale

    def _kept(self) -> np.ndarray:
        return special.stdtr(self.dof, self._standardise([self.low, self.high]))

    def ppf(self, probability: np.ndarray) -> np.ndarray:
        below, above = self._kept()
        quantile = special.stdtrit(self.dof, below + probability * (above - below))
        return np.clip(self.centre * np.exp(self.scale * quantile), self.low, self.high)

    def logpdf(self, value: np.ndarray) -> np.ndarray:
        inside = np.clip(value, self.low, self.high)
        below, above = self._kept()
        jacobian = np.log(inside * self.scale * (above - below))
        log_density = student_log_density(self._standardise(inside), self.dof) - jacobian
        return np.where(inside == value, log_density, -np.inf)

    def support(self) -> tuple[float, float]:
        return self.low, self.high


def student_log_density(value: np.ndarray, dof: float) -> np.ndarray:
    """Of the standard Student-t distribution, which is normal if `dof` is infinite."""
    if np.isinf(dof):
        return -0.5 * (value**2 + np.log(2 * np.pi))
    return -(dof + 1) / 2 * np.log1p(value**2 / dof) - special.betaln(dof / 2, 0.5) - 0.5 * np.log(dof)


def student_log_cdf(value: np.ndarray, dof: float) -> np.ndarray:
    return special.log_ndtr(value) if np.isinf(dof) else np.log(special.stdtr(dof, value))


@dataclass(frozen=True)
class Prior:
    """Particles move in the parameters' natural units, where a proposal may fall outside the prior."""

    marginals: Mapping[str, Marginal]
    log_weight: float = field(default=0.0, kw_only=True)  # a factor of the evidence, which the draws lack

    @property
    def names(self) -> tuple[str, ...]:
        """Of the columns of a position and of θ."""
        return tuple(self.marginals)

    def quantiles(self, probability: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [m.ppf(p) for m, p in zip(self.marginals.values(), probability.T, strict=True)]
        )

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Positions (count, parameters) drawn from the prior."""
        return self.sample(count, rng)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """θ (count, parameters) drawn from the prior."""
        return self.quantiles(rng.random((count, len(self.marginals))))

    def log_density(self, position: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        return np.sum([m.logpdf(x) for m, x in zip(self.marginals.values(), position.T, strict=True)], axis=0)

    def theta(self, position: np.ndarray) -> np.ndarray:
        """Positions as parameters in natural units."""
        return position

    def bounded(self) -> np.ndarray:
        """Which parameters all but stop changing far out on both sides, in normal coordinates."""
        steps = np.diff(self.theta(np.tile([[-7.0], [-4.0], [4.0], [7.0]], len(self.names))), axis=0)
        return np.abs(steps[[0, 2]]).max(axis=0) < 0.01 * np.abs(steps[1])

    def allows(self, position: np.ndarray) -> np.ndarray:
        """Which rows meet the constraint, if there is one."""
        return np.ones(len(position), bool)

    def arguments(self, theta: np.ndarray) -> np.ndarray:
        """θ as the simulator takes it."""
        return theta


class NormalisedPrior(Prior):
    """Particles move in coordinates where the prior is a standard normal, and so has no edge."""

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((count, len(self.marginals)))

    def log_density(self, position: np.ndarray) -> np.ndarray:
        return -0.5 * np.einsum("ij,ij->i", position, position)

    def theta(self, position: np.ndarray) -> np.ndarray:
        return self.quantiles(probability(position))


def rejection_sample(
    draw_fn: Callable[[int, np.random.Generator], np.ndarray],
    allows_fn: Callable[[np.ndarray], np.ndarray],
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The first `count` draws that are allowed."""
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < count:
        drawn = draw_fn(max(count, 100) if parts else count, rng)
        parts.append(drawn[allows_fn(drawn)])
    return np.concatenate(parts)[:count]
