"""Predictive bands and energy scores of one store or several (Dutta et al. 2022, Fig 7 and Table 4)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis.scores import energy_score, predictive_band
from hpc_abc.files.stores.study import Study
from hpc_abc.models.platelet.donors import MEASURED, Donor

MAX_SCORED = 2_000  # draws; the energy score compares every pair


class Prediction(NamedTuple):
    store: str
    donor: Donor
    draws: np.ndarray  # (draws, the donor's times, 4)
    synthetic: bool


def predictions(store: str, study: Study, noise_free: bool = False) -> list[Prediction]:
    draws = study.simulated if noise_free else study.predictive
    return [
        Prediction(store, donor, own[:, np.searchsorted(study.times, donor.times)], study.cohort.synthetic)
        for donor, own in zip(study.cohort.donors, draws, strict=True)
    ]


def _succeeded(draws: np.ndarray) -> np.ndarray:
    return draws[np.isfinite(draws).all(axis=(1, 2))]


def finite_band(draws: np.ndarray) -> np.ndarray:
    """(low median high, times, outputs), from the simulations that did not fail; NaN if all did."""
    finite = _succeeded(draws)
    return predictive_band(finite) if len(finite) else np.full((3, *draws.shape[1:]), np.nan)


def _labelled(table: pd.DataFrame, synthetic: Sequence[bool]) -> pd.DataFrame:
    return table.assign(synthetic=np.where(synthetic, "yes", "no")) if any(synthetic) else table


def score_table(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """store, donor, then each measured output's energy score over the donor's times. Lower is better."""
    rows = []
    for store, donor, draws, _ in predictions:
        scored = _succeeded(draws[:: -(-len(draws) // MAX_SCORED)])
        scores = energy_score(scored, donor.values) if len(scored) > 1 else np.full(len(MEASURED), np.nan)
        rows.append((store, donor.name, *scores))
    table = pd.DataFrame(rows, columns=["store", "donor", *MEASURED])
    unmeasured = ["ap"] * bool(table["ap"].isna().all())
    return _labelled(table.drop(columns=unmeasured), [own.synthetic for own in predictions])


def band_table(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A row for each measured value, with the predictive median and 95% band."""
    rows, synthetic = [], []
    for own in predictions:
        donor, band = own.donor, finite_band(own.draws)
        for output, time in np.argwhere(np.isfinite(donor.values.T)):
            place = (own.store, donor.name, MEASURED[output], donor.times[time])
            rows.append((*place, donor.values[time, output], *band[:, time, output]))
            synthetic.append(own.synthetic)
    columns = ["store", "donor", "output", "time", "observed", "low", "median", "high"]
    return _labelled(pd.DataFrame(rows, columns=columns), synthetic)
