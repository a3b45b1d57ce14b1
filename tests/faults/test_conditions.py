"""A condition may be any object, and means the same in every process and in the store."""

import sys

import numpy as np
import pytest
from scipy import stats
from support.commands import command

import hpc_abc
from hpc_abc.errors import InputError
from hpc_abc.parallel import launch
from hpc_abc.problem.batch import Batch, simulation_keys
from hpc_abc.running.users.data import given_cohort
from hpc_abc.running.users.functions import Functions
from hpc_abc.running.users.model import OwnModel
from hpc_abc.running.users.simulator import watched

pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")
PRIOR = {"a": stats.norm()}


def simulated_everywhere(simulator, conditions, workers=1, **settings):
    """(processes, 50) results at θ = 0, with the same keys in each process."""
    given = given_cohort([0.0], conditions)
    model, cohort = OwnModel.made(Functions(simulator), PRIOR, given, settings)
    batch = Batch(np.zeros((50, 1)), simulation_keys(50, "test"))
    with watched():
        found = launch(lambda pool: pool.ask_all(lambda: model.simulate(batch, cohort.cases[0])), workers)
    return np.array(found)[..., 0]


@pytest.mark.parametrize("options", [{"workers": 2}, {"time_limit": 30}], ids=["workers", "time limit"])
def test_a_function_and_a_distribution_work_there_as_they_do_here(options, tmp_path, monkeypatch):
    (tmp_path / "forcing.py").write_text("LEVEL = 0\ndef level(): return LEVEL")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "forcing", raising=False)
    (module := __import__("forcing")).LEVEL = 100
    conditions = {"level": module.level, "errors": stats.norm()}

    expected = []
    for key in simulation_keys(50, "test"):
        hpc_abc.stream(key)
        expected.append(100 + stats.norm().rvs())
    found = simulated_everywhere(
        lambda theta, rng, level, errors: theta + level() + errors.rvs(), conditions, **options
    )
    assert found.tolist() == [expected] * options.get("workers", 1)


def test_a_generator_is_refused_as_each_call_would_get_a_copy():
    with pytest.raises(InputError, match=r"'source'.*argument `rng`"):
        simulated_everywhere(lambda theta, rng, source: theta, {"source": np.random.default_rng(0)})


@pytest.mark.parametrize(
    ("time", "label"),
    [(range(1, 3), "value at time 2"), (np.ma.array([1, 2], mask=[0, 1]), "value 2")],
    ids=["range", "masked"],
)
def test_a_store_with_ragged_doses_and_any_times_is_read(time, label, tmp_path):
    conditions = {"doses": [[0, 1], [2], [3]], "time": time}
    arguments = lambda theta, rng, doses, time: theta + np.zeros(2), PRIOR, {"x": [1, 1]}, 20, 300
    hpc_abc.infer(*arguments, conditions={"x": conditions}, noise=0.5, out=tmp_path / "x.h5")
    stored = hpc_abc.load(tmp_path / "x.h5")
    assert stored.model.labels(stored["x"].case)[1] == label
    assert command("check", tmp_path / "x.h5").stdout


def test_a_plan_takes_ragged_doses():
    conditions = {"doses": [[0, 1], [2], [3]], "time": np.array([1.0, 2.0])}
    with pytest.raises(InputError, match="unknown output 'y'"):
        hpc_abc.plan(
            lambda theta, rng, doses, time: 0, PRIOR, [1, 1], noise=1, conditions=conditions, outputs=["y"]
        )
