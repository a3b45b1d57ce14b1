"""What every sampler does about simulations that fail: their likelihood is zero, and they are recorded."""

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.problem.batch import Batch
from hpc_abc.problem.priors import Prior
from hpc_abc.problem.sample import Failures

HOPELESS = 1_000  # failed simulations in a row, or empty batches in a row


def succeeded(outputs: np.ndarray) -> np.ndarray:
    return np.isfinite(outputs).reshape(len(outputs), -1).all(axis=1)


def is_stuck(outputs: np.ndarray, observed: np.ndarray) -> bool:
    """Whether some number is the same in all outputs (n, numbers), and not that of the data."""
    return bool(((outputs == outputs[:1]).all(axis=0) & (outputs[:1] != observed).all(axis=0)).any())


def note_failures(
    failures: Failures, batch: Batch, valid: np.ndarray, prior: Prior, budget: int, run: str
) -> Failures:
    """With the batch's rows that are not valid. It stops a run in which nothing succeeds."""
    in_a_row = 0 if valid.any() else failures.in_a_row + len(valid)
    if in_a_row >= min(HOPELESS, budget):
        theta = ", ".join(f"{n} = {x:.6g}" for n, x in zip(prior.names, batch.theta[0], strict=True))
        raise SimulationError(
            f"{in_a_row} simulations{f' of {run}' if run else ''} in a row failed: they gave no result, or "
            f"none at a finite distance from the data. One had {theta} and key {batch.keys[0]}."
        )
    return failures.joined(batch.theta[~valid], batch.keys[~valid])._replace(in_a_row=in_a_row)


def draws_to_fill(particles: int, held: int, simulations: int) -> int:
    """Prior draws for the places that are still empty: more if most fail, to avoid ever smaller batches."""
    success = (held + 1) / (simulations + 1)
    return min(particles, round((particles - held) / success))
