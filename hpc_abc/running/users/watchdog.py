"""A time limit that holds for any code. A signal cannot stop compiled code, so calls run in a child.

The child is a fresh interpreter. A fork would have none of the threads of numba, JAX or the simulator itself,
and would hang or, with OpenMP, skip their work.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from hpc_abc.errors import HpcAbcError, InputError, SimulationError
from hpc_abc.parallel import pickling
from hpc_abc.parallel.launcher import python_environment
from hpc_abc.parallel.signals import STOP_SIGNALS
from hpc_abc.running.users.shipping import Code, code_among, module_values, set_module_values

SET_UP = 10.0  # more seconds for a child's first call, until one has shown what the simulator needs
PATIENCE = 1.0  # more seconds for a call that prepares: a library that is loading can hold up the next tick
TICK = 0.02  # seconds between looks at what the simulator is doing
# Time in these modules does not count.
PREPARING = ("importlib", "numba.core.compiler", "jax._src.compiler", "jax._src.interpreters.mlir")
# Ends its process group once our end of its input closes, even if we are killed and the child is stuck.
GUARD = "trap '' INT TERM USR1 HUP; read _; kill -s KILL 0"


class Late(Exception):
    """A call ran past the limit, and was ended."""


class _Child:
    """The parent's side. Any program that the simulator starts joins the child's process group."""

    def __init__(self) -> None:
        self._guard = subprocess.Popen(["/bin/sh", "-c", GUARD], stdin=subprocess.PIPE, process_group=0)
        ours, theirs = socket.socketpair()
        with theirs:
            program = f"import {__name__} as watchdog; watchdog.serve({theirs.fileno()})"
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-c", program],
                env=python_environment(),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=self._guard.pid,
            )
        self._connection = Connection(ours.detach())

    def ask(self, request: bytes, seconds: float) -> Any:
        deadline, patience = time.monotonic() + seconds, PATIENCE
        try:
            self._connection.send_bytes(request)
            # In steps, as the end of a child shows in no other way while its own children hold the socket.
            while (left := deadline - time.monotonic()) > 0 and self._process.poll() is None:
                if self._connection.poll(min(left, 1.0)):
                    excused, answer = self._connection.recv()
                    if not excused:
                        return answer
                    deadline, patience = deadline + excused + patience, 0
            if self._process.poll() is None:
                raise Late
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        raise SimulationError(f"its process died, with status {self._process.returncode}")

    def end(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._guard.communicate()
        self._connection.close()


class _Watchdog(threading.local):
    """Keeps one child for all the cases, and starts another after a call that was ended."""

    _child: _Child | None = None
    _code: Code | None = None
    _loading = b""  # the request that prepares a child for that code
    _case: Any = None
    _set_up = SET_UP

    def call(self, code: Code, case: Any, method: str, arguments: tuple[Any, ...], seconds: float) -> Any:
        """`case.with_code(code).method(*arguments)` in the child. Raises `Late` past the limit."""
        if code is not self._code:
            self.close()
            self._code, self._loading = code, _loading(code)
        try:
            if is_first := self._child is None:
                self._child, self._case = _Child(), None
                self._ask(self._loading)
            if case is not self._case:
                self._ask(_setting(case))
                self._case = case
            request, began = pickle.dumps((_Server.call, method, arguments)), time.monotonic()
            answer = self._ask(request, seconds + self._set_up if is_first else seconds)
        except BaseException:
            self._end_child()
            raise
        if is_first:
            self._set_up = min(self._set_up, 1 + 2 * (time.monotonic() - began))
        return answer

    def _ask(self, request: bytes, seconds: float = float("inf")) -> Any:
        assert self._child is not None
        if isinstance(answer := self._child.ask(request, seconds), HpcAbcError):
            raise answer
        return answer

    def _end_child(self) -> None:
        child, self._child = self._child, None
        if child:
            child.end()

    def close(self) -> None:
        self._end_child()
        vars(self).clear()


WATCHDOG = _Watchdog()


def _loading(code: Code) -> bytes:
    try:
        values = module_values((code.function, code.reduce))
        return pickle.dumps((_Server.load, sys.argv, pickle.dumps(code), values))
    except Exception as error:  # objects refuse in many ways
        raise InputError(
            f"With a time limit the simulator runs in another process, but it cannot be sent there: {error}. "
            "Create such objects inside the simulator, or in a module that it imports."
        ) from None


def _setting(case: Any) -> bytes:
    return pickling.dumps((_Server.set_case, case, module_values(code_among(case.fields["conditions"]))))


class _Server:
    """The child's side. Each message is (seconds that do not count, None), or (0, an answer)."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._sending = connection, threading.Lock()
        self._is_calling = False

    def load(self, argv: list[str], code: bytes, values: list[bytes]) -> None:
        sys.argv[:] = argv
        self._code = pickle.loads(code)
        set_module_values(values)

    def set_case(self, case: Any, values: list[bytes]) -> None:
        self._case = case.with_code(self._code)
        set_module_values(values)

    def call(self, method: str, arguments: tuple[Any, ...]) -> Any:
        self._is_calling = True
        return getattr(self._case, method)(*arguments)

    def answer(self) -> None:
        request = self._connection.recv_bytes()
        try:
            action: Callable[..., Any]
            action, *arguments = pickle.loads(request)
            answer = action(self, *arguments)
        except HpcAbcError as error:
            answer = error
        except (Exception, SystemExit):
            answer = HpcAbcError(
                f"The time limit's process could not load the simulator.\n{traceback.format_exc()}"
            )
        with self._sending:
            self._is_calling = False
            self._connection.send((0, answer))

    def excuse_preparation(self) -> None:
        while True:
            began = time.monotonic()
            time.sleep(TICK)
            with self._sending:
                if self._is_calling and _is_preparing():
                    self._connection.send((time.monotonic() - began, None))


def _is_preparing() -> bool:
    innermost = sys._current_frames()[threading.main_thread().ident or 0]
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(innermost))
    return any(module.startswith(PREPARING) for module in modules)


def serve(descriptor: int) -> None:
    for stop in STOP_SIGNALS:  # the parent decides when to stop
        signal.signal(stop, lambda *_: None)
    # `multiprocessing` ends its own forks with SIGTERM.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    os.set_inheritable(descriptor, False)
    server = _Server(Connection(descriptor))
    threading.Thread(target=server.excuse_preparation, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            server.answer()
