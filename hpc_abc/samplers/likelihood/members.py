"""Fits an ensemble. It goes on to suppler networks, mixtures and longer training only while that helps."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hpc_abc.samplers.likelihood.autoregression import Autoregression, fit_autoregression
from hpc_abc.samplers.likelihood.density import heads_per_block
from hpc_abc.samplers.likelihood.lessons import NEGLIGIBLE, Lesson
from hpc_abc.samplers.likelihood.linear import Linear, fit_linear
from hpc_abc.samplers.likelihood.network import Network, Recipe, train
from hpc_abc.samplers.likelihood.series import Exponential, fit_exponential

FOLDS = 4
STIFF, SUPPLE = 2.5, 0.3  # a stiff network misses folds, and a supple one learns few simulations by heart
MOST_HEADS, MOST_COMPONENTS = 350, 12
ROWS_PER_HEAD = 15  # of a mixture
ROUGH, FINE = Recipe(32, 250, 1, STIFF), Recipe(40, 450, 1, STIFF)  # to aim a round, and for the result
# The steps that are tried next, from how many simulations on, and how far they must move the posterior.
LONGER = (1_500, 0, 0.008), (5_000, 25_000, 0.02)
AMPLE = 2_500  # simulations, which a rough network has no time to learn by heart
FAR_BEHIND = 0.2  # nats, in the median held-out simulation
COMPARED = 6_000  # simulations, at most

Member = Linear | Network | Exponential | Autoregression


def held_out(count: int, member: int) -> np.ndarray:
    """A mask of the simulations that a member never sees."""
    return np.arange(count) % FOLDS == member


def _most_components(rows: int, outputs: int) -> int:
    heads = heads_per_block(outputs)
    return max(1, min(MOST_COMPONENTS, MOST_HEADS // heads - 1, rows // (ROWS_PER_HEAD * heads)))


def _held_out_logs(member: Member, lesson: Lesson, number: int) -> np.ndarray:
    rows = np.flatnonzero(held_out(len(lesson.x), number))[-COMPARED:]
    return member.log_density(lesson.x[rows], lesson.prepared.simulated.rows(rows))


def _is_better(rival: Member, member: Member, lesson: Lesson) -> bool:
    """On the first member's held-out simulations, by more than a standard error."""
    gains = np.clip(_held_out_logs(rival, lesson, 0) - _held_out_logs(member, lesson, 0), -10, 10)
    return bool(gains.mean() > NEGLIGIBLE + gains.std() / np.sqrt(len(gains)))


def _divergence(rival: Member, member: Member, lesson: Lesson) -> float:
    """Jeffreys's, between their weights on the simulations' θ for the data. A shift of δ sd gives δ²."""
    x, observed = lesson.x[-COMPARED:], lesson.prepared.observed
    logs = np.array([one.log_density(x, observed) for one in (rival, member)], float)
    logs = np.maximum(special.log_softmax(logs, axis=1), -30)
    return float((np.exp(logs[0]) - np.exp(logs[1])) @ (logs[0] - logs[1]))


class Ensemble(NamedTuple):
    lesson: Lesson
    recipe: Recipe | None  # of networks
    members: list[Member]


def _member(lesson: Lesson, recipe: Recipe | None, number: int, rng: np.random.Generator) -> Member:
    rows = ~held_out(len(lesson.x), number)
    x, values = lesson.x[rows], lesson.prepared.simulated.rows(rows)
    if recipe:
        return train(x, values, recipe, rng)
    if lesson.family == "autoregression":
        return fit_autoregression(x, values)
    return fit_linear(x, values) if lesson.family == "linear" else fit_exponential(x, values, rng)


def _winner(holder: Ensemble, rival: Ensemble, least: float) -> Ensemble:
    """The rival, if it does better, and moves the data's posterior by this divergence."""
    both = rival.members[0], holder.members[0]
    return rival if _is_better(*both, holder.lesson) and _divergence(*both, holder.lesson) > least else holder


def _changed(ensemble: Ensemble, change: dict[str, Any], rng: np.random.Generator) -> Ensemble:
    """A new first member, with a changed recipe."""
    assert ensemble.recipe is not None
    recipe = ensemble.recipe._replace(**change)
    return Ensemble(ensemble.lesson, recipe, [_member(ensemble.lesson, recipe, 0, rng)])


def _challenged(holder: Ensemble, change: dict[str, Any], least: float, rng: np.random.Generator) -> Ensemble:
    return _winner(holder, _changed(holder, change, rng), least)


def _with_mixture(single: Ensemble, components: int, rng: np.random.Generator) -> Ensemble:
    """If that is better. A stiff one may have missed a fold, unless it does just as one component does."""
    mixture = _changed(single, {"components": components}, rng)
    best, is_stiff = _winner(single, mixture, 0.0), single.recipe == FINE
    level, other = (np.median(_held_out_logs(one.members[0], one.lesson, 0)) for one in (mixture, single))
    if is_stiff and (best is mixture or level < other - FAR_BEHIND):
        return _challenged(best, {"components": components, "stiffness": SUPPLE}, 0.0, rng)
    return best


def first_member(lesson: Lesson, is_last: bool, rng: np.random.Generator) -> Ensemble:
    if lesson.family != "network":
        return Ensemble(lesson, None, [_member(lesson, None, 0, rng)])
    most = _most_components(len(lesson.x), len(lesson.prepared.simulated.y))
    recipe = FINE if is_last else ROUGH._replace(components=max(1, most // 3))
    if not is_last and len(lesson.x) > AMPLE:
        recipe = recipe._replace(stiffness=SUPPLE)
    best = Ensemble(lesson, recipe, [_member(lesson, recipe, 0, rng)])
    if recipe.stiffness == STIFF:
        best = _challenged(best, {"stiffness": SUPPLE}, 0.0, rng)
    return _with_mixture(best, most, rng) if is_last and most > 1 else best


def trained_longer(ensemble: Ensemble, rng: np.random.Generator) -> Ensemble:
    for steps, fewest, least in LONGER if ensemble.recipe else ():
        if (
            len(ensemble.lesson.x) < fewest
            or (longer := _challenged(ensemble, {"steps": steps}, least, rng)) is ensemble
        ):
            break
        ensemble = longer
    return ensemble


def _with_second_tries(ensemble: Ensemble, rng: np.random.Generator) -> Ensemble:
    """Whether a network finds a fold is partly luck, so one that is far behind starts again, supple."""
    lesson, recipe, members = ensemble
    assert recipe is not None
    logs = [_held_out_logs(member, lesson, number) for number, member in enumerate(members)]
    levels, members = [np.median(own) for own in logs], list(members)
    for number, own in enumerate(logs):
        by_chance = 4 * np.ptp(np.quantile(own, [0.25, 0.75])) / np.sqrt(len(own))
        if levels[number] < max(levels) - FAR_BEHIND - by_chance:
            rival = _member(lesson, recipe._replace(stiffness=SUPPLE), number, rng)
            if np.median(_held_out_logs(rival, lesson, number)) > levels[number] + FAR_BEHIND:
                members[number] = rival
    return ensemble._replace(members=members)


def completed(ensemble: Ensemble, rng: np.random.Generator) -> Ensemble:
    """With a member for each fold."""
    others = [_member(ensemble.lesson, ensemble.recipe, number, rng) for number in range(1, FOLDS)]
    ensemble = ensemble._replace(members=[*ensemble.members, *others])
    return _with_second_tries(ensemble, rng) if ensemble.recipe else ensemble
