import json
import os
import sys
from pathlib import Path

import pytest
from support.commands import command
from support.populations import toy_job
from support.processes import PROGRAM, mpirun, output_of, result_of, run
from support.small_study import write_job

from hpc_abc.cli import main
from hpc_abc.cluster.status import status_table
from hpc_abc.cluster.submit import make_scripts
from hpc_abc.errors import InputError
from hpc_abc.files.checkpoints.checkpoint import checkpoint_folder
from hpc_abc.files.jobs.slurm import batch_script, options_of

AWKWARD = """it's a "$(touch oops)" `job` 100%;*"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words_of(script):
    """What bash would execute."""
    printer = 'exec() { printf "%s\\0" "$@"; }\n'
    return output_of(["bash", "-c", printer + script], env={"SLURM_ARRAY_TASK_ID": "2"}).split("\0")[:-1]


def test_names_stay_text_in_the_scripts(tmp_path):
    job = write_job(tmp_path, name=f"{AWKWARD}.toml", out=f"{AWKWARD}.h5", shards=2, launcher="srun $HOME")
    array, merge = make_scripts(job)
    program = [sys.executable, "-P", "-m", "hpc_abc"]
    shards = [f"{tmp_path}/{AWKWARD}-{number}-of-2.h5" for number in (1, 2)]
    work = ["srun", "$HOME", *program, "run", str(job), "--shard", "2/2", "--out", shards[1]]
    assert words_of(array) == [*program, "requeue", "--", *work]
    assert words_of(merge) == [*program, "merge", *shards, "--out", f"{tmp_path}/{AWKWARD}.h5"]
    assert not (tmp_path / "oops").exists()


def test_a_dry_run_prints_the_table_as_directives(tmp_path):
    job = write_job(
        tmp_path, ntasks=32, time="1-12", setup=["module load mpi"], **{"options.exclusive": True}
    )
    lines = command("submit", job, "--dry-run").stdout.splitlines()
    wanted = ("ntasks=32", "time=1-12", "exclusive", "requeue", "signal=B:USR1@30")
    assert {f"#SBATCH --{option}" for option in wanted} | {"module load mpi"} <= set(lines)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ntask": 4}, "slurm: unknown key 'ntask'. Did you mean 'ntasks'"),
        ({"ntasks": 0}, "slurm.ntasks"),
        ({"time": "1:30"}, "minutes:seconds"),
        ({"time": "00:00:30"}, "at least a minute"),
        ({"time": "soon"}, "slurm.time"),
        ({"partition": "a\nrm x"}, "slurm.partition: should be one line"),
        ({"options.comment": "a\nrm x"}, "slurm.options"),
        ({"options.array": "1-4"}, "decides on array"),
        ({"launcher": "srun '"}, "slurm.launcher"),
        ({"shards": 4}, "4 shards, but only 3 donors"),
        ({"particles": 5}, "particles"),
        ({"out": "missing/study.h5"}, "missing"),
    ],
)
def test_mistakes_are_found_before_the_queue(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        make_scripts(write_job(tmp_path, **settings))


@pytest.mark.parametrize(
    ("keys", "message"), [("", "no group labels"), ('learn_from = "lost.csv"', "cannot read .*lost.csv")]
)
def test_summaries_that_cannot_be_learned_are_found_before_the_queue(keys, message, tmp_path):
    job = write_job(tmp_path)
    job.write_text(f'{job.read_text()}protocol = "paper"\n{keys}')
    with pytest.raises(InputError, match=message):
        make_scripts(job)


def test_a_population_job_is_told_which_command_it_lacks(tmp_path):
    job = toy_job(tmp_path)
    with pytest.raises(InputError, match=r"'model' is a key of a population job.*command = .populate."):
        make_scripts(job)
    job.write_text(f'command = "populate"\n{job.read_text()}')
    assert " populate " in make_scripts(job)[0]


def test_the_bundled_job_can_be_submitted_from_any_folder(tmp_path):
    (script,) = make_scripts(Path(__file__).parents[2] / "jobs" / "example.toml")
    assert "#SBATCH --ntasks=4" in script


def test_status_lists_shards_and_refuses_what_is_no_study(tmp_path):
    with pytest.raises(InputError, match="no such study"):
        status_table(tmp_path / "study.h5")
    checkpoint_folder(tmp_path / "study-2-of-3.h5").mkdir()
    assert list(status_table(tmp_path / "study.h5").state) == ["not started", "stopped", "not started"]
    with pytest.raises(InputError, match="not a store"):
        status_table(write_job(tmp_path))
    with pytest.raises(InputError, match="is a folder"):
        status_table(Path("/"))


def test_a_file_name_that_is_not_utf_8_is_printed_as_it_is(monkeypatch, capfdbinary):
    checkpoint_folder(name := os.fsdecode(b"\xe9tude.h5")).mkdir()
    monkeypatch.setattr(sys, "argv", ["hpc-abc", "status", name, "--format", "csv"])
    with pytest.raises(SystemExit):
        main()
    assert b"\xe9tude.h5,stopped" in capfdbinary.readouterr().out


def test_doctor_hears_from_every_rank():
    findings = result_of([*mpirun(3), *PROGRAM, "doctor", "--format", "json"])
    checks = {finding["check"]: finding for finding in findings}
    assert list(checks) == ["MPI library", "launcher", "hosts", "numba cache", "output folder", "other hosts"]
    assert checks["other hosts"]["result"] == "unverified"
    assert "all 3 ranks" in checks["launcher"]["detail"]


def test_doctor_says_how_to_fix_what_it_finds():
    done = run(
        [*PROGRAM, "doctor", "--out", "missing/a.h5", "--format", "json"], env={"MPI4PY_LIBMPI": "/none"}
    )
    faults = {row["check"]: row["fix"] for row in json.loads(done.stdout) if row["result"] != "ok"}
    assert done.returncode == 1
    assert "pip install mpich" in faults["MPI library"]
    assert "Create it" in faults["output folder"]


def test_the_merge_asks_for_the_memory_of_all_donors(tmp_path):
    def asked(**settings):
        array, merge = make_scripts(write_job(tmp_path, shards=2, **settings))
        assert "--mem=" not in array
        return [option for option in options_of(merge) if option.startswith("--mem")]

    assert asked() == []
    assert asked(mem_per_cpu="2G") == ["--mem=2048M"]
    (large,) = asked(donors=100, particles=50_000, mem_per_cpu="2G")
    assert 5100 < int(large.removeprefix("--mem=").removesuffix("M")) < 10_000  # 1,060 bytes a draw, measured


def test_directives_become_the_same_arguments():
    script = batch_script({"job-name": f"{AWKWARD} \\ #", "requeue": True}, ["#SBATCH --late"])
    assert options_of(script) == [f"--job-name={AWKWARD} \\ #", "--requeue"]
