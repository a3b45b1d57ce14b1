import io
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from support import processes
from support.commands import command
from support.populations import toy, toy_job

from hpc_abc.errors import InputError
from hpc_abc.populations.store import read_populations

POPULATE = [*processes.PROGRAM, "populate"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    job = toy_job(tmp_path_factory.mktemp("populate"))
    command("populate", job, "--out", job.with_suffix(".h5"), "--workers", 1)
    return job


def assert_same_result(job, other):
    np.testing.assert_equal(read_populations(other).cohorts, read_populations(job.with_suffix(".h5")).cohorts)


def test_three_ranks_give_the_same_bits(job, tmp_path):
    printed = processes.output_of([*processes.mpirun(3), *POPULATE, job, "--out", tmp_path / "p.h5"])
    assert printed.count("ρ, held out") == 1
    assert_same_result(job, tmp_path / "p.h5")


def test_a_stopped_run_resumes_on_other_workers_to_the_same_bits(job, tmp_path):
    words = [*POPULATE, job, "--out", tmp_path / "p.h5", "--workers"]
    with processes.started([*words, 1]) as process:
        # The pilot is saved first, then the first of four calibrations.
        processes.wait_for(lambda: len(list(tmp_path.glob("p.h5.checkpoint/saved-*"))) >= 2, pause=0.002)
        process.send_signal(signal.SIGTERM)
        assert processes.finish(process).returncode == 75
    assert not (tmp_path / "p.h5").exists()
    processes.output_of([*words, 2])
    assert_same_result(job, tmp_path / "p.h5")
    assert [path.name for path in tmp_path.iterdir()] == ["p.h5"]


def test_the_export_is_exact_and_loads_neither_numba_nor_mpi(job):
    export = ["populate", job.with_suffix(".h5"), "--table", "members", "--format", "csv"]
    done = processes.run([sys.executable, "-X", "importtime", "-m", "hpc_abc", *export])
    members = pd.read_csv(io.StringIO(done.stdout), dtype=str)
    values = members.drop(columns=["cohort", "synthetic"]).map(float).to_numpy()
    np.testing.assert_array_equal(toy(values[:, :3]), values[:, 3:])
    assert set(members["synthetic"]) == {"yes"} and set(members["cohort"]) == {"before", "after"}
    assert {"h5py", "numba", "mpi4py"} & set(done.stderr.split()) == {"h5py"}


def test_a_table_that_the_job_cannot_give_is_refused_before_the_work(job, tmp_path):
    options = ["--data", job.parent / "0.csv", "--table", "shifts", "--out", tmp_path / "p.h5"]
    with pytest.raises(InputError, match="only one"):
        command("populate", job, *options, "--workers", 1)
    assert not list(tmp_path.iterdir())
    (unblocked := job.with_name("unblocked.toml")).write_text(job.read_text().replace("[block]\nb = 0", ""))
    with pytest.raises(InputError, match="the table 'block' needs"):
        command("populate", unblocked, "--table", "block", "--out", tmp_path / "p.h5", "--workers", 1)
