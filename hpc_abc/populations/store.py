"""The store of `hpc-abc populate`: a group `cohort0`, `cohort1`, ... for each table, which xarray opens."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import h5py
import numpy as np

from hpc_abc.files.stores import hdf5
from hpc_abc.populations.built_in import Meaning
from hpc_abc.populations.settings import PopulationSettings

if TYPE_CHECKING:
    from hpc_abc.populations.result import Population

KIND = "population"
# "data" scores the fitted rows themselves: against held-out rows, it shows the noise of two samples.
METHODS = ("ranges", "smc", "population", "data")
# "half" is the check calibration against the rows that it saw; NaN if there is a held-out table instead.
SCORES = ("fitted", "half", "held_out")


class Calibration(NamedTuple):
    """The result for one cohort. Arrays that were not asked for are empty."""

    name: str
    synthetic: bool
    stop: str  # why the annealer stopped
    check_stop: str  # the same for the check calibration; empty if there was none
    rejected: int  # simulations that gave no outputs
    data: np.ndarray
    held_out: np.ndarray  # the held-out table, or the half of the data that the check calibration never saw
    theta: np.ndarray  # of all the particles
    outputs: np.ndarray
    is_member: np.ndarray  # which particles make the population
    traces: np.ndarray
    blocked: np.ndarray  # the members' outputs with the settings' block applied
    range_theta: np.ndarray  # of the models that calibration to ranges keeps
    range_outputs: np.ndarray
    range_traces: np.ndarray
    distances: np.ndarray  # Jensen-Shannon; NaN where there is no such score
    beta: np.ndarray
    acceptance: np.ndarray
    simulations: np.ndarray

    @property
    def member_theta(self) -> np.ndarray:
        return self.theta[self.is_member]

    @property
    def member_outputs(self) -> np.ndarray:
        return self.outputs[self.is_member]

    def distance(self, score: str, method: str) -> np.ndarray:
        return self.distances[SCORES.index(score), METHODS.index(method)]


_ATTRIBUTES = {"name": str, "synthetic": bool, "stop": str, "check_stop": str, "rejected": int}
_DIMENSIONS = {
    "data": ("observation", "biomarker"),
    "held_out": ("held_out_observation", "biomarker"),
    "theta": ("particle", "parameter"),
    "outputs": ("particle", "biomarker"),
    "is_member": ("particle",),
    "traces": ("member", "time"),
    "blocked": ("blocked_member", "biomarker"),
    "range_theta": ("range_member", "parameter"),
    "range_outputs": ("range_member", "biomarker"),
    "range_traces": ("range_member", "time"),
    "distances": ("score", "method", "biomarker", "other_biomarker"),
    "beta": ("sweep",),
    "acceptance": ("sweep",),
    "simulations": ("sweep",),
}


@dataclass(frozen=True)
class Populations:
    settings: PopulationSettings
    biomarkers: tuple[str, ...]  # the model's outputs that the data have
    cohorts: tuple[Calibration, ...]
    source: bytes  # of the user's model file; empty if there is none

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(self.settings.box)

    @property
    def synthetic(self) -> bool:
        return any(cohort.synthetic for cohort in self.cohorts)

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        """Of the parameters and outputs of a built-in model."""
        model = self.settings.built_in
        return model.meanings(self.parameters, self.source) if model else {}

    def only(self, name: str) -> "Populations":
        return replace(self, cohorts=tuple(cohort for cohort in self.cohorts if cohort.name == name))


def write_populations(path: Path, populations: Populations, identity: hdf5.Identity) -> None:
    labels = {"parameter": populations.parameters, "time": populations.settings.times, "score": SCORES}
    labels |= {"method": METHODS} | dict.fromkeys(("biomarker", "other_biomarker"), populations.biomarkers)
    with hdf5.writing(path, KIND, identity, populations.settings.recorded()) as file:
        if populations.source:
            content = np.frombuffer(populations.source, np.uint8)
            hdf5.write_array(file.create_group("model"), "file", content)
        for index, cohort in enumerate(populations.cohorts):
            arrays = cohort._asdict() | {"is_member": cohort.is_member.astype(np.int8)}  # netCDF has no bool
            variables = {name: (dimensions, arrays[name]) for name, dimensions in _DIMENSIONS.items()}
            coordinates = {
                dimension: labels.get(dimension, np.arange(size))
                for dimensions, values in variables.values()
                for dimension, size in zip(dimensions, values.shape, strict=True)
            }
            group = hdf5.write_group(file, f"cohort{index}", coordinates, variables)
            group.attrs.update({name: arrays[name] for name in _ATTRIBUTES}, synthetic=int(cohort.synthetic))


def _read_cohort(group: h5py.Group) -> Calibration:
    fields = {name: kind(group.attrs[name]) for name, kind in _ATTRIBUTES.items()}
    for name, dimensions in _DIMENSIONS.items():
        fields[name] = hdf5.read_array(group, name)
        if fields[name].shape != tuple(len(group[dimension]) for dimension in dimensions):
            raise ValueError(f"{name} has the wrong shape")
    return Calibration(**fields | {"is_member": fields["is_member"].astype(bool)})


def read_populations(path: Path) -> Populations:
    with hdf5.reading(path, KIND) as file:
        settings = PopulationSettings.model_validate(hdf5.record(file, "settings"))
        biomarkers = tuple(hdf5.read_array(file["cohort0"], "biomarker").tolist())
        count = sum(name.startswith("cohort") for name in file)
        cohorts = tuple(_read_cohort(file[f"cohort{i}"]) for i in range(count))
        source = hdf5.read_array(file["model"], "file").tobytes() if "model" in file else b""
        return Populations(settings, biomarkers, cohorts, source)


def load(path: Path | str) -> "Population | dict[str, Population]":
    """What `hpc_abc.populate` returned; for several cohorts, one for each name."""
    from hpc_abc.populations.result import by_cohort

    found = by_cohort(read_populations(Path(path)))
    return found if len(found) > 1 else next(iter(found.values()))
