"""A polynomial stand-in for a smooth simulator, fitted to a run's own simulations."""

from math import comb
from typing import NamedTuple

import numpy as np

MAX_DEGREE = 3
MAX_TERMS = 300  # beyond this, fitting costs more than the simulations that it saves
POINTS_PER_TERM = 2
RIDGE = 5e-4


def monomials(points: np.ndarray, degree: int) -> np.ndarray:
    """(terms, n): every product of at most `degree` coordinates of the points (n, d)."""
    coordinates, dimensions = np.ascontiguousarray(points.T), points.shape[1]
    terms = np.empty((comb(dimensions + degree, degree), len(points)), points.dtype)
    terms[0], end = 1, 1
    for order in range(degree):
        lower = terms[:end]
        for i, coordinate in enumerate(coordinates):
            # The monomials of this order that use no coordinate before the i-th come last.
            count = comb(dimensions - i + order - 1, order)
            np.multiply(coordinate, lower[-count:], out=terms[end : end + count])
            end += count
    return terms


class Emulator(NamedTuple):
    centre: np.ndarray
    spread: np.ndarray
    degree: int
    coefficients: np.ndarray  # (outputs, terms)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        standard = ((points - self.centre) / self.spread).astype(self.coefficients.dtype)
        return (self.coefficients @ monomials(standard, self.degree)).T


def fit_emulator(points: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Emulator:
    """Weighted least squares, with the highest degree that the points can support."""
    weights = weights / weights.mean()
    affordable = min(MAX_TERMS, len(points) / np.mean(weights**2) / POINTS_PER_TERM)
    dimensions = points.shape[1]
    degree = sum(comb(dimensions + d, d) <= affordable for d in range(1, MAX_DEGREE + 1))
    centre = weights @ points / len(points)
    spread = np.sqrt(weights @ (points - centre) ** 2 / len(points)) + np.finfo(float).tiny
    root = np.sqrt(weights)
    design = monomials((points - centre) / spread, degree) * root
    gram = design @ design.T + RIDGE * len(points) * np.diag(np.arange(len(design)) > 0)
    coefficients = np.linalg.solve(gram, design @ (values * root[:, None]))
    return Emulator(centre, spread, degree, coefficients.T.astype(np.float32))
