"""A Gaussian mixture that is fitted in milliseconds, as a proposal is refitted at every sweep."""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.interface import Arrays


class Mixture(NamedTuple):
    weights: np.ndarray  # (k,)
    means: np.ndarray  # (k, d)
    factors: np.ndarray  # (k, d, d) Cholesky factors of the covariances

    @classmethod
    def among(cls, arrays: Arrays) -> "Mixture":
        """The one whose `_asdict()` was put among the arrays."""
        return cls(*(arrays[name] for name in cls._fields))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        component = rng.choice(len(self.weights), count, p=self.weights)
        points = rng.standard_normal((count, self.means.shape[1]))
        for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            rows = np.flatnonzero(component == k)
            points[rows] = mean + points.take(rows, axis=0) @ factor.T
        return points

    def memberships(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each component's share (k, n) of each point, and the points' log densities."""
        white = np.linalg.inv(self.factors) @ _centred(points, self.means)
        log_volumes = np.log(np.diagonal(self.factors, axis1=1, axis2=2) * np.sqrt(2 * np.pi)).sum(axis=1)
        joint = (np.log(self.weights) - log_volumes)[:, None] - 0.5 * np.einsum("kdn,kdn->kn", white, white)
        peak = joint.max(axis=0)
        shares = np.exp(joint - peak)
        total = shares.sum(axis=0)
        return shares / total, peak + np.log(total)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self.memberships(points)[1]


def _centred(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(k, d, n), with the points along the last axis in memory too, as NumPy is slow on short rows."""
    return np.ascontiguousarray(points.T) - means[:, :, None]


def supported_components(points: np.ndarray) -> int:
    """For a proposal: three, or as many as the points (n, d) can support."""
    return max(1, min(3, len(points) // (10 * points.shape[1])))


def _maximise(points: np.ndarray, shares: np.ndarray, ridge: np.ndarray) -> Mixture:
    mass = shares.sum(axis=1) + 1e-10
    means = shares @ points / mass[:, None]
    centred = _centred(points, means)
    covariances = (centred * shares[:, None, :]) @ centred.transpose(0, 2, 1) / mass[:, None, None]
    return Mixture(mass / mass.sum(), means, np.linalg.cholesky(covariances + np.diag(ridge)))


def _first_shares(points: np.ndarray, components: int, rng: np.random.Generator) -> np.ndarray:
    """Give each point to the nearest of some centres that k-means++ spreads over the modes."""
    scaled = np.asfortranarray(points)
    scaled = scaled / (scaled.std(axis=0) + np.finfo(float).tiny)
    squares, odds = [], np.ones(len(points))
    for _ in range(components):
        centre = scaled[rng.choice(len(points), p=odds / odds.sum())]
        squares.append(((scaled - centre) ** 2).sum(axis=1))
        odds = np.min(squares, axis=0) + 1e-12
    return np.eye(components)[np.argmin(squares, axis=0)].T


def fit_mixture(
    points: np.ndarray,
    components: int,
    rng: np.random.Generator,
    *,
    ridge: np.ndarray | float,
    iterations: int = 20,
    starts: int = 1,
) -> Mixture:
    """Expectation-maximisation, best of `starts`. `ridge` is added to each covariance's diagonal."""
    diagonal = np.broadcast_to(ridge, points.shape[1])

    def fit_once() -> tuple[float, Mixture]:
        shares, score = _first_shares(points, components, rng), -np.inf
        for _ in range(iterations):
            mixture = _maximise(points, shares, diagonal)
            shares, log_density = mixture.memberships(points)
            previous, score = score, log_density.mean()
            if abs(score - previous) < 1e-3:
                break
        return score, mixture

    return max((fit_once() for _ in range(starts)), key=lambda fit: fit[0])[1]
