"""`hpc_abc.infer` with `noise=` against exact posteriors and evidences, over several seeds.

A run is right if every mean is within 0.2 sd and every spread within 15%. All data are synthetic, but for
Upton's theophylline table, which is used if its path is given.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
import pandas as pd
from scipy import special, stats

import hpc_abc
from benchmarks import known_posteriors, real_priors

MEAN_ERROR, SPREAD_ERROR = 0.2, 0.15
Generator = np.random.Generator


class Known(NamedTuple):
    arguments: dict[str, Any]  # of `infer`
    mean: np.ndarray
    sd: np.ndarray
    log_evidence: float = np.nan

    def errors(self, samples: np.ndarray) -> tuple[float, float]:
        """The worst of the means, in standard deviations, and of the spreads, as a share."""
        gaps = (samples.mean(axis=0) - self.mean) / self.sd, samples.std(axis=0) / self.sd - 1
        return float(np.abs(gaps[0]).max()), float(np.abs(gaps[1]).max())

    def infer(self, **options: Any) -> Any:
        return hpc_abc.infer(**{"batched": 1_000, "quiet": True} | self.arguments | options)


def _arguments(simulator: Any, prior: Any, observed: Any, noise: Any, **more: Any) -> dict[str, Any]:
    return {"simulator": simulator, "prior": prior, "observed": observed, "noise": noise} | more


def _log_joint(arguments: dict[str, Any], theta: np.ndarray) -> np.ndarray:
    """log prior + log likelihood. An unknown noise scale is the last column."""
    priors, noise = list(arguments["prior"].values()), arguments["noise"]
    values = arguments["simulator"](theta[:, : len(priors)], None)
    if hasattr(noise, "logpdf"):
        priors, noise = [*priors, noise], {"scale": theta[:, -1:]}
    error = stats.t(noise["dof"]) if noise.get("dof") else stats.norm()
    terms = error.logpdf((arguments["observed"] - values) / noise["scale"]) - np.log(noise["scale"])
    return terms.sum(axis=1) + sum(prior.logpdf(x) for prior, x in zip(priors, theta.T, strict=True))


def _grid(*ranges: tuple[float, float], points: int = 160_000) -> tuple[np.ndarray, float]:
    """The centres of the cells, and the log of a cell's volume."""
    count = round(points ** (1 / len(ranges)))
    axes = [low + (high - low) * (np.arange(count) + 0.5) / count for low, high in ranges]
    volume = np.log(np.ptp(ranges, axis=1) / count).sum()
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(ranges)), volume


def gridded(arguments: dict[str, Any], *ranges: tuple[float, float], points: int = 160_000) -> Known:
    grid, log_volume = _grid(*ranges, points=points)
    log_joint = np.concatenate([_log_joint(arguments, part) for part in np.array_split(grid, 20)])
    weights = special.softmax(log_joint)
    mean = weights @ grid
    return Known(
        arguments, mean, np.sqrt(weights @ (grid - mean) ** 2), special.logsumexp(log_joint) + log_volume
    )


def restated(problem: known_posteriors.Problem, **more: Any) -> Known:
    """With its errors taken out of the simulator. Those with over two parameters are Gaussian."""
    assert problem.without_noise
    (simulator, noise), draws = problem.without_noise, problem.exact()
    arguments = _arguments(simulator, problem.prior, problem.observed, noise, **more)
    if draws.shape[1] <= 2:
        return gridded(arguments, *zip(draws.min(axis=0), draws.max(axis=0), strict=True))
    mean = draws.mean(axis=0)
    log_evidence = (
        _log_joint(arguments, mean[None])[0] + np.linalg.slogdet(2 * np.pi * np.cov(draws.T))[1] / 2
    )
    return Known(arguments, mean, draws.std(axis=0), log_evidence)


