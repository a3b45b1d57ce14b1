import os
import signal
import threading
import time
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy_job import ToyJob, digest, expected, names

from hpc_abc.errors import InputError, Interrupted, SimulationError
from hpc_abc.parallel import launch
from hpc_abc.parallel.costs import LARGEST_MESSAGE, SimulationCost
from hpc_abc.parallel.pool import Pool
from hpc_abc.parallel.runs import Run
from hpc_abc.parallel.scheduler import MASTER_STEP, Scheduler, complete
from hpc_abc.parallel.tasks import Simulate, Step, execute


class ShufflingPool(Pool):
    """Workers that answer in any order, and claim any cost."""

    def __init__(self, size, master_works, seed):
        super().__init__(size)
        self.master_works, self.workers = master_works, size - master_works
        self.rng, self.tasks = np.random.default_rng(seed), []
        self.cost = 10 ** self.rng.uniform(-7, 0)

    def begin(self, job):
        self.job = job

    def _start_local_workers(self):
        pass

    def send(self, worker, ticket, task):
        assert sum(other == worker for other, _, _ in self.tasks) < 2
        self.tasks.append((worker, ticket, task))

    def receive(self, timeout):
        if not timeout and self.rng.random() < 0.5:
            return None
        _, ticket, task = self.tasks.pop(self.rng.integers(len(self.tasks)))
        reply = execute(self.job, task)
        simulating, stepping = self.cost * self.rng.lognormal(size=2) * (reply.simulations, 10)
        return ticket, reply._replace(simulation_seconds=simulating, step_seconds=stepping)


@given(
    st.integers(1, 9),
    st.booleans(),
    st.integers(0, 14),
    st.integers(0, 30),
    st.integers(0, 5),
    st.integers(0, 3),
    st.integers(0),
)
def test_any_schedule_gives_the_plain_loops_result(size, master_works, runs, rows, steps, lag, seed):
    pool = ShufflingPool(size, master_works, seed)
    assert digest(complete(pool, ToyJob(rows, steps, lag=lag), names(runs))) == expected(
        runs, rows, steps, lag
    )
    assert pool.tally.simulations == runs * rows * steps


@given(st.integers(2, 9), st.integers(1, 6), st.integers(0, 3), st.integers(1, 60), st.integers(0))
def test_a_copy_made_at_any_turn_resumes_with_nothing_done_twice(size, runs, lag, turns, seed):
    job = ToyJob(12, 5, lag=lag)
    first = Scheduler(ShufflingPool(size, False, seed), job, map(Run, names(runs)))
    for _ in islice(first.turns(), turns):
        pass
    saved = {run.name: run for run in (*first.finished, *first.active.values(), *first.waiting)}
    copies = [Run(name, saved[name].state).restore(saved[name].partial()) for name in names(runs)]
    second = Scheduler(ShufflingPool(3, True, seed), job, copies)
    for _ in second.turns():
        pass
    assert digest({run.name: run.state for run in copies}) == expected(runs, 12, 5, lag)
    assert first.pool.tally.simulations + second.pool.tally.simulations == runs * 12 * 5


@pytest.mark.parametrize(("lag", "overlaps"), [(2, True), (0, False)])
def test_simulations_go_on_during_a_long_step(lag, overlaps):
    class SlowSteps(ToyJob):
        def advance(self, run, state, outputs):
            time.sleep(1.2 * MASTER_STEP * (state.step == 0))
            return super().advance(run, state, outputs)

    pool = ShufflingPool(4, False, 0)
    scheduler = Scheduler(pool, SlowSteps(lag=lag), [Run("a")])
    kinds = [{type(task) for _, _, task in pool.tasks} for _ in scheduler.turns()]
    assert ({Step, Simulate} in kinds) == overlaps


def test_few_runs_are_in_memory_at_once():
    scheduler = Scheduler(ShufflingPool(3, True, 0), ToyJob(), map(Run, names(200)))
    assert max(len(scheduler.active) for _ in scheduler.turns()) <= 20
    assert len(scheduler.finished) == 200


def measured(seconds, rows=100, row_bytes=8, calls=100):
    cost = SimulationCost()
    cost.measure(seconds * rows, rows, row_bytes * rows, calls)
    return cost


def test_chunks_follow_time_size_and_backlog():
    assert SimulationCost().chunk(0.1, 1e6, 1e-3) == 1
    assert measured(1e-3).chunk(0.1, 1e6, 1e-3) == pytest.approx(100, abs=1)
    assert measured(1e-3).chunk(0.1, 10, 1e-3) == pytest.approx(10, abs=1)
    assert measured(60).chunk(0.1, 1e6, 1e-3) == 1
    assert measured(1e-6, row_bytes=2**20).chunk(0.1, 1e6, 1e-3) == LARGEST_MESSAGE // 2**20


def test_chunks_outgrow_a_fixed_cost_for_each_call():
    cost, rows = SimulationCost(), 1
    for _ in range(12):
        cost.measure(0.05, rows, 8 * rows, 1)
        rows = cost.chunk(0.02, 1e6, 1e-3)
    assert rows > 1000


def test_one_worker_pickles_nothing_and_warms_up_once():
    class Local(ToyJob):
        lock, warmed = threading.Lock(), []

        def warm_up(self):
            self.warmed.append(os.getpid())

    assert digest(launch(lambda pool: complete(pool, Local(), names(3)), 1)) == expected()
    assert Local.warmed == [os.getpid()]
    with pytest.raises(InputError, match="cannot be sent to other processes"):
        launch(lambda pool: complete(pool, Local(), names(3)), 2)


def test_a_simulator_cannot_change_the_state():
    class Overwriting(ToyJob):
        def simulate(self, run, batch):
            batch.theta[:] = 0
            return batch.theta

        def advance(self, run, state, outputs):
            assert state.batch.theta.all()
            return super().advance(run, state, outputs)

    assert complete(Pool(), Overwriting(), ["a"])["a"].step == 4


@pytest.mark.parametrize(
    ("simulate", "message"),
    [
        (lambda batch: np.zeros((2, 2)), "1 simulations of 'a' gave 2 results"),
        (lambda batch: np.zeros((len(batch.keys),) * 2), "different shapes"),
        (lambda batch: batch.theta / (1 // (len(batch.keys) < 5)), "in neither half"),
    ],
)
def test_a_simulator_that_breaks_the_contract_is_named(simulate, message):
    class Broken(ToyJob):
        def simulate(self, run, batch):
            return simulate(batch)

    with pytest.raises(SimulationError, match=message):
        complete(Pool(), Broken(), ["a"])


def test_launch_stops_on_a_signal_and_leaves_the_process_as_it_was():
    before = signal.getsignal(signal.SIGTERM), dict(os.environ)
    with pytest.raises(Interrupted, match="SIGTERM"):
        launch(lambda pool: signal.raise_signal(signal.SIGTERM), 1)
    assert (signal.getsignal(signal.SIGTERM), dict(os.environ)) == before
    assert launch(lambda pool: pool.size, 1) == 1


@pytest.mark.parametrize("workers", [0, -1, 10**6])
def test_a_wrong_number_of_workers_is_refused(workers):
    with pytest.raises(InputError, match="workers"):
        launch(print, workers)


def test_progress_moves_within_a_batch():
    job, run = ToyJob(), Run("a")
    run.move_to(job.start("a"), 0.25, steps=1)
    run.fill(run.orders[0], run.orders[0].claim(10), np.zeros((10, 2)))
    assert run.fraction_done() == 0.375
