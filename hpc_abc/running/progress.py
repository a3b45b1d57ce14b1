"""Progress on standard error: a bar on a terminal, and occasional plain lines in a log."""

import socket
import sys
import time
from datetime import timedelta
from typing import Any

from hpc_abc.files.checkpoints.status import Status
from hpc_abc.parallel.scheduler import Scheduler

FIRST_LINE, LONGEST_SILENCE = 5.0, 300.0  # seconds; the gap between lines doubles from one to the other


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _details(status: Status) -> str:
    parts = [f"{status.fraction:.0%}"]
    if status.runs > 1:
        parts.append(f"{status.finished_runs} of {status.runs} done")
    if status.simulations_per_second >= 1:
        parts.append(f"{status.simulations_per_second:,.0f} simulations/s")
    if status.seconds_left is not None and status.fraction < 1:
        parts.append(f"about {duration(status.seconds_left)} left")
    return ", ".join(parts)


class Meter:
    """Rates since this process took up the job, so that resumed work does not count as speed."""

    def __init__(self, scheduler: Scheduler, label: str, runs: int) -> None:
        self._label, self._scheduler, self._runs = label, scheduler, runs
        self._began = time.monotonic()
        self._first_fraction = self._position()[1]
        self._first_count = scheduler.pool.tally.simulations

    def _position(self) -> tuple[int, float]:
        unfinished = [*self._scheduler.active.values(), *self._scheduler.waiting]
        left = sum(1 - run.fraction_done() for run in unfinished)
        return self._runs - len(unfinished), float(1 - left / max(self._runs, 1))

    def read(self, working: bool) -> Status:
        pool, (finished, fraction) = self._scheduler.pool, self._position()
        elapsed = max(time.monotonic() - self._began, 1e-9)
        gained = fraction - self._first_fraction
        left = elapsed * (1 - fraction) / gained if gained > 1e-6 else None
        rate = (pool.tally.simulations - self._first_count) / elapsed
        writer = pool.size, working, socket.gethostname(), time.time()
        return Status(self._label, finished, self._runs, fraction, rate, left, *writer)


class Display:
    """Shows nothing until the first `show`, so quick jobs stay silent."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: Any = None
        self._gap = FIRST_LINE
        self._next_line = time.monotonic() + self._gap

    def show(self, status: Status) -> None:
        if self._quiet or not (status.working or status.fraction == 1):  # a failure has its own message
            return
        if sys.stderr.isatty():
            self._draw(status)
        else:
            self.tell(f"{status.label}: {_details(status)}", status.fraction == 1 and self._gap > FIRST_LINE)

    def tell(self, line: str, at_once: bool = False) -> None:
        """A plain line, if one is due. It also serves work whose end is unknown, and so has no bar."""
        if not self._quiet and (at_once or time.monotonic() >= self._next_line):
            print(line, file=sys.stderr, flush=True)
            self._gap = min(2 * self._gap, LONGEST_SILENCE)
            self._next_line = time.monotonic() + self._gap

    def _draw(self, status: Status) -> None:
        if self._bar is None:
            if status.fraction == 1:
                return
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            label, details = (
                TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[details]}")
            )
            self._bar = Progress(
                label,
                BarColumn(20),
                details,
                console=Console(stderr=True),
                auto_refresh=False,
                redirect_stdout=False,
            )
            self._bar.add_task(status.label, total=1, details="")
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0], completed=status.fraction, details=_details(status), refresh=True
        )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
