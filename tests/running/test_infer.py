import json
import os
import signal
import sys
import time
from functools import cache

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import processes

import hpc_abc
from hpc_abc.errors import InputError, Interrupted, SimulationError

pytestmark = [
    pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning"),
    pytest.mark.usefixtures("brief_training"),
]
PRIOR = {"a": stats.uniform(0, 1), "b": stats.norm()}
SMALL = {"particles": 100, "simulations": 3_000, "quiet": True}
PATHS = [
    {},
    {"batched": 7},
    {"noise": 0.1},
    {"method": "sabc-multiple"},
    {"distance": lambda x, y: np.abs(x - y)},
]


def infer(simulator=lambda theta, rng: rng.normal(theta, 0.1), prior=PRIOR, observed=(0.5, 0), **options):
    return hpc_abc.infer(simulator, prior, observed, **SMALL | options)


def flaky(theta, rng):
    """Fails in 5% of calls, and always for a above 0.6."""
    fails = (rng.random(theta.shape[:-1]) < 0.05) | (theta[..., 0] > 0.6)
    return np.where(fails[..., None], rng.choice([np.nan, np.inf]), rng.normal(theta, 0.1))


@cache
def flaky_run(simulations, **path):
    """The posterior, and how many rows were simulated."""
    rows = []
    posterior = infer(
        lambda x, rng: rows.append(x.size // 2) or flaky(x, rng), simulations=simulations, **path
    )
    return posterior, sum(rows)


@pytest.mark.parametrize("simulations", [100, 401, 3_000])
@pytest.mark.parametrize("path", PATHS)
def test_the_budget_is_a_hard_limit_and_is_reported(path, simulations):
    posterior, rows = flaky_run(simulations, **path)
    assert rows == posterior.simulations <= simulations
    assert posterior.samples.shape == (100, 2)


@pytest.mark.parametrize("path", PATHS)
def test_failures_that_start_late_are_rejected_counted_and_stored(path, tmp_path):
    calls, failed = [], []

    def simulator(theta, rng):
        calls.append(len(theta))
        result = flaky(theta, rng) if len(calls) > 100 else rng.normal(theta, 0.1)
        failed.extend(theta.reshape(-1, 2)[~np.isfinite(result.reshape(-1, 2)[:, 0])].tolist())
        return result

    with pytest.warns(hpc_abc.InferenceWarning) as caught:
        infer(simulator, out=tmp_path / "x.h5", **path)
    assert any("NaN or infinity" in str(warning.message) for warning in caught)
    stored = hpc_abc.load(tmp_path / "x.h5")
    assert stored.failures.total == len(failed) > 50
    assert sorted(stored.failures.theta.tolist()) == sorted(failed)
    assert not set(stored.failures.key) & set(stored.record.key)
    assert np.isfinite(stored.record.distance).all()


def test_no_draw_lies_where_the_simulator_fails():
    def simulator(theta, rng):
        return np.where(theta.sum(axis=1, keepdims=True) > 0.5, np.nan, rng.normal(theta, 0.1))

    assert 0.49 < infer(simulator, batched=True, particles=400).samples.sum(axis=1).max() <= 0.5


def test_failures_can_be_replayed():
    theta, keys, *_ = flaky_run(3_000)[0].failures
    assert not any(
        np.isfinite(flaky(x, hpc_abc.stream(key))).any() for x, key in zip(theta, keys, strict=True)
    )
    assert (theta[:, 0] < 0.6).sum() > 50  # these needed their own key to fail

    posterior, _ = flaky_run(3_000, batched=7)
    theta, keys = posterior.failed_calls
    call = theta[keys == keys[0]]
    again = call[~np.isfinite(flaky(call, hpc_abc.stream(keys[0]))[:, 0])]
    assert len(call) == 7 and np.array_equal(again, posterior.failures.theta[: len(again)])


@pytest.mark.parametrize("path", PATHS)
def test_a_simulator_that_always_fails_stops_the_run(path):
    with pytest.raises(SimulationError, match=r"in a row failed.*a = "):
        infer(lambda theta, rng: theta * np.nan, **path)


def test_a_straggler_is_ended_and_the_run_goes_on():
    def simulator(theta, rng):
        time.sleep(3600 * (theta[0] == slow[0]))
        return rng.normal(theta, 0.1)

    asked = []
    infer(lambda theta, rng: asked.append(theta) or rng.normal(theta, 0.1), simulations=600)
    slow = asked[17]
    posterior = infer(simulator, simulations=600, time_limit=1)
    assert posterior.failures.theta.tolist() == [slow.tolist()]
    assert posterior.simulations == 600


def test_a_prior_that_the_simulator_cannot_take_is_named_at_the_first_call():
    calls = []
    with pytest.raises(SimulationError, match=r"(?s)rate = -0\.\d+.*rng.poisson.*lam < 0"):
        infer(lambda theta, rng: calls.append(1) or rng.poisson(theta), {"rate": stats.uniform(-1, 1)}, 3)
    assert len(calls) == 1


@pytest.mark.parametrize("batched", [False, True])
def test_a_wrong_shape_is_reported_at_the_first_call(batched):
    calls = []
    with pytest.raises(SimulationError, match="returned the shape"):
        infer(lambda theta, rng: calls.append(1) or theta.T[:1], batched=batched)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"a": stats.uniform(1, -1)}}, "prior of 'a'.*width"),
        ({"prior": {"a": (0, 1)}}, "prior of 'a' should be a frozen"),
        ({"prior": {"a": stats.norm([0, 1], 1)}}, "prior of 'a' should be a frozen"),
        ({"prior": [stats.norm()]}, "should be a dict"),
        ({"observed": [np.inf, 0]}, "no infinite one"),
        ({"observed": ["x", 0]}, "real numbers"),
        ({"observed": {"x": [1, 2], "y": [1]}}, "'y' has the shape"),
        ({"particles": 6}, "too few"),
        ({"simulations": 0}, "simulations"),
        ({"noise": [1, 2, 3]}, "noise has the shape"),
        ({"noise": -1}, "above 0"),
        ({"noise": 1, "distance": np.hypot}, "only one"),
        ({"method": "own-distance"}, "needs a `distance`"),
        ({"batched": True, "time_limit": 1}, "not batched"),
        ({"method": "smc"}, "method"),
        ({"summary": "sasl"}, "should be a function"),
        ({"prior": {"a/b": stats.norm()}, "out": "unwritten.h5"}, "cannot hold a parameter named 'a/b'"),
    ],
)
def test_bad_input_is_refused_before_any_simulation(options, message):
    with pytest.raises(InputError, match=message):
        infer(lambda theta, rng: pytest.fail("simulated"), **options)


