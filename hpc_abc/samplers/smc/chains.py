"""The particles' paths at temperature 1: whether they have mixed, and the draws that they give."""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.thinning import thinned

MOST_SNAPSHOTS = 48
WARM_UP = 1 / 3  # of the sweeps, which are left out
FLAT = 0.1  # an energy with a smaller spread has nothing to forget
DRIFT = (0.1, 4.0)  # a trend counts if it is over so many standard deviations, and standard errors


class Mixing(NamedTuple):
    """Each is that of the worst parameter."""

    memory: float = 1.0  # the variance between the chains' means, over that of the draws
    mean_error: float = np.inf  # the standard error of a mean, in standard deviations
    spread_error: float = np.inf  # that of a standard deviation, as a share of it
    drift: float = np.inf  # from the first half of the snapshots to the second, over what is allowed

    @property
    def effective(self) -> float:
        """Draws."""
        return self.mean_error**-2

    def is_within(self, limits: "Mixing") -> bool:
        return all(value <= limit for value, limit in zip(self, limits, strict=True))


AMPLE = Mixing(0.25, 0.04, 0.04, 1.0)  # for a run to stop by itself
ENOUGH = Mixing(0.4, 0.08, 0.07, 1.0)  # for one that the budget ends


class Chains(NamedTuple):
    """Snapshots of the particles, every `stride` sweeps."""

    position: np.ndarray  # (snapshots, chains, parameters)
    energy: np.ndarray  # (snapshots, chains)
    key: np.ndarray  # likewise
    sweeps: int = 0
    stride: int = 1

    @classmethod
    def starting(cls, position: np.ndarray, energy: np.ndarray, key: np.ndarray) -> "Chains":
        return cls(position[None], energy[None], key[None])

    def after_sweep(self, position: np.ndarray, energy: np.ndarray, key: np.ndarray) -> "Chains":
        sweeps = self.sweeps + 1
        if sweeps % self.stride:
            return self._replace(sweeps=sweeps)
        thinning = 2 if len(self.key) == MOST_SNAPSHOTS else 1
        pairs = zip(self[:3], (position, energy, key), strict=True)
        position, energy, key = (np.concatenate([old, new[None]])[::thinning] for old, new in pairs)
        return Chains(position, energy, key, sweeps, self.stride * thinning)

    def settled(self) -> "Chains":
        first = min(len(self.key) - 1, 1 + int(WARM_UP * (len(self.key) - 1)))
        return self._replace(position=self.position[first:], energy=self.energy[first:], key=self.key[first:])

    def mixing(self) -> Mixing:
        """The chains are independent, so the scatter of their means gives the Monte Carlo error directly."""
        position, energy, *_ = self.settled()
        snapshots, chains, size = position.shape
        distances = np.abs(position - position.mean(axis=(0, 1)))
        features = np.dstack([position, distances])
        if energy.std() > FLAT:
            features = np.dstack([features, energy])
        spread = features.std(axis=(0, 1))
        if snapshots < 2 or not spread.all():
            return Mixing()
        features = (features - features.mean(axis=(0, 1))) / spread
        # The largest of many noisy variances is too large. This takes off half of what chance could add.
        luck = 1 + np.sqrt(np.log(features.shape[2]) / 2 / chains)
        unmoved = (position[0] == position[-1]).all(axis=1).mean()  # copies that stay put have equal means
        memory = max(1 / snapshots, unmoved, features.mean(axis=0).var(axis=0).max() / luck)
        of_squares = (features[..., :size] ** 2).mean(axis=0).var(axis=0).max() / luck
        change = features[snapshots // 2 :].mean(axis=0) - features[: snapshots // 2].mean(axis=0)
        allowed = np.maximum(DRIFT[0], DRIFT[1] * change.std(axis=0) / np.sqrt(chains))
        drift = np.max(np.abs(change.mean(axis=0)) / allowed)
        return Mixing(memory, np.sqrt(memory / chains), np.sqrt(of_squares / chains) / 2, drift)

    def pooled(self, chains: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(draws, parameters) of some chains, after the warm-up."""
        position = self.settled().position[:, chains]
        return position.reshape(-1, position.shape[2])

    def draws(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Their positions, energies and keys, and the chain of each."""
        position, energy, key, *_ = self.settled()
        by_chain = position.swapaxes(0, 1).reshape(-1, position.shape[2])
        chain, snapshot = np.divmod(thinned(by_chain, count, rng), len(key))
        return position[snapshot, chain], energy[snapshot, chain], key[snapshot, chain], chain
