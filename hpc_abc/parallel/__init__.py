"""Runs batches of simulations in this process, on local cores or over MPI."""

import atexit
import os

from hpc_abc.parallel import failing
from hpc_abc.parallel.launching import is_master, launch

__all__ = ["is_master", "launch"]

if "PMI_FD" in os.environ:
    failing.note_exits()
    atexit.register(failing.abort_before_mpi)
