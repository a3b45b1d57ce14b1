"""Rules that tell patients from a reference group.

Each is fitted to many training sets at once: `training` (folds, donors) marks the donors that each fold
may learn from. Each then scores every donor, (folds, donors), and a score above 0 calls the donor ill.
The features are (donors, features), or (folds, donors, features) if each fold has its own.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

PENALTY = 1.0  # a standard normal prior on each standardised coefficient; never tuned on the labels


def strongest_parameter(estimates: np.ndarray, ill: np.ndarray, training: np.ndarray) -> np.ndarray:
    """For each fold, the column of estimates (donors, parameters) with the largest Mann-Whitney statistic."""
    columns = np.where(training[:, None], estimates.mT, np.nan)  # (folds, parameters, donors)
    ranks = pd.DataFrame(columns.reshape(-1, len(ill)).T).rank().to_numpy().T.reshape(columns.shape)
    excess = np.nansum(ranks[..., ill] - (training.sum(axis=1)[:, None, None] + 1) / 2, axis=-1)
    return np.abs(excess).argmax(axis=1)


def nearest_median(estimates: np.ndarray, ill: np.ndarray, training: np.ndarray) -> np.ndarray:
    """The paper's rule: ill if the strongest parameter is nearer the patients' median than the controls'."""
    strongest = strongest_parameter(estimates, ill, training)
    by_fold = np.broadcast_to(estimates, (*training.shape, estimates.shape[-1]))
    values = by_fold[np.arange(len(training)), :, strongest]
    patients, controls = (
        np.nanmedian(np.where(training & members, values, np.nan), axis=1, keepdims=True)
        for members in (ill, ~ill)
    )
    return np.sign(patients - controls) * (values - (patients + controls) / 2)


class Logistic(NamedTuple):
    """One fitted regression for each fold."""

    centre: np.ndarray  # (folds, 1, features)
    spread: np.ndarray  # (folds, 1, features)
    coefficients: np.ndarray  # (folds, features + 1), the intercept last

    def terms(self, features: np.ndarray) -> np.ndarray:
        """What each feature, then the intercept, adds to the log odds: (folds, donors, features + 1)."""
        return _design(features, self.centre, self.spread) * self.coefficients[:, None]


def fit_logistic(
    features: np.ndarray, ill: np.ndarray, training: np.ndarray, variances: np.ndarray | float = 0.0
) -> Logistic:
    """Ridge logistic regression on standardised features (donors, features), by Newton's method.

    Both groups get the same total weight, so the odds do not reflect how many of each were recruited.
    A missing feature takes its training mean.

    Posterior means come with their posteriors' `variances`, and are scaled by the spread of all the donors'
    draws together. Their own spread would blow an uninformed parameter's Monte Carlo noise up to full size.
    """
    known = training[:, :, None] & np.isfinite(features)
    counts = np.maximum(known.sum(axis=1, keepdims=True), 1)
    centre = np.where(known, features, 0).sum(axis=1, keepdims=True) / counts
    squares = np.where(known, (features - centre) ** 2 + variances, 0)
    spread = np.sqrt(squares.sum(axis=1, keepdims=True) / counts)
    spread[spread <= 1e-12 * np.abs(centre)] = np.inf  # a constant feature drops out
    design = _design(features, centre, spread)

    group_sizes = np.where(ill, (training & ill).sum(axis=1)[:, None], (training & ~ill).sum(axis=1)[:, None])
    weights = training * training.sum(axis=1, keepdims=True) / (2 * group_sizes)
    penalty = np.append(np.full(features.shape[-1], PENALTY), 0)
    coefficients = np.zeros((len(training), len(penalty)))
    for _ in range(100):
        chance = expit((design @ coefficients[:, :, None])[..., 0])
        gradient = ((weights * (ill - chance))[:, None] @ design)[:, 0] - penalty * coefficients
        hessian = design.mT @ (design * (weights * chance * (1 - chance))[..., None]) + np.diag(penalty)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        size = np.abs(step).max(axis=1, keepdims=True)
        coefficients += step / np.maximum(size, 1)  # a long step can overshoot when the groups separate
        if size.max() < 1e-5:
            break
    return Logistic(centre, spread, coefficients)


def logistic(
    features: np.ndarray, ill: np.ndarray, training: np.ndarray, variances: np.ndarray | float = 0.0
) -> np.ndarray:
    """The log odds of being ill."""
    return fit_logistic(features, ill, training, variances).terms(features).sum(axis=-1)


def without_covariates(
    features: np.ndarray, ill: np.ndarray, training: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """(folds, donors, features), less what the covariates' columns add within the groups of each fold."""
    design, known = np.column_stack([ill, ~ill, columns]), training[:, None] & np.isfinite(features.T)
    products = np.tensordot(known, design[:, :, None] * design[:, None], axes=1)  # the normal equations
    targets = np.where(known, features.T, 0) @ design
    solutions = np.linalg.pinv(products, rtol=1e-12, hermitian=True) @ targets[..., None]
    return features - columns @ solutions[..., 2:, 0].mT


def _design(features: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    scaled = np.where(np.isfinite(features), (features - centre) / spread, 0)
    return np.concatenate([scaled, np.ones((*scaled.shape[:2], 1))], axis=-1)