@pytest.mark.parametrize("simulator", [lambda theta: theta, lambda a, b, rng: [a, b]])
def test_a_simulator_with_other_arguments_is_told_how_it_is_called(simulator):
    with pytest.raises(InputError, match=r"is called as simulator\(theta, rng\)"):
        infer(simulator)


def test_a_negative_distance_is_refused():
    with pytest.raises(SimulationError, match="never be negative"):
        infer(distance=lambda x, y: x[0] - y[0])


def test_data_sets_are_independent_and_may_have_gaps():
    both = infer(observed={"x": [0.2, 1], "y": [0.8, np.nan]})
    assert np.array_equal(both["x"].samples, infer(observed={"x": [0.2, 1]})["x"].samples)
    assert np.allclose(both["x"].samples.mean(axis=0), [0.2, 1], atol=0.05)
    assert both["y"]["a"].mean() > 0.7 and both["y"]["b"].std() > 0.7


def test_very_many_outputs_are_pooled_with_a_warning():
    def simulator(theta, rng):
        return np.repeat(rng.normal(theta, 0.1), 1_500, axis=1)

    posterior = infer(simulator, observed=np.repeat([0.5, 0], 1_500), batched=True, simulations=700)
    assert "pooled" in posterior.warnings[-1]
    assert posterior["b"].std() < 0.3


