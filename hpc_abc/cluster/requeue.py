"""Watches over a command in a batch job, and puts the job back in the queue if its time runs out."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hpc_abc.cluster.commands import ask_controller
from hpc_abc.cluster.plugin import with_plugin
from hpc_abc.errors import HpcAbcError, InputError, Interrupted
from hpc_abc.files.checkpoints.checkpoint import PROGRESS_FLAG

WARNING = signal.SIGUSR1  # of the time limit
PATIENCE = 12.0  # seconds after the warning; a command that is still busy then has its earlier checkpoints


def _job_id() -> str:
    if "SLURM_ARRAY_TASK_ID" in os.environ:  # one task's plain id is also that of its whole array
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    if "SLURM_JOB_ID" not in os.environ:
        raise InputError(
            "`requeue` belongs inside a Slurm batch script. To queue a job, use `hpc-abc submit`."
        )
    return os.environ["SLURM_JOB_ID"]


def _watch(command: Sequence[str], flag: Path) -> tuple[int, set[int]]:
    """The command's exit status, and the signals that came."""
    signals: set[int] = set()
    for number in (WARNING, signal.SIGTERM):  # Slurm sends SIGTERM to the command too: let that checkpoint
        signal.signal(number, lambda number, _: signals.add(number))
    # After `sbatch --export=NONE`, srun would hide from the ranks what the batch script has set up.
    environment = os.environ | {PROGRESS_FLAG: str(flag), "SLURM_EXPORT_ENV": "ALL"}
    try:
        command = with_plugin(command)
        if signals:
            return Interrupted.exit_status, signals
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise InputError(f"Cannot start {command[0]}: {error.strerror}.") from None
    while WARNING not in signals:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(0.2), signals
    process.send_signal(WARNING)  # srun and both kinds of mpirun pass it to every rank
    with suppress(subprocess.TimeoutExpired):
        return process.wait(PATIENCE), signals
    return Interrupted.exit_status, signals


def _say(message: str) -> None:
    print(f"hpc-abc: {message}", file=sys.stderr, flush=True)


def _state(job: str, terminated: bool) -> tuple[str, bool]:
    """The job's state, and whether it is being pre-empted."""
    try:
        row = ask_controller("squeue", "-h", "--all", "--states=all", "-j", job, "-O", "State,PreemptTime")
        state, preempted_at = row.split()[:2]
    except (HpcAbcError, ValueError) as error:
        _say(f"squeue did not give the state of job {job}: {error}")
        return "ending" if terminated else "RUNNING", False  # Slurm ends a job with SIGTERM
    return state, preempted_at[0].isdigit()


def _requeue(job: str) -> None:
    _say(f"Requeueing job {job}.")
    try:
        ask_controller("scontrol", "requeue", job)
    except HpcAbcError as error:
        _say(f"Not requeued: {error}\nThe work is saved. Submit the job again to resume.")


def run_and_requeue(command: Sequence[str]) -> int:
    """Run the command, and return its exit status."""
    job = _job_id()
    folder = Path.cwd() if os.access(".", os.W_OK) else Path(tempfile.gettempdir())
    flag = folder / f".hpc-abc-{job}-saved"
    flag.unlink(missing_ok=True)
    status, signals = _watch(command, flag)
    progressed = flag.exists()
    flag.unlink(missing_ok=True)
    if status == 0:
        return 0
    warned = WARNING in signals
    state, preempted = _state(job, terminated=signal.SIGTERM in signals)
    if state != "RUNNING":  # it was cancelled, or Slurm is already requeueing it
        _say(f"Job {job} is {state}, so it does not requeue itself.")
    elif preempted or (warned and progressed):
        _requeue(job)
    elif warned:
        _say("Not requeued, as this job saved no work. Give it more time.")
    return status if status > 0 else 128 - status
