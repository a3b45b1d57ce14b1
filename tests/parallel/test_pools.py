"""One conformance suite for this process, local workers and MPI ranks."""

import sys
from collections import Counter

import pytest
from support.processes import calls, is_alive, mpirun, output_of, result_of, run, started, toy, wait_for
from support.toy_job import ToyJob, by_hand, digest, expected, names

POOLS = ["local 1", "local 3", "mpi 2"]
SEVERAL = POOLS[1:]


@pytest.mark.parametrize("pool", [*POOLS, "mpi 1", "mpi 3", "mpi 7"])
def test_random_timing_does_not_change_the_result(pool, tmp_path):
    result = result_of(toy(pool, runs=9, sleep=5e-4, log=tmp_path / "log"))
    assert result["digest"] == expected(runs=9)
    assert result["size"] == int(pool.split()[1])
    assert sum(rows for _, rows, _ in calls(tmp_path / "log")) == 9 * 20 * 4  # none is done twice


def test_the_digest_would_show_outputs_in_the_wrong_order():
    class Reversed(ToyJob):
        def simulate(self, run, batch):
            return super().simulate(run, batch)[::-1]

    assert digest(by_hand(Reversed(), names(3))) != expected()


@pytest.mark.parametrize("pool", SEVERAL)
@pytest.mark.parametrize("route_only", [False, True])
def test_one_run_is_shared_out(pool, route_only, tmp_path):
    settings = {"runs": 1, "rows": 60, "sleep": 2e-3, "route_only": route_only}
    result = result_of(toy(pool, **settings, log=tmp_path / "log"))
    assert result["digest"] == expected(**settings)
    assert len({pid for pid, _, _ in calls(tmp_path / "log")}) == result["size"] - route_only


def test_idle_ranks_leave_with_the_rest():
    assert result_of(toy("mpi 8", runs=1, rows=6))["digest"] == expected(runs=1, rows=6)
    failed = run(toy("mpi 8", runs=1, rows=6, fail="simulate"))
    assert (failed.returncode, failed.stderr.count("toy: ")) == (1, 1)


@pytest.mark.parametrize("pool", POOLS)
def test_a_failed_simulation_is_reported_once_with_theta_and_key(pool):
    job = ToyJob()
    theta = by_hand(ToyJob(steps=2), ["run 0"])["run 0"].position
    theta = job._state("run 0", 2, theta).batch.theta[3]
    failed = run(toy(pool, fail="simulate", sleep=1e-3))
    assert failed.returncode == 1
    assert f"'run 0' failed at theta = {theta.tolist()} with key {job.bad_key}" in failed.stderr
    assert failed.stderr.count("Traceback") == failed.stderr.count("ZeroDivisionError: the toy broke") == 1
    assert "toy_job.py" in failed.stderr


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize(("fail", "message"), [("driver", "has no data"), ("advance", "refuses")])
def test_bad_input_keeps_its_message_and_status(pool, fail, message):
    failed = run(toy(pool, fail=fail, route_only=pool != "local 1"))
    assert (failed.returncode, failed.stderr) == (2, f"toy: the toy {message}\n")


@pytest.mark.parametrize("pool", SEVERAL)
def test_a_failure_does_not_wait_for_the_masters_long_simulation(pool):
    failed = run(toy(pool, fail="worker"), timeout=40)  # the master's takes a minute
    assert (failed.returncode, failed.stderr.count("Traceback")) == (1, 1)


@pytest.mark.parametrize("pool", SEVERAL)
def test_a_crashed_worker_ends_the_job(pool):
    failed = run(toy(pool, fail="crash", route_only=True))
    assert failed.returncode not in (0, 75)
    assert "signal 9" in failed.stdout + failed.stderr


@pytest.mark.parametrize("pool", ["local 2", "mpi 2"])
def test_a_worker_takes_the_masters_core_if_simulations_are_slow(pool, tmp_path):
    settings = {"runs": 1, "rows": 12, "steps": 1}
    assert result_of(toy(pool, **settings, pause=0.3, log=tmp_path / "log"))["digest"] == expected(**settings)
    shares = Counter(pid for pid, _, _ in calls(tmp_path / "log"))
    assert len(shares) == 3
    assert min(shares.values()) <= 2


