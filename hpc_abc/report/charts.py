"""A chart as data. The page lays it out at any width with its labels as text, and `drawing` exports it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpc_abc.report.style import BLUE, GREY, round_values, tick_label

MOST_TICKS = 7
LINE = 2.5  # the height that a label needs, in widths of a character


class Scale(NamedTuple):
    low: float
    high: float
    logarithmic: bool = False

    @classmethod
    def around(cls, values: np.ndarray, logarithmic: bool = False) -> "Scale":
        """One that holds all the finite values, with a margin."""
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.ones(1)
        if logarithmic:
            low, high, _ = cls.around(np.log([values.min(), values.max()]))
            return cls(np.exp(low), np.exp(high), True)
        low, high = values.min(), values.max()
        margin = 0.05 * ((high - low) or abs(high) or 1)
        return cls(low - margin, high + margin)

    def share(self, values: ArrayLike) -> np.ndarray:
        """0 at the low end and 1 at the high end. Values beyond them stop there."""
        inside = np.minimum(np.maximum(values, self.low), self.high)  # np.clip takes three times as long
        if self.logarithmic:
            return np.log(inside / self.low) / np.log(self.high / self.low)
        return (inside - self.low) / (self.high - self.low)


class Axis(NamedTuple):
    scale: Scale
    title: str = ""
    write_fn: Callable[[float], str] | None = tick_label  # of a tick; None for no ticks


class Line(NamedTuple):
    """It breaks at NaN."""

    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    width: float = 1.5  # px
    opacity: float = 1
    dotted: bool = False


class Band(NamedTuple):
    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    colour: str = BLUE
    opacity: float = 0.2


class Dots(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    size: float = 7  # px
    opacity: float = 1
    shape: str = "o"  # one of matplotlib's markers in `svg.SHAPES`
    hollow: bool = False


Mark = Line | Band | Dots


class Graph(NamedTuple):
    """With no `y` it is a strip: a row of lanes, numbered from 0 at the top, between its title and remark."""

    title: str
    x: Axis
    y: Axis | None
    marks: Sequence[Mark]
    symbol: str = ""  # a short name or a unit, after the title
    lanes: int = 1
    remark: str = ""
    details: Sequence[str] = ()  # below the remark
    flagged: bool = False  # the remark stands out

    @property
    def vertical(self) -> Scale:
        return self.y.scale if self.y else Scale(-0.7, self.lanes - 0.3)


class Key(NamedTuple):
    """An entry of a legend."""

    label: str
    colour: str
    kind: Literal["dot", "line", "band"] = "dot"
    shape: str = "o"
    hollow: bool = False


@lru_cache(1024)
def ticks(axis: Axis, room: int = 18, stacked: bool = True) -> list[tuple[float, str]]:
    """Places and labels: as many as fit in `room` characters. `stacked` ones each take a line's height."""
    if axis.write_fn is None:
        return []
    for most in range(MOST_TICKS, 0, -1):
        values = round_values(*axis.scale, most=most)
        labels = list(map(axis.write_fn, values))
        needed = LINE if stacked else max(map(len, labels), default=0) + 0.5
        if room * np.diff(axis.scale.share(values)).min(initial=1) > needed:
            break
    return list(zip(values.tolist(), labels, strict=True))


def inner_ticks(scale: Scale, count: int) -> list[tuple[float, str]]:
    """For one of so many panels in a row, whose upright labels must keep clear of their neighbours'."""
    inset = 2 * count  # per cent
    space_fn = np.geomspace if scale.logarithmic else np.linspace
    low, high = space_fn(scale.low, scale.high, 101)[[inset, 100 - inset]]
    return ticks(Axis(Scale(low, high, scale.logarithmic)), max(36 // count - 1, 3))


def rule(x: float, lanes: int) -> Line:
    """Across a strip, where there would be no effect."""
    return Line([x, x], [-1, lanes], GREY, 1, dotted=True)


def span(ends: ArrayLike, colour: str, opacity: float) -> Band:
    """Behind a strip of one lane."""
    return Band(ends, -0.5, 0.5, colour, opacity)


def estimate(
    scale: Scale, lane: float, ends: ArrayLike, colour: str, shape: str = "o", hollow: bool = False
) -> list[Mark]:
    """A value with its low and high end. An arrow shows where the interval runs on, beyond the scale."""
    value, low, high = np.asarray(ends, float)
    marks: list[Mark] = [Line([low, high], lane, colour, 2)]
    if low < scale.low:
        marks.append(Dots(low, lane, colour, 6, shape="<"))
    if high > scale.high:
        marks.append(Dots(high, lane, colour, 6, shape=">"))
    return [*marks, Dots(value, lane, colour, 9, shape=shape, hollow=hollow)]


def dot_size(crowd: int) -> float:
    """Smaller where about so many share one place."""
    return round(float(np.clip(13 / max(crowd, 1) ** 0.3, 2.5, 7)), 1)


def joined(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Many curves as one line, with a break after each."""
    x, y = (np.hstack([np.append(part, np.nan) for part in parts]) for parts in zip(*curves, strict=True))
    return x, y
