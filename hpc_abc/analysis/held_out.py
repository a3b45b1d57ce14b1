"""Scores of a classifier on donors that it has not seen, by repeated stratified cross-validation."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.analysis.classifiers import fit_logistic
from hpc_abc.analysis.groups import LEVEL, Interval

Classifier = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # see `classifiers`

FOLDS = 8
REPEATS = 20
SMALLEST_GROUP = 3  # one donor to hold out, and two to learn a spread from
Z = -special.ndtri(LEVEL / 2)
# Every donor both trains and tests, so any two donors meet twice. With no signal, that doubles the
# variance of a linear rule's score against that of a test set of the same size.
REUSE = 2.0
# The odds, 60 to 40, by which a verdict must beat the runner-up. Under the default settings their log is
# several times its Monte Carlo error, so the same data do not get opposite verdicts.
CLEAR_ODDS = 1.5
GUESS = 0.5  # its AUC


class Labelled(NamedTuple):
    """The donors that verdicts are learned from."""

    means: np.ndarray  # (donors, features), of the posteriors
    variances: np.ndarray  # likewise
    codes: np.ndarray  # (donors,) of the groups, from 0


class Performance(NamedTuple):
    auc: Interval[float]
    sensitivity: Interval[float]
    specificity: Interval[float]


def training_sets(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Marks (folds, donors). A donor is held out once a repeat; a fold holds out some of each group."""
    names, sizes = np.unique(groups, return_counts=True)
    folds = min(FOLDS, sizes.min())
    fold_of = np.empty((REPEATS, len(groups)), dtype=int)
    for name, size in zip(names, sizes, strict=True):
        fold_of[:, groups == name] = rng.permuted(np.tile(np.arange(size) % folds, (REPEATS, 1)), axis=1)
    return (fold_of[:, None] != np.arange(folds)[:, None]).reshape(-1, len(groups))


def cross_validate(
    classifier: Classifier, features: np.ndarray, ill: np.ndarray, training: np.ndarray
) -> Performance:
    return performance(classifier(features, ill, training), ill, ~training)


def performance(scores: np.ndarray, ill: np.ndarray, held: np.ndarray) -> Performance:
    """AUC, sensitivity and specificity, of the scores (folds, donors) that `held` marks.

    The AUC compares only donors held out together. Pooling the scores of different folds biases it
    low, as leaving a donor out moves the rule away from that donor.
    """
    net_wins = sum(
        np.sign(score[out & ill, None] - score[out & ~ill]).sum()
        for score, out in zip(scores, held, strict=True)
    )
    pairs = (held & ill).sum(axis=1) @ (held & ~ill).sum(axis=1)
    patients, controls = (held & ill).any(axis=0).sum(), (held & ~ill).any(axis=0).sum()
    return Performance(
        _auc_interval((net_wins / pairs + 1) / 2, patients, controls),
        proportion_interval((scores > 0)[held & ill].mean(), patients),
        proportion_interval((scores <= 0)[held & ~ill].mean(), controls),
    )


def paired_auc(scores: np.ndarray, ill: np.ndarray) -> Interval[float]:
    """From the scores (donors, donors) of each row's donor, held out together with the column's."""
    net_wins = np.sign(scores - scores.T)[ill][:, ~ill].mean()
    return _auc_interval((net_wins + 1) / 2, ill.sum(), (~ill).sum())


def in_sample(classifier: Classifier, features: np.ndarray, ill: np.ndarray) -> tuple[float, float]:
    """Sensitivity and specificity on the donors that the rule was fitted to, as in the paper's Table 3."""
    called = classifier(features, ill, np.ones((1, len(ill)), dtype=bool))[0] > 0
    return called[ill].mean(), (~called[~ill]).mean()


def group_probabilities(known: Labelled, training: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """(folds, scored donors, groups), were all groups equally common.

    Each pair of groups gets the regression that `cross_validate` scores, and their odds are coupled as in
    Price et al. 1995.
    """
    count = known.codes.max() + 1
    against = np.zeros((count, len(training), len(scored)))  # log(1 + the odds of each rival)
    for first, second in combinations(range(count), 2):
        log_odds = pair_terms(known, (first, second), training, scored).sum(axis=-1)
        against[first] = np.logaddexp(against[first], log_odds)
        against[second] = np.logaddexp(against[second], -log_odds)
    return np.moveaxis(special.softmax(-against, axis=0), 0, -1)


def pair_terms(
    known: Labelled, pair: tuple[int, int], training: np.ndarray, scored: np.ndarray
) -> np.ndarray:
    """The terms of the log odds of the pair's second group: (folds, scored donors, features + 1)."""
    members = np.isin(known.codes, pair)
    means, variances, codes = (values[members] for values in known)
    return fit_logistic(means, codes == pair[1], training[:, members], variances).terms(scored)


def is_clear(probabilities: np.ndarray) -> np.ndarray:
    """Whether the likeliest group, along the last axis, leads by enough for a verdict."""
    ordered = np.sort(probabilities)
    return ordered[..., -1] >= CLEAR_ODDS * ordered[..., -2]


def confusion(probabilities: np.ndarray, codes: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The share of each true group's held-out donors (rows) who get each verdict (columns).

    `probabilities` are (folds, donors, groups). Those too close to call get no verdict, so a row may sum to
    less than 1.
    """
    groups = range(probabilities.shape[-1])
    verdicts = (probabilities.argmax(axis=-1)[..., None] == groups) & is_clear(probabilities)[..., None]
    return np.array([verdicts[held & (codes == code)].mean(axis=0) for code in groups])


def proportion_interval(share: float, count: float) -> Interval[float]:
    """Wilson's interval. The share may be a mean over repeats, so it need not be a whole number of donors."""
    return _score_interval(share, lambda p: p * (1 - p) / count)


def _auc_interval(auc: float, patients: int, controls: int) -> Interval[float]:
    """Hanley and McNeil's variance in a score interval (Newcombe 2006), which stays wide at an AUC of 1."""
    others = (patients + controls) / 2 - 1

    def variance(a: float) -> float:
        return REUSE * a * (1 - a) * (1 + others * ((1 - a) / (2 - a) + a / (1 + a))) / (patients * controls)

    return _score_interval(auc, variance)


def _score_interval(estimate: float, variance: Callable[[float], float]) -> Interval[float]:
    """The true values in [0, 1] from which the estimate is at most Z of their standard deviations away."""

    def end(beyond: float) -> float:
        within = estimate
        for _ in range(40):  # bisection, as scipy.optimize takes longer to import than all scores to compute
            middle = (within + beyond) / 2
            if (middle - estimate) ** 2 <= Z**2 * variance(middle):
                within = middle
            else:
                beyond = middle
        return round(within, 8)

    return Interval(estimate, end(0), end(1))
