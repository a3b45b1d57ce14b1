"""Runs a program in a scratch folder, so that neither outlives the call, however this process ends."""

import hashlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from hpc_abc.parallel import signals
from hpc_abc.parallel.launcher import child_environment
from hpc_abc.running.users.programs.outputs import STDERR, STDOUT

# Once our end of its input closes, it ends the process group $1 and removes the folders that begin with $2.
# The second try is for a file that was being written as its program died.
GUARD = """trap '' INT TERM USR1 HUP; read _; kill -s KILL -- "-$1"
rm -rf -- "$2"* || { sleep 1; chmod -R u+rwX -- "$2"*; rm -rf -- "$2"*; }"""


class Owner(NamedTuple):
    """Whose scratch folders they are. The store's lock lets only one attempt at a run be alive."""

    run: str
    attempt: str

    @classmethod
    def of(cls, out: Path | None) -> "Owner":
        attempt = secrets.token_hex(4)
        if out is None:
            return cls(secrets.token_hex(6), attempt)
        # With the folder's inode, as two containers may share TMPDIR and use one path for different stores.
        place = os.fsencode(out) + b"%d" % out.parent.stat().st_ino
        return cls(hashlib.sha256(place).hexdigest()[:12], attempt)

    @property
    def prefix(self) -> str:
        return f"hpc-abc-{self.run}-{self.attempt}-"

    def clear_stale(self) -> None:
        """What earlier attempts left on this node, when their guards were killed too."""
        for folder in _scratch_root().glob(f"hpc-abc-{self.run}-*"):
            if not folder.name.startswith(self.prefix):
                shutil.rmtree(folder, ignore_errors=True)


def _scratch_root() -> Path:
    return Path(tempfile.gettempdir())


class Runner:
    """One process's calls, one at a time. All join one process group, which the guard knows beforehand."""

    def __init__(self, owner: Owner) -> None:
        owner.clear_stale()
        self.owner, self._prefix = owner, f"{owner.prefix}{secrets.token_hex(4)}-"
        self._environment = child_environment()
        quiet = subprocess.DEVNULL
        # It exits at once, but is not waited for. So its group lasts, and can be killed after every call.
        self._leader = subprocess.Popen(["/bin/sh", "-c", ":"], process_group=0)
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", GUARD, "guard", str(self._leader.pid), _scratch_root() / self._prefix],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,  # out of reach of whoever kills our own group
        )

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = tempfile.mkdtemp(prefix=self._prefix, dir=_scratch_root())
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def run(self, words: list[str], folder: Path, stdin: str | None, time_limit: float | None) -> int | None:
        """The exit status, or None if it ran past the limit."""
        late = threading.Event()
        started: list[subprocess.Popen[bytes]] = []

        def end_late() -> None:
            late.set()
            self._end(started[0])

        # A timer, as Popen.wait with a timeout polls, and would add up to 50 ms to each call.
        timer = threading.Timer(time_limit, end_late) if time_limit else None
        try:
            with signals.deferred():
                started.append(self._start(words, folder, stdin))
                if timer:
                    timer.start()
            signals.check()
            status = started[0].wait()
        finally:
            with signals.deferred():
                if timer and timer.is_alive():
                    timer.cancel()
                    timer.join()
                for process in started:
                    self._end(process)
                    process.wait()
        signals.check()
        return None if late.is_set() else status

    def _start(self, words: list[str], folder: Path, stdin: str | None) -> subprocess.Popen[bytes]:
        with (
            (folder / (stdin or os.devnull)).open("rb") as given,
            (folder / STDOUT).open("wb", buffering=0) as stdout,
            (folder / STDERR).open("wb", buffering=0) as stderr,
        ):
            return subprocess.Popen(
                words,
                cwd=folder,
                env=self._environment | {"TMPDIR": str(folder), "PWD": str(folder)},
                stdin=given,
                stdout=stdout,
                stderr=stderr,
                process_group=self._leader.pid,
            )

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        if process.returncode is None:  # `timeout` and mpirun take their children out of the group
            import psutil

            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
            process.kill()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._leader.pid, signal.SIGKILL)

    def close(self) -> None:
        self._guard.communicate()
        self._leader.wait()


class _Runners(threading.local):
    _runner: Runner | None = None

    def of(self, owner: Owner) -> Runner:
        if self._runner is None or self._runner.owner != owner:
            with signals.deferred():
                self.close()
                self._runner = Runner(owner)
        return self._runner

    def close(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            runner.close()


RUNNERS = _Runners()
