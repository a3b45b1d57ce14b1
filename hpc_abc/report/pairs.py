"""The pairs plot of a posterior: each parameter on the diagonal, and each pair below it."""

import base64
import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image, ImageDraw

from hpc_abc.report.blocks import ScatterPairs
from hpc_abc.report.panels import Panel, Scale, add_paths, add_points, label_x, label_y, sheet
from hpc_abc.report.style import BLUE, COLOURS, FAINT, GREY, ORANGE, WIDTH, label

MARGIN = 0.68  # inches, for the ticks and names at the left and the bottom
GAP = 0.14  # between panels, as a share of their side
PIXELS = 100  # an inch
BINS = 30  # an inch
SCATTER_BINS = 22  # so that bins end where the 5% margins of a scale do
MAX_POINTS = 600  # of one set
MASSES = (0.9, 0.5)
TRUTH = COLOURS[2]
_SHADES = np.array([(0, 114, 178, 0), (0, 114, 178, 70), (0, 114, 178, 175)], np.uint8)
CAPTION = (
    "The diagonal shows each parameter alone. Below it, the dark and light regions hold 50% and 90% of the "
    "posterior of each pair."
)


def _kernels(shares: np.ndarray, pixels: int) -> np.ndarray:
    """(pixels, pixels): a Gaussian around each pixel, reflected at the edges so that they do not fade."""
    # Scott's width, or less where the draws form separate modes, which it would merge.
    deciles = np.sort(shares)[(np.linspace(0.05, 0.95, 10) * len(shares)).astype(int)]
    step = np.sort(np.diff(deciles))[4]
    width = max(min(shares.std(), 5 * step) * len(shares) ** (-1 / 6) * pixels, 0.7)
    bell = np.exp(-0.5 * np.minimum((np.arange(2 * pixels) / width) ** 2, 60)).astype(np.float32)
    i, j = np.ogrid[:pixels, :pixels]
    return bell[abs(i - j)] + bell[i + j + 1] + bell[2 * pixels - 1 - i - j]


def density_regions(density: np.ndarray) -> np.ndarray:
    """For each pixel, how many of the highest-density regions of MASSES hold it."""
    descending = np.sort(density, axis=None)[::-1]
    levels = descending[np.searchsorted(descending.cumsum() / descending.sum(), MASSES)]
    return np.searchsorted(levels, density, side="right")


def regions(shares: Sequence[np.ndarray], side: int, pitch: float) -> np.ndarray:
    """`density_regions` of all pairs as one image, from the bottom left. A panel's `side` is in pixels."""
    count = len(shares)
    image = np.zeros((round(pitch * (count - 1)) + side,) * 2, np.uint8)
    kernels = [_kernels(values, side) for values in shares]
    pixels = [np.minimum(values * side, side - 1).astype(int) for values in shares]
    for column, row in combinations(range(count), 2):
        counts = np.bincount(pixels[row] * side + pixels[column], minlength=side**2).astype(np.float32)
        density = kernels[row] @ counts.reshape(side, side) @ kernels[column]
        x, y = round(pitch * column), round(pitch * (count - 1 - row))
        image[y : y + side, x : x + side] = density_regions(density)
    return image


def _address(picture: Image.Image) -> str:
    picture.save(stream := io.BytesIO(), "png")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


def regions_address(image: np.ndarray) -> str:
    """Of a PNG file of `regions`."""
    picture = Image.fromarray(image[::-1])
    picture.putpalette(_SHADES.tobytes(), "RGBA")
    return _address(picture)


def _clouds(plot: ScatterPairs) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each set's colour, and for each variable the places of the points that are drawn, from 0 to 1."""
    for key, points in zip(plot.keys, plot.points, strict=True):
        shown = points[:: -(-len(points) // MAX_POINTS)]
        yield key.colour, [scale.share(values) for scale, values in zip(plot.scales, shown.T, strict=False)]


def scatter_address(plot: ScatterPairs, side: int, pitch: int) -> str:
    """Of a PNG file of the points, laid out as `regions` are."""
    count, radius = len(plot.names), side / 90 + 0.7
    picture = Image.new("RGB", (pitch * (count - 1) + side,) * 2, "white")
    pen = ImageDraw.Draw(picture, "RGBA")
    for colour, shares in _clouds(plot):
        for column, row in combinations(range(count), 2):
            places = np.c_[pitch * column + side * shares[column], pitch * row + side * (1 - shares[row])]
            for x, y in places[np.isfinite(places).all(axis=1)].tolist():
                pen.ellipse((x - radius, y - radius, x + radius, y + radius), f"{colour}99")
    return _address(picture.quantize(32))


def scatter_heights(plot: ScatterPairs, variable: int) -> np.ndarray:
    """(sets, bins), from 0 to 1: each set's share in each bin."""
    columns = (points[np.isfinite(points[:, variable]), variable] for points in plot.points)
    shares = [np.histogram(plot.scales[variable].share(x), SCATTER_BINS, (0, 1))[0] / len(x) for x in columns]
    return np.array(shares) / (1.1 * np.max(shares))


def heights(shares: np.ndarray, bins: int) -> np.ndarray:
    """Of a histogram's bars, from 0 to 1."""
    counts = np.bincount(np.minimum(shares * bins, bins - 1).astype(int), minlength=bins)
    return counts / max(1.1 * counts.max(), 3 * counts.mean())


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
        axes.imshow(_SHADES[image], origin="lower", extent=(low, high, low, high), interpolation="none")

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
    for colour, shares in _clouds(plot):
        panels = (
            (pairs.panel(i, j)._replace(x=unit, y=unit), i, j) for i, j in combinations(range(count), 2)
        )
        add_points(axes, [panel.place(shares[i], shares[j]) for panel, i, j in panels], color=colour, **dot)
    handles = [Line2D([], [], color=key.colour, marker="o", linestyle="none") for key in plot.keys]
    axes.legend(handles, [label(key.label) for key in plot.keys], loc="upper right")
    return figure
