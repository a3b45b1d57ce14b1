"""A result's tables, each computed once for all the sections that use it."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis import checks, comparisons, diagnosis, information, residuals
from hpc_abc.analysis.cautions import Caution, all_cautions
from hpc_abc.analysis.copies import copies
from hpc_abc.analysis.population import Modelled, population_table
from hpc_abc.analysis.posteriors import MAX_GROUPS, Posteriors
from hpc_abc.analysis.residuals import Residuals
from hpc_abc.analysis.validation import RankTests, calibrate, has_one_truth
from hpc_abc.errors import InputError
from hpc_abc.problem.model import Quantity
from hpc_abc.report import style
from hpc_abc.report.blocks import Table
from hpc_abc.report.charts import Key
from hpc_abc.report.prose import Prose
from hpc_abc.report.sections.curves import Curves
from hpc_abc.report.sections.phrases import only_first
from hpc_abc.wording import listed

MOST_ROWS = 500  # of a table on the page, and cases with a sheet
MARK = "†"
MARK_MEANING = f"{MARK} marks a parameter that the data do not inform: its MAP is mostly noise."
INFERRED_NOISE = (
    "The noise was estimated from the same data, so a wrong model could pass as noisy measurements. See "
    "whether the dots scatter evenly about the fit."
)


class Group(NamedTuple):
    """Cases that figures draw alike."""

    label: str
    members: np.ndarray  # (cases,) marks
    colour: str
    marker: str

    @property
    def key(self) -> Key:
        return Key(self.label, self.colour, shape=self.marker)


class Pair(NamedTuple):
    group: str
    baseline: str  # that the group is measured against
    tests: pd.DataFrame  # a row for each parameter


def marked_names(tests: pd.DataFrame) -> pd.Series:
    return tests["parameter"] + np.where(tests["uninformed"], MARK, "")


def long_table(name: str, caption: str, frame: pd.DataFrame, shown: pd.DataFrame) -> Table:
    return Table(name, caption + only_first(MOST_ROWS, len(shown), "row"), frame, shown.head(MOST_ROWS))


def case_table(tables: "Tables", name: str, caption: str, frame: pd.DataFrame, shown: pd.DataFrame) -> Table:
    """`shown` has a row for each case with a sheet, and gets its name and group here."""
    model, rows, posteriors = tables.model, tables.with_sheets, tables.posteriors
    names = {model.headings.get(model.dimension, model.noun): [posteriors.cases[i] for i in rows]}
    if any(posteriors.groups):
        names[model.headings.get("group", "group")] = posteriors.groups[rows].tolist()
    if len(rows) < len(tables.result):
        caption += (
            f" Only {len(rows):,} of the {len(tables.result):,} {model.noun}s are shown: those with a fault, "
            "and the first of the others."
        )
    shown = pd.concat([pd.DataFrame(names), shown.reset_index(drop=True)], axis=1)
    return Table(name, caption, frame, shown, names_cases=True)


@dataclass(frozen=True)
class Tables(Curves):
    reference: str | None = None  # in place of the result's own
    modelled: Modelled = field(default_factory=Modelled)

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
    def estimated(self) -> list[Quantity]:
        """The parameters, and any starting values that were inferred with them. Marked if drawn in logs."""
        marks = zip(self.model.parameters, self.posteriors.logarithmic, strict=True)
        parameters = [one._replace(logarithmic=bool(mark)) for one, mark in marks]
        return parameters + [one for one in self.model.extra_quantities if one.name in self.result.first]

    @cached_property
    def with_sheets(self) -> list[int]:
        """The cases that have one. Of too many, those with a fault come first."""
        return sorted(np.argsort(self.is_sound, kind="stable")[:MOST_ROWS].tolist())

    @cached_property
    def groups(self) -> list[Group]:
        """The reference first, and cases with no group last. Too many groups are drawn as one."""
        labels, names = self.posteriors.groups, self.posteriors.group_names
        if not 0 < len(names) <= MAX_GROUPS:
            return [Group(f"all {self.model.noun}s", np.ones(len(labels), dtype=bool), style.BLUE, "o")]
        if self.pairs:
            names = self.posteriors.compared_groups()
        drawn = [
            Group(label, labels == name, style.colour(i), style.marker(i))
            for i, (name, label) in enumerate(zip(names, style.labels(names), strict=True))
        ]
        return [*drawn, Group("no group", labels == "", style.GREY, "o")] if "" in labels else drawn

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
        return tuple(self.estimated[: len(self.model.parameters)])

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
    def is_sound(self) -> np.ndarray:
        """Marks the cases that the model fits, with no suspect value and a finished computation."""
        return np.array([not one.fit.doubtful and one.record.converged for one in self.result.values()])

    @cached_property
    def infers_noise(self) -> bool:
        noise = self.model.noise(self.result.first.case)
        return noise is not None and noise.is_inferred

    @cached_property
    def fits(self) -> pd.DataFrame:
        return residuals.fit_table(self.result)

    @cached_property
    def residuals(self) -> list[Residuals]:
        return list(map(partial(Residuals.of, self.model), self.result.values(), self.data.series))

    @cached_property
    def confounding(self) -> pd.DataFrame:
        return checks.confounding_table(self.result)

    @cached_property
    def confounded(self) -> list[str]:
        """The recorded settings that follow the groups."""
        return self.confounding["setting"][self.confounding["confounded"]].tolist()

    @property
    def allowed_for(self) -> list[str]:
        """The settings at equal values of which the groups are compared."""
        return [one.name for one in self.modelled.fit.design.adjusted] if self.modelled.fit else []

    @cached_property
    def at_other_settings(self) -> np.ndarray:
        """Marks the cases whose categories are not those at which the groups are compared."""
        if not (fit := self.modelled.fit):
            return np.zeros(len(self.result), bool)
        others = {
            case.name
            for one in fit.design.adjusted
            if not one.is_quantity
            for case, differs in zip(fit.design.cases, one.columns(one.values).sum(axis=1), strict=True)
            if differs
        }
        return np.array([name in others for name in self.result])

    @cached_property
    def populations(self) -> pd.DataFrame | None:
        fit = self.modelled.fit
        return population_table(fit, self.posteriors.compared_groups()) if fit and not fit.fault else None

    @cached_property
    def group_means(self) -> dict[str, np.ndarray]:
        """Of `quantities`, as the effects compare them."""
        if self.populations is not None:
            return {str(name): rows["mean"].to_numpy() for name, rows in self.populations.groupby("group")}
        own = self.posteriors
        means = {name: own.means[own.groups == name].mean(axis=0) for name in own.group_names}
        return {name: np.exp(x, out=x, where=own.logarithmic) for name, x in means.items()}

    @cached_property
    def remarks(self) -> dict[str, list[str]]:
        """For each case, what the cautions on the whole cohort say of it, apart from its fit."""
        names, remarks = self.posteriors.cases, defaultdict(list)
        for name, row in zip(names, self.convergence.itertuples(), strict=True):
            if row.piled:
                sides = listed(
                    edge.replace(":", " ") for edge in re.split(r"(?:(?<=:low)|(?<=:high)) ", row.piled)
                )
                remarks[name].append(f"The true value may lie beyond the edge of the prior: {sides}.")
            if row.converged and not row.mc_error <= information.ROUGH:
                remarks[name].append("There were too few particles, so the intervals may be too narrow.")
        prose = Prose({}, dict.fromkeys(names, ""), self.model.noun)
        for clause in copies(self.result):
            for name in prose.cases_in(clause):
                remarks[name].append(f"Possibly copied, and not measured: {clause}.")
        return dict(remarks)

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
