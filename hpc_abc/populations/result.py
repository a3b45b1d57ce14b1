"""A finished population, as Python programs get it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hpc_abc.errors import InputError
from hpc_abc.populations import findings, tables
from hpc_abc.populations.cautions import cautions
from hpc_abc.populations.comparisons import rho
from hpc_abc.populations.store import Populations
from hpc_abc.report.notebook import as_html, as_text, shown
from hpc_abc.wording import unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Population:
    """The chosen models of one cohort. `result` has everything that a store has."""

    theta: np.ndarray  # (members, parameters), in the order of the box
    outputs: np.ndarray  # (members, biomarkers), in the order of result.biomarkers
    rho: float  # against the data that it was fitted to
    held_out_rho: float
    result: Populations
    cohort: str

    def table(self, name: str = "members") -> pd.DataFrame:
        """This cohort's rows of any table that `hpc-abc populate --table` prints; of `shifts`, all rows."""
        if name not in tables.TABLES:
            raise InputError(unknown("table", name, tables.TABLES))
        tables.check_available(name, self.result.settings, len(self.result.cohorts))
        return tables.TABLES[name](self.result if name == "shifts" else self._alone)

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each member, and a column for each parameter and then each biomarker."""
        names = [*self.result.parameters, *self.result.biomarkers]
        members = pd.RangeIndex(len(self.theta), name="member")
        return pd.DataFrame(np.hstack([self.theta, self.outputs]), members, names)

    def plot(self, what: str = "biomarkers") -> "Figure":
        """A matplotlib figure.

        Args:
            what: "biomarkers" for histograms of the data and of the members, "drivers" for each parameter's
                effect on each biomarker, or "parameters" for their ranges.
        """
        from hpc_abc.populations import figures
        from hpc_abc.report import style

        draw = {
            "biomarkers": figures.marginals,
            "drivers": figures.drivers,
            "parameters": figures.parameter_ranges,
        }
        if what not in draw:
            raise InputError(unknown("plot", what, draw))
        with style.styled():
            return shown(draw[what](self._alone))

    @property
    def _alone(self) -> Populations:
        return self.result.only(self.cohort)

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        summary = findings.labelled(self.table("summary")).set_index("biomarker")
        return findings.fit(self._alone.cohorts[0], self.result.biomarkers), summary, cautions(self._alone)

    def __repr__(self) -> str:
        return as_text(*self._display())

    def _repr_html_(self) -> str:
        return as_html(*self._display())


def by_cohort(result: Populations) -> dict[str, Population]:
    found = {}
    for c in result.cohorts:
        fitted, unseen = (rho(c.distance(score, "population")) for score in ("fitted", "held_out"))
        found[c.name] = Population(c.member_theta, c.member_outputs, fitted, unseen, result, c.name)
    return found