def normal_sample(size: int, rng: Generator) -> Known:
    prior, observed = {"mean": stats.uniform(-5, 10)}, rng.normal(1, 0.7, size)
    arguments = _arguments(lambda mean, rng: np.tile(mean, size), prior, observed, stats.uniform(0.1, 5))
    return gridded(arguments, (-0.5, 2.5), (0.2, 2), points=20_000)


def funnel(tau: float, rng: Generator, size: int = 12, noise: float = 0.1) -> Known:
    """mu + tau · z. Given mu and tau, the data and z are Gaussian."""
    observed = rng.normal(rng.normal(0.5, tau, size), noise)
    prior = {"mu": stats.norm(), "tau": stats.halfnorm()} | {f"z{i}": stats.norm() for i in range(size)}
    grid, log_volume = _grid((-3, 3), (0, 4))
    mu, spread = grid[:, :1], grid[:, 1:]
    variance = spread**2 + noise**2
    log_joint = stats.norm.logpdf(observed, mu, np.sqrt(variance)).sum(axis=1)
    log_joint += (prior["mu"].logpdf(mu) + prior["tau"].logpdf(spread))[:, 0]
    weights, means = special.softmax(log_joint), np.hstack([grid, spread * (observed - mu) / variance])
    variances = weights @ (means - weights @ means) ** 2
    variances[2:] += weights @ (noise**2 / variance)
    arguments = _arguments(lambda x, rng: x[:, :1] + x[:, 1:2] * x[:, 2:], prior, observed, noise)
    return Known(arguments, weights @ means, np.sqrt(variances), special.logsumexp(log_joint) + log_volume)


def infected(theta: np.ndarray, rng: Any) -> np.ndarray:
    """Of 1,000 people, on every third day of an SIR epidemic."""
    (contact, recovery), susceptible, ill, path = theta.T, 995.0, 5.0, []
    for _ in range(60):
        new = susceptible * -np.expm1(-contact * ill / 2_000)
        susceptible, ill = susceptible - new, ill * np.exp(-recovery / 2) + new
        path.append(ill)
    return np.transpose(path[5::6])


def epidemic(budget: int, rng: Generator) -> Known:
    prior = {"contact": stats.uniform(0.05, 1.95), "recovery": stats.uniform(0.02, 0.98)}
    observed = rng.normal(infected(np.array([[0.6, 0.2]]), None)[0], 15)
    arguments = _arguments(infected, prior, observed, {"scale": 15}, simulations=budget)
    return gridded(arguments, (0.5, 0.7), (0.15, 0.25), points=10_000)


def small_mode(rng: Generator) -> Known:
    """Half of the posterior is in a well that covers 0.5% of the prior, and nothing outside hints at it."""
    centre, side = rng.uniform(0.6, 0.9, 2), 0.005**0.5

    def simulate(theta: np.ndarray, rng: Any) -> np.ndarray:
        is_inside = (np.abs(theta - centre) < side / 2).all(axis=1, keepdims=True)
        return theta - np.where(is_inside, centre, 0.25)

    arguments = _arguments(simulate, dict.fromkeys("ab", stats.uniform()), [0, 0], {"scale": 0.005})
    return gridded(arguments, (0, 1), (0, 1), points=250_000)


def many_modes(rng: Generator) -> Known:
    """Four parameters that are each seen through their square."""
    prior, observed = stats.uniform(-1, 2), rng.uniform(0.2, 0.8, 4)
    alone = [
        gridded(_arguments(lambda x, rng: x**2, {"a": prior}, x, {"scale": 0.02}), (-1, 1), points=2_000)
        for x in observed
    ]
    _, means, sds, log_evidences = zip(*alone, strict=True)
    arguments = alone[0].arguments | {"prior": dict.fromkeys("abcd", prior), "observed": observed}
    return Known(arguments, np.concatenate(means), np.concatenate(sds), sum(log_evidences))


