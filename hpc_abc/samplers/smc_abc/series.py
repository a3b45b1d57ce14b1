"""A likelihood for a long series, where the linear summaries leave information over.

It is an exponential family, log p(x | θ) ≈ φ(θ)ᵀ B T(x) + const(x), with φ a polynomial and T the series'
lagged products. B is learned by telling each simulation's own θ from those of other simulations.
"""

import numpy as np
from scipy import optimize

from hpc_abc.samplers.sabc.emulator import monomials
from hpc_abc.samplers.smc_abc.metric import whitening
from hpc_abc.samplers.smc_abc.moments import pooled_moments

DEGREES = {1: 4, 2: 3, 3: 3, 4: 2}  # of φ, by the number of parameters; with more, B is too large to learn
FEWEST, MOST = 8_000, 30_000  # simulations that it learns from
NEAREST = 0.8  # of the simulations: the far ones would only bend the polynomial
LAGS, ENDS = 20, 6  # for one series; several share them. The first and last values matter more than others.
KNEE = 10.0  # spreads, beyond which a value counts logarithmically
RIVALS = 32  # the θ that a simulation's own is told from, itself included
TRIAL, FINAL = 25, 100  # iterations of L-BFGS
HELD_OUT = 0.2  # of the simulations, in the trial


def _white(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0)
    return (centred @ whitening(centred)).astype(np.float32)


def _statistics(outputs: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """T. Each series has one scale, since its lagged products must cancel precisely."""
    scaled = np.empty(outputs.shape, np.float32)
    for series in layout.T:
        values = outputs[:, series[series >= 0]]
        centre = np.median(values[:1000])
        spread = np.abs(values[:1000] - centre).mean() or 1.0
        scaled[:, series[series >= 0]] = np.arcsinh((values - centre) / (KNEE * spread))
    ends, upper = max(1, ENDS // layout.shape[1]), []
    for rows in (layout[:ends], layout[-ends:]):
        upper.append(monomials(scaled[:, rows[rows >= 0]], 2)[1:].T)
    return np.hstack([pooled_moments(scaled, layout, LAGS), *upper])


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
    # The data are the last row. The linear summaries come first, and then what those leave of T.
    linear = _white(np.vstack([differences[rows], np.zeros(differences.shape[1])]))
    linear = np.hstack([np.ones((count + 1, 1), np.float32), linear])
    others = _statistics(np.vstack([outputs[rows], observed]), layout).astype(float)
    statistics = np.hstack([linear, _white(others - linear @ (linear.T @ others) / len(linear))])

    train = int((1 - HELD_OUT) * count) // RIVALS * RIVALS
    plain = _fit(linear[:train], phi[:train], np.zeros((linear.shape[1], phi.shape[1])), TRIAL)
    plain = np.pad(plain, [(0, statistics.shape[1] - len(plain)), (0, 0)])
    rich = _fit(statistics[:train], phi[:train], plain, TRIAL)
    gains = (
        _losses(plain, statistics[train:-1], phi[train:])[0]
        - _losses(rich, statistics[train:-1], phi[train:])[0]
    )
    if not gains.mean() > 2 * gains.std() / np.sqrt(len(gains)):  # standard errors
        return None
    return (phi @ (statistics[-1] @ _fit(statistics[:-1], phi, rich, FINAL)))[np.argsort(rows)]
