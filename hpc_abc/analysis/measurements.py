"""What was measured, as a table for each case, and side by side for a cohort."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpc_abc.analysis.once import once_for_each_result
from hpc_abc.problem.model import Model
from hpc_abc.problem.noise import floored_log
from hpc_abc.problem.repeats import PoolFn, mean, pooled
from hpc_abc.problem.result import Posterior, Result

NEAR = 0.1  # of the step between nominal places: a first or last value so near to one counts as there


class Series(NamedTuple):
    """One case's measurements, whatever their shape."""

    outputs: list[str]
    places: np.ndarray  # (rows,) on the model's axis, or else counted from 1
    values: np.ndarray  # (rows, outputs), NaN where missing
    start: int  # the rows before this one are starting values, which the simulator takes
    scales: np.ndarray  # (rows, outputs) of the noise, NaN with no noise model
    log_floor: float | None  # as in `Noise`
    dof: float

    @classmethod
    def of(cls, model: Model, posterior: Posterior) -> "Series":
        case = model.measurements(posterior.case)
        outputs, shape = model.columns(case), case.observed.shape
        values = case.observed.reshape(-1, len(outputs))
        start = len(values) - posterior.observed.size // len(outputs)
        if (noise := model.noise(case)) is None:
            return cls(outputs, model.rows(case), values, start, np.full(values.shape, np.nan), None, np.inf)
        scales = noise.scale
        if noise.is_inferred:
            scales = np.median(noise.given(posterior.samples, shape).scale, axis=0)
        scales = np.broadcast_to(scales, shape).reshape(values.shape)
        return cls(outputs, model.rows(case), values, start, scales, noise.log_floor, noise.dof)

    def transformed(self, values: np.ndarray) -> np.ndarray:
        """In logs, if the noise is."""
        return floored_log(values, self.log_floor)

    def succeeded(self, draws: np.ndarray) -> np.ndarray:
        """Simulations of the last rows as (draws, rows, outputs), without those that failed."""
        if not draws.size:
            return np.empty((0, *self.values.shape))
        draws = draws.reshape(len(draws), -1, len(self.outputs))
        return draws[np.isfinite(draws[:, np.isfinite(self.values[-draws.shape[1] :])]).all(axis=1)]


def resampled(places: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Series (places, outputs) at other places, linear in log(1 + place). NaN beyond an output's own span."""
    places, values = pooled(places, values)
    order = np.argsort(places, kind="stable")
    known, wanted = (np.sign(x) * np.log1p(np.abs(x)) for x in (places[order], at))
    result = np.full((len(at), values.shape[1]), np.nan)
    for output, series in enumerate(values[order].T):
        if (have := np.isfinite(series)).any():
            result[:, output] = np.interp(wanted, known[have], series[have], np.nan, np.nan)
    return result


@dataclass(frozen=True)
class Measurements:
    """A cohort's. Its cases need not have been measured at the same places."""

    model: Model
    series: list[Series]

    @staticmethod
    @once_for_each_result
    def of(result: Result) -> "Measurements":
        return Measurements(
            result.model, [Series.of(result.model, posterior) for posterior in result.values()]
        )

    @cached_property
    def places(self) -> np.ndarray:
        """The nominal ones: row by row, the median over the cases with the most distinct ones."""
        distinct = [np.unique(own.places) for own in self.series]
        most = max(map(len, distinct))
        return np.unique(np.median([places for places in distinct if len(places) == most], axis=0))

    @cached_property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.series for name in own.outputs))

    @cached_property
    def incomparable(self) -> str:
        """Why one case's raw values cannot be set beside another's, or nothing."""
        if len({x.values.shape[1] if self.model.axis else x.values.shape for x in self.series}) > 1:
            return f"the {self.model.noun}s differ in shape"
        if len(self.places) * len(self.outputs) > self.model.most_compared:
            return f"each {self.model.noun} has more than {self.model.most_compared:,} values"
        return ""

    @cached_property
    def _alike(self) -> list[list[int]]:
        """The cases, in sets that have the same outputs at the same places."""
        sets = defaultdict(list)
        for case, own in enumerate(self.series):
            sets[tuple(own.outputs), tuple(own.places.tolist())].append(case)
        return list(sets.values())

    def nearest(self, tables: list[np.ndarray], pool_fn: PoolFn = mean) -> np.ndarray:
        """(cases, nominal places, outputs) from each case's (rows, outputs), by nearest pool of repeats."""
        grid = np.full((len(tables), len(self.places), len(self.outputs)), np.nan)
        borders = (self.places[1:] + self.places[:-1]) / 2
        columns = {name: i for i, name in enumerate(self.outputs)}
        for cases in self._alike:
            own = self.series[cases[0]]
            places, values = pooled(own.places, np.array([tables[case] for case in cases]), pool_fn)
            slots = np.searchsorted(borders, places)
            order = np.argsort(np.abs(places - self.places[slots]), kind="stable")
            filled, first = np.unique(slots[order], return_index=True)
            outputs = np.array([columns[name] for name in own.outputs])
            grid[np.ix_(np.array(cases), filled, outputs)] = values[:, order[first]]
        return grid

    @cached_property
    def grid(self) -> np.ndarray:
        """The values as they were recorded, or the means of repeats, at the nearest nominal places."""
        return self.nearest([own.values for own in self.series])

    @cached_property
    def interpolated(self) -> np.ndarray:
        """The same, but a case that was measured elsewhere is read off at the nominal places."""
        grid = self.grid.copy()
        reach = NEAR * np.gradient(self.places) if len(self.places) > 1 else 0
        for target, own in zip(grid, self.series, strict=True):
            if not np.isin(own.places, self.places).all():
                between = resampled(own.places, own.values, self.places)
                near = np.abs(own.places[:, None] - self.places).min(axis=0) <= reach
                columns = target[:, : len(own.outputs)]
                columns[:] = np.where(np.isnan(between) & near[:, None], columns, between)
        return grid
