"""A result's tables, each computed once for all the sections that use it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis import checks, comparisons, diagnosis, information, residuals
from hpc_abc.analysis.cautions import Caution, all_cautions
from hpc_abc.analysis.measurements import Measurements
from hpc_abc.analysis.population import Modelled
from hpc_abc.analysis.posteriors import MAX_GROUPS, Posteriors
from hpc_abc.analysis.validation import RankTests, calibrate, has_one_truth
from hpc_abc.errors import InputError
from hpc_abc.problem.model import Model, Quantity
from hpc_abc.problem.result import Result
from hpc_abc.report import style
from hpc_abc.report.blocks import Table

MOST_OUTPUTS = 4  # with a panel of their own
MOST_ROWS = 500  # of a table, on the page
MARK = "†"
MARK_MEANING = f"{MARK} marks a parameter that the data do not inform: its MAP is mostly noise."


class Group(NamedTuple):
    """Cases that figures draw alike."""

    label: str
    members: np.ndarray  # (cases,) marks
    colour: str
    marker: str


class Pair(NamedTuple):
    group: str
    baseline: str  # that the group is measured against
    tests: pd.DataFrame  # a row for each parameter


def marked_names(tests: pd.DataFrame) -> pd.Series:
    return tests["parameter"] + np.where(tests["uninformed"], MARK, "")


def heading(model: Model, name: str) -> str:
    """Of a parameter, an output or the axis, with any unit."""
    quantities = (*model.parameters, *model.extra_quantities, *model.outputs, model.axis)
    return style.label(next((x.heading for x in quantities if x and x.name == name), name))


def only_first(drawn: int, total: int, noun: str) -> str:
    """A sentence to append, if some are left out."""
    return f" Only the first {drawn:,} of the {total:,} {noun}s are shown." if drawn < total else ""


def long_table(name: str, caption: str, frame: pd.DataFrame, shown: pd.DataFrame) -> Table:
    return Table(name, caption + only_first(MOST_ROWS, len(shown), "row"), frame, shown.head(MOST_ROWS))


@dataclass(frozen=True)
class Tables:
    result: Result
    reference: str | None = None  # in place of the result's own
    modelled: Modelled = field(default_factory=Modelled)

    @property
    def model(self) -> Model:
        return self.result.model

    @cached_property
    def posteriors(self) -> Posteriors:
        return Posteriors.of(self.result).against(self.reference)

    @cached_property
    def spread(self) -> np.ndarray:
        """(cases, parameters): posterior over prior standard deviation, NaN if the prior is unknown."""
        return information.spread_ratios(self.result)

    @cached_property
    def uninformed(self) -> np.ndarray:
        return self.spread > information.UNINFORMED

    @cached_property
    def vague(self) -> list[str]:
        """The parameters that are uninformed in most cases."""
        return list(compress(self.model.names, self.posteriors.vague()))

    @cached_property
    def data(self) -> Measurements:
        return Measurements.of(self.result)

    @property
    def log_floor(self) -> float | None:
        """Measurements are drawn in logs if their noise is."""
        return self.data.series[0].log_floor

    @cached_property
    def outputs(self) -> list[str]:
        """Those that some case has after the start. If each is one number, they are drawn in a row, as ""."""
        if self.model.axis is None and len(self.data.places) == 1:
            return [""]
        measured = np.isfinite(self.data.grid[:, self.data.series[0].start :]).any(axis=(0, 1))
        return list(compress(self.data.outputs, measured))

    @property
    def place(self) -> str:
        """The title of the axis that `curve` runs along."""
        return heading(self.model, self.model.place) if self.model.axis else "number of the value"

    def curve(self, case: int, output: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places in order, and one output of values (..., the case's last rows, outputs) at them."""
        series = self.data.series[case]
        if not output:
            return np.arange(1.0, len(series.outputs) + 1), values[..., 0, :]
        places = series.places[-values.shape[-2] :]
        order = np.argsort(places, kind="stable")
        if output not in series.outputs:
            return places[order], values[..., 0] * np.nan
        return places[order], values[..., order, series.outputs.index(output)]

    def observed(self, case: int, output: str) -> tuple[np.ndarray, np.ndarray]:
        """The same for what was measured, as it is drawn."""
        places, values = self.curve(case, output, self.data.series[case].values)
        have = np.isfinite(values)
        return places[have], values[have].clip(self.log_floor or -np.inf)

    @cached_property
    def groups(self) -> list[Group]:
        """The reference first, and cases with no group last. Too many groups are drawn as one."""
        labels, names = self.posteriors.groups, self.posteriors.group_names
        if not 0 < len(names) <= MAX_GROUPS:
            return [Group(f"all {self.model.noun}s", np.ones(len(labels), dtype=bool), style.BLUE, "o")]
        if self.pairs:
            names = self.posteriors.compared_groups()
        drawn = [
            Group(style.label(n), labels == n, style.colour(i), style.marker(i)) for i, n in enumerate(names)
        ]
        return [*drawn, Group("no group", labels == "", style.GREY, ".")] if "" in labels else drawn

    def _or_reason(self, table_fn: Callable[[Posteriors], pd.DataFrame]) -> pd.DataFrame | str:
        try:
            return table_fn(self.posteriors)
        except InputError as error:
            return str(error)

    @cached_property
    def tests(self) -> pd.DataFrame | str:
        """Or why there are none."""
        return self._or_reason(partial(comparisons.group_tests, modelled=self.modelled))

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        """Those that the tests have a row for."""
        if self.modelled.fit:
            return self.modelled.fit.fitted.quantities
        marks = zip(self.model.parameters, self.posteriors.logarithmic, strict=True)
        return tuple(one._replace(logarithmic=bool(mark)) for one, mark in marks)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The tests of each pair, found by position, as a group's name may itself hold " vs "."""
        if isinstance(self.tests, str):
            return []
        count, pairs = len(self.quantities), comparisons.compared_pairs(self.posteriors)
        starts = range(len(self.tests) - count * len(pairs), len(self.tests), count)
        return [Pair(*pair, self.tests.iloc[i : i + count]) for i, pair in zip(starts, pairs, strict=True)]

    @cached_property
    def held_out(self) -> pd.DataFrame | str:
        """Or why there are no such scores."""
        return self._or_reason(partial(diagnosis.held_out_table, scorer=self.modelled.scorer))

    @cached_property
    def misfit(self) -> np.ndarray:
        return np.array(list(map(residuals.is_misfit, self.result.values())))

    @cached_property
    def convergence(self) -> pd.DataFrame:
        return checks.convergence_table(self.result)

    @cached_property
    def cautions(self) -> list[Caution]:
        return all_cautions(self.result)

    @cached_property
    def calibration(self) -> RankTests | None:
        """Where the cases were drawn from the prior."""
        return None if self.result.truth is None or has_one_truth(self.result) else calibrate(self.result)
