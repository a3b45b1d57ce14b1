"""From simulations to a likelihood of the data."""

from typing import NamedTuple

import numpy as np

from hpc_abc.problem.sample import Bank
from hpc_abc.samplers.failures import succeeded
from hpc_abc.samplers.interface import Target
from hpc_abc.samplers.likelihood import contrast
from hpc_abc.samplers.likelihood.density import Values
from hpc_abc.samplers.likelihood.lessons import Lesson, lessons
from hpc_abc.samplers.likelihood.members import ROUGH, SUPPLE, Member, completed, first_member, trained_longer
from hpc_abc.samplers.likelihood.network import Network, train
from hpc_abc.samplers.likelihood.region import Inputs

ROUGH_GROUPS, TRIAL_GROUPS = 4, 150  # of held-out simulations: to judge a rough fit, and to choose a lesson


class Fit(NamedTuple):
    lesson: Lesson
    members: list[Member]
    groups: list[contrast.Group]
    power: float  # a rough fit is tempered to what it has earned

    def of_members(self, x: np.ndarray) -> np.ndarray:
        """(members, n) log densities of the data."""
        observed = self.lesson.prepared.observed
        return self.power * np.array([member.log_density(x, observed) for member in self.members], float)


def _rough_fits(found: list[Lesson], rng: np.random.Generator) -> list[Fit]:
    fits = []
    for lesson in found:
        ensemble = first_member(lesson, False, rng)
        groups = contrast.groups(ensemble, ROUGH_GROUPS)
        fits.append(Fit(lesson, ensemble.members, groups, contrast.best_power(groups)))
    return sorted(fits, key=lambda fit: -contrast.score(fit.groups, fit.power))


def _fine_fits(found: list[Lesson], rng: np.random.Generator) -> list[Fit]:
    """The best, and for the evidence one of all the data."""
    trials = [first_member(lesson, True, rng) for lesson in found]
    if len(trials) > 1:
        trials.sort(key=lambda trial: -contrast.score(contrast.groups(trial, TRIAL_GROUPS)))
    chosen = [trained_longer(trials[0], rng), *(trial for trial in trials[1:] if trial.lesson.is_whole)]
    ensembles = [completed(trial, rng) for trial in chosen]
    return [Fit(one.lesson, one.members, contrast.groups(one), 1.0) for one in ensembles]


def _outcomes(valid: np.ndarray) -> Values:
    """Success as an output with two cells."""
    y, (low, high) = valid[None].astype(np.float32), np.where(valid, [[-0.5], [1e4]], [[-1e4], [0.5]])
    return Values(y, np.array([[low], [high]], np.float32))


class Likelihood(NamedTuple):
    """p(data | θ) = P(success | θ) p(data | θ, success)."""

    inputs: Inputs
    fits: list[Fit]  # the best first; none if the outputs tell nothing
    success: Network | None  # None if no simulation failed

    @property
    def is_linear(self) -> bool:
        return self.success is None and (not self.fits or self.fits[0].lesson.family == "linear")

    def log_success(self, position: np.ndarray) -> np.ndarray:
        if self.success is None:
            return np.zeros(len(position))
        return self.success.log_density(self.inputs(position), _outcomes(np.ones(1, bool)))

    def __call__(self, position: np.ndarray) -> np.ndarray:
        """Its log. In a mean of logs, a peak that only one member has counts for little."""
        given_success = self.fits[0].of_members(self.inputs(position)).mean(axis=0) if self.fits else 0.0
        return given_success + self.log_success(position)


def learn(bank: Bank, target: Target, is_last: bool, rng: np.random.Generator) -> Likelihood:
    valid, inputs = succeeded(bank.outputs), Inputs.of(target.prior, bank.position)
    x = inputs(bank.position)
    success = None if valid.all() else train(x, _outcomes(valid), ROUGH._replace(stiffness=SUPPLE), rng)
    is_enough = valid.sum() >= 4 * x.shape[1] + 12
    found = lessons(x[valid], bank.outputs[valid], target, is_last) if is_enough else []
    return Likelihood(
        inputs, _fine_fits(found, rng) if found and is_last else _rough_fits(found, rng), success
    )
