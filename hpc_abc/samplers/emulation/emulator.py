"""An emulator: where it is trained, how it is fitted and judged, and what it predicts for one case."""

from typing import NamedTuple

import numpy as np
import scipy

from hpc_abc.errors import SimulationError
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Domain, Model
from hpc_abc.problem.priors import NormalisedPrior, Prior
from hpc_abc.samplers.descent import Size
from hpc_abc.samplers.emulation.network import Network, predict
from hpc_abc.samplers.emulation.training import train

WIDE = Size(width=48, layers=4, steps=1_400)  # for a whole prior
HELD_OUT = 0.06  # of the simulations
FEWEST = 40  # that succeeded, to fit anything
OUTLIERS = 0.05  # the share of the training simulations that is kept


class Outliers(NamedTuple):
    """The training simulations that the network fits worst, such as those in a narrow window of the prior."""

    position: np.ndarray = np.empty((0, 0))  # (outliers, inputs)
    results: np.ndarray = np.empty((0, 0))  # (outliers, values)
    share: float = 0.0  # of the prior, that each stands for


class Emulator(NamedTuple):
    network: Network  # for every value of the domain's case
    places: np.ndarray  # of those values on the model's axis, if it interpolates between them
    error: np.ndarray  # each value's root-mean-square error on held-out simulations, their scatter included
    simulations: int
    outliers: Outliers = Outliers()  # none if it interpolates, as no case has the places that they have


def normalised(prior: Prior) -> Prior:
    """In normal coordinates, whichever the model's sampler uses."""
    return prior if isinstance(prior, NormalisedPrior) else NormalisedPrior(prior.marginals)


def training_points(
    model: Model, domain: Domain, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Positions from the prior and the domain, and their θ."""
    prior = normalised(model.prior(None))
    own, extras = prior.draw(count, rng), rng.standard_normal((count, len(domain.extras)))
    return np.hstack([own, extras]), np.hstack([prior.theta(own), domain.natural(extras)])


def comparable(model: Model, case: Case, results: np.ndarray) -> np.ndarray:
    """(n, values): g of the results, as the noise model has it."""
    noise = model.noise(case)
    assert noise is not None
    return noise.link(results).reshape(len(results), case.observed.size)


def fit(
    position: np.ndarray, values: np.ndarray, bounded: np.ndarray, size: Size, rng: np.random.Generator
) -> Emulator:
    """Some simulations are held out. They give the error, and widen spreads that the fit has flattered."""
    count, usable = len(values), np.isfinite(values).any(axis=1)
    if usable.sum() < FEWEST:
        raise SimulationError(
            f"only {usable.sum()} of {count} simulations succeeded: too few for an emulator"
        )
    position, values = position[usable], values[usable]
    held = max(FEWEST // 4, round(HELD_OUT * len(values)))
    network = train(position[held:], values[held:], bounded, size, rng)
    mean, spread = predict(network, position[:held])
    errors = np.ma.masked_invalid(values[:held] - mean)
    flattery = max(1.0, float(np.sqrt(np.ma.minimum((errors / spread) ** 2, 25).mean())))
    error = np.sqrt((errors**2).mean(axis=0)).filled(np.nan)
    return Emulator(network.widened(flattery), np.empty(0), error, count)


def _outlying(network: Network, position: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows that are furthest from the network, in each value's usual spread."""
    mean, spread = predict(network, position)
    errors = np.ma.masked_invalid(np.abs(values - mean) / np.median(spread, axis=0)).max(axis=1).filled(0)
    return np.argsort(-errors, kind="stable")[: round(OUTLIERS * len(errors))]


def fit_domain(
    model: Model, domain: Domain, position: np.ndarray, results: np.ndarray, rng: np.random.Generator
) -> Emulator:
    """From the results of `training_points`."""
    bounded = np.append(normalised(model.prior(None)).bounded(), np.zeros(len(domain.extras), bool))
    values = comparable(model, domain.case, results)
    emulator = fit(position, values, bounded, WIDE, rng)
    if domain.interpolates and model.axis:
        return emulator._replace(places=np.asarray(domain.case.conditions[model.axis.name], float))
    rows = _outlying(emulator.network, position, values)
    outliers = Outliers(position[rows], results.reshape(values.shape)[rows], 1 / len(position))
    return emulator._replace(outliers=outliers)


def interpolation(knots: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(knots, places): a cubic spline in the log of the place, flat beyond its ends. 0 stands alone."""
    inner = knots[knots > 0]
    spline = scipy.interpolate.CubicSpline(np.log(inner), np.eye(len(knots))[knots > 0], bc_type="natural")
    between = spline(np.log(np.clip(places, inner[0], inner[-1]))).T
    return np.where(np.isin(places, knots), knots[:, None] == places, between)


def for_case(emulator: Emulator, model: Model, case: Case) -> Network:
    """The network that gives the values which the case measured, flattened."""
    if not len(emulator.places) or model.axis is None:
        return emulator.network.of(case.measured.ravel())
    weights = interpolation(emulator.places, np.asarray(case.conditions[model.axis.name], float))
    matrix = np.kron(weights, np.eye(case.observed.size // len(case.observed)))
    return emulator.network.combined(matrix[:, case.measured.ravel()])
