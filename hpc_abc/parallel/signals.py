"""SIGUSR1, SIGTERM and Ctrl-C stop a process's work at once, except where it asks them to wait."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from hpc_abc.errors import Interrupted

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)


class Stop(KeyboardInterrupt):
    """A stop signal arrived. Not an `Exception`, so that a simulator's own handlers let it pass."""

    def as_error(self) -> Interrupted:
        return Interrupted(f"Stopped by {self}. Run the same command again to resume.")


class _Switch(threading.local):
    """Python runs handlers in the main thread, so other threads never see a signal here."""

    received: str | None = None
    at_once = False


_switch = _Switch()


def _handle(number: int, _frame: object) -> None:
    _switch.received = _switch.received or signal.Signals(number).name
    if _switch.at_once:
        _switch.at_once = False  # a second signal must not break the checkpoint that follows
        check()


def are_caught() -> bool:
    return threading.current_thread() is threading.main_thread()


def forget() -> None:
    _switch.received = None


def check() -> None:
    if _switch.received:
        raise Stop(_switch.received)


@contextmanager
def _handled_by(handler: Any) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in STOP_SIGNALS if are_caught()}
    try:
        yield
    finally:
        forget()
        for number, earlier in before.items():
            signal.signal(number, signal.SIG_DFL if earlier is None else earlier)


def catching() -> AbstractContextManager[None]:
    """Note stop signals instead of dying of them."""
    return _handled_by(_handle)


def fatal() -> AbstractContextManager[None]:
    """Die of stop signals. For a call that may never return to Python, whose handlers would not run."""
    return _handled_by(signal.SIG_DFL)


@contextmanager
def _stopping(at_once: bool) -> Iterator[None]:
    before = _switch.at_once
    try:
        _switch.at_once = at_once
        if at_once:
            check()
        yield
    finally:
        _switch.at_once = before and not _switch.received


def interruptible() -> AbstractContextManager[None]:
    """A signal raises `Stop` anywhere in this block."""
    return _stopping(True)


def deferred() -> AbstractContextManager[None]:
    """A signal waits for the next `check`."""
    return _stopping(False)
