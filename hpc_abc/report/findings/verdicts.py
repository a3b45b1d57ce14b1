"""The verdict on new donors, from their posteriors and those of a study."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from hpc_abc.analysis import held_out
from hpc_abc.analysis.information import monte_carlo_error
from hpc_abc.files.stores.study import Study
from hpc_abc.models.platelet import PARAMETERS
from hpc_abc.models.platelet.donors import Donor
from hpc_abc.problem.batch import generator
from hpc_abc.problem.sample import UNRELIABLE_STOPS
from hpc_abc.report.findings.diagnosis import COMMON, scored_groups
from hpc_abc.report.findings.fit import fit_table
from hpc_abc.report.findings.posteriors import Posteriors, marked
from hpc_abc.report.findings.unlike import (
    Oddity,
    compare_measurements,
    compare_odds,
    compare_parameters,
    unlike_anyone,
)

DRIVERS = 3  # parameters named behind a verdict, at most
NOTABLE = 0.2  # log odds that one of them must add
STEADY = 25  # points that a percentile may span, over one Monte Carlo error to either side of the mean


class _Rule:
    """Logistic regression on the posterior means of a study's donors."""

    def __init__(self, known: Posteriors, study: Study) -> None:
        self.groups = scored_groups(known)
        members = np.flatnonzero(np.isin(known.groups, self.groups))
        codes = np.array([self.groups.index(group) for group in known.groups[members]])
        self._known = held_out.Labelled(known.means[members], known.variances[members], codes)
        self._donors = [study.cohort.donors[member] for member in members]
        self._noise, self._logarithmic = study.settings.noise, known.logarithmic
        counts = np.array([_measured(donor) for donor in self._donors])
        self._expected, self._enough = (counts > 0).mean(axis=0) >= COMMON, np.median(counts.sum(axis=1)) / 2
        folds = held_out.training_sets(codes, generator("folds"))
        self._confusion = held_out.confusion(self._known, folds)
        self.columns = ["verdict", "withheld", *(f"probability_{group}" for group in self.groups)]
        self.columns += ["error_rate", "error_low", "error_high", "drivers"]
        self.columns += [f"percentile_{name}" for name in PARAMETERS]

    def judge(
        self,
        donor: Donor,
        means: np.ndarray,
        errors: np.ndarray,
        uninformed: np.ndarray,
        faults: tuple[str, str],
    ) -> dict[str, object]:
        # A donor of the study must not learn from itself.
        training = np.array([not _is_same(donor, other) for other in self._donors])
        if len(set(self._known.codes[training])) < len(self.groups):
            return _withheld("one of the study's groups is all copies of this donor")
        if obstacle := self._obstacle(donor, means, training, *faults):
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
            grounds = [*self._error_rate(likeliest), _drivers(support, uninformed)]
            row = [self.groups[likeliest], "", *probabilities, *grounds]
        else:
            rivals = " and ".join(self.groups[code] for code in sorted((runner_up, likeliest)))
            row = ["", f"too close to call between {rivals}", *probabilities, np.nan, np.nan, np.nan, ""]
        return dict(zip(self.columns, [*row, *percentiles], strict=True))

    def _obstacle(
        self, donor: Donor, means: np.ndarray, training: np.ndarray, suspect: str, fault: str
    ) -> str:
        """Why there can be no verdict, or nothing."""
        odd, compared = compare_measurements(list(compress(self._donors, training)), donor, self._noise)
        # One slip cannot explain other odd values. A fit that strains at those may well blame a sound one.
        if suspect and all(oddity.name == suspect for oddity in odd):
            return f"{suspect} may be mistyped: the model does not fit it"
        if odd:
            return "; ".join(filter(None, [unlike_anyone(odd), fault]))
        if fault:
            return fault
        if _measured(donor).sum() < self._enough or not _measured(donor)[self._expected].all():
            # Such a posterior falls back on the prior, which the rule would read as a finding.
            return "too few measurements, beside the study's donors"
        if not compared[self._expected].all():
            return "measured only before or after the times of the study's donors, so it cannot be compared"
        known = self._known.means[training], self._known.variances[training]
        odd = compare_parameters(PARAMETERS, self._logarithmic, *known, means)
        return unlike_anyone(odd) if odd else ""

    def _odd_odds(self, pair: tuple[int, int], training: np.ndarray, means: np.ndarray) -> list[Oddity]:
        scored = np.vstack([self._known.means[training], means])
        log_odds = held_out.pair_terms(self._known, pair, training[None], scored)[0].sum(axis=-1)
        name = f"the chance of {self.groups[pair[1]]} over that of {self.groups[pair[0]]}"
        return compare_odds(name, log_odds[:-1], log_odds[-1])

    def _error_rate(self, verdict: int) -> tuple[float, float, float]:
        """How often this verdict was wrong on held-out donors, with its interval."""
        if not (given := self._confusion[:, verdict].sum()):
            return np.nan, 0, 1
        # All groups weigh the same, so the smallest limits the precision.
        count = given * np.bincount(self._known.codes).min()
        return held_out.proportion_interval(1 - self._confusion[verdict, verdict] / given, count)


