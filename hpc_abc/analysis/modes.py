"""The MAP estimate: the mode of a kernel density estimate of the posterior (Dutta et al. 2022, Fig 1)."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hpc_abc.analysis.coordinates import from_coordinates, to_coordinates
from hpc_abc.analysis.simplex import THINNED, nelder_mead

BANDWIDTH = 0.45  # the kernel's spread, as a share of the sample's
MOST_JOINT = 12  # parameters; the estimate over more peaks at each draw, so each is taken alone
FIRST_STEP = 0.05  # scipy's starting simplex for Nelder-Mead, which the published estimates used
CHOSEN, CLIMBED = 0.01, 1e-9  # kernel spreads: where Nelder-Mead ends, and where the last climb does
NEAR = 0.05  # kernel spreads: a longer step of Newton's might cross to another mode
MOST_SHIFTS = 2000
TOGETHER = 1_000_000  # numbers in the samples that are searched at once


class _Density(NamedTuple):
    points: np.ndarray  # (draws, parameters)
    mean: np.ndarray
    whitening: np.ndarray  # (parameters, rank): to coordinates where each kernel is a standard normal
    simplex: np.ndarray  # (rank + 1, rank), to start from

    def centres(self) -> np.ndarray:
        """(rank, draws), about their mean."""
        return self.whitening.T @ (self.points - self.mean).T


def kde_modes(samples: Sequence[np.ndarray], logarithmic: np.ndarray | None = None) -> np.ndarray:
    """For each sample (draws, parameters), the mode that Nelder-Mead reaches from its mean, in natural units.

    The density is that of `scipy.stats.gaussian_kde`, taken in the logarithm of the marked parameters.
    A mode is a weighted mean of the draws, so it lies inside the prior's range.
    """
    if logarithmic is None:
        logarithmic = np.zeros(samples[0].shape[1], bool)
    size = max(TOGETHER // max(draws.size for draws in samples), 1)
    batches = (samples[start : start + size] for start in range(0, len(samples), size))
    return np.concatenate([_modes(batch, logarithmic) for batch in batches])


def _modes(samples: Sequence[np.ndarray], logarithmic: np.ndarray) -> np.ndarray:
    samples = list(map(np.asfortranarray, samples))  # as every sum runs down a column
    points = [to_coordinates(draws, logarithmic) for draws in samples]
    modes, by_rank = np.array([own[0] for own in points]), defaultdict(list)
    densities = {i: _density(own) for i, own in enumerate(points) if (own != own[0]).any()}
    for i, density in densities.items():
        by_rank[density.whitening.shape[1]].append(i)
    for cases in by_rank.values():
        for i, weights in zip(cases, _mode_weights([densities[i] for i in cases]), strict=True):
            modes[i] = weights[: len(points[i])] @ points[i]
    lowest, highest = ([end(draws, axis=0) for draws in samples] for end in (np.min, np.max))
    return np.clip(from_coordinates(modes, logarithmic), lowest, highest)  # against rounding


def most_probable(samples: Sequence[np.ndarray], logarithmic: np.ndarray, discrete: np.ndarray) -> np.ndarray:
    """Each MAP: the commonest values of the discrete parameters, and the mode of the others given those."""
    if len(logarithmic) > MOST_JOINT:
        columns = (slice(i, i + 1) for i in range(len(logarithmic)))
        return np.hstack(
            [most_probable([draws[:, i] for draws in samples], logarithmic[i], discrete[i]) for i in columns]
        )
    if discrete.any():
        samples = [_commonest(draws, discrete) for draws in samples]
    return kde_modes(samples, logarithmic)


def _commonest(draws: np.ndarray, discrete: np.ndarray) -> np.ndarray:
    _, owners = np.unique(draws[:, discrete], axis=0, return_inverse=True)
    return draws[owners == np.bincount(owners).argmax()]


def _density(points: np.ndarray) -> _Density:
    centred = points - (mean := points.mean(axis=0))
    covariance = centred.T @ centred / (len(points) - 1)
    whitening = _whitening(covariance, varies=(points != points[0]).any(axis=0)) / BANDWIDTH
    steps = FIRST_STEP * np.where(mean == 0, np.sqrt(covariance.diagonal()), mean)[:, None] * whitening
    rank = whitening.shape[1]
    return _Density(points, mean, whitening, np.vstack([np.zeros(rank), steps[:rank]]))


def _whitening(covariance: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """A matrix (parameters, rank) that gives the points unit covariance, less directions with no spread."""
    spread = np.where(varies, np.sqrt(covariance.diagonal()), np.inf)
    variances, axes = np.linalg.eigh(covariance / spread / spread[:, None])
    kept = variances > 1e-10 * variances[-1]
    return axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]


def _kernels(terms: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(cases, draws): exp(−|c − x|² / 2) = exp(c·x − |c|² / 2 − |x|² / 2), at each case's point x."""
    factors = np.ones(terms.shape[:2], terms.dtype)
    factors[:, :-2], factors[:, -1] = points, -0.5 * np.vecdot(points, points)
    exponents = (factors[:, None] @ terms)[:, 0]
    return np.exp(exponents, out=exponents)


def _depth(terms: np.ndarray, points: np.ndarray) -> np.ndarray:
    return -_kernels(terms, points).sum(axis=1)


def _mode_weights(densities: Sequence[_Density]) -> np.ndarray:
    """(cases, most draws): each draw's share of the density at the mode."""
    rank, most = densities[0].whitening.shape[1], max(len(density.points) for density in densities)
    terms = np.zeros((len(densities), rank + 2, most))
    terms[:, -2], terms[:, -1] = -1e30, 1  # a shorter sample is filled up with draws of no weight
    for own, centres in zip(terms, map(_Density.centres, densities), strict=True):
        own[:-1, : centres.shape[1]] = np.vstack([centres, -0.5 * (centres**2).sum(axis=0)])
    # In several dimensions this density has many modes. Nelder-Mead only has to choose among them...
    simplex = np.array([density.simplex for density in densities])
    rough = terms.astype(np.float32)
    points = nelder_mead(lambda cases: partial(_depth, rough[cases]), simplex, CHOSEN)
    # ...as `_uphill` climbs the rest of the way in far fewer steps.
    weights, going = np.empty((len(terms), most)), np.arange(len(terms))
    for _ in range(MOST_SHIFTS):
        kernels = _kernels(terms, points)
        weights[going] = kernels = kernels / kernels.sum(axis=1, keepdims=True)
        points = points + (steps := _uphill(terms[:, :-2], kernels, points))
        moves = np.abs(steps).max(axis=1) >= CLIMBED
        if not moves.any():
            break
        if moves.mean() < THINNED:
            going, terms, points = going[moves], terms[moves], points[moves]
    return weights


def _uphill(centres: np.ndarray, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Newton's step on the log density where a mode is near, and elsewhere mean shift, which always climbs.

    The gradient is the centres' weighted mean less the point, and the Hessian their covariance less I.
    """
    mean, identity = centres @ weights[..., None], np.eye(points.shape[1])
    gradient = mean - points[..., None]
    curvature = identity - (centres * weights[:, None]) @ centres.mT + mean * mean.mT
    is_concave = np.linalg.eigvalsh(curvature)[:, :1, None] > 0
    newton = np.linalg.solve(np.where(is_concave, curvature, identity), gradient)
    return np.where(np.abs(newton).max(axis=1, keepdims=True) < NEAR, newton, gradient)[..., 0]
