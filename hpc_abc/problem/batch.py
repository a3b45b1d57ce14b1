"""What a sampler asks to have simulated, and the keys that make all randomness reproducible."""

import hashlib
import json
from typing import NamedTuple

import numpy as np


class Batch(NamedTuple):
    """Simulations that can run in any order, on any rank."""

    theta: np.ndarray  # (n, parameters)
    keys: np.ndarray  # (n,) uint64: a simulation's randomness is a function of its key alone
    phase: str = ""  # lets a job simulate differently for different purposes

    def rows(self, index: slice | np.ndarray) -> "Batch":
        return Batch(self.theta[index], self.keys[index], self.phase)


def generator(*labels: int | str) -> np.random.Generator:
    """The random stream named by the labels, for example (seed, donor, "move", sweep)."""
    digest = hashlib.blake2b(json.dumps(labels).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))


def simulation_keys(count: int, *labels: int | str) -> np.ndarray:
    """One key for each of `count` particles. A particle's key does not depend on `count`."""
    return generator("keys", *labels).bit_generator.random_raw(count)
