from typing import Annotated

import typer


def command(
    words: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="For example: srun hpc-abc run")
    ],
) -> None:
    """In a batch script: run a command, and requeue the job at its time limit.

    The script needs `#SBATCH --signal=B:USR1@30` and `--requeue`, and must start this with `exec`.
    A job that saved no work, or was cancelled, is not requeued.
    """
    from hpc_abc.cluster.requeue import run_and_requeue

    raise typer.Exit(run_and_requeue(words))
