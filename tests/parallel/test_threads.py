"""Each process of a pool has one thread, whatever the caller has run before."""

import sys

import pytest
from support.processes import mpirun, output_of

SCRIPT = """
import sys
import numpy as np
from hpc_abc.parallel import launch

def make_kernel():
    import numba

    @numba.njit(parallel=True)
    def kernel(count):
        threads = np.full(count, -1)
        for index in numba.prange(count):
            threads[index] = numba.get_thread_id()
        return threads

    return kernel

def threads_used():
    return sorted(set(make_kernel()(64).tolist()))

if sys.argv[1] == "imported":
    import numba
if sys.argv[1] == "ran":
    assert threads_used() == [0, 1]
used = launch(lambda pool: pool.ask_all(threads_used), 2, everywhere=True)
sys.stdout.write(f"{used} {threads_used()}\\n")
"""


@pytest.mark.parametrize(
    ("ranks", "before", "afterwards"), [(0, "ran", [0, 1]), (2, "imported", [0, 1]), (0, "nothing", [0])]
)
def test_prange_runs_whole_on_one_thread_in_each_process(ranks, before, afterwards):
    command = [*(mpirun(ranks) if ranks else []), sys.executable, "-c", SCRIPT, before]
    printed = output_of(command, env={"NUMBA_NUM_THREADS": "2"})
    assert printed.splitlines() == [f"[[0], [0]] {afterwards}"] * (ranks or 1)
