"""Several measurements at one place, such as the wells of one time."""

from collections.abc import Callable

import numpy as np

PoolFn = Callable[[np.ndarray], np.ndarray]  # from (..., repeats, outputs), with NaN for gaps


def occurrence(places: np.ndarray) -> np.ndarray:
    """For each of these ascending places, how many equal ones come before it."""
    return np.arange(len(places)) - np.searchsorted(places, places)


def mean(repeats: np.ndarray) -> np.ndarray:
    counts = (~np.isnan(repeats)).sum(axis=-2)
    return np.nansum(repeats, axis=-2) / np.where(counts > 0, counts, np.nan)


def least(repeats: np.ndarray) -> np.ndarray:
    return np.fmin.reduce(repeats, axis=-2)


def pooled(places: np.ndarray, values: np.ndarray, pool_fn: PoolFn = mean) -> tuple[np.ndarray, np.ndarray]:
    """Each place once, and values (..., places, outputs) at them. Without repeats, both stay as they are."""
    distinct = np.unique(places)
    if len(distinct) == len(places):
        return places, values
    return distinct, np.stack([pool_fn(values[..., places == place, :]) for place in distinct], axis=-2)
