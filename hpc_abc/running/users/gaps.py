"""Gives a simulation the missing values of the data, so that a summary of each rests on as many values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.errors import SimulationError

ALIKE = 300  # results of one shape, before that is taken to be the only one


class Gaps(NamedTuple):
    """Of an array or a table."""

    missing: np.ndarray
    masked: bool = False  # the data mark them with a mask, and not with NaN


def _is_ragged(data: Any) -> bool:
    """Whether it is a list or tuple of parts that make no one array."""
    try:
        return isinstance(data, list | tuple) and np.asarray(data, float).ndim == 0
    except (TypeError, ValueError):
        return True


def gaps_of(data: Any) -> Any:
    """`Gaps`, or those of each column or part of the data. None if no value is missing."""
    if isinstance(data, Mapping) or hasattr(data, "columns") or _is_named_series(data):
        parts = {key: gaps_of(data[key]) for key in list(data.keys())}
        return _Parts({key: gaps for key, gaps in parts.items() if gaps}, tuple(parts)).or_none()
    if _is_ragged(data):
        parts = {place: gaps_of(part) for place, part in enumerate(data)}
        return _Parts({place: gaps for place, gaps in parts.items() if gaps}, ()).or_none()
    try:
        missing = np.isnan(np.ma.array(data, float).filled(np.nan))
    except (TypeError, ValueError):  # text, dates and the user's own objects
        return None
    return Gaps(missing, np.ma.is_masked(data)) if missing.any() else None


def _is_named_series(data: Any) -> bool:
    return hasattr(data, "iloc") and data.index.is_unique and all(isinstance(x, str) for x in data.index)


class _Parts(NamedTuple):
    gaps: dict[Any, Any]
    columns: tuple[Any, ...]  # their order, for a result that has no labels

    def or_none(self) -> "_Parts | None":
        return self if self.gaps else None


def with_gaps(result: Any, gaps: Any) -> Any:
    """A copy of the result, of the same kind, that lacks what the data lack."""
    if isinstance(gaps, Gaps):
        return _array_with_gaps(result, gaps)
    if gaps.columns and not hasattr(result, "keys"):
        table = np.array(result, float)
        for key, part in gaps.gaps.items():
            place = gaps.columns.index(key)
            table[..., place] = with_gaps(table[..., place], part)
        return table
    copy = result.copy() if hasattr(result, "keys") else list(result)
    for key, part in gaps.gaps.items():
        copy[key] = with_gaps(result[key], part)
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(copy)
    return copy


def _array_with_gaps(result: Any, gaps: Gaps) -> Any:
    if np.shape(result) != gaps.missing.shape:
        raise SimulationError(
            f"the simulator returned the shape {np.shape(result)}, but the data, whose gaps it is to be "
            f"given, have {gaps.missing.shape}. Return that shape, or take the missing values out of the data"
        )
    if gaps.masked:
        return np.ma.array(result, mask=gaps.missing)
    if hasattr(result, "iloc"):
        return result.mask(gaps.missing)
    return np.where(gaps.missing, np.nan, result)[()]


def has_failed(result: Any, gaps: Any) -> bool:
    """Whether an array has NaN or infinity where the data have a value. A summary might hide that."""
    if not isinstance(result, float | np.ndarray) or np.result_type(result).kind != "f":
        return False
    finite = np.isfinite(result)
    if gaps and not finite.all() and np.ndim(result):
        finite = finite | np.isnan(np.ma.filled(with_gaps(np.zeros(np.shape(result)), gaps), np.nan))
    return not finite.all()


def shape_of(data: Any) -> tuple[int, ...]:
    """Empty unless the data are one array or table."""
    return () if _is_ragged(data) else np.shape(data)


class ShapeCheck:
    """Refuses results that always have more or fewer values than the data, which a summary would hide.

    The mean of 100 values scatters less than that of 4. A length that varies, as of events, is sound.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.is_sound = shape, not shape
        self.seen: list[tuple[int, ...]] = []

    def __call__(self, result: Any) -> None:
        if self.is_sound:
            return
        self.seen.append(shape := shape_of(result))
        is_comparable = len(shape) == len(self.shape) and 0 not in shape
        self.is_sound = not is_comparable or shape == self.shape or shape != self.seen[0]
        if not self.is_sound and len(self.seen) >= ALIKE:
            raise SimulationError(
                f"the simulator always returns the shape {shape}, but the data have {self.shape}, so their "
                "summaries would differ in precision. Return the data's shape, which `conditions` can give "
                "for each data set. If this is as meant, summarise inside the simulator and pass the "
                "data's summary as `observed`"
            )
