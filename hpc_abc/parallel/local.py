"""Workers on this machine: fresh interpreters, which never import the user's script or notebook."""

import ctypes
import math
import os
import selectors
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from hpc_abc.errors import HpcAbcError
from hpc_abc.parallel import signals
from hpc_abc.parallel.launcher import python_environment
from hpc_abc.parallel.worker import serve

PR_SET_PDEATHSIG = 1
SOCKET_BUFFER = 1 << 20  # a reply that fits lets the worker go on while the master is busy


class LocalWorkers:
    """The master's side."""

    def __init__(self) -> None:
        self.processes: list[subprocess.Popen[bytes]] = []
        self._connections: list[Connection] = []
        self._selector = selectors.DefaultSelector()

    def add(self) -> None:
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER)
        listener = str(os.getpid() if signals.are_caught() else 0)
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-m", __name__, str(theirs.fileno()), listener],
                env=python_environment(),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the master; and a simulator's children die with it
            )
        self._connections.append(Connection(ours.detach()))
        self._selector.register(self._connections[-1], selectors.EVENT_READ, len(self.processes))
        self.processes.append(process)

    def send(self, worker: int, message: bytes) -> None:
        with suppress(ConnectionError):  # `receive` reports a dead worker
            self._connections[worker].send_bytes(message)

    def receive(self, timeout: float) -> tuple[int, bytes] | None:
        for key, _ in self._selector.select(timeout):
            try:
                return key.data, self._connections[key.data].recv_bytes()
            except (EOFError, OSError):
                signals.check()  # the signal that stops the job may have ended a worker that was starting
                status = self.processes[key.data].wait()
                cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
                raise HpcAbcError(
                    f"A worker process died ({cause}). Memory may have run out, or the simulator crashed."
                ) from None
        return None

    def close(self) -> None:
        for process, connection in zip(self.processes, self._connections, strict=True):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            connection.close()
        for process in self.processes:
            process.wait()
        self._selector.close()


class _MasterLink:
    def __init__(self, descriptor: int, listener: int) -> None:
        os.set_inheritable(descriptor, False)
        self._connection = Connection(descriptor)
        self._listener = listener  # the master's process, if it handles signals

    def send(self, message: bytes) -> None:
        self._connection.send_bytes(message)

    def receive(self, timeout: float) -> bytes | None:
        ready = timeout == math.inf or self._connection.poll(timeout)
        return self._connection.recv_bytes() if ready else None

    def raise_alarm(self, error: HpcAbcError) -> None:
        if self._listener:  # a master that stops reads its last replies, and so finds the error
            os.kill(self._listener, signal.SIGUSR1)


def _main() -> None:
    if sys.platform == "linux":  # elsewhere an orphan ends after its current task
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    with signals.catching(), suppress(EOFError, ConnectionError):
        serve(_MasterLink(*map(int, sys.argv[1:])))


if __name__ == "__main__":
    _main()
