"""Which of srun's MPI plugins suits the library. That depends on how both were built, so each is tried."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from hpc_abc.errors import HpcAbcError
from hpc_abc.parallel import is_master

PLUGINS = ("pmix", "pmi2", "cray_shasta")
PATIENCE = 60.0  # seconds for all ranks to start


def _connects(*options: str) -> bool:
    trial = ["srun", "--kill-on-bad-exit", "--export=ALL", *options, sys.executable, "-P", "-m", __name__]
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(trial, stdin=nowhere, stdout=nowhere, stderr=nowhere) as srun:
        try:
            return srun.wait(PATIENCE) == 0
        except subprocess.TimeoutExpired:
            srun.terminate()  # which ends its tasks too
            return False


def with_plugin(command: Sequence[str]) -> list[str]:
    """An srun command gets --mpi, if it has none and the site's default leaves the ranks unconnected."""
    is_open = Path(command[0]).name == "srun" and not any(word.startswith("--mpi") for word in command)
    if is_open and os.environ.get("SLURM_NTASKS") != "1" and not _connects():
        for option in (f"--mpi={plugin}" for plugin in PLUGINS):
            if _connects(option):
                return [command[0], option, *command[1:]]
    return list(command)


if __name__ == "__main__":
    try:
        is_master()
    except HpcAbcError as error:
        sys.exit(error.exit_status)
