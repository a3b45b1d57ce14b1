"""A job file's [slurm] table, and the batch scripts made from it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from hpc_abc.files.jobs.jobfile import Integer, Section

# Slurm's forms: minutes, minutes:seconds, hours:minutes:seconds, and days-hours[:minutes[:seconds]]
_TIME = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,7}(?::[0-9]{1,2}){0,2})")


def one_line(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError(f"should be one line of text, not {text!r:.60}")
    return text


def _minutes(text: str) -> float:
    if not (match := _TIME.fullmatch(text)):
        raise ValueError(f'should be minutes, "hours:minutes:seconds" or "days-hours", not {text!r:.60}')
    days, parts = match[1], [int(part) for part in match[2].split(":")]
    if len(parts) == 2 and not days:
        raise ValueError(f'Slurm reads "{text}" as minutes:seconds. Write "{text}:00" or "00:{text}"')
    units = (60, 1, 1 / 60) if days or len(parts) == 3 else (1,)
    return 1440 * int(days or 0) + sum(part * unit for part, unit in zip(parts, units, strict=False))


def _time_limit(value: Any) -> str:
    if _minutes(text := str(value)) < 1:  # TOML reads a bare 01:30:00 as a time of day
        raise ValueError("should be at least a minute")
    return text


def _command(text: str) -> str:
    shlex.split(text)  # a ValueError for an open quote
    return text


Line = Annotated[str, AfterValidator(one_line)]
OptionName = Annotated[str, Field(pattern=r"^[a-z][a-z-]*$")]
Count = Annotated[Integer, Field(ge=1, le=1_000_000)]


class SlurmSettings(Section):
    """Keys up to `mem_per_cpu` are sbatch's options of the same name."""

    job_name: Line | None = None
    time: Annotated[str, BeforeValidator(_time_limit)] = "01:00:00"
    ntasks: Count | None = None
    nodes: Count | None = None
    ntasks_per_node: Count | None = None
    partition: Line | None = None
    account: Line | None = None
    qos: Line | None = None
    constraint: Line | None = None
    mem_per_cpu: Annotated[str, Field(pattern=r"^[0-9]+[KMGT]B?$")] | None = None
    options: dict[OptionName, Line | int | bool] = Field(default_factory=dict)  # any others
    shards: Annotated[Integer, Field(ge=1, le=1000)] = 1
    launcher: Annotated[Line, AfterValidator(_command)] | None = None
    setup: tuple[Line, ...] = ()  # shell commands, such as `module load openmpi`

    def requeue_options(self) -> dict[str, Any]:
        """Slurm's warning can come up to a minute earlier than asked."""
        warning = 30 if _minutes(self.time) >= 2 else 15
        return {"signal": f"B:USR1@{warning}", "requeue": True, "open-mode": "append"}

    def sbatch_options(self) -> dict[str, Any]:
        own = self.model_dump(exclude={"options", "shards", "launcher", "setup"}, exclude_none=True)
        return {name.replace("_", "-"): value for name, value in own.items()} | self.options


def _directive(name: str, value: object) -> str:
    """sbatch reads these lines itself: quotes group and a backslash escapes, but nothing is expanded."""
    if value is True:
        return f"#SBATCH --{name}"
    text = str(value)
    if not re.fullmatch(r"[\w@%+=:,./-]+", text):
        text = '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
    return f"#SBATCH --{name}={text}"


def batch_script(options: Mapping[str, object], commands: Sequence[str]) -> str:
    directives = [_directive(name, value) for name, value in options.items() if value is not False]
    return "\n".join(["#!/bin/bash", *directives, "set -e", *commands, ""])


def options_of(script: str) -> list[str]:
    """The directives of a `batch_script`, as arguments for sbatch."""
    directives = takewhile(lambda line: line.startswith("#SBATCH "), script.split("\n")[1:])
    return [shlex.split(line)[1] for line in directives]
