"""The odds of each group for a new case, by one of two classifiers with the same members.

Each has the `names` of its quantities, its held-out `confusion` matrix, and the size of the smallest group
behind that (`fewest`). Groups are given by their codes. `training` marks the known cases to learn from.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.analysis import held_out, pathology
from hpc_abc.analysis.groups import Interval
from hpc_abc.analysis.population import Scorer
from hpc_abc.problem.batch import generator
from hpc_abc.problem.result import Posterior
from hpc_abc.samplers.cohort.likelihood import Likelihoods

LikelihoodsFn = Callable[[Posterior], Likelihoods]


class Odds(NamedTuple):
    """What a rule makes of one case."""

    probabilities: np.ndarray  # (groups,)
    support: np.ndarray  # what each quantity adds to the log odds of the likeliest group against the next
    log_odds: float  # of those two
    known: np.ndarray  # the same of the cases that it learned from


def leaders(probabilities: np.ndarray) -> tuple[int, int]:
    """The runner-up, and the likeliest."""
    runner_up, likeliest = np.argsort(probabilities)[-2:]
    return int(runner_up), int(likeliest)


class RegressionOdds:
    """Logistic regression on the posterior means, where there is no cohort model."""

    def __init__(self, known: held_out.Labelled, names: Sequence[str]) -> None:
        self._known, self.names = known, names
        folds = held_out.training_sets(known.codes, generator("folds"))
        probabilities = held_out.group_probabilities(known, folds, known.means)
        self.confusion = held_out.confusion(probabilities, known.codes, ~folds)
        self.fewest, self._held = np.bincount(known.codes).min(), ~folds

    def auc(self, group: int, rival: int) -> Interval[float]:
        """On held-out cases of the two."""
        known, held = self._known, self._held & np.isin(self._known.codes, (group, rival))
        log_odds = held_out.pair_terms(known, (rival, group), ~self._held, known.means).sum(axis=-1)
        return held_out.performance(log_odds, known.codes == group, held).auc

    def odds(self, new: Posterior, means: np.ndarray, training: np.ndarray) -> Odds:
        probabilities = held_out.group_probabilities(self._known, training[None], means[None])[0, 0]
        scored = np.vstack([self._known.means[training], means])
        terms = held_out.pair_terms(self._known, leaders(probabilities), training[None], scored)[0]
        return Odds(probabilities, terms[-1, :-1], terms[-1].sum(), terms[:-1].sum(axis=-1))


class CohortOdds:
    """How likely the measurements are in each group of the cohort model."""

    def __init__(
        self, scorer: Scorer, groups: Sequence[str], codes: np.ndarray, likelihoods_fn: LikelihoodsFn
    ) -> None:
        assert scorer.held_out is not None
        self._scorer, self._likelihoods_fn, self.names = scorer, likelihoods_fn, scorer.fit.names
        design = scorer.fit.design
        self._columns = [design.groups.index(name) for name in groups]
        members = np.isin(design.codes, self._columns)
        self._density = scorer.held_out.log_density[members][:, self._columns]
        self._log_weights, counted = scorer.held_out.log_weights[members], design.comparable(groups)[members]
        probabilities = special.softmax(self._density, axis=1)
        self.confusion = held_out.confusion(probabilities[None], codes, counted[None])
        self.fewest = np.bincount(codes[counted]).min()

    def auc(self, group: int, rival: int) -> Interval[float]:
        return self._scorer.auc(self._columns[group], self._columns[rival])

    def odds(self, new: Posterior, means: np.ndarray, training: np.ndarray) -> Odds:
        log_weights = self._log_weights[~training].sum(axis=0)
        score = pathology.score(self._scorer.fit, self._likelihoods_fn(new), new.case, log_weights)
        own = score.log_density[self._columns]
        runner_up, likeliest = leaders(own)
        support = score.support(self._columns[likeliest], self._columns[runner_up])
        known = self._density[training, likeliest] - self._density[training, runner_up]
        return Odds(special.softmax(own), support, own[likeliest] - own[runner_up], known)
