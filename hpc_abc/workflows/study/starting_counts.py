"""A donor's true starting counts, given that those measured have errors too."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from hpc_abc.files.jobs.study import Settings
from hpc_abc.files.tables.donors import MEASURED, Donor
from hpc_abc.models import platelet
from hpc_abc.problem.priors import LogStudent, Marginal
from hpc_abc.samplers.energies import Noise, NoiseEnergy

# The centre and log scale of a starting count that was not measured, and the limits of any.
UNMEASURED = {"nap0": (170_000.0, 0.3), "ap0": (4_800.0, 0.7)}
COUNT_LIMITS = {"nap0": (1.0, platelet.MAX_NAP), "ap0": (1.0, platelet.MAX_AP)}
AGREEING = (0.55, 1.3)  # the largest later NAP count, over a starting count that it bears out
NAP = MEASURED.index("nap")


def count_priors(settings: Settings, nap0: float, ap0: float) -> dict[str, LogStudent]:
    """The true starting counts, given those measured (NaN if they were not)."""
    priors = {}
    for name, measured in (("nap0", nap0), ("ap0", ap0)):
        centre, scale = UNMEASURED[name] if np.isnan(measured) else (measured, getattr(settings.noise, name))
        priors[name] = LogStudent(centre, scale, settings.noise.dof, *COUNT_LIMITS[name])
    return priors


def starting_counts(donor: Donor) -> np.ndarray:
    """As measured, or else typical."""
    measured = np.array([donor.nap0, donor.ap0])
    return np.where(np.isnan(measured), [centre for centre, _ in UNMEASURED.values()], measured)


class Doubt(NamedTuple):
    """Where to look for a starting NAP count that the later counts contradict.

    Its posterior may then lie further out in its prior's tail than any particle goes. So the particles start
    flat over this range, and the measurement joins the energy instead. The target is the same.
    """

    low: float
    high: float

    @classmethod
    def of(cls, settings: Settings, donor: Donor) -> "Doubt | None":
        later = np.fmax.reduce(donor.values[:, NAP])
        ratio = later / donor.nap0
        if not (settings.has_noise and settings.starting_counts == "uncertain") or np.isnan(ratio):
            return None
        if AGREEING[0] <= ratio <= AGREEING[1]:
            return None
        spread = np.exp(12 * max(settings.noise.nap0, settings.noise.nap))  # the tails beyond hold nothing
        ends = min(later, donor.nap0) / spread, 2 * max(later, donor.nap0) * spread
        return cls(*np.clip(ends, *COUNT_LIMITS["nap0"]))

    @property
    def prior(self) -> Marginal:
        return stats.loguniform(self.low, self.high)

    @property
    def log_width(self) -> float:
        """What that flat start takes off the log evidence."""
        return float(np.log(np.log(self.high / self.low)))


def _after_start(values: np.ndarray, nap0: np.ndarray | float, other: float) -> np.ndarray:
    """Values (..., times, outputs) with a row for time 0 before them."""
    start = np.full_like(values[..., :1, :], other)
    start[..., 0, NAP] = nap0
    return np.concatenate([start, values], axis=-2)


def outputs_with_start(outputs: np.ndarray, nap0: np.ndarray) -> np.ndarray:
    return _after_start(outputs, nap0, 0.0)


def energy_with_start(energy: NoiseEnergy, nap0: float, scale: float) -> NoiseEnergy:
    """The energy of `outputs_with_start`."""
    noise = energy.noise
    scales = _after_start(np.broadcast_to(noise.scale, energy.observed.shape), scale, 1.0)
    return NoiseEnergy(_after_start(energy.observed, nap0, np.nan), Noise(scales, noise.dof, noise.log_floor))
