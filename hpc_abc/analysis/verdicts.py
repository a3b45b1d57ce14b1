"""The verdict on new cases, from their posteriors and those of a study."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from hpc_abc.analysis import held_out, pathology
from hpc_abc.analysis.design import Question, make_design
from hpc_abc.analysis.diagnosis import COMMON, scored_groups, taking_part, unscorable
from hpc_abc.analysis.groups import Interval
from hpc_abc.analysis.information import monte_carlo_error
from hpc_abc.analysis.measurements import Measurements, Series
from hpc_abc.analysis.population import ENDS, CohortFit, Scorer
from hpc_abc.analysis.posteriors import Posteriors, marked
from hpc_abc.analysis.residuals import is_misfit, suspect_value, verdict_on_fit
from hpc_abc.analysis.unlike import (
    Oddity,
    compare_measurements,
    compare_odds,
    compare_parameters,
    unlike_anyone,
)
from hpc_abc.errors import InputError
from hpc_abc.files.identity import to_json
from hpc_abc.problem.batch import generator
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.repeats import pooled
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.samplers.cohort.likelihood import Likelihoods

PEERS = 20  # cases with the same design, such as the dose, that give raw values a range
SMALL_COUNT = 100  # whole numbers up to this often agree by chance
DRIVERS = 3  # parameters named behind a verdict, at most
NOTABLE = 0.2  # log odds that one of them must add
STEADY = 25  # points that a percentile may span, over one Monte Carlo error to either side of the mean
RANGE = ("value", "value_low", "value_high", "range_low", "range_high")  # the columns of each quantity
NO_BETTER = "the test is not shown to beat a guess"

LikelihoodsFn = Callable[[Posterior], Likelihoods]


class _Odds(NamedTuple):
    """What a rule makes of one case."""

    probabilities: np.ndarray  # (groups,)
    support: np.ndarray  # what each quantity adds to the log odds of the likeliest group against the next
    log_odds: float  # of those two
    known: np.ndarray  # the same of the cases that it learned from


def _leaders(probabilities: np.ndarray) -> tuple[int, int]:
    """The runner-up, and the likeliest."""
    runner_up, likeliest = np.argsort(probabilities)[-2:]
    return int(runner_up), int(likeliest)


class _Regression:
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

    def odds(self, new: Posterior, means: np.ndarray, training: np.ndarray) -> _Odds:
        probabilities = held_out.group_probabilities(self._known, training[None], means[None])[0, 0]
        scored = np.vstack([self._known.means[training], means])
        terms = held_out.pair_terms(self._known, _leaders(probabilities), training[None], scored)[0]
        return _Odds(probabilities, terms[-1, :-1], terms[-1].sum(), terms[:-1].sum(axis=-1))


class _Populations:
    """How likely the measurements are in each group of the cohort model."""

    def __init__(
        self, scorer: Scorer, groups: Sequence[str], codes: np.ndarray, likelihoods_fn: LikelihoodsFn
    ) -> None:
        assert scorer.held_out is not None
        self._fit, self._likelihoods_fn, self.names = scorer.fit, likelihoods_fn, scorer.fit.names
        design = scorer.fit.design
        self._columns = [design.groups.index(name) for name in groups]
        members = np.isin(design.codes, self._columns)
        self._density = scorer.held_out.log_density[members][:, self._columns]
        self._log_weights, counted = scorer.held_out.log_weights[members], design.comparable(groups)[members]
        self.confusion = held_out.confusion(
            special.softmax(self._density, axis=1)[None], codes, counted[None]
        )
        self.fewest, self._held_out = np.bincount(codes[counted]).min(), scorer.held_out

    def auc(self, group: int, rival: int) -> Interval[float]:
        """On held-out cases of the two, at the covariates that both have."""
        design, pair = self._fit.design, (self._columns[group], self._columns[rival])
        rows = np.flatnonzero(design.comparable([design.groups[code] for code in pair]))
        log_odds = self._held_out.paired_log_odds(*pair)[np.ix_(rows, rows)]
        return held_out.paired_auc(log_odds, design.codes[rows] == pair[0])

    def odds(self, new: Posterior, means: np.ndarray, training: np.ndarray) -> _Odds:
        log_weights = self._log_weights[~training].sum(axis=0)
        score = pathology.score(self._fit, self._likelihoods_fn(new), new.case, log_weights)
        own = score.log_density[self._columns]
        runner_up, likeliest = _leaders(own)
        support = score.support(self._columns[likeliest], self._columns[runner_up])
        known = self._density[training, likeliest] - self._density[training, runner_up]
        return _Odds(special.softmax(own), support, own[likeliest] - own[runner_up], known)


class _Rule:
    """Gives a verdict only on a case that is like the study's."""

    def __init__(
        self, known: Posteriors, study: Result, scorer: Scorer | None, likelihoods_fn: LikelihoodsFn | None
    ) -> None:
        self.groups = scored_groups(known)
        members = np.flatnonzero(np.isin(known.groups, self.groups))
        codes = np.array([self.groups.index(group) for group in known.groups[members]])
        self._known = held_out.Labelled(known.means[members], known.variances[members], codes)
        self._model, self._logarithmic = study.model, known.logarithmic
        self.design = (
            scorer.fit.design if scorer else make_design(study.model, study.cohort.cases, Question())
        )
        self._classifier: _Regression | _Populations
        if scorer and scorer.held_out and likelihoods_fn:
            self._classifier = _Populations(scorer, self.groups, codes, likelihoods_fn)
        else:
            self._classifier = _Regression(self._known, known.parameters)
        study = study.with_(study[known.cases[member]] for member in members)
        self._cases, self._data = study.cohort.cases, Measurements.of(study)
        self._designs = np.array([_design(study.model, case) for case in self._cases])
        self._values = list(map(_values, self._data.series))
        counts = pd.DataFrame(list(map(_measured, self._data.series))).fillna(0)
        self._expected = set(counts.columns[(counts > 0).mean() >= COMMON])
        self._enough = counts.sum(axis=1).median() / 2
        self.columns = ["verdict", "withheld", *(f"probability_{group}" for group in self.groups)]
        self.columns += ["error_rate", "error_low", "error_high", "drivers"]
        self.columns += [f"percentile_{name}" for name in known.parameters]

    def judge(
        self, new: Posterior, means: np.ndarray, errors: np.ndarray, uninformed: np.ndarray
    ) -> dict[str, object]:
        series = Series.of(self._model, new)
        # A case of the study must not learn from itself.
        values, pairs = _values(series), zip(self._cases, self._values, strict=True)
        training = np.array(
            [not _is_same(values, other, case.name == new.case.name) for case, other in pairs]
        )
        if len(set(self._known.codes[training])) < len(self.groups):
            return _withheld(f"one of the study's groups is all copies of this {self._model.noun}")
        setting = self.design.lacks(new.case) or self.design.unmatched(new.case, self.groups)
        obstacles = self._obstacle(new, series, means, training), setting
        if any(obstacles):
            return _withheld("; ".join(filter(None, obstacles)))
        odds = self._classifier.odds(new, means, training)
        percentiles = _percentiles(
            means, errors, uninformed, self._known.means[training & (self._known.codes == 0)]
        )
        runner_up, likeliest = _leaders(odds.probabilities)
        name = f"the chance of {self.groups[likeliest]} over that of {self.groups[runner_up]}"
        if odd := compare_odds(name, odds.known, odds.log_odds):
            return _withheld(unlike_anyone(odd))
        if held_out.is_clear(odds.probabilities) and (doubt := self._doubts[likeliest]):
            # Its probability would be read as a verdict.
            row = ["", doubt, *np.full(len(self.groups) + 3, np.nan), ""]
        elif held_out.is_clear(odds.probabilities):
            vague = set(compress(self._model.names, uninformed))
            grounds = [*self._error_rate(likeliest), _drivers(self._classifier.names, odds.support, vague)]
            row = [self.groups[likeliest], "", *odds.probabilities, *grounds]
        else:
            rivals = " and ".join(self.groups[code] for code in sorted((runner_up, likeliest)))
            row = ["", f"too close to call between {rivals}", *odds.probabilities, np.nan, np.nan, np.nan, ""]
        return dict(zip(self.columns, [*row, *percentiles], strict=True))

    def peers(self, new: Posterior) -> np.ndarray:
        """Marks the cases whose raw values can be set beside this one's: none, if its dose is a new one."""
        shape, own = self._data.series[0].values.shape, Series.of(self._model, new).values.shape
        fits = own[1] == shape[1] if self._model.axis else own == shape
        alike = self._designs == _design(self._model, new.case)
        return alike & (fits and not self._data.incomparable and (alike.all() or alike.sum() >= PEERS))

    def _obstacle(self, new: Posterior, series: Series, means: np.ndarray, training: np.ndarray) -> str:
        """Why there can be no verdict, or nothing."""
        model, counts = self._model, _measured(series)
        suspect, fault = suspect_value(model, new), _fault(new, model.noun)
        odd: list[Oddity] = []
        compared = self._expected
        if peers := list(compress(self._data.series, training & self.peers(new))):
            odd, marks = compare_measurements(model, peers, series)
            compared = set(compress(series.outputs, marks))
        # One slip cannot explain other odd values. A fit that strains at those may well blame a sound one.
        if suspect and all(
            oddity.name == suspect or suspect.startswith(f"{oddity.name} (") for oddity in odd
        ):
            return f"{suspect} may be mistyped: the model does not fit it"
        if odd:
            return "; ".join(filter(None, [unlike_anyone(odd), fault]))
        if fault:
            return fault
        if sum(counts.values()) < self._enough or not all(map(counts.get, self._expected)):
            # Such a posterior falls back on the prior, which the rule would read as a finding.
            return f"too few measurements, beside the study's {model.noun}s"
        if self._expected - compared:
            span = f"the {model.place}s of the study's {model.noun}s"
            return f"measured only before or after {span}, so it cannot be compared"
        known = self._known.means[training], self._known.variances[training]
        odd = compare_parameters(model.names, self._logarithmic, *known, means)
        return unlike_anyone(odd) if odd else ""

    @cached_property
    def _doubts(self) -> list[str]:
        return [self._doubt(verdict) for verdict in range(len(self.groups))]

    def _doubt(self, verdict: int) -> str:
        """Why the study does not bear this verdict out, or nothing. It must beat each of the others."""
        start = f"on the study's held-out {self._model.noun}s, {NO_BETTER}"
        for rival in (code for code in range(len(self.groups)) if code != verdict):
            auc, low, high = self._classifier.auc(verdict, rival)
            if low <= held_out.GUESS:
                names = " and ".join(self.groups[code] for code in sorted((verdict, rival)))
                return f"{start} between {names} (AUC {auc:.2f}, from {low:.2f} to {high:.2f})"
        if (high := self._error_rate(verdict)[2]) >= 1 - 1 / len(self.groups):
            return f"{start}: up to {high:.0%} of such verdicts may be wrong"
        return ""

    def _error_rate(self, verdict: int) -> tuple[float, float, float]:
        """How often this verdict was wrong on held-out cases, with its interval."""
        confusion = self._classifier.confusion
        if not (given := confusion[:, verdict].sum()):
            return np.nan, 0, 1
        # All groups weigh the same, so the smallest limits the precision.
        count = given * self._classifier.fewest
        return held_out.proportion_interval(1 - confusion[verdict, verdict] / given, count)


