"""How far off a learned posterior may be: its means in standard deviations, and its spreads as shares.

Two checks cover each other. Held-out simulations show a fault that all members share, if there are enough of
them. The members' disagreement shows when there are not.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.samplers.likelihood.contrast import SURPRISE, Group
from hpc_abc.samplers.likelihood.learning import Fit
from hpc_abc.samplers.likelihood.lessons import Lesson
from hpc_abc.samplers.likelihood.members import FOLDS
from hpc_abc.samplers.likelihood.outputs import z_scores

MEAN_ERROR, SPREAD_ERROR = 0.15, 0.12  # estimates beyond these may well hide errors of 0.2 and 0.15
NEAREST = 0.4  # of the held-out simulations, by how much their posterior overlaps that of the data
FALSE_ALARMS = 0.01
JACKKNIFE = (FOLDS - 1) / FOLDS**0.5  # the ensemble's error, over its members' standard deviation
SUMMARISING = 25  # simulations for each parameter, with which summaries would be off by 1 sd, at best
BENT = 1.6  # times the variance that their regression states, since no line fits all simulations alike
# Times more for networks, by their simulations for each parameter: with few, one prior bends them all alike.
SHARED = {150: 1.6, 1_000: 1.0}


class Errors(NamedTuple):
    mean: float = 0.0
    spread: float = 0.0

    @property
    def are_large(self) -> bool:
        return self.mean > MEAN_ERROR or self.spread > SPREAD_ERROR


def _tilts(chances: np.ndarray, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each simulation's score and information for λ, were the true likelihood the learned one × exp(λ t).

    If it is right, simulation i came from rival k with the `chances` (i, k). `statistics` t are (i, k, ...).
    """
    centred = statistics - chances[:, None] @ statistics
    return np.diagonal(centred).T, (chances[:, None] @ centred**2)[:, 0]


def _judged(group: Group, white: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each simulation: the overlap of its posterior with the data's, its scores and its information."""
    chances, white = special.softmax(group.table, axis=1), white[group.rows]
    deviations = white - (chances @ white)[:, None]
    sharpness = np.maximum(group.table - group.table.max(axis=1, keepdims=True), -SURPRISE)[:, :, None]
    statistics = np.concatenate([deviations, np.minimum(deviations**2, 25), sharpness / 2], axis=2)
    return np.sqrt(chances) @ np.sqrt(special.softmax(group.of_data)), *_tilts(chances, statistics)


def by_held_out(fit: Fit, position: np.ndarray, draws: np.ndarray) -> Errors:
    """The largest errors that are beyond chance. `position` is of the simulations that the lesson has.

    With θ in the posterior's units, a tilt exp(λ θ) moves the mean by λ, and exp(λ θ²) the spread by the
    share λ. A tilt by half of the log likelihood changes every spread by the share λ ÷ 4.
    """
    white = (position - draws.mean(axis=0)) / (draws.std(axis=0) + 1e-300)
    judged = [_judged(group, white) for group in fit.groups]
    overlap, scores, information = map(np.concatenate, zip(*judged, strict=True))
    near = overlap >= np.quantile(overlap, 1 - NEAREST)
    total, weight = np.abs(scores[near].sum(axis=0)), information[near].sum(axis=0) + 1e-300
    variance = np.maximum(weight, (scores[near] ** 2).sum(axis=0))
    is_real = total > -special.ndtri(FALSE_ALARMS / (2 * len(total))) * np.sqrt(variance)
    tilts = np.where(is_real, total / weight, 0)
    means, spreads = np.split(tilts[:-1], 2)
    return Errors(means.max(), max(spreads.max(), tilts[-1] / 4))


def _worst_of(count: int) -> float:
    """The expected largest size of so many standard normal errors (Blom 1958)."""
    return float(special.ndtri((1 + (count - 0.375) / (count + 0.25)) / 2))


def _expected_worst(variances: np.ndarray) -> float:
    """With the mean of these rough estimates as each error's variance."""
    return float(JACKKNIFE * np.sqrt(variances.mean()) * _worst_of(len(variances)))


def _of_summaries(lesson: Lesson, parameters: int) -> float:
    """The error of a mean that comes from fitting them, which all members share."""
    if lesson.summary_variance is None:
        return 0.0
    stated = BENT * lesson.summary_variance * _worst_of(parameters) ** 2
    return max(stated, SUMMARISING * parameters / len(lesson.x)) ** 0.5


def by_disagreement(fit: Fit, x: np.ndarray, draws: np.ndarray) -> Errors:
    """Each member's posterior is that of the ensemble's draws (n, parameters), weighted. `x` is of those."""
    of_members = fit.of_members(x)
    weights = special.softmax(of_members - of_members.mean(axis=0), axis=1)
    white = z_scores(draws)
    means = weights @ white
    log_spreads = 0.5 * np.log(np.maximum(weights @ white**2 - means**2, 1e-6))
    shared = np.interp(len(fit.lesson.x) / draws.shape[1], list(SHARED), list(SHARED.values()))
    factor = shared if fit.lesson.family == "network" else 1
    mean, spread = (factor * _expected_worst(moment.var(axis=0, ddof=1)) for moment in (means, log_spreads))
    of_summaries = [_of_summaries(ensemble.lesson, draws.shape[1]) for ensemble in fit.ensembles]
    return Errors(float(np.hypot(mean, np.dot(fit.powers, of_summaries))), spread)
