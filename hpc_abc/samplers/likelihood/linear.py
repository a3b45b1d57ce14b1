"""The cheap likelihood: normal, with a mean that is linear in θ. And a test of what it leaves unexplained."""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.likelihood.density import LOG_ROOT, Values
from hpc_abc.samplers.likelihood.outputs import z_scores
from hpc_abc.samplers.sabc.emulator import monomials

PAIRED_INPUTS, PAIRED_OUTPUTS = 12, 24  # whose every pair is tested
ALONE = 50.0  # squared standard errors, beyond which one test among thousands is not chance
STANDARD_ERRORS = 3.5  # beyond which a sum of squares is not chance


class Linear(NamedTuple):
    slopes: np.ndarray  # (inputs, outputs)
    intercept: np.ndarray
    whitening: np.ndarray  # the inverse of the Cholesky factor of the residuals' covariance

    def innovations(self, x: np.ndarray, values: Values) -> np.ndarray:
        return (values.y.T - self.intercept - x @ self.slopes) @ self.whitening.T

    def log_density(self, x: np.ndarray, values: Values) -> np.ndarray:
        e = self.innovations(x, values)
        return (np.log(np.diag(self.whitening)) - LOG_ROOT).sum() - 0.5 * np.einsum("ij,ij->i", e, e)

    def log_table(self, x: np.ndarray, values: Values) -> np.ndarray:
        """(n, n) of each row's values, given each row's x, up to a constant for each of the former."""
        y, means = ((rows @ self.whitening.T) for rows in (values.y.T - self.intercept, x @ self.slopes))
        return y @ means.T - 0.5 * (means**2).sum(axis=1)


def fit_linear(x: np.ndarray, values: Values) -> Linear:
    (count, inputs), y = x.shape, values.y.T.astype(float)
    centre, mean = x.mean(axis=0), y.mean(axis=0)
    x, y = x - centre, y - mean
    slopes = np.linalg.solve(x.T @ x + 1e-6 * np.eye(inputs), x.T @ y)
    residuals = y - x @ slopes
    # With this divisor the precision is unbiased.
    covariance = residuals.T @ residuals / max(count - inputs - y.shape[1] - 2, 1)
    covariance += np.diag(1e-9 * np.diag(covariance) + 1e-12)
    return Linear(slopes, mean - centre @ slopes, np.linalg.inv(np.linalg.cholesky(covariance)))


def _second_order(columns: np.ndarray, most: int) -> np.ndarray:
    """(n, terms) squares and products: of all pairs of at most so many columns, and else of neighbours."""
    if columns.shape[1] > most:
        return np.hstack([columns**2, columns[:, 1:] * columns[:, :-1]])
    return monomials(columns, 2)[1 + columns.shape[1] :].T


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Each column less what those before it explain."""
    columns = columns - columns.mean(axis=0)
    gram = columns.T @ columns / len(columns)
    return columns @ np.linalg.inv(np.linalg.cholesky(gram + np.diag(1e-5 * np.diag(gram) + 1e-12))).T


def _gain(scores: np.ndarray, features: np.ndarray) -> float:
    """In nats for each simulation, were each score's coefficient to vary with the features (Rao's test)."""
    squares = (scores.T @ features) ** 2 / len(scores)
    excess = squares.sum() - squares.size
    is_real = excess > STANDARD_ERRORS * np.sqrt(2 * squares.size) + 6
    return float((excess if is_real else squares[squares > ALONE].sum()) / (2 * len(scores)))


def left_over(line: Linear, x: np.ndarray, values: Values) -> float:
    """The nats that are to be had from curves, changing covariances, and a shape that is not normal."""
    e, x = line.innovations(x, values).astype(np.float32), x.astype(np.float32)
    features = _orthonormal(np.hstack([x, _second_order(x, PAIRED_INPUTS), x * x * x]))
    products = z_scores(_second_order(e, PAIRED_OUTPUTS), 1e-12)
    curves = _gain(e, features[:, x.shape[1] :]) + _gain(products, features)
    # Hermite polynomials, for skew and tails, and one output's mean and spread against the one before.
    two, three = (e * e - 1) / 2**0.5, e * (e * e - 3) / 6**0.5
    four = (e * e * (e * e - 6) + 3) / 24**0.5
    shapes = np.hstack(
        [three, four, two[:, 1:] * e[:, :-1], e[:, 1:] * two[:, :-1], two[:, 1:] * two[:, :-1]]
    )
    return curves + _gain(shapes, np.ones((len(e), 1)))
