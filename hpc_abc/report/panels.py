"""Many small panels on one pair of axes. matplotlib needs 20 ms for each of its own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import ArrayLike

from hpc_abc.report.charts import Scale
from hpc_abc.report.style import GREY, round_values, tick_label

TICK = 0.035  # inches
TICK_FONT = 6


class Panel(NamedTuple):
    """A rectangle of a sheet, in inches."""

    left: float
    bottom: float
    width: float
    height: float
    x: Scale
    y: Scale

    def place(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """(points, 2) on the sheet."""
        across, up = np.broadcast_arrays(self.x.share(x), self.y.share(y))
        return np.column_stack([self.left + self.width * across, self.bottom + self.height * up])

    def outline(self) -> np.ndarray:
        x, y = self.x, self.y
        return self.place([x.low, x.high, x.high, x.low, x.low], [y.low, y.low, y.high, y.high, y.low])


def sheet(width: float, height: float) -> Figure:
    """A figure whose only axes are invisible, fill it, and measure inches."""
    figure = Figure((width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure


def add_paths(axes: Axes, paths: Sequence[np.ndarray], **style: Any) -> None:
    """Lines or, with a `facecolor`, areas. They make one artist, which is far cheaper than one each."""
    if paths:
        joined = Path.make_compound_path(*map(Path, paths))
        defaults = {"facecolor": "none", "edgecolor": "none", "linewidth": 0.6, "clip_on": False}
        axes.add_artist(PathPatch(joined, **defaults | style))


def add_points(axes: Axes, points: Sequence[np.ndarray], **style: Any) -> None:
    if points:
        x, y = np.vstack(points).T
        axes.plot(x, y, linestyle="none", clip_on=False, rasterized=len(x) > 200, **style)


def _ticks(scale: Scale, inches: float) -> np.ndarray:
    return round_values(*scale, most=max(3, int(inches / 0.25)))


def label_x(axes: Axes, panel: Panel, title: str, rotation: int = 0) -> None:
    values = _ticks(panel.x, panel.width if rotation else panel.width / 1.5)
    places = panel.place(values, panel.y.low)
    add_paths(axes, [np.array([place, place - (0, TICK)]) for place in places], edgecolor=GREY)
    for value, (x, y) in zip(values, places, strict=True):
        axes.text(
            x, y - 1.5 * TICK, tick_label(value), size=TICK_FONT, ha="center", va="top", rotation=rotation
        )
    depth = 0.47 if rotation else 0.2
    axes.text(panel.left + panel.width / 2, panel.bottom - depth, title, ha="center", va="top")


def label_y(axes: Axes, panel: Panel, title: str) -> None:
    values = _ticks(panel.y, panel.height)
    places = panel.place(panel.x.low, values)
    add_paths(axes, [np.array([place, place - (TICK, 0)]) for place in places], edgecolor=GREY)
    for value, (x, y) in zip(values, places, strict=True):
        axes.text(x - 1.5 * TICK, y, tick_label(value), size=TICK_FONT, ha="right", va="center")
    axes.text(panel.left - 0.47, panel.bottom + panel.height / 2, title, ha="right", va="center", rotation=90)
