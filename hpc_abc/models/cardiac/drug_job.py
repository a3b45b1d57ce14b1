"""What `hpc-abc drug` is asked to do, by its command line or by a job file."""

from pathlib import Path
from typing import Any, Literal

from hpc_abc.files.jobs.common import JobFile
from hpc_abc.files.jobs.jobfile import FilePath, overlay, parse, read_toml
from hpc_abc.models.cardiac.drug_table import Doses, read_doses
from hpc_abc.models.cardiac.drug_trial import dosed_cells
from hpc_abc.models.cardiac.population import BeatCount
from hpc_abc.populations.store import Populations, read_populations


class DrugJob(JobFile):
    command: Literal["drug"] = "drug"
    population: FilePath
    drugs: FilePath
    concentrations: str | tuple[float, ...] | None = None
    beats: BeatCount | None = None

    @property
    def store(self) -> Path:
        return self.out or Path(f"{self.population.stem}-{self.drugs.stem}.h5")

    def inputs(self) -> tuple[Populations, Doses]:
        levels = self.concentrations
        text = " ".join(map(str, levels)) if isinstance(levels, tuple) else levels
        return read_populations(self.population), read_doses(self.drugs, text)


def read_job(path: Path | None, **options: Any) -> DrugJob:
    """A job file with the command line laid over it. Its inputs are found beside it."""
    job = parse(DrugJob, overlay(read_toml(path), options), path)
    folder = path.parent if path else Path()
    return job.model_copy(update={"population": folder / job.population, "drugs": folder / job.drugs})


def check(path: Path) -> Path:
    """Every check that needs no simulation, for `hpc-abc submit`. Returns the job's output."""
    job = read_job(path)
    dosed_cells(*job.inputs(), job.beats)
    return job.store
