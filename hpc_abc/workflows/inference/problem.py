"""A user's inference problem, checked before anything is simulated."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.files.jobs.inference import InferenceSettings
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.inference import LEVELS, ONLY
from hpc_abc.problem.batch import generator
from hpc_abc.problem.priors import NormalisedPrior
from hpc_abc.problem.scipy_prior import ScipyPrior
from hpc_abc.running.users.fingerprint import fingerprint
from hpc_abc.running.users.gaps import gaps_of
from hpc_abc.running.users.simulator import Simulator, in_order, labels_of, own_traceback
from hpc_abc.samplers.annealer import check_population
from hpc_abc.summaries import neural
from hpc_abc.workflows.inference.job import Caller

MAX_PARAMETERS = 200
MAX_DATASETS = 10_000
MAX_NUMBERS = 200_000_000  # in the draws of all data sets, or in the pilot simulations

Function = Callable[..., Any]
Labels = tuple[str, ...]


def _check_name(kind: str, name: Any) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"the name of a {kind} should be printable text, not {name!r}")


def _check_arguments(simulator: Function) -> None:
    try:
        signature = inspect.signature(simulator, follow_wrapped=False)
    except (TypeError, ValueError):  # compiled code need not have one
        return
    try:
        signature.bind("theta", "rng")
    except TypeError:
        raise InputError(
            f"the simulator takes {signature!s:.80}, but is called as simulator(theta, rng): "
            "with one array of all the parameters, in the order of the prior, and a NumPy generator"
        ) from None


def check_prior(marginals: Any) -> NormalisedPrior:
    if isinstance(marginals, NormalisedPrior):
        return marginals
    if not isinstance(marginals, Mapping) or not 1 <= len(marginals) <= MAX_PARAMETERS:
        raise InputError(
            f"the prior should be a dict of 1 to {MAX_PARAMETERS} frozen scipy.stats distributions, "
            'such as {"rate": scipy.stats.uniform(0, 1)}'
        )
    for name, marginal in marginals.items():
        _check_name("parameter", name)
        try:
            with np.errstate(all="ignore"):
                (low,), (high,) = (np.ravel(marginal.ppf(np.array([level]))) for level in (1e-9, 1 - 1e-9))
        except (AttributeError, TypeError, ValueError):
            raise InputError(
                f"the prior of {name!r} should be a frozen scipy.stats distribution of one number, "
                f"such as scipy.stats.uniform(0, 1), not {marginal!r:.60}"
            ) from None
        if not low < high:
            raise InputError(
                f"the prior of {name!r}, {describe(marginal)}, has no spread or is not valid. "
                "Mind that scipy.stats.uniform takes the lower end and the width"
            )
    return ScipyPrior(dict(marginals))


def describe(marginal: Any) -> str:
    if not hasattr(marginal, "kwds"):
        return marginal if isinstance(marginal, str) else type(marginal).__name__
    name, (low, high) = marginal.dist.name, marginal.support()
    if name in ("uniform", "loguniform", "reciprocal", "randint") and low < high:
        return f"{name} from {low:.12g} to {high:.12g}"
    arguments = [*map(str, marginal.args), *(f"{key}={value}" for key, value in marginal.kwds.items())]
    call = f"{name}({', '.join(arguments)})"
    # scipy's arguments are a start and a width, or limits in units of the scale, and read as a wrong range.
    return f"{call} from {low:.12g} to {high:.12g}" if -np.inf < low < high < np.inf else call


def _data_sets(given: Mapping[str, Any], summary: Function | None) -> tuple[dict[str, np.ndarray], Labels]:
    """As numbers after the summary. The first labels that come with one set the order for all."""
    arrays: dict[str, np.ndarray] = {}
    labels: Labels = ()
    for name, data in given.items():
        _check_name("data set", name)
        what = "the observed data" + f" of {name!r}" * (name != ONLY)
        if summary:
            data, what = _summarised(data, summary, what), f"the summary of {what}"
        labels = labels or _output_names(data)
        arrays[name] = _numbers(data, labels, what)
    return arrays, labels


def _output_names(data: Any) -> Labels:
    """Row numbers, dates and repeated labels name no outputs."""
    labels = labels_of(data)
    return labels if labels and len(labels) == len(set(labels) & set(data.keys())) else ()


def _summarised(data: Any, summary: Function, what: str) -> Any:
    try:
        return summary(np.array(data) if _is_table(data) else data)
    except Exception as error:
        raise InputError(f"the summary failed on {what}.\n{own_traceback(error)}") from None


def _numbers(data: Any, labels: Labels, what: str) -> np.ndarray:
    try:
        if np.iscomplexobj(data := in_order(data, labels, "reading it")):
            raise ValueError("some are complex")
        values: np.ndarray = np.ma.array(data, float, copy=True).filled(np.nan)
    except (TypeError, ValueError, OverflowError, SimulationError) as error:
        raise InputError(f"{what} should be an array of real numbers: {error}") from None
    if np.isinf(values).any() or np.isnan(values).all():
        raise InputError(
            f"{what} should have a finite value, and no infinite one. Write NaN for a missing one"
        )
    return np.atleast_1d(values)


def _is_table(data: Any) -> bool:
    """Whether it is a list of numbers, or of equal rows, which a summary expects as an array."""
    return isinstance(data, list) and all(np.isscalar(x) for x in np.array(data, object).flat)


@dataclass(frozen=True)
class Problem:
    function: Function
    prior: NormalisedPrior
    observed: dict[str, np.ndarray]  # after the summary
    named: bool  # whether the data sets came with names
    summary: Function | None
    distance: Function | None
    settings: InferenceSettings
    synthetic: bool = False  # whether the data's file says so
    labels: Labels = ()  # of the data's last axis, to which a labelled result is matched
    gaps: dict[str, Any] = field(default_factory=dict)  # of each data set, before the summary

    @classmethod
    def checked(
        cls,
        simulator: Function,
        prior: Any,
        observed: Any,
        summary: Function | None,
        distance: Function | None,
        settings: InferenceSettings,
    ) -> Self:
        for name, function in (("simulator", simulator), ("summary", summary), ("distance", distance)):
            if not callable(function) and (function is not None or name == "simulator"):
                raise InputError(f"the {name} should be a function, not {function!r:.60}")
        _check_arguments(simulator)
        named = isinstance(observed, Mapping)
        if named and not 1 <= len(observed) <= MAX_DATASETS:
            raise InputError(f"there should be 1 to {MAX_DATASETS:,} data sets, not {len(observed):,}")
        given = observed if named else {ONLY: observed}
        data, labels = _data_sets(given, summary)
        gaps = {name: gaps_of(values) for name, values in given.items()} if summary else {}
        problem = cls(
            simulator, check_prior(prior), data, named, summary, distance, settings, labels=labels, gaps=gaps
        )
        problem.check_data()
        problem.check_method()
        return problem

    def check_data(self) -> None:
        for name, values in self.observed.items():
            if values.shape != self.shape:
                raise InputError(
                    f"the data set {name!r} has the shape {values.shape}, but the first has {self.shape}. "
                    "Write NaN for missing values, or give a summary"
                )
        draws = len(self.observed) * self.settings.particles * len(self.parameters)
        if max(draws, self.settings.pilot_size * self.outputs) > MAX_NUMBERS:
            raise InputError(
                f"the draws, or the pilot simulations, would be past the limit of {MAX_NUMBERS:,} numbers"
            )

    def check_method(self) -> None:
        settings = self.settings
        check_population(settings.particles, len(self.parameters))
        if self.distance and (settings.noise or settings.learn):
            raise InputError("give a distance, a noise model or learned summaries, but only one of them")
        if settings.noise:
            self.noise_scale()
        if settings.learn:
            neural.check(settings.learn, settings.pilot_size, self.stacked)

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(self.prior.marginals)

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.observed.values())).shape

    @property
    def outputs(self) -> int:
        return int(np.prod(self.shape))

    @property
    def stacked(self) -> np.ndarray:
        """(data sets, outputs)"""
        return np.array([values.ravel() for values in self.observed.values()])

    def noise_scale(self) -> np.ndarray:
        assert self.settings.noise is not None
        try:
            return np.broadcast_to(self.settings.noise.scale, self.shape)
        except ValueError:
            shape = np.shape(self.settings.noise.scale)
            raise InputError(f"noise has the shape {shape}, but the data have {self.shape}") from None

    @cached_property
    def caller(self) -> Caller:
        simulator = Simulator(
            self.function, self.parameters, self.shape, self.summary, self.settings.time_limit, self.labels
        )
        cases = {name: replace(simulator, gaps=gaps) for name, gaps in self.gaps.items()}
        return Caller(next(iter(cases.values()), simulator), self.settings.block, cases)

    @cached_property
    def prior_quantiles(self) -> np.ndarray:
        """From a Latin hypercube, so exact for independent parameters."""
        levels = generator("quantiles").permuted(np.tile(LEVELS[:, None], len(self.parameters)), axis=0)
        return np.sort(self.prior.theta(special.ndtri(levels)), axis=0)

    def recorded_settings(self) -> dict[str, Any]:
        functions = {"simulator": self.function, "summary": self.summary, "distance": self.distance}
        names = {role: f and getattr(f, "__qualname__", type(f).__name__) for role, f in functions.items()}
        prior = {name: describe(marginal) for name, marginal in self.prior.marginals.items()}
        facts = {"named": self.named, "synthetic": self.synthetic, "prior": prior}
        return names | self.settings.model_dump(mode="json") | facts

    def identity(self) -> hdf5.Identity:
        """Everything that the results depend on."""
        parts = {
            "prior": self.prior_quantiles.astype(np.float32),
            "data": (self.observed, self.labels, self.gaps),
            "simulator's code and constants": self.function,
            "summary's code and constants": self.summary,
            "distance's code and constants": self.distance,
        }
        checksums = {f"checksum of the {name}": fingerprint(part) for name, part in parts.items()}
        return flat(self.recorded_settings()) | {"order of parameters": self.parameters} | checksums
