"""Numbers and names as a reader wants them."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from hpc_abc.files.tables.export import printable
from hpc_abc.wording import listed

NAMED = 8  # cases, in one sentence


def some_names(names: Iterable[str]) -> str:
    return listed(map(printable, names), NAMED)


def number(value: float, digits: int = 3) -> str:
    """To so many significant digits, with an exponent only for the very large and the very small."""
    if math.isnan(value):
        return "–"
    if 10**digits - 1 < abs(value) < 1e12:
        text = f"{value:,.0f}"
    elif 1e-6 <= abs(value) < 1e12:
        text = np.format_float_positional(value, digits, fractional=False, trim="-")
    else:
        text = f"{value + 0.0:.{digits}g}".replace("e-0", "e-")
    return text.replace("-", "−")


def interval(value: float, low: float, high: float, write: Callable[[float], str] = number) -> str:
    return write(value) + (f" ({write(low)} to {write(high)})" if math.isfinite(high - low) else "")


def apart(values: np.ndarray) -> list[str]:
    """To two significant digits, or to as many as show their spread."""
    spread, size = np.ptp(values), np.abs(values).max()
    digits = int(np.clip(np.log10(size / spread) + 2, 2, 12)) if spread > 0 else 3
    return [number(value, digits) for value in values]


def signed(value: float) -> str:
    return f"+{number(value, 2)}" if value > 0 else number(value, 2)


def hundredths(value: float) -> str:
    return f"{value:.2f}"


def cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return number(float(value))
    return "–" if value is None or value is pd.NA else printable(str(value))
