"""Summaries learned from pilot simulations by a small network: SASL and TLSL (Dutta et al. 2022)."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Literal

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.problem.batch import generator
from hpc_abc.summaries.features import fit_features, shared_columns, varying_columns
from hpc_abc.summaries.summary import Summary, Trained, standardised

MIN_PILOTS = 200
MAX_PILOTS = 1_000_000


def check(method: str, pilots: int, observed: np.ndarray | None = None) -> None:
    """Refuses what `learn` could not do, before any simulation and without loading JAX."""
    if not all(find_spec(package) for package in ("jax", "optax")):
        raise InputError(f"{method.upper()} trains with JAX and optax: pip install 'hpc_abc[neural]'")
    if not MIN_PILOTS <= pilots <= MAX_PILOTS:
        raise InputError(
            f"{method.upper()} takes {MIN_PILOTS} to {MAX_PILOTS:,} pilot simulations, not {pilots:,}"
        )
    if observed is not None:
        shared_columns(observed)


def learn(
    method: Literal["sasl", "tlsl"],
    theta: np.ndarray,
    x: np.ndarray,
    *,
    observed: np.ndarray | None = None,
    names: Sequence[str] = (),
    seed: int = 0,
) -> Trained:
    """A summary for each parameter, from prior draws theta (n, parameters) and outputs x (n, features).

    SASL regresses theta on x. TLSL brings runs with similar theta together, by the triplet loss.
    Only the features that every row of `observed` (donors, features) has are used.
    """
    check(method, len(theta))
    from hpc_abc.summaries import training

    columns = np.arange(x.shape[1]) if observed is None else shared_columns(observed)
    usable = np.isfinite(x[:, columns]).all(axis=1) & np.isfinite(theta).all(axis=1)
    failures = f"{(~usable).sum():,} of {len(x):,} pilot simulations gave NaN or infinity"
    if usable.sum() < MIN_PILOTS // 2:
        raise SimulationError(
            f"{failures}, which leaves too few to learn from. One was at θ = {theta[~usable][0].tolist()}"
        )
    theta, x = theta[usable], x[usable]
    columns, notes = varying_columns(x, columns, names)
    features = fit_features(x, columns, compress=True)
    targets, rng = _prior_ranks(theta), generator(seed, "summary", method)
    loss = training.squared_error if method == "sasl" else training.triplet_loss(_similar_below(targets, rng))
    layers, held_out = training.train(loss, standardised(features, x), targets, rng)
    if not usable.all():
        notes += (f"{failures}, and were left out.",)
    fit = f"{method.upper()} on {len(x):,} pilot simulations: held-out loss {held_out:.3f} (1 is chance)."
    return Trained(Summary(features, layers), (*notes, fit))


def _prior_ranks(theta: np.ndarray) -> np.ndarray:
    """Standardised ranks: θ itself under a uniform prior, and log θ under a log-uniform one."""
    from scipy.stats import rankdata

    return ((rankdata(theta, axis=0) - 0.5) / len(theta) - 0.5) * np.sqrt(12)


def _similar_below(targets: np.ndarray, rng: np.random.Generator) -> float:
    """The 10% quantile of the squared distance between two runs' parameters."""
    first, second = rng.integers(len(targets), size=(2, 100_000))
    return float(np.quantile(np.square(targets[first] - targets[second]).sum(axis=1)[first != second], 0.1))
