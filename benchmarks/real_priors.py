"""`infer` with unknown noise, joint priors and constraints, against Metropolis on the exact likelihood.

All data are synthetic, and each seed has its own. The targets: means within 0.15 sd, spreads within 15%.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import hpc_abc

MEAN_ERROR, SPREAD_ERROR = 0.15, 0.15
CHAINS, SWEEPS = 200, 1_500


class Problem(NamedTuple):
    arguments: dict[str, Any]  # of `infer`
    log_posterior: Callable[[np.ndarray], np.ndarray]  # of rows of θ, then any noise scales
    truth: list[float]


def metropolis(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Random-walk chains from the truth. The step is tuned in the first half, which is dropped."""
    theta = np.tile(problem.truth, (CHAINS, 1))
    density, root, kept = problem.log_posterior(theta), 0.01 * np.eye(theta.shape[1]), []
    for sweep in range(SWEEPS):
        proposed = theta + rng.standard_normal(theta.shape) @ root.T
        with np.errstate(all="ignore"):
            proposed_density = problem.log_posterior(proposed)
        accepted = np.log(rng.random(CHAINS)) < proposed_density - density
        theta, density = (
            np.where(accepted[:, None], proposed, theta),
            np.where(accepted, proposed_density, density),
        )
        if sweep >= SWEEPS // 2:
            kept.append(theta)
        elif sweep % 25 == 24:
            root = np.linalg.cholesky(np.cov(theta.T)) * 2 / np.sqrt(theta.shape[1])
    return np.concatenate(kept)


def predator_and_prey(theta: np.ndarray, rng: Any = None) -> np.ndarray:
    """(n, 15 times, 2), by Runge-Kutta steps of the Lotka-Volterra equations in logs."""
    birth, predation, death, gain = theta.T

    def rates(x: np.ndarray) -> np.ndarray:
        return np.array([birth - predation * np.exp(x[1]), gain * np.exp(x[0]) - death])

    x, step, path = np.tile(np.log([[10.0], [5.0]]), len(theta)), 0.25, []
    with np.errstate(all="ignore"):
        for _ in range(30):
            k1 = rates(x)
            k2 = rates(x + step / 2 * k1)
            k3 = rates(x + step / 2 * k2)
            path.append(x := x + step / 6 * (k1 + 2 * k2 + 2 * k3 + rates(x + step * k3)))
        return np.exp(np.transpose(path[1::2], (2, 0, 1)))


def ode(rng: np.random.Generator, scales: tuple[float, ...] = (1.0,)) -> Problem:
    """With one unknown noise scale, or one for each species."""
    truth, noise = [1.0, 0.15, 0.8, 0.06], stats.halfnorm(0, 5)
    prior = {
        name: stats.lognorm(0.5, scale=centre)
        for name, centre in zip("abcd", (0.8, 0.1, 1, 0.1), strict=True)
    }
    observed = rng.normal(predator_and_prey(np.array([truth]))[0], scales)

    def log_posterior(theta: np.ndarray) -> np.ndarray:
        log_prior = sum(
            one.logpdf(x) for one, x in zip([*prior.values(), noise, noise], theta.T, strict=False)
        )
        return log_prior + stats.norm.logpdf(
            observed, predator_and_prey(theta[:, :4]), theta[:, None, 4:]
        ).sum((1, 2))

    arguments = {"simulator": predator_and_prey, "prior": prior, "observed": observed, "batched": 512}
    return Problem(
        arguments | {"noise": [noise] * 2 if len(scales) > 1 else noise}, log_posterior, [*truth, *scales]
    )


def correlated(rng: np.random.Generator) -> Problem:
    """Counts that inform mostly one of two parameters, so that the other is learned through the prior."""
    prior, times = stats.multivariate_normal([2, -0.5], [[0.5, -0.25], [-0.25, 0.16]]), np.linspace(0, 1, 8)

    def mean(theta: np.ndarray) -> np.ndarray:
        return np.exp(theta[:, :1] + theta[:, 1:] * times)

    truth = prior.rvs(random_state=rng)
    observed = rng.poisson(mean(truth[None])[0])
    arguments = {
        "simulator": lambda theta, rng: rng.poisson(mean(theta)),
        "prior": {("level", "slope"): prior},
    }
    return Problem(
        arguments | {"observed": observed, "batched": True},
        lambda theta: prior.logpdf(theta) + stats.poisson.logpmf(observed, mean(theta)).sum(axis=1),
        list(truth),
    )


