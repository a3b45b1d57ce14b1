"""The results for a user's own simulator, and their store."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import h5py
import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.learned import read_summary, write_summary
from hpc_abc.files.stores.samples import (
    Sample,
    Samples,
    draw_coordinates,
    read_rows,
    read_samples,
    write_rows,
    write_samples,
)
from hpc_abc.samplers.state import Failures
from hpc_abc.summaries.summary import Trained
from hpc_abc.wording import listed

if TYPE_CHECKING:
    import pandas as pd

KIND = "inference"
DIMENSIONS = ("chain", "draw", "dataset")  # no parameter can share a name with these
ONLY = "data"  # the name of a data set that was given none
LEVELS = (np.arange(200) + 0.5) / 200  # of the prior's quantiles in a store


class Calls(NamedTuple):
    """Whole calls of a batched simulator. The rows of one call share its key."""

    theta: np.ndarray
    key: np.ndarray


@dataclass(frozen=True)
class Posterior:
    """Equally weighted draws for one data set. `posterior["name"]` are those of one parameter."""

    parameters: tuple[str, ...]
    record: Sample = field(repr=False)  # keys, distances, history, evidence and the reason for stopping
    observed: np.ndarray = field(repr=False)  # after the summary function, if there is one
    predictive: np.ndarray = field(repr=False)  # a fresh simulation for each draw, or none on a tiny budget
    failed_calls: Calls = field(repr=False)
    warnings: tuple[str, ...] = ()

    @property
    def samples(self) -> np.ndarray:
        """(particles, parameters)"""
        return self.record.theta

    @property
    def simulations(self) -> int:
        return self.record.simulations

    @property
    def failures(self) -> Failures:
        """Their `total`, and the `theta` and `key` of the first ten thousand."""
        return self.record.failures

    def __getitem__(self, parameter: str) -> np.ndarray:
        return dict(zip(self.parameters, self.samples.T, strict=True))[parameter]

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        low, median, high = np.quantile(self.samples, [0.05, 0.5, 0.95], axis=0)
        moments = {"mean": self.samples.mean(axis=0), "sd": self.samples.std(axis=0)}
        index = pd.Index(self.parameters, name="parameter")
        return pd.DataFrame(moments | {"5%": low, "median": median, "95%": high}, index)


@dataclass(frozen=True)
class Inference:
    posteriors: dict[str, Posterior]
    prior: np.ndarray  # (LEVELS, parameters)
    settings: dict[str, Any]
    identity: hdf5.Identity
    learned: Trained | None = None
    truth: np.ndarray | None = None  # (data sets, parameters), if they were simulated

    @property
    def samples(self) -> Samples:
        records = {name: posterior.record for name, posterior in self.posteriors.items()}
        return Samples(next(iter(self.posteriors.values())).parameters, records)

    @property
    def named(self) -> bool:
        """Whether the data sets came with names."""
        return bool(self.settings.get("named")) or list(self.posteriors) != [ONLY]

    @property
    def result(self) -> Posterior | dict[str, Posterior]:
        """In the form in which the data were given."""
        return self.posteriors if self.named else self.posteriors[ONLY]

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        tables = {name: posterior.summary() for name, posterior in self.posteriors.items()}
        return pd.concat(tables, names=["data set"]).reset_index()

    def notes(self) -> list[str]:
        """What a command says on standard error."""
        return [*(self.learned.notes if self.learned else ()), *(f"Warning: {w}" for w in self.warnings())]

    def warnings(self) -> list[str]:
        """Each once, with the data sets that it concerns."""
        concerned: dict[str, list[str]] = {}
        for name, posterior in self.posteriors.items():
            for warning in posterior.warnings:
                concerned.setdefault(warning, []).append(name)
        if not self.named:
            return list(concerned)
        return [f"{listed(names, 6)}: {warning}" for warning, names in concerned.items()]


def check_storable(parameters: tuple[str, ...]) -> None:
    for name in parameters:
        if name in (*DIMENSIONS, ".", "") or "/" in name or not name.isprintable():
            raise InputError(f"a store cannot hold a parameter named {name!r}. Rename it")


def write_inference(path: Path, inference: Inference) -> None:
    samples, posteriors = inference.samples, list(inference.posteriors.values())
    names, parameters = {"dataset": list(samples.runs)}, {"parameter": samples.parameters}
    axes = {f"x_dim_{i}": range(size) for i, size in enumerate(posteriors[0].observed.shape)}
    with hdf5.writing(path, KIND, inference.identity, inference.settings) as file:
        write_samples(file, samples, "dataset")
        observed = np.stack([posterior.observed for posterior in posteriors])
        hdf5.write_group(file, "observed_data", names | axes, {"x": (["dataset", *axes], observed)})
        if len(draws := np.stack([posterior.predictive for posterior in posteriors], axis=1)):
            coordinates = draw_coordinates(samples, "dataset") | axes
            hdf5.write_group(
                file, "posterior_predictive", coordinates, {"x": (list(coordinates), draws[None])}
            )
        quantiles = {"theta": (["level", "parameter"], inference.prior)}
        hdf5.write_group(file, "prior_quantiles", {"level": LEVELS} | parameters, quantiles)
        warnings = {"text": (["dataset"], ["\n".join(posterior.warnings) for posterior in posteriors])}
        hdf5.write_group(file, "warnings", names, warnings)
        write_rows(file, "failed_calls", [p.failed_calls._asdict() for p in posteriors], samples.parameters)
        if inference.learned:
            write_summary(file, *inference.learned)
        if inference.truth is not None:
            truth = {"theta": (["dataset", "parameter"], inference.truth)}
            hdf5.write_group(file, "truth", names | parameters, truth)


def _read_posteriors(file: h5py.File) -> dict[str, Posterior]:
    samples, observed = read_samples(file, "dataset"), hdf5.read_array(file["observed_data"], "x")
    if "posterior_predictive" in file:
        predictive = hdf5.read_array(file["posterior_predictive"], "x")[0]
    else:
        predictive = np.empty((0, *observed.shape))
    calls = read_rows(file["failed_calls"], Calls._fields, len(observed))
    warnings = [tuple(text.splitlines()) for text in hdf5.read_array(file["warnings"], "text").tolist()]
    return {
        name: Posterior(
            samples.parameters, record, observed[i], predictive[:, i], Calls(*calls[i]), warnings[i]
        )
        for i, (name, record) in enumerate(samples.runs.items())
    }


def read_inference(path: str | Path) -> Inference:
    with hdf5.reading(Path(path), KIND) as file:
        return Inference(
            _read_posteriors(file),
            hdf5.read_array(file["prior_quantiles"], "theta"),
            hdf5.record(file, "settings"),
            hdf5.record(file, "identity"),
            Trained(*read_summary(file)) if "summaries" in file else None,
            hdf5.read_array(file["truth"], "theta") if "truth" in file else None,
        )


def load(path: str | Path) -> Posterior | dict[str, Posterior]:
    """What `hpc_abc.infer` returned when it wrote this store."""
    return read_inference(path).result
