"""Fits a network by maximum likelihood, in NumPy: importing and compiling a framework would take longer.

The optimiser is SOAP (Vyas et al. 2024): Adam, in the eigenbases of each gradient's two covariances.
"""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.emulation.network import Network, features

ROWS = 256  # in a step
RATE = 0.03  # at the start; it falls in a line to 0
MOMENTUM, MEMORY = 0.9, 0.98  # of the gradient, and of its squares
REFRESH = 40  # steps between new eigenbases
WIDEST_ROTATED = 256  # a wider side of a layer keeps its own basis, as its eigenvectors would take too long
DECAY = 0.02  # of the hidden weights
LEAST_SPREAD = 0.02  # in standard deviations of a value: no error far below this is worth chasing
EXACT = 1e-3  # the least spread, in the same units: a constant would drive its own down without end


class Size(NamedTuple):
    width: int
    layers: int
    steps: int


class _Soap:
    """The optimiser's memory for one layer, whose last row is its bias."""

    def __init__(self, layer: np.ndarray) -> None:
        self.first, self.second = np.zeros_like(layer), np.zeros_like(layer)
        self.rotates_right = layer.shape[1] <= WIDEST_ROTATED
        self.left = np.zeros((len(layer), len(layer)), layer.dtype)
        self.right = np.zeros((layer.shape[1],) * 2 if self.rotates_right else (1, 1), layer.dtype)

    def _refresh(self) -> None:
        self.rows, self.columns = np.linalg.eigh(self.left)[1], np.linalg.eigh(self.right)[1]

    def direction(self, gradient: np.ndarray, step: int) -> np.ndarray:
        self.first += (1 - MOMENTUM) * (gradient - self.first)
        self.left += (1 - MEMORY) * (gradient @ gradient.T - self.left)
        if self.rotates_right:
            self.right += (1 - MEMORY) * (gradient.T @ gradient - self.right)
        if step % REFRESH == 0 or step in (2, 5, 10, 20):
            self._refresh()
        rotated, first = self.rows.T @ gradient, self.rows.T @ self.first
        if self.rotates_right:
            rotated, first = rotated @ self.columns, first @ self.columns
        self.second += (1 - MEMORY) * (rotated * rotated - self.second)
        direction = self.rows @ (first / (np.sqrt(self.second / (1 - MEMORY ** (step + 1))) + 1e-8))
        return direction @ self.columns.T if self.rotates_right else direction


def _loss_gradient(last: np.ndarray, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Of log s + r² ÷ 2s², with r = mean − value. For the mean, s has a floor."""
    mean, log_spread = np.split(last, 2, axis=1)
    residual, variance = (mean - values) * known, np.exp(2 * np.clip(log_spread, -12, 6))
    # Both terms are capped, so that no one value throws the fit.
    surprise = np.minimum((residual * residual + known * EXACT**2) / variance, 25)
    floored = variance + LEAST_SPREAD**2
    pull = np.clip(residual / np.sqrt(floored), -4, 4) / np.sqrt(floored)
    return np.concatenate([pull, 0.25 * (known - surprise)], axis=1) / len(values)


def _gradients(
    layers: list[np.ndarray], x: np.ndarray, values: np.ndarray, known: np.ndarray
) -> list[np.ndarray]:
    """Back-propagation through `network.predict`."""
    inputs, slopes = [x], []
    for layer in layers[:-1]:
        linear = inputs[-1] @ layer[:-1] + layer[-1]
        sigmoid = 0.5 * np.tanh(0.5 * linear) + 0.5
        inputs.append(linear * sigmoid)
        slopes.append(sigmoid + inputs[-1] * (1 - sigmoid))
    inputs[-1] = np.concatenate([inputs[-1], x], axis=1)
    error = _loss_gradient(inputs[-1] @ layers[-1][:-1] + layers[-1][-1], values, known)
    gradients = []
    for depth in reversed(range(len(layers))):
        gradients.append(np.vstack([inputs[depth].T @ error, error.sum(axis=0)]))
        if depth:
            error = error @ layers[depth][: slopes[depth - 1].shape[1]].T * slopes[depth - 1]
    return gradients[::-1]


def _first_layers(
    x: np.ndarray, values: np.ndarray, size: Size, rng: np.random.Generator
) -> list[np.ndarray]:
    """Random hidden layers, beside the linear model that fits best."""
    widths = [x.shape[1], *[size.width] * size.layers]
    hidden = [rng.normal(0, n**-0.5, (n + 1, size.width)) for n in widths[:-1]]
    slopes = np.linalg.lstsq(x, values)[0]
    last = np.zeros((size.width + x.shape[1] + 1, 2 * values.shape[1]))
    last[size.width : -1, : values.shape[1]] = slopes
    last[-1, values.shape[1] :] = np.log((values - x @ slopes).std(axis=0) + EXACT)
    return [layer.astype(np.float32) for layer in (*hidden, last)]


def _descend(x: np.ndarray, values: np.ndarray, size: Size, rng: np.random.Generator) -> list[np.ndarray]:
    """The layers, for standardised features and values."""
    known = np.isfinite(values)
    values = np.where(known, values, 0.0)
    layers = _first_layers(x, values, size, rng)
    x, values, known = (array.astype(np.float32) for array in (x, values, known))
    optimisers = [_Soap(layer) for layer in layers]
    for step in range(size.steps):
        rows = rng.integers(len(x), size=ROWS)
        rate = RATE * min((step + 1) / 20, 1 - step / size.steps)
        gradients = _gradients(layers, x[rows], values[rows], known[rows])
        for layer, optimiser, gradient in zip(layers, optimisers, gradients, strict=True):
            layer -= rate * optimiser.direction(gradient, step)
        for layer in layers[:-1]:
            layer *= 1 - rate * DECAY
    return [layer.astype(float) for layer in layers]


def _standard(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each column's finite values. A constant gets a tiny one."""
    masked = np.ma.masked_invalid(columns)
    centre = masked.mean(axis=0).filled(0.0)
    return centre, np.maximum(masked.std(axis=0).filled(1.0), 1e-12 * np.abs(centre) + 1e-24)


def train(
    position: np.ndarray, values: np.ndarray, bounded: np.ndarray, size: Size, rng: np.random.Generator
) -> Network:
    """From positions (n, inputs) and their values (n, m), of which those that are not finite are left out."""
    x = features(bounded, position)
    (shift, unit), (centre, scale) = _standard(x), _standard(values)
    layers = _descend((x - shift) / unit, (values - centre) / scale, size, rng)
    for layer in (layers[0], layers[-1]):  # these see the features: take their standardisation in
        own = layer[-1 - len(unit) : -1]
        own /= unit[:, None]
        layer[-1] -= shift @ own
    network = Network(bounded, tuple(layer[:-1] for layer in layers), tuple(layer[-1] for layer in layers))
    return network.rescaled(centre, scale)
