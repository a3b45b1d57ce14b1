"""One type for every learned summary: plain arrays, so that a store holds it without pickle."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np


class Features(NamedTuple):
    """Picks values, compresses them, expands them to a polynomial and standardises its terms."""

    columns: np.ndarray  # (values,) which columns of the input are used
    knees: np.ndarray  # (values,) for asinh(x / knee), a logarithm that accepts 0; empty for no compression
    powers: int  # 1 for no expansion
    mean: np.ndarray  # (terms,)
    scale: np.ndarray  # (terms,)


class Summary(NamedTuple):
    features: Features
    layers: dict[str, np.ndarray]  # dense: weights0 (terms, width), bias0 (width,), weights1, ...


class Trained(NamedTuple):
    summary: Summary
    notes: tuple[str, ...]  # for the user: what was dropped, and how well the fit went


class Learned(NamedTuple):
    """A trained summary as a result holds it."""

    summary: Summary
    notes: tuple[str, ...]
    places: np.ndarray  # on the model's axis, such as the times that all cases shared; empty if it uses none

    def arrays(self) -> dict[str, np.ndarray]:
        return self.summary.features._asdict() | self.summary.layers | {"times": self.places}

    def equals(self, other: "Learned") -> bool:
        ours, theirs = self.arrays(), other.arrays()
        return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)


def apply(summary: Summary, x: np.ndarray) -> np.ndarray:
    """(n, inputs) -> (n, summaries). A row is NaN if a value that it needs is missing or infinite."""
    with np.errstate(invalid="ignore", over="ignore"):
        terms = standardised(summary.features, x)
        # One product for each row: BLAS rounds a row differently in batches of different sizes.
        result = forward(summary.layers, np.ascontiguousarray(terms)[:, None, :], np)[:, 0, :]
    return np.where(np.isfinite(terms).all(axis=1, keepdims=True), result, np.nan)


def standardised(features: Features, x: np.ndarray) -> np.ndarray:
    values = np.asarray(x, float)[:, features.columns]
    if features.knees.size:
        values = np.arcsinh(values / features.knees)
    return (expand(values, features.powers) - features.mean) / features.scale


def expand(values: np.ndarray, powers: int) -> np.ndarray:
    """The values, their squares and so on up to `powers`, then the products x_i·x_j for i < j."""
    if powers == 1:
        return values
    terms = [values]
    for _ in range(powers - 1):
        terms.append(terms[-1] * values)
    first, second = np.triu_indices(values.shape[1], 1)
    return np.hstack([*terms, values[:, first] * values[:, second]])


def forward(layers: Mapping[str, Any], x: Any, numpy: ModuleType) -> Any:
    """Dense layers with tanh between them. Training passes `jax.numpy`."""
    for i in range(len(layers) // 2):
        x = (numpy.tanh(x) if i else x) @ layers[f"weights{i}"] + layers[f"bias{i}"]
    return x
