"""A program's first calls, made on all ranks: whether it works at all, and what it does with its seed."""

from typing import NamedTuple

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.priors import Prior
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.resumable import Session
from hpc_abc.running.table import simulate_cases
from hpc_abc.running.users.randomness import CONVINCING, most_calls
from hpc_abc.running.users.simulator import Simulator

IGNORES_SEED = (
    "The program ignores <<seed>>: at the same parameters, every seed gives the same result. So the "
    "posterior would have no spread. Seed its generator with it. If it has no randomness, give `noise`."
)
NOT_RANDOM = (
    "the program has no randomness, or a fixed seed. With no noise of its own, the draws show the best fit "
    "and not the uncertainty. Give the data's errors as `noise`, or seed the program with <<seed>>."
)
NOT_REPEATABLE = (
    "the program gave two results for the same input, so this run cannot be repeated. If it takes its seed "
    "from the clock, calls at one moment share their random numbers. Seed it with <<seed>> alone."
)


class Trial(NamedTuple):
    calls: int
    failed: Batch
    warnings: tuple[str, ...]


def all_failed(simulator: Simulator, batch: Batch) -> SimulationError:
    """The first call is made again here for its log, as it may have run on another node."""
    log = simulator.program_log(batch.theta[0], int(batch.keys[0]))
    return SimulationError(f"All of the first {len(batch.keys)} simulations failed. {log}")


def _caution(first: np.ndarray, same: np.ndarray, other: np.ndarray, seeded: bool, has_noise: bool) -> str:
    """From different results, and those at the same parameters with the same seed and with another."""
    if np.any((first != same) & np.isfinite(first) & np.isfinite(same)):
        return NOT_REPEATABLE
    if has_noise or len(first) < CONVINCING or not np.array_equal(first, other, equal_nan=True):
        return ""
    if seeded:
        raise InputError(IGNORES_SEED)
    return NOT_RANDOM


def try_program(
    session: Session, model: Model, simulator: Simulator, case: Case, prior: Prior, seed: int, budget: int
) -> Trial:
    """A refusal removes the checkpoint. It holds only these calls, and would block the corrected job."""

    def simulate(batch: Batch, label: str) -> np.ndarray:
        return simulate_cases(session, model, Blocks(0, prior.arguments), {case: batch}, label)[case]

    assert simulator.program
    most = most_calls(budget)
    count = max(most - 2 * CONVINCING, (most + 1) // 2)
    keys, other_keys = simulation_keys(2 * count, seed, "trial").reshape(2, count)
    batch = Batch(prior.theta(prior.draw(count, generator(seed, "trial"))), keys)
    try:
        results = simulate(batch, "first calls")
        if not (worked := case.succeeded(results)).any():
            raise all_failed(simulator, batch._replace(theta=prior.arguments(batch.theta)))
        different = {results[row].tobytes(): row for row in np.flatnonzero(worked)}
        rows = list(different.values())[: min(CONVINCING, (most - count) // 2)]
        again = Batch(batch.theta[rows * 2], np.concatenate([keys[rows], other_keys[rows]]))
        repeats = simulate(again, "repeated calls") if rows else results[:0]
        same, other = np.split(repeats, 2)
        caution = _caution(results[rows], same, other, simulator.program.takes_seed, model.has_noise)
    except (InputError, SimulationError):
        session.finish()
        raise
    made = Batch(np.vstack([batch.theta, again.theta]), np.concatenate([keys, again.keys]))
    failed = made.rows(~case.succeeded(np.concatenate([results, repeats])))
    return Trial(len(made.keys), failed, (caution,) if caution else ())
