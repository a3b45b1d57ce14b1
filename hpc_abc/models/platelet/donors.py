"""Donors and their measurements, however they were read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from hpc_abc.models.platelet import OUTPUTS
from hpc_abc.problem.case import Case, Cohort

if TYPE_CHECKING:
    import pandas as pd

MEASURED = OUTPUTS  # clusters, size, nap, ap


@dataclass(frozen=True, eq=False)
class Donor:
    name: str
    group: str  # "" for none
    times: np.ndarray  # (t,) seconds, ascending and after 0
    values: np.ndarray  # (t, 4) in the order of MEASURED, NaN where missing
    nap0: float  # starting counts per µl, NaN if not measured
    ap0: float
    recorded: dict[str, str] = field(default_factory=dict)  # such as {"shear": "400"}

    @classmethod
    def from_rows(
        cls, name: str, group: str, times: np.ndarray, values: np.ndarray, recorded: dict[str, str]
    ) -> Donor:
        """From rows in any order. The one at time 0 gives the starting counts, and empty ones drop out."""
        nap0, ap0 = next(iter(values[times == 0, 2:]), (np.nan, np.nan))
        later = np.flatnonzero((times > 0) & ~np.isnan(values).all(axis=1))
        later = later[np.argsort(times[later])]
        return cls(name, group, times[later], values[later], float(nap0), float(ap0), recorded)

    @classmethod
    def of(cls, case: Case) -> Donor:
        """Without the times at which nothing was measured."""
        own, conditions = case.measured.any(axis=1), case.conditions
        counts = conditions["nap0"], conditions["ap0"]
        return cls(
            case.name, case.group, conditions["time"][own], case.observed[own], *counts, case.covariates
        )

    def case(self) -> Case:
        conditions = {"time": self.times, "nap0": self.nap0, "ap0": self.ap0}
        return Case(self.name, self.values, conditions, self.group, self.recorded)

    def rows(self) -> np.ndarray:
        """(t + 1, 5): the time and the values, starting with time 0."""
        return np.vstack(
            [(0, np.nan, np.nan, self.nap0, self.ap0), np.column_stack([self.times, self.values])]
        )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Donor)
            and (self.name, self.group, self.recorded) == (other.name, other.group, other.recorded)
            and np.array_equal(self.rows(), other.rows(), equal_nan=True)
        )


@dataclass(frozen=True)
class Donors:
    donors: tuple[Donor, ...]
    synthetic: bool = False
    notes: tuple[str, ...] = field(default=(), compare=False)  # what the reader converted or left out

    @property
    def times(self) -> np.ndarray:
        """Every time after 0 at which some donor was measured."""
        return np.unique(np.concatenate([donor.times for donor in self.donors]))

    def grid(self, times: np.ndarray | None = None) -> np.ndarray:
        """(donors, times, 4), NaN where missing. Any `times` must include all of the cohort's own."""
        times = self.times if times is None else times
        grid = np.full((len(self.donors), len(times), len(MEASURED)), np.nan)
        for values, donor in zip(grid, self.donors, strict=True):
            values[np.searchsorted(times, donor.times)] = donor.values
        return grid

    @classmethod
    def of(cls, cohort: Cohort) -> Donors:
        return cls(tuple(map(Donor.of, cohort.cases)), cohort.synthetic)

    def cohort(self) -> Cohort:
        return Cohort(tuple(donor.case() for donor in self.donors), self.synthetic, self.notes)

    def on_one_grid(self) -> tuple[Case, ...]:
        """Each donor at all the times."""
        times = self.times
        return tuple(
            replace(donor, times=times, values=values).case()
            for donor, values in zip(self.donors, self.grid(), strict=True)
        )

    def to_frame(self) -> pd.DataFrame:
        """The tidy layout, then a column for each recorded fact, then `synthetic` if the cohort is."""
        import pandas as pd

        owners = [donor for donor in self.donors for _ in range(len(donor.times) + 1)]
        numbers = np.vstack([donor.rows() for donor in self.donors])
        recorded = sorted({name for donor in self.donors for name in donor.recorded})
        return pd.DataFrame(
            {"donor": [donor.name for donor in owners], "group": [donor.group for donor in owners]}
            | dict(zip(("time", *MEASURED), numbers.T, strict=True))
            | {name: [donor.recorded.get(name, "") for donor in owners] for name in recorded}
            | ({"synthetic": "yes"} if self.synthetic else {})
        )