def frequency(rng: Generator) -> Known:
    """A sine, whose likelihood has many false peaks."""
    times = np.sort(rng.uniform(0, 20, 15))
    prior = {"frequency": stats.uniform(0, 10), "amplitude": stats.uniform(0, 3)}
    observed = rng.normal(np.sin(3.3 * times), 0.3)
    arguments = _arguments(
        lambda x, rng: x[:, 1:] * np.sin(x[:, :1] * times), prior, observed, {"scale": 0.3}
    )
    return gridded(arguments, (3.1, 3.5), (0, 3), points=40_000)


def decays(rng: Generator) -> Known:
    """Two exponentials that can swap places, with a thin tail where one of them is gone by the first time."""
    times, log_rate = np.linspace(0.2, 5, 12), stats.uniform(-4, 8)

    def simulate(theta: np.ndarray, rng: Any) -> np.ndarray:
        return theta[:, 2:] * np.exp(-np.exp(theta[:, :2, None]) * times).sum(axis=1)

    observed = rng.normal(simulate(np.array([[-0.9, 0.4, 2.0]]), None)[0], 0.05)
    prior = {"a": log_rate, "b": log_rate, "height": stats.uniform(0, 5)}
    arguments = _arguments(simulate, prior, observed, {"scale": 0.05})
    return gridded(arguments, (-1.4, 4), (-1.4, 4), (1.5, 4.5), points=3_000_000)


def predator_and_prey(rng: Generator) -> Known:
    problem = real_priors.ode(rng, (1.0, 0.5))
    draws = real_priors.metropolis(problem, rng)
    return Known(problem.arguments, draws.mean(axis=0), draws.std(axis=0))


def scattered(scatter: float, rng: Generator) -> Known:
    """A curve whose simulator has normal scatter of its own, so many times the noise."""
    times, prior = np.linspace(0, 2, 8), {"height": stats.uniform(0, 10), "rate": stats.uniform(0, 3)}

    def curve(theta: np.ndarray, rng: Any) -> np.ndarray:
        return theta[:, :1] * np.exp(-theta[:, 1:] * times)

    total = 0.2
    noise = total / np.hypot(1, scatter)
    observed = rng.normal(curve(np.array([[5.0, 1]]), None)[0], total)
    known = gridded(_arguments(curve, prior, observed, {"scale": total}), (3, 7), (0.4, 1.6), points=10_000)
    noisy = {"simulator": lambda theta, rng: rng.normal(curve(theta, None), scatter * noise), "noise": noise}
    return known._replace(arguments=known.arguments | noisy)


@numba.njit
def _react(rates: np.ndarray, counts: np.ndarray, rng: Generator) -> None:
    """Gillespie's algorithm for two units of time, on each row of prey and predators. Prey stop at 2,000."""
    for row in range(len(counts)):
        (birth, predation, death), (prey, predators), clock = rates[row], counts[row], 0.0
        while True:
            born, eaten = birth * prey * (prey < 2_000), predation * prey * predators
            total = born + eaten + death * predators + 1e-12
            clock += rng.standard_exponential() / total
            if clock > 2:
                break
            event = total * rng.random()
            prey += (event < born) - (born <= event < born + eaten)
            predators += (born <= event < born + eaten) - (event >= born + eaten)
        counts[row] = prey, predators


def _reactions(theta: np.ndarray, rng: Generator) -> np.ndarray:
    counts, path = np.tile([50.0, 100.0], (len(theta), 1)), []
    for _ in range(8):
        _react(theta, counts, rng)
        path.append(counts.copy())
    return np.stack(path, axis=1)


