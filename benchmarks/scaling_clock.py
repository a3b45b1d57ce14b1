"""The real scheduler on a virtual clock, to predict the efficiency on more ranks than there are.

It knows nothing of a network's contention, or of a slow shared file system.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpc_abc.parallel.costs import ROUTING
from hpc_abc.parallel.pool import Pool
from hpc_abc.parallel.runs import Run
from hpc_abc.parallel.scheduler import Scheduler
from hpc_abc.parallel.tasks import Job, Reply, Task, execute
from hpc_abc.problem.batch import Batch
from hpc_abc.problem.result import Calls
from hpc_abc.problem.sample import Sample
from hpc_abc.running import job as sampling
from hpc_abc.samplers.interface import Outcome, Sampler

LATENCY = 5e-4  # seconds from a send until a napping worker has the task


def skewed(mean: float, rng: np.random.Generator, count: int | None = None) -> np.ndarray:
    """Log-normal times with σ = 1: one in 400 takes more than ten times the mean."""
    return mean * np.asarray(rng.lognormal(-0.5, 1, count))


class VirtualPool(Pool):
    """`reply_fn` gives each task's reply, with the seconds that it takes. Rank 0 does not simulate."""

    def __init__(self, size: int, message_seconds: float, reply_fn: Callable[[Task], Reply]) -> None:
        super().__init__(size)
        self.master_works, self.workers = False, size - 1
        self.now = self.workers_step_seconds = 0.0
        self._message_seconds, self._reply_fn = message_seconds, reply_fn
        self._free_at = [0.0] * self.workers
        self._replies: list[tuple[float, int, Reply]] = []

    def begin(self, job: Job) -> None:
        pass

    def send(self, worker: int, ticket: int, task: Task) -> None:
        self.now += self._message_seconds
        reply = self._reply_fn(task)
        began = max(self.now + LATENCY, self._free_at[worker])
        self._free_at[worker] = began + reply.simulation_seconds + reply.step_seconds
        heapq.heappush(self._replies, (self._free_at[worker], ticket, reply))

    def receive(self, timeout: float) -> tuple[int, Reply] | None:
        if not timeout and self._replies[0][0] > self.now:
            return None
        ready, ticket, reply = heapq.heappop(self._replies)
        self.now = max(self.now, ready) + self._message_seconds
        self.workers_step_seconds += reply.step_seconds
        return ticket, reply


@dataclass
class OneRun(sampling.Run):
    """As in `infer`, each draw is simulated once more at the end."""

    sampler: Sampler
    simulate_fn: Callable[[Batch], np.ndarray]

    def simulate(self, batch: Batch) -> np.ndarray:
        return self.simulate_fn(batch)

    def last_batch(self, outcome: Outcome) -> Batch:
        return Batch(outcome.sample.theta, outcome.sample.key, "predictive")

    def conclude(self, outcome: Outcome, results: np.ndarray, calls: Calls) -> Sample:
        return outcome.sample


class Prediction(NamedTuple):
    efficiency: float  # the simulations' time, over that of all ranks
    seconds: float
    sample: Sample


def predict_one(run: OneRun, ranks: int, mean: float, seed: int = 0) -> Prediction:
    """Everything is really computed. A simulation counts as a skewed time, and a step as its real time."""
    job, rng = sampling.SamplingJob(lambda _name: run, lambda: None), np.random.default_rng(seed)

    def reply_fn(task: Task) -> Reply:
        reply = execute(job, task)
        return reply._replace(simulation_seconds=float(skewed(mean, rng, reply.simulations).sum()))

    pool, charged = VirtualPool(ranks, ROUTING / 2, reply_fn), 0.0
    scheduler = Scheduler(pool, job, [Run("")])
    for _ in scheduler.turns():
        masters_steps = pool.tally.step_seconds - pool.workers_step_seconds
        pool.now, charged = pool.now + masters_steps - charged, masters_steps
    efficiency = pool.tally.simulation_seconds / (ranks * pool.now)
    return Prediction(efficiency, pool.now, scheduler.finished[0].state.conclusion)
