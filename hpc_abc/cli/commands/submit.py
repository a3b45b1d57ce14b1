from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import note


def command(
    job: Annotated[Path, typer.Argument(metavar="JOB.toml", help="A job file with a [slurm] table.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the script, and submit nothing.")] = False,
) -> None:
    """Queue a job with Slurm. It requeues itself at each time limit until it is finished."""
    from hpc_abc.cluster.submit import make_scripts, submit

    scripts = make_scripts(job)
    if dry_run:
        print("\n# The merge is a second job, submitted with --dependency=afterok:\n".join(scripts), end="")
        return
    ids = submit(scripts)
    print(*ids, sep="\n")
    merge = f", and its merge as job {ids[1]}" if ids[1:] else ""
    note(f"Submitted as job {ids[0]}{merge}. Follow it with `squeue` and `hpc-abc status`.")