def gillespie(rng: Generator, noise: float = 10, draws: int = 2_000, filtered: int = 500) -> Known:
    """Lotka-Volterra. The reference weights draws by a particle filter, and is good to about 0.04 sd."""
    truth = np.array([1, 0.005, 0.6])
    observed = rng.normal(_reactions(truth[None], rng)[0], noise)
    prior = {
        name: stats.loguniform(x / 4, x * 3)
        for name, x in zip(("birth", "predation", "death"), truth, strict=True)
    }

    def log_likelihood(theta: np.ndarray) -> float:
        counts, total = np.tile([50.0, 100.0], (filtered, 1)), 0.0
        for seen in observed:
            _react(np.tile(theta, (filtered, 1)), counts, rng)
            log_weights = -(((counts - seen) / noise) ** 2).sum(axis=1) / 2 - np.log(2 * np.pi * noise**2)
            total += special.logsumexp(log_weights) - np.log(filtered)
            counts = rng.choice(counts, filtered, p=special.softmax(log_weights))
        return total

    centre, covariance = np.log(truth), 0.06**2 * np.eye(3)
    for count in (250, 250, draws):
        proposal = stats.multivariate_t(centre, covariance, df=8)
        logs = proposal.rvs(count, rng)
        log_weights = np.array(list(map(log_likelihood, np.exp(logs)))) - proposal.logpdf(logs)
        weights = special.softmax(log_weights)
        centre, covariance = weights @ logs, 1.3 * np.cov(logs.T, aweights=weights)
    mean = weights @ np.exp(logs)
    sd = np.sqrt(weights @ (np.exp(logs) - mean) ** 2)
    log_evidence = special.logsumexp(log_weights) - np.log(draws) - 3 * np.log(np.log(12))
    return Known(_arguments(_reactions, prior, observed, noise), mean, sd, log_evidence)


def noise_inside(known: Known) -> Known:
    """The same problem, as a user would pose it who adds the errors in the simulator."""
    simulate, noise = known.arguments["simulator"], known.arguments["noise"]
    inside = {"simulator": lambda theta, rng: rng.normal(simulate(theta, rng), noise), "noise": None}
    return known._replace(arguments=known.arguments | inside)


