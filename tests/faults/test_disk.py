"""A full disk gives one message and leaves nothing behind, and only damage is called damage.

A limit on the size of files stands in for the disk: writes fail in the same way, and it needs no root.
"""

import errno
import resource
import sys
import textwrap

import h5py
import pytest
from support import processes
from support.commands import command
from support.populations import toy_job
from support.studies import made_up_study

from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.files.atomic import write_all
from hpc_abc.files.checkpoints import checkpoint, lock
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.result import read_result, write_result

JOB = """
simulator = "cramped:simulate"
observed = [0.5]
particles = 50
simulations = 500
prior.a = {low = 0, high = 1}
"""


def run_within(size, words, **options):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return processes.run(words, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"}, **options)


def assert_clean_failure(done, out):
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("hpc-abc:")]
    assert "File too large" in message and out.name in message
    assert not out.exists() and not list(out.parent.rglob("*.tmp"))


def test_a_run_whose_store_does_not_fit_keeps_its_work_for_the_next_try(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "cramped.py").write_text("def simulate(theta, rng):\n    return rng.normal(theta, 0.1)\n")
    (tmp_path / "job.toml").write_text(JOB)
    arguments = ["run", tmp_path / "job.toml", "--workers=1", "--out", tmp_path / "x.h5"]
    assert_clean_failure(run_within(30_000, [*processes.PROGRAM, *arguments]), tmp_path / "x.h5")
    assert (tmp_path / "x.h5.checkpoint").is_dir()
    command(*arguments)
    assert hdf5.kind_of(tmp_path / "x.h5") == "inference"


def test_a_population_that_does_not_fit(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    arguments = ["populate", toy_job(tmp_path), "--workers=1", "--out"]
    command(*arguments, tmp_path / "whole.h5")
    size = (tmp_path / "whole.h5").stat().st_size
    done = run_within(size - 5_000, [*processes.PROGRAM, *arguments, tmp_path / "x.h5"])
    assert_clean_failure(done, tmp_path / "x.h5")


def test_a_journal_that_does_not_fit(tmp_path):
    write_result(tmp_path / "study.h5", made_up_study({"": 1}))
    words = [*processes.PROGRAM, "journal", tmp_path / "study.h5", "--out", tmp_path / "x.jnl"]
    assert_clean_failure(run_within(1_000, words), tmp_path / "x.jnl")


def test_a_study_can_run_out_of_room_at_any_point(tmp_path):
    script = """
        import os, resource, sys
        from pathlib import Path
        from hpc_abc.files.stores.result import write_result
        from support.studies import made_up_study

        os.chdir(sys.argv[1])
        study, out = made_up_study({"": 2}), Path("study.h5")
        write_result(out, study)
        whole = out.read_bytes()
        for size in [*range(0, len(whole), len(whole) // 12), len(whole) - 1]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
            try:
                write_result(out, study)
            except OSError as error:
                print(error.filename, out.read_bytes() == whole, *Path().iterdir())
    """
    done = processes.run([sys.executable, "-c", textwrap.dedent(script), tmp_path])
    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    assert len(lines) >= 13 and set(lines) == {"study.h5 True study.h5"}


def test_a_kernel_runs_where_its_cache_does_not_fit(tmp_path):
    (tmp_path / "double.py").write_text(
        "from hpc_abc.models.jit import kernel\n"
        "double = kernel(lambda x: 2 * x)\n"
        "print(double(21), sum(double.stats.cache_hits.values()))\n"
    )
    words = ["env", f"NUMBA_CACHE_DIR={tmp_path}", sys.executable, tmp_path / "double.py"]
    done = run_within(2_000, words)
    assert (done.stdout, done.stderr) == ("42 0\n", "")
    assert [processes.run(words).stdout for _ in range(2)] == ["42 0\n", "42 1\n"]


@pytest.mark.parametrize(("cause", "status"), [(errno.ENOSPC, 1), (errno.EACCES, 2)])
def test_no_room_for_the_lock_is_not_the_users_mistake(cause, status, tmp_path, monkeypatch):
    def fail(path):
        raise OSError(cause, "refused", path)

    monkeypatch.setattr(lock, "acquire", fail)
    with pytest.raises(HpcAbcError) as caught:
        checkpoint.Checkpoint(tmp_path / "x.h5", {})
    assert caught.value.exit_status == status and not list(tmp_path.iterdir())


def test_an_export_is_whole_or_absent(tmp_path):
    (tmp_path / "theirs").write_text("kept")
    with pytest.raises(FileExistsError):
        write_all(tmp_path, [("ours", b"1"), ("theirs", b"2")])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"theirs": "kept"}


@pytest.mark.parametrize("bug", [TypeError, KeyError, ValueError, AttributeError])
def test_a_bug_of_ours_is_not_blamed_on_a_sound_store(bug, tmp_path):
    write_result(tmp_path / "study.h5", made_up_study({"": 1}))
    with pytest.raises(bug) as caught, hdf5.reading(tmp_path / "study.h5"):
        raise bug("ours")
    assert not isinstance(caught.value, InputError)


def test_an_edit_that_gives_a_type_error_is_still_called_damage(tmp_path):
    write_result(tmp_path / "study.h5", made_up_study({"": 1}))
    with h5py.File(tmp_path / "study.h5", "r+") as file:
        file.attrs["settings"] = 3
    with pytest.raises(InputError, match="damaged"):
        read_result(tmp_path / "study.h5")
