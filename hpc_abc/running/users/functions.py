"""The functions that a user gives, and the calls of their `distance`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.problem.case import Case
from hpc_abc.running.comparison import check_components
from hpc_abc.running.users.importing import own_traceback
from hpc_abc.running.users.programs.program import Program
from hpc_abc.running.users.settings import InferenceSettings


class Functions(NamedTuple):
    simulator: Callable[..., Any]
    summary: Callable[..., Any] | None = None
    distance: Callable[..., Any] | None = None
    constraint: Callable[..., Any] | None = None

    def check(self) -> None:
        for role, function in self._asdict().items():
            if not callable(function) and (function is not None or role == "simulator"):
                raise InputError(f"the {role} should be a function, not {function!r:.60}")

    def check_against(self, settings: InferenceSettings) -> None:
        if self.distance and (settings.noise or settings.learn):
            raise InputError("give a distance, a noise model or learned summaries, but only one of them")
        if self.distance and (settings.iid or settings.method == "likelihood"):
            raise InputError(
                'a distance takes neither `iid` nor method = "likelihood": leave it out to use those'
            )
        if settings.method == "own-distance" and not self.distance:
            raise InputError('method = "own-distance" needs a `distance`')
        if isinstance(self.simulator, Program) and settings.batched:
            raise InputError("a program makes one simulation in each call, so it cannot be `batched`")

    def names(self) -> dict[str, str | None]:
        """By role, for a store."""
        return {role: _name(function) for role, function in self._asdict().items()}


def _name(function: Callable[..., Any] | None) -> str | None:
    if function is None:
        return None
    if isinstance(function, Program):
        return function.name
    return getattr(function, "__qualname__", type(function).__name__)


def distances(distance_fn: Callable[..., Any], case: Case, results: np.ndarray) -> np.ndarray:
    """Both arguments of the user's function have the gaps of the data."""
    rows = []
    for result in np.where(case.measured, results, np.nan):
        try:
            rows.append(np.ravel(distance_fn(result.copy(), case.observed.copy())) + 0.0)
        except Exception as error:
            raise SimulationError(f"The distance failed for {result}.\n{own_traceback(error)}") from None
    check_components(map(len, rows))
    stacked = np.array(rows)
    if (negative := stacked[np.isfinite(stacked) & (stacked < 0)]).size:
        raise SimulationError(f"The distance returned {negative[0]:g}, but it must never be negative.")
    return stacked
