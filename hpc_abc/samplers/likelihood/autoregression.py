"""The exact likelihood of a stationary normal series, such as any ARMA process.

Its mean μ, its partial autocorrelations κ and the log of its innovations' variance σ² are polynomials in θ.
They are fitted one lag at a time, by Burg's (1975) recursion over all simulations together. If
the innovations have heavy tails, all but the first few count as Student's t.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from hpc_abc.problem.priors import student_log_density
from hpc_abc.samplers.likelihood.density import Values
from hpc_abc.samplers.likelihood.outputs import Scale
from hpc_abc.samplers.likelihood.series import BY_CHANCE, polynomial

DEGREES = {1: 7, 2: 6, 3: 4, 4: 3, 5: 3, 6: 2, 7: 2, 8: 2}  # by the number of parameters
ROWS_PER_TERM = 15  # of the polynomials, at least
LAGS = 48  # at most, and under half of the length
IDLE = 24  # lags in a row that show nothing, after which no more are tried: a season may be as long
NOTHING = 4.0  # standard errors by which a lag must beat chance
NUMBERS = 1 << 22  # of the latest simulations, that it learns from
FITTED = 20_000  # innovations that their tails are fitted to
NORMAL = 60.0  # degrees of freedom, from which the tails count as normal
STATIONARY = 0.999  # the largest κ


def _predictor(partial: np.ndarray) -> np.ndarray:
    """(n, 1 + lags) a, with Σ aⱼ xₜ₋ⱼ the innovation, from κ (n, lags) by Levinson's recursion."""
    a = np.zeros((1 + partial.shape[1], len(partial)))
    a[0] = 1
    for lag, kappa in enumerate(partial.T, 1):
        a[: lag + 1] -= kappa * a[lag::-1]
    return a.T


