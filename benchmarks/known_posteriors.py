"""Synthetic problems whose posteriors are known, for `hard_posteriors`, `known_noise` and the tests."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

EXACT_DRAWS = 200_000


class Problem(NamedTuple):
    simulate: Callable[[np.ndarray, np.random.Generator], np.ndarray]  # batched
    prior: dict[str, Any]
    observed: Any
    exact: Callable[[], np.ndarray]  # many draws from the posterior
    without_noise: tuple[Callable[..., np.ndarray], Any] | None = None  # a simulator, and its `noise`


def on_grid(
    prior: dict[str, Any], log_likelihood: Callable[[np.ndarray], np.ndarray], *ranges: tuple[float, float]
) -> np.ndarray:
    axes = [np.linspace(low, high, round(250_000 ** (1 / len(ranges)))) for low, high in ranges]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(ranges))
    log_prior = sum(marginal.logpdf(column) for marginal, column in zip(prior.values(), grid.T, strict=True))
    return np.random.default_rng(0).choice(
        grid, EXACT_DRAWS, p=special.softmax(log_prior + log_likelihood(grid))
    )


def noisy(
    mean: Callable[[np.ndarray], np.ndarray],
    noise: Any,
    prior: dict[str, Any],
    observed: Any,
    *ranges: tuple[float, float],
) -> Problem:
    """A function of the parameters, plus independent errors."""

    def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (values := mean(theta)) + noise.rvs(values.shape, rng)

    exact = partial(on_grid, prior, lambda grid: noise.logpdf(observed - mean(grid)).sum(axis=1), *ranges)
    stated = {"scale": noise.args[1], "dof": 1 if noise.dist.name == "cauchy" else None}
    return Problem(simulate, prior, observed, exact, (lambda theta, rng: mean(theta), stated))


def linear(design: np.ndarray, noise: float, spread: float, decades: float = 0) -> Problem:
    """A normal prior and normal errors. The outputs' units differ by up to so many decades."""
    (outputs, size), rng = design.shape, np.random.default_rng(1)
    observed = rng.normal(design @ rng.normal(0, spread, size), noise)
    covariance = np.linalg.inv(design.T @ design / noise**2 + np.eye(size) / spread**2)
    mean, units = covariance @ design.T @ observed / noise**2, np.logspace(0, decades, outputs)
    return Problem(
        lambda theta, rng: units * rng.normal(theta @ design.T, noise),
        {f"theta{i + 1}": stats.norm(0, spread) for i in range(size)},
        units * observed,
        lambda: np.random.default_rng(0).multivariate_normal(mean, covariance, EXACT_DRAWS),
        (lambda theta, rng: units * (theta @ design.T), {"scale": units * noise}),
    )


def normal_sample(size: int) -> Problem:
    prior = {"mean": stats.uniform(-5, 10), "sd": stats.uniform(0.1, 5)}
    observed = stats.norm(1, 0.7).rvs(size, 1)

    def log_likelihood(grid: np.ndarray) -> np.ndarray:
        mean, sd = grid.T
        return -size * (np.log(sd) + (observed.var() + (observed.mean() - mean) ** 2) / (2 * sd**2))

    exact = partial(on_grid, prior, log_likelihood, (-1, 3), (0.2, 3))
    return Problem(lambda t, rng: rng.normal(t[:, :1], t[:, 1:], (len(t), size)), prior, observed, exact)


def autoregression(size: int) -> Problem:
    """Each value is a share of the one before, plus noise. The information is in the correlations."""

    def simulate(share: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        series = rng.standard_normal((len(share), size))
        for i in range(1, size):
            series[:, i] += share[:, 0] * series[:, i - 1]
        return series

    prior, (x,) = {"share": stats.uniform(-1, 2)}, simulate(np.array([[0.7]]), np.random.default_rng(1))
    exact = partial(
        on_grid, prior, lambda g: g[:, 0] * (x[1:] @ x[:-1] - g[:, 0] * (x[:-1] @ x[:-1]) / 2), (-1, 1)
    )
    return Problem(simulate, prior, x, exact)


PROBLEMS = {
    "gaussian": linear(np.eye(3), 0.5, 2),
    "two modes": noisy(np.square, stats.norm(0, 0.2), {"a": stats.norm(1, 2)}, 4.0, (-3, 3)),
    "edge": noisy(np.array, stats.norm(0, 0.2), {"a": stats.uniform(0, 1)}, -0.1, (0, 1)),
    "counts": Problem(
        lambda rate, rng: rng.poisson(rate, (len(rate), 5)),
        {"rate": stats.gamma(2, scale=3)},
        [1, 0, 3, 2, 2],
        lambda: stats.gamma(10, scale=1 / (5 + 1 / 3)).rvs((EXACT_DRAWS, 1), 0),
    ),
    "unequal scales": linear(np.array([[1, 0], [0, 1], [0, 0], [0, 0.0]]), 0.1, 1, decades=12),
    "curved ridge": noisy(
        lambda t: t[:, :1] ** 2 - t[:, 1:],
        stats.norm(0, 0.1),
        dict.fromkeys("ab", stats.norm()),
        0.5,
        (-3, 3),
        (-2, 5),
    ),
    "heavy tails": noisy(np.array, stats.cauchy(0, 0.3), {"a": stats.uniform(-10, 20)}, 1.0, (-10, 10)),
    "sample of 20": normal_sample(20),
    "sample of 200": normal_sample(200),
    "autoregression": autoregression(100),
    "100 outputs": linear(np.vander(np.linspace(0, 1, 100), 3), 0.3, 3),
    "7 narrow, 10 useless outputs": linear(np.eye(17, 7), 0.01, 1, decades=8),
    "20 parameters": linear(np.eye(20), 0.1, 1),
}


def errors(samples: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """(2, parameters): of the means and of the variances, in standard errors of as many independent draws."""
    deviations = [(draws - draws.mean(axis=0)) ** 2 for draws in (samples, exact)]
    gaps = [(ours.mean(0) - true.mean(0)) / true.std(0) for ours, true in ((samples, exact), deviations)]
    return np.array(gaps) * np.sqrt(len(samples))
