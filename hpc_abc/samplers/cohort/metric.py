"""Preconditioners for the rows of a position, from the draws and gradients of any chains."""

from typing import NamedTuple

import numpy as np

KEPT_WEIGHT = 3.0  # draws that the last preconditioner counts as


class Moments(NamedTuple):
    """Sums over draws, for rows of d coordinates."""

    draws: int
    total: np.ndarray  # (rows, d)
    products: np.ndarray  # (rows, d, d)
    gradient_products: np.ndarray  # likewise

    @classmethod
    def of(cls, positions: np.ndarray, gradients: np.ndarray) -> "Moments":
        """Both are (draws, rows, d)."""
        x, gradient = (rows.swapaxes(0, 1).astype(float) for rows in (positions, gradients))
        return cls(len(positions), x.sum(axis=1), x.mT @ x, gradient.mT @ gradient)


def pooled(*parts: Moments) -> Moments:
    return Moments._make(map(sum, zip(*parts, strict=True)))


def _power(matrices: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return vectors * values[..., None, :] ** exponent @ vectors.mT


def improved(root: np.ndarray, moments: Moments) -> np.ndarray:
    """For x = root · u: the metric M with M Cov(∇) M = Cov(u), which is least in Fisher's divergence.

    Gradients show the scales long before the draws have covered them (Seyboldt et al., nutpie).
    """
    inverse, kept = np.linalg.inv(root), KEPT_WEIGHT * np.eye(root.shape[-1])
    centred = moments.products - moments.total[..., None] * moments.total[:, None] / moments.draws
    of_draws, of_gradients = inverse @ centred @ inverse.mT + kept, root.mT @ moments.gradient_products @ root
    half, inverse_half = (_power(of_gradients + kept, exponent) for exponent in (0.5, -0.5))
    return root @ _power(inverse_half @ _power(half @ of_draws @ half, 0.5) @ inverse_half, 0.5)
