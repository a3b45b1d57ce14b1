"""Laplace's normal approximation to a posterior, from differences of its log density."""

from collections.abc import Callable

import numpy as np

from hpc_abc.samplers.mixture import Mixture

LogDensityFn = Callable[[np.ndarray], np.ndarray]

NEWTON_STEPS = 2
TRIED = 400  # draws, on which the approximation is judged
UNEVEN = 0.7  # the largest standard deviation of their log weights


def _newton_step(log_density_fn: LogDensityFn, mean: np.ndarray, factor: np.ndarray) -> Mixture | None:
    """In steps of one standard deviation, along the columns of `factor`. None where there is no peak."""
    steps, (later, earlier) = factor.T, np.tril_indices(len(mean), -1)
    points = mean + np.vstack([0 * mean, steps, -steps, steps[later] + steps[earlier]])
    if not np.isfinite(logs := log_density_fn(points)).all():
        return None
    centre, up, down, paired = np.split(logs, 1 + len(mean) * np.arange(3))
    precision = np.diag(2 * centre - up - down)
    precision[later, earlier] = precision[earlier, later] = up[later] + up[earlier] - paired - centre
    if np.linalg.eigvalsh(precision)[0] < 1e-6:
        return None
    root = factor @ np.linalg.cholesky(np.linalg.inv(precision))
    peak = mean + factor @ np.linalg.solve(precision, (up - down) / 2)
    return Mixture(np.ones(1), peak[None], root[None])


def approximation(log_density_fn: LogDensityFn, guess: Mixture, rng: np.random.Generator) -> Mixture | None:
    """From a guess with one component. None if the posterior is not nearly normal."""
    for _ in range(NEWTON_STEPS):
        if not (better := _newton_step(log_density_fn, guess.means[0], guess.factors[0])):
            return None
        guess = better
    tried = guess.draw(TRIED, rng)
    log_weights = log_density_fn(tried) - guess.log_density(tried)
    return guess if np.isfinite(log_weights).all() and log_weights.std() < UNEVEN else None
