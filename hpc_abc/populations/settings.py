"""The settings and the job file of `hpc-abc populate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from hpc_abc import registry
from hpc_abc.errors import InputError
from hpc_abc.files.jobs.common import JobFile
from hpc_abc.files.jobs.jobfile import FilePath, Integer, Positive, Section, Seed, overlay, parse, read_toml
from hpc_abc.populations.built_in import BuiltIn, Dotted
from hpc_abc.problem.model import Quantity
from hpc_abc.running.users.programs.settings import ProgramKeys
from hpc_abc.wording import unknown

MAX_PARAMETERS, MAX_OUTPUTS, MAX_COHORTS = 100, 30, 8
ONLY_COHORT = "data"  # the name of a table that is given none
BUILT_IN = {name: registry.resolve(reference) for name, reference in registry.POPULATION_MODELS.items()}
DEFAULT_MODEL = next(iter(BUILT_IN))


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not 0 < ends[1] - ends[0] < 1e100:
        raise ValueError(f"should be [low, high] with low below high, not {list(ends)}")
    return ends


def _named(tables: Any) -> Any:
    return tables if isinstance(tables, Mapping) else {ONLY_COHORT: tables}


Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")]
Range = Annotated[tuple[float, float], AfterValidator(_rising)]
Tables = Annotated[dict[Name, FilePath], BeforeValidator(_named), Field(max_length=MAX_COHORTS)]
_tables: dict[str, Any] = {name: (kind, kind()) for name, kind in BUILT_IN.items()}
_ModelTables: Any = create_model("_ModelTables", __base__=Section, **_tables)


class PopulationSettings(_ModelTables):
    """Everything that a population depends on, apart from the data. docs/populations.md explains each."""

    model: str = DEFAULT_MODEL
    outputs: Annotated[tuple[Name, ...], Field(max_length=MAX_OUTPUTS)] = ()
    units: Dotted[dict[Name, Name]] = Field(default_factory=dict)  # of your own parameters and outputs
    vectorised: bool = False
    program: ProgramKeys | None = None  # in place of `model`
    time_limit: Annotated[Positive, Field(le=1e6)] | None = None
    box: Dotted[Annotated[dict[Name, Range], Field(max_length=MAX_PARAMETERS)]] = Field(default_factory=dict)
    particles: Annotated[Integer, Field(ge=8, le=100_000)] = 2000
    simulations: Annotated[Integer, Field(ge=8)] | None = None
    seed: Seed = 0
    minimise: Literal["rho", "rho_hat"] = "rho"
    rho_hat_without: tuple[str, ...] = ()
    fewest_members: Annotated[Integer, Field(ge=2)] | None = None
    range_samples: Annotated[Integer, Field(ge=0, le=1_000_000)] | None = None
    check: bool = True
    block: Dotted[dict[str, Annotated[float, Field(ge=0)]]] = Field(default_factory=dict)

    @property
    def built_in(self) -> BuiltIn | None:
        return getattr(self, self.model) if self.model in BUILT_IN else None

    @property
    def output_units(self) -> dict[str, str]:
        if self.built_in:
            return self.built_in.units
        return {name: self.units.get(name, "") for name in self.outputs}

    def heading(self, name: str) -> str:
        """A parameter or an output, with its unit."""
        return Quantity(name, (self.units | self.output_units).get(name, "")).heading

    @property
    def times(self) -> np.ndarray:
        return (self.built_in or BuiltIn).times

    @property
    def budget(self) -> int:
        return self.simulations or 500 * self.particles

    @property
    def smallest_population(self) -> int:
        return self.fewest_members or max(self.particles // 20, 20)

    @property
    def hypercube_size(self) -> int:
        return 10 * self.particles if self.range_samples is None else self.range_samples

    def recorded(self) -> dict[str, Any]:
        """As a store keeps them: without what belongs to other models."""
        unused = {*BUILT_IN, *(("outputs", "vectorised") if self.built_in else ())} - {self.model}
        unused |= {key for key in ("program", "time_limit", "units") if not getattr(self, key)}
        return self.model_dump(mode="json", exclude=unused)

    @model_validator(mode="before")
    @classmethod
    def _model_defaults(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        if table.get("program"):
            table = {"model": "program"} | table
        kind = BUILT_IN.get(str(table.get("model", DEFAULT_MODEL)))
        return overlay(kind.defaults, table) if kind else table

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, kind in BUILT_IN.items():
            if name != self.model and getattr(self, name) != kind():
                raise ValueError(f'the table [{name}] needs model = "{name}"')
        if self.program and self.model != "program":
            raise ValueError("give either `model` or a table [program]")
        if self.time_limit and (self.built_in or self.vectorised):
            raise ValueError("time_limit is for one simulation of your own model, which is not vectorised")
        if self.built_in:
            if self.vectorised or self.outputs not in ((), tuple(self.output_units)):
                raise ValueError("vectorised and outputs are for your own model. To fit less, delete columns")
            if self.units:
                raise ValueError("units are for your own model. A table's headings may give theirs")
            self.built_in.check(self.box, self.block)
        elif ":" not in self.model and not self.program:
            raise ValueError(f"model: {unknown('model', self.model, [*BUILT_IN, 'module:function'])}")
        elif not self.outputs or not self.box:
            raise ValueError("your own model needs `box` and `outputs`, the names of what it returns")
        columns = [*self.box, *(self.outputs or self.output_units), "cohort", "synthetic"]  # of an export
        if repeated := [name for name in columns if columns.count(name) > 1]:
            raise ValueError(f"{repeated[0]!r} is taken: give each parameter and output a name of its own")
        for key, known in (
            ("block", self.box),
            ("rho_hat_without", self.output_units),
            ("units", (*self.box, *self.outputs)),
        ):
            if strangers := [name for name in getattr(self, key) if name not in known]:
                raise ValueError(f"{key}: {unknown('name', strangers[0], known)}")
        if self.budget < 3 * self.particles:
            raise ValueError(f"simulations = {self.budget} cannot move {self.particles} particles: raise it")
        return self


class _PopulationFile(PopulationSettings, JobFile):
    command: Literal["populate"] = "populate"
    data: Tables = Field(default_factory=dict)
    held_out: Tables = Field(default_factory=dict)


class PopulationJob(NamedTuple):
    settings: PopulationSettings
    data: dict[str, Path]  # by cohort
    held_out: dict[str, Path]
    out: Path
    folder: Path  # of the job file: where the module of a model is looked for


def read_population_file(
    path: Path | None, data: Path | None = None, out: Path | None = None, **options: Any
) -> PopulationJob:
    """A job file with the command line laid over it. Paths to tables start from the job file's folder."""
    job = parse(_PopulationFile, overlay(read_toml(path), options), path)
    folder = path.parent if path else Path()
    tables, held_out = ({name: folder / p for name, p in group.items()} for group in (job.data, job.held_out))
    if data:  # the job's held-out tables belong with its own data
        tables, held_out = {ONLY_COHORT: data}, {}
    if not tables:
        raise InputError("there are no data. Give --data FILE, or set `data` in a job file")
    if strangers := [name for name in held_out if name not in tables]:
        raise InputError(f"{path}: held_out: {unknown('cohort', strangers[0], tables)}")
    settings = job.narrowed(PopulationSettings)
    return PopulationJob(settings, tables, held_out, out or job.out or Path("population.h5"), folder)
