"""Whether this process is exiting with a failure. Python does not tell that to `atexit`."""

import dis
import os
import socket
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any, NoReturn

from hpc_abc.parallel.launcher import find_launcher, inherited_variables

_last_exit: list[tuple[int, FrameType]] = []  # its status, and the program's outermost frame


def exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        return error.code if isinstance(error.code, int) else int(error.code is not None)
    return getattr(error, "exit_status", 1)


@cache
def note_exits() -> None:
    plain_exit = sys.exit

    def noting_exit(status: Any = None, /) -> NoReturn:
        try:
            plain_exit(status)
        except SystemExit as error:
            *_, (outermost, _) = traceback.walk_stack(sys._getframe())
            _last_exit[:] = [(exit_status(error), outermost)]
            raise

    sys.exit = noting_exit


def status_of_sys_exit() -> int:
    """That of the last `sys.exit`; or 0 if it was caught, so that the program ran on to its end."""
    for status, outermost in _last_exit:
        if not dis.opname[outermost.f_code.co_code[outermost.f_lasti]].startswith("RETURN"):
            return status
    return 0


def abort_before_mpi() -> None:
    """At exit. MPICH's mpirun overlooks a rank that fails before MPI_Init, where the others wait for ever.

    The two lines are PMI-1's (flux-framework.readthedocs.io/projects/flux-rfc/en/latest/spec_13.html).
    """
    status = status_of_sys_exit() or int(hasattr(sys, "last_value"))  # set by an uncaught exception
    library = sys.modules.get("mpi4py.MPI")
    if not status or (library and library.Is_initialized()):
        return
    launcher = find_launcher()
    if launcher and launcher.size > 1 and "PMI_FD" not in inherited_variables():
        sys.stdout.flush()
        sys.stderr.flush()
        time.sleep(1)  # for the launcher to pass the error on
        with suppress(KeyError, OSError), socket.socket(fileno=int(os.environ["PMI_FD"])) as connection:
            connection.settimeout(5)
            connection.sendall(b"cmd=init pmi_version=1 pmi_subversion=1\n")
            connection.recv(1024)
            connection.sendall(f"cmd=abort exitcode={status}\n".encode())
