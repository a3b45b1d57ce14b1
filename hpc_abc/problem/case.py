"""The data: one case for each donor, subject or data set."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.wording import suggestion


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    observed: np.ndarray  # NaN where a value is missing
    conditions: dict[str, Any] = field(default_factory=dict)  # the simulator's, such as times or a dose
    group: str = ""  # "" for none
    covariates: dict[str, str] = field(default_factory=dict)  # such as {"weight": "72"}
    gaps: Any = None  # of the data before a summary made `observed` of them
    given_shape: tuple[int, ...] = ()  # likewise, if they were one array

    @property
    def measured(self) -> np.ndarray:
        return ~np.isnan(self.observed)

    def succeeded(self, results: np.ndarray) -> np.ndarray:
        """Which simulations (n, *observed.shape) are finite wherever the case was measured."""
        values = results.reshape(len(results), self.observed.size)
        return np.isfinite(values[:, self.measured.ravel()]).all(axis=1)


@dataclass(frozen=True)
class Cohort:
    cases: tuple[Case, ...]
    synthetic: bool = False
    notes: tuple[str, ...] = ()  # what the reader converted or left out

    def select(self, names: Iterable[str], noun: str) -> "Cohort":
        """These cases, in the cohort's order."""
        wanted, known = set(names), [case.name for case in self.cases]
        if not wanted:
            raise InputError(f"no {noun} is selected")
        if unknown := sorted(wanted.difference(known)):
            problem, hint = f"the cohort has no {noun} {unknown[0]!r}", suggestion(unknown[0], known)
            raise InputError(f"{problem}. {hint}" if hint else problem)
        return replace(self, cases=tuple(case for case in self.cases if case.name in wanted))
