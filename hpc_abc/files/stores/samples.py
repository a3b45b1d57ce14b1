"""The particles of finished runs, with the record of how they were made, in and out of a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import h5py
import numpy as np

from hpc_abc.files.stores.hdf5 import read_array, write_group
from hpc_abc.samplers.state import STOP_REASONS, UNRELIABLE_STOPS, Failures, History, State
from hpc_abc.wording import listed


class Sample(NamedTuple):
    """One run's equally weighted particles."""

    theta: np.ndarray  # (draws, parameters)
    distance: np.ndarray  # (draws,) mean over the components
    energy: np.ndarray  # (draws,) likewise
    key: np.ndarray  # (draws,) of each particle's simulation; copies share it
    ancestor: np.ndarray  # (draws,) the prior draw that each descends from
    log_evidence: float  # NaN for classic SABC
    stop: str  # a key of `sampling.state.STOP_REASONS`
    history: History
    failures: Failures

    @classmethod
    def of(cls, state: State) -> "Sample":
        assert state.particles is not None and state.cooling is not None
        _, theta, distance, energy, key, ancestor = state.particles
        record = state.cooling.log_evidence, state.stop, state.history, state.failures._replace(in_a_row=0)
        return cls(theta, distance.mean(axis=1), energy.mean(axis=1), key, ancestor, *record)

    @property
    def simulations(self) -> int:
        return int(self.history.simulations[-1])

    @property
    def acceptance(self) -> float:
        """Of the last sweep."""
        return float(self.history.acceptance[-1])

    @property
    def distinct(self) -> int:
        return len(np.unique(self.key))


_FOR_EACH_DRAW = ("distance", "energy", "key", "ancestor")


@dataclass(frozen=True)
class Samples:
    """The runs of one store, which share their parameters and their number of particles."""

    parameters: tuple[str, ...]
    runs: dict[str, Sample]

    @property
    def theta(self) -> np.ndarray:
        """(runs, draws, parameters)"""
        return np.stack([run.theta for run in self.runs.values()])

    def warnings(self) -> list[str]:
        """One for each reason why some runs cannot be trusted."""
        stopped = {
            stop: [name for name, run in self.runs.items() if run.stop == stop] for stop in UNRELIABLE_STOPS
        }
        return [f"{listed(names)}: {STOP_REASONS[stop]}." for stop, names in stopped.items() if names]


def draw_variables(
    names: Sequence[str], values: np.ndarray, dimensions: Sequence[str]
) -> dict[str, tuple[Sequence[str], np.ndarray]]:
    """Values (runs, draws, ..., names) as ArviZ wants them: one variable each, (chain, draw, runs, ...)."""
    return {
        n: (("chain", "draw", *dimensions), values[..., i].swapaxes(0, 1)[None]) for i, n in enumerate(names)
    }


def read_draws(group: h5py.Group, names: Sequence[str]) -> np.ndarray:
    """Undoes `draw_variables`."""
    return np.stack([read_array(group, name)[0].swapaxes(0, 1) for name in names], axis=-1)


def draw_coordinates(samples: Samples, dimension: str) -> dict[str, Sequence[object]]:
    draws = len(next(iter(samples.runs.values())).theta)
    return {"chain": [0], "draw": range(draws), dimension: list(samples.runs)}


def write_samples(file: h5py.File, samples: Samples, dimension: str) -> None:
    """`dimension` says what a run is, such as a donor."""
    runs, coordinates = list(samples.runs.values()), draw_coordinates(samples, dimension)
    write_group(
        file, "posterior", coordinates, draw_variables(samples.parameters, samples.theta, [dimension])
    )
    statistics: dict[str, tuple[Sequence[str], np.ndarray]] = {}
    for name in _FOR_EACH_DRAW:
        statistics |= draw_variables(
            [name], np.stack([getattr(run, name) for run in runs])[..., None], [dimension]
        )
    write_group(file, "sample_stats", coordinates, statistics)
    totals = {
        "log_evidence": [run.log_evidence for run in runs],
        "stop": [run.stop for run in runs],
        "simulations": [run.simulations for run in runs],
        "failed": [run.failures.total for run in runs],
    }
    write_group(
        file, "runs", {dimension: list(samples.runs)}, {n: ([dimension], x) for n, x in totals.items()}
    )
    write_rows(file, "history", [run.history._asdict() for run in runs])
    failed = [run.failures for run in runs]
    write_rows(file, "failures", [{"theta": f.theta, "key": f.key} for f in failed], samples.parameters)


def write_rows(
    file: h5py.File, name: str, tables: list[dict[str, np.ndarray]], parameters: Sequence[str] = ()
) -> None:
    """One table for each run, end to end, with a column `run` that numbers them."""
    columns = {column: np.concatenate([table[column] for table in tables]) for column in tables[0]}
    columns["run"] = np.repeat(np.arange(len(tables)), [len(next(iter(table.values()))) for table in tables])
    coordinates = {"row": np.arange(len(columns["run"]))} | ({"parameter": parameters} if parameters else {})
    write_group(file, name, coordinates, {n: (("row", "parameter")[: x.ndim], x) for n, x in columns.items()})


def read_rows(group: h5py.Group, columns: Sequence[str], runs: int) -> list[tuple[np.ndarray, ...]]:
    starts = np.searchsorted(read_array(group, "run"), np.arange(1, runs))
    return list(zip(*(np.split(read_array(group, column), starts) for column in columns), strict=True))


def read_samples(file: h5py.File, dimension: str) -> Samples:
    names = read_array(file["runs"], dimension).tolist()
    parameters = tuple(read_array(file["failures"], "parameter").tolist())
    log_evidence, stop, failed = (
        read_array(file["runs"], n).tolist() for n in ("log_evidence", "stop", "failed")
    )
    failures = read_rows(file["failures"], ("theta", "key"), len(names))
    columns = zip(
        read_draws(file["posterior"], parameters).astype(float, copy=False),
        *(read_draws(file["sample_stats"], [name])[..., 0] for name in _FOR_EACH_DRAW),
        log_evidence,
        stop,
        [History(*history) for history in read_rows(file["history"], History._fields, len(names))],
        [Failures(theta, key, total) for (theta, key), total in zip(failures, failed, strict=True)],
        strict=True,
    )
    return Samples(parameters, dict(zip(names, map(Sample._make, columns), strict=True)))
