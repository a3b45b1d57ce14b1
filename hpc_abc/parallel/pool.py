"""The master's view of the processes that work for it: none, local ones, or MPI ranks."""

import math
import pickle
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TypeVar

from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.parallel import pickling, signals
from hpc_abc.parallel.costs import QUEUED_BYTES
from hpc_abc.parallel.local import LocalWorkers
from hpc_abc.parallel.mpi import World
from hpc_abc.parallel.polling import poll
from hpc_abc.parallel.tasks import Job, Reply, Step, Task
from hpc_abc.parallel.worker import EndJob, NewJob, encode

T = TypeVar("T")

# Beyond this many processes, the workers lose more by waiting for a busy master than its core adds.
LARGEST_POOL_WITH_WORKING_MASTER = 16


@dataclass
class Tally:
    """What a pool has done, over all of its jobs."""

    simulations: int = 0
    simulation_seconds: float = 0.0
    steps: int = 0
    step_seconds: float = 0.0
    master_task_cpu: float = 0.0  # the part of the master's CPU time that went on simulating
    saving_seconds: float = 0.0  # on checkpoints
    messages: int = 0
    largest_message: int = 0


class Pool:
    """`size` processes. Workers are numbered from 0: the other MPI ranks first, then local processes."""

    def __init__(self, size: int = 1, world: World | None = None) -> None:
        self.size = size
        self.master_works = size <= LARGEST_POOL_WITH_WORKING_MASTER
        self.workers = size - 1 if world or self.master_works else size
        self.tally = Tally()
        self.unanswered = 0
        self._world = world
        self._ranks = size - 1 if world else 0
        self._local = LocalWorkers()
        self._usual_wait = self._waited = 0.0  # seconds for each answer, lately, and so far for the next
        self._job = b""
        self._have_job: set[int] = set()

    def begin(self, job: Job) -> None:
        while not self.settle(0.2):
            signals.check()
        if self.workers:
            try:
                self._job = pickle.dumps(NewJob(pickling.dumps(job), sys.path, sys.argv))
            except (pickle.PicklingError, TypeError, ValueError) as error:
                raise InputError(
                    f"The simulator cannot be sent to other processes: {error}. Create such objects inside "
                    "the simulator, or use one worker."
                ) from None
        self._start_local_workers()
        if warm_up := getattr(job, "warm_up", None):
            with signals.interruptible():
                warm_up()

    def end(self) -> None:
        for worker in self._have_job:
            self._post(worker, pickle.dumps(EndJob()))
        self._have_job.clear()

    def relieve_master(self) -> None:
        """Give the master's core to one more local worker, so that the master stays free to answer."""
        self.master_works = False
        self.workers += 1
        self._start_local_workers()

    def _start_local_workers(self) -> None:
        while self._ranks + len(self._local.processes) < self.workers:
            self._local.add()

    def send(self, worker: int, ticket: int, task: Task) -> None:
        if worker not in self._have_job:
            self._have_job.add(worker)
            self._post(worker, self._job)
        self._post(worker, encode((ticket, task), task.state if isinstance(task, Step) else None))
        self.unanswered += 1

    def _post(self, worker: int, message: bytes) -> None:
        self._count(message)
        if self._world and worker < self._ranks:
            self._world.send(worker + 1, message)
        else:
            self._local.send(worker - self._ranks, message)

    def _count(self, message: bytes | bytearray) -> None:
        self.tally.messages += 1
        self.tally.largest_message = max(self.tally.largest_message, len(message))

    def _take(self) -> tuple[int, bytes | bytearray] | None:
        assert self._world is not None
        return self._world.take() or (self._local.receive(0) if self._local.processes else None)

    def receive(self, timeout: float) -> tuple[int, Reply | HpcAbcError] | None:
        """The ticket of a finished task, and its answer."""
        began = time.perf_counter()
        found = poll(self._take, timeout, self._usual_wait) if self._world else self._local.receive(timeout)
        self._waited += time.perf_counter() - began
        if found is None:
            return None
        self._usual_wait, self._waited = 0.75 * self._usual_wait + 0.25 * self._waited, 0.0
        self.unanswered -= 1
        self._count(found[1])
        return pickle.loads(found[1])

    def ask_all(self, question: Callable[[], T]) -> list[T]:
        """What `question` gives in each process, the master first."""
        return self.call_each([question] * (self.workers + 1))

    def call_each(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """What each gives. The master makes the first call, and the processes take the rest in turn."""
        self.begin(SimpleNamespace(start=lambda run: calls[int(run)]()))
        workers = [number % (self.workers + 1) - 1 for number in range(len(calls))]
        for number, worker in enumerate(workers):
            if worker >= 0:
                self.send(worker, number, Step(str(number)))
        self.flush()
        answers = {number: calls[number]() for number, worker in enumerate(workers) if worker < 0}
        while self.unanswered:
            if received := self.receive(0.2):
                if isinstance(received[1], HpcAbcError):
                    raise received[1]
                answers[received[0]] = received[1].value
        self.end()
        return [answers[number] for number in range(len(calls))]

    def flush(self) -> None:
        """Spend a moment on messages that are on their way, before the master turns to its own task."""
        if self._world:
            self._world.flush(0.003, 2 * QUEUED_BYTES)  # a queued task stays unsent until its worker is free

    def settle(self, timeout: float = math.inf) -> bool:
        """Drop the answers to a job that ended early. True once every worker is idle."""
        deadline = time.monotonic() + timeout
        while self.unanswered and (left := deadline - time.monotonic()) > 0:
            self.receive(min(left, 0.2))
        return not self.unanswered

    def close(self) -> None:
        self._local.close()
        self._local = LocalWorkers()
