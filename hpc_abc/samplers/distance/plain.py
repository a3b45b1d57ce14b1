"""Finds out whether a distance compares value with value, as a weighted norm does.

Such a distance never rises when one value comes closer to the data's. It is then 0 only where each value that
it sees equals the data's, so those values can be learned from as they are.
"""

import numpy as np

from hpc_abc.samplers.interface import Measure

CALLS, WALKS = 20_000, (10, 200)  # for the walks' steps; and their fewest and most
ROUNDING = 1e-9  # of the distance


def _changes(measure: Measure, start: np.ndarray, end: np.ndarray, order: np.ndarray) -> np.ndarray:
    """(values, components) relative changes of the distance, as the values go to `end` one by one."""
    has_moved = np.argsort(order) < np.arange(len(order) + 1)[:, None]
    distances = measure.distance_fn(np.where(has_moved, end, start), measure.values)
    return (np.diff(distances, axis=0) / (distances.max(axis=0) + 1e-300))[np.argsort(order)]


def seen_values(measure: Measure, values: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """A mask of the values that it sees, from simulations (n, values). None if it is of another kind."""
    data, width = measure.values, len(measure.values)
    seen, overlooked = np.zeros(width, bool), np.zeros(width, bool)
    for start, other in rng.choice(values, (int(np.clip(CALLS / (3 * width), *WALKS)), 2)):
        # Only values that were simulated are passed, since the distance may need counts, say.
        between, order = np.median([start, other, data], axis=0), rng.permutation(width)
        changes = np.hstack(
            [_changes(measure, start, between, order), _changes(measure, between, data, order)]
        )
        if not (changes <= ROUNDING).all():
            return None
        alone = measure.distance_fn(np.where(np.eye(width, dtype=bool), start, data), data).any(axis=1)
        seen |= alone | (changes < -ROUNDING).any(axis=1)
        overlooked |= ~alone & (start != data)
    return seen if seen.any() and not (seen & overlooked).any() else None
