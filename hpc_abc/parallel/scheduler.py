"""Interleaves a job's runs over a pool. Results are stored by row, so the schedule cannot change them.

While runs are plenty, a worker takes a run and does whole steps of it. When they are few, each batch is
cut into chunks for all processes. A new run starts only when nothing else is ready, so few are in memory.
The batches that a run has asked for ahead go out in their order, even while it takes a step.
"""

import heapq
import itertools
import math
import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import HpcAbcError, Interrupted
from hpc_abc.parallel import signals
from hpc_abc.parallel.costs import (
    LARGEST_MESSAGE,
    LONGEST_TASK,
    QUEUED_BYTES,
    SHORTEST_TASK,
    Average,
    SimulationCost,
)
from hpc_abc.parallel.pool import Pool
from hpc_abc.parallel.runs import Order, Run
from hpc_abc.parallel.tasks import Job, Parcel, Reply, Simulate, State, Step, Task, array_bytes, execute

MASTER = -1
WORKER_CHUNK = 0.25  # seconds
MASTER_STEP = 0.1  # seconds: a master that works takes steps this short itself
MASTER_CHUNK = 0.02  # seconds: a worker may have to wait this long for its next task
CHEAP_STEP = 5e-4  # seconds: about what it costs the master to send a state away and get it back
SLOW_SIMULATION = 0.25  # seconds: too long for the master to be deaf, or for a task to queue behind another


class Assignment(NamedTuple):
    run: Run
    task: Task
    order: Order | None = None  # that it simulates: all of it, or
    rows: np.ndarray | None = None  # those of a Simulate


