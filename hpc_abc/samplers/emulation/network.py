"""The emulator's network. Its forward pass is one pure function, for NumPy and for JAX."""

from typing import Any, NamedTuple

import numpy as np

LOG_SPREAD_LIMIT = 40.0  # so that nothing overflows far from where the network was trained


class Network(NamedTuple):
    """With x the features of a position: h ← SiLU(h W + b) in each layer, then [h, x] W + b.

    The last layer gives the means of m values, then the logs of their spreads.
    """

    bounded: np.ndarray  # (inputs,) whether the input's prior has two edges
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    def _with_last(self, weights: np.ndarray, bias: np.ndarray) -> "Network":
        return Network(self.bounded, (*self.weights[:-1], weights), (*self.biases[:-1], bias))

    def of(self, chosen: np.ndarray) -> "Network":
        """For the values that a mask marks, or that indices name."""
        both = np.arange(len(self.biases[-1])).reshape(2, -1)[:, chosen].ravel()
        return self._with_last(self.weights[-1][:, both], self.biases[-1][both])

    def combined(self, matrix: np.ndarray) -> "Network":
        """For other values, which are weighted means (m, others) of these, such as interpolations."""
        both = np.kron(np.eye(2), matrix)
        return self._with_last(self.weights[-1] @ both, self.biases[-1] @ both)

    def rescaled(self, centre: np.ndarray, scale: np.ndarray) -> "Network":
        """For the values centre + scale · value."""
        factor, shift = np.append(scale, np.ones_like(scale)), np.append(centre, np.log(scale))
        return self._with_last(self.weights[-1] * factor, self.biases[-1] * factor + shift)

    def widened(self, factor: float) -> "Network":
        """With every spread multiplied."""
        shift = np.repeat([0, np.log(factor)], len(self.biases[-1]) // 2)
        return self._with_last(self.weights[-1], self.biases[-1] + shift)

    def astype(self, kind: type) -> "Network":
        return Network(
            self.bounded,
            tuple(x.astype(kind) for x in self.weights),
            tuple(x.astype(kind) for x in self.biases),
        )


def features(bounded: Any, position: Any, xp: Any = np) -> Any:
    """Between two edges the simulator is smoothest in the prior's quantile 2 Φ(z) − 1, here within 0.001."""
    return xp.where(bounded, xp.tanh(0.7979 * position * (1 + 0.044715 * position * position)), position)


def silu(x: Any, xp: Any = np) -> Any:
    """x · sigmoid(x), through tanh, which cannot overflow."""
    half = 0.5 * x
    return half * xp.tanh(half) + half


def last_layer(weights: Any, biases: Any, x: Any, xp: Any = np) -> Any:
    """The values of the last layer, which sees the features x beside the hidden units."""
    hidden = x
    for layer, bias in zip(weights[:-1], biases[:-1], strict=True):
        hidden = silu(hidden @ layer + bias, xp)
    return xp.concatenate([hidden, x], axis=-1) @ weights[-1] + biases[-1]


def predict(network: Network, position: Any, xp: Any = np) -> tuple[Any, Any]:
    """The mean and the spread (..., m) of each value, at positions (..., inputs) in normal coordinates.

    Both are of g(value), where g is the log if the errors are on logs. The spread holds the simulator's own
    scatter and the emulator's error. `xp` is numpy or jax.numpy.
    """
    last = last_layer(network.weights, network.biases, features(network.bounded, position, xp), xp)
    values = last.shape[-1] // 2
    mean, log_spread = last[..., :values], last[..., values:]
    return mean, xp.exp(xp.clip(log_spread, -LOG_SPREAD_LIMIT, LOG_SPREAD_LIMIT))
