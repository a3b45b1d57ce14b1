"""A likelihood for a long series, where the linear summaries leave information over.

It is an exponential family, log p(x | θ) ≈ φ(θ)ᵀ B T(x) + const(x), with φ a polynomial and T the series'
lagged products. B is learned by telling each simulation's own θ from those of other simulations.
"""

import numpy as np
from scipy import linalg, optimize, special

from hpc_abc.samplers.sabc.emulator import monomials
from hpc_abc.samplers.smc_abc.moments import pooled_moments

DEGREES = {1: 4, 2: 4, 3: 3, 4: 2}  # of φ, by the number of parameters; with more, B is too large to learn
FEWEST, MOST = 8_000, 30_000  # simulations that it learns from
NEAREST = 0.95  # of the simulations: the far ones would only bend the polynomial
# The lags, and the values at each end, which matter more than others. Several series share them.
MEMORIES = (12, 3), (20, 6)
KNEE = 10.0  # spreads, beyond which a value counts logarithmically
RIVALS = 32  # the θ that a simulation's own is told from, itself included
BY_CHANCE = 2.0  # the squared standard errors that each coefficient is shrunk by
TRIAL, FINAL = 40, 80  # iterations of L-BFGS
HELD_OUT = 0.2  # of the simulations, in the trial


def _white(rows: np.ndarray) -> np.ndarray:
    """Each column less what those before it explain, with unit variance: far lags then count little."""
    centred = rows - rows.mean(axis=0, dtype=float)
    centred /= centred.std(axis=0) + np.finfo(float).tiny
    root = np.linalg.cholesky(centred.T @ centred / len(rows) + 1e-7 * np.eye(rows.shape[1]))
    return linalg.solve_triangular(root, centred.T, lower=True).T.astype(np.float32)


def _with_constant(rows: np.ndarray) -> np.ndarray:
    return np.hstack([np.ones((len(rows), 1), np.float32), _white(rows)])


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


def log_likelihoods(
    position: np.ndarray,
    outputs: np.ndarray,
    differences: np.ndarray,
    observed: np.ndarray,
    layout: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Of the data at the first positions, up to a constant; or None if the linear summaries do as well.

    The simulations come nearest first, with their `differences` from the data in those summaries.
    """
    count = min(int(NEAREST * len(position)), MOST) // RIVALS * RIVALS
    if count < FEWEST or position.shape[1] not in DEGREES or not layout.size or not differences.size:
        return None
    rows = rng.permutation(count)
    bounded = 3 * np.tanh(_white(position[rows]).astype(float) / 3)
    phi = _white(monomials(bounded, DEGREES[position.shape[1]])[1:].T)
    # The data are the last row.
    summaries = np.vstack([differences[rows], np.zeros(differences.shape[1])])
    series = np.vstack([outputs[rows], observed])
    train = int((1 - HELD_OUT) * count) // RIVALS * RIVALS

    def trial(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = _fit(features[:train], phi[:train], np.zeros((features.shape[1], phi.shape[1])), TRIAL)
        return weights, _losses(_shrunk(weights, features, phi[:train]), features[train:-1], phi[train:])[0]

    # Each further statistic adds noise to the posterior, so a longer memory must earn its place.
    best, least = None, trial(_with_constant(summaries))[1]
    for memory in MEMORIES:
        statistics = _with_constant(np.hstack([_statistics(series, layout, *memory), summaries]))
        weights, losses = trial(statistics)
        gains = least - losses
        if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)):  # standard errors
            best, least = (statistics, weights), losses
    if best is None:
        return None
    statistics, weights = best
    weights = _shrunk(_fit(statistics[:-1], phi, weights, FINAL), statistics, phi)
    return (phi @ (statistics[-1] @ weights))[np.argsort(rows)]
