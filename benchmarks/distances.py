"""`infer` with a user's own `distance`, on synthetic problems whose posteriors are known.

A result is right if every mean is within 0.2 sd, and every spread within 15%.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, special, stats

from benchmarks.known_posteriors import on_grid
from hpc_abc.problem.sample import Sample
from hpc_abc.running.users.priors import make_prior
from hpc_abc.samplers.distance.sampler import OwnDistance
from hpc_abc.samplers.interface import Measure, Plan, Target

SEEDS = range(40, 50)  # the constants were chosen on others
Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Problem(NamedTuple):
    simulate: Callable[[np.ndarray, np.random.Generator], np.ndarray]  # batched
    prior: dict[str, Any]
    observed: np.ndarray
    distance: Distance  # along the last axis
    moments: Callable[[], tuple[np.ndarray, np.ndarray]]  # the posterior's means and sds


def norm(order: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.norm(x - y, order, axis=-1)


euclidean = partial(norm, 2)


def _moments(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return draws.mean(axis=0), draws.std(axis=0)


def linear(design: np.ndarray, noise: Any, distance: Distance) -> Problem:
    """x = design · θ + normal noise, with standard normal priors."""
    outputs, parameters = design.shape
    rng, noise = np.random.default_rng(parameters), np.broadcast_to(noise, outputs)
    observed = design @ rng.normal(size=parameters) + rng.normal(0, noise)
    covariance = np.linalg.inv(np.eye(parameters) + (design.T / noise**2) @ design)
    moments = covariance @ design.T @ (observed / noise**2), np.sqrt(np.diag(covariance))
    prior = {f"t{i}": stats.norm() for i in range(parameters)}
    return Problem(
        lambda theta, rng: rng.normal(theta @ design.T, noise), prior, observed, distance, lambda: moments
    )


def gaussian(parameters: int, distance: Distance) -> Problem:
    return linear(np.eye(parameters), 0.3, distance)


def sample() -> Problem:
    """The mean and sd of 30 values, by Wasserstein's distance."""
    observed = np.random.default_rng(0).normal(1, 2, 30)
    prior = {"mean": stats.norm(0, 5), "sd": stats.loguniform(0.2, 10)}

    def log_likelihood(theta: np.ndarray) -> np.ndarray:
        return stats.norm.logpdf(observed, theta[:, :1], theta[:, 1:]).sum(axis=1)

    return Problem(
        lambda theta, rng: rng.normal(theta[:, :1], theta[:, 1:], (len(theta), 30)),
        prior,
        observed,
        lambda x, y: np.abs(np.sort(x) - np.sort(y)).mean(axis=-1),
        lambda: _moments(on_grid(prior, log_likelihood, (-2, 4), (0.7, 4))),
    )


def counts() -> Problem:
    """Four Poisson rates with gamma priors, by a χ² distance that is not symmetric."""
    observed = np.array([12.0, 30, 7, 55])
    shape, rate = 2 + observed, 1 + 1 / 15
    return Problem(
        lambda theta, rng: rng.poisson(theta),
        {f"t{i}": stats.gamma(2, scale=15) for i in range(4)},
        observed,
        lambda x, y: ((x - y) ** 2 / y).sum(axis=-1),
        lambda: (shape / rate, np.sqrt(shape) / rate),
    )


def decay() -> Problem:
    """A height, a rate and a floor, from ten points of a curve."""
    times, rng = np.linspace(0, 5, 10), np.random.default_rng(3)
    prior = {"height": stats.uniform(0, 4), "rate": stats.loguniform(0.1, 5), "floor": stats.norm()}

    def curve(theta: np.ndarray) -> np.ndarray:
        return theta[:, :1] * np.exp(-theta[:, 1:2] * times) + theta[:, 2:]

    def moments() -> tuple[np.ndarray, np.ndarray]:
        theta = np.column_stack([one.rvs(2_000_000, random_state=rng) for one in prior.values()])
        weights = special.softmax(-0.5 * (euclidean(curve(theta), observed) / 0.2) ** 2)
        return weights @ theta, np.sqrt(weights @ (theta - weights @ theta) ** 2)

    observed = rng.normal(curve(np.array([[2, 1, 0.5]]))[0], 0.2)
    return Problem(lambda theta, rng: rng.normal(curve(theta), 0.2), prior, observed, euclidean, moments)


def mirrored() -> Problem:
    """Two modes: the sign of the first of three parameters cannot be seen."""
    plain = gaussian(3, euclidean)
    observed, shrink = np.array([1.5, 0.5, -1]), 1 / 1.09
    mean, sd = observed * shrink * [0, 1, 1], np.sqrt(0.09 * shrink + (observed * shrink * [1, 0, 0]) ** 2)
    return plain._replace(
        simulate=lambda theta, rng: plain.simulate(np.c_[np.abs(theta[:, 0]), theta[:, 1:]], rng),
        observed=observed,
        moments=lambda: (mean, sd),
    )


