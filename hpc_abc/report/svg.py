"""The marks of a graph as SVG, which stretches to any width while lines and dots keep their size.

Only numbers and this package's own colours and shapes go into it.
"""

from itertools import combinations, groupby

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from hpc_abc.report import pairs, style
from hpc_abc.report.blocks import PairsPlot, ScatterPairs
from hpc_abc.report.charts import Band, Dots, Graph, Line

SIDE = 1000  # of the stretched square
PANEL = 0.9  # of a pairs plot, as a share of the step from one to the next
PIXELS, SCATTER_PIXELS = 400, 1200  # along a whole pairs plot
BINS = 20
# Outlines about the origin, by matplotlib's names, in a circle of radius 1.
SHAPES = {
    "o": "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
    "s": "M-.85-.85h1.7v1.7h-1.7z",
    "^": "M0-1.15l1.1 2h-2.2z",
    "v": "M0 1.15l1.1-2h-2.2z",
    "<": "M-1.15 0l2 1.1v-2.2z",
    ">": "M1.15 0l-2 1.1v-2.2z",
    "D": "M0-1.2l1.2 1.2l-1.2 1.2l-1.2-1.2z",
    "P": "M-.3-1h.6v.7h.7v.6h-.7v.7h-.6v-.7h-.7v-.6h.7z",
    "X": "M0-.4l.6-.6l.4 .4l-.6 .6l.6 .6l-.4 .4l-.6-.6l-.6 .6l-.4-.4l.6-.6l-.6-.6l.4-.4z",
}


def _points(graph: Graph, x: ArrayLike, y: ArrayLike) -> list[tuple[float, float]]:
    """As shares of the width and the height, from the top left."""
    across, up = np.broadcast_arrays(graph.x.scale.share(x), graph.vertical.share(y))
    down = 1 - up if graph.y else up
    return list(zip(across.ravel().tolist(), down.ravel().tolist(), strict=True))


def _is_known(point: tuple[float, float]) -> bool:
    return point[0] + point[1] >= 0  # false for NaN


def outline(points: list[tuple[float, float]]) -> str:
    """Path data, with a break at each NaN."""
    runs = (run for is_known, run in groupby(points, _is_known) if is_known)
    return "".join("M" + " ".join(f"{SIDE * x:.0f} {SIDE * y:.0f}" for x, y in run) for run in runs)


def _stretched(path: str) -> str:
    return f'<svg viewBox="0 0 {SIDE} {SIDE}" preserveAspectRatio="none">{path}</svg>'


def _faded(opacity: float) -> str:
    return f' opacity="{opacity:.2g}"' if opacity < 1 else ""


def _line(graph: Graph, line: Line) -> str:
    look = f'stroke="{line.colour}" stroke-width="{line.width:g}"{_faded(line.opacity)}'
    look += ' stroke-dasharray="1 3"' if line.dotted else ""
    return f'<path d="{outline(_points(graph, line.x, line.y))}" {look}/>'


def _band(graph: Graph, band: Band) -> str:
    edges = [*_points(graph, band.x, band.low), *_points(graph, band.x, band.high)[::-1]]
    data = outline(list(filter(_is_known, edges)))
    return f'<path d="{data}" fill="{band.colour}"{_faded(band.opacity)}/>'


def _round_dots(graph: Graph, dots: Dots) -> str:
    """Each is the round cap of a stroke with no length, so one element holds thousands."""
    points = filter(_is_known, _points(graph, dots.x, dots.y))
    data = "".join(f"M{SIDE * x:.0f} {SIDE * y:.0f}h.01" for x, y in points)
    return f'<path d="{data}" stroke="{dots.colour}" stroke-width="{dots.size:g}"{_faded(dots.opacity)}/>'


def _shaped_dots(graph: Graph, dots: Dots) -> str:
    radius = (dots.size - 1) / 2
    shape = f'<path d="{SHAPES[dots.shape]}" transform="scale({radius:g})"/>'
    points = filter(_is_known, _points(graph, dots.x, dots.y))
    placed = "".join(f'<svg x="{100 * x:.1f}%" y="{100 * y:.1f}%">{shape}</svg>' for x, y in points)
    fill = "white" if dots.hollow else dots.colour
    return f'<g fill="{fill}" stroke="{dots.colour}"{_faded(dots.opacity)}>{placed}</g>'