def _inner_sums(series: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row: Dᵢⱼ = Σ xₜ xₜ₊ⱼ₋ᵢ and sⱼ = Σ xₜ, each without its first i (or j) and its last j terms."""
    length, ends = series.shape[1], np.arange(lags + 1)
    products = np.empty((len(series), lags + 1, lags + 1))

    def trimmed(terms: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        totals = np.cumsum(np.hstack([np.zeros((len(terms), 1)), terms]), axis=1)
        return totals[:, -1 - cuts] - totals[:, cuts]

    for lag in ends:
        i = ends[: len(ends) - lag]
        products[:, i, i + lag] = products[:, i + lag, i] = trimmed(
            series[:, lag:] * series[:, : length - lag], i
        )
    return products, trimmed(series, ends)


class Tails(NamedTuple):
    dof: float
    scale: float  # over σ

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return student_log_density(z / self.scale, self.dof) - np.log(self.scale)


def _tails(z: np.ndarray) -> Tails | None:
    """By maximum likelihood, from innovations over σ. None if they are about normal."""
    found = optimize.minimize(
        lambda logs: -Tails(*np.exp(logs)).log_density(z).mean(), [2.0, 0.0], bounds=[(0, 6), (-5, 1)]
    )
    tails = Tails(*np.exp(found.x))
    return tails if tails.dof < NORMAL else None


class Autoregression(NamedTuple):
    weights: np.ndarray  # (terms of the polynomial, 2 + lags) for μ, log σ² and each κ
    unit: np.ndarray  # of each feature of θ
    degree: int
    tails: Tails | None = None

    def log_table(self, x: np.ndarray, values: Values) -> np.ndarray:
        """(rows of the values, rows of x), with the sum of squares aᵀ D a of Box and Jenkins (1970, A7.4)."""
        heads, series = polynomial(x, self.unit, self.degree) @ self.weights, values.y.T.astype(float)
        mean, log_variance = heads[:, 0], np.clip(heads[:, 1], -60, 60)
        partial = np.clip(heads[:, 2:], -STATIONARY, STATIONARY)
        a, length, lag = _predictor(partial), series.shape[1], np.arange(1 + partial.shape[1])
        products, sums = _inner_sums(series, lag[-1])
        squares = ((a @ products) * a).sum(axis=2)
        squares += mean * a.sum(axis=1) * (mean * (a @ (length - 2 * lag)) - 2 * sums @ a.T)
        log_determinant = length * log_variance - np.log1p(-(partial**2)) @ lag[1:]
        table = -(log_determinant + squares / np.exp(log_variance)) / 2
        if not self.tails:
            return table
        for row, own in zip(table, series, strict=True):
            windows = np.lib.stride_tricks.sliding_window_view(own, len(lag))[:, ::-1]
            z = (windows @ a.T - mean * a.sum(axis=1)) / np.exp(log_variance / 2)
            row += (self.tails.log_density(z) + z * z / 2).sum(axis=0)
        return table

    def log_density(self, x: np.ndarray, values: Values) -> np.ndarray:
        """Of one series, less a constant."""
        return self.log_table(x, values)[0]


def _regress(terms: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """Weighted least squares, shrunk term by term, and whether they explain more than chance."""
    root = np.linalg.cholesky((terms.T * weights) @ terms + 1e-9 * weights.sum() * np.eye(terms.shape[1]))
    white = linalg.solve_triangular(root, terms.T, lower=True)
    effects = white @ (weights * targets)
    # Each term's own sandwich runs low where it rests on a few far θ, so the pooled one is its floor.
    squares = weights * (targets - effects @ white) ** 2
    z_squared = effects**2 / (np.maximum(white**2 @ (weights * squares), squares.mean()) + 1e-300)
    shrunk = effects * (1 - BY_CHANCE / np.maximum(z_squared, BY_CHANCE))
    is_real = z_squared.sum() - len(effects) > NOTHING * np.sqrt(2 * len(effects))
    return linalg.solve_triangular(root.T, shrunk), is_real


def _log_level(terms: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Weights for the log of the mean energy at each θ."""
    logs = np.log(np.maximum(energies, 1e-12))
    weights = _regress(terms, logs - logs.mean(), np.ones(len(logs)))[0]
    weights[0] += np.log(np.exp(logs - terms @ weights).mean())
    return weights


def _mean_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("tn,tn->n", first, second).astype(float) / len(first)


def fit_autoregression(x: np.ndarray, values: Values) -> Autoregression:
    rows = slice(-NUMBERS // len(values.y), None)
    x, series, unit, degree = x[rows], values.y[:, rows], Scale.of(x).spread, DEGREES[x.shape[1]]
    while degree > 1 and ROWS_PER_TERM * polynomial(x[:1], unit, degree).size > len(x):
        degree -= 1
    terms = polynomial(x, unit, degree)

    def precision(energies: np.ndarray) -> np.ndarray:
        """A function of θ alone: weighting a series by its own energy would bias κ."""
        return np.exp(-terms @ _log_level(terms, energies))

    mean = _regress(terms, series.mean(axis=0, dtype=float), precision(series.var(axis=0, dtype=float)))[0]
    forward = backward = series - (terms @ mean).astype(np.float32)
    partials, lags = list[np.ndarray](), 0
    while len(partials) < min(LAGS, (len(series) - 1) // 2, lags + IDLE):
        forward, backward = forward[1:], backward[:-1]
        energies = (_mean_product(forward, forward) + _mean_product(backward, backward)) / 2 + 1e-30
        weights, is_real = _regress(
            terms, _mean_product(forward, backward) / energies, energies * precision(energies)
        )
        partials.append(weights if is_real else 0 * weights)
        lags = len(partials) if is_real else lags
        kappa = np.clip(terms @ partials[-1], -STATIONARY, STATIONARY).astype(np.float32)
        forward, backward = forward - kappa * backward, backward - kappa * forward
    log_variance = _log_level(terms, _mean_product(forward, forward))
    some = slice(None, None, -(-forward.size // FITTED))
    tails = _tails((forward[:, some] / np.exp(terms[some] @ log_variance / 2)).ravel())
    return Autoregression(np.column_stack([mean, log_variance, *partials[:lags]]), unit, degree, tails)


def as_values(outputs: np.ndarray) -> Values:
    """The rows on one scale."""
    centre, spread = Scale.pooled(outputs)
    scaled = np.clip((outputs - centre) / spread, -1e6, 1e6)
    return Values(np.ascontiguousarray(scaled.T, np.float32), np.empty((2, 0, len(outputs))))
