"""The MAP estimate: the mode of a kernel density estimate of the posterior (Dutta et al. 2022, Fig 1)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hpc_abc.analysis.simplex import THINNED, nelder_mead

BANDWIDTH = 0.45  # the kernel's spread, as a share of the sample's
MOST_JOINT = 12  # parameters; the estimate over more peaks at each draw, so each is taken alone
FIRST_STEP = 0.05  # scipy's starting simplex for Nelder-Mead, which the published estimates used
CHOSEN, CLIMBED = 0.01, 1e-9  # kernel spreads: where Nelder-Mead ends, and where mean shift does
MOST_SHIFTS = 2000
TOGETHER = 2_000_000  # numbers in the samples that are searched at once


class _Density(NamedTuple):
    """A sample about its mean, in coordinates where each kernel is a standard normal."""

    centres: np.ndarray  # (rank, draws)
    simplex: np.ndarray  # (rank + 1, rank), to start from


def to_coordinates(values: np.ndarray, logarithmic: np.ndarray | None) -> np.ndarray:
    """A copy of values (..., parameters) with the logarithm taken of the marked parameters."""
    coordinates = np.array(values, dtype=float)
    if logarithmic is not None:
        np.log(coordinates, out=coordinates, where=np.asarray(logarithmic))
    return coordinates


def kde_modes(samples: Sequence[np.ndarray], logarithmic: np.ndarray | None = None) -> np.ndarray:
    """For each sample (draws, parameters), the mode that Nelder-Mead reaches from its mean, in natural units.

    The density is that of `scipy.stats.gaussian_kde`, taken in the logarithm of the marked parameters.
    A mode is a weighted mean of the draws, so it lies inside the prior's range.
    """
    samples = list(map(np.asfortranarray, samples))  # as every sum runs down a column
    points = [to_coordinates(draws, logarithmic) for draws in samples]
    modes = np.array([own[0] for own in points])
    densities = {i: _density(own) for i, own in enumerate(points) if (own != own[0]).any()}
    for cases in _batches(densities):
        for i, weights in zip(cases, _mode_weights([densities[i] for i in cases]), strict=True):
            modes[i] = weights[: len(points[i])] @ points[i]
    if logarithmic is not None:
        np.exp(modes, out=modes, where=np.asarray(logarithmic))
    lowest, highest = ([end(draws, axis=0) for draws in samples] for end in (np.min, np.max))
    return np.clip(modes, lowest, highest)  # against rounding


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
    mean, whitening = points.mean(axis=0), _whitening(points) / BANDWIDTH
    steps = FIRST_STEP * np.where(mean == 0, points.std(axis=0), mean)[:, None] * whitening
    rank = whitening.shape[1]
    return _Density(whitening.T @ (points - mean).T, np.vstack([np.zeros(rank), steps[:rank]]))


def _whitening(points: np.ndarray) -> np.ndarray:
    """A matrix (parameters, rank) that gives the points unit covariance, less directions with no spread."""
    spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), np.inf)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points / spread, rowvar=False)))
    kept = variances > 1e-10 * variances[-1]
    return axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]


def _batches(densities: dict[int, _Density]) -> Iterator[list[int]]:
    """Of those with the same rank."""
    by_rank = defaultdict(list)
    for case, density in densities.items():
        by_rank[len(density.centres)].append(case)
    for cases in by_rank.values():
        size = max(TOGETHER // max(densities[case].centres.size for case in cases), 1)
        yield from (cases[start : start + size] for start in range(0, len(cases), size))


def _kernels(terms: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(cases, draws): exp(−|c − x|² / 2) = exp(c·x − |c|² / 2 − |x|² / 2), at each case's point x."""
    factors = np.column_stack([points, np.ones(len(points)), -0.5 * (points**2).sum(axis=1)])
    return np.exp((factors.astype(terms.dtype)[:, None] @ terms)[:, 0])


def _depth(terms: np.ndarray, points: np.ndarray) -> np.ndarray:
    return -_kernels(terms, points).sum(axis=1)


def _mode_weights(densities: Sequence[_Density]) -> np.ndarray:
    """(cases, most draws): each draw's share of the density at the mode."""
    rank, most = np.max([density.centres.shape for density in densities], axis=0)
    terms = np.zeros((len(densities), rank + 2, most))
    terms[:, -2], terms[:, -1] = -1e30, 1  # a shorter sample is filled up with draws of no weight
    for own, (centres, _) in zip(terms, densities, strict=True):
        own[:-1, : centres.shape[1]] = np.vstack([centres, -0.5 * (centres**2).sum(axis=0)])
    # In several dimensions this density has many modes. Nelder-Mead only has to choose among them...
    simplex = np.array([density.simplex for density in densities])
    rough = terms.astype(np.float32)
    points = nelder_mead(lambda cases: partial(_depth, rough[cases]), simplex, CHOSEN)
    # ...as mean shift climbs the rest of the way in far fewer steps.
    weights, going = np.empty((len(terms), most)), np.arange(len(terms))
    for _ in range(MOST_SHIFTS):
        kernels = _kernels(terms, points)
        weights[going] = kernels = kernels / kernels.sum(axis=1, keepdims=True)
        points, previous = (terms[:, :-2] @ kernels[..., None])[..., 0], points
        moves = np.abs(points - previous).max(axis=1) >= CLIMBED
        if not moves.any():
            break
        if moves.mean() < THINNED:
            going, terms, points = going[moves], terms[moves], points[moves]
    return weights
