"""Where the likelihood is learned: the simulations around the posterior so far, chosen by their θ alone."""

from typing import NamedTuple

import numpy as np

from hpc_abc.problem.priors import Prior
from hpc_abc.problem.sample import Bank
from hpc_abc.samplers.emulation.network import features
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc.proposals import flatten, modes, standard_normal

POWER, LEFT_OUT = 0.3, 0.002  # the region holds all but this share of prior × likelihood^POWER
LEAST_SHARE = 0.3  # of the simulations, so that no one round's mistake can shut out the truth
AMPLE = 15  # times the fewest simulations to learn from: these will do in place of that share
LEAST_MODE = 0.005  # of an estimate's mass
NEARLY_ALL, FAR = 0.97, 200  # with that share of the simulations, and none so many nats below, it has no edge


class Region(NamedTuple):
    """The θ at which outline(θ) ÷ prior(θ) is high enough."""

    outline: Mixture
    least: float

    def height(self, position: np.ndarray) -> np.ndarray:
        return self.outline.log_density(position) + 0.5 * np.einsum("ij,ij->i", position, position)

    def holds(self, position: np.ndarray) -> np.ndarray:
        return self.height(position) >= self.least if self.least > -np.inf else np.ones(len(position), bool)

    def of(self, bank: Bank, most: int | None = None) -> Bank:
        """The simulations within it, thinned to at most so many."""
        rows = np.flatnonzero(self.holds(bank.position))
        rows = rows[:: -(-len(rows) // most)] if most else rows
        return Bank(bank.position[rows], bank.outputs[rows])


def around(posterior: Mixture, position: np.ndarray, fewest: int, rng: np.random.Generator) -> Region:
    """With at least `fewest` of the simulations' positions."""
    whole = Region(flatten(posterior, POWER), -np.inf)
    heights = np.sort(whole.height(position))[::-1]
    needed = min(int(np.clip(LEAST_SHARE * len(heights), fewest, AMPLE * fewest)), len(heights))
    least = min(np.quantile(whole.height(whole.outline.draw(2_000, rng)), LEFT_OUT), heights[needed - 1])
    is_whole = np.mean(heights >= least) > NEARLY_ALL and heights[-1] > least - FAR
    return whole if is_whole else whole._replace(least=float(least))


def everywhere(dimensions: int) -> Region:
    return Region(standard_normal(dimensions), -np.inf)


def with_other_modes(posterior: Mixture, other: Mixture) -> Mixture:
    """With those modes of another estimate that touch none of the posterior's own."""
    weights, means, factors = map(np.concatenate, zip(posterior, other, strict=True))
    labels, own = modes(Mixture(weights, means, factors))[0], len(posterior.weights)
    kept = ~np.isin(labels, labels[:own]) & (weights > LEAST_MODE)
    kept[:own] = True
    return Mixture(weights[kept] / weights[kept].sum(), means[kept], factors[kept])


class Inputs(NamedTuple):
    """From positions to features that are white over the simulations, and keep close to θ's own axes."""

    prior: Prior
    bounded: np.ndarray
    stepped: np.ndarray  # parameters with few values: the simulator feels only their θ
    centre: np.ndarray | float = 0.0
    whitening: np.ndarray | None = None

    @classmethod
    def of(cls, prior: Prior, position: np.ndarray) -> "Inputs":
        some = np.unique(position[-300:], axis=0)
        levels = np.array([len(np.unique(column)) for column in prior.theta(some).T])
        inputs = cls(prior, prior.bounded(), levels < 0.2 * len(some))
        x = inputs(position)
        spread = np.where(x.std(axis=0) > 0, x.std(axis=0), 1.0)
        unit = (x - x.mean(axis=0)) / spread
        variances, axes = np.linalg.eigh(unit.T @ unit / len(x))
        whitening = axes / np.sqrt(np.abs(variances) + 1e-14) @ axes.T / spread[:, None]
        return inputs._replace(centre=x.mean(axis=0), whitening=whitening)

    def __call__(self, position: np.ndarray) -> np.ndarray:
        x = features(self.bounded, position) if self.bounded.any() else position
        if self.stepped.any():
            x = np.where(self.stepped, np.arcsinh(self.prior.theta(position)), x)
        return x if self.whitening is None else (x - self.centre) @ self.whitening
