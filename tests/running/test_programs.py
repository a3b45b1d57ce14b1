"""A separate program as the simulator: its input, its output, and the commands that take it."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.commands import command

import hpc_abc
from hpc_abc import Program
from hpc_abc.errors import InputError
from hpc_abc.running.users.programs.outputs import Unreadable, number, read_output, shaped
from hpc_abc.running.users.programs.templates import fill

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_survives_the_way_there_and_back(x):
    text = fill("<<x>>", {"x": x})
    assert json.loads(text) == number(text) == number(text.replace("e", "D")) == x


@given(st.text())
def test_any_text_stays_text_and_any_output_is_read_or_refused(text):
    assert json.loads(fill('{"a": <<t:json>>}', {"t": text})) == {"a": text}
    for columns in ((), (2,), ("a",)):
        try:
            assert read_output(text, columns).size
        except Unreadable as error:
            assert str(error)


def test_a_template_keeps_its_own_signs():
    own = '{"a":{"b":{}}} ${HOME} $x {{x}} \\frac{x}{2} @{x} cat <<END >>log\r\ncout << x >> y; %s'
    assert fill(own + "<<x>> <<!x>>", {"x": 1e-5}) == own + "1.0e-05 <<x>>"
    assert fill("<<n:3d>>|<<t:count>>|<<t:commas>>", {"n": 4.0, "t": [1, 2.5]}) == "  4|2|1, 2.5"
    for template, value in (("<<x:.3f>>", 1 / 3), ("<<x:d>>", 0.5), ("<<x>>", "$(date)"), ("<<x:json>>", 1)):
        with pytest.raises(InputError, match="cannot take"):
            fill(template, {"x": value})


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (" 1.0D+02 -.5q0\n 0.25-100\n", {}, [100, -0.5, 0.25e-100]),
        ("2*1.5, 3\r\n", {}, [1.5, 1.5, 3]),
        ("Solver 2.1\n# t a b\n0 1 2\n\n1 3 4\n", {"columns": ["b", "a"]}, [[2, 1], [4, 3]]),
        ('"id","y"\nx,1\nz,2\n', {"columns": ["y"]}, [1, 2]),
        ("t y\n0 5\n1 6\n", {"columns": [2], "skip": 1}, [5, 6]),
        ("result: 1\nresult: 7 8\n", {"after": "result:"}, [7, 8]),
    ],
)
def test_outputs_are_read(text, options, expected):
    assert read_output(text, **options).tolist() == expected


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("", ()),
        ("1 *** 2", ()),
        ("1,,2", ()),
        ("1,5 2,5", [2]),
        ("1 2\n3", [1]),
        ("a b\n1 2 3", ["b"]),
        ("1_0", ()),
    ],
)
def test_doubtful_outputs_are_refused(text, columns):
    with pytest.raises(Unreadable):
        read_output(text, columns)


def test_the_order_of_a_table_is_never_guessed():
    for values in (np.zeros(6), np.zeros((2, 3))):
        with pytest.raises(Unreadable):
            shaped(values, (3, 2))


def test_text_and_lists_reach_the_program_as_they_are(tmp_path):
    label = "a b; $(touch hacked) '<<mu>>' é"
    Path("run.template").write_text(
        f'#!/bin/sh\nprintf "%s|%s" "$1" <<label:shell>> > {tmp_path}/seen\n'
        'shift\necho <<mu>> "$@" $(cat data) <<seed>>'
    )
    Path("data").write_text("9")
    program = Program(["./run", "<<label>>", "<<time>>"], inputs={"run": "run.template"}, files=["data"])
    *values, seed = program({"mu": 0.1 + 0.2}, hpc_abc.stream(1), label=label, time=np.array([1, 2.5]))
    assert values == [0.1 + 0.2, 1, 2.5, 9] and 0 < seed < 2**31
    assert Path("seen").read_text() == f"{label}|{label}"


@pytest.mark.parametrize(
    ("words", "keys", "message"),
    [
        (["echo", "<<mu>>", "<<muu>>"], {}, "Did you mean 'mu'"),
        (["echo", "1"], {}, "never get <<mu>>"),
        (["echo <<mu>>"], {}, "first word"),
        ("echo <<mu>>", {}, "list"),
        (["no-such-program", "<<mu>>"], {}, "no program"),
        (["cat", "in"], {"inputs": {"in": "absent"}}, "cannot read"),
        (["echo", "<<mu>>"], {"output": "../x"}, "scratch folder"),
    ],
)
def test_mistakes_are_refused_before_any_work(words, keys, message):
    with pytest.raises(InputError, match=message):
        hpc_abc.infer(Program(words, **keys), {"mu": stats.norm()}, 0.0)


def test_columns_are_matched_to_the_data_by_name():
    program = Program(["printf", "b,a\\n100,%s", "<<mu>>"], columns=["b", "a"])
    options = {"noise": 0.1, "particles": 20, "simulations": 400, "quiet": True}
    found = hpc_abc.infer(program, {"mu": stats.norm()}, {"x": {"a": 1.0, "b": 100.0}}, **options)
    assert found["x"]["mu"].mean() == pytest.approx(1, abs=0.15)


@pytest.mark.usefixtures("brief_training")
def test_the_example_is_the_manuals_and_runs():
    shutil.copytree(ROOT / "jobs" / "program", "job")
    job = Path("job/growth.toml")
    recipe = (ROOT / "docs" / "programs.md").read_text(encoding="utf-8").split("```toml")[1].split("```")[0]
    assert tomllib.loads(recipe) == tomllib.loads(job.read_text())
    job.write_text(job.read_text().replace("simulations = 5000", "simulations = 400\nparticles = 30"))
    assert "growth.toml" in command("submit", job, "--dry-run").stdout
    command("run", job, "--out", "x.h5")
    assert hpc_abc.load("x.h5")["rate"].mean() == pytest.approx(0.6, abs=0.15)
    command("report", "x.h5", "--out", "x.html")
    assert "growth.awk" in Path("x.html").read_text(encoding="utf-8")


COHORT = """cohort = "cases.csv"
out = "x.h5"
noise = 0.5
particles = 10
simulations = 50
prior.mu = { low = 0, high = 4 }
table = { case = "id", group = "arm", outputs = ["y"], conditions = { time = "t" } }
program.command = ["awk", "BEGIN { for (i=2; i<ARGC; i++) print ARGV[1] * ARGV[i] }", "<<mu>>", "<<time>>"]
"""


@pytest.mark.usefixtures("brief_training")
def test_a_cohort_is_validated_and_diagnosed_but_a_stores_command_is_never_run():
    slopes = {f"c{n}": ("control", 1 + n / 50) if n < 5 else ("ill", 3 + n / 50) for n in range(10)}
    rows = [f"{name},{arm},{t},{slope * t}" for name, (arm, slope) in slopes.items() for t in (1, 2)]
    Path("cases.csv").write_text("\n".join(["id,arm,t,y", *rows]))
    Path("new.csv").write_text("id,t,y\nnew,1,3.1\nnew,2,6.2")
    Path("job.toml").write_text(COHORT)
    command("run", "job.toml")
    assert hpc_abc.load("x.h5")["c9"]["mu"].mean() == pytest.approx(3.2, abs=0.5)
    diagnose = ["diagnose", "x.h5", "new.csv", "--workers", "1"]
    with pytest.raises(InputError, match="--job"):
        command(*diagnose)
    assert "new" in command(*diagnose, "--job", "job.toml").stdout
    Path("other.toml").write_text(COHORT.replace("print ARGV", "print 2 * ARGV"))
    with pytest.raises(InputError, match="another model"):
        command(*diagnose, "--job", "other.toml")
    Path("other.toml").write_text(COHORT.replace("= 50", "= 30") + "validation.datasets = 20")
    assert "mu" in command("validate", "other.toml", "--out", "v.h5").stdout


def test_a_population_from_a_job_file():
    Path("y.csv").write_text("\n".join(["y", *map(str, np.random.default_rng(0).normal(2, 0.3, 40))]))
    Path("job.toml").write_text(
        'command = "populate"\ndata = "y.csv"\noutputs = ["y"]\nbox.a = [0, 4]\n'
        "particles = 30\nsimulations = 300\n"
        'check = false\nrange_samples = 0\ntime_limit = 30\nprogram.command = ["echo", "<<a>>"]'
    )
    assert "populate" in command("submit", "job.toml", "--dry-run").stdout
    command("populate", "job.toml", "--workers", "1")
    assert np.mean(hpc_abc.load("population.h5").theta) == pytest.approx(2, abs=0.3)
    command("report", "population.h5", "--out", "x.html")
