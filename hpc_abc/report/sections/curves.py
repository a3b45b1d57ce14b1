"""A result's measurements as curves: which outputs are drawn, along what, and on which scales."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from hpc_abc.analysis.measurements import Measurements
from hpc_abc.problem.model import Model, Quantity
from hpc_abc.problem.result import Result
from hpc_abc.report import style
from hpc_abc.report.charts import Axis, Scale

MOST_OUTPUTS = 4  # with a panel of their own
MOST_PANELS = 11  # parameters or lone outputs with a strip, and with a column on the page

Curve = tuple[np.ndarray, np.ndarray]  # places, and values along the last axis


def _whole_label(value: float) -> str:
    return "" if value % 1 else style.tick_label(value)


@dataclass(frozen=True)
class Curves:
    result: Result

    @property
    def model(self) -> Model:
        return self.result.model

    @cached_property
    def data(self) -> Measurements:
        return Measurements.of(self.result)

    @property
    def log_floor(self) -> float | None:
        """Measurements are drawn in logs if their noise is."""
        return self.data.series[0].log_floor

    def floored(self, values: np.ndarray) -> np.ndarray:
        """So that logs can be taken, if they are."""
        return values.clip(self.log_floor or -np.inf)

    @cached_property
    def _is_one_row(self) -> bool:
        return self.model.axis is None and len(self.data.places) == 1

    @cached_property
    def lone_outputs(self) -> list[str]:
        """A few outputs with one value each, which get a strip each."""
        alike = len({len(series.outputs) for series in self.data.series}) == 1
        is_few = len(self.data.outputs) <= MOST_PANELS
        return self.data.outputs if self._is_one_row and alike and is_few else []

    @cached_property
    def outputs(self) -> list[str]:
        """Those that some case has. If each is one number, they are drawn in a row, as ""."""
        if self._is_one_row:
            return [""]
        return list(compress(self.data.outputs, np.isfinite(self.data.grid).any(axis=(0, 1))))

    def output(self, name: str) -> Quantity:
        return next((one for one in self.model.outputs if one.name == name), Quantity(name or "values"))

    @property
    def place(self) -> str:
        """The title of the axis that `curve` runs along."""
        model = self.model
        if model.axis:
            return model.axis._replace(name=model.headings.get(model.place, model.place)).heading
        return model.headings.get(model.place, "number of the value")

    def _placed(self, places: np.ndarray) -> np.ndarray:
        """Rows that are only counted may have places of their own in the user's table."""
        own = self.model.row_places
        return np.array(own)[places.astype(int) - 1] if own else places

    def label(self, output: str, place: float) -> str:
        if self.model.row_places:
            return f"{output} at {self.place} {self._placed(np.array(place)):g}"
        return self.model.label(output, place)

    def _along(self, places: np.ndarray, outputs: list[str], output: str, values: np.ndarray) -> Curve:
        if not output:
            return np.arange(1.0, len(outputs) + 1), values[..., 0, :]
        order = np.argsort(places, kind="stable")
        if output not in outputs:
            return self._placed(places[order]), values[..., 0] * np.nan
        return self._placed(places[order]), values[..., order, outputs.index(output)]

    def curve(self, case: int, output: str, values: np.ndarray) -> Curve:
        """The places in order, and one output of values (..., the case's rows, outputs) at them."""
        series = self.data.series[case]
        return self._along(series.places, series.outputs, output, values)

    def nominal_curve(self, output: str, values: np.ndarray) -> Curve:
        """The same for values (..., nominal places, the cohort's outputs)."""
        return self._along(self.data.places, self.data.outputs, output, values)

    @cached_property
    def axes(self) -> dict[str, tuple[Axis, Axis]]:
        """For each output that is drawn. They hold all that was measured."""
        axes, in_logs = {}, bool(self.log_floor)
        for output in self.outputs[:MOST_OUTPUTS]:
            curves = (self.observed(case, output) for case in range(len(self.result)))
            x, y = map(np.concatenate, zip(*curves, strict=True))
            is_counted = self.model.axis is None and not self.model.row_places
            across = Axis(Scale.around(x), self.place, _whole_label if is_counted else style.tick_label)
            if not np.ptp(x):
                across = Axis(across.scale, f"{self.place}: {x[0]:g}", None)
            axes[output] = across, Axis(Scale.around(np.outer(y, [0.8, 1.25]) if in_logs else y, in_logs))
        return axes

    def observed(self, case: int, output: str) -> Curve:
        """What was measured, as it is drawn."""
        places, values = self.curve(case, output, self.data.series[case].values)
        have = np.isfinite(values)
        return places[have], self.floored(values[have])
