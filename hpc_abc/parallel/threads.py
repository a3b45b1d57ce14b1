"""One thread for each process. Sums round differently with more, and ranks would fight over the cores."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")
_ONE_LIBRARY_THREAD = {f"{name}_NUM_THREADS": "1" for name in _LIBRARIES} | {"VECLIB_MAXIMUM_THREADS": "1"}
_ONE_NUMBA_THREAD = {"NUMBA_NUM_THREADS": "1"}
ONE_THREAD = _ONE_LIBRARY_THREAD | _ONE_NUMBA_THREAD


def _change(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def environment_with(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set variables for a while. None removes one."""
    before = {name: os.environ.get(name) for name in variables}
    _change(variables)
    try:
        yield
    finally:
        _change(before)


def _numba_has_threads() -> bool:
    try:
        sys.modules["numba"].threading_layer()
    except (KeyError, ValueError):
        return False
    return True


@contextmanager
def _numba_loaded_with_one_thread() -> Iterator[None]:
    try:
        with environment_with(_ONE_NUMBA_THREAD):
            yield
    finally:
        if _numba_has_threads():  # from then on, numba compiles nothing if the variable changes
            _change(_ONE_NUMBA_THREAD)


@contextmanager
def _numba_masked() -> Iterator[None]:
    """Masking threads would start them, which makes a later fork unsafe. So wait until a kernel has."""
    import numba
    from numba.core import event

    before: list[int] = []

    class Mask(event.Listener):
        def on_start(self, _event: Any) -> None:
            pass

        def on_end(self, _event: Any) -> None:
            if _numba_has_threads():
                before.append(numba.get_num_threads())
                numba.set_num_threads(1)

    Mask().on_end(None)
    try:
        with event.install_listener("numba:compiler_lock", Mask()):  # held to load from the cache, too
            yield
    finally:
        if before:
            numba.set_num_threads(before[0])


@contextmanager
def one_thread() -> Iterator[None]:
    import numpy  # noqa: F401  (loaded first, so that it gets its own thread count back afterwards)
    from threadpoolctl import threadpool_limits

    numba = _numba_masked() if "numba" in sys.modules else _numba_loaded_with_one_thread()
    with environment_with(_ONE_LIBRARY_THREAD), threadpool_limits(1), numba:  # variables: for later imports
        yield
