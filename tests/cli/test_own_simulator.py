"""Job files that name a simulator, the tutorial, and ABCpy's journals without ABCpy."""

import pickle
import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from support import processes
from support.commands import command
from typer.testing import CliRunner

import hpc_abc
from hpc_abc.cli import app
from hpc_abc.errors import InputError
from hpc_abc.running.request import read_request

ROOT = Path(__file__).parents[2]
JOB = """
simulator = "line_model:simulate"
observed = { "<b>$x$" = [1.0, 3.0], other = "other.csv" }
columns = ["y"]
noise = 0.1
particles = 50
simulations = 1000
validation.datasets = 20
[prior]
slope = { distribution = "normal", scale = 3 }
"_offset $" = { low = -5, high = 5 }
"""


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "line_model.py").write_text("def simulate(t, rng): return [t[1], t[0] + t[1]]\n")
    (folder / "other.csv").write_text("x;y\n0;0,5\n1;-0,5\n", encoding="utf-8-sig")
    (folder / "job.toml").write_text(JOB)
    return folder / "job.toml"


@pytest.mark.usefixtures("brief_training")
def test_a_job_file_is_run_reported_and_validated(job):
    assert "slope" in invoke("run", job, "--workers", 1).stdout
    found = hpc_abc.load("inference.h5")
    assert np.allclose([one["slope"].mean() for one in found.values()], [2, -1], atol=0.1)
    invoke("report", "inference.h5")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$x$" in page and "<b>$x$" not in page

    result = invoke("validate", job, "--workers", 1, "--format", "csv")
    assert "joint (TARP)" in result.stdout and "No sign of miscalibration" in result.stderr
    assert invoke("validate", job, "--workers", 1).stdout.startswith("No sign of miscalibration")
    invoke("report", "validation.h5")
    assert "the ranks of 20 data sets" in Path("report.html").read_text(encoding="utf-8")


def test_a_file_that_the_simulator_leaves_open_is_written_when_the_command_ends(job):
    log = "class Log: pass\nlog = Log()\nlog.file, log.cycle = open('calls.txt', 'w'), log\n"
    log += "log.file.write('.')\n"
    job.with_name("line_model.py").write_text(log + "def simulate(t, rng): raise ValueError\n")
    assert "ValueError" in processes.run([*processes.PROGRAM, "run", job, "--workers", 1]).stderr
    assert Path("calls.txt").read_text() == "."


def test_submit_checks_the_job_before_it_queues(job):
    from hpc_abc.cluster.submit import make_scripts

    job.write_text(JOB + '[slurm]\ntime = "1:00:00"\nntasks = 4\n')
    assert f"run {job}" in make_scripts(job)[0]
    job.write_text(job.read_text().replace("line_model:simulate", "line_model:absent"))
    with pytest.raises(InputError, match="no function 'absent'"):
        make_scripts(job)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("simulator", "simulater", "Did you mean 'simulator'"),
        ("particles", "particels", "Did you mean 'particles'"),
        ('"normal"', '"gama"', "prior.slope: unknown distribution 'gama'. Did you mean 'gamma'"),
        ('"normal"', '"Gaussian"', "Did you mean 'norm'"),
        ('"normal"', '"student"', "Did you mean 't'"),
        ('"normal"', '"???"', r"Use a name from scipy.stats, such as 'norm' or 'gamma'.$"),
        ("scale = 3", "sd = 3", "prior.slope: the distribution norm takes loc, scale"),
        ("scale = 3", "scale = -3", "prior of 'slope'"),
        ("high = 5", "high = -6", "prior of '_offset"),
        ("low = -5, high = 5", "loc = 0, scale = 1", "`low` and `high`"),
        ('columns = ["y"]', "", "which columns"),
        ('["y"]', '["y", "z"]', "no column 'z'"),
    ],
)
def test_a_mistake_in_the_job_file_is_named(job, old, new, message):
    job.write_text(JOB.replace(old, new))
    with pytest.raises(InputError, match=message):
        invoke("run", job, "--workers", 1)


def test_options_for_a_study_are_refused(job):
    with pytest.raises(InputError, match="--protocol does not apply to this model"):
        invoke("run", job, "--protocol", "paper")


