"""Moments that are pooled along a series: a few features that show the spread and the correlations of
outputs too many for each pair to have a feature of its own.

A layout (rows, series) holds the index of each output, or −1 where the data have a gap.
"""

import numpy as np

MOST_SERIES = 5  # a table whose every side is longer counts as one series
LAGS = 8  # for one series; several share them
NO_LAYOUT = np.empty((0, 0), int)


def narrowed(measured: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The mask of those measured values that `kept` (values,) marks."""
    mask = measured.copy()
    mask[measured] = kept
    return mask


def table_layout(measured: np.ndarray) -> np.ndarray:
    """From a mask in the shape of the data. The series run along its longest axis."""
    index = np.atleast_1d(np.where(measured, np.cumsum(measured).reshape(measured.shape) - 1, -1))
    rows = max(index.shape)
    if index.size > MOST_SERIES * rows:
        return index.reshape(-1, 1)
    return np.moveaxis(index, index.shape.index(rows), 0).reshape(rows, -1)


def pooled_moments(values: np.ndarray, layout: np.ndarray, most_lags: int = LAGS) -> np.ndarray:
    """(n, moments) from values (n, outputs): the sums of each series, and of their lagged products."""
    if not layout.size:
        return values[:, :0]
    (rows, series), table = layout.shape, values[:, layout] * (layout >= 0)
    lags = range(min(most_lags // series + 1, rows))
    products = [table[:, lag:].transpose(0, 2, 1) @ table[:, : rows - lag] for lag in lags]
    products[0] = products[0][:, *np.triu_indices(series)]
    return np.hstack([table.sum(axis=1), *(product.reshape(len(values), -1) for product in products)])
