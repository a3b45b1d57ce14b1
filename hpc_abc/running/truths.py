"""Simulated data sets whose true parameters are known, for calibrating the inference of any model."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import Prior
from hpc_abc.running.resumable import Session
from hpc_abc.running.table import simulate_all
from hpc_abc.samplers.state import Failures

ATTEMPTS = 50  # for each data set


class Truth(NamedTuple):
    theta: np.ndarray  # (parameters,)
    outputs: np.ndarray
    failures: Failures  # the draws that it replaces


def simulate_truths(
    session: Session, simulate_fn: Callable[[Batch], np.ndarray], priors: Mapping[str, Prior], seed: int
) -> dict[str, Truth]:
    """For each run, one draw from its prior, in natural units, and that draw's simulation.

    A draw whose simulation is not finite is recorded and drawn again. The annealer rejects such draws
    too, so both sides condition on success, and calibration stays exact.
    """
    tried: dict[str, list[Batch]] = {name: [] for name in priors}
    truths: dict[str, Truth] = {}
    for attempt in range(ATTEMPTS):
        waiting = [name for name in priors if name not in truths]
        theta = np.vstack([priors[name].draw(1, generator(seed, name, "truth", attempt)) for name in waiting])
        batch = Batch(
            theta, np.hstack([simulation_keys(1, seed, name, "truth", attempt) for name in waiting])
        )
        outputs = simulate_all(session, simulate_fn, batch, "data" + f" {attempt + 1}" * bool(attempt))
        for row, name in enumerate(waiting):
            tried[name].append(batch.rows(slice(row, row + 1)))
            if np.isfinite(outputs[row]).all():
                thetas, keys = (
                    np.vstack([b.theta for b in tried[name]]),
                    np.hstack([b.keys for b in tried[name]]),
                )
                truths[name] = Truth(theta[row], outputs[row], Failures(thetas[:-1], keys[:-1], attempt))
        if len(truths) == len(priors):
            return {name: truths[name] for name in priors}
    last = next(tried[name][-1] for name in priors if name not in truths)
    raise SimulationError(
        f"the simulator gave NaN or infinity for {ATTEMPTS} draws from the prior in a row, "
        f"the last at θ = {last.theta[0].tolist()} with key {last.keys[0]}"
    )
