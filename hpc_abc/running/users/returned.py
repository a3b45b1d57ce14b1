"""From whatever a user's function returns to numbers in the order and shape of the data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.wording import listed


def labels_of(values: Any) -> tuple[str, ...]:
    """The keys of a dict, the index of a Series or the columns of a DataFrame. Mere numbering is none."""
    labels = list(values.keys()) if hasattr(values, "keys") else []
    numbered = labels == list(range(len(labels))) and not isinstance(values, Mapping)
    return () if numbered else tuple(map(str, labels))


def in_order(result: Any, names: Sequence[str], source: str) -> Any:
    """A labelled result as an array whose last axis follows `names`. Any other is left as it is."""
    if not names or not (labels := labels_of(result)):
        return result
    if sorted(labels) != sorted(names):
        raise SimulationError(f"{source} returned {listed(labels)}, but the outputs are {listed(names)}")
    keys = dict(zip(labels, result.keys(), strict=True))
    columns = [result[keys[name]] for name in names]
    if len({np.shape(column) for column in columns}) > 1:
        raise SimulationError(f"{source} returned {listed(labels)} in different shapes")
    stack: Any = np.ma.stack if any(map(np.ma.isMA, columns)) else np.stack
    return stack(columns, axis=-1)


def as_numbers(result: Any, shape: tuple[int, ...], source: str) -> np.ndarray:
    """A result as floats of the wanted shape. Axes of length 1 do not matter; masked values are NaN."""
    if type(result) is np.ndarray and result.shape == shape and result.dtype.kind != "c":
        return result
    if result is None or np.iscomplexobj(result):
        raise SimulationError(f"{source} returned {result!r:.60}, but real numbers are needed")
    if isinstance(result, Mapping):
        raise SimulationError(f"{source} returned a dict, but the data have no names to match: return a list")
    values = np.ma.filled(result.astype(float), np.nan) if np.ma.isMA(result) else np.asarray(result, float)
    if values.shape != shape and values.squeeze().shape != tuple(size for size in shape if size != 1):
        if values.ndim == 0 and not np.isfinite(values):  # a bare NaN is a plain way to say "failed"
            return np.full(shape, np.nan)
        raise SimulationError(f"{source} returned the shape {values.shape}, but the data need {shape}")
    return values.reshape(shape)
