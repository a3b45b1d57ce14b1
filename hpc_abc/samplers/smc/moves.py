"""Six kinds of proposal. Each is used as much as it has lately carried the particles."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.samplers.metropolis import differences
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc.screening import QUARTER_TURN, Walkers
from hpc_abc.samplers.smc.shapes import covering_mixture, metric_root
from hpc_abc.samplers.smc.surrogate import Polynomial, Surrogate


class Kind(IntEnum):
    TRAVEL = 0  # a long chain on the surrogate, whose end is proposed
    GLIDE = 1  # a short one, for a rough surrogate
    JUMP = 2  # to an independent draw from a mixture
    STEP = 3  # differential evolution
    SHUFFLE = 4  # the same, but shorter
    REPEAT = 5  # the same parameters with another key, which shows whether the simulator is noisy


SHORT = 0.25  # of a glide or a shuffle
LEAST_SHARE = 0.025  # of each kind, so that it can show its worth
NOISY_SHARE = 0.12  # of the repeats, once they differ
FIRST_GAINS = np.array([1.0, 0.2, 0.4, 0.2, 0.05, 0.0])  # each is worth one trial
RECENT = 100  # trials of each kind that a tally keeps
FARTHEST = 8.0  # of a squared move that counts, in variances
SLOW = 0.45  # of a pace
ACCEPTANCE = 0.96  # that the leapfrog step is tuned for. At 0.75, a funnel's stiff tail is rarely reached.
MOST_PARTNERS = (500, 10)  # in all, or for each parameter
STEPS = (0.02, 0.8)  # its limits


class Tuning(NamedTuple):
    """What the moves have achieved lately."""

    trials: np.ndarray  # (kinds,)
    gains: np.ndarray  # (kinds, parameters): the sum of the accepted squared moves, in variances
    repeats: np.ndarray  # how many succeeded, and the sum of their chances of acceptance
    step: float = 0.5  # of the leapfrog
    is_intricate: bool = False  # the pace has been slow, so a finer mixture is worth its cost

    @classmethod
    def first(cls, parameters: int) -> "Tuning":
        return cls(np.zeros(len(Kind)), np.zeros((len(Kind), parameters)), np.zeros(2))

    def faded(self, has_surrogate: bool) -> "Tuning":
        kept = np.minimum(0.7, RECENT / (self.trials + 1))
        is_intricate = self.is_intricate or bool(self.trials.any() and self.pace(has_surrogate) < SLOW)
        return Tuning(
            kept * self.trials, kept[:, None] * self.gains, 0.5 * self.repeats, self.step, is_intricate
        )

    def with_moves(self, kind: np.ndarray, moves: np.ndarray) -> "Tuning":
        """`moves` (n, parameters) are in standard deviations, and 0 for a rejection."""
        is_kind = np.eye(len(Kind))[kind].T
        gains = is_kind @ np.minimum(moves**2, FARTHEST)
        return self._replace(trials=self.trials + is_kind.sum(axis=1), gains=self.gains + gains)

    def with_repeats(self, rises: np.ndarray) -> "Tuning":
        """`rises` are β (u′ − u)."""
        return self._replace(
            repeats=self.repeats + np.array([len(rises), np.exp(-np.maximum(rises, 0)).sum()])
        )

    @property
    def scatter(self) -> float:
        """σ, the standard deviation of β · u at one θ. A repeat is accepted with the chance 2 Φ(−σ ÷ √2)."""
        acceptance = (self.repeats[1] + 1) / (self.repeats[0] + 1)  # a few repeats prove little
        return float(-np.sqrt(2) * special.ndtri(acceptance / 2))

    @property
    def _mean_gains(self) -> np.ndarray:
        return (self.gains + FIRST_GAINS[:, None]) / (self.trials[:, None] + 1)

    def shares(self, has_surrogate: bool) -> np.ndarray:
        is_usable = has_surrogate | (np.arange(len(Kind)) >= Kind.JUMP)
        least = LEAST_SHARE * is_usable
        least[Kind.REPEAT] = NOISY_SHARE if self.scatter > 0.02 else LEAST_SHARE
        # A harmonic mean, as the slowest parameter sets the pace.
        merit = is_usable / np.mean(1 / (self._mean_gains + 1e-12), axis=1)
        return least + (1 - least.sum()) * merit**2 / (merit**2).sum()

    def pace(self, has_surrogate: bool) -> float:
        """1 − the correlation from one sweep to the next, for the slowest parameter."""
        return float(np.clip((self.shares(has_surrogate) @ self._mean_gains).min() / 2, 1e-3, 1))


class Guide(NamedTuple):
    """What one half of the particles knows of the target. It comes from the other half alone.

    A fit flatters the points that it was made from, which would make the posterior too narrow.
    """

    partners: np.ndarray
    mixture: Mixture
    metric: np.ndarray | None  # None without a surrogate

    @classmethod
    def of(
        cls,
        partners: np.ndarray,
        surrogate: Surrogate,
        polynomial: Polynomial | None,
        beta: float,
        tuning: Tuning,
        rng: np.random.Generator,
    ) -> "Guide":
        metric, mixture = None, covering_mixture(partners, tuning.is_intricate, rng)
        partners = rng.permutation(partners)[: max(MOST_PARTNERS[0], MOST_PARTNERS[1] * partners.shape[1])]
        if polynomial:
            with np.errstate(all="ignore"):
                gradients = Walkers(surrogate, polynomial, beta, partners, rng).gradient(partners)
                sizes = np.linalg.norm(gradients * partners.std(axis=0), axis=1)
            usual = sizes < 5 * np.median(np.nan_to_num(sizes, nan=np.inf))
            metric = metric_root(partners[usual], gradients[usual]) if usual.sum() > 1 else None
        return cls(partners, mixture, metric)


class Proposals(NamedTuple):
    kind: np.ndarray
    position: np.ndarray
    log_hastings: np.ndarray  # log q(back) − log q(forth); minus infinity withdraws a proposal
    expected: np.ndarray  # the surrogate's energy, at the end of a travel; else NaN


@np.errstate(all="ignore")  # a polynomial overflows far from its data, and such a proposal is rejected
def propose(
    start: np.ndarray,
    guide: Guide,
    surrogate: Surrogate,
    polynomial: Polynomial | None,
    beta: float,
    tuning: Tuning,
    rng: np.random.Generator,
) -> tuple[Proposals, Tuning]:
    kind = rng.choice(len(Kind), len(start), p=tuning.shares(guide.metric is not None))
    position, log_hastings, expected = start.copy(), np.zeros(len(start)), np.full(len(start), np.nan)

    for chain in (Kind.TRAVEL, Kind.GLIDE):
        if not (rows := kind == chain).any():
            continue
        assert polynomial and guide.metric is not None
        walkers = Walkers(surrogate, polynomial, beta, start[rows], rng)
        first = walkers.density
        if chain == Kind.TRAVEL:
            surplus = walkers.travel(guide.mixture, guide.metric, tuning.step) - ACCEPTANCE
            step = tuning.step * np.exp(2 * max(surplus, -0.3) * min(1, rows.sum() / 10))
            tuning = tuning._replace(step=float(np.clip(step, *STEPS)))
            expected[rows] = surrogate(polynomial, walkers.position)
        else:
            walkers.glide(guide.metric, tuning.step, SHORT * QUARTER_TURN)
        # A surrogate transition (Liu 2001): q(back) ÷ q(forth) = π̃(start) ÷ π̃(end).
        moved = (walkers.position != start[rows]).any(axis=1)
        position[rows], log_hastings[rows] = (
            walkers.position,
            np.where(moved, first - walkers.density, -np.inf),
        )

    rows = kind == Kind.JUMP
    position[rows] = guide.mixture.draw(rows.sum(), rng)
    log_hastings[rows] = guide.mixture.log_density(start[rows]) - guide.mixture.log_density(position[rows])

    for walk, length in ((Kind.STEP, 1.0), (Kind.SHUFFLE, SHORT)):
        rows = kind == walk
        position[rows] += length * differences(guide.partners, rows.sum(), rng)
    return Proposals(kind, position, log_hastings, expected), tuning
