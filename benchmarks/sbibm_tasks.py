"""The ten tasks of sbibm (Lueckmann et al. 2021), as priors and batched simulators."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy import special, stats

Generator = np.random.Generator


class Task(NamedTuple):
    prior: dict[Any, Any]
    simulate: Callable[[np.ndarray, Generator], np.ndarray]
    folder: str = ""  # of its files in sbibm, if it is a variant of another task
    observation: str = "observation"


def _same(count: int, marginal: Any) -> dict[str, Any]:
    return {f"theta{i + 1}": marginal for i in range(count)}


def two_moons(theta: np.ndarray, rng: Generator) -> np.ndarray:
    first, second = theta.T
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, len(theta)), rng.normal(0.1, 0.01, len(theta))
    crescent = np.column_stack([radius * np.cos(angle) + 0.25, radius * np.sin(angle)])
    return crescent + np.column_stack([-np.abs(first + second), second - first]) / 2**0.5


def gaussian_mixture(theta: np.ndarray, rng: Generator) -> np.ndarray:
    return theta + rng.choice([1, 0.1], (len(theta), 1)) * rng.standard_normal(theta.shape)


def gaussian_linear(theta: np.ndarray, rng: Generator) -> np.ndarray:
    return theta + 0.1**0.5 * rng.standard_normal(theta.shape)


def slcp_factor(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Cholesky factor [[a, 0], [b, c]] of each covariance, as columns."""
    first, second, rho = theta[:, 2:3] ** 2, theta[:, 3:4] ** 2, np.tanh(theta[:, 4:5])
    a = np.sqrt(first**2 + 1e-6)
    b = rho * first * second / a
    return a, b, np.sqrt(second**2 + 1e-6 - b**2)


def slcp(theta: np.ndarray, rng: Generator) -> np.ndarray:
    (a, b, c), (u, v) = slcp_factor(theta), rng.standard_normal((2, len(theta), 4))
    return np.stack([theta[:, :1] + a * u, theta[:, 1:2] + b * u + c * v], axis=-1).reshape(-1, 8)


@cache
def _distractors() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The locations and scale factors of twenty Student-t distributions, and the order of the outputs."""
    rng = np.random.RandomState(42)
    locations = 15 * rng.normal(size=(20, 92))
    factors = [
        3 * (np.tril(rng.normal(size=(92, 92))) + np.diag(np.exp(rng.normal(size=92)))) for _ in range(20)
    ]
    return locations, np.array(factors), rng.permutation(100)


def slcp_distractors(theta: np.ndarray, rng: Generator) -> np.ndarray:
    locations, factors, order = _distractors()
    noise = rng.standard_normal((len(theta), 92)) / np.sqrt(rng.chisquare(2, (len(theta), 1)) / 2)
    which = rng.integers(20, size=len(theta))
    for k in range(20):
        noise[which == k] = locations[k] + noise[which == k] @ factors[k].T
    return np.hstack([slcp(theta, rng), noise])[:, order]


@cache
def glm_design() -> np.ndarray:
    stimulus = np.random.RandomState(42).randn(100).astype(np.float32)
    return np.column_stack([np.ones(100), *(np.append(np.zeros(j), stimulus[: 100 - j]) for j in range(9))])


def _glm_prior() -> dict[Any, Any]:
    difference = np.eye(9) - np.eye(9, k=-1)
    root = difference @ difference + np.diag(np.sqrt(np.arange(9) / 9))
    weights = stats.multivariate_normal(np.zeros(9), np.linalg.inv(root.T @ root))
    return {"offset": stats.norm(0, 2**0.5), tuple(f"weight{j}" for j in range(9)): weights}


def bernoulli_glm_raw(theta: np.ndarray, rng: Generator) -> np.ndarray:
    return 1.0 * (rng.random((len(theta), 100)) < special.expit(theta @ glm_design().T))


def bernoulli_glm(theta: np.ndarray, rng: Generator) -> np.ndarray:
    return bernoulli_glm_raw(theta, rng) @ glm_design()


@numba.njit
def _solve(theta: np.ndarray, start: tuple[float, float], interval: float, steps: int) -> np.ndarray:
    """(n, 2, 10 times) of x' = x (a − b y), y' = y (d x − c), by Runge-Kutta steps in logs."""
    path, h = np.empty((len(theta), 2, 10)), interval / steps
    for i, (a, b, c, d) in enumerate(theta):
        x, y = np.log(start[0]), np.log(start[1])
        for time in range(10):
            path[i, 0, time], path[i, 1, time] = x, y
            for _ in range(steps):
                x1, y1 = a - b * np.exp(y), d * np.exp(x) - c
                x2, y2 = a - b * np.exp(y + h / 2 * y1), d * np.exp(x + h / 2 * x1) - c
                x3, y3 = a - b * np.exp(y + h / 2 * y2), d * np.exp(x + h / 2 * x2) - c
                x4, y4 = a - b * np.exp(y + h * y3), d * np.exp(x + h * x3) - c
                x, y = x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4), y + h / 6 * (y1 + 2 * y2 + 2 * y3 + y4)
    return np.exp(path)


def infected_share(theta: np.ndarray) -> np.ndarray:
    beta, gamma = theta.T
    rates = np.column_stack([np.zeros(len(theta)), beta, gamma, beta])
    return np.minimum(_solve(rates, (1 - 1e-6, 1e-6), 17.0, 34)[:, 1], 1)


def sir(theta: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.binomial(1000, infected_share(theta))


def populations(theta: np.ndarray) -> np.ndarray:
    return np.clip(_solve(theta, (30.0, 1.0), 2.1, 30), 1e-10, 1e4).reshape(-1, 20)


def lotka_volterra(theta: np.ndarray, rng: Generator) -> np.ndarray:
    return populations(theta) * rng.lognormal(0, 0.1, (len(theta), 20))


_RATES = {"alpha": -0.125, "beta": -3, "gamma": -0.125, "delta": -3}

TASKS = {
    "gaussian_linear": Task(_same(10, stats.norm(0, 0.1**0.5)), gaussian_linear),
    "gaussian_linear_uniform": Task(_same(10, stats.uniform(-1, 2)), gaussian_linear),
    "gaussian_mixture": Task(_same(2, stats.uniform(-10, 20)), gaussian_mixture),
    "two_moons": Task(_same(2, stats.uniform(-1, 2)), two_moons),
    "slcp": Task(_same(5, stats.uniform(-3, 6)), slcp),
    "slcp_distractors": Task(
        _same(5, stats.uniform(-3, 6)), slcp_distractors, "slcp", "observation_distractors"
    ),
    "bernoulli_glm": Task(_glm_prior(), bernoulli_glm),
    "bernoulli_glm_raw": Task(_glm_prior(), bernoulli_glm_raw, "bernoulli_glm", "observation_raw"),
    "sir": Task({"beta": stats.lognorm(0.5, scale=0.4), "gamma": stats.lognorm(0.2, scale=0.125)}, sir),
    "lotka_volterra": Task(
        {name: stats.lognorm(0.5, scale=np.exp(mean)) for name, mean in _RATES.items()}, lotka_volterra
    ),
}
