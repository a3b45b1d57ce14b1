"""Fits an emulator's network by maximum likelihood."""

import numpy as np

from hpc_abc.samplers.descent import ROWS, Size, Soap, backward, forward
from hpc_abc.samplers.emulation.network import Network, features

DECAY = 0.02  # of the hidden weights
LEAST_SPREAD = 0.02  # in standard deviations of a value: no error far below this is worth chasing
EXACT = 1e-3  # the least spread, in the same units: a constant would drive its own down without end


def _loss_gradient(last: np.ndarray, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Of log s + r² ÷ 2s², with r = mean − value. For the mean, s has a floor."""
    mean, log_spread = np.split(last, 2, axis=1)
    residual, variance = (mean - values) * known, np.exp(2 * np.clip(log_spread, -12, 6))
    # Both terms are capped, so that no one value throws the fit.
    surprise = np.minimum((residual * residual + known * EXACT**2) / variance, 25)
    floored = variance + LEAST_SPREAD**2
    pull = np.clip(residual / np.sqrt(floored), -4, 4) / np.sqrt(floored)
    return np.concatenate([pull, 0.25 * (known - surprise)], axis=1) / len(values)


def _first_layers(
    x: np.ndarray, values: np.ndarray, size: Size, rng: np.random.Generator
) -> list[np.ndarray]:
    """Random hidden layers, beside the linear model that fits best."""
    hidden = size.hidden_layers(x.shape[1], rng)
    slopes = np.linalg.lstsq(x, values)[0]
    last = np.zeros((size.width + x.shape[1] + 1, 2 * values.shape[1]))
    last[size.width : -1, : values.shape[1]] = slopes
    last[-1, values.shape[1] :] = np.log((values - x @ slopes).std(axis=0) + EXACT)
    return [*hidden, last.astype(np.float32)]


def _descend(x: np.ndarray, values: np.ndarray, size: Size, rng: np.random.Generator) -> list[np.ndarray]:
    """The layers, for standardised features and values."""
    known = np.isfinite(values)
    values = np.where(known, values, 0.0)
    layers = _first_layers(x, values, size, rng)
    x, values, known = (array.astype(np.float32) for array in (x, values, known))
    optimisers = [Soap(layer) for layer in layers]
    for step in range(size.steps):
        rows = rng.integers(len(x), size=ROWS)
        rate, done = size.rate(step), forward(layers, x[rows])
        gradients = backward(layers, done, _loss_gradient(done.last, values[rows], known[rows]))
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
