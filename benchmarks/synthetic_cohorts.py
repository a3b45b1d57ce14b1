"""Synthetic platelet cohorts whose populations are known, for trials of the cohort model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hpc_abc.models import platelet
from hpc_abc.models.platelet.donors import Donor
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.models.platelet.study import Platelets
from hpc_abc.problem.batch import Batch
from hpc_abc.problem.case import Case

MODEL = Platelets(make_settings())
NAMES = (*platelet.PARAMETERS, "nap0", "ap0")
IN_LOGS = np.array([name != "aT" for name in NAMES])
TIMES = np.array([20.0, 120, 300])
SHEAR_EFFECT = {"pT": 4.0, "vNAP": 3.0, "vAP": 2.0}  # at shear 100 against 400, or the inverse


def _coordinates(values: np.ndarray) -> np.ndarray:
    return np.log(values, out=np.array(values, float), where=IN_LOGS)


_RANGES = [(MODEL.settings.prior[name].low, MODEL.settings.prior[name].high) for name in NAMES[:7]]
LOW, HIGH = map(_coordinates, np.array([*_RANGES, (60e3, 450e3), (800, 30e3)]).T)
MARGIN = 0.12 * (HIGH - LOW)  # that a group's mean keeps from the prior's edges


class Population(NamedTuple):
    """Normal in the logs (aT: in itself), and cut off at the prior. That is not the shape that is fitted."""

    mean: np.ndarray
    sd: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.mean, self.sd, (count, len(NAMES))).clip(LOW, HIGH)

    def true_mean(self) -> np.ndarray:
        return self.draw(20_000, np.random.default_rng(0)).mean(axis=0)

    def shifted(self, ratios: Mapping[str, float]) -> "Population":
        """Towards the middle of the prior, where there is room."""
        shift = np.log([ratios.get(name, 1) for name in NAMES])
        return self._replace(mean=self.mean + shift * np.sign((LOW + HIGH) / 2 - self.mean))


def populations(shift: np.ndarray, rng: np.random.Generator) -> tuple[Population, Population]:
    """Two that differ by the shift, as far as the prior allows, at a random place in it."""
    room = HIGH - LOW - 2 * MARGIN
    shift = shift.clip(-room, room)
    middle = (LOW + HIGH) / 2 + rng.uniform(-0.5, 0.5, len(NAMES)) * (room - np.abs(shift))
    sd = rng.uniform(0.1, 0.4, len(NAMES)) * np.where(IN_LOGS, 1, 2)
    return Population(middle - shift / 2, sd), Population(middle + shift / 2, sd)


def donors(
    group: str,
    coordinates: np.ndarray,
    rng: np.random.Generator,
    *,
    noise: float = 1.0,
    own_times: bool = False,
    shear: int = 400,
) -> list[Case]:
    """With the real study's values: clusters and size at three times, nap at two, and the starting counts."""
    cases = []
    for i, theta in enumerate(np.exp(coordinates, out=coordinates.copy(), where=IN_LOGS)):
        times = np.sort((TIMES * rng.lognormal(0, 0.4 * own_times, 3)).round(1))
        whole = MODEL.measurements(Donor("", "", times, np.ones((3, 4)), 1, 1).case())
        (true,) = MODEL.simulate(Batch(theta[None], rng.bit_generator.random_raw(1)), whole)
        errors = MODEL.noise(whole)
        values = np.exp(errors.link(true) + noise * errors.scale * rng.standard_t(errors.dof, true.shape))
        values[1:, 3] = values[2, 2] = np.nan
        name = f"{group}{shear}_{i}"
        cases.append(Donor(name, group, times, values[1:], *values[0, 2:], {"shear": str(shear)}).case())
    return cases
