"""Runs of a separate program, killed in every way."""

import signal
from itertools import product

import numpy as np
import pytest
from support import processes, programs
from support.cluster import needs_cluster

pytestmark = needs_cluster

SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT, signal.SIGKILL)


@pytest.mark.parametrize("pool", ["local", "mpi"])
def test_long_a_program_survives_12_kills_at_random_moments(pool, tmp_path):
    programs.write_job(tmp_path, simulations=150)
    processes.output_of(programs.run_command(tmp_path, "local", "whole.h5"))
    rng = np.random.default_rng(0)
    for stop, target in product(SIGNALS[::-1], ("master", "worker", "job")):
        left = programs.kill_and_resume(tmp_path, pool, target, stop, round(rng.uniform(0, 0.8), 2))
        print(f"{stop.name} to the {target}, {pool}: {left} folders until the resume", flush=True)