def check_study(known: Posteriors, scorer: Scorer | None) -> None:
    """Refuses one that can give no fair verdict."""
    groups = scored_groups(taking_part(known, scorer))
    if reason := unscorable(scorer, groups):
        raise InputError(f"no verdict would be fair: {reason}. See --adjust none")
    if scorer and scorer.fit.fault:
        raise InputError(f"the cohort model can give no verdict, as {scorer.fit.fault}")
    if scorer and scorer.held_out is None and scorer.fit.design.adjusted:
        raise InputError(f"there are too few {known.noun}s for verdicts that allow for a covariate")


def _ranges(fit: CohortFit, reference: str, new: Posterior, vague: Collection[str]) -> dict[str, float]:
    """The case's estimate of each informed quantity, and the reference group's range at its covariates."""
    if fit.design.lacks(new.case):
        return {}
    ends = fit.usual_range(reference, fit.design.columns([new.case])[0])
    cells: dict[str, float] = {}
    for name, low, high in zip(fit.names, *ends, strict=True):
        if name not in vague and not np.isnan(low):
            own = np.quantile(new[name] if name in new.parameters else new.case.conditions[name], ENDS)
            cells |= {f"{part}_{name}": x for part, x in zip(RANGE, (*own, low, high), strict=True)}
    return cells