def marks(graph: Graph) -> Markup:
    """The content of an `svg` element. Dots with a shape must not stretch, and lie on top."""
    paths, shaped = [], []
    for mark in graph.marks:
        if isinstance(mark, Line):
            paths.append(_line(graph, mark))
        elif isinstance(mark, Band):
            paths.append(_band(graph, mark))
        elif mark.shape == "o" and not mark.hollow:
            paths.append(_round_dots(graph, mark))
        else:
            shaped.append(_shaped_dots(graph, mark))
    return Markup(_stretched("".join(paths)) + "".join(shaped))


def _steps(cell: float, number: int, heights: np.ndarray) -> str:
    """A histogram on the diagonal, whose `heights` are shares of its panel."""
    left, bottom = cell * number, cell * (number + 1)
    edges = left + cell * PANEL * np.arange(1, len(heights) + 1) / len(heights)
    corners = zip((bottom - cell * PANEL * heights).tolist(), edges.tolist(), strict=True)
    return f"M{left:.0f} {bottom:.0f}" + "".join(f"V{y:.0f}H{x:.0f}" for y, x in corners) + f"V{bottom:.0f}"


def _point(cell: float, shares: list[float], colour: str) -> str:
    """A line on the diagonal, and a dot in each pair."""
    at = [PANEL * share for share in shares]
    lines = "".join(
        f"M{cell * (i + x):.0f} {cell * (i + 1):.0f}v-{cell * PANEL:.0f}" for i, x in enumerate(at)
    )
    places = ((cell * (i + at[i]), cell * (j + 1 - at[j])) for i, j in combinations(range(len(at)), 2))
    dots = "".join(f"M{x:.0f} {y:.0f}h.01" for x, y in places)
    return f'<path d="{lines}" stroke="{colour}"/><path d="{dots}" stroke="{colour}" stroke-width="6"/>'


def _pairs_frame(count: int, address: str, inside: str) -> Markup:
    """The content of a square `svg` element, with equal cells. Each has its panel at the bottom left."""
    cell = SIDE / count
    side, edge = SIDE - cell * (1 - PANEL), f"{cell * PANEL:.0f}"
    image = f'<image y="{SIDE - side:.1f}" width="{side:.1f}" height="{side:.1f}" href="{address}"/>'
    corners = ((cell * column, cell * (row + 1)) for row in range(count) for column in range(row + 1))
    frames = "".join(f"M{x:.0f} {y:.0f}h{edge}v-{edge}h-{edge}z" for x, y in corners)
    return Markup(_stretched(f'{image}<path d="{frames}" stroke="{style.FAINT}"/>{inside}'))


def pairs_marks(plot: PairsPlot) -> Markup:
    count, cell = len(plot.names), SIDE / len(plot.names)
    shares = [scale.share(values) for scale, values in zip(plot.scales, plot.samples.T, strict=True)]
    bars = [_steps(cell, i, pairs.heights(values, BINS)) for i, values in enumerate(shares)]
    grey = "".join(x for i, x in enumerate(bars) if i in plot.grey)
    blue = "".join(x for i, x in enumerate(bars) if i not in plot.grey)
    inside = f'<path d="{grey}" fill="{style.GREY}" opacity=".45"/>'
    inside += f'<path d="{blue}" fill="{style.BLUE}" opacity=".7"/>'
    for point, colour in ((plot.point, style.ORANGE), (plot.truth, pairs.TRUTH)):
        if point is not None:
            inside += _point(
                cell, [float(one.share(x)) for one, x in zip(plot.scales, point, strict=True)], colour
            )
    pitch = min(PIXELS // count // 10 * 10, 140)  # so that a panel's side is whole too
    return _pairs_frame(
        count, pairs.regions_address(pairs.regions(shares, round(PANEL * pitch), pitch)), inside
    )


def scatter_marks(plot: ScatterPairs) -> Markup:
    count, cell = len(plot.names), SIDE / len(plot.names)
    outlines = "".join(
        f'<path d="{_steps(cell, i, heights)}" stroke="{key.colour}"/>'
        for i in range(count)
        for key, heights in zip(plot.keys, pairs.scatter_heights(plot, i), strict=True)
    )
    pitch = min(SCATTER_PIXELS // count // 10 * 10, 280)
    return _pairs_frame(count, pairs.scatter_address(plot, round(PANEL * pitch), pitch), outlines)
