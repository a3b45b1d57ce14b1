"""A study's findings, each computed once for all the sections that use it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.errors import InputError
from hpc_abc.files.stores.study import Study
from hpc_abc.models.platelet import PARAMETERS, UNITS
from hpc_abc.report import style
from hpc_abc.report.findings import checks, diagnosis, fit, groups, lookalikes
from hpc_abc.report.findings.calibration import RankTests, calibrate_study, has_one_truth
from hpc_abc.report.findings.posteriors import MAX_GROUPS, Posteriors

MARK = "†"
MARK_MEANING = f"{MARK} marks a parameter that the data do not inform: its MAP is mostly noise."


class Group(NamedTuple):
    """Donors that figures draw alike."""

    label: str
    members: np.ndarray  # (donors,) marks
    colour: str
    marker: str


class Pair(NamedTuple):
    group: str
    baseline: str  # that the group is measured against
    tests: pd.DataFrame  # a row for each parameter


def marked_names(tests: pd.DataFrame) -> pd.Series:
    return tests["parameter"] + np.where(tests["uninformed"], MARK, "")


def with_unit(name: str) -> str:
    return f"{name} ({UNITS[name]})" if UNITS[name] else name


@dataclass(frozen=True)
class Results:
    study: Study
    reference: str | None = None  # in place of the study's own

    @cached_property
    def posteriors(self) -> Posteriors:
        return Posteriors.of(self.study).against(self.reference)

    @property
    def uninformed(self) -> np.ndarray:
        """(donors, parameters)"""
        assert self.posteriors.uninformed is not None
        return self.posteriors.uninformed

    @cached_property
    def vague(self) -> list[str]:
        """The parameters that are uninformed in most donors."""
        return list(compress(PARAMETERS, self.posteriors.vague()))

    @cached_property
    def observed(self) -> np.ndarray:
        """(donors, times + 1, 4), starting with the counts at time 0."""
        starts = np.array([donor.rows()[:1, 1:] for donor in self.study.cohort.donors])
        return np.hstack([starts, self.study.observed])

    @property
    def times(self) -> np.ndarray:
        """Those of `observed`."""
        return np.append(0, self.study.times)

    @cached_property
    def outputs(self) -> list[int]:
        """The columns of `observed` that some donor has after time 0."""
        return np.flatnonzero(np.isfinite(self.observed[:, 1:]).any(axis=(0, 1))).tolist()

    @cached_property
    def groups(self) -> list[Group]:
        """The reference first, and donors with no group last. Too many groups are drawn as one."""
        labels, names = self.posteriors.groups, self.posteriors.group_names
        if not 0 < len(names) <= MAX_GROUPS:
            return [Group("all donors", np.ones(len(labels), dtype=bool), style.BLUE, "o")]
        if self.pairs:
            names = self.posteriors.compared_groups()
        drawn = [
            Group(style.label(n), labels == n, style.colour(i), style.marker(i)) for i, n in enumerate(names)
        ]
        return drawn + [Group("no group", labels == "", style.GREY, ".")] * ("" in labels)

    def _or_reason(self, table_fn: Callable[[Posteriors], pd.DataFrame]) -> pd.DataFrame | str:
        try:
            return table_fn(self.posteriors)
        except InputError as error:
            return str(error)

    @cached_property
    def tests(self) -> pd.DataFrame | str:
        """Or why there are none."""
        return self._or_reason(groups.group_tests)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The tests of each pair, found by position, as a group's name may itself hold " vs "."""
        if isinstance(self.tests, str):
            return []
        count = len(PARAMETERS)
        return [
            Pair(*pair, self.tests.iloc[count * i : count * (i + 1)])
            for i, pair in enumerate(groups.compared_pairs(self.posteriors), 1)
        ]

    @cached_property
    def held_out(self) -> pd.DataFrame | str:
        """Or why there are no such scores."""
        return self._or_reason(diagnosis.held_out_table)

    @cached_property
    def fit(self) -> pd.DataFrame:
        return fit.fit_table(self.study)

    @property
    def misfit(self) -> pd.Series:
        return checks.is_misfit(self.fit)

    @cached_property
    def information(self) -> pd.DataFrame:
        return checks.information_table(self.study)

    @property
    def spread(self) -> np.ndarray:
        """(donors, parameters): posterior over prior standard deviation."""
        return self.information[[f"spread_{name}" for name in PARAMETERS]].to_numpy()

    @cached_property
    def convergence(self) -> pd.DataFrame:
        return checks.convergence_table(self.study)

    @cached_property
    def doubts(self) -> dict[str, list[str]]:
        """For each donor, the other causes of what its posterior shows."""
        return lookalikes.donor_doubts(self.study)

    @cached_property
    def confounding(self) -> pd.DataFrame:
        return checks.confounding_table(self.study.cohort)

    @cached_property
    def calibration(self) -> RankTests | None:
        """Where the donors were drawn from the prior."""
        return None if self.study.truth is None or has_one_truth(self.study) else calibrate_study(self.study)
