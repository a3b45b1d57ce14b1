"""A chart as a matplotlib figure, for export."""

import math
import textwrap

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from hpc_abc.files.tables.export import printable
from hpc_abc.report import style
from hpc_abc.report.blocks import Chart
from hpc_abc.report.charts import Band, Graph, Key, Line, Mark, ticks

COLUMNS = 4
POINTS = 0.65  # for each px of the page


def chart_figure(chart: Chart) -> Figure:
    graphs = chart.graphs
    if graphs[0].y:
        columns = min(len(graphs), COLUMNS)
        rows = math.ceil(len(graphs) / columns)
        figure, grid = style.subplots(rows, columns, 2.4 * rows)
    else:
        heights = [0.25 + 0.12 * graph.lanes for graph in graphs]
        height = sum(heights) + 0.3 * len(graphs)
        figure, grid = style.subplots(len(graphs), 1, height, height_ratios=heights)
    for axes, graph in zip(grid.flat, graphs, strict=False):
        _draw_graph(axes, graph)
    for axes in grid.flat[len(graphs) :]:
        axes.set_axis_off()
    if chart.keys:
        style.legend(figure, list(map(_handle, chart.keys)), [key.label for key in chart.keys])
    return figure


def _wrapped(*texts: str) -> str:
    return "\n".join(textwrap.fill(printable(text), 30, max_lines=3) for text in texts if text)


def _draw_graph(axes: Axes, graph: Graph) -> None:
    for mark in graph.marks:
        _draw_mark(axes, graph, mark)
    axes.set(xscale="log" if graph.x.scale.logarithmic else "linear", xlabel=_wrapped(graph.x.title))
    across = dict(ticks(graph.x, 20 if graph.y else 40, stacked=False))
    axes.set_xticks(list(across), across.values())
    axes.set_xlim(graph.x.scale[:2])
    if graph.y:
        axes.set(yscale="log" if graph.y.scale.logarithmic else "linear", ylabel=_wrapped(graph.y.title))
        up = dict(ticks(graph.y))
        axes.set_yticks(list(up), up.values())
        axes.set(ylim=graph.y.scale[:2], title=_wrapped(graph.title, graph.symbol))
    else:
        axes.set(yticks=[], ylim=graph.vertical[1::-1])
        axes.set_ylabel(_wrapped(graph.title, graph.symbol), rotation=0, ha="right", va="center")
        axes.text(1.02, 0.5, _wrapped(graph.remark, *graph.details), transform=axes.transAxes, va="center")
        axes.spines["left"].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_locator(NullLocator())


def _draw_mark(axes: Axes, graph: Graph, mark: Mark) -> None:
    """As on the page, values beyond a scale stop at its end."""
    x = np.clip(mark.x, *graph.x.scale[:2])
    look: style.Look = {"color": mark.colour, "alpha": mark.opacity, "clip_on": False, "in_layout": False}
    if isinstance(mark, Band):
        low, high = (np.clip(edge, *graph.vertical[:2]) for edge in (mark.low, mark.high))
        axes.fill_between(x, low, high, linewidth=0, **look)
        return
    if isinstance(mark, Line):
        look |= {"linewidth": POINTS * mark.width, "linestyle": ":" if mark.dotted else "-"}
    else:
        look |= {"linestyle": "none", "marker": mark.shape, "markersize": POINTS * mark.size}
        look |= {"markerfacecolor": "white" if mark.hollow else mark.colour, "markeredgewidth": 0.6}
    axes.plot(*map(np.ravel, np.broadcast_arrays(x, np.clip(mark.y, *graph.vertical[:2]))), **look)


def _handle(key: Key) -> Artist:
    if key.kind == "band":
        return Patch(color=key.colour, alpha=0.3, linewidth=0)
    if key.kind == "line":
        return Line2D([], [], color=key.colour)
    face = "white" if key.hollow else key.colour
    return Line2D([], [], color=key.colour, linestyle="none", marker=key.shape, markerfacecolor=face)
