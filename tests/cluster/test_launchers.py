"""Both MPI families, under mpirun and srun, and across two hosts."""

import os
import signal
import time

import numpy as np
import pytest
from support.cluster import (
    LAUNCHERS,
    MPICH_PYTHON,
    OPEN_MPI_PYTHON,
    OPEN_MPIRUN,
    bytes_from_second_host,
    needs_cluster,
)
from support.processes import (
    MPIRUN,
    PROGRAM,
    calls,
    finish,
    mpirun,
    output_of,
    result_of,
    run,
    started,
    toy,
    wait_for,
)
from support.small_study import assert_same_study, write_job
from support.toy_job import expected

from hpc_abc.files.checkpoints.checkpoint import SAVED, checkpoint_folder, is_locked
from hpc_abc.files.checkpoints.trees import read_tree
from hpc_abc.running.job import RunState

pytestmark = needs_cluster


def uninterrupted(folder, **size):
    job = write_job(folder, **size)
    output_of([*PROGRAM, "run", job, "--workers", 1], cwd=folder, timeout=900)
    return job, folder / "study.h5"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return uninterrupted(tmp_path_factory.mktemp("study"))


@pytest.mark.parametrize("name", LAUNCHERS)
def test_every_launcher_gives_the_same_posteriors(name, study, tmp_path):
    (launcher, python), (job, reference) = LAUNCHERS[name], study
    before = bytes_from_second_host()
    output_of([*launcher, python, "-m", "hpc_abc", "run", job], cwd=tmp_path)
    assert_same_study(tmp_path / "study.h5", reference)
    assert (bytes_from_second_host() - before > 20_000) == ("two hosts" in name)


@pytest.mark.parametrize("name", LAUNCHERS)
def test_a_failure_is_told_once_under_every_launcher(name):
    failed = run(toy(*LAUNCHERS[name], fail="simulate", sleep=1e-3), timeout=30)
    assert (failed.returncode, failed.stderr.count("ZeroDivisionError: ")) == (1, 1)


@pytest.mark.parametrize("name", LAUNCHERS)
def test_a_signal_gives_status_75_under_every_launcher(name, tmp_path):
    settings = {"rows": 200, "out": tmp_path / "out"}
    with started(toy(*LAUNCHERS[name], **settings, pause=0.02, log=tmp_path / "log")) as launcher:
        wait_for(lambda: len(calls(tmp_path / "log")) > 15)
        launcher.send_signal(signal.SIGUSR1)
        assert finish(launcher, timeout=15).returncode == 75
    resumed = result_of(toy("local 1", **settings))
    assert (resumed["digest"], resumed["simulations"] < 3 * 200 * 4) == (expected(**settings), True)


@pytest.mark.parametrize(
    ("launcher", "python"),
    [
        ([MPIRUN], OPEN_MPI_PYTHON),
        ([OPEN_MPIRUN], MPICH_PYTHON),
        (["srun", "--mpi=none"], MPICH_PYTHON),
        (["srun", "--mpi=none"], OPEN_MPI_PYTHON),
        (["srun", "--mpi=pmi2"], OPEN_MPI_PYTHON),
        (["srun", "--mpi=pmix"], MPICH_PYTHON),
    ],
)
def test_a_mismatched_launcher_is_refused(launcher, python):
    refused = run([*launcher, "-n", 2, python, "-m", "hpc_abc", "doctor"], timeout=30)
    assert (refused.returncode, refused.stderr.count("does not match the MPI library")) == (2, 1)


def test_doctor_sees_two_hosts_and_a_foreign_mpirun():
    launcher, python = LAUNCHERS["Open MPI two hosts"]
    report = output_of([*launcher, python, "-m", "hpc_abc", "doctor", "--format", "wide"])
    assert "3 ranks on 2" in report
    assert "Open MPI 5" in report
    alone = run([python, "-m", "hpc_abc", "doctor", "--format", "wide"])  # MPICH's mpirun is on the PATH
    assert (alone.returncode, "does not belong" in alone.stdout) == (1, True)


def test_kernels_compile_once_with_a_read_only_install_and_home(study, tmp_path):
    import hpc_abc

    job, reference = study
    (home := tmp_path / "home").mkdir()
    read_only = 'for d in "$HOME" "$PACKAGE"; do mount --bind -o ro "$d" "$d"; done; exec "$@"'
    environment = {"HOME": home, "PACKAGE": hpc_abc.__path__[0], "TMPDIR": tmp_path, "NUMBA_DEBUG_CACHE": 1}
    environment |= {"XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": "", "PYTHONUNBUFFERED": 1}
    log = output_of(
        ["unshare", "--mount", "sh", "-ec", read_only, "sh", *mpirun(3), *PROGRAM, "run", job],
        env={name: str(value) for name, value in environment.items()},
        cwd=tmp_path,
    )
    compiled = [line for line in log.splitlines() if "data saved to" in line]
    assert 0 < len(compiled) == len(set(compiled))
    assert "data loaded from" in log
    assert_same_study(tmp_path / "study.h5", reference)


def test_a_study_resumes_after_a_full_disk(study, tmp_path):
    job, reference = study
    output_of(["mount", "-t", "tmpfs", "-o", "size=48k", "tmpfs", tmp_path])
    try:
        command = [*PROGRAM, "run", job, "--workers", 1]
        full = run(command, cwd=tmp_path)
        assert (full.returncode, "No space left" in full.stderr, "Traceback" in full.stderr) == (
            1,
            True,
            False,
        )
        output_of(["mount", "-o", "remount,size=50m", tmp_path])
        output_of(command, cwd=tmp_path)
        assert_same_study(tmp_path / "study.h5", reference)
    finally:
        output_of(["umount", tmp_path])


def ranks_of(launcher):
    (proxy,) = output_of(["ps", "-o", "pid=", "--ppid", launcher.pid]).split()
    return sorted(map(int, output_of(["ps", "-o", "pid=", "--ppid", proxy]).split()))


def finished_files(folder):
    """When each finished donor was saved. If one were redone, that would change."""
    files = [file for file in folder.glob(SAVED) if read_tree(file, RunState)[0].batch is None]
    return {file: file.stat().st_mtime_ns for file in files}


def test_long_study_survives_20_kills_of_the_master_or_a_worker(tmp_path):
    job, reference = uninterrupted(tmp_path, donors=400)
    out, rng, finished = tmp_path / "killed.h5", np.random.default_rng(0), {}
    folder = checkpoint_folder(out)
    for attempt in range(20):
        (folder / "status.json").unlink(missing_ok=True)
        with started([*mpirun(2), *PROGRAM, "run", job, "--out", out]) as launcher:
            wait_for((folder / "status.json").exists)
            if attempt % 4 == 0:  # on a slow machine too, some lives must finish a donor
                wait_for(lambda known=finished: finished_files(folder).keys() - known, pause=0.2)
            time.sleep(rng.uniform(0, 1))
            os.kill(rng.choice(ranks_of(launcher)), signal.SIGKILL)
            assert finish(launcher, timeout=15).returncode not in (0, 75)
        wait_for(lambda: not is_locked(folder))
        before, finished = finished, finished_files(folder)
        assert before.items() <= finished.items()
    assert finished
    output_of([*mpirun(3), *PROGRAM, "run", job, "--out", out], timeout=900)
    assert_same_study(out, reference)