def in_triangle(theta: np.ndarray) -> Any:
    return (theta[0] + theta[1] > -1) & (theta[0] - theta[1] < 1) & (theta[1] < 1)


def moving_average(
    rng: np.random.Generator, truth: tuple[float, float] = (0.6, 0.2), length: int = 100
) -> Problem:
    """MA(2) on the triangle where it is invertible (Marin et al. 2012), from the raw series."""

    def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shocks = rng.standard_normal((len(theta), length + 2))
        return shocks[:, 2:] + theta[:, :1] * shocks[:, 1:-1] + theta[:, 1:] * shocks[:, :-2]

    (observed,) = simulate(np.array([truth]), rng)

    def log_posterior(theta: np.ndarray) -> np.ndarray:
        """By the Cholesky factor of the banded covariance, row by row: a and b lie left of its diagonal d."""
        one, two = theta.T
        lags = 1 + one**2 + two**2, one + one * two, two
        b, d, e, total = 0.0, [np.inf, np.inf], [0.0, 0.0], 0.0
        for value in observed:
            a = lags[2] / d[0]
            b = (lags[1] - a * b) / d[1]
            d = [d[1], np.sqrt(lags[0] - a**2 - b**2)]
            e = [e[1], (value - a * e[0] - b * e[1]) / d[1]]
            total = total - np.log(d[1]) - e[1] ** 2 / 2
        return np.where(in_triangle(theta.T), total, -np.inf)

    prior = {"first": stats.uniform(-2, 4), "second": stats.uniform(-1, 2)}
    arguments = {"simulator": simulate, "prior": prior, "observed": observed, "constraint": in_triangle}
    return Problem(arguments | {"batched": True}, log_posterior, list(truth))


PROBLEMS: dict[str, Callable[[np.random.Generator], Problem]] = {
    "ODE, one noise scale": ode,
    "ODE, two noise scales": lambda rng: ode(rng, (2.0, 0.4)),
    "correlated prior": correlated,
    "MA(2)": moving_average,
    "MA(2), near an edge": lambda rng: moving_average(rng, (-1.1, 0.2)),
}


def errors(draws: np.ndarray, exact: np.ndarray) -> tuple[float, float]:
    """Of the worst parameter: its mean's in standard deviations, and its spread's as a share."""
    spread = exact.std(axis=0)
    shifts, ratios = (draws.mean(axis=0) - exact.mean(axis=0)) / spread, draws.std(axis=0) / spread
    return np.abs(shifts).max(), np.abs(ratios - 1).max()


def trial(make_fn: Callable[[np.random.Generator], Problem], seed: int) -> tuple[float, float, bool, int]:
    """The two errors, whether there was a warning, and how many draws break the constraint."""
    problem = make_fn(rng := np.random.default_rng(seed))
    posterior = hpc_abc.infer(**problem.arguments, seed=seed, quiet=True)
    allows_fn = problem.arguments.get("constraint", lambda theta: True)
    broken = sum(not allows_fn(theta) for theta in posterior.samples)
    return *errors(posterior.samples, metropolis(problem, rng)), bool(posterior.warnings), broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--only", default="", help="problems with this in their name")
    options = parser.parse_args()
    warnings.simplefilter("ignore", hpc_abc.InferenceWarning)
    print("problem | worst mean, in sd | worst spread | within both | warned | draws that break a constraint")
    seeds = range(options.first, options.first + options.seeds)
    for name in (name for name in PROBLEMS if options.only in name):
        means, spreads, warned, broken = np.transpose([trial(PROBLEMS[name], seed) for seed in seeds])
        within = ((means <= MEAN_ERROR) & (spreads <= SPREAD_ERROR)).sum()
        counts = f"{within} of {len(seeds)}", int(warned.sum()), int(broken.sum())
        print(name, means.round(2), spreads.round(2), *counts, sep=" | ")


if __name__ == "__main__":
    main()
