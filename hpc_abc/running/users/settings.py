"""The settings for a user's own simulator, from Python or from a job file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from hpc_abc import registry
from hpc_abc.errors import InputError
from hpc_abc.files.jobs.distributions import distribution
from hpc_abc.files.jobs.inference import (
    MAX_CASES,
    MAX_PARTICLES,
    MAX_SIMULATIONS,
    DiagnosisSettings,
    InferenceFile,
    ValidationSettings,
)
from hpc_abc.files.jobs.jobfile import Integer, Positive, Section, Seed, file_path
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import Quantity
from hpc_abc.running.users.data import given_cohort
from hpc_abc.running.users.noise import NoiseModel
from hpc_abc.running.users.programs.settings import ProgramKeys
from hpc_abc.wording import unknown

if TYPE_CHECKING:
    from hpc_abc.files.tables.table import Table

BLOCK = 64  # rows in a call of a batched simulator, unless `batched` is a number
MAX_BLOCK = 100_000
MAX_PILOT = 20_000  # unless `pilot` is set
LIKELIHOOD_FREE = "likelihood", "own-distance", "smc-abc"


class PageSettings(Section):
    """The user's own words. No posterior depends on them."""

    title: Annotated[str, Field(max_length=200)] = ""
    units: dict[str, Annotated[str, Field(max_length=40)]] = Field(default_factory=dict)  # by name
    meanings: dict[str, Annotated[str, Field(max_length=200)]] = Field(default_factory=dict)

    def quantity(self, name: str, logarithmic: bool = False) -> Quantity:
        return Quantity(name, self.units.get(name, ""), self.meanings.get(name, ""), logarithmic)

    def check(self, known: Sequence[str]) -> None:
        for key, names in (("units", self.units), ("meanings", self.meanings)):
            if strangers := [name for name in names if name not in known]:
                raise InputError(f"page.{key}: {unknown('name', strangers[0], known)}")


