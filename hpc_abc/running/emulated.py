"""An emulator for each case of a finished result, for work that needs gradients and cannot simulate."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from hpc_abc.analysis.coordinates import to_coordinates
from hpc_abc.analysis.information import logarithmic_parameters
from hpc_abc.errors import InputError
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import generator
from hpc_abc.problem.model import LEVELS
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.running.emulating import domain_name, learn_emulators
from hpc_abc.running.resumable import Session
from hpc_abc.samplers.descent import Size
from hpc_abc.samplers.emulation.emulator import FEWEST, comparable, fit, for_case
from hpc_abc.samplers.emulation.network import Network

LOCAL = Size(width=24, layers=2, steps=300)  # for one posterior


class Emulated(NamedTuple):
    """`network.predict(network, position, xp)` gives the mean and spread of `observed`."""

    network: Network
    observed: np.ndarray  # (values,) g of those that were measured, flattened
    position: np.ndarray  # (draws, inputs) of the case's posterior
    simulated: np.ndarray  # (first draws, values) g of real simulations at those positions


class Scores:
    """Each parameter's normal score Φ⁻¹(F(θ)) under its marginal prior F, from the result alone."""

    def __init__(self, result: Result) -> None:
        self.logarithmic = logarithmic_parameters(result)
        self.knots = []
        for quantiles in to_coordinates(result.model.prior_quantiles, self.logarithmic).T:
            values, owners = np.unique(quantiles, return_inverse=True)
            self.knots.append((values, special.ndtri(np.bincount(owners, LEVELS) / np.bincount(owners))))

    def of(self, theta: np.ndarray) -> np.ndarray:
        """For θ (..., parameters). It is linear between the prior's quantiles, and on beyond them."""
        columns = np.moveaxis(to_coordinates(theta, self.logarithmic), -1, 0)
        pairs = zip(columns, self.knots, strict=True)
        return np.stack([scipy.interpolate.make_interp_spline(*knots, k=1)(x) for x, knots in pairs], axis=-1)

    def theta(self, position: np.ndarray) -> np.ndarray:
        """Undoes `of`."""
        pairs = zip(np.moveaxis(position, -1, 0), self.knots, strict=True)
        theta = np.stack(
            [scipy.interpolate.make_interp_spline(*knots[::-1], k=1)(z) for z, knots in pairs], axis=-1
        )
        return np.exp(theta, out=theta, where=self.logarithmic)


def _local_network(result: Result, posterior: Posterior, position: np.ndarray, values: np.ndarray) -> Network:
    if len(values) < FEWEST:
        raise InputError(
            f"{result.model.noun} {posterior.case.name!r} has {len(values)} stored simulations, and an "
            f"emulator needs {FEWEST}. Infer it again with more `simulations` or `particles`"
        )
    unbounded, rng = np.zeros(position.shape[1], bool), generator("local emulator", posterior.case.name)
    return fit(position[: len(values)], values, unbounded, LOCAL, rng).network


def emulated(result: Result, pool: Pool | None = None) -> dict[str, Emulated]:
    """By the cases' names. A position is the `Scores` of the parameters, then any extra inputs of the domain.

    A model with one domain for all cases has its emulator in the store or the cache, or learns it now. A
    user's simulator may be out of reach, so each case's emulator is fitted to its own stored simulations.
    """
    model, domain = result.model, result.model.domain(result.first.case)
    if model.noise(result.first.case) is None:
        raise InputError("an emulator needs a noise model: infer with `noise`")
    shared, scores, found = None, Scores(result), {}
    if domain.interpolates:
        with Session(pool or Pool(), None, {}) as session:
            emulators = learn_emulators(session, model, [result.first.case], result.emulators)
        shared = emulators[domain_name(domain)]
    for name, posterior in result.items():
        case, measured = posterior.case, posterior.case.measured.ravel()
        extras = domain.standard(model.extra_inputs(posterior.samples, case))
        position = np.hstack([scores.of(posterior.samples[:, : len(model.parameters)]), extras])
        observed, values = (
            comparable(model, case, x)[:, measured] for x in (case.observed[None], posterior.simulated)
        )
        network = (
            for_case(shared, model, case) if shared else _local_network(result, posterior, position, values)
        )
        found[name] = Emulated(network, observed[0], position, values)
    return found
