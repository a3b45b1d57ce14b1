"""Runs jobs with checkpoints and progress, so that the same command resumes after any stop."""

import sys
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Self, TypeVar

from hpc_abc.errors import HpcAbcError
from hpc_abc.files.checkpoints.checkpoint import SAVED, Checkpoint
from hpc_abc.files.checkpoints.status import Status, write_status
from hpc_abc.parallel import signals
from hpc_abc.parallel.pool import Pool
from hpc_abc.parallel.runs import Run
from hpc_abc.parallel.scheduler import Scheduler
from hpc_abc.parallel.tasks import Job
from hpc_abc.running.progress import Display, Meter
from hpc_abc.running.saving import Saver

T = TypeVar("T")

REPORT_EVERY = 1.0  # seconds


class Session:
    """The work towards one output. It locks `out`, and refuses a checkpoint with another `identity`.

    With `out=None` no file is touched.
    """

    def __init__(
        self, pool: Pool, out: Path | str | None, identity: Mapping[str, Any], *, quiet: bool = False
    ) -> None:
        self.pool, self.out = pool, out
        self._identity, self._quiet = identity, quiet
        self._checkpoint: Checkpoint | None = None

    def __enter__(self) -> Self:
        if self.out is not None:
            self._checkpoint = Checkpoint(self.out, self._identity)
        self._saver = Saver(self.pool, self._checkpoint)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _frames: object) -> None:
        if self._checkpoint:
            with signals.deferred():
                self._saver.close()
                self._checkpoint.close()
        elif isinstance(error, signals.Stop):
            if str(error) == "SIGINT":
                raise KeyboardInterrupt from None
            raise HpcAbcError(f"Stopped by {error}. There is no output file, so nothing was saved.") from None

    @property
    def is_new(self) -> bool:
        """Whether no work is saved yet."""
        return not (self._checkpoint and any(self._checkpoint.folder.glob(SAVED)))

    def finish(self) -> None:
        """Remove the checkpoint. Call it once the output is written."""
        if self._checkpoint:
            self._checkpoint.clear()

    def say(self, text: str) -> None:
        if not self._quiet:
            print(text, file=sys.stderr, flush=True)

    def remember(
        self,
        label: str,
        kind: type[T],
        compute: Callable[[], T],
        is_work: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """The tree of arrays that `compute` gave, now or before a stop.

        It is saved only if it `is_work`: once anything is saved, the checkpoint refuses a corrected job.
        """
        if saved := self._load((label,), kind):
            return saved[0]
        value = compute()
        if is_work(value):
            self._saver.save((label,), (value,))
            self._saver.wait()
        return value

    def complete(
        self,
        job: Job,
        runs: Iterable[str],
        state_type: type,
        label: str = "runs",
        keep: Callable[[Any], Any] = lambda state: state,
        first: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Each run's final state, or only what `keep` takes from it, in the order of `runs`.

        A run with a state in `first` begins with that, and not with the job's `start`.
        """
        results: dict[str, Any] = dict.fromkeys(runs)
        unfinished = []
        for name in results:
            state, partial = self._load((label, name), state_type) or ((first or {}).get(name), None)
            run = Run(name, state).restore(partial)
            if run.finished:
                results[name] = keep(state)
            else:
                run.progress = 0.0 if state is None else job.progress(state)
                unfinished.append(run)
        scheduler = Scheduler(self.pool, job, unfinished)
        del unfinished  # or it would keep every final state alive
        with signals.deferred(), closing(self._turns(scheduler, label, len(results))) as turns:
            for _ in turns:
                while scheduler.finished:
                    run = scheduler.finished.pop()
                    results[run.name] = keep(run.state)
        signals.check()
        return results

    def _turns(self, scheduler: Scheduler, label: str, runs: int) -> Generator[None, None, None]:
        """The scheduler's turns, with the saving and reporting between them."""
        meter, display, saver = Meter(scheduler, label, runs), Display(self._quiet), self._saver
        self._report(meter.read(working=True), Display(quiet=True))
        next_report = time.monotonic() + REPORT_EVERY
        try:
            with closing(scheduler.turns()) as turns:
                for _ in turns:
                    saver.save_runs(label, scheduler.finished)
                    saver.save_if_due(label, scheduler.active.values())
                    yield
                    if time.monotonic() >= next_report:
                        self._report(meter.read(working=True), display)
                        next_report = time.monotonic() + REPORT_EVERY
            saver.wait()
        except (signals.Stop, HpcAbcError) as cause:
            try:
                saver.save_runs(label, [*scheduler.finished, *scheduler.active.values()])
                saver.wait()
            except HpcAbcError:
                if isinstance(cause, signals.Stop):  # otherwise the earlier failure is the one to tell
                    raise
            raise
        finally:
            self._report(meter.read(working=False), display)
            display.close()

    def _report(self, status: Status, display: Display) -> None:
        if self._checkpoint:
            write_status(self._checkpoint.folder, status)
        display.show(status)

    def _load(self, labels: tuple[str, ...], kind: type) -> Any:
        return self._checkpoint and self._checkpoint.load(labels, kind)
