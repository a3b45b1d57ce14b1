"""From simulations to a likelihood of the data."""

from typing import NamedTuple

import numpy as np

from hpc_abc.problem.sample import Bank
from hpc_abc.samplers.failures import succeeded
from hpc_abc.samplers.interface import Target
from hpc_abc.samplers.likelihood import contrast
from hpc_abc.samplers.likelihood.density import Values
from hpc_abc.samplers.likelihood.lessons import NEGLIGIBLE, OF_SERIES, Lesson, lessons
from hpc_abc.samplers.likelihood.members import (
    ROUGH,
    SUPPLE,
    Ensemble,
    completed,
    first_member,
    trained_longer,
)
from hpc_abc.samplers.likelihood.network import Network, train
from hpc_abc.samplers.likelihood.region import Inputs

POWERS = 1.0, 0.7, 0.5, 0.3, 0.15, 0.05, 0.0  # of a rough likelihood
BY_CHANCE = 0.03  # nats: a lower power must do better by more
LARGE_BLOCK = 30_000_000  # bytes, under the 32 MiB to which M_MMAP_THRESHOLD can rise (see `man mallopt`)
SHARES = 4  # of a blend
ROUGH_GROUPS, TRIAL_GROUPS = 4, 150  # of held-out simulations: to judge a rough fit, and to choose a lesson
# Most rows lie far from a border of failures and have no gradient, so taming would silence those near it.
SUCCESS = ROUGH._replace(stiffness=SUPPLE, is_tamed=False)


class Fit(NamedTuple):
    """The product of the ensembles' likelihoods, each to its power."""

    ensembles: list[Ensemble]
    powers: list[float]
    groups: list[contrast.Group]

    @classmethod
    def of(cls, ensembles: list[Ensemble], powers: list[float]) -> "Fit":
        return cls(ensembles, powers, contrast.blended([contrast.groups(one) for one in ensembles], powers))

    @property
    def lesson(self) -> Lesson:
        return self.ensembles[0].lesson

    def of_members(self, x: np.ndarray) -> np.ndarray:
        """(members, n) log densities of the data."""
        logs = [
            [member.log_density(x, lesson.prepared.observed) for member in members]
            for lesson, _, members in self.ensembles
        ]
        return np.tensordot(self.powers, logs, 1)


def _rough_fit(lesson: Lesson, rng: np.random.Generator) -> Fit:
    """Tempered to what it has earned."""
    ensemble = first_member(lesson, False, rng)
    groups = [contrast.groups(ensemble, ROUGH_GROUPS)]
    scores = np.array([contrast.score(contrast.blended(groups, [power])) for power in POWERS])
    power = POWERS[np.argmax(scores >= scores.max() - BY_CHANCE)]
    return Fit([ensemble], [power], contrast.blended(groups, [power]))


def _with_one_memory(trials: list[Ensemble], groups: list[list[contrast.Group]]) -> list[int]:
    """Each further statistic adds noise to the posterior, so a series' freer model must earn its place."""
    memories = [k for k, trial in enumerate(trials) if trial.lesson.family in OF_SERIES]
    scores = [contrast.score(groups[k]) - NEGLIGIBLE * place for place, k in enumerate(memories)]
    return [k for k in range(len(trials)) if k not in memories or k == memories[np.argmax(scores)]]


def _stacked(trials: list[Ensemble]) -> list[float]:
    """Shares that sum to 1. Each goes to the trial with which the blend does best (Caruana et al. 2004)."""
    if len(trials) == 1:
        return [1.0]
    groups, shares = [contrast.groups(trial, TRIAL_GROUPS) for trial in trials], np.zeros(len(trials))
    candidates = np.eye(len(trials))[_with_one_memory(trials, groups)]
    for _ in range(SHARES):
        shares = max(
            shares + candidates,
            key=lambda choice: contrast.score(contrast.blended(groups, choice / choice.sum())),
        )
    return (shares / SHARES).tolist()


def _fine_fits(found: list[Lesson], rng: np.random.Generator) -> tuple[Fit, Fit | None]:
    """The best blend, and for the evidence the fit of all the data by itself."""
    trials = [first_member(lesson, True, rng) for lesson in found]
    shares, ensembles, whole = [], [], None
    for share, trial in sorted(zip(_stacked(trials), trials, strict=True), key=lambda pair: -pair[0]):
        if not (share or trial.lesson.is_whole):
            continue
        ensemble = completed(trained_longer(trial, rng) if share >= 0.5 else trial, rng)
        if trial.lesson.is_whole:
            whole = ensemble
        if share:
            shares.append(share)
            ensembles.append(ensemble)
    best = Fit.of(ensembles, shares)
    if whole is None:
        return best, None
    return best, best if len(ensembles) == 1 and ensembles[0] is whole else Fit.of([whole], [1.0])


def _outcomes(valid: np.ndarray) -> Values:
    """Success as an output with two cells."""
    y, (low, high) = valid[None].astype(np.float32), np.where(valid, [[-0.5], [1e4]], [[-1e4], [0.5]])
    return Values(y, np.array([[low], [high]], np.float32))


class Likelihood(NamedTuple):
    """p(data | θ) = P(success | θ) p(data | θ, success)."""

    inputs: Inputs
    success: Network | None  # None if no simulation failed
    fit: Fit | None = None  # None if the outputs tell nothing
    whole: Fit | None = None

    @property
    def is_linear(self) -> bool:
        return self.success is None and (not self.fit or self.fit.lesson.family == "linear")

    def log_success(self, position: np.ndarray) -> np.ndarray:
        if self.success is None:
            return np.zeros(len(position))
        return self.success.log_density(self.inputs(position), _outcomes(np.ones(1, bool)))

    def __call__(self, position: np.ndarray) -> np.ndarray:
        """Its log. In a mean of logs, a peak that only one member has counts for little."""
        given_success = self.fit.of_members(self.inputs(position)).mean(axis=0) if self.fit else 0.0
        return given_success + self.log_success(position)


def learn(bank: Bank, target: Target, is_last: bool, rng: np.random.Generator) -> Likelihood:
    # Having freed one large block, glibc keeps smaller ones, and no longer maps each step's arrays anew.
    np.empty(LARGE_BLOCK, np.uint8)
    valid, inputs = succeeded(bank.outputs), Inputs.of(target.prior, bank.position)
    x = inputs(bank.position)
    success = None if valid.all() else train(x, _outcomes(valid), SUCCESS, rng)
    is_enough = valid.sum() >= 4 * x.shape[1] + 12
    found = lessons(x[valid], bank.outputs[valid], target, is_last) if is_enough else []
    if found and is_last:
        return Likelihood(inputs, success, *_fine_fits(found, rng))
    fits = (_rough_fit(lesson, rng) for lesson in found)
    return Likelihood(inputs, success, max(fits, key=lambda fit: contrast.score(fit.groups), default=None))
