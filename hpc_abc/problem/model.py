"""All that the engine knows of a model. A built-in one is a subclass, in its own folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.problem.batch import Batch
from hpc_abc.problem.case import Case, Cohort

if TYPE_CHECKING:
    from pathlib import Path

    from hpc_abc.files.jobs.inference import InferenceFile, ValidationSettings
    from hpc_abc.problem.noise import Noise
    from hpc_abc.problem.priors import Prior
    from hpc_abc.problem.result import Fit, Posterior, Result
    from hpc_abc.summaries import Learned

LEVELS = (np.arange(200) + 0.5) / 200  # of the prior's quantiles
TRAINING = 4_000  # simulations, for an emulator
BESIDE_PLACE = ("store", "output", "observed", "low", "median", "high")  # our headings


class Quantity(NamedTuple):
    name: str
    unit: str = ""
    meaning: str = ""
    logarithmic: bool = False  # estimated, compared and drawn in logs

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


class Method(NamedTuple):
    """How one case is inferred."""

    sampler: str  # a key of `registry.SAMPLERS`
    particles: int
    budget: int  # the sampler's simulations
    replicates: int  # draws that are then simulated afresh
    options: Mapping[str, Any] = {}  # of the sampler
    counts_all: bool = True  # whether pilot and predictive simulations count among a case's own


class Rehearsal(NamedTuple):
    """The calls that a model made before the work began, to test its simulator."""

    calls: int = 0
    reserved: int = 0  # of each case's budget
    failed: Batch | None = None
    warnings: tuple[str, ...] = ()
    is_deterministic: bool = False


class Summaries(NamedTuple):
    """How summary statistics are learned for all cases at once."""

    method: str  # "dssl", "sasl" or "tlsl"
    pilot: int  # simulations, for the last two
    tuning: Mapping[str, Any] = {}


class Domain(NamedTuple):
    """Where an emulator is learned. Cases with the same domain share one."""

    case: Case  # that the training simulations are made for; its values mean nothing
    simulations: int = TRAINING
    extras: tuple[tuple[float, float], ...] = ()  # further, log-normal columns of θ: median and log sd
    interpolates: bool = False  # between its case's places on the axis, in their logs

    def natural(self, position: np.ndarray) -> np.ndarray:
        """The extra inputs (n, extras), from their normal coordinates."""
        median, spread = np.reshape(self.extras, (-1, 2)).T
        return median * np.exp(spread * position)

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Undoes `natural`. A value of 0 is only far out."""
        median, spread = np.reshape(self.extras, (-1, 2)).T
        return np.log(np.maximum(values / median, 1e-12)) / spread