def verdict_table(
    known: Posteriors, new: Result, scorer: Scorer | None = None, likelihoods_fn: LikelihoodsFn | None = None
) -> pd.DataFrame:
    """A row for each new case: the likeliest group and its held-out error rate, or why there is no verdict.

    Probabilities and error rates take all groups as equally common. Percentiles are in the reference group.
    `attrs["uncompared"]` names the cases whose raw values could not be set beside the study's.
    """
    check_study(known, scorer)
    known = taking_part(known, scorer)
    fresh = replace(Posteriors.of(new), logarithmic=known.logarithmic)
    assert known.result is not None and fresh.uninformed is not None
    rule = _Rule(known, known.result, scorer, likelihoods_fn)
    rows = list(map(rule.judge, new.values(), fresh.means, _mean_errors(fresh, new), fresh.uninformed))
    table = pd.DataFrame(rows, columns=rule.columns).assign(
        uninformed=marked(fresh.parameters, fresh.uninformed)
    )
    if scorer:
        vague = (set(compress(fresh.parameters, marks)) for marks in fresh.uninformed)
        ranges = [_ranges(scorer.fit, rule.groups[0], one, next(vague)) for one in new.values()]
        columns = [f"{part}_{name}" for name in scorer.fit.names for part in RANGE]
        table = table.join(pd.DataFrame(ranges, columns=columns))
    table.insert(0, fresh.dimension, fresh.cases)
    table.attrs["uncompared"] = [name for name, one in new.items() if not rule.peers(one).any()]
    return table.assign(synthetic="yes") if known.synthetic or fresh.synthetic else table


