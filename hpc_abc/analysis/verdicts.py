"""The verdict on new cases, from their posteriors and those of a study."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from hpc_abc.analysis import held_out
from hpc_abc.analysis.diagnosis import COMMON, scored_groups
from hpc_abc.analysis.information import monte_carlo_error
from hpc_abc.analysis.measurements import Measurements, Series
from hpc_abc.analysis.posteriors import Posteriors, marked
from hpc_abc.analysis.residuals import is_misfit, suspect_value, verdict_on_fit
from hpc_abc.analysis.unlike import (
    Oddity,
    compare_measurements,
    compare_odds,
    compare_parameters,
    unlike_anyone,
)
from hpc_abc.files.identity import to_json
from hpc_abc.problem.batch import generator
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.repeats import pooled
from hpc_abc.problem.result import Posterior, Result

PEERS = 20  # cases with the same design, such as the dose, that give raw values a range
SMALL_COUNT = 100  # whole numbers up to this often agree by chance
DRIVERS = 3  # parameters named behind a verdict, at most
NOTABLE = 0.2  # log odds that one of them must add
STEADY = 25  # points that a percentile may span, over one Monte Carlo error to either side of the mean


class _Rule:
    """Logistic regression on the posterior means of a study's cases."""

    def __init__(self, known: Posteriors, study: Result) -> None:
        self.groups = scored_groups(known)
        members = np.flatnonzero(np.isin(known.groups, self.groups))
        codes = np.array([self.groups.index(group) for group in known.groups[members]])
        self._known = held_out.Labelled(known.means[members], known.variances[members], codes)
        self._model, self._logarithmic = study.model, known.logarithmic
        study = study.with_(study[known.cases[member]] for member in members)
        self._cases, self._data = study.cohort.cases, Measurements.of(study)
        self._designs = np.array([_design(study.model, case) for case in self._cases])
        self._values = list(map(_values, self._data.series))
        counts = pd.DataFrame(list(map(_measured, self._data.series))).fillna(0)
        self._expected = set(counts.columns[(counts > 0).mean() >= COMMON])
        self._enough = counts.sum(axis=1).median() / 2
        folds = held_out.training_sets(codes, generator("folds"))
        self._confusion = held_out.confusion(self._known, folds)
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
        if obstacle := self._obstacle(new, series, means, training):
            return _withheld(obstacle)
        case = training[None], means[None]
        probabilities = held_out.group_probabilities(self._known, *case)[0, 0]
        percentiles = _percentiles(
            means, errors, uninformed, self._known.means[training & (self._known.codes == 0)]
        )
        runner_up, likeliest = np.argsort(probabilities)[-2:]
        if odd := self._odd_odds((runner_up, likeliest), training, means):
            return _withheld(unlike_anyone(odd))
        if held_out.is_clear(probabilities):
            support = held_out.pair_terms(self._known, (runner_up, likeliest), *case)[0, 0, :-1]
            grounds = [*self._error_rate(likeliest), _drivers(self._model.names, support, uninformed)]
            row = [self.groups[likeliest], "", *probabilities, *grounds]
        else:
            rivals = " and ".join(self.groups[code] for code in sorted((runner_up, likeliest)))
            row = ["", f"too close to call between {rivals}", *probabilities, np.nan, np.nan, np.nan, ""]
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

    def _odd_odds(self, pair: tuple[int, int], training: np.ndarray, means: np.ndarray) -> list[Oddity]:
        scored = np.vstack([self._known.means[training], means])
        log_odds = held_out.pair_terms(self._known, pair, training[None], scored)[0].sum(axis=-1)
        name = f"the chance of {self.groups[pair[1]]} over that of {self.groups[pair[0]]}"
        return compare_odds(name, log_odds[:-1], log_odds[-1])

    def _error_rate(self, verdict: int) -> tuple[float, float, float]:
        """How often this verdict was wrong on held-out cases, with its interval."""
        if not (given := self._confusion[:, verdict].sum()):
            return np.nan, 0, 1
        # All groups weigh the same, so the smallest limits the precision.
        count = given * np.bincount(self._known.codes).min()
        return held_out.proportion_interval(1 - self._confusion[verdict, verdict] / given, count)


def verdict_table(known: Posteriors, new: Result) -> pd.DataFrame:
    """A row for each new case: the likeliest group and its held-out error rate, or why there is no verdict.

    Probabilities and error rates take all groups as equally common. Percentiles are in the reference group.
    `attrs["uncompared"]` names the cases whose raw values could not be set beside the study's.
    """
    fresh = replace(Posteriors.of(new), logarithmic=known.logarithmic)
    assert known.result is not None and fresh.uninformed is not None
    rule = _Rule(known, known.result)
    rows = list(map(rule.judge, new.values(), fresh.means, _mean_errors(fresh, new), fresh.uninformed))
    table = pd.DataFrame(rows, columns=rule.columns).assign(
        uninformed=marked(fresh.parameters, fresh.uninformed)
    )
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


def _drivers(names: tuple[str, ...], support: np.ndarray, uninformed: np.ndarray) -> str:
    """The parameters that add most to the log odds of the likeliest group against the runner-up."""
    return ", ".join(
        f"{names[i]} {support[i]:+.1f}" + (" (uninformed)" if uninformed[i] else "")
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
