import shlex
from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import note
from hpc_abc.errors import InputError


def command(
    job: Annotated[Path, typer.Argument(metavar="JOB.toml", help="The job file that names the program.")],
    failure: Annotated[Path, typer.Argument(metavar="FAILURE", help="Such as STORE.h5.failures/1.")],
) -> None:
    """Make a program's failed call again, and print the folder in which its files are left."""
    from hpc_abc.files.jobs.jobfile import parse, read_toml
    from hpc_abc.running.users.programs.outputs import STDERR, STDOUT
    from hpc_abc.running.users.programs.program import Program
    from hpc_abc.running.users.programs.settings import ProgramKeys

    if not (table := read_toml(job).get("program")):
        raise InputError(f"{job} has no [program]")
    call = Program.of(parse(ProgramKeys, table, f"{job}: program"), job.parent).replay(failure)
    note(f"The call failed again: {call.problem}." if call.problem else "This time the call succeeded.")
    note(f"The command was: {shlex.join(call.words)}")
    note(f"Its folder has the inputs, {STDOUT} and {STDERR}. Remove it when you are done.")
    print(call.folder)