class InferenceSettings(Section):
    particles: Annotated[Integer, Field(ge=1, le=MAX_PARTICLES)] = 500
    simulations: Annotated[Integer, Field(ge=10, le=MAX_SIMULATIONS)] = 50_000  # for each data set
    seed: Seed = 0
    method: str = "auto"  # or a key of `registry.SAMPLERS`
    noise: NoiseModel | None = None
    iid: bool = False
    learn: Literal["sasl", "tlsl"] | None = None
    pilot: Annotated[Integer, Field(ge=1)] | None = None
    batched: bool | Annotated[int, Field(ge=1, le=MAX_BLOCK)] = False
    time_limit: Annotated[Positive, Field(le=1e6)] | None = None
    diagnosis: DiagnosisSettings = Field(default_factory=DiagnosisSettings)
    page: PageSettings = Field(default_factory=PageSettings)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls.model_validate({key: value for key, value in record.items() if key in cls.model_fields})

    @field_validator("method")
    @classmethod
    def _check_method(cls, method: str) -> str:
        if method not in (known := ["auto", *registry.SAMPLERS]):
            raise ValueError(unknown("method", method, known))
        return method

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sampler in ("known-noise", "tempering", "emulation") and not self.noise:
            raise ValueError(f"{self.sampler} needs a noise model")
        if self.sampler == "emulation" and self.simulations < (fewest := 4 * max(self.particles, 100)):
            raise ValueError(
                f"emulation needs simulations = {fewest} or more, as a quarter trains its emulator"
            )
        if self.noise and (self.learn or self.method in (*LIKELIHOOD_FREE, "sabc", "sabc-multiple")):
            raise ValueError("a noise model gives the likelihood, so it takes neither `learn` nor `method`")
        if self.iid and self.learn:
            raise ValueError("`iid` makes summaries of its own, so it takes no `learn`")
        if self.batched and self.time_limit:
            raise ValueError("time_limit is for one simulation, so it needs a simulator that is not batched")
        if self.pilot and not self.learn:
            raise ValueError('pilot simulations are for learned summaries: set learn to "sasl" or "tlsl"')
        if self.pilot_size > self.simulations // 2:
            raise ValueError(f"pilot = {self.pilot} is more than half of simulations = {self.simulations}")
        if self.anneals_particles and self.simulations - self.pilot_size < self.particles:
            raise ValueError(f"simulations = {self.simulations} is too few for particles = {self.particles}")
        return self

    @property
    def sampler(self) -> str:
        if self.method != "auto":
            return self.method
        return "known-noise" if self.noise else "likelihood"

    @property
    def anneals_particles(self) -> bool:
        """Whether the particles that anneal are the ones returned."""
        return self.sampler not in (*LIKELIHOOD_FREE, "known-noise")

    @property
    def block(self) -> int:
        """0 for a simulator that is not batched."""
        return BLOCK if self.batched is True else int(self.batched)

    @property
    def pilot_size(self) -> int:
        return (self.pilot or min(MAX_PILOT, self.simulations // 4)) if self.learn else 0


class Replicates(ValidationSettings):
    datasets: Annotated[Integer, Field(ge=20, le=MAX_CASES)] = 100

    @model_validator(mode="before")
    @classmethod
    def _take_donors(cls, table: Any) -> Any:
        """As the option `--donors` gives it."""
        return {"datasets" if key == "donors" else key: value for key, value in table.items()}

    @property
    def cases(self) -> int:
        return self.datasets


class TableLayout(Section):
    """The user's own headings, in one long table of cases."""

    case: str
    outputs: list[str]
    conditions: dict[str, str] = Field(default_factory=dict)  # argument -> a column with a value for each row
    constants: dict[str, str] = Field(default_factory=dict)  # argument -> a column with one for each case
    group: str | None = None

    def read(self, path: Path, keep: tuple[str, ...] = ()) -> Cohort:
        from hpc_abc.files.tables.cases import read_cases

        cases, synthetic, notes = read_cases(path, **self.model_dump(), keep=keep)
        return Cohort(tuple(Case(*case) for case in cases), synthetic, notes)


def _check_unbroken(table: "Table") -> None:
    """An empty row may be spacing, or missing values. Passing over those would move every later row up."""
    steps = np.diff(table.row_numbers)
    if len(set(steps)) > 1:
        empty = table.row_numbers[int(np.argmax(steps > steps.min()))] + 1
        raise InputError(
            f"{table.source}, row {empty} has no values, and rows are matched to the simulator's by their "
            "order. If its values are missing, write NA. If not, delete the row"
        )


class SimulatorKeys(Section):
    """A job file's keys for a user's simulator, besides its settings. Functions are "module:function"."""

    simulator: str | None = None
    program: ProgramKeys | None = None  # in its place
    summary: str | None = None
    distance: str | None = None
    constraint: str | None = None
    prior: dict[str, Any]  # a key may be several names, parted by commas
    table: TableLayout | None = None  # of the job's `cohort`
    # In its place: numbers, or the name of a table; or a table of either, for each data set.
    observed: Any = None
    columns: list[str] | None = None  # of such a table

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.simulator is None) == (self.program is None):
            raise ValueError('give either simulator = "module:function" or a table [program]')
        return self

    @property
    def is_named(self) -> bool:
        return self.table is not None or isinstance(self.observed, dict)

    def priors(self) -> dict[Any, Any]:
        priors = {}
        for key, value in self.prior.items():
            names = tuple(name.strip() for name in key.split(",")) if "," in key else key
            priors[names] = distribution(f"prior.{key}", value) if isinstance(value, dict) else value
        return priors

    def cohort(self, job: InferenceFile) -> Cohort:
        """With tables read from beside the job file."""
        if self.table and job.cohort and self.observed is None:
            return self.table.read(job.cohort, job.keep)
        if self.table or job.cohort or self.observed is None:
            raise InputError(
                f"{job.path}: give either `observed`, or a `cohort` with a [table] that names its columns"
            )
        if not isinstance(self.observed, dict):
            values, synthetic = self._data_set(self.observed, job.folder)
            return Cohort(given_cohort(values).cases, synthetic)
        read = {name: self._data_set(given, job.folder) for name, given in self.observed.items()}
        cases = given_cohort({name: values for name, (values, _) in read.items()}).cases
        return Cohort(cases, any(synthetic for _, synthetic in read.values()))

    def counted_rows(self, folder: Path) -> dict[str, Any] | None:
        """For the page: the `heading` and `places` of a rising column that all observed tables share."""
        given = list(self.observed.values()) if isinstance(self.observed, dict) else [self.observed]
        if self.summary or not all(isinstance(name, str) for name in given):
            return None
        first, *others = (self._rising_column(name, folder) for name in given)
        return first if all(other == first for other in others) else None

    def _rising_column(self, name: str, folder: Path) -> dict[str, Any] | None:
        """The first beside the `columns`, if its numbers rise from row to row, as days do."""
        for heading in self._table(name, folder).others[:1]:
            with suppress(InputError):  # it holds text
                places = self._table(name, folder, heading).numbers(heading)
                if len(places) > 1 and (np.diff(places) > 0).all():
                    return {"heading": heading, "places": places.tolist()}
        return None

    def _table(self, name: str, folder: Path, *others: str, keeps_missing: bool = False) -> "Table":
        if not self.columns:
            raise InputError(f'say which columns of {name} the simulator returns, as in columns = ["cases"]')
        from hpc_abc.files.tables.table import Column, read_table

        columns = [Column(one, "") for one in (*self.columns, *others)]
        return read_table(folder / file_path(name), columns, keeps_missing=keeps_missing)

    def _data_set(self, given: Any, folder: Path) -> tuple[Any, bool]:
        if not isinstance(given, str):
            return given, False
        table = self._table(given, folder)
        assert self.columns
        table.require(*self.columns)
        if not table.others:  # so only its place says what a row is of
            table = self._table(given, folder, keeps_missing=True)
            _check_unbroken(table)
        values = np.column_stack([table.numbers(name) for name in self.columns])
        return values[:, 0] if len(self.columns) == 1 else values, table.synthetic
