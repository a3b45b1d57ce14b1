"""The settings and the job file of `hpc-abc populate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.common import JobFile
from hpc_abc.files.jobs.jobfile import (
    FilePath,
    Integer,
    Positive,
    Section,
    Seed,
    overlay,
    parse,
    read_toml,
)
from hpc_abc.models import atrial
from hpc_abc.models.atrial.definitions import MAX_BEATS, MAX_FACTOR
from hpc_abc.wording import unknown

MAX_PARAMETERS, MAX_OUTPUTS, MAX_COHORTS = 100, 30, 8
ONLY_COHORT = "data"  # the name of a table that is given none
_BATH = atrial.Bath()
_ATRIAL_BOX = dict.fromkeys(atrial.FACTORS[:-1], (0.0, 2.0))


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not 0 < ends[1] - ends[0] < 1e100:
        raise ValueError(f"should be [low, high] with low below high, not {list(ends)}")
    return ends


def _named(tables: Any) -> Any:
    return tables if isinstance(tables, Mapping) else {ONLY_COHORT: tables}


Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")]
Concentration = Annotated[Positive, Field(lt=1000)]
Tables = Annotated[dict[Name, FilePath], BeforeValidator(_named), Field(max_length=MAX_COHORTS)]


class AtrialSettings(Section):
    beats: Annotated[Integer, Field(ge=1, le=MAX_BEATS)] = 5
    accuracy: Literal["production", "fine"] = "production"
    T: Annotated[float, Field(gt=250, lt=350)] = _BATH.T
    Nao: Concentration = _BATH.Nao
    Ko: Concentration = _BATH.Ko
    Cao: Concentration = _BATH.Cao


class PopulationSettings(Section):
    """Everything that a population depends on, apart from the data. docs/populations.md explains each."""

    model: str = "atrial"
    outputs: Annotated[tuple[Name, ...], Field(max_length=MAX_OUTPUTS)] = ()
    vectorised: bool = False
    box: Annotated[
        dict[Name, Annotated[tuple[float, float], AfterValidator(_rising)]], Field(max_length=MAX_PARAMETERS)
    ] = Field(default_factory=dict)
    particles: Annotated[Integer, Field(ge=8, le=100_000)] = 2000
    simulations: Annotated[Integer, Field(ge=8)] | None = None
    seed: Seed = 0
    minimise: Literal["rho", "rho_hat"] = "rho"
    rho_hat_without: tuple[str, ...] = ()
    fewest_members: Annotated[Integer, Field(ge=2)] | None = None
    range_samples: Annotated[Integer, Field(ge=0, le=1_000_000)] | None = None
    check: bool = True
    block: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    atrial: AtrialSettings = AtrialSettings()

    @property
    def is_atrial(self) -> bool:
        return self.model == "atrial"

    @property
    def units(self) -> dict[str, str]:
        return dict(atrial.UNITS) if self.is_atrial else dict.fromkeys(self.outputs, "")

    @property
    def budget(self) -> int:
        return self.simulations or 500 * self.particles

    @property
    def smallest_population(self) -> int:
        return self.fewest_members or max(self.particles // 20, 20)

    @property
    def hypercube_size(self) -> int:
        return 10 * self.particles if self.range_samples is None else self.range_samples

    @model_validator(mode="before")
    @classmethod
    def _atrial_defaults(cls, table: Any) -> Any:
        if not isinstance(table, dict) or table.get("model", "atrial") != "atrial":
            return table
        defaults = {"outputs": atrial.BIOMARKERS, "box": _ATRIAL_BOX, "rho_hat_without": ("dVdt_max",)}
        return overlay(defaults, table)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.is_atrial:
            self._check_atrial()
        elif self.atrial != AtrialSettings():
            raise ValueError('the table [atrial] needs model = "atrial"')
        elif not self.outputs or not self.box:
            raise ValueError(
                'a model other than "atrial" needs `box` and `outputs`, the names of what it returns'
            )
        names = [*self.box, *self.outputs, "cohort", "synthetic"]  # the columns of an exported population
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{repeated[0]!r} is taken: give each parameter and output a name of its own")
        for key, known in (("block", self.box), ("rho_hat_without", self.outputs)):
            if strangers := [name for name in getattr(self, key) if name not in known]:
                raise ValueError(f"{key}: {unknown('name', strangers[0], known)}")
        if self.budget < 3 * self.particles:
            raise ValueError(f"simulations = {self.budget} cannot move {self.particles} particles: raise it")
        return self

    def _check_atrial(self) -> None:
        if self.vectorised:
            raise ValueError("vectorised is for your own model")
        if self.outputs != atrial.BIOMARKERS:
            raise ValueError("outputs is for your own model. To fit fewer biomarkers, delete their columns")
        for name, (low, high) in self.box.items():
            scale = self.block.get(name, 1)
            if name not in atrial.FACTORS:
                raise ValueError(f"box: {unknown('factor', name, atrial.FACTORS)}")
            if low < 0 or high * max(scale, 1) > MAX_FACTOR or (name == "s_tauh" and low * scale == 0):
                raise ValueError(f"{name}: a factor lies from 0 to {MAX_FACTOR:g}, and s_tauh above 0")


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