@pytest.mark.parametrize(("pool", "rows"), [("mpi 3", 100), ("mpi 3", 300), ("local 2", 300)])
def test_messages_stay_bounded_with_simulations_of_a_megabyte(pool, rows):
    result = result_of(toy(pool, runs=2, rows=rows, steps=1, width=2**17, route_only=True))
    assert 2**20 < result["largest_message"] < 17 * 2**20


def test_local_workers_die_with_their_master(tmp_path):
    with started(toy("local 3", pause=600, log=tmp_path / "log")) as master:
        workers = wait_for(lambda: {pid for pid, _, _ in calls(tmp_path / "log")} - {master.pid})
        assert all(map(is_alive, workers))
    wait_for(lambda: not any(map(is_alive, workers)), timeout=10)


SCRIPT = """
import os, sys
from typing import NamedTuple
import numpy as np
from threadpoolctl import threadpool_info
from hpc_abc.errors import SimulationError
from hpc_abc.parallel import is_master, launch
from hpc_abc.parallel.scheduler import complete
from hpc_abc.problem.batch import Batch

ARGUMENTS = list(sys.argv)

class State(NamedTuple):
    batch: object
    total: float = 0.0

class Job:
    def __init__(self, function): self.function = function
    def start(self, run): return State(Batch(np.ones((9, 1)), np.arange(9)))
    def simulate(self, run, batch): return self.function(batch.keys)
    def advance(self, run, state, outputs): return State(None, outputs.sum())
    def progress(self, state): return 0.0

def total(function):
    states = launch(lambda pool: complete(pool, Job(function), "ab"), 2, everywhere=True)
    assert type(states["a"]) is State or not is_master()
    return states["a"].total

def threads():
    assert sys.argv == ARGUMENTS
    import scipy.linalg
    return {library["num_threads"] for library in threadpool_info()}

try:
    total(lambda keys: 1 / 0)
except SimulationError:
    counts = launch(lambda pool: pool.ask_all(threads), 2, everywhere=True)
sys.stdout.write(f"{total(lambda keys: 2 * keys)} {counts}\\n")
"""


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_script_with_no_guard_launches_several_times(ranks, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [*(mpirun(ranks) if ranks else []), sys.executable, tmp_path / "script.py"]
    printed = output_of(command, env={"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"})
    assert printed.splitlines() == [f"72 {[{1}] * (ranks or 2)}"] * (ranks or 1)


@pytest.mark.parametrize(
    "ending",
    [
        "total(lambda keys: 1 / 0)",
        "1 / 0",
        "1 / (not is_master())",
        "if is_master(): sys.exit('ZeroDivisionError')",
    ],
)
def test_an_uncaught_error_in_a_script_is_told_once_and_hangs_no_rank(ending):
    failed = run([*mpirun(3), sys.executable, "-c", f"{SCRIPT}\n{ending}\ntotal(abs)"])
    assert (failed.returncode, failed.stderr.count("ZeroDivisionError")) == (1, 1)


def test_a_launcher_that_the_library_does_not_know_is_refused():
    mpirun(1)  # skips if there is no library either
    refusals = [run(toy([]), env={"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": rank}) for rank in "01"]
    assert [done.returncode for done in refusals] == [2, 0]
    assert "does not match the MPI library" in refusals[0].stderr
    assert refusals[1].stdout + refusals[1].stderr == ""


def test_without_a_launcher_no_mpi_is_needed():
    environment = {"MPI4PY_LIBMPI": "/nowhere/libmpi.so", "SLURM_NTASKS": "4"}
    assert result_of(toy("local 2"), env=environment)["digest"] == expected()
    assert "No MPI library" in run(toy([]), env=environment | {"PMI_SIZE": "2"}).stderr
