"""Logarithmic parameters are estimated and compared in their logs, and reported in natural units."""

import numpy as np


def to_coordinates(values: np.ndarray, logarithmic: np.ndarray) -> np.ndarray:
    """A copy of values (..., parameters) with the logarithm taken of the marked parameters."""
    coordinates = np.array(values, dtype=float)
    return np.log(coordinates, out=coordinates, where=logarithmic)


def from_coordinates(coordinates: np.ndarray, logarithmic: np.ndarray) -> np.ndarray:
    """Undoes `to_coordinates`."""
    values = np.array(coordinates)
    return np.exp(values, out=values, where=logarithmic)
