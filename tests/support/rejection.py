"""Rejection ABC as a sampler that takes up earlier simulations, for quick tests of how they are passed on.

Importing this registers it, as it does in a worker that loads the simulator here.
"""

import os
import signal
from typing import NamedTuple

import numpy as np

from hpc_abc import registry
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.sample import Bank, Failures, History, Sample
from hpc_abc.samplers.failures import succeeded
from hpc_abc.samplers.interface import Outcome, Plan, Target

ROUND = 200
registry.SAMPLERS["nearest"] = f"{__name__}:Rejection"


def simulator(theta, rng, dose=1.0):
    """The environment may name a file that counts the calls, and a count at which the process is stopped."""
    if log := os.environ.get("CALL_LOG"):
        with open(log, "a") as file:  # noqa: PTH123
            file.write(f"{rng.bit_generator.state['state']}\n")
        if os.environ.get("STOP_AT") == str(len(open(log).readlines())):  # noqa: PTH123, SIM115
            os.kill(os.getpid(), signal.SIGTERM)
    return dose * np.array([theta[0], theta[1], theta[0] + theta[1]]) + rng.normal(0, 0.3, 3)


class State(NamedTuple):
    batch: Batch | None
    position: np.ndarray
    bank: Bank
    failures: Failures
    simulations: int
    progress: float = 0.0


class Rejection(NamedTuple):
    target: Target
    plan: Plan
    earlier: Bank | None = None

    def _ask(self, bank, failures, done):
        count, labels = min(ROUND, self.plan.budget - done), (self.plan.seed, self.plan.name, done)
        position = self.target.prior.draw(count or 1, generator(*labels))
        batch = Batch(self.target.prior.theta(position), simulation_keys(count, *labels))
        return State(batch if count else None, position, bank, failures, done)

    def start(self):
        parameters = len(self.target.prior.names)
        none = Bank(np.empty((0, parameters)), np.empty((0, len(self.target.observed))))
        return self._ask(self.earlier or none, Failures.none(parameters), 0)

    def advance(self, state, outputs):
        bank = Bank(*map(np.concatenate, zip(state.bank, (state.position, outputs), strict=True)))
        failures = state.failures.joined(*state.batch.rows(~succeeded(outputs))[:2])
        return self._ask(bank, failures, state.simulations + len(outputs))

    def result(self, state):
        distance = np.linalg.norm(state.bank.outputs - self.target.observed, axis=1)
        rows = np.argsort(distance)[: self.plan.particles]
        theta, near = self.target.prior.theta(state.bank.position[rows]), distance[rows]
        history = History().with_row(state.simulations, np.nan, near.max(), 1.0)
        sample = Sample(
            theta, near, near, rows.astype(np.uint64), rows, np.nan, "converged", history, state.failures
        )
        return Outcome(sample, bank=state.bank)
