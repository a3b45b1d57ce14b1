"""A rank that fails outside `infer` ends the whole job, and workers ignore what their caller has run."""

import signal
import sys

import pytest
from support.processes import finish, is_alive, mpirun, output_of, run, started, wait_for

SCRIPT = """
import os, sys, time
from scipy import stats
from hpc_abc import infer
from hpc_abc.parallel import is_master

def simulate(theta, rng):
    return rng.normal(theta[0], 1, 3)

def fit(simulator=simulate):
    return infer(simulator, {"mu": stats.norm(0, 3)}, [1.0, 2.0, 3.0], simulations=600, quiet=True)
"""


def script(lines):
    return [sys.executable, "-W", "ignore", "-c", f"{SCRIPT}\n{lines}"]


@pytest.mark.parametrize(
    "lines",
    [
        "if is_master(): raise OSError('no data')\nfit()",
        "if is_master(): sys.exit('no data')\ntime.sleep(600)",
        "if not is_master(): raise OSError('no data')\nfit(lambda theta, rng: time.sleep(600))",
        "if not is_master(): sys.exit('no data')\nfit(lambda theta, rng: time.sleep(600))",
        "fit()\nif not is_master(): sys.exit('no data')\nfit(lambda theta, rng: time.sleep(600))",
        "if os.environ['PMI_RANK'] == '1': raise OSError('no data')\nfit()",  # before MPI has started
    ],
)
def test_a_failure_on_one_rank_ends_the_job(lines):
    failed = run([*mpirun(2), *script(lines)], timeout=60)
    assert (failed.returncode, "no data" in failed.stderr) == (1, True)


def test_a_rank_that_waits_for_the_others_obeys_sigterm(tmp_path):
    lines = "if os.environ['PMI_RANK'] == '0': os._exit(0)\nprint(os.getpid(), flush=True)\nfit()"
    with started([*mpirun(2), *script(lines)]) as launcher:
        rank = int(launcher.stdout.readline())
        wait_for(lambda: "libmpi" in output_of(["cat", f"/proc/{rank}/maps"]))
        launcher.send_signal(signal.SIGTERM)
        finish(launcher, timeout=15)
        assert not is_alive(rank)


def test_an_exit_that_was_caught_is_no_failure_and_the_master_may_infer_alone():
    lines = """
def parse():
    try: sys.exit(2)
    except SystemExit: pass
parse()
if is_master(): print(round(fit()["mu"].mean()))
"""
    assert output_of([*mpirun(2), *script(lines)]) == "2\n"
