"""Runs a program in a scratch folder, so that neither outlives the call, however this process ends."""

import hashlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from hpc_abc.parallel import signals
from hpc_abc.parallel.launcher import child_environment
from hpc_abc.running.users.programs.outputs import STDERR, STDOUT

TICK = 0.05  # seconds between looks at a call's deadline
MOST_EMPTIED = 32  # folders that wait to be removed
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

    def clear(self) -> None:
        """After the last call: the empty folders that workers on this node have yet to remove."""
        for folder in _scratch_root().glob(f"{self.prefix}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def clear_stale(self) -> None:
        """What earlier attempts left on this node, when their guards were killed too."""
        for folder in _scratch_root().glob(f"hpc-abc-{self.run}-*"):
            if not folder.name.startswith(self.prefix):
                shutil.rmtree(folder, ignore_errors=True)


def _scratch_root() -> Path:
    return Path(tempfile.gettempdir())


def _unlink_all(folder: Path) -> bool:
    """False if more is left, such as a folder."""
    with suppress(OSError):
        for path in folder.iterdir():
            path.unlink()
        return True
    return False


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
        self._timed: tuple[subprocess.Popen[bytes], float] | None = None  # a call, and its deadline
        self._emptied: list[str] = []
        self._ending, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = tempfile.mkdtemp(prefix=self._prefix, dir=_scratch_root())
        try:
            yield Path(folder)
        finally:
            # Removing a folder can wait milliseconds for the disk, so an empty one is left to the thread.
            if len(self._emptied) < MOST_EMPTIED and _unlink_all(Path(folder)):
                self._emptied.append(folder)
            else:
                shutil.rmtree(folder, ignore_errors=True)

    def run(self, words: list[str], folder: Path, stdin: str | None, time_limit: float | None) -> int | None:
        """The exit status, or None if it ran past the limit."""
        process = None
        try:
            with signals.deferred():
                process = self._start(words, folder, stdin)
                self._timed = (process, time.monotonic() + time_limit) if time_limit else None
            signals.check()
            status = process.wait()
        finally:
            with signals.deferred(), self._ending:
                is_late, self._timed = bool(time_limit) and self._timed is None, None
                if process:
                    self._end(process)
                    process.wait()
        signals.check()
        return None if is_late else status

    def _watch(self) -> None:
        """One thread for all calls. A timer for each, or Popen.wait's polling, would add milliseconds."""
        while not self._closed.wait(TICK):
            with self._ending:
                if self._timed and time.monotonic() > self._timed[1]:
                    self._end(self._timed[0])
                    self._timed = None
            for _ in range(len(self._emptied)):
                shutil.rmtree(self._emptied.pop(), ignore_errors=True)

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
        self._closed.set()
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
