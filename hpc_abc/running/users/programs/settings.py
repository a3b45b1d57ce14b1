"""The table [program] of a job file, which is also the arguments of `Program`."""

from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictInt, StrictStr, model_validator

from hpc_abc.files.jobs.jobfile import Integer, Section
from hpc_abc.running.users.programs.outputs import STDERR, STDOUT


def _inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.name or name.startswith("~"):
        raise ValueError(f"{name!r} should be a name inside the call's own scratch folder")
    return str(path)


Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
ScratchName = Annotated[Word, AfterValidator(_inside)]


class ProgramKeys(Section):
    command: Annotated[list[Word], Field(min_length=1)]
    inputs: dict[ScratchName, Word] = Field(default_factory=dict)  # the file to write -> its template
    stdin: ScratchName | None = None
    files: tuple[ScratchName, ...] = ()
    output: ScratchName | None = None
    after: Annotated[str, Field(min_length=1)] | None = None
    skip: Annotated[Integer, Field(ge=0)] = 0
    columns: tuple[StrictStr, ...] | tuple[Annotated[StrictInt, Field(ge=1)], ...] = ()
    kept_failures: Annotated[Integer, Field(ge=0, le=1_000)] = 20

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stdin and self.stdin not in self.inputs:
            raise ValueError(f"stdin = {self.stdin!r} should be one of the `inputs`")
        names = [*self.inputs, *self.files, STDOUT, STDERR, self.output]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{repeated[0]!r} is taken: inputs, files and the output need different names")
        return self
