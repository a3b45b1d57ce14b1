"""Does the model fit each case, does a single value look mistyped, and do the cases share an error?"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis.fit import may_be_mistyped, shared_error
from hpc_abc.analysis.measurements import Measurements, Series
from hpc_abc.analysis.once import once_for_each_result
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior, Result

SEVERAL = 10  # cases; fewer cannot show a shared error


def _median(draws: np.ndarray) -> np.ndarray:
    """Over the first axis. NumPy sorts faster than it finds a median."""
    ordered = np.sort(draws, axis=0)
    return (ordered[(len(draws) - 1) // 2] + ordered[len(draws) // 2]) / 2


class Residuals(NamedTuple):
    """Each is (rows, outputs), like the case's `Series`."""

    fitted: np.ndarray  # the median simulation
    residual: np.ndarray  # observed less fitted, in logs if the noise is
    scaled: np.ndarray  # that over its scale

    @classmethod
    def of(cls, model: Model, posterior: Posterior, series: Series) -> "Residuals":
        if not len(draws := series.succeeded(model.predictions(posterior))):
            return cls(*np.full((3, *series.values.shape), np.nan))
        draws = np.where(np.isfinite(series.values), draws, np.nan)
        fitted, scales = _median(draws), series.scales
        if model.fit_test == "rank":  # the simulator's own scatter may outweigh the noise
            scales = np.hypot(np.nan_to_num(scales), series.transformed(draws).std(axis=0))
        residual = series.transformed(series.values) - series.transformed(fitted)
        return cls(fitted, residual, residual / np.where(scales > 0, scales, np.nan))


@once_for_each_result
def _residuals(result: Result) -> list[Residuals]:
    pairs = zip(result.values(), Measurements.of(result).series, strict=True)
    return [Residuals.of(result.model, *pair) for pair in pairs]


def for_each_case(result: Result, columns: pd.DataFrame) -> pd.DataFrame:
    """The columns, after each case's name and group."""
    names = {result.model.dimension: list(result), "group": [case.group for case in result.cohort.cases]}
    return pd.concat([pd.DataFrame(names), columns], axis=1)


def verdict_on_fit(posterior: Posterior) -> str:
    """`ok`, `misfit`, `suspect value` if one alone is off, `failed` if all draws did, or `unchecked`."""
    fit = posterior.fit
    if fit.misfit:
        return "misfit"
    if np.isnan(fit.p):
        all_failed = len(posterior.simulated) and not posterior.case.succeeded(posterior.simulated).any()
        return "failed" if all_failed else "unchecked"
    return "ok" if fit.wild is None else "suspect value"


def is_misfit(posterior: Posterior) -> bool:
    """Whether its parameters mean little."""
    return verdict_on_fit(posterior) in ("misfit", "failed")


def suspect_value(model: Model, posterior: Posterior) -> str:
    """The label of the value that looks mistyped, or nothing."""
    wild = posterior.fit.wild
    return "" if wild is None else model.labels(model.measurements(posterior.case))[wild]


def stays_wild(model: Model, posterior: Posterior, factors: np.ndarray) -> bool:
    """Whether a value is beyond chance even with each output's noise multiplied by its factor."""
    series = Series.of(model, posterior)
    errors = Residuals.of(model, posterior, series).scaled / np.resize(factors, len(series.outputs))
    sizes = np.abs(errors[np.isfinite(errors)])
    return bool(sizes.size) and may_be_mistyped(sizes, series.dof)


def fit_table(result: Result) -> pd.DataFrame:
    """For each case: fit, p_value, rms_residual (of the logs, if the noise is) and suspect."""
    data, rows = Measurements.of(result), []
    for posterior, series, own in zip(result.values(), data.series, _residuals(result), strict=True):
        errors = own.residual[series.start :]
        errors = errors[np.isfinite(errors)]
        rms = np.sqrt(np.mean(errors**2)) if errors.size else np.nan
        rows.append((verdict_on_fit(posterior), posterior.fit.p, rms, suspect_value(result.model, posterior)))
    return for_each_case(result, pd.DataFrame(rows, columns=["fit", "p_value", "rms_residual", "suspect"]))


def residual_table(result: Result) -> pd.DataFrame:
    """A row for each measured value, with its `Residuals`."""
    data, parts = Measurements.of(result), []
    for name, series, own in zip(result, data.series, _residuals(result), strict=True):
        row, column = np.nonzero(np.isfinite(series.values))
        labels = np.full(len(row), name), np.array(series.outputs)[column], series.places[row]
        parts.append([*labels, *(x[row, column] for x in (series.values, *own))])
    columns = [result.model.dimension, "output", result.model.place, "observed", *Residuals._fields]
    # By position, as the user's axis may have one of our headings.
    values = map(np.concatenate, zip(*parts, strict=True))
    return pd.DataFrame(dict(enumerate(values))).set_axis(columns, axis=1)


def shared_residuals(result: Result) -> pd.DataFrame:
    """At each nominal place of several cases: their median residual, and whether it is `systematic`."""
    data, rows = Measurements.of(result), []
    if len(result) >= SEVERAL:
        residual = data.nearest([own.residual for own in _residuals(result)])
        scaled = data.nearest([own.scaled for own in _residuals(result)])
        common = np.argwhere(np.isfinite(scaled).sum(axis=0) >= SEVERAL)
        for row, column in common:
            have = np.isfinite(scaled[:, row, column])
            errors = scaled[have, row, column]
            medians = np.median(residual[have, row, column]), np.median(errors)
            test = shared_error(errors, data.series[0].dof, len(common))
            rows.append((data.outputs[column], data.places[row], len(errors), *medians, *test))
    columns = [
        "output",
        result.model.place,
        f"{result.model.dimension}s",
        "residual",
        "scaled",
        "p",
        "systematic",
    ]
    return pd.DataFrame(sorted(rows), columns=columns).astype({"systematic": bool})
