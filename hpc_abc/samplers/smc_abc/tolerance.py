"""From the importance sample to draws, where only each simulation's distance is known.

No regression can then take out the tolerance, so the draws must show that it does not matter.
"""

import numpy as np
from scipy import special

from hpc_abc.samplers.failures import is_stuck
from hpc_abc.samplers.interface import Outcome, Target
from hpc_abc.samplers.smc_abc import adjustment, importance
from hpc_abc.samplers.smc_abc.adjustment import Selection
from hpc_abc.samplers.smc_abc.population import learn_distance
from hpc_abc.samplers.smc_abc.state import State

RESAMPLINGS = 40

# The signs that the budget was too small, in posterior sds:
LARGEST_ERROR = 0.06  # a standard error of the means
LARGEST_SHIFT, LARGEST_WIDENING = 0.15, 0.12  # by the tolerance
FEW = 2  # parameters: with more, the distances are too alike to show what they do


def _standard(chosen: Selection) -> np.ndarray:
    weights = special.softmax(chosen.log_weights)
    centred = chosen.position - weights @ chosen.position
    return centred / (np.sqrt(weights @ centred**2) + 1e-100)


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


def _tolerance_matters(chosen: Selection, distance: np.ndarray) -> bool:
    """Unless the draws show that they do not change with their distance."""
    if chosen.position.shape[1] > FEW:
        return True
    weights, growth = special.softmax(chosen.log_weights), distance[: len(chosen.position)] ** 2
    standard = _standard(chosen)
    deviations = np.abs(standard) / (weights @ np.abs(standard) + 1e-100) - 1
    (shift, shift_error), (widening, error) = (_excess(x, growth, weights) for x in (standard, deviations))
    is_shifted = np.abs(shift) - 2 * shift_error > LARGEST_SHIFT
    return bool((is_shifted | (np.abs(widening) + error > LARGEST_WIDENING)).any())


def draws(state: State, target: Target, count: int, rng: np.random.Generator) -> Outcome:
    assert state.importance is not None
    proposal, kept, _ = state.importance
    metric = state.population.metric or learn_distance(target, kept)
    near, seen = importance.ranked(kept, metric, target, count)
    chosen = adjustment.select(seen, proposal, target.prior, count)
    picks, weights = _balanced(chosen, count, rng), special.softmax(chosen.log_weights)

    is_imprecise = weights @ weights > LARGEST_ERROR**2
    is_copied = np.minimum(weights, 1 / count).sum() < importance.COPIED
    is_wide = seen.distance[picks].any() and _tolerance_matters(chosen, seen.distance)
    stop = "unfinished" if is_imprecise or is_copied or is_wide else "converged"
    theta, accepted = target.prior.theta(chosen.position[picks]), len(weights) / len(kept.key)
    sample = importance.sample(state, theta, seen.distance[picks], near.key, picks, stop, accepted)
    return Outcome(sample, reached=not is_stuck(near.outputs, target.observed))