def _mean_errors(posteriors: Posteriors, result: Result) -> np.ndarray:
    """(cases, parameters): the Monte Carlo error of each posterior mean."""
    families = (posterior.record.ancestor for posterior in result.values())
    return (
        np.array(list(map(monte_carlo_error, posteriors.coordinates, families))) * posteriors.variances**0.5
    )


def _percentiles(
    means: np.ndarray, errors: np.ndarray, uninformed: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """Where the means lie among the reference group's (cases, parameters), or NaN where that is noise."""
    low, middle, high = (
        50 + 50 * np.sign(means + step * errors - reference).mean(axis=0) for step in (-1, 0, 1)
    )
    return np.where(~uninformed & (high - low <= STEADY), middle, np.nan)


def _withheld(reason: str) -> dict[str, object]:
    return {"verdict": "", "withheld": reason}


def _design(model: Model, case: Case) -> str:
    return to_json(model.design(case), sort_keys=True)


def _values(series: Series) -> set[tuple[int, float, float]]:
    """Column, place and value, after the start. Zeros agree of themselves, so they are left out."""
    later = zip(series.places[series.start :].tolist(), series.values[series.start :].tolist(), strict=True)
    return {(i, place, x) for place, row in later for i, x in enumerate(row) if abs(x) > 0}


def _is_same(
    own: set[tuple[int, float, float]], other: set[tuple[int, float, float]], namesakes: bool
) -> bool:
    """Whether most of a case's values are the other's, as when one was since corrected or left out."""
    shared = [value for _, _, value in own & other]
    return len(shared) > len(own) / 2 and (namesakes or any(x % 1 or abs(x) > SMALL_COUNT for x in shared))


def _drivers(names: Sequence[str], support: np.ndarray, uninformed: Collection[str]) -> str:
    """The parameters that add most to the log odds of the likeliest group against the runner-up."""
    return ", ".join(
        f"{names[i]} {support[i]:+.1f}" + (" (uninformed)" if names[i] in uninformed else "")
        for i in np.argsort(-support)[:DRIVERS]
        if support[i] >= NOTABLE
    )


def _fault(posterior: Posterior, noun: str) -> str:
    """What is wrong with its inference, if anything."""
    if is_misfit(posterior):
        return f"the model does not fit this {noun}"
    if not posterior.record.converged:
        return "the inference did not converge"
    return "too few simulations to check the fit" if verdict_on_fit(posterior) == "unchecked" else ""


def _measured(series: Series) -> dict[str, int]:
    """At how many places a case has each output, after the start."""
    _, values = pooled(series.places[series.start :], series.values[series.start :])
    return dict(zip(series.outputs, np.isfinite(values).sum(axis=0), strict=True))
