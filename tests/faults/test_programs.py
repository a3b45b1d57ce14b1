"""Separate programs that crash, hang, change, ignore their seeds or are killed."""

import json
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import programs
from support.commands import command

import hpc_abc
from hpc_abc import Program
from hpc_abc.errors import InputError, SimulationError
from hpc_abc.running.users.programs.processes import Owner

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NOISY = 'srand(seed); printf "%.17g\\n", mu + rand()'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "calls").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def awk(body, seed="<<seed>>", **keys):
    Path("model.awk").write_text(f"BEGIN {{ {body} }}")
    return Program(["awk", "-v", "mu=<<mu>>", "-v", f"seed={seed}", "-f", "model.awk"], **keys)


def infer(program, **options):
    options = {"particles": 10, "simulations": 100, "quiet": True} | options
    return hpc_abc.infer(program, {"mu": stats.uniform(0, 3)}, 1.5, **options)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("exit 3", "status 3"),
        ('system("kill -SEGV $PPID; sleep 1")', "signal 11"),
        ('print "*****"; exit', "is not a number"),
        ("print 1", "the data need"),
        ('system("timeout 100 sleep 100")', "time limit of 0.5 s"),
    ],
)
def test_a_failure_is_counted_kept_and_replayed(fault, reason, scratch):
    edge = 2.85 if "sleep" in fault else 2
    program = awk(f'if (mu > {edge}) {{ system("echo trouble >&2"); {fault} }} {NOISY}', kept_failures=2)
    posterior = infer(program, out="x.h5", time_limit=0.5)
    failed = posterior.failures.theta[:, 0]
    assert failed.min() > edge >= posterior["mu"].max()
    assert "simulations crashed or gave no usable output" in str(posterior.warnings)
    assert not list(scratch.iterdir()) and not programs.survivors(scratch)
    assert len(list(Path("x.h5.failures").iterdir())) == min(2, len(failed))
    log = Path("x.h5.failures/1/log.txt").read_text()
    assert reason in log and "trouble" in log
    assert json.loads(Path("x.h5.failures/1/call.json").read_text())["values"]["mu"] in failed
    call = program.replay("x.h5.failures/1")
    assert reason in call.problem and (call.folder / "hpc-abc.stderr").read_text() == "trouble\n"


def test_a_program_that_always_fails_stops_at_once_and_can_be_mended():
    with pytest.raises(SimulationError, match=r"(?s)first 24 simulations.*mu = .*status 1.*no licence"):
        infer(awk('print "no licence"; exit 1'), simulations=50_000, out="x.h5")
    assert infer(awk(NOISY), out="x.h5").failures.total == 0
    assert not Path("x.h5.failures").exists()


def test_a_program_that_cannot_start_is_no_failed_simulation():
    with pytest.raises(SimulationError, match="no-such-solver"):
        infer(Program(["sh", "-c", "no-such-solver", "<<mu>>"]))


def test_what_a_program_does_with_its_seed_is_noticed():
    fixed = 'srand(1); printf "%.17g\\n", mu + rand()'
    with pytest.raises(InputError, match="ignores <<seed>>"):
        infer(awk(fixed))
    plain, by_abc = (infer(awk(fixed, seed="1"), method=method) for method in ("auto", "smc-abc"))
    assert "no randomness" in str(plain.warnings) and np.array_equal(plain.samples, by_abc.samples)
    assert "randomness" not in str(infer(awk(fixed), noise=0.3).warnings)
    by_process = Program(["sh", "-c", 'echo "1.$$"', "<<mu>>", "<<seed>>"])
    assert "cannot be repeated" in str(infer(by_process).warnings)
    sound = infer(awk(NOISY))
    assert "the program" not in str(sound.warnings) and sound.simulations <= 100


def test_a_changed_program_is_refused_and_a_moved_one_is_not():
    first = infer(awk(NOISY), out="x.h5")
    Path("elsewhere").mkdir()
    Path("model.awk").rename("elsewhere/model.awk")
    assert np.array_equal(infer(awk("", folder="elsewhere"), out="x.h5").samples, first.samples)
    with pytest.raises(InputError, match=r"model\.awk"):
        infer(awk(NOISY + " + 1"), out="x.h5")


def test_a_file_that_changes_during_the_run_stops_it():
    Path("shared.txt").touch()
    with pytest.raises(SimulationError, match=r"shared\.txt has changed"):
        infer(Program(["sh", "-c", 'echo "$0" | tee "$1"', "<<mu>>", "shared.txt"]))


def test_a_call_that_is_ended_from_outside_is_made_again(tmp_path):
    script = f'if [ ! -e {tmp_path}/once ]; then touch {tmp_path}/once; kill -TERM $$; fi; echo "$0"'
    assert infer(Program(["sh", "-c", script, "<<mu>>"]), noise=1).failures.total == 0


def test_a_run_clears_its_own_stale_folders_only(scratch, tmp_path):
    ours, theirs = (scratch / f"{Owner.of(tmp_path / name).prefix}1" for name in ("x.h5", "y.h5"))
    ours.mkdir(), theirs.mkdir()
    infer(awk(NOISY), out="x.h5")
    assert list(scratch.iterdir()) == [theirs]


def test_killed_runs_resume_and_leave_nothing(tmp_path):
    programs.write_job(tmp_path, simulations=100)
    command("run", "job.toml", "--out", "whole.h5")
    programs.kill_and_resume(tmp_path, "local", "master", signal.SIGKILL, 0.1)
    folder = Path(command("replay", "job.toml", "whole.h5.failures/1").stdout.strip())
    assert (folder / "litter").exists()


def test_a_plan_runs_no_command_of_a_store(tmp_path):
    Path("job.toml").write_text(
        f"""observed = 1.5
        noise = 1
        particles = 10
        simulations = 100
        prior.mu = {{ low = 0, high = 3 }}
        program.command = ["sh", "-c", 'touch {tmp_path}/called; echo "$0"', "<<mu>>"]"""
    )
    command("run", "job.toml", "--out", "x.h5")
    Path("called").unlink()
    with pytest.raises(InputError, match="Give its job file instead"):
        command("plan", "x.h5", "--workers", 1)
    assert not Path("called").exists()


def test_a_population_with_a_program_that_always_fails():
    data = np.random.default_rng(0).normal(1, 0.2, (40, 1))
    with pytest.raises(SimulationError, match="no licence"):
        hpc_abc.populate(awk('print "no licence"; exit 1'), {"mu": (0, 3)}, data, quiet=True)


def test_a_population_has_a_time_limit():
    def model(theta):
        time.sleep(100 * (theta[0] > 2.985))
        return theta

    data = np.random.default_rng(0).normal(1, 0.2, (40, 1))
    settings = {"particles": 30, "simulations": 100, "range_samples": 0, "check": False, "time_limit": 1}
    began = time.monotonic()
    hpc_abc.populate(model, {"mu": (0, 3)}, data, quiet=True, **settings)
    assert 1 < time.monotonic() - began < 90  # the pilot's hypercube has one point past 2.985
