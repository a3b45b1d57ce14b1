"""A slip in a job or a call is named, or does no harm."""

import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hpc_abc
from hpc_abc.errors import InputError, SimulationError
from hpc_abc.running.request import read_request

pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")

JOB = """simulator = "operator:add"
observed = "counts.csv"
columns = ["y"]
prior.a = { low = 0, high = 1 }
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def read(text, command="run", **options):
    Path("job.toml").write_text(text)
    return read_request(Path("job.toml"), command, options)


def infer(simulator=lambda theta, rng: rng.normal(theta, [1, 1]), observed=(1.0, 1.0), **options):
    options = {"particles": 20, "simulations": 100, "method": "smc-abc", "quiet": True} | options
    return hpc_abc.infer(simulator, {"a": stats.norm()}, observed, **options)


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("y\n1\nNA\n3\nNA\n", [1, np.nan, 3, np.nan]),
        ("day,y\n1,1\n2,\n\nNA,NA\n3,3\n", [1, np.nan, 3]),
        ("y\n\n1\n\n2\n\n3\n\n", [1, 2, 3]),
    ],
)
def test_a_missing_value_keeps_its_place_among_the_observed(table, values):
    Path("counts.csv").write_text(table)
    np.testing.assert_equal(read(JOB).cohort.cases[0].observed, values)


@pytest.mark.parametrize("empty", ["", '""'])
def test_an_empty_row_that_may_be_a_missing_value_is_named(empty):
    Path("counts.csv").write_text(f"y\n1\n2\n{empty}\n4\n")
    with pytest.raises(InputError, match=r"row 4.*write NA"):
        read(JOB)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('sampler = "classic"', {}),
        ('sampler = "classic"', {"particles": 40}),
        ("validation = 20", {"validation": {"donors": 5}}),
    ],
)
def test_a_value_in_place_of_a_table_is_not_passed_over(text, options):
    with pytest.raises(InputError, match=f"{text.split()[0]}: should be a table"):
        read(text, "validate", **options)


def test_a_simulator_that_failed_at_once_can_be_mended():
    with pytest.raises(SimulationError, match="nromal"):
        infer(lambda theta, rng: rng.nromal(theta, [1, 1]), out="x.h5")
    assert infer(out="x.h5").simulations == 100


def test_a_summary_may_work_in_place():
    def in_tens(x):
        x /= 10
        return x

    data = np.array([10.0, 20.0])
    assert infer(observed=data, summary=in_tens).observed.tolist() == [1, 2]
    assert data.tolist() == [10, 20]


@pytest.mark.parametrize("distance", [lambda x, y: [], lambda x, y: np.abs(x - y)[x > 0]])
def test_a_distance_must_always_give_as_many_numbers(distance):
    with pytest.raises(SimulationError, match="as many numbers") as caught:
        infer(distance=distance)
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"workers": 2.0}, "workers"), ({"workers": "2"}, "workers"), ({"groups": "a\0"}, "printable")],
)
def test_an_odd_argument_is_refused_before_any_simulation(options, message):
    with pytest.raises(InputError, match=message):
        infer(lambda theta, rng: pytest.fail("it simulated"), **options)


def test_a_private_store_stays_private_when_it_is_written_again():
    infer(out="x.h5")
    Path("x.h5").chmod(0o600)
    infer(out="x.h5", page={"title": "New"})
    assert hpc_abc.load("x.h5").simulations == 100 and b"New" in Path("x.h5").read_bytes()
    assert Path("x.h5").stat().st_mode & 0o777 == 0o600
