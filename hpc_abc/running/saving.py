"""When and how checkpoints are written."""

import os
import time
from collections import deque
from collections.abc import Collection, Iterable
from concurrent import futures  # its pool loads late, which a rank that serves as it exits needs
from contextlib import suppress
from pathlib import Path
from typing import Any

from hpc_abc.files.checkpoints.checkpoint import PROGRESS_FLAG, Checkpoint
from hpc_abc.parallel.pool import Pool
from hpc_abc.parallel.runs import Run
from hpc_abc.parallel.tasks import unpacked

SAVE_EVERY = 10.0  # seconds, for unfinished runs; a finished run is saved at once
SAVING_SHARE = 0.005  # on a slow disk they are saved less often, to stay within this share of the time


class Saver:
    """The master of a large pool cannot wait for the disk, so a thread writes while it routes."""

    def __init__(self, pool: Pool, checkpoint: Checkpoint | None) -> None:
        self._pool, self._checkpoint = pool, checkpoint
        self._thread = futures.ThreadPoolExecutor(1)
        self._writes: deque[futures.Future[None]] = deque()
        self._last_write_seconds = 0.0
        self._last_round = time.monotonic()
        self._flag = os.environ.get(PROGRESS_FLAG)

    def save(self, labels: tuple[str, ...], tree: Any) -> None:
        if self._checkpoint is None:
            return
        if self._pool.master_works:  # its simulations would starve the thread of the interpreter
            self.wait()
            self._write(self._checkpoint, labels, tree)
        else:
            self._writes.append(self._thread.submit(self._write, self._checkpoint, labels, tree))

    def _write(self, checkpoint: Checkpoint, labels: tuple[str, ...], tree: Any) -> None:
        began = time.perf_counter()
        checkpoint.save(labels, tree)
        self._last_write_seconds = time.perf_counter() - began
        self._pool.tally.saving_seconds += self._last_write_seconds
        if self._flag:
            with suppress(OSError):
                Path(self._flag).touch()
            self._flag = None

    def save_runs(self, label: str, runs: Iterable[Run]) -> None:
        for run in runs:
            if run.unsaved and self._checkpoint:
                self.save((label, run.name), (unpacked(run.state), run.partial()))
                run.unsaved = False

    def save_if_due(self, label: str, runs: Collection[Run]) -> None:
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()
        gap = max(SAVE_EVERY, len(runs) * self._last_write_seconds / SAVING_SHARE)
        if time.monotonic() > self._last_round + gap and not self._writes:
            self.save_runs(label, runs)
            self._last_round = time.monotonic()

    def wait(self) -> None:
        while self._writes:
            self._writes.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
