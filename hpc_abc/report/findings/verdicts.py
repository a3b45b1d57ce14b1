"""The verdict on new donors, from their posteriors and those of a study."""

import numpy as np
import pandas as pd

from hpc_abc.analysis import held_out
from hpc_abc.analysis.information import monte_carlo_error
from hpc_abc.files.stores.study import Study
from hpc_abc.files.tables.donors import Donor
from hpc_abc.models.platelet import PARAMETERS
from hpc_abc.problem.batch import generator
from hpc_abc.report.findings.diagnosis import COMMON, scored_groups
from hpc_abc.report.findings.fit import fit_table
from hpc_abc.report.findings.posteriors import Posteriors, marked
from hpc_abc.samplers.state import UNRELIABLE_STOPS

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
        self._data = np.array([_fingerprint(study.cohort.donors[member]) for member in members])
        folds = held_out.training_sets(codes, generator("folds"))
        self._confusion = held_out.confusion(self._known, folds)
        self.columns = ["verdict", "withheld", *(f"probability_{group}" for group in self.groups)]
        self.columns += ["error_rate", "error_low", "error_high", "drivers"]
        self.columns += [f"percentile_{name}" for name in PARAMETERS]

    def judge(
        self, donor: Donor, means: np.ndarray, errors: np.ndarray, uninformed: np.ndarray
    ) -> dict[str, object]:
        training = self._data != _fingerprint(donor)  # a donor of the study must not learn from itself
        if len(set(self._known.codes[training])) < len(self.groups):
            return _withheld("one of the study's groups is all copies of this donor")
        case = training[None], means[None]
        probabilities = held_out.group_probabilities(self._known, *case)[0, 0]
        percentiles = _percentiles(
            means, errors, uninformed, self._known.means[training & (self._known.codes == 0)]
        )
        runner_up, likeliest = np.argsort(probabilities)[-2:]
        if held_out.is_clear(probabilities):
            support = held_out.pair_terms(self._known, (runner_up, likeliest), *case)[0, 0, :-1]
            grounds = [*self._error_rate(likeliest), _drivers(support, uninformed)]
            row = [self.groups[likeliest], "", *probabilities, *grounds]
        else:
            rivals = " and ".join(self.groups[code] for code in sorted((runner_up, likeliest)))
            row = ["", f"too close to call between {rivals}", *probabilities, np.nan, np.nan, np.nan, ""]
        return dict(zip(self.columns, [*row, *percentiles], strict=True))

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
    cases = zip(new.cohort.donors, fresh.means, _mean_errors(fresh, new), fresh.uninformed, strict=True)
    rows = [
        _withheld(obstacle) if obstacle else rule.judge(*case)
        for obstacle, case in zip(_obstacles(known.study, new), cases, strict=True)
    ]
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


def _fingerprint(donor: Donor) -> str:
    return repr(donor.rows().tolist())


def _drivers(support: np.ndarray, uninformed: np.ndarray) -> str:
    """The parameters that add most to the log odds of the likeliest group against the runner-up."""
    return ", ".join(
        f"{PARAMETERS[i]} {support[i]:+.1f}" + " (uninformed)" * bool(uninformed[i])
        for i in np.argsort(-support)[:DRIVERS]
        if support[i] >= NOTABLE
    )


def _obstacles(study: Study, new: Study) -> list[str]:
    """For each new donor, why there can be no verdict, or nothing."""
    counts = np.array([_measured(donor) for donor in study.cohort.donors])
    expected, enough = (counts > 0).mean(axis=0) >= COMMON, np.median(counts.sum(axis=1)) / 2
    obstacles = []
    for donor, fit in zip(new.cohort.donors, fit_table(new).itertuples(), strict=True):
        if fit.suspect:
            obstacles.append(f"{fit.suspect} may be mistyped: the model does not fit it")
        elif fit.fit != "ok":
            obstacles.append("the model does not fit this donor")
        elif new.samples.runs[donor.name].stop in UNRELIABLE_STOPS:
            obstacles.append("the inference did not converge")
        elif _measured(donor).sum() < enough or not _measured(donor)[expected].all():
            # Such a posterior falls back on the prior, which the rule would read as a finding.
            obstacles.append("too few measurements, beside the study's donors")
        else:
            obstacles.append("")
    return obstacles


def _measured(donor: Donor) -> np.ndarray:
    """How many values of each output the donor has after time 0."""
    return np.isfinite(donor.values).sum(axis=0)
