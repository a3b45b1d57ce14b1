"""Values that were copied, not measured: they agree more exactly than noise and rounding allow.

Throughout, NaN is missing, and `noise` is the relative error of each column. Only positive values count,
as zeros agree of themselves.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.analysis.measurements import Measurements
from hpc_abc.files.tables.export import printable
from hpc_abc.problem.repeats import least
from hpc_abc.problem.result import Result
from hpc_abc.wording import listed

LEVEL = 0.01  # of a false alarm, for all the pairs that one function tries
NAMED = 12  # cases, for one copy
FEWEST = 3  # values that a copy must agree on
QUIETER = 0.5  # a laboratory's noise may be this much of the stated one, which makes ties likelier
ON_GRID = 0.1  # steps that a value may lie off a grid, for having been rounded afterwards
DIGITS = 12  # of a value, beyond which lie only the errors of floats
NEAR = 2.5  # rounding steps: two to either side of a tie


class CopiedColumn(NamedTuple):
    first: int
    second: int
    cases: np.ndarray  # the indices of those in which the two are equal


def unsearched(data: Measurements) -> str:
    """Why copies cannot be looked for, or nothing."""
    if np.isnan(data.series[0].scales).all():
        return "with no noise model, values may agree of themselves"
    return data.incomparable


def copies(result: Result) -> list[str]:
    """Each copy in a clause, as in "size at 120 s equals size at 20 s in V1, V2 and V3"."""
    data, label = Measurements.of(result), result.model.label
    if not result.is_named or unsearched(data):
        return []
    # One of the repeats stands for all, as their mean would hide how they were rounded.
    values = data.nearest([own.values for own in data.series], least)
    start, names = data.series[0].start, np.array(list(map(printable, result)))
    # The starting values may come from another instrument, with its own rounding.
    parts = [part for part in np.hsplit(values, [start]) if part.size]
    steps = np.hstack([rounding_steps(part.mT).mT for part in parts])
    # The least relative noise of any case, as that makes ties likeliest.
    scales = data.nearest([own.scales for own in data.series])
    if data.series[0].log_floor is None:
        scales /= np.where(values > 0, values, np.nan)
    noise = np.nan_to_num(np.fmin.reduce(scales))
    noise[:start] = noise[start]
    labels = [label(output, place) for place in data.places for output in data.outputs]
    columns = [
        f"{labels[second]} equals {labels[first]} in {listed(names[cases], NAMED)}"
        for first, second, cases in copied_columns(_flat(values), _flat(steps), noise.ravel())
    ]
    # Several tests of one sample rightly share their starting values, so rows are compared without.
    return [*columns, *_between_rows(data, names, values[:, start:], steps[:, start:], noise[start:])]


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


def _between_rows(
    data: Measurements, names: np.ndarray, values: np.ndarray, steps: np.ndarray, noise: np.ndarray
) -> Iterator[str]:
    """Whole cases, then among the others one output's series, and one place's row."""
    values = np.stack([without_limits(column) for column in np.moveaxis(values, -1, 0)], axis=-1)
    for cases in list(copied_rows(_flat(values), _flat(steps), noise.ravel())):
        yield f"{listed(names[cases], NAMED)} have the same measurements"
        values[cases[1:]] = np.nan
    for i, output in enumerate(data.outputs):
        for cases in copied_rows(values[..., i], steps[..., i], noise[:, i]):
            yield f"{listed(names[cases], NAMED)} have the same {output} at every {data.model.place}"
    case, row = np.nonzero(np.isfinite(values).any(axis=-1))
    places = data.places[-values.shape[1] :]
    # Two rows picked at random differ as cases and places do, which is by more than the noise.
    scatter = np.maximum(noise[0], np.ma.log(values[case, row]).std(axis=0).filled(0))
    for same in copied_rows(values[case, row], steps[case, row], scatter):
        labels = (data.model.label(names[case[i]], places[row[i]]) for i in same)
        yield f"{listed(labels, NAMED)} have the same row"


def rounding_steps(series: np.ndarray) -> np.ndarray:
    """For each value of the series (..., values), the coarsest step that it may have been rounded to.

    That is a step which divides all of its series, such as 0.5, or the last of the most digits that any has.
    """
    have = series > 0
    texts = [f"{value:.{DIGITS - 1}e}".replace(".", "").split("e") for value in series[have].tolist()]
    whole, exponents, digits = np.zeros(series.shape, object), *np.zeros((2, *series.shape), int)
    whole[have] = [int(figures) for figures, _ in texts]  # Python's integers, which cannot overflow
    exponents[have] = [int(exponent) for _, exponent in texts]
    digits[have] = [len(figures.rstrip("0")) for figures, _ in texts]
    lowest = exponents.min(axis=-1, keepdims=True)
    multiples = whole * 10 ** (exponents - lowest).astype(object)
    divisor = np.gcd.reduce(multiples, axis=-1, keepdims=True) / 10 ** (DIGITS - 1 - lowest).astype(object)
    last_places = 10.0 ** (exponents + 1 - digits.max(axis=-1, keepdims=True))
    return np.where(have, np.maximum(divisor.astype(float), last_places), np.nan)


def without_limits(values: np.ndarray) -> np.ndarray:
    """Values of one kind, with 0 for the least or the greatest if it recurs, like a detection limit."""
    distinct, counts = np.unique(values[values > 0], return_counts=True)
    limits = [distinct[end] for end in (0, -1) if len(distinct) and counts[end] >= FEWEST]
    return np.where(np.isin(values, limits), 0, values)


def copied_columns(values: np.ndarray, steps: np.ndarray, noise: np.ndarray) -> list[CopiedColumn]:
    """The pairs of columns of values (cases, columns) that are copies, in all the cases or only in some."""
    columns = np.flatnonzero((values > 0).sum(axis=0) >= FEWEST)
    positive = np.where(values > 0, values, np.nan)
    found = []
    for place, first in enumerate(columns):
        later = columns[place + 1 :]
        equal = positive[:, later] == positive[:, [first]]
        for second in later[equal.sum(axis=0) >= FEWEST]:
            pair = [first, second]
            p = _ties_p(positive[:, pair], steps[:, pair].max(axis=1), noise[pair].min())
            if p * comb(len(columns), 2) < LEVEL:
                cases = np.flatnonzero(positive[:, first] == positive[:, second])
                found.append(CopiedColumn(int(first), int(second), cases))
    return found


def _ties_p(pairs: np.ndarray, steps: np.ndarray, noise: float) -> float:
    """How often, of the pairs (cases, 2) that are nearly equal, as many would be exactly so.

    Cases in which the two lie far apart play no part, so they cannot hide a copy in the others. Each pair of
    values counts once, so neither can a detection limit that many cases report pass for a copy.
    """
    complete = np.isfinite(pairs).all(axis=1)
    steps = np.maximum(steps[complete], _hidden_step(pairs))
    pairs, kept = np.unique(pairs[complete], axis=0, return_index=True)
    steps, gaps = steps[kept], np.abs(pairs[:, 0] - pairs[:, 1])
    if (ties := int((gaps == 0).sum())) < FEWEST:
        return 1.0
    spread = _spread_of_gap(pairs[:, 0], noise)
    window = np.maximum(NEAR * steps, spread)
    chances = _within(steps / 2, spread) / _within(window, spread)
    near = gaps <= window
    # This binomial's tail bounds that of trials with unequal chances (Hoeffding 1956).
    return float(special.bdtrc(ties - 1, near.sum(), chances[near].mean()))


def copied_rows(values: np.ndarray, steps: np.ndarray, noise: np.ndarray) -> Iterator[list[int]]:
    """Each set of rows of values (rows, columns) that are the same, in too many digits for chance."""
    alike = defaultdict(list)
    positive = np.where(values > 0, values, 0)
    for row in np.flatnonzero(np.count_nonzero(positive, axis=1) >= FEWEST).tolist():
        alike[positive[row].tobytes()].append(row)
    hidden, pairs = np.array([_hidden_step(column) for column in values.T]), comb(len(values), 2)
    for rows in (rows for rows in alike.values() if len(rows) > 1):
        have = values[rows[0]] > 0
        step = np.maximum(steps[rows].max(axis=0), hidden)[have]
        # The likeliest way to agree: the rows' true values are the same.
        chance = _within(step / 2, _spread_of_gap(values[rows[0], have], noise[have])).prod()
        if chance * pairs < LEVEL:
            yield rows


def _hidden_step(values: np.ndarray) -> float:
    """The step of a grid that the digits do not show, as when whole counts were divided by an area, or 0."""
    gaps = np.diff(np.unique(values[values > 0]))
    if len(gaps) < 2:
        return 0.0
    multiples = gaps / gaps.min()
    return float(gaps.min()) if np.abs(multiples - multiples.round()).max() < ON_GRID else 0.0


def _spread_of_gap(values: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """The standard deviation of the difference between two measurements of these values."""
    return np.sqrt(2) * QUIETER * noise * values


def _within(reach: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return special.erf(reach / (spread * np.sqrt(2)))
