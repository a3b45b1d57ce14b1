"""From the importance sample to draws, under a user's own distance.

A tolerance widens the posterior, and with several parameters no budget makes it negligible. So the nearest
simulations get coordinates among `landmarks`, and a regression on those carries them to a distance of 0.
"""

import numpy as np
from scipy import special

from hpc_abc.samplers.failures import is_stuck
from hpc_abc.samplers.interface import Outcome, Target
from hpc_abc.samplers.smc_abc import adjustment, importance, landmarks
from hpc_abc.samplers.smc_abc.adjustment import Selection, Simulations
from hpc_abc.samplers.smc_abc.metric import learn_metric
from hpc_abc.samplers.smc_abc.population import learn_distance
from hpc_abc.samplers.smc_abc.state import State

OWN = 0.3  # the weight of the user's distance beside the learned one, for what the coordinates miss
STRETCH = 30  # the simulations are the nearest, so their coordinates have no tails to compress
# Effective simulations to aim for, as the error of a regression moves all draws together:
PRECISE, PER_LEVERAGE = 3_000, 400
WIDEST = 0.2  # but no more than this share of all: the farther ones are beyond a regression
RESAMPLINGS = 40
CURVED = 8  # summaries whose products are regressed on, at most

# The signs that the budget was too small, in posterior sds:
LARGEST_ERROR = 0.06  # a standard error of the means
LARGEST_SHIFT, LARGEST_WIDENING = 0.15, 0.12  # by the tolerance
FEW = 2  # parameters: with more, the distances are too alike to show what they do
LARGEST_BEND = 0.25  # by the regression's products, beyond which terms of third order matter too

UNCORRECTED = (
    "the draws could not be corrected for the tolerance of your distance. That needs it to work with a "
    "simulation as its second argument, and at most 1,000 values. A `summary` in its place does better."
)


def _relearned(seen: Simulations, located: np.ndarray) -> tuple[np.ndarray, Simulations] | None:
    """Their new order, and the same in it, by a distance that is learned from their coordinates."""
    origin, own = np.zeros(located.shape[1]), seen.distance[: len(located)]
    if (np.abs(located[own == 0]) > 1e-6).any():  # the distance is 0 over a region, so a tolerance is meant
        return None
    metric = learn_metric(seen.position[: len(located)], located, origin, stretch=STRETCH)
    distance, differences = metric.compare(located, origin)
    if not differences.size:  # they say nothing of θ, or the data lie beyond them
        return None
    distance = np.hypot(distance / (np.median(distance) + 1e-100), OWN * own / (np.median(own) + 1e-100))
    order, curved = np.argsort(distance), min(CURVED, seen.position.shape[1])
    if located.shape[1] > seen.position.shape[1]:  # the summaries were learned far and wide, and miss some
        differences = np.hstack([differences[:, :curved], located])
    return order, Simulations(seen.position[order], distance[order], differences[order], seen.smooth, curved)


def _moments(position: np.ndarray, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = special.softmax(log_weights)
    mean = weights @ position
    return mean, np.sqrt(weights @ (position - mean) ** 2)


def _standard(chosen: Selection) -> np.ndarray:
    mean, spread = _moments(chosen.position, chosen.log_weights)
    return (chosen.position - mean) / (spread + 1e-100)


def _balanced(chosen: Selection, count: int, rng: np.random.Generator) -> np.ndarray:
    """Of several resamplings, the one that best keeps the weighted means and spreads."""
    standard = _standard(chosen)

    def error(picks: np.ndarray) -> float:
        return np.sum(standard[picks].mean(axis=0) ** 2 + (standard[picks].std(axis=0) - 1) ** 2)

    return min((importance.resampled(chosen, count, rng) for _ in range(RESAMPLINGS)), key=error)


def _excess(values: np.ndarray, growth: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of centred values (n, k), less where a line in `growth` meets 0; and its standard error."""
    centred = growth / (weights @ growth + 1e-100) - 1
    influence = weights * centred / (weights @ centred**2 + 1e-100)
    return influence @ values, np.sqrt(influence**2 @ values**2)


def _tolerance_matters(chosen: Selection, distance: np.ndarray, is_corrected: bool) -> bool:
    """By how the draws change with their distance. Uncorrected ones must show that they don't."""
    if not is_corrected and chosen.position.shape[1] > FEW:
        return True
    weights, growth = special.softmax(chosen.log_weights), distance[: len(chosen.position)] ** 2
    standard = _standard(chosen)
    deviations = np.abs(standard) / (weights @ np.abs(standard) + 1e-100) - 1
    doubt = -2 if is_corrected else 1  # standard errors
    (shift, shift_error), (widening, error) = (_excess(x, growth, weights) for x in (standard, deviations))
    is_shifted = np.abs(shift) - 2 * shift_error > LARGEST_SHIFT
    return bool((is_shifted | (np.abs(widening) + doubt * error > LARGEST_WIDENING)).any())


def _is_bent(chosen: Selection, straight: Selection) -> bool:
    (mean, spread), (other, _) = (_moments(*one[:2]) for one in (chosen, straight))
    return bool((np.abs(mean - other) > LARGEST_BEND * spread).any())


def draws(state: State, target: Target, count: int, rng: np.random.Generator) -> Outcome:
    assert state.importance is not None
    proposal, kept, _ = state.importance
    metric = state.population.metric or learn_distance(target, kept.compared(target))
    near, seen = importance.ranked(kept, metric, target, count)
    order, own, variance, wanted = np.arange(len(near.key)), seen.distance, 0.0, float(count)
    is_blind = target.measure is None
    if target.measure and np.count_nonzero(own == 0) < count:
        values = near.outputs[:, len(target.observed) :]
        located = landmarks.coordinates(target.measure, values, near.position)
        is_blind = not located.size
        if not is_blind and (relearned := _relearned(seen, located)):
            (order, seen), leverage = relearned, landmarks.leverage(located)
            variance, wanted = leverage / len(located), max(PRECISE, PER_LEVERAGE * leverage)
            wanted = max(count, min(wanted, WIDEST * len(kept.key)))
    chosen = adjustment.select(seen, proposal, target.prior, int(wanted))
    picks, weights = _balanced(chosen, count, rng), special.softmax(chosen.log_weights)

    is_imprecise = variance + weights @ weights > LARGEST_ERROR**2
    is_copied = np.minimum(weights, 1 / count).sum() < importance.COPIED
    is_wide = own[order[picks]].any() and _tolerance_matters(chosen, seen.distance, bool(seen.curved))
    if seen.curved and not is_wide:
        straight = adjustment.select(seen._replace(curved=0), proposal, target.prior, int(wanted))
        is_wide = _is_bent(chosen, straight)
    stop = "unfinished" if is_imprecise or is_copied or is_wide else "converged"
    theta, accepted = target.prior.theta(chosen.position[picks]), len(weights) / len(kept.key)
    sample = importance.sample(state, theta, own[order[picks]], near.key, order[picks], stop, accepted)
    warnings = (UNCORRECTED,) if is_wide and is_blind else ()
    reached = not is_stuck(near.compared(target).outputs, target.observed)
    return Outcome(sample, warnings, target.prior.theta(seen.position[picks]), reached)
