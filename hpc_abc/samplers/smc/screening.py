"""Reversible chains on the surrogate's target, π̃ ∝ prior · exp(−β ũ). They cost no simulation."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from hpc_abc.samplers.metropolis import log_uniform
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc.surrogate import Polynomial, Surrogate

MOST_LEAPS = 40  # in a trajectory, which then ends early
QUARTER_TURN = np.pi / 2  # the time in which a Gaussian target forgets a trajectory's start
JITTER = (0.6, 1.3)  # of each particle's step: the small ones enter a funnel's neck


@dataclass
class Walkers:
    """Particles on their way from one simulation to the next."""

    surrogate: Surrogate
    polynomial: Polynomial
    beta: float
    position: np.ndarray
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.density, _ = self._judged(self.position)

    def _judged(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """log π̃, and which rows break the constraint."""
        energy, log_prior = self.surrogate(self.polynomial, position), np.zeros(len(position))
        finite = np.isfinite(energy) & np.isfinite(position).all(axis=1)
        log_prior[finite] = self.surrogate.prior.log_density(position[finite])
        return np.where(finite, log_prior - self.beta * energy, -np.inf), log_prior == -np.inf

    def gradient(self, position: np.ndarray) -> np.ndarray:
        return -position - self.beta * self.surrogate.gradient(self.polynomial, position)

    def _test(self, proposed: np.ndarray, log_hastings: np.ndarray) -> float:
        """Metropolis-Hastings. Returns the acceptance, apart from proposals that break the constraint."""
        density, is_forbidden = self._judged(proposed)
        accepted = density - self.density + log_hastings > log_uniform(len(proposed), self.rng)
        self.position = np.where(accepted[:, None], proposed, self.position)
        self.density = np.where(accepted, density, self.density)
        return float(np.mean(accepted | is_forbidden))

    def jump(self, mixture: Mixture) -> float:
        proposed = mixture.draw(len(self.position), self.rng)
        return self._test(proposed, mixture.log_density(self.position) - mixture.log_density(proposed))

    def glide(self, metric: np.ndarray, step: float, time: float) -> float:
        """Hamiltonian Monte Carlo (Neal 2011), whose leapfrog steps follow a curved ridge."""
        leaps = ceil(time / step)
        steps = time / leaps * self.rng.uniform(*JITTER, (len(self.position), 1))
        position, first = self.position, self.rng.standard_normal(self.position.shape)
        momentum = first + steps / 2 * (self.gradient(position) @ metric)
        for kick in [*[1.0] * (min(leaps, MOST_LEAPS) - 1), 0.5]:
            position = position + steps * (momentum @ metric.T)
            momentum = momentum + kick * steps * (self.gradient(position) @ metric)
        return self._test(position, ((first**2).sum(axis=1) - (momentum**2).sum(axis=1)) / 2)

    def travel(self, mixture: Mixture, metric: np.ndarray, step: float) -> float:
        """Far enough to forget the start. The order reads the same backwards, which makes it reversible."""
        self.jump(mixture)
        acceptance = self.glide(metric, step, QUARTER_TURN)
        self.jump(mixture)
        self.glide(metric, step, QUARTER_TURN)
        self.jump(mixture)
        return acceptance
