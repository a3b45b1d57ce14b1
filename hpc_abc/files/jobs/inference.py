"""The job file of `run` and `validate`, for any model. The keys that are not here are the model's own."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.common import JobFile
from hpc_abc.files.jobs.jobfile import FilePath, Section
from hpc_abc.wording import unknown

MAX_PARTICLES = 100_000
MAX_SIMULATIONS = 100_000_000
MAX_CASES = 10_000


class DiagnosisSettings(Section):
    reference: str | None = None  # the group that the others are compared with
    parameters: dict[str, str] = Field(default_factory=dict)  # group -> its nearest-median parameter


class ValidationSettings(Section):
    """A model's own subclass adds how many cases are simulated."""

    truth: dict[str, float] | None = None  # simulate every case here, instead of drawing from the prior

    @property
    def cases(self) -> int:
        raise NotImplementedError

    def name(self, number: int) -> str:
        return f"synthetic {number}"

    def check_truth(self, names: Sequence[str]) -> None:
        for name in self.truth or ():
            if name not in names:
                raise InputError("validation.truth: " + unknown("parameter", name, names))
        if missing := [name for name in names if name not in (self.truth or names)]:
            raise InputError(f"validation.truth also needs {', '.join(missing)}")


class InferenceFile(JobFile):
    model: str | None = None
    cohort: FilePath | None = None
    learn_from: FilePath | None = None  # the cohort that summaries learn from, if it is another
    reuse: FilePath | None = None  # an earlier store, or simulations
    donors: list[str] | None = None
    keep: tuple[str, ...] = ()  # columns that are stored as they are, though they may point to a person
    validation: dict[str, Any] = Field(default_factory=dict)
    _path: Path | None = None

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def folder(self) -> Path:
        return self._path.parent if self._path else Path()

    def located(self, path: Path | None, out: Path, typed: Collection[str]) -> Self:
        """With its tables found beside the file, unless their names were `typed` on the command line."""
        beside = [key for key in ("cohort", "learn_from") if getattr(self, key) and key not in typed]
        job = self.model_copy(
            update={"out": out} | {key: path.parent / getattr(self, key) for key in beside if path}
        )
        job._path = path
        return job
