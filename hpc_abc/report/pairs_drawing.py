"""A pairs plot as a matplotlib figure, for export and for notebooks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hpc_abc.report.blocks import ScatterPairs
from hpc_abc.report.charts import Scale
from hpc_abc.report.pairs import SHADES, TRUTH, clouds, heights, regions, scatter_heights
from hpc_abc.report.panels import Panel, add_paths, add_points, label_x, label_y, sheet
from hpc_abc.report.style import BLUE, FAINT, GREY, ORANGE, WIDTH, label, labels

MARGIN = 0.68  # inches, for the ticks and names at the left and the bottom
GAP = 0.14  # between panels, as a share of their side
PIXELS = 100  # an inch
BINS = 30  # an inch


def _outline(panel: Panel, heights: np.ndarray) -> np.ndarray:
    edges = np.linspace(0, 1, len(heights) + 1)
    return panel._replace(x=Scale(0, 1)).place(np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0])


@dataclass(frozen=True)
class Pairs:
    """The layout, in the lower left of a sheet."""

    names: Sequence[str]
    scales: Sequence[Scale]
    size: float  # inches, without the margin

    @property
    def _pitch(self) -> float:
        return self.size / len(self.names)

    @property
    def _side(self) -> float:
        return round(self._pitch / (1 + GAP) * PIXELS) / PIXELS

    def panel(self, column: int, row: int) -> Panel:
        left, bottom = (MARGIN + self._pitch * steps for steps in (column, len(self.names) - 1 - row))
        y = Scale(0, 1) if row == column else self.scales[row]
        return Panel(left, bottom, self._side, self._side, self.scales[column], y)

    def draw_frame(self, axes: Axes) -> None:
        count = len(self.names)
        outlines = [self.panel(column, row).outline() for row in range(count) for column in range(row + 1)]
        add_paths(axes, outlines, edgecolor=FAINT)
        for i, name in enumerate(label(name, max(5, int(self._pitch * 13))) for name in self.names):
            label_x(axes, self.panel(i, count - 1), name, rotation=90)
            if i:
                label_y(axes, self.panel(0, i), name)

    def draw_posterior(self, axes: Axes, samples: np.ndarray, grey: Collection[int] = ()) -> None:
        """samples is (draws, parameters). The parameters numbered in `grey` are drawn so on the diagonal."""
        shares = [scale.share(values) for scale, values in zip(self.scales, samples.T, strict=True)]
        bins = int(np.clip(BINS * self._side, 16, 40))
        bars = [_outline(self.panel(i, i), heights(values, bins)) for i, values in enumerate(shares)]
        add_paths(axes, [b for i, b in enumerate(bars) if i in grey], facecolor=GREY, alpha=0.45)
        add_paths(axes, [b for i, b in enumerate(bars) if i not in grey], facecolor=BLUE, alpha=0.7)
        image = regions(shares, round(self._side * PIXELS), self._pitch * PIXELS)
        low, high = MARGIN, MARGIN + len(image) / PIXELS
        axes.imshow(SHADES[image], origin="lower", extent=(low, high, low, high), interpolation="none")

    def draw_point(self, axes: Axes, point: np.ndarray, color: str = ORANGE, marker: str = "o") -> None:
        """Such as the MAP: a line on the diagonal, and a marker in each pair."""
        lines = [self.panel(i, i).place(value, [0, 1]) for i, value in enumerate(point)]
        add_paths(axes, lines, edgecolor=color, linewidth=0.8)
        places = [self.panel(i, j).place(point[i], point[j]) for i, j in combinations(range(len(point)), 2)]
        add_points(axes, places, marker=marker, color=color, markeredgecolor="white", markeredgewidth=0.5)


def _framed(names: Sequence[str], scales: Sequence[Scale]) -> tuple[Pairs, Figure]:
    """An empty pairs plot on a sheet of its own."""
    pairs = Pairs(names, scales, min(WIDTH - MARGIN, 1.2 + 1.1 * len(names)))
    figure = sheet(pairs.size + MARGIN, pairs.size + MARGIN)
    pairs.draw_frame(figure.axes[0])
    return pairs, figure


def pairs_figure(
    samples: np.ndarray,
    names: Sequence[str],
    scales: Sequence[Scale] | None = None,
    point: np.ndarray | None = None,
    truth: np.ndarray | None = None,
    grey: Collection[int] = (),
) -> Figure:
    """samples is (draws, parameters); up to about 12 parameters are legible. The scales default to theirs."""
    pairs, figure = _framed(names, scales or [Scale.around(values) for values in samples.T])
    pairs.draw_posterior(figure.axes[0], samples, grey)
    if point is not None:
        pairs.draw_point(figure.axes[0], point)
    if truth is not None:
        pairs.draw_point(figure.axes[0], truth, TRUTH, "X")
    return figure


def scatter_figure(plot: ScatterPairs) -> Figure:
    count = len(plot.names)
    pairs, figure = _framed(plot.names, plot.scales)
    (axes,) = figure.axes
    for i in range(count):
        for key, own in zip(plot.keys, scatter_heights(plot, i), strict=True):
            add_paths(axes, [_outline(pairs.panel(i, i), own)], edgecolor=key.colour, linewidth=0.9)
    unit = Scale(0, 1)
    dot = {"marker": "o", "markersize": 14 / (3 + count) + 0.3, "markeredgewidth": 0, "alpha": 0.6}
    for colour, shares in clouds(plot):
        panels = (
            (pairs.panel(i, j)._replace(x=unit, y=unit), i, j) for i, j in combinations(range(count), 2)
        )
        add_points(axes, [panel.place(shares[i], shares[j]) for panel, i, j in panels], color=colour, **dot)
    handles = [Line2D([], [], color=key.colour, marker="o", linestyle="none") for key in plot.keys]
    axes.legend(handles, labels([key.label for key in plot.keys], 40), loc="upper right")
    return figure
