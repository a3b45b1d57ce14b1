"""A network from θ to the heads of `density`, which keeps only what the simulations support.

Each head's bias, linear weights and hidden weights have normal priors of their own. Their scales are those
that maximise the evidence (MacKay 1992), so a head that does not vary with θ ends as a constant, or as 0.
"""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.descent import ROWS, Size, Soap, backward, forward
from hpc_abc.samplers.emulation.network import last_layer
from hpc_abc.samplers.likelihood import density
from hpc_abc.samplers.likelihood.density import Values
from hpc_abc.samplers.likelihood.linear import Linear, fit_linear

LAYERS = 2
FIRST_SCALES = 0.15, 0.3, 1.0  # of the priors of the hidden weights, the linear weights and the biases
WARM_UP = 0.2  # of the steps, before any prior's scale changes: the hidden units must first be of use
REVISIONS = 20  # of those scales
THRIFT = 2.5  # times as much as chance explains, a group of weights must explain to be kept
WILDEST = 6.0  # the longest gradient of one row, over the median or 1: rare outcomes must still be heard


class Recipe(NamedTuple):
    width: int
    steps: int
    components: int
    stiffness: float  # the precision of a hidden weight's prior, for each of its layer's inputs
    is_tamed: bool = True  # no row's gradient may be far longer than the median


class Network(NamedTuple):
    layers: list[np.ndarray]
    outputs: int

    def heads(self, x: np.ndarray) -> density.Heads:
        weights, biases = [layer[:-1] for layer in self.layers], [layer[-1] for layer in self.layers]
        return density.heads(last_layer(weights, biases, x.astype(np.float32)), self.outputs)

    def log_density(self, x: np.ndarray, values: Values) -> np.ndarray:
        return density.log_density(self.heads(x), values)

    def log_table(self, x: np.ndarray, values: Values) -> np.ndarray:
        """(n, n) of each row's values, given each row's x."""
        heads = density.Heads(*(np.tile(head, len(x)) for head in self.heads(x)))
        return density.log_density(heads, values.rows(np.repeat(np.arange(len(x)), len(x)))).reshape(
            len(x), -1
        )


def _last_layer(line: Linear, width: int, components: int, rng: np.random.Generator) -> np.ndarray:
    """The linear model, with the components of a mixture set apart in their means and scales."""
    (inputs, outputs), blocks = line.slopes.shape, 1 if components == 1 else components + 1
    last = np.zeros((blocks, density.heads_per_block(outputs), width + inputs + 1))
    heads, scale = density.split(last, outputs), 1 / np.diag(line.whitening)
    heads.mean[0, :, width:] = np.column_stack([line.slopes.T, line.intercept])
    heads.log_scale[0, :, -1] = np.log(scale)
    heads.slopes[0, :, -1] = (line.whitening * scale)[np.tril_indices(outputs, -1)]
    heads.mean[1:, :, -1] = 0.7 * np.linalg.solve(line.whitening, rng.normal(size=(outputs, blocks - 1))).T
    heads.log_scale[1:, :, -1] = np.linspace(-0.8, 0.2, blocks - 1)[:, None]
    return last.reshape(-1, last.shape[-1]).T.astype(np.float32, order="C")


def _revised(
    weights: np.ndarray, scale: np.ndarray, inputs: np.ndarray, information: np.ndarray
) -> np.ndarray:
    """MacKay's update scale² = |w|² ÷ γ for each head, where γ counts the weights that the data determine.

    The curvature for a head is its information times the second moments of its inputs.
    """
    curvature = np.abs(np.linalg.eigvalsh(inputs.T @ inputs / len(inputs)))[:, None] * information * scale**2
    determined = (curvature / (1 + curvature)).sum(axis=0)
    best = np.sqrt((weights**2).sum(axis=0) / (THRIFT * determined + 1e-20))
    return np.maximum(np.clip(best, 0.6 * scale, 1.5 * scale), 1e-6)


def _tamed(error: np.ndarray) -> np.ndarray:
    length = np.sqrt(np.einsum("ij,ij->i", error, error)) + 1e-20
    median = np.sort(length)[len(length) // 2]  # np.median has too much overhead for every step
    return error * np.minimum(1, WILDEST * max(median, 1) / length)[:, None]


def train(x: np.ndarray, values: Values, recipe: Recipe, rng: np.random.Generator) -> Network:
    """From standardised features x (n, inputs)."""
    size, (_, _, components, stiffness, is_tamed) = Size(recipe.width, LAYERS, recipe.steps), recipe
    count, outputs = len(x), len(values.y)
    last = _last_layer(fit_linear(x, values), size.width, components, rng)
    x, layers = x.astype(np.float32), [*size.hidden_layers(x.shape[1], rng), last]
    groups = slice(size.width), slice(size.width, -1), slice(-1, None)
    scale = np.empty_like(last)
    for group, first in zip(groups, FIRST_SCALES, strict=True):
        scale[group] = np.maximum(first, np.sqrt((last[group] ** 2).mean(axis=0)))
    optimisers, information = [Soap(layer) for layer in layers], np.zeros(last.shape[1])
    for step in range(size.steps):
        rows = rng.integers(count, size=ROWS)
        done = forward(layers, x[rows])
        error = density.loss_gradient(density.heads(done.last, outputs), values.rows(rows))
        error = _tamed(error) if is_tamed else error
        information += 0.05 * (count * np.einsum("ij,ij->j", error, error) / ROWS - information)
        gradients, rate = backward(layers, done, error / ROWS), size.rate(step)
        for layer, optimiser, gradient in zip(layers[:-1], optimisers, gradients, strict=False):
            gradient[:-1] += stiffness * (len(layer) - 1) / count * layer[:-1]
            layer -= rate * optimiser.direction(gradient, step)
        # Steps are taken in units of the prior, so a head that was switched off stays quiet.
        last -= rate * scale * optimisers[-1].direction(scale * gradients[-1] + last / scale / count, step)
        if step > WARM_UP * size.steps and step % (size.steps // REVISIONS) == 0:
            inputs = np.column_stack([done.inputs[-1], np.ones(ROWS)])
            for group in groups:
                scale[group] = _revised(last[group], scale[group][0], inputs[:, group], information)
    return Network(layers, outputs)
