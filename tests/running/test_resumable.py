import io
import json
import os
import resource
import signal
import time

import numpy as np
import pytest
from support.processes import PROGRAM, calls, finish, output_of, result_of, run, started, toy, wait_for
from support.toy_job import ToyJob, Walk, by_hand, digest, expected, names

from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.files.checkpoints.checkpoint import Checkpoint, checkpoint_folder, is_locked
from hpc_abc.files.checkpoints.status import Status
from hpc_abc.parallel.pool import Pool
from hpc_abc.running import progress
from hpc_abc.running.resumable import Session


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.h5"


def finished_runs(out, runs):
    checkpoint = Checkpoint(out, {"runs": runs})
    saved = {name: checkpoint.load(("runs", name), Walk) for name in names(runs)}
    checkpoint.close()
    return {name for name, record in saved.items() if record and record[0].batch is None}


@pytest.mark.parametrize(
    ("first", "stop", "second"),
    [("local 1", "SIGINT", "mpi 3"), ("local 3", "SIGTERM", "local 1"), ("mpi 2", "SIGUSR1", "local 2")],
)
def test_a_signal_saves_and_any_pool_resumes(first, stop, second, out, tmp_path):
    settings = {"runs": 2, "rows": 200, "lag": 1, "out": out}
    with started(toy(first, **settings, pause=0.02, log=tmp_path / "first")) as process:
        wait_for(
            lambda: (
                len(calls(tmp_path / "first")) > 12 if first != "local 1" else calls(tmp_path / "first")[2:]
            )
        )
        process.send_signal(getattr(signal, stop))
        stopped = finish(process)
    assert (stopped.returncode, stopped.stderr.count(f"Stopped by {stop}")) == (75, 1)
    resumed = result_of(toy(second, **settings))
    assert resumed["digest"] == expected(**settings)
    assert 2 * 200 * 3 < resumed["simulations"] < 2 * 200 * 4  # even part of a batch is kept
    assert not checkpoint_folder(out).exists()


def test_a_signal_does_not_wait_for_long_simulations(out, tmp_path):
    with started(toy("mpi 3", out=out, pause=600, log=tmp_path / "log")) as process:
        wait_for(lambda: len(calls(tmp_path / "log")) >= 3)
        process.send_signal(signal.SIGUSR1)
        stopped = finish(process, timeout=30)
    assert (stopped.returncode, stopped.stderr.count("Stopped by")) == (75, 1)


def test_sigkill_at_20_random_moments_loses_no_finished_run(out, tmp_path):
    settings, finished = {"runs": 400, "rows": 4, "lag": 2, "out": out, "save_every": 1e-4}, set()
    for attempt, delay in enumerate(np.random.default_rng(0).uniform(0, 0.05, 20)):
        log = tmp_path / f"log{attempt}"
        with started(toy("local 1", **settings, pause=5e-4, log=log)):
            wait_for(log.exists, pause=0.005)
            time.sleep(delay)
        assert not finished & {name for _, _, name in calls(log)}
        before, finished = finished, finished_runs(out, 400)
        assert before <= finished
    assert finished
    assert result_of(toy("local 2", **settings))["digest"] == expected(**settings)


def test_a_full_disk_keeps_the_earlier_checkpoints(out):
    with Session(Pool(), out, {"runs": 3}) as session:
        session.complete(ToyJob(), names(1), Walk)
    failed = run(
        toy("local 1", out=out), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
    )
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert "Cannot write a checkpoint" in failed.stderr
    resumed = result_of(toy("local 1", out=out))
    assert (resumed["digest"], resumed["simulations"]) == (expected(), 2 * 20 * 4)


def test_a_second_run_is_refused_and_status_disturbs_nothing(out, tmp_path):
    def status():
        return json.loads(output_of([*PROGRAM, "status", out, "--format", "json"]))[0]

    with started(toy("local 1", out=out, rows=3000, pause=0.01)) as process:
        wait_for((checkpoint_folder(out) / "status.json").exists)
        second = run(toy("local 1", out=out))
        assert second.returncode == 2
        assert "Another run is writing" in second.stderr
        running = wait_for(lambda: (row := status())["simulations_per_second"] and row)
        assert (running["state"], running["done"], running["total"]) == ("running", 0, 3)
        assert process.poll() is None
        process.terminate()
        assert finish(process).returncode == 75
    assert status()["state"] == "stopped"


def test_a_different_identity_is_refused_by_name(out):
    with Session(Pool(), out, {"seed": 1, "times": (1, 2)}) as session:
        session.complete(ToyJob(), names(1), Walk)
    with (
        pytest.raises(InputError, match=r"run: seed was 1 and is now 2\. "),
        Session(Pool(), out, {"seed": 2, "times": (1, 2)}),
    ):
        pass
    assert not is_locked(checkpoint_folder(out))
    with Session(pool := Pool(), out, {"seed": 1, "times": (1, 2)}) as session:
        assert digest(session.complete(ToyJob(), names(1), Walk)) == expected(runs=1)
    assert pool.tally.simulations == 0


def test_a_session_that_saved_nothing_leaves_nothing(out):
    with pytest.raises(HpcAbcError), Session(Pool(), out, {}):
        raise HpcAbcError
    assert not any(out.parent.iterdir())
    with pytest.raises(InputError, match="Cannot write"), Session(Pool(), out / "missing" / "out.h5", {}):
        pass


def test_a_truncated_checkpoint_is_named(out):
    with Session(Pool(), out, {}) as session:
        session.complete(ToyJob(), ["donor"], Walk)
    (file,) = checkpoint_folder(out).glob("*.npz")
    os.truncate(file, 200)
    with (
        pytest.raises(InputError, match=f"'donor' is damaged.*{file.name}"),
        Session(Pool(), out, {}) as session,
    ):
        session.complete(ToyJob(), ["donor"], Walk)


def test_runs_may_be_called_anything_and_other_files_are_left(out):
    runs = ["../up", "a/b", "A", "a", "", "x" * 999, "\0\n"]
    checkpoint_folder(out).mkdir()
    (notes := checkpoint_folder(out) / "notes.npz").touch()
    for _ in range(2):
        with Session(pool := Pool(), out, {}) as session:
            positions = session.complete(ToyJob(), runs, Walk, keep=lambda state: state.position.tolist())
        assert positions == {run: state.position.tolist() for run, state in by_hand(ToyJob(), runs).items()}
    assert pool.tally.simulations == 0
    with Session(Pool(), out, {}) as session:
        session.finish()
    assert sorted(out.parent.rglob("*")) == [notes.parent, notes]


def test_what_is_remembered_is_computed_once(out):
    values = iter([Walk(1, np.ones(2), None), None])
    for _ in range(2):
        with Session(Pool(), out, {}) as session:
            assert session.remember("weights", Walk, values.__next__).step == 1


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_a_bar_or_a_few_plain_lines(terminal, monkeypatch):
    stream, clock = io.StringIO(), [0.0]
    monkeypatch.setattr(stream, "isatty", lambda: terminal)
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    display = progress.Display()
    for clock[0] in range(100):
        display.show(Status("[bold]", 1, 4, 0.25, 1500, 90, 2, True, "host", 0))
    display.close()
    assert "25%, 1 of 4 done, 1,500 simulations/s, about 0:01:30 left" in stream.getvalue()
    assert "[bold]" in stream.getvalue()
    assert "━" in stream.getvalue() if terminal else stream.getvalue().count("\n") == 4
