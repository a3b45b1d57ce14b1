"""The verdict on new cases, from their posteriors and those of a study."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from hpc_abc.analysis import held_out
from hpc_abc.analysis.design import Question, conditions_key, make_design
from hpc_abc.analysis.diagnosis import COMMON, scored_groups, taking_part, unscorable
from hpc_abc.analysis.information import monte_carlo_error
from hpc_abc.analysis.measurements import Measurements, Series
from hpc_abc.analysis.odds import CohortOdds, LikelihoodsFn, Odds, RegressionOdds, leaders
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
from hpc_abc.problem.repeats import pooled
from hpc_abc.problem.result import Posterior, Result

PEERS = 20  # cases with the same design, such as the dose, that give raw values a range
SMALL_COUNT = 100  # whole numbers up to this often agree by chance
DRIVERS = 3  # parameters named behind a verdict, at most
NOTABLE = 0.2  # log odds that one of them must add
STEADY = 25  # points that a percentile may span, over one Monte Carlo error to either side of the mean
RANGE = ("value", "value_low", "value_high", "range_low", "range_high")  # the columns of each quantity
ERROR = ("error_rate", "error_low", "error_high")
NO_BETTER = "the test is not shown to beat a guess"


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
        self._classifier: RegressionOdds | CohortOdds
        if scorer and scorer.held_out and likelihoods_fn:
            self._classifier = CohortOdds(scorer, self.groups, codes, likelihoods_fn)
        else:
            self._classifier = RegressionOdds(self._known, known.parameters)
        study = study.with_(study[known.cases[member]] for member in members)
        self._cases, self._data = study.cohort.cases, Measurements.of(study)
        self._conditions = np.array([conditions_key(study.model, case) for case in self._cases])
        self._values = list(map(_values, self._data.series))
        counts = pd.DataFrame(list(map(_measured, self._data.series))).fillna(0)
        self._expected = set(counts.columns[(counts > 0).mean() >= COMMON])
        self._enough = counts.sum(axis=1).median() / 2
        self._probabilities = [f"probability_{group}" for group in self.groups]
        self._percentiles = [f"percentile_{name}" for name in known.parameters]
        self.columns = ["verdict", "withheld", *self._probabilities, *ERROR, "drivers", *self._percentiles]

    def judge(
        self, new: Posterior, means: np.ndarray, errors: np.ndarray, uninformed: np.ndarray
    ) -> dict[str, object]:
        """Its row of the table, without the cells that stay empty."""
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
        runner_up, likeliest = leaders(odds.probabilities)
        name = f"the chance of {self.groups[likeliest]} over that of {self.groups[runner_up]}"
        if odd := compare_odds(name, odds.known, odds.log_odds):
            return _withheld(unlike_anyone(odd))
        reference = self._known.means[training & (self._known.codes == 0)]
        percentiles = _percentiles(means, errors, uninformed, reference)
        return self._verdict(odds, uninformed) | dict(zip(self._percentiles, percentiles, strict=True))

    def _verdict(self, odds: Odds, uninformed: np.ndarray) -> dict[str, object]:
        """For a case that is like the study's."""
        runner_up, likeliest = leaders(odds.probabilities)
        probabilities = dict(zip(self._probabilities, odds.probabilities, strict=True))
        if not held_out.is_clear(odds.probabilities):
            reason = f"too close to call between {self._both(runner_up, likeliest)}"
            return _withheld(reason) | probabilities | {"drivers": ""}
        if doubt := self._doubts[likeliest]:
            return _withheld(doubt) | {"drivers": ""}  # a probability would be read as a verdict
        error = dict(zip(ERROR, self._error_rate(likeliest), strict=True))
        drivers = _drivers(self._classifier.names, odds.support, set(compress(self._model.names, uninformed)))
        return {"verdict": self.groups[likeliest], "withheld": "", "drivers": drivers} | probabilities | error

    def _both(self, *codes: int) -> str:
        return " and ".join(self.groups[code] for code in sorted(codes))

    def peers(self, new: Posterior) -> np.ndarray:
        """Marks the cases whose raw values can be set beside this one's: none, if its dose is a new one."""
        shape, own = self._data.series[0].values.shape, Series.of(self._model, new).values.shape
        fits = own[1] == shape[1] if self._model.axis else own == shape
        alike = self._conditions == conditions_key(self._model, new.case)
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
                names = self._both(verdict, rival)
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
    table = pd.DataFrame(rows, columns=rule.columns)
    table["uninformed"] = marked(fresh.parameters, fresh.uninformed)
    if scorer:
        ranges = [
            _ranges(scorer.fit, rule.groups[0], one, set(compress(fresh.parameters, marks)))
            for one, marks in zip(new.values(), fresh.uninformed, strict=True)
        ]
        columns = [f"{part}_{name}" for name in scorer.fit.names for part in RANGE]
        table = table.join(pd.DataFrame(ranges, columns=columns))
    table.insert(0, fresh.dimension, fresh.cases)
    table.attrs["uncompared"] = [name for name, one in new.items() if not rule.peers(one).any()]
    return table.assign(synthetic="yes") if known.synthetic or fresh.synthetic else table


def _mean_errors(posteriors: Posteriors, result: Result) -> np.ndarray:
    """(cases, parameters): the Monte Carlo error of each posterior mean."""
    families = (posterior.record.ancestor for posterior in result.values())
    in_sds = np.array(list(map(monte_carlo_error, posteriors.coordinates, families)))
    return in_sds * np.sqrt(posteriors.variances)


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