def test_the_tutorial_runs_and_finds_the_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    text = (ROOT / "docs" / "tutorial.md").read_text()
    shutil.copytree(ROOT / "jobs" / "epidemic", tmp_path, dirs_exist_ok=True)
    model, *steps = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert model in (tmp_path / "epidemic.py").read_text()
    assert re.findall(r"```toml\n(.*?)```", text, re.DOTALL)[0] in (tmp_path / "epidemic.toml").read_text()
    # Both runs get a fifth of the budget.
    steps[0] = steps[0].replace("batched=True", "batched=True, simulations=10_000")
    job = tmp_path / "epidemic.toml"
    job.write_text("simulations = 10_000\n" + job.read_text())
    (tmp_path / "fit.py").write_text(
        "".join(steps).replace("datasets=100", "datasets=20, simulations=500, method='smc-abc'")
    )
    assert "joint (TARP)" in processes.output_of([sys.executable, "fit.py"], cwd=tmp_path)
    for line in re.findall(r"^hpc-abc ((?:run|report) [^#\n]*)", text, re.MULTILINE):
        command(*shlex.split(line))
    from_python, from_job = (hpc_abc.load(tmp_path / name) for name in ("outbreak.h5", "epidemic.h5"))
    assert np.array_equal(from_python.samples, from_job.samples) and not from_job.warnings
    low, high = np.quantile(from_job.samples, [0.05, 0.95], axis=0)
    assert (low < [2.5, 4, 0.6]).all() and (high > [2.5, 4, 0.6]).all() and high[0] - low[0] < 2
    assert "synthetic" in (tmp_path / "report.html").read_text(encoding="utf-8").lower()
    assert read_request(tmp_path / "epidemic.toml", "run", {}).cohort.synthetic


def _save_journal(path, monkeypatch, weights):
    module = types.ModuleType("abcpy.output")
    module.Journal = type("Journal", (), {"__module__": "abcpy.output"})
    monkeypatch.setitem(sys.modules, "abcpy.output", module)
    monkeypatch.setitem(sys.modules, "abcpy", types.ModuleType("abcpy"))
    journal = module.Journal()
    journal.names_and_parameters = [{"mu": [[np.array([x])] for x in (1.0, 2.0, 3.0, 4.0)]}]
    journal.weights, journal.number_of_simulations = [np.array(weights)[:, None]], [np.int64(9)]
    journal.accepted_parameters, journal.distances, journal.configuration = [], [], {"steps": 3}
    path.write_bytes(pickle.dumps(journal, -1))


def test_a_weighted_journal_survives_the_way_there_and_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _save_journal(tmp_path / "a.jnl", monkeypatch, [2.0, 0, 1, 1])
    for source, out in (("a.jnl", "a.h5"), ("a.h5", "b.jnl"), ("b.jnl", "b.h5")):
        invoke("journal", source, "--out", out)
    assert hpc_abc.load("b.h5")["mu"].tolist() == [1, 1, 3, 4] and hpc_abc.load("b.h5").simulations == 9
    assert b"_core" not in Path("b.jnl").read_bytes()  # which NumPy 1.23 lacks
    invoke("report", "b.h5")
    assert "imported from an ABCpy journal" in Path("report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="exists already"):
        invoke("journal", "a.h5", "--out", "a.jnl")
    with pytest.raises(InputError, match="not a store"):
        invoke("report", "a.jnl")


def test_a_pickle_that_is_no_journal_is_not_run(tmp_path):
    class Maker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "made",)

    for content in (pickle.dumps(Maker()), pickle.dumps({"a": 1}), b"text", b""):
        (tmp_path / "x.jnl").write_bytes(content)
        with pytest.raises(InputError, match="cannot be read as a journal"):
            invoke("journal", tmp_path / "x.jnl", "--out", tmp_path / "x.h5")
    assert [file.name for file in tmp_path.iterdir()] == ["x.jnl"]
    assert "can run code" in " ".join(invoke("journal", "--help").stdout.split())


def test_the_page_has_the_users_title_units_and_days_and_a_finished_store_takes_new_ones(job):
    job.with_name("days.csv").write_text("day;y\n0,5;0,5\n7;-0,5\n")
    keys = 'simulator = "line_model:simulate"\nobserved = "days.csv"\ncolumns = ["y"]\nnoise = 0.1\n'
    keys += 'simulations = 4000\nparticles = 50\nprior.slope = { distribution = "norm" }\nprior.start = 0.5\n'

    def page(words):
        job.write_text(keys + words)
        invoke("run", job, "--workers", 1)
        invoke("report", "inference.h5")
        return Path("report.html").read_text(encoding="utf-8"), hpc_abc.load("inference.h5").samples

    text, samples = page("")
    assert "<h1>Estimates of slope</h1>" in text and '"x-title">day<' in text and '"title">y<' in text
    assert ">6</i>" in text  # a tick that two rows counted from 1 would not reach
    text, again = page('page = { title = "Mine", units = { day = "d", slope = "m/d" } }')
    assert "<h1>Mine</h1>" in text and '"x-title">day (d)<' in text and re.search(r"about −\S+ m/d", text)
    assert np.array_equal(samples, again)
    with pytest.raises(InputError, match="units: unknown name 'slop'"):
        page('page.units.slop = "m"')
