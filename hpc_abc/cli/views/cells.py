"""Numbers for a terminal: short, and in characters that a program can read back."""

import math
from collections.abc import Callable

import pandas as pd


def short(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if 10**digits - 1 < abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"


def span(low: float, high: float) -> str:
    digits = _digits(low, high)
    return f"{short(low, digits)} to {short(high, digits)}" if low <= high else ""


def _digits(low: float, high: float) -> int:
    """Three, or as many as tell a narrow interval's ends apart."""
    if not 0 < high - low < math.inf:
        return 3
    return min(max(3, int(math.log10(max(abs(low), abs(high)) / (high - low))) + 3), 12)


def within(value: float, low: float, high: float) -> str:
    """To the digits of its interval."""
    return short(value, _digits(low, high))


def estimate(value: float, low: float, high: float) -> str:
    return f"{within(value, low, high)} ({span(low, high)})" if low <= high else short(value)


def probability(value: float) -> str:
    """It is never rounded to certainty."""
    text = short(value, 2)
    return ">0.99" if text == "1" else text


def share(value: float, low: float, high: float) -> str:
    return "" if math.isnan(value) else f"{value:.2f} ({low:.2f}-{high:.2f})"


def with_intervals(table: pd.DataFrame, name: str, write_fn: Callable[..., str] = estimate) -> list[str]:
    """The columns `name`, `name_low` and `name_high` as one."""
    return list(map(write_fn, table[name], table[f"{name}_low"], table[f"{name}_high"]))
