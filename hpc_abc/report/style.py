"""How every figure looks, and its way to SVG or PDF."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, Locator, LogFormatter, LogLocator, MaxNLocator, NullLocator

from hpc_abc.files.tables.export import printable

WIDTH = 7.2  # inches: the text's width on A4 and on Letter
# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers do the same in grey print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a51a3", "#8c6d31")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
BLUE, ORANGE = COLOURS[:2]
INK, GREY, FAINT = "#1f2933", "#7b8794", "#d9dee3"
LONGEST_NAME = 60  # characters
CHARACTERS = 15  # in an inch
LEGEND_WIDTH, LEGEND_LINE = 36, 0.17  # characters in a line, which a phone has room for; and its inches
Look = dict[str, Any]  # matplotlib's keyword arguments

_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # the two are about equally wide
    "font.size": 8,
    "text.parse_math": False,  # a name may hold dollar signs
    "text.color": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, so a browser draws any script
    "svg.hashsalt": "hpc_abc",  # the same store gives the same page
    "pdf.fonttype": 42,
} | {
    f"{axis}tick.{key}": value
    for axis in "xy"
    for key, value in {"labelsize": 7, "color": GREY, "labelcolor": INK, "major.width": 0.6}.items()
}
_UNDATED = {"svg": dict.fromkeys(("Creator", "Date", "Format", "Type")), "pdf": {"CreationDate": None}}


@contextmanager
def styled() -> Iterator[None]:
    """Figures are drawn and saved inside this, whatever the user's own matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def subplots(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure as wide as the page, and its axes (rows, columns)."""
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def jitter(count: int) -> np.ndarray:
    """Offsets within ±0.25 that spread points evenly, the first of them 0."""
    return ((np.arange(count) * 0.618034 + 0.5) % 1 - 0.5) / 2


def label(name: str, width: int = LONGEST_NAME) -> str:
    """A user's name, fit for a figure: no controls, and shortened in the middle."""
    name, half = printable(name), (width - 1) // 2
    return name if len(name) <= width else f"{name[:half]}…{name[-half:]}"


def labels(names: Sequence[str], width: int = LONGEST_NAME) -> list[str]:
    """Of names that stand side by side. They stay whole if two would look the same."""
    short = [label(name, width) for name in names]
    return short if len(set(short)) == len(set(names)) else list(map(printable, names))


def legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Above the panels, in as many columns as fit. The figure grows to make room."""
    texts = [textwrap.fill(text, LEGEND_WIDTH) for text in labels(names, 3 * LEGEND_WIDTH)]
    longest = max(len(line) for text in texts for line in text.split("\n"))
    columns = min(len(texts), int(CHARACTERS * figure.get_figwidth()) // (longest + 8))  # with its handle
    figure.legend(handles, texts, loc="outside upper left", ncols=columns)
    lines = sum(text.count("\n") + 1 for text in texts)
    figure.set_figheight(figure.get_figheight() + LEGEND_LINE * math.ceil(lines / columns))


def tick_label(value: float, _position: int | None = None) -> str:
    if 1e4 <= abs(value) < 1e9:
        return f"{value:,.0f}" if value % 1000 else f"{value / 1000:,.0f}k"
    return f"{value:.6g}".replace("e-0", "e-").replace("-", "−")


def round_values(low: float, high: float, logarithmic: bool, most: int) -> np.ndarray:
    """Up to `most` places for ticks."""
    locators: list[Locator] = [LogLocator(subs=subs, numticks=99) for subs in ((1, 2, 5), (1, 3), (1,))]
    if not logarithmic or high < 8 * low:
        locators = [MaxNLocator(most, steps=[1, 2, 5, 10])]
    for locator in locators:
        ticks = np.asarray(locator.tick_values(low, high))
        ticks = ticks[(ticks >= low - 1e-9 * abs(low)) & (ticks <= high + 1e-9 * abs(high))]
        if len(ticks) <= most:
            break
    return ticks[:: max(1, math.ceil(len(ticks) / most))]


def label_log_axes(figure: Figure) -> None:
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            # matplotlib's own labels for these need mathtext.
            if axis.get_scale() == "log" and isinstance(axis.get_major_formatter(), LogFormatter):
                low, high = sorted(axis.get_view_interval())
                axis.set_ticks(round_values(low, high, logarithmic=True, most=6))
                axis.set_major_formatter(FuncFormatter(tick_label))
                axis.set_minor_locator(NullLocator())


def save(figure: Figure, format: str) -> bytes:
    label_log_axes(figure)
    stream = io.BytesIO()
    figure.savefig(stream, format=format, metadata=_UNDATED[format], transparent=True, dpi=200)
    return stream.getvalue()
