"""A finished population, as Python programs get it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hpc_abc.errors import InputError
from hpc_abc.populations import tables
from hpc_abc.populations.comparisons import rho
from hpc_abc.populations.store import Populations
from hpc_abc.wording import unknown


@dataclass(frozen=True)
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
        own = tuple(c for c in self.result.cohorts if c.name == self.cohort or name == "shifts")
        return tables.TABLES[name](replace(self.result, cohorts=own))


def by_cohort(result: Populations) -> dict[str, Population]:
    found = {}
    for c in result.cohorts:
        fitted, unseen = (rho(c.distance(score, "population")) for score in ("fitted", "held_out"))
        found[c.name] = Population(c.member_theta, c.member_outputs, fitted, unseen, result, c.name)
    return found
