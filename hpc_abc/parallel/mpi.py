"""The ranks of an MPI job. Only a process that a launcher started imports an MPI library."""

import math
import os
import sys
import time
from types import ModuleType
from typing import Any, NoReturn

from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.parallel.launcher import Launcher
from hpc_abc.parallel.polling import poll

WORKER_NAP = 1 / 32  # of its wait: a working master helps a large task along only for a moment


def load_library() -> ModuleType:
    """mpi4py's MPI module, not yet initialised."""
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            "No MPI library could be loaded. On a cluster, load its MPI module or set MPI4PY_LIBMPI to its "
            "libmpi.so. On a workstation, `pip install mpich`."
        ) from error
    return MPI


def library_name(library: ModuleType) -> str:
    vendor, version = library.get_vendor()
    return f"{vendor} {'.'.join(map(str, version))}"


def is_open_mpi(library: ModuleType) -> bool:
    return library.get_vendor()[0] == "Open MPI"


def slurm_plugin(library: ModuleType) -> str:
    return "pmix" if is_open_mpi(library) else "pmi2"


def _would_abort(library: ModuleType) -> bool:
    """MPICH built without PMIx dies inside MPI_Init under a launcher that offers nothing else."""
    build = library.Get_library_version()
    only_pmix = "PMIX_RANK" in os.environ and not {"PMI_FD", "PMI_PORT"} & set(os.environ)
    return only_pmix and "MPICH configure" in build and "pmix" not in build.lower()


def _initialise(launcher: Launcher) -> ModuleType:
    library = load_library()
    if not library.Is_initialized() and not _would_abort(library):
        library.Init_thread(library.THREAD_SERIALIZED)
    known_size = max(launcher.size, launcher.rank + 1)
    if known_size > 1 and not (library.Is_initialized() and library.COMM_WORLD.size > 1):
        raise InputError(
            f"The launcher ({launcher.name}) does not match the MPI library ({library_name(library)}): its "
            "processes cannot reach each other. Use the mpirun that came with this library, "
            f"or `srun --mpi={slurm_plugin(library)}`."
        )
    return library


class World:
    """Messages between ranks. No call blocks, because the other side may be in a long simulation."""

    def __init__(self, library: ModuleType) -> None:
        self._library = library
        self._comm, duplicated = library.COMM_WORLD.Idup()  # apart from any messages of the user's
        poll(duplicated.Test, math.inf)
        self.rank: int = self._comm.rank
        self.size: int = self._comm.size
        self._status = library.Status()
        self._outgoing: list[tuple[Any, bytes]] = []  # a buffer must outlive its request
        self._incoming: list[tuple[Any, int, bytearray]] = []

    def send(self, rank: int, message: bytes) -> None:
        self._outgoing.append((self._comm.Isend(message, rank), message))

    def _progress(self) -> None:
        self._outgoing = [sending for sending in self._outgoing if not sending[0].Test()]
        # A probe that fails may itself bring a message in, so it takes two in a row to mean that none waits.
        while found := self._probe() or self._probe():
            buffer = bytearray(self._status.Get_count())
            self._incoming.append((found.Irecv(buffer), self._status.Get_source(), buffer))

    def _probe(self) -> Any:
        return self._comm.Improbe(status=self._status)

    def take(self) -> tuple[int, bytearray] | None:
        """A message that has arrived whole, in the order in which its rank sent it."""
        self._progress()
        held_up = set()
        for index, (request, rank, buffer) in enumerate(self._incoming):
            if rank not in held_up and request.Test():
                del self._incoming[index]
                return rank, buffer
            held_up.add(rank)
        return None

    def flush(self, timeout: float, smallest: int = 0) -> bool:
        """Help messages of `smallest` bytes or more along: they move only while both sides call MPI."""

        def is_quiet() -> bool:
            self._progress()
            sending = any(len(message) >= smallest for _, message in self._outgoing)
            return not sending and all(request.Test() for request, _, _ in self._incoming)

        return poll(is_quiet, timeout)

    @property
    def is_finalized(self) -> bool:
        return self._library.Is_finalized()

    def meet(self, timeout: float) -> bool:
        """Wait until every rank has called this."""
        barrier = self._comm.Ibarrier()

        def all_came() -> bool:
            self._progress()
            return barrier.Test()

        return poll(all_came, timeout)

    def abort(self, status: int) -> NoReturn:
        """End every rank. The cause has been printed, so MPI's own remarks would only bury it."""
        sys.stdout.flush()
        sys.stderr.flush()
        time.sleep(0.2)  # for the launcher to pass that output on
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        self._library.COMM_WORLD.Abort(status)
        os._exit(status)


def join_world(launcher: Launcher) -> World | None:
    """None if MPI says that this process is alone, and the launcher does not say otherwise."""
    library = _initialise(launcher)
    return World(library) if library.Is_initialized() and library.COMM_WORLD.size > 1 else None


class MasterLink:
    """A worker's side."""

    def __init__(self, world: World) -> None:
        self._world = world

    def send(self, message: bytes) -> None:
        self._world.send(0, message)

    def receive(self, timeout: float) -> bytearray | None:
        found = poll(self._world.take, timeout, share=WORKER_NAP)
        return found[1] if found else None

    def raise_alarm(self, error: HpcAbcError) -> None:
        print(f"hpc-abc: {error}", file=sys.stderr)
        self._world.abort(error.exit_status)
