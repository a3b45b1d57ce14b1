"""The Metropolis-Hastings test, and the proposals that several samplers make."""

import numpy as np

from hpc_abc.samplers.mixture import Mixture

GAMMA = 2.38  # over √(2d): the best scale of a difference, for a Gaussian target
JITTER = 1e-5  # of γ, so that the particles do not stay on a lattice


def log_uniform(count: int, rng: np.random.Generator) -> np.ndarray:
    """log U, which is minus a standard exponential. A proposal is accepted if its log ratio exceeds it."""
    return -rng.standard_exponential(count)


def differences(partners: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Symmetric steps γ (θ₁ − θ₂) between pairs of partners: differential evolution (ter Braak 2006)."""
    size, dimensions = partners.shape
    first = rng.integers(size, size=count)
    second = (first + rng.integers(1, max(size, 2), size=count)) % size
    gamma = GAMMA / np.sqrt(2 * dimensions) * (1 + JITTER * rng.standard_normal((count, 1)))
    return gamma * (partners[first] - partners[second])


def jump_or_step(
    position: np.ndarray, partners: np.ndarray, mixture: Mixture, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Proposals, and log q(back) − log q(forth). A `share` jump to the mixture, and the others step."""
    jumps = rng.random(len(position)) < share
    proposed = position + differences(partners, len(jumps), rng)
    proposed[jumps] = mixture.draw(jumps.sum(), rng)
    return proposed, np.where(jumps, mixture.log_density(position) - mixture.log_density(proposed), 0.0)
