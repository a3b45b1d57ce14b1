"""The keys that every job file has: they say how to run it, and never change its results."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from hpc_abc.files.jobs.jobfile import FilePath, Section
from hpc_abc.files.jobs.slurm import SlurmSettings


class JobFile(Section):
    command: Literal["run", "validate", "populate", "drug"] = "run"
    out: FilePath | None = None
    slurm: SlurmSettings = Field(default_factory=SlurmSettings)

    def output(self, command: str, default: str, *, overridden: bool = False) -> Path:
        """A file's own `out` belongs to the command that it was written for, unlike one from an option."""
        own = self.out if overridden or command == self.command else None
        return own or Path("validation.h5" if command == "validate" else default)
