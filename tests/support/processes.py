"""Starts the toy job, or the real program, in each of the ways that users do."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
MPIRUN = shutil.which("mpirun", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
PROGRAM = [sys.executable, "-m", "hpc_abc"]
ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join(map(str, (TESTS, TESTS.parent))),
    # For Open MPI: root, and more ranks than cores
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def mpirun(ranks):
    if not MPIRUN:
        pytest.skip("there is no mpirun")
    return [MPIRUN, "-n", str(ranks)]


def toy(pool, python=sys.executable, **settings):
    """The command for a pool such as "local 3" or "mpi 2", or under a launcher given as a list."""
    if isinstance(pool, str):
        kind, size = pool.split()
        pool, settings = (
            (mpirun(size), settings) if kind == "mpi" else ([], {**settings, "workers": int(size)})
        )
    return [*pool, python, "-m", "support.toy_job", json.dumps(settings, default=str)]


@contextmanager
def started(command, env=None, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | ENVIRONMENT | (env or {})
    with subprocess.Popen(list(map(str, command)), env=environment, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, timeout=120):
    stdout, stderr = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(command, timeout=120, **options):
    with started(command, **options) as process:
        return finish(process, timeout)


def output_of(command, **options):
    done = run(command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def result_of(command, **options):
    return json.loads(output_of(command, **options))


def wait_for(condition, timeout=60, pause=0.02):
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def calls(log):
    """The toy's calls of its simulator, as (process, rows, run)."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [(int(pid), int(rows), run) for pid, rows, run in (line.split(" ", 2) for line in lines)]
