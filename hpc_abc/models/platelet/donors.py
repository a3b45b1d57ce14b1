"""Donors and their measurements, however they were read."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from hpc_abc.models.platelet import OUTPUTS, wells
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.repeats import occurrence

if TYPE_CHECKING:
    import pandas as pd

MEASURED = OUTPUTS  # clusters, size, nap, ap


@dataclass(frozen=True, eq=False)
class Donor:
    name: str
    group: str  # "" for none
    times: np.ndarray  # (t,) seconds, ascending and after 0, once for each well
    values: np.ndarray  # (t, 4) in the order of MEASURED, NaN where missing
    nap0: float  # starting counts per µl, NaN if not measured
    ap0: float
    recorded: dict[str, str] = field(default_factory=dict)  # such as {"shear": "400"}

    @classmethod
    def from_rows(
        cls, name: str, group: str, times: np.ndarray, values: np.ndarray, recorded: dict[str, str]
    ) -> Donor:
        """From rows in any order. Those at time 0 give the starting counts, and empty ones drop out."""
        nap0, ap0 = map(wells.starting_count, values[times == 0, 2:].T)
        later = np.unique(times[times > 0])
        parts = [wells.measurements(values[times == time]) for time in later]
        own_times = later.repeat([len(part) for part in parts])
        return cls(name, group, own_times, np.vstack([values[:0], *parts]), nap0, ap0, recorded)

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
        """Every time after 0 at which some donor was measured, as often as any has wells at it."""
        most: Counter[float] = Counter()
        for donor in self.donors:
            most |= Counter(donor.times.tolist())
        return np.array(sorted(most.elements()))

    def grid(self, times: np.ndarray | None = None) -> np.ndarray:
        """(donors, times, 4), NaN where missing. Any `times` must include all of the cohort's own."""
        times = self.times if times is None else times
        grid = np.full((len(self.donors), len(times), len(MEASURED)), np.nan)
        for values, donor in zip(grid, self.donors, strict=True):
            values[np.searchsorted(times, donor.times) + occurrence(donor.times)] = donor.values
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
        """The tidy layout, then `well` if there are repeats, each recorded fact, and `synthetic` if so."""
        import pandas as pd

        owners = [donor for donor in self.donors for _ in range(len(donor.times) + 1)]
        numbers = np.vstack([donor.rows() for donor in self.donors])
        recorded = sorted({name for donor in self.donors for name in donor.recorded})
        well = 1 + np.concatenate([occurrence(donor.rows()[:, 0]) for donor in self.donors])
        return pd.DataFrame(
            {"donor": [donor.name for donor in owners], "group": [donor.group for donor in owners]}
            | dict(zip(("time", *MEASURED), numbers.T, strict=True))
            | ({"well": well} if well.max() > 1 else {})
            | {name: [donor.recorded.get(name, "") for donor in owners] for name in recorded}
            | ({"synthetic": "yes"} if self.synthetic else {})
        )
