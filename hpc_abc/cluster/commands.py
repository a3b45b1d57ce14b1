"""Calls Slurm's programs, without the settings in the environment that were not meant for us."""

import os
import re
import subprocess
import time

from hpc_abc.errors import HpcAbcError
from hpc_abc.parallel.launcher import launcher_variables

# squeue applies a user's favourite filters even to a job that is asked for by its id. And a job is known to
# its own cluster.
FILTERS = r"SQUEUE_|SLURM_CLUSTERS$"
# sbatch passes these on, where it does not set them itself, from the job in which it is called
OF_THIS_JOB = r"SLURM_(ARRAY_|CPU_BIND|CPUS_PER_|DISTRIBUTION|MEM_PER_|NPROCS|NTASKS|PTY_|TRES_PER_|RESTART_)"
PAUSES = (1, 2, 4, 8)  # seconds between tries, when the controller is busy


def _run(arguments: tuple[str, ...], unwanted: set[str], script: str = "") -> str:
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    try:
        done = subprocess.run(
            arguments, input=script, env=environment, capture_output=True, text=True, errors="surrogateescape"
        )
    except FileNotFoundError:
        raise HpcAbcError(f"{arguments[0]} was not found. Run this on the cluster's login node.") from None
    if done.returncode:
        raise HpcAbcError(done.stderr.strip() or f"{arguments[0]} failed.")
    return done.stdout.strip()


def _matching(pattern: str) -> set[str]:
    return {name for name in os.environ if re.match(pattern, name)}


def sbatch(*arguments: str, script: str) -> str:
    """Tried once: a call that timed out may still have queued the job."""
    of_this_job = _matching(OF_THIS_JOB) if "SLURM_JOB_ID" in os.environ else set()
    return _run(("sbatch", *arguments), launcher_variables() | of_this_job, script)


def ask_controller(*arguments: str) -> str:
    for pause in PAUSES:
        try:
            return _run(arguments, _matching(FILTERS))
        except HpcAbcError as error:
            if not re.search("timed out|Unable to contact|temporarily|Zero Bytes", str(error)):
                raise
        time.sleep(pause)
    return _run(arguments, _matching(FILTERS))
