"""Trains small networks in NumPy: importing and compiling a framework would take longer than the training.

The last row of each layer is its bias. The optimiser is SOAP (Vyas et al. 2024): Adam, in the eigenbases of
each gradient's two covariances.
"""

from typing import NamedTuple

import numpy as np

ROWS = 256  # in a step
RATE = 0.03  # at the start; it falls in a line to 0
MOMENTUM, MEMORY = 0.9, 0.98  # of the gradient, and of its squares
REFRESH = 40  # steps between new eigenbases
WIDEST_ROTATED = 256  # a wider side of a layer keeps its own basis, as its eigenvectors would take too long


class Size(NamedTuple):
    width: int
    layers: int
    steps: int

    def rate(self, step: int) -> float:
        return RATE * min((step + 1) / 20, 1 - step / self.steps)

    def hidden_layers(self, inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        widths = [inputs, *[self.width] * self.layers]
        return [rng.normal(0, n**-0.5, (n + 1, self.width)).astype(np.float32) for n in widths[:-1]]


class Soap:
    """The optimiser's memory for one layer."""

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


class Pass(NamedTuple):
    """A forward pass through `emulation.network.last_layer`, with what back-propagation needs."""

    inputs: list[np.ndarray]  # of each layer
    slopes: list[np.ndarray]  # of each SiLU
    last: np.ndarray


def forward(layers: list[np.ndarray], x: np.ndarray) -> Pass:
    inputs, slopes = [x], []
    for layer in layers[:-1]:
        linear = inputs[-1] @ layer[:-1] + layer[-1]
        sigmoid = 0.5 * np.tanh(0.5 * linear) + 0.5
        inputs.append(linear * sigmoid)
        slopes.append(sigmoid + inputs[-1] * (1 - sigmoid))
    inputs[-1] = np.concatenate([inputs[-1], x], axis=1)
    return Pass(inputs, slopes, inputs[-1] @ layers[-1][:-1] + layers[-1][-1])


def backward(layers: list[np.ndarray], done: Pass, error: np.ndarray) -> list[np.ndarray]:
    """The gradient of a loss in each layer, from its gradient `error` in the last layer's values."""
    gradients = []
    for depth in reversed(range(len(layers))):
        gradients.append(np.concatenate([done.inputs[depth].T @ error, error.sum(axis=0, keepdims=True)]))
        if depth:
            slopes = done.slopes[depth - 1]
            error = error @ layers[depth][: slopes.shape[1]].T * slopes
    return gradients[::-1]