def theophylline(path: str, rng: Generator, chains: int = 50, sweeps: int = 4_000) -> Known:
    """Each subject's log rates are mu + tau · z: 43 parameters. The reference is Metropolis in Gibbs."""
    table = pd.read_csv(path)
    time, dose, observed = (table[name].to_numpy().reshape(12, 11) for name in ("Time", "Dose", "conc"))
    centre = np.log([1.5, 0.04, 0.5])

    def curves(logs: np.ndarray) -> np.ndarray:
        absorption, clearance, volume = np.moveaxis(np.exp(logs), -1, 0)[..., None]
        slower, gap = np.minimum(absorption, clearance / volume), np.abs(absorption - clearance / volume)
        return dose / volume * absorption * time * np.exp(-slower * time) * special.exprel(-gap * time)

    def simulate(theta: np.ndarray, rng: Any) -> np.ndarray:
        return curves(theta[:, None, :3] + theta[:, None, 3:6] * theta[:, 6:].reshape(-1, 12, 3))

    def scale(squares: np.ndarray, count: int, old: np.ndarray, width: float) -> np.ndarray:
        """Drawn as under a flat prior, and accepted by the half-normal one."""
        new = np.sqrt(squares / rng.chisquare(count - 1, old.shape))
        return np.where(np.log(rng.random(old.shape)) < (old**2 - new**2) / (2 * width**2), new, old)

    logs, mu = np.tile(centre, (chains, 12, 1)), np.tile(centre, (chains, 1, 1))
    tau, noise, kept = np.full((chains, 1, 3), 0.3), np.ones((chains, 1)), []
    squares = ((curves(logs) - observed) ** 2).sum(axis=-1)
    for _ in range(sweeps):
        new = logs + np.array([0.15, 0.1, 0.05]) * rng.standard_normal(logs.shape)
        new_squares = ((curves(new) - observed) ** 2).sum(axis=-1)
        gain = (squares - new_squares) / noise**2 + (((logs - mu) ** 2 - (new - mu) ** 2) / tau**2).sum(
            axis=-1
        )
        taken = np.log(rng.random(gain.shape)) < gain / 2
        logs, squares = np.where(taken[..., None], new, logs), np.where(taken, new_squares, squares)
        precision = 1 + 12 / tau**2
        mu = rng.normal((centre + logs.sum(axis=1, keepdims=True) / tau**2) / precision, precision**-0.5)
        tau = scale(((logs - mu) ** 2).sum(axis=1, keepdims=True), 12, tau, 0.5)
        noise = scale(squares.sum(axis=1, keepdims=True), observed.size, noise, 2)
        kept.append(np.hstack([mu[:, 0], tau[:, 0], ((logs - mu) / tau).reshape(chains, -1), noise]))
    draws = np.vstack(kept[sweeps // 4 :])
    prior = {f"mu{i}": stats.norm(x) for i, x in enumerate(centre)}
    prior |= {f"tau{i}": stats.halfnorm(0, 0.5) for i in range(3)} | {
        f"z{i}": stats.norm() for i in range(36)
    }
    return Known(
        _arguments(simulate, prior, observed, stats.halfnorm(0, 2)), draws.mean(axis=0), draws.std(axis=0)
    )


PROBLEMS: dict[str, Callable[[Generator], Known]] = {
    **{
        name: lambda rng, problem=problem: restated(problem)
        for name, problem in known_posteriors.PROBLEMS.items()
        if problem.without_noise
    },
    "sample of 20": partial(normal_sample, 20),
    "sample of 200": partial(normal_sample, 200),
    "100 parameters": lambda rng: restated(known_posteriors.linear(np.eye(100), 0.3, 1)),
    "funnel": partial(funnel, 1.0),
    "thin funnel": partial(funnel, 1.0, noise=0.01),
    "funnel's neck": partial(funnel, 0.1),
    "epidemic, budget 500": partial(epidemic, 500),
    "epidemic, budget 2,000": partial(epidemic, 2_000),
    "small mode": small_mode,
    "16 modes": many_modes,
    "frequency": frequency,
    "two decays": decays,
    "predator and prey": predator_and_prey,
    "scatter 0.3": partial(scattered, 0.3),
    "scatter 1": partial(scattered, 1),
    "scatter 20": partial(scattered, 20),
    "gillespie": gillespie,
    "gillespie, noise inside": lambda rng: noise_inside(gillespie(rng)),
}


def trial(known: Known, seeds: range, **options: Any) -> dict[str, Any]:
    began = time.process_time()
    runs = [known.infer(seed=seed, **options) for seed in seeds]
    seconds = (time.process_time() - began) / len(runs)
    mean, spread = np.transpose([known.errors(run.samples) for run in runs])
    is_right = (mean <= MEAN_ERROR) & (spread <= SPREAD_ERROR)
    # A warning about the fit is of the data, which the seeds share.
    is_warned = np.array([any("fit" not in text.split() for text in run.warnings) for run in runs])
    gap = pd.Series([run.record.log_evidence - known.log_evidence for run in runs])  # its mean skips NaN
    error = pd.Series([run.record.log_evidence_error for run in runs])
    return {
        "mean": mean.max(),
        "spread": spread.max(),
        "right": is_right.sum(),
        "warned": is_warned.sum(),
        "wrong unwarned": (~is_right & ~is_warned).sum(),
        "evidence off": np.sqrt((gap**2).mean()),
        "its error": np.sqrt((error**2).mean()),
        "simulations": round(np.mean([run.simulations for run in runs])),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", help="by default, all")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=100, help="seed, which also makes the data")
    parser.add_argument("--simulations", type=int)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--theophylline", help="the path of its table")
    given = parser.parse_args()
    problems = PROBLEMS | (
        {"theophylline": partial(theophylline, given.theophylline)} if given.theophylline else {}
    )
    options = {"method": given.method} | ({"simulations": given.simulations} if given.simulations else {})
    warnings.simplefilter("ignore", hpc_abc.InferenceWarning)
    for number, name in enumerate(given.problems or problems):
        known = problems[name](np.random.default_rng(given.first))
        row = trial(known, range(given.first, given.first + given.seeds), **options)
        if not number:
            print(" " * 28, *row, sep="  ")
        print(f"{name:28}", *(f"{round(x, 2):{len(key)}}" for key, x in row.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()