class Model:
    """A simulator with its prior and its way to compare, and what its names mean.

    A subclass sets the attributes, and writes the methods that raise NotImplementedError.
    """

    name: ClassVar[str]  # in `registry.MODELS`
    kind: ClassVar[str] = "study"  # of its stores
    noun: ClassVar[str] = "case"
    dimension: ClassVar[str] = "case"  # of its stores, and the first column of its tables
    # Whether a store has a variable for each output, as all cases share the axis.
    splits_outputs: ClassVar[bool] = False
    Validation: ClassVar[type[ValidationSettings]]  # the `[validation]` table of its job files
    most_predicted: ClassVar[int]  # numbers in the fresh simulations that are kept, over all cases

    title: str
    settings: Any  # a table of a job file, with at least `seed` and `diagnosis`
    parameters: tuple[Quantity, ...]  # those that are reported. A case's prior may have more, after them.
    prior_quantiles: np.ndarray  # (LEVELS, parameters)
    outputs: tuple[Quantity, ...] = ()  # along the last axis of the data, if they have names
    axis: Quantity | None = None  # the condition that runs along the first axis, such as time
    summaries: Summaries | None = None
    block = 0  # rows in a call, if the simulator is batched and so gives results that depend on the call
    has_noise = False  # whether the posteriors allow for measurement noise
    fit_test: Literal["rank", "matched", "whitened"] = "rank"  # see `analysis.fit.check_fit`
    any_order = False  # whether its distance may ignore the order of the values
    has_repeats = False  # whether the first axis of its data holds independent repeats
    is_one_row = False  # whether each output has one value, and so needs no place
    failure = "gave NaN or infinity"  # what a failed simulation did
    rehearsal = Rehearsal()

    introduction: ClassVar[str] = ""  # for the page: what was measured, and what the model is of
    terms: ClassVar[Mapping[str, str]] = {}  # for the page: what a covariate means
    headings: Mapping[str, str] = {}  # for the page: the user's own, for `dimension`, "group" and `place`
    row_places: Sequence[float] = ()  # for the page: of rows that have no axis, such as their days
    # Covariates that divide the groups, and so are no confounders.
    finer_labels: ClassVar[tuple[str, ...]] = ()
    # Covariates that are settings of the instrument: groups are compared at equal values of them.
    instrument_settings: ClassVar[tuple[str, ...]] = ()
    usual_spread: ClassVar[float] = 1.0  # between cases, in the prior's sds: the scale of a half-normal
    extra_quantities: ClassVar[tuple[Quantity, ...]] = ()  # the extra inputs of its emulator's domain
    table_units: ClassVar[Mapping[str, str]] = {}  # of each parameter, in a plain table of estimates
    most_compared: ClassVar[int] = 100  # raw values of a case; among more, some are odd by chance

    # Where a model comes from, and how it is recorded

    @classmethod
    def from_job(cls, table: dict[str, Any], job: InferenceFile) -> tuple[Self, Cohort | None]:
        """From the keys of a job file that are the model's own, with the job's cases if it has any."""
        raise NotImplementedError

    @classmethod
    def job_keys(cls) -> set[str]:
        raise NotImplementedError

    @classmethod
    def from_record(cls, record: dict[str, Any], quantiles: Mapping[str, np.ndarray]) -> Self:
        """Undoes `record`, without loading any user's code. `quantiles` are those of each prior."""
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        """The settings, for a store."""
        return self.settings.model_dump(mode="json")

    def identity(self) -> dict[str, Any]:
        """All of the model that the posteriors depend on."""
        return {name: value for name, value in self.record().items() if name != "diagnosis"}

    def stored(self) -> Self:
        """As a store would give it back."""
        return self.from_record(self.record(), dict(zip(self.names, self.prior_quantiles.T, strict=True)))

    def with_cases(self, store: Path, table: Path, job: Path | None = None) -> tuple[Model, Cohort]:
        """For a model read from this store: the same able to simulate, and the new cases of a table."""
        return self, self.read_cohort(table)

    def simulating(self, store: Path, cohort: Cohort) -> Model:
        """For a model that was read from this store with this cohort: the same, able to simulate."""
        return self

    def read_cohort(self, path: Path, keep: tuple[str, ...] = ()) -> Cohort:
        raise NotImplementedError

    # Inference

    def simulate(self, batch: Batch, case: Case) -> np.ndarray:
        """(n, *case.observed.shape). A row depends on its θ and key alone. One not finite has failed."""
        raise NotImplementedError

    def warm_up(self) -> None:
        """Compile once, before any worker needs to."""

    @contextmanager
    def running(self, session: Any, case: Case) -> Iterator[Model]:
        """Around all simulations. It gives the model to use, after any `rehearsal` on this case."""
        yield self

    def prior(self, case: Case | None) -> Prior:
        """With no case, that of the reported parameters alone."""
        raise NotImplementedError

    def method(self, case: Case) -> Method:
        raise NotImplementedError

    def noise(self, case: Case) -> Noise | None:
        return None

    def distance(self, case: Case, learned: Learned | None) -> Callable[[np.ndarray], np.ndarray] | None:
        """From simulations to their distances (n, components) from the case, if the model has its own."""
        return None

    def check(self, cohort: Cohort, cases: int) -> None:
        """Refuse what the model cannot infer: so many cases like those of the cohort."""

    def named_groups(self) -> list[str]:
        """Those that the user's settings name."""
        diagnosis = self.settings.diagnosis
        return [*filter(None, [diagnosis.reference]), *sorted(diagnosis.parameters)]

    def aligned(self, cohort: Cohort) -> Cohort:
        """The cases as they are predicted and stored, such as on one grid of times."""
        return cohort

    def fitted(self, case: Case) -> Case:
        """The case as its sampler sees it, which must not depend on what it was aligned with."""
        return case

    def continuing(self, record: dict[str, Any]) -> Self:
        """With the sampler of a store's settings, if it was once the default and the user names none."""
        return self

    # Emulators

    def domain(self, case: Case) -> Domain:
        """It may not depend on any data. By default the emulator is for the case's own conditions."""
        return Domain(Case("emulator", np.ones(case.observed.shape), case.conditions, gaps=case.gaps))

    def extra_inputs(self, theta: np.ndarray, case: Case) -> np.ndarray:
        """(n, extras) of the domain, for θ (n, parameters) of this case."""
        return theta[:, :0]

    def simulator_identity(self) -> dict[str, Any]:
        """The part of `identity` that a simulation depends on, given its θ, key and case."""
        return self.identity()

    # Learned summaries

    def lesson(self, teachers: Cohort) -> tuple[np.ndarray, np.ndarray]:
        """The places on the axis that summaries use, and the teachers' features (cases, features)."""
        if len({case.observed.shape for case in teachers.cases}) > 1:
            raise InputError(f"learned summaries need every {self.noun} to have the same shape")
        return np.empty(0), np.array([case.observed.ravel() for case in teachers.cases])

    def features(self, case: Case, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(n, features) from values (n, *case.observed.shape)."""
        return values.reshape(len(values), -1)

    def feature_names(self, case: Case, places: np.ndarray) -> list[str]:
        return self.labels(case)

    def pilot_cases(self, teachers: Cohort, places: np.ndarray) -> tuple[Case, ...]:
        """Each pilot simulation is made for one of these."""
        return teachers.cases if teachers.cases[0].conditions else teachers.cases[:1]

    # Validation

    def validation_design(self, validation: Any, cohort: Cohort | None) -> tuple[Model, Cohort | None]:
        """The model that simulates a validation's cases, and those whose conditions and gaps they copy."""
        return self, cohort

    # Reading the results

    def measurements(self, case: Case) -> Case:
        """With all that was measured in `observed`, such as starting values that the simulator takes."""
        return case

    def predictions(self, posterior: Posterior) -> np.ndarray:
        """The posterior's simulations of those measurements, without noise."""
        return posterior.simulated

    def reviewed(self, fit: Fit, case: Case) -> Fit:
        """The fit of those measurements, in the light of what the model knows of plausible values."""
        return fit

    def design(self, case: Case) -> dict[str, Any]:
        """The conditions that the user chose for a case, such as its dose, apart from the axis."""
        return {name: x for name, x in case.conditions.items() if not self.axis or name != self.axis.name}

    def prior_text(self, name: str) -> str:
        """A parameter's prior, in a few words."""
        low, high = np.quantile(self.prior_quantiles[:, self.names.index(name)], [0.025, 0.975])
        return f"95% from {low:.3g} to {high:.3g}"

    def description(self) -> str:
        """How the cases were analysed, in a few words."""
        return f"analysed with {'a' if self.has_noise else 'no'} noise model"

    def rival_causes(self, result: Result) -> Iterator[tuple[str, dict[str, str]]]:
        """Each cause beyond the prior that would fit as well, with what each case shows of it."""
        yield from ()

    def rivals_of_difference(self, result: Result, parameter: str) -> str:
        """What else could make this parameter differ between groups, or nothing."""
        return ""

    def content(self, case: Case) -> Any:
        """The data of a case, as JSON would hold them."""
        return case.observed.tolist(), case.conditions, case.gaps

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def place(self) -> str:
        """The heading of `rows`, in tables that have ours too."""
        name = self.axis.name if self.axis else "place"
        return f"{name}_" if name in (self.dimension, *BESIDE_PLACE) else name

    def rows(self, case: Case) -> np.ndarray:
        """The data are a table. These are the places of its rows: on the axis, or else counted from 1."""
        if self.axis:
            return np.asarray(case.conditions[self.axis.name], float)
        return np.arange(1.0, case.observed.size // max(len(self.outputs), 1) + 1)

    def columns(self, case: Case) -> list[str]:
        """And these are the names of its columns."""
        names = [output.name for output in self.outputs] or ["value"]
        repeats = case.observed.size // max(len(names) * len(self.rows(case)), 1)
        return names if repeats <= 1 else [f"{name} {i + 1}" for i in range(repeats) for name in names]

    def places(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        """For each of the flattened values, its column and its row."""
        columns, rows = self.columns(case), self.rows(case)
        return np.tile(columns, len(rows)), np.repeat(rows, len(columns))

    def label(self, output: str, place: float) -> str:
        """As in "size at 20 s", "conc at time 2" or "value 3"."""
        if self.axis is None:
            return output if self.is_one_row else f"{output} {place:g}"
        if self.axis.unit:
            return f"{output} at {place:g} {self.axis.unit}"
        return f"{output} at {self.axis.name} {place:g}"

    def labels(self, case: Case) -> list[str]:
        """Of the flattened values."""
        return list(map(self.label, *self.places(case)))
