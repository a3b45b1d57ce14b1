"""Batch jobs on a real Slurm."""

import shlex
import time
from pathlib import Path

import pytest
from support.cluster import SITE_PYTHON, final_state, job_field, needs_cluster
from support.processes import ENVIRONMENT, PROGRAM, calls, output_of, result_of, toy, wait_for
from support.small_study import assert_same_study, write_job
from support.toy_job import expected

from hpc_abc.files.checkpoints.checkpoint import SAVED, checkpoint_folder

pytestmark = needs_cluster
SCRIPTS = Path(__file__).parents[2] / "slurm"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sbatch(*arguments):
    return output_of(["sbatch", "--parsable", *arguments]).strip()


def toy_batch_job(launcher, *options, setup="", **settings):
    """A toy job under `hpc-abc requeue`, once it is simulating."""
    command = [*PROGRAM, "requeue", "--", *toy(launcher, runs=1, out="out", log="log", **settings)]
    job = sbatch(
        "-n2",
        "--requeue",
        "--output=job.out",
        "--open-mode=append",
        *options,
        "--wrap",
        f"{setup}\nexec {shlex.join(command)}",
    )
    wait_for(lambda: len(calls(Path("log"))) >= (2 if settings["pause"] > 1 else 12))
    return job


def warn(job):
    output_of(["scancel", "--batch", "--signal=USR1", job])


def test_submit_runs_an_array_and_its_merge_with_awkward_names(tmp_path):
    name = """it's a "$(job)" #1 \\ 100%j"""
    job = write_job(tmp_path, name=f"{name}.toml", out=f"{name}.h5", shards=2, ntasks=2)
    _, merge = output_of([*PROGRAM, "submit", job]).split()
    output_of([*PROGRAM, "run", job, "--out", "single.h5", "--workers", 1])
    assert final_state(merge) == "COMPLETED"
    assert name in output_of(["squeue", "-h", "-t", "all", "-j", merge, "-o", "%j"])
    assert_same_study(tmp_path / f"{name}.h5", "single.h5")
    assert result_of([*PROGRAM, "status", f"{name}.h5", "--format", "json"])[0]["state"] == "finished"


@pytest.mark.parametrize(
    "launcher", [{}, pytest.param({"launcher": "/usr/bin/mpirun.openmpi --bind-to none"}, id="long")]
)
def test_submit_works_with_a_sites_mpi(launcher, tmp_path):
    job = write_job(tmp_path, ntasks=3, **launcher)
    submit = [SITE_PYTHON, "-m", "hpc_abc", "submit", job]
    assert ("-- srun " in output_of([*submit, "--dry-run"])) == (not launcher)
    queued = output_of(submit).strip()  # srun's default plugin here is none
    output_of([*PROGRAM, "run", job, "--out", "single.h5", "--workers", 1])
    assert final_state(queued) == "COMPLETED"
    assert_same_study("study.h5", "single.h5")


def test_long_the_scripts_to_copy_agree(tmp_path):
    job = write_job(tmp_path)
    single = sbatch("-n2", SCRIPTS / "job.sbatch", job, "--out", "single.h5")
    array = sbatch("-n2", "--array=1-2", SCRIPTS / "array.sbatch", job, "merged.h5")
    merge = sbatch(f"--dependency=afterok:{array}", SCRIPTS / "merge.sbatch", "merged.h5", 2)
    options = "--ranks", "1,2", "--sleep", 0.001, "--donors", 2, "--particles", 50, "--plot", "scaling.png"
    scaling = sbatch(
        "-n2",
        f"--chdir={SCRIPTS.parent}",
        f"--output={tmp_path}/scaling.out",
        SCRIPTS / "scaling.sbatch",
        *options[:-1],
        tmp_path / options[-1],
    )
    assert [final_state(job) for job in (single, merge, scaling)] == ["COMPLETED"] * 3
    assert_same_study("single.h5", "merged.h5")
    assert Path("scaling.png").exists()


def test_the_warning_requeues_one_task_and_its_dependants_wait():
    job = toy_batch_job(["mpirun"], "--array=1", rows=100, pause=0.02)
    after = sbatch(f"--dependency=afterok:{job}", "--kill-on-invalid-dep=yes", "--wrap", "true")
    warn(job)
    assert (final_state(after), job_field(job, "Restarts")) == ("COMPLETED", "1")
    assert expected(runs=1, rows=100) in Path("job.out").read_text()


def test_a_job_requeues_with_no_exported_variables_and_with_filters_on_squeue():
    setup = f"export PYTHONPATH={ENVIRONMENT['PYTHONPATH']} SQUEUE_PARTITION=urgent SQUEUE_STATES=PD"
    warn(job := toy_batch_job(["srun", "--mpi=pmi2"], "--export=NONE", setup=setup, rows=1000, pause=0.02))
    wait_for(lambda: job_field(job, "Restarts") == "1" or job_field(job, "JobState") == "FAILED", pause=0.2)
    restarts = job_field(job, "Restarts")
    output_of(["scancel", job])
    assert restarts == "1", Path("job.out").read_text()


def test_a_job_that_saved_nothing_is_not_requeued():
    warn(job := toy_batch_job(["srun", "--mpi=pmi2"], pause=600))
    assert (final_state(job), job_field(job, "Restarts")) == ("FAILED", "0")
    assert job_field(job, "ExitCode") == "75:0"
    assert "saved no work" in Path("job.out").read_text()


@pytest.mark.parametrize("launcher", [["mpirun"], ["srun", "--mpi=pmi2"]])
def test_a_cancelled_job_is_not_requeued(launcher):
    output_of(["scancel", job := toy_batch_job(launcher, rows=1000, pause=0.02)])
    assert (final_state(job), job_field(job, "Restarts")) == ("CANCELLED", "0")
    assert any(checkpoint_folder("out").glob(SAVED))


def test_long_a_preempted_job_resumes():
    job = toy_batch_job(["mpirun"], rows=200, pause=0.02)
    sbatch("--partition=urgent", "-n8", "--wrap", "true")
    assert (final_state(job), job_field(job, "Restarts")) == ("COMPLETED", "1")
    assert expected(runs=1, rows=200) in Path("job.out").read_text()


def test_long_a_study_outlasts_its_time_limit(tmp_path):
    def seconds_for(donors, out):
        job, began = (
            write_job(tmp_path, donors, particles=510, time=2, ntasks=2, launcher=one_core),
            time.monotonic(),
        )
        output_of([*PROGRAM, "run", job, "--out", out, "--workers", 1], timeout=1800)
        return time.monotonic() - began

    # The warning comes within 90 s, so the study is sized to need more than that of one core.
    one_core = "taskset -c 0 mpirun -launcher fork"
    start_up = min(seconds_for(1, "cold.h5"), seconds_for(1, "warm.h5"))
    seconds_for(round(140 * 6 / (seconds_for(7, "seven.h5") - start_up)), "single.h5")
    job = output_of([*PROGRAM, "submit", "job.toml"]).strip()
    assert final_state(job, timeout=1800) == "COMPLETED"
    assert int(job_field(job, "Restarts")) >= 1
    assert_same_study("study.h5", "single.h5")
