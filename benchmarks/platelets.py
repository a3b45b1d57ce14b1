"""The platelet study from Python, as the benchmarks run it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import reference
from hpc_abc.models.platelet import OUTPUTS
from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.models.platelet.donors import Donors
from hpc_abc.models.platelet.settings import LOG_FLOOR, NoiseSettings, make_settings
from hpc_abc.models.platelet.study import Platelets
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.result import Result
from hpc_abc.running.driver import run
from hpc_abc.running.request import Request

EXAMPLE = Path(__file__).parents[1] / "hpc_abc" / "models" / "platelet" / "example.csv"


def real_donors() -> Donors | None:
    """The 48 of Dutta et al. 2022, or None without the folder of reference data."""
    root = reference.folder()
    return read_cohort(root / "data" / "cohort48.csv") if root else None


def some_donors(count: int) -> Donors:
    """Evenly spaced through the real cohort, or through the synthetic one without it."""
    cohort = real_donors() or read_cohort(EXAMPLE)
    return replace(cohort, donors=cohort.donors[:: max(1, len(cohort.donors) // count)][:count])


def measurement_noise() -> Noise:
    """The default, of the outputs after time 0."""
    scales = NoiseSettings()
    return Noise(np.array([getattr(scales, name) for name in OUTPUTS]), scales.dof, LOG_FLOOR)


def run_study(pool: Pool, donors: Donors, out: Path | None = None, **changes: object) -> Result:
    return run(pool, Request(Platelets(make_settings(**changes)), donors.cohort(), out))
