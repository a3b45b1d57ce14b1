"""The studies behind `benchmarks.trust`. Each is kept as a store, so a second run only reads it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.platelets import measurement_noise, real_donors, run_study
from hpc_abc import Result
from hpc_abc.models import platelet
from hpc_abc.models.platelet.donors import MEASURED, Donor, Donors
from hpc_abc.models.platelet.settings import Validation, make_settings
from hpc_abc.models.platelet.study import Platelets
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import generator
from hpc_abc.running.driver import run
from hpc_abc.running.request import validation_request

SCATTER = 0.25  # of the log of each parameter and starting count, between simulated donors of one group


class NoReference(Exception):
    """This measurement needs the real donors."""


def real_cohort() -> Donors:
    if (cohort := real_donors()) is None:
        raise NoReference
    return cohort


def planted_cohort(size: int) -> Donors:
    """Two synthetic groups about the typical values, which differ only by a factor of 2 in vNAP."""
    rng, noise = generator("planted"), measurement_noise()
    centre = np.array([*platelet.TYPICAL, platelet.TYPICAL_NAP, platelet.TYPICAL_AP])
    true = centre * np.exp(rng.normal(0, SCATTER, (2 * size, len(centre))))
    true[:, platelet.PARAMETERS.index("vNAP")] *= np.repeat([2**-0.5, 2**0.5], size)
    values = noise.measure(platelet.simulate(true[:, :7], true[:, 7], true[:, 8])[..., :4], rng)
    values[..., 3] = np.nan
    starts = true[:, 7:] * np.exp(rng.standard_t(noise.dof, (2 * size, 2)) * noise.scale[2:])
    groups, times = np.repeat(["healthy", "planted"], size).tolist(), np.array(platelet.TIMES, dtype=float)
    donors = (Donor(f"sim{i}", groups[i], times, values[i], *starts[i], {}) for i in range(2 * size))
    return Donors(tuple(donors), synthetic=True)


def mistyped_cohort(cohort: Donors, trials: int) -> Donors:
    """The donors in a shuffled turn, each with one value, at any time, multiplied by 10."""
    order, donors = generator("typos").permutation(len(cohort.donors)), []
    for trial in range(trials):
        donor = cohort.donors[order[trial % len(order)]]
        rows = donor.rows()
        row, column = generator("typo", trial).choice(np.argwhere(np.isfinite(rows[:, 1:])))
        rows[row, column + 1] *= 10
        typo = {"typo": f"{MEASURED[column]} at {rows[row, 0]:g} s"}
        donors.append(Donor.from_rows(f"{donor.name}/{trial}", "", rows[:, 0], rows[:, 1:], typo))
    return Donors(tuple(donors))


@dataclass(frozen=True)
class Runs:
    pool: Pool
    folder: Path
    full: bool

    def size(self, full: int, short: int) -> int:
        return full if self.full else short

    def study(self, name: str, cohort: Donors, **changes: object) -> Result:
        out = self.folder / f"{name}{len(cohort.donors)}.h5"
        return run_study(self.pool, cohort, out, **changes)

    def real(self, name: str, **changes: object) -> Result:
        cohort = real_cohort()
        return self.study(name, replace(cohort, donors=cohort.donors[:: self.size(1, 4)]), **changes)

    def validation(self, name: str, validation: Validation, **changes: object) -> Result:
        out = self.folder / f"{name}{validation.donors}.h5"
        return run(self.pool, validation_request(Platelets(make_settings(**changes)), None, validation, out))
