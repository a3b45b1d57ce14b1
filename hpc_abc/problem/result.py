"""What every inference gives: a posterior for each case, with its predictions and its checks."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hpc_abc.problem.archive import Archive
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.sample import Failures, Sample
from hpc_abc.wording import counted, listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from hpc_abc.samplers.emulation.emulator import Emulator
    from hpc_abc.summaries import Learned

ONLY = "data"  # the name of a case that was given none


class Calls(NamedTuple):
    """Whole calls of a batched simulator. The rows of one call share its key."""

    theta: np.ndarray
    key: np.ndarray


class Fit(NamedTuple):
    p: float = np.nan  # posterior predictive p-value; NaN if too few simulations succeeded
    misfit: bool = False
    wild: int | None = None  # the one value that looks mistyped, as an index into the flattened measurements

    @property
    def doubtful(self) -> bool:
        return self.misfit or self.wild is not None


def _report(module: str) -> Any:
    """Its libraries are loaded only for those who ask."""
    return importlib.import_module(f"hpc_abc.report.{module}")


@dataclass(frozen=True, repr=False)
class Posterior:
    """Equally weighted draws for one case. `posterior["name"]` are those of one parameter."""

    parameters: tuple[str, ...]
    case: Case
    record: Sample  # keys, distances, history, evidence and the reason for stopping
    simulated: np.ndarray  # a fresh simulation for each of the first draws
    predictive: np.ndarray  # the same with measurement noise, if there is one for every draw
    failed_calls: Calls
    fit: Fit = field(default_factory=Fit)
    warnings: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)  # of the packages that computed it
    truth: np.ndarray | None = None  # (parameters,), if the case was simulated
    archive: Archive | None = None  # its simulations, if its sampler can take them up again

    @property
    def samples(self) -> np.ndarray:
        """(particles, parameters)"""
        return self.record.theta

    @property
    def observed(self) -> np.ndarray:
        """After the summary function, if there is one."""
        return self.case.observed

    @property
    def simulations(self) -> int:
        return self.record.simulations

    @property
    def failures(self) -> Failures:
        """Their `total`, and the `theta` and `key` of the first ten thousand."""
        return self.record.failures

    def __getitem__(self, parameter: str) -> np.ndarray:
        if parameter not in self:
            raise KeyError(f"{parameter!r} was not inferred. The parameters are {listed(self.parameters)}")
        return self.samples[:, self.parameters.index(parameter)]

    def __contains__(self, parameter: object) -> bool:
        return parameter in self.parameters

    def summary(self) -> pd.DataFrame:
        """A row for each parameter: mean, sd and quantiles."""
        import pandas as pd

        low, median, high = np.quantile(self.samples, [0.05, 0.5, 0.95], axis=0)
        moments = {"mean": self.samples.mean(axis=0), "sd": self.samples.std(axis=0)}
        index = pd.Index(self.parameters, name="parameter")
        return pd.DataFrame(moments | {"5%": low, "median": median, "95%": high}, index)

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each draw, and a column for each parameter."""
        import pandas as pd

        return pd.DataFrame(
            self.samples, pd.RangeIndex(len(self.samples), name="draw"), list(self.parameters), copy=True
        )

    def to_arviz(self) -> Any:
        """ArviZ's own container, with the draws as one chain, the data and the predictive draws as `x`."""
        return _report("inference_data").posterior_to_arviz(self)

    def plot(self, parameters: Sequence[str] | None = None) -> Figure:
        """A pairs plot, as a matplotlib figure.

        Args:
            parameters: Those to draw. By default the first twelve.
        """
        return _report("notebook").posterior_figure(self, parameters)

    def __repr__(self) -> str:
        return _report("notebook").as_text(self._headline(), self.summary(), self.warnings)

    def _repr_html_(self) -> str:
        return _report("notebook").as_html(self._headline(), self.summary(), self.warnings)

    def _headline(self) -> str:
        name = "" if self.case.name == ONLY else f" of {self.case.name}"
        draws, simulations = counted(len(self.samples), "draw"), counted(self.simulations, "simulation")
        return f"Posterior{name}: {draws} from {simulations}"


