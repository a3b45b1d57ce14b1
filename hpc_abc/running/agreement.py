"""An exact test of whether given simulations came from the same simulator as fresh ones.

At each θ there is one given result and two fresh ones. If the code is the same, the three are exchangeable,
whatever the outputs' distribution.
"""

from typing import NamedTuple

import numpy as np
import scipy

PERMUTATIONS = 5_000
# Results closer than this, of their size and of their spread over all θ, may differ by rounding alone.
ROUNDING = (1e-5, 1e-3)
SIGNS = ("level", "range", "scatter")


class Verdict(NamedTuple):
    p: float
    sign: str  # one of `SIGNS`, or "failures"
    value: int | None  # the output that shows it most, if it is one


def _deviations(results: np.ndarray) -> np.ndarray:
    """Of each result (θ, 3, values) from the three's mean, in their sds. 0 where they tie, or one failed."""
    results = np.where(np.isfinite(results).all(axis=1, keepdims=True), results, 0.0)
    results = results / (np.abs(results).max(axis=(0, 1)) + 1e-300)
    centre, spread = results.mean(axis=1, keepdims=True), results.std(axis=1, keepdims=True)
    typical = np.median(np.abs(centre - np.median(centre, axis=0)), axis=0)
    is_tied = spread <= np.maximum(ROUNDING[0] * np.abs(centre), ROUNDING[1] * typical)
    return np.divide(results - centre, spread, out=np.zeros(results.shape), where=~is_tied)


def _scores(results: np.ndarray) -> np.ndarray:
    """(θ, 3, features): each of `SIGNS` for each output and for their mean, and last a mark of failure."""
    deviations = _deviations(results)
    ranks = scipy.stats.rankdata(np.median(np.nan_to_num(results), axis=1), axis=0)
    height = (ranks - ranks.mean(axis=0))[:, None]
    signs = deviations, deviations * height, deviations**2
    pooled = [np.concatenate([sign, sign.mean(axis=2, keepdims=True)], axis=2) for sign in signs]
    scores = np.concatenate([*pooled, ~np.isfinite(results).all(axis=2, keepdims=True)], axis=2)
    return scores - scores.mean(axis=1, keepdims=True)


def agreement(results: np.ndarray, rng: np.random.Generator) -> Verdict:
    """`results` is (θ, 3, values), with the given one first.

    T = max over the features of |Σ_θ score| ÷ its sd, against the T of a random choice at each θ.
    """
    scores = _scores(results)
    scores = scores / (np.sqrt((scores**2).mean(axis=1).sum(axis=0)) + 1e-9)
    given = np.abs(scores[:, 0].sum(axis=0))
    choices = np.array_split(rng.integers(3, size=(PERMUTATIONS, len(scores))), 10)
    flat = scores.reshape(3 * len(scores), -1)
    by_chance = np.concatenate(
        [np.abs(np.eye(3)[part].reshape(len(part), -1) @ flat).max(axis=1) for part in choices]
    )
    p = (1 + np.sum(by_chance >= given.max() - 1e-9)) / (1 + PERMUTATIONS)
    sign, value = divmod(int(given.argmax()), results.shape[2] + 1)
    if sign == len(SIGNS):
        return Verdict(p, "failures", None)
    return Verdict(p, SIGNS[sign], value if value < results.shape[2] else None)
