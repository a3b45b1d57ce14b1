"""`infer` with no noise model, on synthetic problems that have misled simulation-based methods.

A run is right if its means are within 0.2 sd of the exact ones, and its spreads within 15%. Every other run
should have a warning, and at most a tenth of the right ones.
"""

import argparse
import sys
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy import special, stats

import hpc_abc
from benchmarks import known_posteriors, real_priors
from benchmarks.known_posteriors import EXACT_DRAWS, Problem, linear, noisy, on_grid

Generator = np.random.Generator


def _g_and_k(theta: np.ndarray, z: np.ndarray) -> np.ndarray:
    a, b, g, k = theta.T[:, :, None]
    return a + b * (1 + 0.8 * np.tanh(g * z / 2)) * (1 + z * z) ** k * z


def g_and_k(size: int) -> Problem:
    """Its density is that of z, over the slope of the quantile function."""
    truth, z = [3, 1, 2, 0.5], np.linspace(-6, 6, 601)

    def simulate(theta: np.ndarray, rng: Generator) -> np.ndarray:
        return _g_and_k(theta, rng.standard_normal((len(theta), size)))

    observed = np.sort(simulate(np.array([truth]), np.random.default_rng(1))[0])

    def log_posterior(theta: np.ndarray) -> np.ndarray:
        quantiles = _g_and_k(theta, z)
        densities = -z * z / 2 - np.log(np.gradient(quantiles, axis=1))
        sums = [
            np.interp(observed, x, y, -np.inf, -np.inf).sum()
            for x, y in zip(quantiles, densities, strict=True)
        ]
        return np.where(((theta > 0) & (theta < 10)).all(axis=1), sums, -np.inf)

    exact = partial(
        real_priors.metropolis, real_priors.Problem({}, log_posterior, truth), np.random.default_rng(0)
    )
    prior = dict.fromkeys("abgk", stats.uniform(0, 10))
    return Problem(simulate, prior, np.random.default_rng(0).permutation(observed), exact)


def epidemic(days: int = 12, people: int = 300) -> Problem:
    """A chain-binomial SIR model, whose new cases and recoveries are counted each day."""

    def chances(theta: np.ndarray, ill: Any) -> tuple[np.ndarray, np.ndarray]:
        return -np.expm1(-theta[:, 0] * ill / people), -np.expm1(-theta[:, 1])

    def simulate(theta: np.ndarray, rng: Generator) -> np.ndarray:
        well, ill, counts = np.full(len(theta), people - 5), np.full(len(theta), 5), []
        for _ in range(days):
            cases, recovered = map(rng.binomial, (well, ill), chances(theta, ill))
            well, ill = well - cases, ill + cases - recovered
            counts.append([cases, recovered])
        return np.transpose(counts, (2, 0, 1))

    (observed,) = simulate(np.array([[1.0, 0.3]]), np.random.default_rng(1))

    def log_likelihood(theta: np.ndarray) -> np.ndarray:
        well, ill, total = people - 5, 5, 0.0
        for cases, recovered in observed:
            total += sum(map(stats.binom.logpmf, (cases, recovered), (well, ill), chances(theta, ill)))
            well, ill = well - cases, ill + cases - recovered
        return total

    prior = {"infection": stats.uniform(0, 3), "recovery": stats.uniform(0, 1)}
    return Problem(simulate, prior, observed, partial(on_grid, prior, log_likelihood, (0.5, 2), (0.1, 0.6)))


def moving_average(truth: tuple[float, float]) -> Problem:
    """MA(2), whose simulator fails outside its triangle."""
    given = real_priors.moving_average(np.random.default_rng(1), truth)

    def simulate(theta: np.ndarray, rng: Generator) -> np.ndarray:
        series = given.arguments["simulator"](theta, rng)
        return np.where(real_priors.in_triangle(theta.T)[:, None], series, np.nan)

    prior, observed = given.arguments["prior"], given.arguments["observed"]
    return Problem(
        simulate, prior, observed, partial(real_priors.metropolis, given, np.random.default_rng(0))
    )


def eight_modes() -> Problem:
    def exact() -> np.ndarray:
        rng = np.random.default_rng(0)
        return rng.normal([1, 1.5, 2], 0.1, (EXACT_DRAWS, 3)) * rng.choice([-1, 1], (EXACT_DRAWS, 3))

    prior = dict.fromkeys("abc", stats.uniform(-3, 6))
    return Problem(lambda theta, rng: rng.normal(np.abs(theta), 0.1), prior, [1, 1.5, 2], exact)


def uniform_sample(size: int) -> Problem:
    """The likelihood has a cliff at the largest value."""
    prior, observed = {"top": stats.loguniform(0.1, 10)}, stats.uniform(0, 2).rvs(size, 1)
    exact = partial(on_grid, prior, lambda grid: -size * np.log(grid[:, 0]), (observed.max(), 10))
    return Problem(lambda top, rng: top * rng.random((len(top), size)), prior, observed, exact)


def mixed_sample(size: int) -> Problem:
    """Two normal components, of which either may be the first."""
    prior, rng = dict.fromkeys("ab", stats.norm(0, 3)), np.random.default_rng(1)

    def simulate(theta: np.ndarray, rng: Generator) -> np.ndarray:
        return rng.normal(np.where(rng.random((len(theta), size)) < 0.5, theta[:, :1], theta[:, 1:]))

    (observed,) = simulate(np.array([[-1.0, 2.0]]), rng)

    def log_likelihood(grid: np.ndarray) -> np.ndarray:
        return sum(special.logsumexp(-((value - grid) ** 2) / 2, axis=1) for value in observed)

    return Problem(simulate, prior, observed, partial(on_grid, prior, log_likelihood, (-3, 4), (-3, 4)))


