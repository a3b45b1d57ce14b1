"""Watches over a command in a batch job, and puts the job back in the queue if its time runs out."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hpc_abc.errors import HpcAbcError, InputError, Interrupted
from hpc_abc.files.checkpoints.checkpoint import PROGRESS_FLAG

PATIENCE = 12.0  # seconds after the warning; a command that is still busy then has its earlier checkpoints


def slurm_command(*arguments: str, script: str | None = None) -> str:
    try:
        done = subprocess.run(
            arguments, input=script or "", capture_output=True, text=True, errors="surrogateescape"
        )
    except FileNotFoundError:
        raise HpcAbcError(f"{arguments[0]} was not found. Run this on the cluster's login node.") from None
    if done.returncode:
        raise HpcAbcError(done.stderr.strip() or f"{arguments[0]} failed.")
    return done.stdout.strip()


def _job_id() -> str:
    if "SLURM_ARRAY_TASK_ID" in os.environ:  # one task's plain id is also that of its whole array
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    if "SLURM_JOB_ID" not in os.environ:
        raise InputError(
            "`requeue` belongs inside a Slurm batch script. To queue a job, use `hpc-abc submit`."
        )
    return os.environ["SLURM_JOB_ID"]


def _watch(command: Sequence[str], flag: Path) -> tuple[int, bool]:
    """The command's exit status, and whether the warning of the time limit came."""
    warnings: list[int] = []
    signal.signal(signal.SIGUSR1, lambda number, _: warnings.append(number))
    signal.signal(signal.SIGTERM, lambda *_: None)  # Slurm sends it to the command too: let that checkpoint
    process = subprocess.Popen(command, env=os.environ | {PROGRESS_FLAG: str(flag)})
    while not warnings:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(0.2), bool(warnings)
    process.send_signal(signal.SIGUSR1)  # srun and both kinds of mpirun pass it to every rank
    with suppress(subprocess.TimeoutExpired):
        return process.wait(PATIENCE), True
    return Interrupted.exit_status, True


def run_and_requeue(command: Sequence[str]) -> int:
    """Run the command, and return its exit status."""
    job = _job_id()
    folder = Path.cwd() if os.access(".", os.W_OK) else Path(tempfile.gettempdir())
    flag = folder / f".hpc-abc-{job}-saved"
    flag.unlink(missing_ok=True)
    status, warned = _watch(command, flag)
    progressed = flag.exists()
    flag.unlink(missing_ok=True)
    if status == 0:
        return 0
    # A job that was cancelled, or that Slurm is already requeueing, is no longer RUNNING.
    state, _, preempted_at = slurm_command("squeue", "-h", "-j", job, "-O", "State,PreemptTime").partition(
        " "
    )
    if state == "RUNNING" and ((warned and progressed) or preempted_at.strip()[:1].isdigit()):
        print(f"hpc-abc: Requeueing job {job}.", file=sys.stderr, flush=True)
        slurm_command("scontrol", "requeue", job)
    elif warned and not progressed:
        print("hpc-abc: Not requeued, as this job saved no work. Give it more time.", file=sys.stderr)
    return status if status > 0 else 128 - status
