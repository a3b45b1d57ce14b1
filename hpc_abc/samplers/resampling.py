"""Importance weights, and turning them into equal ones."""

import numpy as np
from scipy import special


def effective_size(log_weights: np.ndarray) -> float:
    return 1 / np.sum(special.softmax(log_weights) ** 2)


def systematic(log_weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices of `count` equally weighted particles, each copied within one of its expected number."""
    edges = np.cumsum(special.softmax(log_weights))
    # Teeth in (0, last edge] can neither pick a leading zero weight nor run off the end.
    teeth = (np.arange(1, count + 1) - rng.random()) / count * edges[-1]
    return np.searchsorted(edges, teeth)
