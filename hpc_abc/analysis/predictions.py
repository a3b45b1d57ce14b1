"""Predictive bands and energy scores of one store or several (Dutta et al. 2022, Fig 7 and Table 4)."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from hpc_abc.analysis.measurements import Series
from hpc_abc.analysis.scores import energy_score, predictive_band
from hpc_abc.errors import InputError
from hpc_abc.problem.batch import generator
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.wording import counted, listed

MEANING = "The distance of the predictions from the data, in each output's unit. Lower is better."
MAX_SCORED = 2_000  # draws; the energy score compares every pair


def replicates(model: Model, posterior: Posterior, series: Series, noise_free: bool = False) -> np.ndarray:
    """(draws, rows after the start, outputs): the simulations that did not fail, with noise."""
    draws, noise = posterior.simulated, model.noise(posterior.case)
    if model.has_noise and noise and len(draws) and not noise_free:
        noise = noise.given(posterior.samples[: len(draws)], posterior.observed.shape)
        rng = generator(model.settings.seed, posterior.case.name, "noise")
        draws = posterior.predictive if len(posterior.predictive) else noise.measure(draws, rng)
    return series.succeeded(draws)[:, series.start - len(series.values) :]


def finite_band(draws: np.ndarray) -> np.ndarray:
    """(low median high, rows, outputs); NaN if there are no draws."""
    with np.errstate(invalid="ignore"):
        return predictive_band(draws) if len(draws) else np.full((3, *draws.shape[1:]), np.nan)


def _cases(
    results: Mapping[str, Result], noise_free: bool
) -> Iterator[tuple[dict[str, str], Series, np.ndarray]]:
    """The labels of each case's rows, its data after the start, and its replicates."""
    if len({result.model.name for result in results.values()}) > 1:
        raise InputError("these stores are of different kinds of model. Score each on its own")
    for store, result in results.items():
        if not any(len(posterior.simulated) for posterior in result.values()):
            raise InputError(f"{store} holds no fresh simulations to score")
        for name, posterior in result.items():
            own = Series.of(result.model, posterior)
            later = own._replace(places=own.places[own.start :], values=own.values[own.start :])
            labels = {"store": store, result.model.dimension: name}
            yield labels, later, replicates(result.model, posterior, own, noise_free)


def _labelled(table: pd.DataFrame, results: Mapping[str, Result]) -> pd.DataFrame:
    marks = {store: "yes" if result.synthetic else "no" for store, result in results.items()}
    return table.assign(synthetic=table["store"].map(marks)) if "yes" in marks.values() else table


def score_table(results: Mapping[str, Result], noise_free: bool = False) -> pd.DataFrame:
    """For each store and case, each output's energy score over the case's rows. Lower is better."""
    rows = []
    for labels, series, draws in _cases(results, noise_free):
        scores = np.full(len(series.outputs), np.nan)
        if len(draws) > 1:
            scores = energy_score(draws[:: math.ceil(len(draws) / MAX_SCORED)], series.values)
        rows.append(labels | dict(zip(series.outputs, scores, strict=True)))
    table = pd.DataFrame(rows)
    if table.iloc[:, -1].isna().all():  # a last output that nobody measured
        table = table.iloc[:, :-1]
    return _labelled(table, results)


def score_findings(scores: pd.DataFrame, noun: str) -> Iterator[str]:
    """What the scores are, and which of several stores is best most often for each output."""
    yield f"Energy scores. {MEANING}"
    stores, cases = scores.iloc[:, 0], scores.iloc[:, 1]
    for output, values in scores.select_dtypes("number").items() if stores.nunique() > 1 else ():
        shared = values.set_axis(pd.MultiIndex.from_arrays([cases, stores])).unstack().dropna()
        wins = shared.rank(axis=1).eq(1).sum()  # a tie is nobody's
        if wins.any():
            counts = listed(f"{store} in {count}" for store, count in wins.items())
            yield f"{output}, of {counted(len(shared), noun)} in every store: the lowest is {counts}."


def band_table(results: Mapping[str, Result], noise_free: bool = False) -> pd.DataFrame:
    """A row for each measured value, with the predictive median and 95% band."""
    place, tables = next(iter(results.values())).model.place, []
    for labels, series, draws in _cases(results, noise_free):
        column, row = np.nonzero(np.isfinite(series.values.T))
        values = {"output": np.array(series.outputs)[column], place: series.places[row]}
        values["observed"] = series.values[row, column]
        values |= zip(("low", "median", "high"), finite_band(draws)[:, row, column], strict=True)
        tables.append(pd.DataFrame({**labels, **values}))
    return _labelled(pd.concat(tables, ignore_index=True), results)
