"""What a density is fitted to: the outputs themselves, or a few summaries of them."""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.interface import Target
from hpc_abc.samplers.likelihood import autoregression, screening, series
from hpc_abc.samplers.likelihood.density import Values, heads_per_block
from hpc_abc.samplers.likelihood.linear import fit_linear, left_over
from hpc_abc.samplers.likelihood.outputs import Prepared, prepare
from hpc_abc.samplers.likelihood.reduction import summarise
from hpc_abc.samplers.smc_abc.moments import NO_LAYOUT, narrowed, table_layout

WIDEST = 24  # outputs that a network takes
NEGLIGIBLE = 0.004  # nats for each simulation, which would move a posterior by a tenth of its spread
TESTED = 8_000  # simulations that decide whether the linear model will do
OF_SERIES = "autoregression", "exponential"


class Lesson(NamedTuple):
    """Of the simulations that succeeded."""

    x: np.ndarray  # (n, inputs)
    prepared: Prepared
    family: str  # "linear", "network", or one of OF_SERIES
    summary_variance: float | None  # see `summarise`; None if nothing rests on the summaries alone
    is_whole: bool = False  # its density is that of all the data, so it gives their evidence


def _family(x: np.ndarray, values: Values) -> str:
    rows = slice(None, None, -(-len(x) // TESTED))
    x, values = x[rows], values.rows(rows)
    is_linear = not values.edges.size and left_over(fit_linear(x, values), x, values) < NEGLIGIBLE
    return "linear" if is_linear else "network"


def _direct(x: np.ndarray, outputs: np.ndarray, observed: np.ndarray, varying: int) -> list[Lesson]:
    (count, inputs), width = x.shape, len(observed)
    if width > min(max(WIDEST, 2 * inputs), count / 4):
        return []
    prepared = prepare(x, outputs, observed)
    lesson = Lesson(x, prepared, _family(x, prepared.simulated), None, len(prepared.observed.y) == varying)
    return [lesson] if lesson.family == "linear" or width <= max(WIDEST, inputs) else []


def _of_series(x: np.ndarray, rows: np.ndarray, layout: np.ndarray) -> list[Lesson]:
    """The freest comes last. The last of the rows is of the data."""
    found, inputs = [], x.shape[1]
    if layout.shape[1] == 1 and layout.min() >= 0 and inputs in autoregression.DEGREES:
        found.append(Lesson(x, Prepared.of(autoregression.as_values(rows)), "autoregression", None))
    for memory in series.MEMORIES if len(x) >= series.FEWEST and inputs in series.DEGREES else ():
        values = series.as_values(rows, layout, memory)
        found.append(Lesson(x, Prepared.of(values), "exponential", None))
    return found


def _summarised(
    x: np.ndarray, outputs: np.ndarray, kept: np.ndarray, target: Target, is_last: bool
) -> list[Lesson]:
    observed = target.observed[kept]
    layout = NO_LAYOUT if target.are_features else table_layout(narrowed(target.measured, kept))
    summaries, variance = summarise(x, outputs, observed, layout)
    if not summaries.size:
        return []
    prepared = prepare(x, summaries[:-1], summaries[-1])
    lesson = Lesson(x, prepared, _family(x, prepared.simulated), variance)
    if not is_last or lesson.family == "linear" or len(layout) <= WIDEST:
        return [lesson]
    return [lesson, *_of_series(x, np.vstack([outputs, observed]), layout)]


def lessons(x: np.ndarray, outputs: np.ndarray, target: Target, is_last: bool) -> list[Lesson]:
    """Those that are worth a trial. There is none if no output tells anything of θ."""
    varying = np.ptp(outputs, axis=0) > 0
    kept = varying.copy()
    if not target.are_features:
        kept[varying] = screening.informative(x, outputs[:, varying])
    if not kept.any():
        return []
    outputs = outputs[:, kept]
    direct = [] if target.are_features else _direct(x, outputs, target.observed[kept], varying.sum())
    if direct:
        is_ample = len(x) > 5 * heads_per_block(kept.sum())
        if kept.sum() <= x.shape[1] or (is_ample and (direct[0].family == "linear" or not is_last)):
            return direct
    elif is_last and not target.are_features and kept.sum() <= screening.WIDEST:
        # Too many to learn whole. But a few of them, whole, may tell more than summaries of all.
        few = screening.plainly_informative(x, outputs)
        direct = _direct(x, outputs[:, few], target.observed[kept][few], varying.sum()) if few.any() else []
    return direct + _summarised(x, outputs, kept, target, is_last)