class Result(dict[str, Posterior]):
    """A dict of posteriors by their cases' names, in the cohort's order, with what they share."""

    def __init__(
        self,
        posteriors: Iterable[Posterior],
        model: Model,
        identity: dict[str, Any],
        synthetic: bool = False,
        learned: Learned | None = None,
        format: int | None = None,
        emulators: Mapping[str, Emulator] | None = None,
    ) -> None:
        super().__init__((posterior.case.name, posterior) for posterior in posteriors)
        self.model, self.identity, self.synthetic, self.learned = model, identity, synthetic, learned
        self.format = format  # of the store that it was read from
        self.emulators = dict(emulators or {})  # that the cases were sampled with

    def __missing__(self, name: Any) -> Posterior:
        """Cases that were given whole numbers as names answer to them too."""
        if isinstance(name, int | np.integer) and str(name) in self:
            return self[str(name)]
        raise KeyError(name)

    def with_(self, posteriors: Iterable[Posterior] | None = None, **changes: Any) -> Result:
        """A copy, with other posteriors or attributes."""
        return Result(self.values() if posteriors is None else posteriors, **vars(self) | changes)

    def without_archives(self) -> Result:
        return self.with_(replace(posterior, archive=None) for posterior in self.values())

    @property
    def cohort(self) -> Cohort:
        return Cohort(tuple(posterior.case for posterior in self.values()), self.synthetic)

    @property
    def first(self) -> Posterior:
        return next(iter(self.values()))

    @property
    def samples(self) -> np.ndarray:
        """(cases, draws, the model's reported parameters)"""
        return np.stack(self.each_sample())

    def each_sample(self) -> list[np.ndarray]:
        """The same case by case, without a copy."""
        return [posterior.samples[:, : len(self.model.parameters)] for posterior in self.values()]

    @property
    def truth(self) -> np.ndarray | None:
        """(cases, the model's reported parameters), if the cases were simulated."""
        if self.first.truth is None:
            return None
        return np.array([posterior.truth for posterior in self.values()])[:, : len(self.model.parameters)]

    @property
    def is_named(self) -> bool:
        """Whether the data came as named cases, and not as one array."""
        return list(self) != [ONLY] or bool(self.model.record().get("named"))

    def summary(self) -> pd.DataFrame:
        """A row for each case and parameter: mean, sd and quantiles."""
        import pandas as pd

        tables = {name: posterior.summary() for name, posterior in self.items()}
        return pd.concat(tables, names=[self.model.noun]).reset_index()

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each case and draw: the case, its group, the draw's number and the parameters."""
        import pandas as pd

        frames = {(name, one.case.group): one.to_dataframe() for name, one in self.items()}
        return pd.concat(frames, names=[self.model.dimension, "group"]).reset_index(allow_duplicates=True)

    def to_arviz(self) -> Any:
        """ArviZ's own container, with the groups and dimensions of a store."""
        return _report("inference_data").result_to_arviz(self)

    def plot(self, parameters: Sequence[str] | None = None) -> Figure:
        """Each case's median and 90% interval, coloured by its group, as a matplotlib figure.

        Args:
            parameters: Those to draw. By default the first twelve.
        """
        return _report("notebook").result_figure(self, parameters)

    def __repr__(self) -> str:
        return _report("notebook").as_text(self._headline(), self._medians(), self.warnings)

    def _repr_html_(self) -> str:
        return _report("notebook").as_html(self._headline(), self._medians(), self.warnings)

    def _headline(self) -> str:
        noun = f"synthetic {self.model.noun}" if self.synthetic else self.model.noun
        return f"The posteriors of {counted(len(self), noun)}, by their medians"

    def _medians(self) -> pd.DataFrame:
        import pandas as pd

        index = pd.Index(list(self), name=self.model.dimension)
        return pd.DataFrame(np.median(self.samples, axis=1), index, list(self.model.names))

    @property
    def warnings(self) -> list[str]:
        """Each once, with the cases that it concerns."""
        concerned: dict[str, list[str]] = {}
        for name, posterior in self.items():
            for warning in posterior.warnings:
                concerned.setdefault(warning, []).append(name)
        if not self.is_named:
            return list(concerned)
        return [f"{listed(names, 6)}: {warning}" for warning, names in concerned.items()]