def test_numba_gives_what_python_gives():
    def simulator(theta, rng):
        return theta + 0.1 * rng.standard_normal(2)

    compiled, plain = (infer(one, method="smc-abc") for one in (numba.njit(simulator), simulator))
    assert np.array_equal(compiled.samples, plain.samples)


def test_learned_summaries_count_their_pilot_and_its_failures(tmp_path):
    pytest.importorskip("optax")
    rows, failed = [], []

    def simulator(theta, rng):
        results = np.hstack([flaky(theta, rng), rng.standard_normal((len(theta), 6))])
        rows.append(len(theta))
        failed.append((~np.isfinite(results[:, 0])).sum())
        return results

    options = {
        "learn": "sasl",
        "batched": True,
        "simulations": 12_000,
        "pilot": 6_000,
        "seed": 1,
        "out": tmp_path / "x.h5",
    }
    infer(simulator, observed=[0.3, 1, *np.linspace(-1.5, 1.5, 6)], **options)
    posterior = hpc_abc.load(tmp_path / "x.h5")
    assert sum(rows) == posterior.simulations == 12_000
    assert posterior.failures.total == sum(failed)
    assert np.allclose(posterior.samples.mean(axis=0), [0.3, 1], atol=0.08) and posterior["b"].std() < 0.3


@pytest.mark.parametrize(("path", "stops"), [({}, [400, 2_100]), (PATHS[1], [300]), (PATHS[4], [400, 2_100])])
def test_a_stopped_run_resumes_to_the_same_result(path, stops, tmp_path, monkeypatch):
    def simulator(theta, rng):  # counts in the environment, which is no part of its fingerprint
        os.environ["CALLS_LEFT"] = str(int(os.environ["CALLS_LEFT"]) - 1)
        if os.environ["CALLS_LEFT"] == "0":
            signal.raise_signal(signal.SIGUSR1)
        return flaky(theta, rng)

    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    for calls in stops:
        monkeypatch.setenv("CALLS_LEFT", str(calls))
        with pytest.raises(Interrupted):
            infer(simulator, out=tmp_path / "x.h5", **path)
    resumed, whole = infer(simulator, out=tmp_path / "x.h5", **path), flaky_run(3_000, **path)[0]
    assert np.array_equal(resumed.samples, whole.samples)
    assert np.array_equal(resumed.failures.key, whole.failures.key)
    assert [file.name for file in tmp_path.iterdir()] == ["x.h5"]
    before = os.environ["CALLS_LEFT"]
    assert np.array_equal(infer(simulator, out=tmp_path / "x.h5", **path).predictive, whole.predictive, True)
    assert os.environ["CALLS_LEFT"] == before


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"simulator": lambda theta, rng: rng.normal(theta, 0.2)}, "simulator"),
        ({"prior": PRIOR | {"b": stats.norm(0, 2)}}, "prior.b"),
        ({"prior": dict(reversed(PRIOR.items()))}, "order of parameters"),
        ({"observed": [0.5, 0.1]}, "value 2 of data set"),
        ({"seed": 1}, "seed"),
    ],
)
def test_a_store_of_another_problem_is_not_taken_for_this_one(change, named, tmp_path):
    infer(out=tmp_path / "x.h5", simulations=200)
    with pytest.raises(InputError, match=f"holds other results: (its|the) [a-z ]*{named}"):
        infer(out=tmp_path / "x.h5", simulations=200, **change)


def test_the_store_opens_in_arviz(tmp_path):
    arviz = pytest.importorskip("arviz")
    posterior = infer(out=tmp_path / "x.h5", method="smc-abc")
    data = arviz.from_netcdf(tmp_path / "x.h5")
    assert np.array_equal(data.posterior["a"].sel(chain=0, dataset="data"), posterior["a"])
    assert data.posterior_predictive["x"].shape == (1, 100, 1, 2)


