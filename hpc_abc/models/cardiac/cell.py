"""A loaded cell model: plain data, which any process can compile and run without Myokit."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpc_abc.errors import InputError
from hpc_abc.models.cardiac import cache
from hpc_abc.models.cardiac.definitions import (
    ACCURACIES,
    MAX_BEATS,
    MAX_FACTOR,
    MAX_PERIOD,
    SETTLING_BEATS,
    VERDICTS,
    Beats,
    Equations,
    Flaw,
    Solver,
    Stimulus,
    is_factor,
    judge,
)


@dataclass(frozen=True)
class Cell:
    """A model with a factor on each constant in `scale`. `cardiac.load` makes one."""

    scale: tuple[str, ...]
    stimulus: Stimulus
    equations: Equations = field(repr=False)
    solver: Solver = field(repr=False)

    @property
    def period(self) -> float:
        """The file's own pacing period, in ms."""
        return self.stimulus.period

    @property
    def checksum(self) -> str:
        """Of all that results depend on. A file's name, comments and script are no part of it."""
        return cache.checksum((self.scale, self.stimulus, self.equations, self.solver))

    def warm_up(self) -> None:
        """Compile the model, or load it from the cache, so that the first simulation need not."""
        self.simulate(np.empty((0, len(self.scale))))

    def simulate(
        self,
        factors: ArrayLike,
        beats: int = 5,
        times: ArrayLike = (),
        period: float | None = None,
        *,
        accuracy: str = "production",
    ) -> Beats:
        """Pace each cell from the file's initial state, and measure its last beat. Uses one thread.

        factors: (n, len(scale)), each from 0 to 100. A row's result does not depend on the other rows.
        beats: how many stimuli each cell gets. From 5 on, the status is that of the last two beats.
        times: when to sample the voltage, in ms from the start of the last period. The stimulus comes at
            `stimulus.start` within it.
        period: in ms, in place of the file's.
        accuracy: "production" or "fine".
        """
        stimulus = self._stimulus(period)
        return self.pace(
            self._rows(factors), beats, times, stimulus, stimulus.start % stimulus.period, accuracy, VERDICTS
        )

    def simulator(
        self, times: ArrayLike | None = None, beats: int = 5, period: float | None = None
    ) -> "Simulator":
        """A simulator for `hpc_abc.infer`, batched or not. It gives V at `times`, or else the biomarkers."""
        sampled = None if times is None else tuple(np.asarray(times, float).ravel().tolist())
        simulator = Simulator(self, sampled, beats, period)
        simulator(np.empty((0, len(self.scale))))  # bad settings are named now
        return simulator

    def pace(
        self,
        rows: np.ndarray,
        beats: int,
        times: ArrayLike,
        stimulus: Stimulus,
        onset: float,
        accuracy: str,
        verdicts: dict[Flaw, int],
    ) -> Beats:
        """`simulate` for checked rows, with its own statuses and with the last pulse at the time `onset`."""
        from hpc_abc.models.cardiac.solving import solve

        times = np.array(times, float).ravel()
        if not isinstance(beats, Integral) or not 1 <= beats <= MAX_BEATS:
            raise InputError(f"beats must be a whole number from 1 to {MAX_BEATS}, not {beats!r}.")
        if accuracy not in ACCURACIES:
            raise InputError(f"accuracy must be {' or '.join(ACCURACIES)}, not {accuracy!r}.")
        if not np.all((times >= 0) & (times <= stimulus.period)):
            raise InputError(f"times must lie between 0 and {stimulus.period:g} ms.")
        solver = self.solver._replace(tolerance=self.solver.tolerance * ACCURACIES[accuracy])
        both = Flaw.ALTERNATES in verdicts and int(beats) >= SETTLING_BEATS
        found = solve(self.equations, solver, stimulus, rows, int(beats), times - onset, both)
        return judge(*found, verdicts)

    def _stimulus(self, period: float | None) -> Stimulus:
        if period is None:
            return self.stimulus
        if not (isinstance(period, Real) and max(self.stimulus.duration, 10) < float(period) <= MAX_PERIOD):
            raise InputError(
                f"period must be in ms, above {max(self.stimulus.duration, 10):g} "
                f"and at most {MAX_PERIOD:g}, not {period!r}."
            )
        return self.stimulus._replace(period=float(period))

    def _rows(self, factors: Any) -> np.ndarray:
        if hasattr(factors, "columns") and set(factors.columns) == set(self.scale):
            factors = factors[list(self.scale)]  # a table's columns may come in any order
        rows = np.atleast_2d(np.asarray(factors, float))
        if rows.ndim != 2 or rows.shape[1] != len(self.scale):
            raise InputError(f"factors must have the shape (cells, {len(self.scale)}), not {rows.shape}.")
        valid = is_factor(rows)
        if not valid.all():
            row, column = np.argwhere(~valid)[0]
            raise InputError(
                f"{self.scale[column]} is {rows[row, column]:g} in row {row}. "
                f"A factor lies between 0 and {MAX_FACTOR:g}."
            )
        return rows


@dataclass(frozen=True)
class Simulator:
    """simulator(theta, rng), where theta is one row of factors or many, in the order of `cell.scale`."""

    cell: Cell
    times: tuple[float, ...] | None
    beats: int
    period: float | None

    def __call__(self, theta: ArrayLike, rng: np.random.Generator | None = None) -> np.ndarray:
        rows = np.atleast_2d(np.asarray(theta, float))
        valid = is_factor(rows).all(axis=1, keepdims=True)  # a draw from a prior's tail fails alone
        last = self.cell.simulate(np.where(valid, rows, 1), self.beats, self.times or (), self.period)
        outputs = np.where(valid, last.biomarkers if self.times is None else last.traces, np.nan)
        return outputs if np.ndim(theta) == 2 else outputs[0]
