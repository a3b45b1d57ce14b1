"""Do the groups differ? Tests and effect sizes, for every parameter at once."""

from collections.abc import Sequence
from itertools import combinations
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import scipy
from scipy import special

LEVEL = 0.05  # of every test, and one minus that of every interval
# An adjusted p within a factor of 2 of the level. The posteriors' own Monte Carlo error can move it across.
BORDERLINE = (LEVEL / 2, LEVEL * 2)
PERMUTATIONS = 9999  # at first
MOST_PERMUTATIONS = 1_000_000  # leaves an error of about 1% in an adjusted p at the level
MOST_LABELS = 200_000_000  # permutations × donors, which take a few seconds
SETTLED = 4  # standard errors of the shuffling that must part each adjusted p from the level
BLOCK = 1000  # permutations in memory at once

T = TypeVar("T", float, np.ndarray)


class Interval(NamedTuple, Generic[T]):
    """An estimate with its 95% interval."""

    value: T
    low: T
    high: T


def kruskal_wallis(estimates: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """H and p for each column of estimates (donors, parameters). A constant column has H = 0 and p = 1."""
    import pandas as pd  # a run needs this module's constants alone

    # With ties allowed for, H is n − 1 times the share of the ranks' variance that lies between the groups.
    ranks = pd.DataFrame(estimates).rank().to_numpy() - (len(groups) + 1) / 2
    members = [ranks[groups == group] for group in np.unique(groups)]
    between, total = sum(own.sum(axis=0) ** 2 / len(own) for own in members), (ranks**2).sum(axis=0)
    statistic = (len(groups) - 1) * between / np.where(total > 0, total, np.inf)
    return statistic, special.chdtrc(len(members) - 1, statistic)


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    return np.reshape(scipy.stats.false_discovery_control(p.ravel()), p.shape)


def is_borderline(adjusted: np.ndarray) -> np.ndarray:
    return (adjusted >= BORDERLINE[0]) & (adjusted < BORDERLINE[1])


def mean_ranks(posteriors: list[np.ndarray]) -> np.ndarray:
    """Where each donor's posterior (draws, parameters) lies among all the donors' draws, from 0 to 1.

    It is the probability that this donor's value exceeds that of a donor picked at random. A vague
    posterior stays near one half wherever its mode happens to fall, so it weighs little in a test.
    """
    counts = np.array([len(draws) for draws in posteriors])
    ranks = scipy.stats.rankdata(np.concatenate(posteriors), axis=0) - 0.5
    return np.add.reduceat(ranks, np.cumsum(counts) - counts) / (counts[:, None] * counts.sum())


def _between(centred: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """The sum of squares between groups: on plain ranks, a multiple of Kruskal-Wallis's H."""
    sizes = enumerate(np.bincount(labellings[0]))
    return np.sum([((labellings == code) @ centred) ** 2 / n for code, n in sizes], axis=0)


def _welch(centred: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """t² of two groups, up to a factor. Unlike `_between`, a small group's wide spread does not raise it."""
    first, squares = (labellings == 0).astype(float), centred**2
    total, own = first @ centred, first @ squares  # the other group has the rest
    parts = zip(np.bincount(labellings[0]), (own, squares.sum(axis=0) - own), strict=True)
    variance = sum(np.maximum(x - total**2 / n, 0) / (n * max(n - 1, 1)) for n, x in parts)
    return total**2 / (variance + 1e-4 * squares.mean(axis=0) + 1e-20)


def permutation_p(
    scores: np.ndarray, groups: np.ndarray, rng: np.random.Generator, permutations: int = PERMUTATIONS
) -> np.ndarray:
    """For each column of scores (donors, parameters), the share of labellings that part the groups as far."""
    names, codes = np.unique(groups, return_inverse=True)
    centred, statistic_fn = scores - scores.mean(axis=0), _welch if len(names) == 2 else _between
    observed = statistic_fn(centred, codes[None]) * (1 - 1e-9) - 1e-20  # ties count, despite rounding
    as_far = np.ones(scores.shape[1])  # the true labelling is one
    for done in range(0, permutations, BLOCK):
        shuffled = rng.permuted(np.tile(codes, (min(BLOCK, permutations - done), 1)), axis=1)
        as_far += (statistic_fn(centred, shuffled) >= observed).sum(axis=0)
    return as_far / (permutations + 1)


def settled_p(comparisons: Sequence[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> np.ndarray:
    """(comparisons, parameters): `permutation_p` of each one's scores and groups.

    The shuffles are doubled while their luck could carry a p across LEVEL, once all are adjusted together.
    """
    most = np.array([min(MOST_PERMUTATIONS, MOST_LABELS // len(groups)) for _, groups in comparisons])
    p, done = np.array([permutation_p(*one, rng) for one in comparisons]), np.full(len(most), PERMUTATIONS)
    while len(doubted := np.flatnonzero((done < most) & _in_doubt(p, done[:, None]).any(axis=1))):
        for i in doubted.tolist():
            (scores, groups), more = comparisons[i], min(done[i], most[i] - done[i])
            # Both shares count the true labelling, which must count once.
            as_far = p[i] * (done[i] + 1) + permutation_p(scores, groups, rng, more) * (more + 1) - 1
            done[i] += more
            p[i] = np.rint(as_far) / (done[i] + 1)
    return p


def _in_doubt(p: np.ndarray, permutations: np.ndarray) -> np.ndarray:
    margin = SETTLED * np.sqrt(p * (1 - p) / permutations)
    low, high = (benjamini_hochberg(np.clip(bound, 0, 1)) for bound in (p - margin, p + margin))
    return (low < LEVEL) & (high >= LEVEL)


def unequal_spreads_p(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each column, the least p of Welch's test among the pairs of groups, times their number.

    Shuffling the labels takes a small group's wide spread for a shift. This does not.
    """
    members = [scores[groups == group] for group in np.unique(groups)]
    moments = [(own.mean(axis=0), own.std(axis=0, ddof=1), len(own)) for own in members if len(own) > 1]
    pairs, p = list(combinations(moments, 2)), np.ones(scores.shape[1])
    with np.errstate(invalid="ignore", divide="ignore"):
        for first, second in pairs:
            own = scipy.stats.ttest_ind_from_stats(*first, *second, equal_var=False).pvalue
            p = np.fmin(p, len(pairs) * own)
    return p


def mean_difference(first: list[np.ndarray], second: list[np.ndarray]) -> Interval[np.ndarray]:
    """The second group's mean less the first's, from each donor's posterior (draws, parameters).

    The interval is Welch's. A group's variance is that between its donors' means plus that within their
    posteriors, so vague posteriors widen it. With one donor in a group there is no interval.
    """
    means, errors, freedom = [], [], []
    for group in (first, second):
        centres = np.array([draws.mean(axis=0) for draws in group])
        between = centres.var(axis=0, ddof=1) if len(group) > 1 else np.nan
        means.append(centres.mean(axis=0))
        errors.append((between + np.mean([draws.var(axis=0) for draws in group], axis=0)) / len(group))
        freedom.append(len(group) - 1)
    variance = errors[0] + errors[1]
    with np.errstate(invalid="ignore", divide="ignore"):
        welch = variance**2 / (errors[0] ** 2 / freedom[0] + errors[1] ** 2 / freedom[1])
    # A discrete parameter can be certain, and the same throughout each group. It then has no freedom.
    margin = np.where(variance == 0, 0, special.stdtrit(welch, 1 - LEVEL / 2) * np.sqrt(variance))
    difference = means[1] - means[0]
    return Interval(difference, difference - margin, difference + margin)
