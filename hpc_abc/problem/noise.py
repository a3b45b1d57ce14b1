"""Measurement errors that a simulator leaves out."""

from dataclasses import dataclass, replace

import numpy as np

KNOWN = -1


def floored_log(values: np.ndarray, floor: float | None) -> np.ndarray:
    """With no floor, the values as they are."""
    return values if floor is None else np.log(np.maximum(values, floor))


@dataclass(frozen=True)
class Noise:
    """Independent Student-t errors ε on the values or their logs: g(measured) = g(true) + scale · ε."""

    scale: np.ndarray | float  # broadcasts against one simulation; 1 where it is inferred
    dof: float = np.inf
    log_floor: float | None = None  # if set, g is the log, and smaller values count as this
    column: np.ndarray | int = KNOWN  # like `scale`: the column of θ that holds an inferred one

    @property
    def is_inferred(self) -> bool:
        return bool(np.any(self.column != KNOWN))

    def at(self, measured: np.ndarray) -> "Noise":
        """For the marked values alone, in a row."""
        scale, column = (np.broadcast_to(x, measured.shape)[measured] for x in (self.scale, self.column))
        return replace(self, scale=scale, column=column)

    def factors(self, theta: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """(n, *shape): the inferred scales in θ (n, parameters), and 1 for the known ones."""
        column = np.broadcast_to(self.column, shape)
        return np.where(column == KNOWN, 1.0, theta[:, column])

    def given(self, theta: np.ndarray, shape: tuple[int, ...]) -> "Noise":
        """With the scales in θ (n, parameters) as known ones, for values (n, *shape)."""
        if not self.is_inferred:
            return self
        return replace(self, scale=self.scale * self.factors(theta, shape), column=KNOWN)

    def link(self, values: np.ndarray) -> np.ndarray:
        """g(values)"""
        return floored_log(values, self.log_floor)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """g(values) ÷ scale"""
        return self.link(values) / self.scale

    def is_floored(self, values: np.ndarray) -> np.ndarray:
        """Which values say no more than that they are at most the floor."""
        return values <= (self.log_floor or -np.inf)

    def errors(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """ε"""
        return rng.standard_normal(shape) if np.isinf(self.dof) else rng.standard_t(self.dof, shape)

    def measure(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What measurements of these true values would read. Every scale must be known."""
        noisy = (self.transform(values) + self.errors(values.shape, rng)) * self.scale
        return noisy if self.log_floor is None else np.exp(noisy)
