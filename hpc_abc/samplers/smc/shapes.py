"""The shape of a cloud of particles, however thin: a root of its covariance, a mixture, and a metric."""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.mixture import Mixture, fit_mixture

THINNEST = 1e-12  # of a variance, against those of the coordinates
BORROWED = 2  # points' worth of the mean covariance, in each component


class Layer(NamedTuple):
    """Some components of a mixture."""

    components: int  # at most
    each: int  # points that a component needs, for each dimension
    points: int  # in the fit, or more if two components need them
    iterations: int
    share: float = 1.0  # of the weight, when it is laid over the others
    widening: float = 1.0


BULK = Layer(6, 15, 600, 10)
FINE = Layer(32, 4, 2_000, 3, share=0.35, widening=1.2)
WIDE = Layer(1, 15, 600, 1, share=0.08, widening=2.0)


def covariance_root(points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """A Cholesky factor, even if the points are too few or all alike."""
    centred = points - np.average(points, axis=0, weights=weights)
    weights = np.full(len(points), 1 / len(points)) if weights is None else weights
    covariance = (centred.T * weights) @ centred
    rounding = (1e-13 * np.abs(points).max(axis=0)) ** 2 + 1e-100
    return np.linalg.cholesky(covariance + np.diag(THINNEST * np.diag(covariance) + rounding))


def _fitted(points: np.ndarray, layer: Layer, rng: np.random.Generator) -> Mixture:
    """It is fitted in whitened coordinates, where no ridge is thin."""
    each = layer.each * points.shape[1]
    points = points[: max(layer.points, 2 * each)]
    centre, root = points.mean(axis=0), covariance_root(points)
    white = np.linalg.solve(root, (points - centre).T).T
    components = int(np.clip(len(points) // each, 1, layer.components))
    weights, means, factors = fit_mixture(white, components, rng, ridge=1e-9, iterations=layer.iterations)
    # A component with fewer points than dimensions would be flat.
    covariances, counts = factors @ factors.swapaxes(1, 2), len(points) * weights[:, None, None]
    borrowed = BORROWED * np.average(covariances, axis=0, weights=weights)
    factors = np.linalg.cholesky((counts * covariances + borrowed) / (counts + BORROWED))
    return Mixture(weights, centre + means @ root.T, layer.widening * root @ factors)


def covering_mixture(points: np.ndarray, is_intricate: bool, rng: np.random.Generator) -> Mixture:
    """A few components for the bulk, one that spans it all, and for an intricate shape many small ones.

    A chain leaves a thin tail or a small mode by a jump only as often as the mixture proposes it. So the
    small components get more even weights than their points would give them.
    """
    distinct = rng.permutation(points[np.unique(points[:, 0], return_index=True)[1]])
    mixture = _fitted(distinct, BULK, rng)
    for layer in (FINE, WIDE) if is_intricate else (WIDE,):
        weights, means, factors = _fitted(distinct, layer, rng)
        mixture = Mixture(
            np.append((1 - layer.share) * mixture.weights, layer.share * weights**0.5 / np.sum(weights**0.5)),
            np.vstack([mixture.means, means]),
            np.concatenate([mixture.factors, factors]),
        )
    return mixture


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-15 * values[-1]) ** exponent) @ vectors.T


def metric_root(points: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """R, such that a step R · v suits the target: R Rᵀ is the Σ that solves Σ G Σ = C.

    C is the covariance of the points, and G that of the gradients of the log density there. For a Gaussian
    target, Σ is its covariance as soon as the points outnumber the dimensions.
    """
    points, gradients = points - points.mean(axis=0), gradients - gradients.mean(axis=0)
    scale = np.sqrt((points.std(axis=0) + 1e-100) / (gradients.std(axis=0) + 1e-100))
    C, G = (x.T @ x for x in (points / scale, gradients * scale))
    ridge = (THINNEST * np.trace(C) + 1e-100) * np.eye(len(C))
    root = _power(C + ridge, 0.5)
    return scale[:, None] * root @ _power(root @ (G + ridge) @ root, -0.25)