def ignoring() -> Problem:
    """The model is wrong about its last output, which the distance leaves out."""
    plain = gaussian(4, lambda x, y: euclidean(x[..., :4], y[:4]))
    return plain._replace(
        simulate=lambda theta, rng: np.c_[plain.simulate(theta, rng), rng.normal(theta[:, 0], 0.1)],
        observed=np.append(plain.observed, plain.observed[0] + 0.5),
    )


def closed(plain: Problem) -> Problem:
    """The distance holds the data itself, and ignores its second argument."""
    return plain._replace(distance=lambda x, _: plain.distance(x, plain.observed))


def of_sums(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Euclidean, in features that mix the values and lose nothing."""
    return euclidean(np.cumsum(x, axis=-1), np.cumsum(y, axis=-1))


def of_cosines(order: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return norm(order, fft.dct(x, norm="ortho"), fft.dct(y, norm="ortho"))


def of_moments(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.hypot(x.mean(axis=-1) - y.mean(), x.std(axis=-1) - y.std())


POLYNOMIAL, LONG = (np.vander(np.linspace(-1, 1, size), 3) for size in (20, 200))
PROBLEMS = {
    # Distances that compare value with value:
    "1, absolute": gaussian(1, euclidean),
    "7, Euclidean": gaussian(7, euclidean),
    "5, Manhattan": gaussian(5, partial(norm, 1)),
    "4, largest": gaussian(4, partial(norm, np.inf)),
    "6, one for each": gaussian(6, lambda x, y: np.abs(x - y)),
    "4, badly scaled": linear(np.diag([10, 3, 1, 1.0]), [3, 0.9, 0.3, 0.3], euclidean),
    "3 from 20, uneven noise": linear(POLYNOMIAL, np.geomspace(0.2, 1, 20), euclidean),
    "3 from 200 values": linear(LONG, 0.5, euclidean),
    "4 counts": counts(),
    "3, a decay": decay(),
    "3, two modes": mirrored(),
    "4, one output ignored": ignoring(),
    "6, closed": closed(gaussian(6, euclidean)),
    # Those that mix them:
    "7, squared sums": gaussian(7, lambda x, y: of_sums(x, y) ** 2),
    "6, sums in two": gaussian(6, lambda x, y: of_sums(*(v.reshape(*v.shape[:-1], 2, 3) for v in (x, y)))),
    "5, Manhattan of cosines": gaussian(5, partial(of_cosines, 1)),
    "3 from 200 sums": linear(LONG, 0.5, of_sums),
    "2, Wasserstein": sample(),
    "2, moments": sample()._replace(distance=of_moments),
    "4, closed sums": closed(gaussian(4, of_sums)),
}


def errors(samples: np.ndarray, moments: tuple[np.ndarray, np.ndarray]) -> tuple[float, float]:
    """The largest error of a mean, in sds, and the ratio of spreads that is farthest from 1."""
    (mean, sd), (found_mean, found_sd) = moments, _moments(samples)
    return np.abs((found_mean - mean) / sd).max(), max(found_sd / sd, key=lambda ratio: abs(ratio - 1))


def is_right(shift: float, ratio: float) -> bool:
    return shift <= 0.2 and abs(ratio - 1) <= 0.15


def sample_of(problem: Problem, simulations: int, seed: int) -> Sample:
    """As `infer` has it, but the distance takes many simulations in a call, which is far quicker."""

    def distances(values: np.ndarray, other: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return problem.distance(values, other).reshape(len(values), -1)

    origin, rng = distances(problem.observed[None], problem.observed)[0], np.random.default_rng(seed)
    prior, measure = (
        make_prior(problem.prior, None, {}),
        Measure(problem.observed, distances, np.isfinite(problem.observed)),
    )
    sampler = OwnDistance(
        Target(prior, origin, None, origin == 0, True, measure), Plan(500, simulations, seed, "")
    )
    state = sampler.start()
    while state.batch is not None:
        values = problem.simulate(state.batch.theta, rng)
        state = sampler.advance(state, np.hstack([distances(values, problem.observed), values]))
    return sampler.result(state).sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=50_000)
    simulations, totals = parser.parse_args().simulations, np.zeros(4, int)
    print("problem | right | right and warned | wrong | wrong and unwarned | worst mean | worst spread")
    for name, problem in PROBLEMS.items():
        moments, runs = problem.moments(), [sample_of(problem, simulations, seed) for seed in SEEDS]
        shifts, ratios = np.array([errors(run.theta, moments) for run in runs]).T
        right = np.array(list(map(is_right, shifts, ratios)))
        warned = np.array([not run.converged for run in runs])
        totals += (tally := np.sum([right, right & warned, ~right, ~right & ~warned], axis=1))
        print(name, *tally, f"{shifts.max():.2f}", f"{ratios[np.abs(ratios - 1).argmax()]:.2f}", sep=" | ")
    print("all", *totals, sep=" | ")


if __name__ == "__main__":
    main()