SCRIPT = """
import json, os, sys, time
import hpc_abc
from scipy import stats

FOLDER = sys.argv[2]

def simulator(theta, rng):
    time.sleep(0.002 * theta.ndim**3)
    open(f"{FOLDER}/{os.getpid()}", "w").close()
    return rng.normal(theta, 0.1)

prior = {"z": stats.uniform(0, 1), "a": stats.uniform(10, 1), "m": stats.uniform(20, 1)}
options = {"particles": 50, "simulations": 700, "workers": int(sys.argv[1])}
found = [hpc_abc.infer(simulator, prior, [0.5, 10.5, 20.5], batched=b, **options).samples for b in (False, 8)]
with open(f"{FOLDER}/{os.getpid()}.json", "w") as file:
    json.dump([samples.tolist() for samples in found], file)
"""


def test_one_script_gives_one_result_alone_on_cores_and_on_ranks_with_their_own_hash_seeds(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    ranks = [*processes.mpirun(1), "env", "PYTHONHASHSEED=1", sys.executable, script, 1, tmp_path / "2"]
    ranks += [":", "-n", 1, "env", "PYTHONHASHSEED=2", *ranks[-4:]]
    commands = [[sys.executable, script, workers, tmp_path / str(i)] for i, workers in enumerate((1, 2))]
    results = []
    for i, command in enumerate([*commands, ranks]):
        (folder := tmp_path / str(i)).mkdir()
        processes.output_of(command)
        results += [json.loads(file.read_text()) for file in folder.glob("*.json")]
        assert (len([file for file in folder.iterdir() if not file.suffix]) > 1) == (i > 0)
    assert len(results) == 4 and all(result == results[0] for result in results)
    assert ((np.array(results[0]) // 1) == [0, 10, 20]).all()


CELL = """
import hpc_abc, scipy.stats
SPREAD = 0.1
def simulator(theta, rng):
    return rng.normal(theta, SPREAD)
options = dict(prior={"a": scipy.stats.norm()}, observed=1, particles=50, simulations=1000)
first = hpc_abc.infer(simulator, **options)
for more in ({"workers": 2}, {"time_limit": 30}, {"out": "x.h5"}, {"out": "x.h5"}):
    assert (hpc_abc.infer(simulator, **options, **more).samples == first.samples).all()
assert abs(first["a"].mean() - 1) < 0.1
"""


def test_a_function_defined_in_a_notebook(tmp_path, monkeypatch):
    manager = pytest.importorskip("jupyter_client.manager", reason="needs jupyter_client and ipykernel")
    for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    kernel, client = manager.start_new_kernel(cwd=tmp_path)
    try:
        reply = client.execute_interactive(CELL, timeout=120)["content"]
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert reply["status"] == "ok", reply


@pytest.mark.parametrize("labelled", [pd.Series, dict])
def test_labelled_results_and_data_sets_are_matched_by_name(labelled):
    def simulate(theta, rng):
        return labelled(dict(zip("ab", rng.normal(theta, 0.1), strict=True)))

    data = {"one": pd.Series({"b": -1, "a": 0.5}), "two": pd.Series({"a": 0.5, "b": -1})}
    for posterior in infer(simulate, observed=data, simulations=2_000).values():
        assert posterior.samples.mean(axis=0) == pytest.approx([0.5, -1], abs=0.1)
    with pytest.raises(SimulationError, match=r"but the outputs are a.* c"):
        infer(simulate, observed=pd.Series({"a": 0.5, "c": -1}))
    with pytest.raises(InputError, match=r"'two'.*but the outputs are b.* a"):
        infer(simulate, observed=data | {"two": pd.Series({"a": 0.5, "c": -1})})


def test_the_row_numbers_of_a_split_table_are_not_names():
    table = pd.DataFrame({"site": list("xxyyzz"), "count": np.arange(6) / 10})
    posteriors = infer(observed=dict(list(table.groupby("site")["count"])), simulations=200)
    assert posteriors["z"].observed.tolist() == [0.4, 0.5]