def unknown_size() -> Problem:
    """Binomial counts. Their size is an integer, and cannot be less than the largest of them."""
    prior, observed = {"size": stats.randint(1, 41), "chance": stats.beta(8, 2)}, np.array([9, 12, 10, 11, 8])

    def exact() -> np.ndarray:
        rng = np.random.default_rng(0)
        theta = np.column_stack([one.rvs(10 * EXACT_DRAWS, random_state=rng) for one in prior.values()])
        weights = stats.binom.pmf(observed, theta[:, :1], theta[:, 1:]).prod(axis=1)
        return rng.choice(theta, EXACT_DRAWS, p=weights / weights.sum())

    def simulate(theta: np.ndarray, rng: Generator) -> np.ndarray:
        return rng.binomial(theta[:, :1].astype(int), theta[:, 1:], (len(theta), len(observed)))

    return Problem(simulate, prior, observed, exact)


VAGUE = Problem(
    lambda rate, rng: rng.poisson(rate, (len(rate), 5)),
    {"rate": stats.gamma(0.001, scale=1000)},
    [3, 5, 4, 6, 2],
    lambda: stats.gamma(20.001, scale=1 / 5.001).rvs((EXACT_DRAWS, 1), 0),
)
TIMES = np.linspace(0.25, 4, 16)
WILD = noisy(
    lambda theta: theta[:, :1] * np.exp(-theta[:, 1:] * TIMES),
    stats.cauchy(0, 0.1),
    dict.fromkeys("ab", stats.uniform(0, 5)),
    3 * np.exp(-TIMES) + stats.cauchy(0, 0.1).rvs(len(TIMES), 1),
    (1.5, 5),
    (0.4, 2),
)

# Each with the arguments of `infer` that are not the defaults.
PROBLEMS: dict[str, tuple[Problem, dict[str, Any]]] = {
    name: (problem, {}) for name, problem in known_posteriors.PROBLEMS.items()
} | {
    "vague prior": (VAGUE, {}),
    "g-and-k": (g_and_k(1_000), {}),
    "g-and-k, iid": (g_and_k(1_000), {"iid": True, "simulations": 10_000}),
    "100 parameters": (linear(np.eye(100), 0.5, 1), {}),
    "epidemic, 500": (epidemic(), {"simulations": 500}),
    "epidemic, 5,000": (epidemic(), {"simulations": 5_000}),
    "MA(2), 900": (moving_average((0.6, 0.2)), {"simulations": 900}),
    "MA(2)": (moving_average((0.6, 0.2)), {"simulations": 20_000}),
    "MA(2) near an edge": (moving_average((-1.1, 0.2)), {"simulations": 20_000}),
    "unknown size": (unknown_size(), {"simulations": 10_000}),
    "eight modes": (eight_modes(), {"simulations": 10_000}),
    "uniform sample": (uniform_sample(10), {"simulations": 10_000}),
    "mixed sample, iid": (mixed_sample(200), {"iid": True, "simulations": 10_000}),
    "decay, Cauchy errors": (WILD, {"simulations": 10_000}),
}


def impossible(problem: Problem, draws: np.ndarray, exact: np.ndarray) -> float:
    """The share of the draws that cannot be simulated, or have an integer below all exact ones."""
    failed = np.isnan(problem.simulate(draws, np.random.default_rng(0))).reshape(len(draws), -1).any(axis=1)
    below = (draws < exact.min(axis=0)) | (draws % 1 != 0)
    return float(np.mean(failed | below[:, (exact % 1 == 0).all(axis=0)].any(axis=1)))


def trials(problem: Problem, settings: dict[str, Any], seeds: range) -> np.ndarray:
    """For each seed: the worst errors of a mean and a spread, impossible draws, a warning and CPU seconds."""
    exact, rows = problem.exact(), []
    for seed in seeds:
        began = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            found = hpc_abc.infer(*problem[:3], seed=seed, batched=1_000, quiet=True, **settings)
        mean = np.abs(found.samples.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)
        spread = np.abs(found.samples.std(axis=0) / exact.std(axis=0) - 1)
        is_warned = not found.record.converged or found.fit.doubtful
        seconds = time.process_time() - began
        rows.append([mean.max(), spread.max(), impossible(problem, found.samples, exact), is_warned, seconds])
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--first", type=int, default=100, help="seed")
    parser.add_argument("--seeds", type=int, default=10)
    options, totals = parser.parse_args(), np.zeros(3, int)
    print(f"{'':30}{'mean':>12}{'spread':>12}  right  but warned  wrong, unwarned  CPU s  impossible")
    for name in options.problems:
        mean, spread, lost, warned, seconds = trials(
            *PROBLEMS[name], range(options.first, options.first + options.seeds)
        ).T
        right = (mean <= 0.2) & (spread <= 0.15)
        counts = right.sum(), (right & (warned == 1)).sum(), (~right & (warned == 0)).sum()
        errors = "".join(f"{np.median(x):7.2f}{x.max():5.2f}" for x in (mean, spread))
        tally = f"{counts[0]:7}{counts[1]:12}{counts[2]:17}"
        print(f"{name:30}{errors}{tally}{np.median(seconds):7.1f}{lost.mean():12.2%}", flush=True)
        totals += counts
    print(f"Errors are the median and the largest. Of {totals[0]} right runs {totals[1]} were warned of.")
    sys.exit(bool(totals[2] or totals[1] > 0.1 * totals[0]))


if __name__ == "__main__":
    main()
