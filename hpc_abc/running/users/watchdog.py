"""A time limit that holds for any code. A signal cannot stop compiled code, so calls run in a child."""

import math
import multiprocessing
import os
import signal
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from hpc_abc.errors import SimulationError


class Watchdog:
    """Calls a function in a fork of this process. Past the limit it ends the fork and returns NaN."""

    def __init__(self, function: Callable[..., Any], seconds: float) -> None:
        self._function, self._seconds = function, seconds
        self._end: weakref.finalize | None = None

    def __call__(self, *arguments: Any) -> Any:
        if not (self._end and self._end.alive):
            self._fork()
        assert self._end is not None
        answer: Any = None
        try:
            self._connection.send(arguments)
            answer = self._connection.recv() if self._connection.poll(self._seconds) else None
        except (EOFError, OSError):
            raise SimulationError(f"its process died, with status {self._end()}") from None
        finally:
            if answer is None or isinstance(answer, SimulationError):
                self._end()
        if isinstance(answer, SimulationError):
            raise answer
        return math.nan if answer is None else answer

    def close(self) -> None:
        if self._end:
            self._end()

    def _fork(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(
            target=_serve, args=(self._function, theirs), daemon=True
        )
        child.start()
        theirs.close()
        self._end = weakref.finalize(self, _kill, child)
        self._connection.recv()  # it has a process group of its own


def _kill(child: Any) -> int:
    """End the child, and any program that the simulator started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.join()
    return child.exitcode


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os.killpg(0, signal.SIGKILL)


def _serve(function: Callable[..., Any], connection: Connection) -> None:
    os.setpgid(0, 0)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):  # the parent decides when to stop
        signal.signal(stop, lambda *_: None)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    connection.send(None)
    while True:
        try:
            connection.send(function(*connection.recv()))
        except SimulationError as error:
            connection.send(error)