def verdict_table(known: Posteriors, new: Study) -> pd.DataFrame:
    """A row for each new donor: the likeliest group and its held-out error rate, or why there is no verdict.

    Probabilities and error rates take all groups as equally common. Percentiles are in the reference group.
    """
    fresh = Posteriors.of(new)
    assert known.study is not None and fresh.uninformed is not None
    rule = _Rule(known, known.study)
    errors = _mean_errors(fresh, new)
    cases = zip(new.cohort.donors, fresh.means, errors, fresh.uninformed, _faults(new), strict=True)
    rows = [rule.judge(*case) for case in cases]
    table = pd.DataFrame(rows, columns=rule.columns).assign(uninformed=marked(PARAMETERS, fresh.uninformed))
    table.insert(0, "donor", fresh.donors)
    return table.assign(synthetic="yes") if known.synthetic or fresh.synthetic else table


def _mean_errors(posteriors: Posteriors, study: Study) -> np.ndarray:
    """(donors, parameters): the Monte Carlo error of each posterior mean."""
    families = (run.ancestor for run in study.samples.runs.values())
    return (
        np.array(list(map(monte_carlo_error, posteriors.coordinates, families))) * posteriors.variances**0.5
    )


def _percentiles(
    means: np.ndarray, errors: np.ndarray, uninformed: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """Where the means lie among the reference group's (donors, parameters), or NaN where that is noise."""
    low, middle, high = (
        50 + 50 * np.sign(means + step * errors - reference).mean(axis=0) for step in (-1, 0, 1)
    )
    return np.where(~uninformed & (high - low <= STEADY), middle, np.nan)


def _withheld(reason: str) -> dict[str, object]:
    return {"verdict": "", "withheld": reason}


def _is_same(donor: Donor, other: Donor) -> bool:
    """Whether most of the donor's values are the other's, as when one was since corrected or left out."""
    _, own, others = np.intersect1d(donor.times, other.times, assume_unique=True, return_indices=True)
    return bool((donor.values[own] == other.values[others]).sum() > _measured(donor).sum() / 2)


def _drivers(support: np.ndarray, uninformed: np.ndarray) -> str:
    """The parameters that add most to the log odds of the likeliest group against the runner-up."""
    return ", ".join(
        f"{PARAMETERS[i]} {support[i]:+.1f}" + " (uninformed)" * bool(uninformed[i])
        for i in np.argsort(-support)[:DRIVERS]
        if support[i] >= NOTABLE
    )


def _faults(new: Study) -> Iterator[tuple[str, str]]:
    """For each new donor, its suspect value, and what else is wrong with its inference, if anything."""
    for fit, run in zip(fit_table(new).itertuples(), new.samples.runs.values(), strict=True):
        if fit.fit in ("misfit", "failed"):
            yield str(fit.suspect), "the model does not fit this donor"
        elif run.stop in UNRELIABLE_STOPS:
            yield str(fit.suspect), "the inference did not converge"
        else:
            yield str(fit.suspect), ""


def _measured(donor: Donor) -> np.ndarray:
    """How many values of each output the donor has after time 0."""
    return np.isfinite(donor.values).sum(axis=0)
