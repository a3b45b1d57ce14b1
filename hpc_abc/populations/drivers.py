"""Which parameters drive which biomarker, by multiple linear regression over the calibrated models.

Calibration ties the parameters to each other, so one that does nothing may still correlate with a biomarker.
A regression on all of them holds the others fixed.
"""

from typing import NamedTuple

import numpy as np

TAIL = 0.01  # of the models at each end of a biomarker count as no further out, as a few lie very far
NOTABLE = 0.2  # of an effect
SURE = 4.0  # standard errors from no effect: chance passes that in one of 15,000 pairs
WELL_EXPLAINED = 0.5  # below this share of a biomarker's variance, the line may miss its main drivers


class Drivers(NamedTuple):
    effect: np.ndarray  # (parameters, biomarkers): sds of the biomarker, for one sd more of the parameter
    drives: np.ndarray  # (parameters, biomarkers): the effect is notable, and no chance
    explained: np.ndarray  # (biomarkers,) adjusted R²


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)


def find_drivers(theta: np.ndarray, outputs: np.ndarray) -> Drivers:
    """From models (n, parameters) and their outputs (n, biomarkers). Copies of a model count once."""
    theta, kept = np.unique(theta, axis=0, return_index=True)
    x = _standardised(theta)
    y = _standardised(outputs[kept].clip(*np.quantile(outputs[kept], [TAIL, 1 - TAIL], axis=0)))
    solver, freedom = np.linalg.pinv(x), len(x) - x.shape[1] - 1
    effect = solver @ y
    if freedom < 1:
        return Drivers(effect * np.nan, np.zeros(effect.shape, bool), np.full(y.shape[1], np.nan))
    squares = (y - x @ effect) ** 2 * len(x) / freedom
    error = np.sqrt(solver**2 @ squares)  # White's, as what a line misses is not of one size everywhere
    drives = np.abs(effect) > np.maximum(NOTABLE, SURE * error)
    return Drivers(effect, drives, np.maximum((y**2).mean(axis=0) - squares.mean(axis=0), 0))
