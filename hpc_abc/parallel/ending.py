"""How a job ends: with one message, the right exit status, and no rank left waiting."""

import atexit
import concurrent.futures.thread  # noqa: F401  (pandas needs it, and a rank that serves at exit cannot load it)
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import TracebackType
from typing import Any

import cloudpickle

from hpc_abc.errors import HpcAbcError
from hpc_abc.parallel.failing import exit_status, note_exits, status_of_sys_exit
from hpc_abc.parallel.mpi import MasterLink, World
from hpc_abc.parallel.worker import Leave, serve

LAST_WAIT = 4.0  # seconds for the other ranks to exit as well, after one has failed


def if_uncaught(expected: BaseException, *, say: bool) -> None:
    """Should `expected` end a user's script, let it do so with no traceback."""
    before = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        if error is not expected:
            return before(kind, error, frames)
        if say:
            print(f"hpc-abc: {error}", file=sys.stderr)
        sys.exit(exit_status(error) if say else 0)  # launchers combine statuses, so only the master has one

    sys.excepthook = hook


def _portable(error: BaseException) -> BaseException:
    """The error as the other ranks raise it. Not every exception survives pickling."""
    if isinstance(error, SystemExit | KeyboardInterrupt):
        return SystemExit(0)
    if isinstance(error, HpcAbcError) or type(error).__module__ == "builtins":
        return error
    return HpcAbcError(f"{type(error).__name__}: {error}")


@contextmanager
def _late_exit_handlers() -> Iterator[None]:
    """Python never runs those that are registered during its exit, and h5py then crashes without its own."""
    register = atexit.register
    with ExitStack() as handlers:
        handlers.callback(setattr, atexit, "register", register)
        atexit.register = handlers.callback
        yield


class Rank:
    """This process's part in an MPI job. MPI_Finalize waits for all ranks, so none may reach it alone."""

    def __init__(self, world: World, working: Callable[[], AbstractContextManager[None]]) -> None:
        self.world = world
        self._working = working
        self.workers_wait = False  # inside `launch`, so that the master can dismiss them
        self.abort_status: int | None = None
        self._shared_error: BaseException | None = None
        self._master_is_gone = False
        self._excepthook, sys.excepthook = sys.excepthook, self._on_uncaught
        note_exits()
        atexit.register(self._on_exit)

    def serve(self) -> Any:
        """On a worker: the result of the master's driver, or its error."""
        result, error, self._master_is_gone = serve(MasterLink(self.world))
        if self._master_is_gone:
            raise SystemExit(0)
        if error is not None:
            if_uncaught(error, say=False)
            raise error
        return result

    def share(self, result: object = None, error: BaseException | None = None) -> None:
        """On the master: let the workers return from `launch`."""
        self._shared_error = error
        self._tell_all(Leave(result, error and _portable(error)))
        self.world.flush(math.inf)
        self.workers_wait = False

    def _tell_all(self, message: Leave) -> None:
        pickled = cloudpickle.dumps(message)
        for rank in range(1, self.world.size):
            self.world.send(rank, pickled)

    def _on_uncaught(self, kind: type[BaseException], error: BaseException, frames: Any) -> None:
        if self.world.rank:
            time.sleep(2)  # if all ranks made this mistake, the master tells it and ends the job
        self._excepthook(kind, error, frames)
        if error is not self._shared_error and not self.workers_wait:
            self.abort_status = 1

    def _on_exit(self) -> None:
        if self.world.is_finalized:  # by the user's script
            return
        if self.abort_status is not None:
            self.world.abort(self.abort_status)
        status = status_of_sys_exit()
        if self.world.rank == 0:
            self._tell_all(Leave(for_good=True))
        while self.world.rank and not status and not self._master_is_gone:  # it may yet launch, by itself
            with self._working(), _late_exit_handlers():
                self._master_is_gone = serve(MasterLink(self.world)).for_good
        if not self.world.meet(LAST_WAIT if status else math.inf):
            self.world.abort(status)
