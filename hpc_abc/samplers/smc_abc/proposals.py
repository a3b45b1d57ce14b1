"""Gaussian mixtures that stand in for a posterior, and wider ones to propose from.

The prior is a standard normal throughout.
"""

import numpy as np
from scipy import special

from hpc_abc.samplers.mixture import Mixture, fit_mixture

TAILS = ((0.25, 0.6), (0.03, 0.2), (0, 0.2))  # parts of the power, and their shares of the tails
OVERLAP = 3.0  # neighbouring pieces of an even ridge lie √6 of their joint spread apart
KERNELS = 48
KERNEL_SHARE = 0.7  # at most


def standard_normal(dimensions: int) -> Mixture:
    return Mixture(np.ones(1), np.zeros((1, dimensions)), np.eye(dimensions)[None])


def _covariances(mixture: Mixture) -> np.ndarray:
    return mixture.factors @ mixture.factors.transpose(0, 2, 1)


def _distinct(position: np.ndarray) -> np.ndarray:
    return position[np.unique(position[:, 0], return_index=True)[1]]


def fit_population(position: np.ndarray, most: int, rng: np.random.Generator) -> Mixture:
    """A mixture whose components double in number, up to `most`, as long as Schwarz's criterion improves."""
    points = _distinct(position)  # copies would pass for modes
    (count, dimensions), ridge = points.shape, 1e-6 * points.var(axis=0) + 1e-24
    cost = (dimensions + 1) * (dimensions + 2) / 4 * np.log(count)
    best, record, components = None, -np.inf, 1
    while best is None or components <= min(most, count // (5 * dimensions + 5)):
        mixture = fit_mixture(points, components, rng, ridge=ridge, iterations=1 if components == 1 else 12)
        score = mixture.log_density(points).sum() - cost * components
        if best is not None and score <= record:
            break
        best, record, components = mixture, score, 2 * components
    # A component with few points may be far too thin, so it borrows from the others.
    borrowed = np.minimum(1, (dimensions + 1) / (best.weights * count))[:, None, None] ** 2
    covariances = _covariances(best)
    covariances += borrowed * np.tensordot(best.weights, covariances, 1)
    return best._replace(factors=np.linalg.cholesky(covariances))


def flatten(posterior: Mixture, power: float) -> Mixture:
    """Prior × likelihood^power, component by component. The power ½ makes the most of a simulation."""
    roots = np.linalg.inv(posterior.factors)
    precisions = power * roots.transpose(0, 2, 1) @ roots
    covariances = np.linalg.inv(precisions + (1 - power) * np.eye(roots.shape[1]))
    # As a shift from the old means, which stays accurate however narrow a component is.
    shifts = -(1 - power) * np.einsum("kij,kj->ki", covariances, posterior.means)
    means, factors = posterior.means + shifts, np.linalg.cholesky(covariances)
    squares = (np.einsum("kij,kj->ki", roots, shifts) ** 2).sum(axis=1)
    log_peaks = np.log(posterior.weights) + np.linalg.slogdet(roots)[1] - squares / 2
    log_masses = power * log_peaks - (1 - power) * (means**2).sum(axis=1) / 2 + np.linalg.slogdet(factors)[1]
    return Mixture(np.maximum(special.softmax(log_masses), 1e-12), means, factors)


def with_tails(posterior: Mixture, power: float, tails: float) -> Mixture:
    """The posterior flattened to `power`, and ever flatter down to the prior, in case its tails are heavy."""
    if not power:
        return standard_normal(posterior.means.shape[1])
    core = flatten(posterior, power)
    layers = [core._replace(weights=(1 - tails) * core.weights)]
    for part, share in TAILS:
        layers.append(flatten(posterior, part * power)._replace(weights=tails * share * core.weights))
    return Mixture(*map(np.concatenate, zip(*layers, strict=True)))


def with_kernels(mixture: Mixture, position: np.ndarray, rng: np.random.Generator) -> Mixture:
    """With a narrow component at each of some particles, for the shapes that a few Gaussians cannot follow.

    Each is the mixture's own there, shrunk to the distance between neighbours. In many dimensions that is no
    narrower, so they get next to no share.
    """
    points = rng.permutation(_distinct(position))
    centres = points[:KERNELS]
    factors = mixture.factors[mixture.memberships(centres)[0].argmax(axis=0)]
    white = np.linalg.solve(factors, points.T - centres[:, :, None])
    to_neighbour = np.sort((white**2).sum(axis=1), axis=1)[:, :2].max(axis=1)  # squared; the first is itself
    width = np.clip(np.sqrt(np.median(to_neighbour) / points.shape[1]), 0.05, 0.95)
    share = KERNEL_SHARE * (1 - width)
    kernels = Mixture(np.full(len(centres), share / len(centres)), centres, width * factors)
    rest = mixture._replace(weights=(1 - share) * mixture.weights)
    return Mixture(*map(np.concatenate, zip(rest, kernels, strict=True)))


def modes(mixture: Mixture) -> tuple[np.ndarray, Mixture]:
    """The mode that each component is part of, by their overlaps, and one Gaussian for each mode."""
    (weights, means, _), covariances = mixture, _covariances(mixture)
    gaps = means[:, None] - means
    squares = (gaps * np.linalg.solve(covariances[:, None] + covariances, gaps[..., None])[..., 0]).sum(-1)
    linked = np.linalg.matrix_power(squares < OVERLAP**2, len(weights))
    labels = np.unique(linked.argmax(axis=1), return_inverse=True)[1]
    masses = np.eye(labels.max() + 1)[labels].T * weights
    shares = masses / masses.sum(axis=1, keepdims=True)
    offsets = means - (shares @ means)[labels]
    merged = np.tensordot(shares, covariances + offsets[:, :, None] * offsets[:, None, :], 1)
    return labels, Mixture(masses.sum(axis=1), shares @ means, np.linalg.cholesky(merged))