class Scheduler:
    def __init__(self, pool: Pool, job: Job, runs: Iterable[Run]) -> None:
        self.pool, self.job = pool, job
        self.waiting = deque(runs)
        self.active: dict[str, Run] = {}
        self.finished: list[Run] = []  # for the caller to take away
        self._places = {run.name: index for index, run in enumerate(self.waiting)}
        self._ready: list[tuple[float, int, Run]] = []  # a heap of the runs that have unclaimed rows
        self._backlog = 0  # those rows
        self._due_here: deque[Run] = deque()  # runs that need a step
        self._due_anywhere: deque[Run] = deque()
        self._tickets = itertools.count()
        self._sent: dict[int, tuple[int, Assignment]] = {}
        self._load = [0] * pool.workers
        self._idle = deque(range(pool.workers))
        self._can_queue: dict[int, None] = {}  # workers with one chunk, longest busy first
        self._first_calls: dict[int, float] = {}
        self._costs: defaultdict[str, SimulationCost] = defaultdict(SimulationCost)
        self._step_cost = Average()

    def turns(self) -> Generator[None, None, None]:
        """Do the job, yielding often. Between turns, and after any exception, every run can be saved."""
        if not self.waiting:
            return
        try:
            self.pool.begin(self.job)
            while self.waiting or self.active:
                signals.check()
                self._turn()
                yield
        except signals.Stop:
            self._collect(0)
            raise
        finally:
            self.pool.end()

    def _turn(self) -> None:
        self._dispatch()
        if own := self._next_for_master():
            self.pool.flush()
            began = time.thread_time()
            with signals.interruptible():
                reply = execute(self.job, own.task)
            if reply.simulations:
                self.pool.tally.master_task_cpu += time.thread_time() - began
            self._accept(MASTER, own, reply)
            self.pool.flush()  # or a large reply would wait for the master's next task too
        self._collect(0 if own else 0.2)

    def _collect(self, timeout: float) -> None:
        while self._sent and (answer := self.pool.receive(timeout)):
            worker, assignment = self._sent.pop(answer[0])
            if isinstance(answer[1], Interrupted):  # the signal reached a worker first
                signals.check()
                raise signals.Stop("a signal to a worker")
            if isinstance(answer[1], HpcAbcError):
                raise answer[1]
            self._load[worker] -= 1
            if self._load[worker]:
                self._can_queue[worker] = None
            else:
                self._can_queue.pop(worker, None)
                self._idle.append(worker)
            self._accept(worker, assignment, answer[1])
            timeout = 0

    # Choosing tasks

    @property
    def _processes(self) -> int:
        return self.pool.workers + self.pool.master_works

    @property
    def _runs_overlap(self) -> bool:
        return len(self.active) + len(self.waiting) > 1

    def _dispatch(self) -> None:
        # The last runs go side by side, so that the job does not end on one run's chain of steps.
        if self.pool.workers and len(self.waiting) < 2 * self._processes:
            while self.waiting:
                self._admit()
        while self._idle and (assignment := self._next(WORKER_CHUNK, for_master=False)):
            self._send(self._idle.popleft(), assignment)
        while self._can_queue and (assignment := self._next_to_queue()):
            worker = next(iter(self._can_queue))
            del self._can_queue[worker]
            self._send(worker, assignment)

    def _send(self, worker: int, assignment: Assignment) -> None:
        ticket = next(self._tickets)
        self._sent[ticket] = worker, assignment
        self._load[worker] += 1
        if self._load[worker] == 1 and isinstance(assignment.task, Simulate):
            self._can_queue[worker] = None
        self.pool.send(worker, ticket, assignment.task)

    def _next_for_master(self) -> Assignment | None:
        if self._due_here:
            return self._step(self._due_here.popleft())
        if not self.pool.master_works:
            return None
        return self._next(MASTER_CHUNK if self.pool.workers else LONGEST_TASK, for_master=True)

    def _next(self, seconds: float, *, for_master: bool) -> Assignment | None:
        while (
            self.waiting and not (self._ready or self._due_anywhere) and len(self._due_here) < self._processes
        ):
            self._admit()
        if self._due_anywhere:
            return self._step(self._due_anywhere.popleft())
        if not self._ready:
            return self._step(self._due_here.popleft()) if for_master and self._due_here else None
        run, order, cost = self._first_ready()
        if for_master and not cost.seen and not self._may_simulate_blind():
            return None
        if self._is_not_worth_sharing(run, cost):
            return self._whole_steps(run, cost, LONGEST_TASK) if for_master else None
        if self._can_go_whole(run, cost, seconds if for_master else LONGEST_TASK):
            return self._whole_steps(run, cost, seconds if for_master else LONGEST_TASK)
        return self._chunk(run, order, self._chunk_rows(order, cost, seconds))

    def _first_ready(self) -> tuple[Run, Order, SimulationCost]:
        run = self._ready[0][2]
        order = run.open_order()
        assert order is not None
        return run, order, self._costs[order.batch.phase]

    def _next_to_queue(self) -> Assignment | None:
        """A second chunk hides the wait for the master, as long as the others have enough left to do."""
        if not self._ready or self._due_anywhere:  # a step must not wait for a worker with a queue
            return None
        run, order, cost = self._first_ready()
        plenty = self._backlog * cost.each > 2 * self._processes * self._shortest_task(order, cost)
        if cost.each > SLOW_SIMULATION or not plenty or self._can_go_whole(run, cost, LONGEST_TASK):
            return None
        fits = QUEUED_BYTES // (order.batch.theta[:1].nbytes + order.batch.keys.itemsize)
        rows = min(fits, self._chunk_rows(order, cost, WORKER_CHUNK))
        return self._chunk(run, order, rows) if rows else None

    def _shortest_task(self, order: Order, cost: SimulationCost) -> float:
        # With a single run, every process waits for the last task of each batch, so finer ones pay.
        return cost.shortest_task(len(self.active) * order.size if self._runs_overlap else order.size // 8)

    def _chunk_rows(self, order: Order, cost: SimulationCost, seconds: float) -> int:
        """Chunks shrink as the backlog runs out, so that all processes end together."""
        share = self._backlog / (self._processes * (1 if self._runs_overlap else 2))
        no_end_in_sight = self.waiting or not self.pool.workers
        return cost.chunk(seconds, math.inf if no_end_in_sight else share, self._shortest_task(order, cost))

    def _may_simulate_blind(self) -> bool:
        """A simulation of unknown length could leave the workers without an answer for minutes."""
        if MASTER not in self._first_calls:
            return len(self._can_queue) == self.pool.workers  # each has a simulation of its own
        return not self.pool.workers or self._first_calls[MASTER] < SLOW_SIMULATION

    def _is_not_worth_sharing(self, run: Run, cost: SimulationCost) -> bool:
        alone = self.pool.master_works and not self._runs_overlap
        return alone and self._fits_whole(run, cost, SHORTEST_TASK)

    def _fits_whole(self, run: Run, cost: SimulationCost, seconds: float) -> bool:
        return max(run.orders[0].size, 1) <= cost.rows_within(seconds) and run.is_untouched

    def _can_go_whole(self, run: Run, cost: SimulationCost, seconds: float) -> bool:
        if not self._fits_whole(run, cost, seconds):
            return False
        plenty = len(self.active) + len(self.waiting) >= 2 * self._processes
        return not self.pool.workers or (plenty and array_bytes(run.state) <= LARGEST_MESSAGE)

    def _whole_steps(self, run: Run, cost: SimulationCost, seconds: float) -> Assignment:
        heapq.heappop(self._ready)
        self._backlog -= sum(len(order.claim(order.size)) for order in run.orders)
        # Near the end tasks are shorter, since a run that is away cannot be shared out.
        budget = seconds / 2 if self.waiting or not self._sent else min(seconds, WORKER_CHUNK)
        task = Step(run.name, run.state, None, cost.rows_within(seconds), budget)
        return Assignment(run, task, run.orders[0])

    def _chunk(self, run: Run, order: Order, count: int) -> Assignment:
        left = len(order.unclaimed)
        rows = order.claim(math.ceil(left / math.ceil(left / count)) if left else 0)  # even parts, no crumb
        self._backlog -= len(rows)
        if not order.is_open and not run.open_order():
            heapq.heappop(self._ready)
        return Assignment(run, Simulate(run.name, order.batch.rows(rows)), order, rows)

    def _step(self, run: Run) -> Assignment:
        return Assignment(run, Step(run.name, run.state, run.orders[0].outputs if run.orders else None))

    # Taking results

    def _accept(self, worker: int, assignment: Assignment, reply: Reply) -> None:
        run, _, order, rows = assignment
        self._measure(worker, assignment, reply)
        if order is None or rows is None:
            was_ready = run.open_order() is not None
            self._backlog -= run.unclaimed
            run.move_to(reply.value, self._progress(reply.value), reply.steps, keep_orders=order is None)
            self._enqueue(run, was_ready)
        else:
            run.fill(order, rows, reply.value)
            if order is run.orders[0] and order.is_in:
                self._await_step(run)

    def _progress(self, state: State | Parcel) -> float:
        if isinstance(state, Parcel):
            return state.progress
        return 1.0 if state.batch is None else self.job.progress(state)

    def _measure(self, worker: int, assignment: Assignment, reply: Reply) -> None:
        tally = self.pool.tally
        tally.simulation_seconds += reply.simulation_seconds
        tally.steps += reply.steps
        tally.step_seconds += reply.step_seconds
        if reply.steps and assignment.run.state is not None:
            self._step_cost.add(reply.step_seconds, reply.steps)
        if not reply.simulations or assignment.order is None:
            return
        batch = assignment.order.batch
        tally.simulations += reply.simulations * math.prod(batch.theta.shape[1:-1])  # a row may be a block
        if worker not in self._first_calls:  # a first call also loads or compiles the simulator
            self._first_calls[worker] = reply.simulation_seconds
            return
        cost = self._costs[batch.phase]
        cost.measure(reply.simulation_seconds, reply.simulations, reply.output_bytes, reply.steps or 1)
        if cost.each > SLOW_SIMULATION and self.pool.master_works and self.pool.workers:
            self._idle.append(self.pool.workers)
            self._load.append(0)
            self.pool.relieve_master()

    def _admit(self) -> None:
        run = self.waiting.popleft()
        self.active[run.name] = run
        self._enqueue(run)

    def _enqueue(self, run: Run, was_ready: bool = False) -> None:
        if run.finished:
            self.finished.append(self.active.pop(run.name))
            return
        self._backlog += run.unclaimed
        if run.open_order() and not was_ready:  # the oldest run first; at the end, the one furthest behind
            heapq.heappush(self._ready, (-1 if self.waiting else run.progress, self._places[run.name], run))
        if run.can_step:
            self._await_step(run)

    def _await_step(self, run: Run) -> None:
        (self._due_here if self._steps_here(run) else self._due_anywhere).append(run)

    def _steps_here(self, run: Run) -> bool:
        if not self.pool.workers:
            return True
        if len(self._places) == 1:  # a long step here would keep the batches ahead from the workers
            is_long = run.unclaimed > 0 and self._step_cost.each > MASTER_STEP
            return not is_long or self._is_too_large_to_send(run)
        if self.pool.master_works and not self._first_calls:  # the workers are still importing
            return True
        cheap = self._step_cost.each < (MASTER_STEP if self.pool.master_works else CHEAP_STEP)
        return (cheap and run.state is not None) or self._is_too_large_to_send(run)

    def _is_too_large_to_send(self, run: Run) -> bool:
        return array_bytes(self._step(run).task) > LARGEST_MESSAGE


def complete(pool: Pool, job: Job, runs: Iterable[str]) -> dict[str, State]:
    """Each run's final state, with no checkpoints and no display."""
    names = list(dict.fromkeys(runs))
    scheduler = Scheduler(pool, job, map(Run, names))
    with signals.deferred():
        for _ in scheduler.turns():
            pass
    states = {run.name: run.state for run in scheduler.finished}
    return {name: states[name] for name in names}
