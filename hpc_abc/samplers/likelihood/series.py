"""A likelihood for a long series, where the linear summaries leave information over.

It is an exponential family, log p(x | θ) ≈ φ(θ)ᵀ B T(x) + const(x), with φ a polynomial and T the series'
lagged products. B is learned by telling each simulation's own θ from those of other simulations.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from hpc_abc.samplers.likelihood.density import Values
from hpc_abc.samplers.likelihood.outputs import Scale
from hpc_abc.samplers.sabc.emulator import monomials
from hpc_abc.samplers.smc_abc.moments import pooled_moments

DEGREES = {1: 4, 2: 4, 3: 3, 4: 2}  # of φ, by the number of parameters; with more, B is too large to learn
FEWEST, MOST = 8_000, 40_000  # simulations that it learns from
# The lags, and the values at each end, which matter more than others. Several series share them.
MEMORIES = (12, 3), (20, 6)
KNEE = 10.0  # spreads, beyond which a value counts logarithmically
RIVALS = 32  # the θ that a simulation's own is told from, itself included
BY_CHANCE = 2.0  # the squared standard errors that each coefficient is shrunk by
ITERATIONS = 80  # of L-BFGS


def _whitening(rows: np.ndarray) -> np.ndarray:
    """To each column less what those before it explain, with unit variance: far lags then count little."""
    spread = rows.std(axis=0, dtype=float) + 1e-100
    unit = (rows - rows.mean(axis=0, dtype=float)) / spread
    root = np.linalg.cholesky(unit.T @ unit / len(rows) + 1e-7 * np.eye(rows.shape[1]))
    return np.linalg.inv(root).T / spread[:, None]


def _statistics(outputs: np.ndarray, layout: np.ndarray, lags: int, ends: int) -> np.ndarray:
    """T. Each series has one scale, since its lagged products must cancel precisely."""
    scaled = np.empty(outputs.shape, np.float32)
    for series in layout.T:
        values = outputs[:, series[series >= 0]]
        centre = np.median(values[:1000])
        spread = np.abs(values[:1000] - centre).mean() or 1.0
        scaled[:, series[series >= 0]] = np.arcsinh((values - centre) / (KNEE * spread))
    ends, upper = max(1, ends // layout.shape[1]), []
    for rows in (layout[:ends], layout[-ends:]):
        upper.append(monomials(scaled[:, rows[rows >= 0]], 2)[1:].T)
    return np.hstack([pooled_moments(scaled, layout, lags), *upper])


def _losses(weights: np.ndarray, statistics: np.ndarray, phi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """−log softmax_j(φ(θⱼ)ᵀ B T(xᵢ)) at j = i, within groups of RIVALS, and the gradient of its mean in B."""
    rivals = phi.reshape(-1, RIVALS, phi.shape[1])
    natural = (statistics @ weights.astype(np.float32)).reshape(rivals.shape)
    logits = rivals @ natural.mT  # (groups, θ, x)
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(logits, -60))
    total = odds.sum(axis=1, keepdims=True)
    expected = ((odds / total).mT @ rivals).reshape(phi.shape)
    losses = np.log(total[:, 0]) - np.diagonal(logits, axis1=1, axis2=2)
    return losses.ravel(), statistics.T @ (expected - phi) / len(phi)


def _fit(statistics: np.ndarray, phi: np.ndarray, start: np.ndarray, iterations: int) -> np.ndarray:
    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient = _losses(flat.reshape(start.shape), statistics, phi)
        return float(losses.mean(dtype=float)), gradient.ravel().astype(float)

    found = optimize.minimize(
        objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": iterations}
    )
    return found.x.reshape(start.shape)


def _shrunk(weights: np.ndarray, statistics: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """Each coefficient, in standard errors z, times max(0, 1 − BY_CHANCE ÷ z²).

    T is white, so the errors follow from the covariance of φ given x, which some of the groups show.
    """
    rivals = phi[: 100 * RIVALS].reshape(-1, RIVALS, phi.shape[1])
    natural = (statistics[: 100 * RIVALS] @ weights).reshape(rivals.shape)
    chances = special.softmax(rivals @ natural.mT, axis=1)
    means = chances.mT @ rivals
    covariance = np.einsum("gj,gja,gjb->ab", chances.sum(axis=2), rivals, rivals) - np.einsum(
        "gia,gib->ab", means, means
    )
    root = np.linalg.cholesky(covariance / (100 * RIVALS) + 1e-9 * np.eye(phi.shape[1])) * np.sqrt(len(phi))
    z = weights @ root
    return z * (1 - BY_CHANCE / np.maximum(z**2, BY_CHANCE)) @ np.linalg.inv(root)


def as_values(outputs: np.ndarray, layout: np.ndarray, memory: tuple[int, int]) -> Values:
    """T for each row, with a constant.

    No summary may join T. Each was fitted without its own simulation, so beside T it would give θ away.
    """
    statistics = _statistics(outputs, layout, *memory).astype(float)
    white = (statistics - statistics.mean(axis=0)) @ _whitening(statistics)
    return Values(np.vstack([np.ones(len(white)), white.T]).astype(np.float32), np.empty((2, 0, len(white))))


def polynomial(x: np.ndarray, unit: np.ndarray, degree: int) -> np.ndarray:
    """(n, terms), of which the first is 1. They level off far from the simulations."""
    return monomials(3 * np.tanh(x / (3 * unit)), degree).T


def _polynomial(x: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return polynomial(x, unit, DEGREES[x.shape[1]])[:, 1:]


class Exponential(NamedTuple):
    weights: np.ndarray  # (statistics, terms of the polynomial)
    unit: np.ndarray  # of each feature of θ, among the bulk of the simulations

    def log_density(self, x: np.ndarray, values: Values) -> np.ndarray:
        """Less a term in the values alone."""
        return (_polynomial(x, self.unit) * (values.y.T @ self.weights)).sum(axis=1)

    def log_table(self, x: np.ndarray, values: Values) -> np.ndarray:
        return values.y.T @ self.weights @ _polynomial(x, self.unit).T


def fit_exponential(x: np.ndarray, values: Values, rng: np.random.Generator) -> Exponential:
    rows = rng.permutation(len(x))[: min(len(x), MOST) // RIVALS * RIVALS]
    unit = Scale.of(x).spread
    terms, statistics = _polynomial(x[rows], unit), np.ascontiguousarray(values.y.T[rows])
    whitening = _whitening(terms)
    phi = ((terms - terms.mean(axis=0)) @ whitening).astype(np.float32)
    weights = _fit(statistics, phi, np.zeros((statistics.shape[1], phi.shape[1])), ITERATIONS)
    return Exponential(_shrunk(weights, statistics, phi) @ whitening.T, unit)
