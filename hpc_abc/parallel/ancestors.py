"""The environments of the processes that led to this one. They show which variables are only inherited."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

RANK_PROCESS = "HPC_ABC_RANK_PROCESS"  # set by a rank, so that its children do not take its place


def _lineage() -> list[Process]:
    import psutil

    this = psutil.Process()
    return [this, *this.parents()]


def _named_in(variable: str) -> list[Process]:
    """The process whose id the variable holds, if it is this one or an ancestor."""
    return [process for process in _lineage() if str(process.pid) == os.environ.get(variable)]


def slurm_task() -> dict[str, str]:
    """What Slurm gave to the task that this process belongs to. Empty if that cannot be seen."""
    import psutil

    with suppress(psutil.Error):
        for task in _named_in("SLURM_TASK_PID"):
            return task.environ()
    return {}


def not_our_launch() -> Iterator[dict[str, str]]:
    """The environments of a shell at whose prompt this was typed, of a batch script, and of a parent rank."""
    import psutil

    with suppress(psutil.Error, OSError):
        for process in _lineage():  # a prompt gives each command a process group apart from the shell's
            session = os.getsid(process.pid)  # 0 if it began outside this container
            if session not in (0, os.getpgid(process.pid)) and process.terminal():
                yield psutil.Process(session).environ()
                break
    with suppress(psutil.Error):
        for task in _named_in("SLURM_TASK_PID"):
            title = " ".join(psutil.Process(task.ppid()).cmdline())  # "slurmstepd: [12.batch]"
            if ".batch" in title or ".interactive" in title:
                yield task.environ()
    with suppress(psutil.Error):
        yield from (rank.environ() for rank in _named_in(RANK_PROCESS) if rank.pid != os.getpid())
