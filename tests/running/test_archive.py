"""No simulation is wasted: a store keeps them, and a later run takes up those that hold."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.commands import command
from support.rejection import simulator
from support.small_study import assert_same_study

import hpc_abc
from hpc_abc.cluster.status import status_table
from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.problem.archive import Archive
from hpc_abc.problem.inverse import positions
from hpc_abc.running import request
from hpc_abc.running.agreement import agreement
from hpc_abc.running.given import FIRST_TRIED, LEVEL
from hpc_abc.running.users.priors import make_prior

pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")

PRIOR = {"a": stats.norm(), "b": stats.uniform(-2, 4)}
DATA = [0.5, -0.5, 0.0]


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def calls(monkeypatch):
    """The random stream of each call so far."""
    Path("calls").touch()
    monkeypatch.setenv("CALL_LOG", "calls")
    return lambda: Path("calls").read_text().splitlines()


def infer(simulations=300, observed=DATA, prior=PRIOR, simulator=simulator, **options):
    options = {"particles": 20, "method": "nearest"} | options
    return hpc_abc.infer(simulator, prior, observed, simulations=simulations, **options)


def own_arrays(count=400, function=simulator):
    rng = np.random.default_rng(1)
    theta = np.column_stack([rng.normal(0, 0.5, count), rng.uniform(-1, 1, count)])
    return theta, np.array([function(row, rng) for row in theta])


def is_sound(archive, columns=slice(None), dose=1):
    """Whether each output belongs to its θ."""
    a, b = archive.theta.T
    return abs(np.std(archive.outputs - dose * np.column_stack([a, b, a + b])[:, columns]) - 0.3) < 0.03


def test_a_store_keeps_every_simulation_of_cases_with_different_gaps():
    result = infer(observed={"whole": DATA, "holed": [0.5, np.nan, 0]}, out="x.h5")
    for name, columns in (("whole", [0, 1, 2]), ("holed", [0, 2])):
        archive = hpc_abc.load("x.h5")[name].archive
        np.testing.assert_equal(archive, result[name].archive)
        assert len(archive.theta) == result[name].simulations == 300
        assert is_sound(archive, columns)


def test_a_validation_keeps_none():
    hpc_abc.validate(simulator, PRIOR, DATA, 20, particles=20, simulations=50, method="nearest", out="x.h5")
    assert hpc_abc.load("x.h5").first.archive is None


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 300))
def test_thinning_twice_is_thinning_once_and_leaves_no_long_gap(total, first, second):
    rows = np.arange(total)[:, None]
    whole, fewest = Archive(rows, rows, rows, total), min(total, first, second)
    twice = whole.thinned(first).thinned(second)
    np.testing.assert_equal(twice, whole.thinned(fewest))
    assert len(twice.theta) == fewest
    assert np.diff([*twice.theta[:, 0], total]).max() <= 3 * total / fewest


def test_a_larger_budget_simulates_only_the_difference_with_new_keys(calls):
    first = infer(300, out="x.h5")
    for budget in (500, 800):
        extended = infer(budget, out="x.h5")
        assert extended.simulations == len(calls()) == len(set(calls())) == budget
        assert len(extended.archive.theta) == budget
    np.testing.assert_array_equal(extended.archive.outputs[:300], first.archive.outputs)
    np.testing.assert_array_equal(infer(800, out="x.h5").samples, extended.samples)
    assert len(calls()) == 800
    with pytest.raises(InputError, match="simulations is 800, not 500"):
        infer(500, out="x.h5")


def test_what_the_store_had_no_room_for_is_simulated_anew(calls, monkeypatch):
    monkeypatch.setattr(request, "MOST_ARCHIVED", 2 * 100 * 8)
    observed = {"one": DATA, "two": DATA}
    for budget in (300, 400, 500):
        result = infer(budget, observed, out="x.h5")
    assert [(len(one.archive.theta), one.simulations) for one in result.values()] == [(100, 500)] * 2
    assert len(calls()) == len(set(calls())) == 2 * (300 + 300 + 400)


def test_a_stopped_extension_leaves_the_old_store_and_resumes(calls, monkeypatch):
    for out in ("stopped.h5", "whole.h5"):
        infer(300, out=out)
    old = Path("stopped.h5").read_bytes()
    monkeypatch.setenv("STOP_AT", "900")
    with pytest.raises(HpcAbcError):
        infer(900, out="stopped.h5")
    assert Path("stopped.h5").read_bytes() == old
    assert status_table(Path("stopped.h5")).state[0] == "stopped"
    infer(900, out="stopped.h5")
    assert len(calls()) < 1_400
    infer(900, out="whole.h5", workers=2)
    assert_same_study("stopped.h5", "whole.h5")


def fragile(theta, rng):
    return np.where(rng.random((len(theta), 1)) < 0.1, np.nan, theta + rng.normal(0, 0.3, theta.shape))


def test_an_extension_counts_the_earlier_failures():
    for budget in (300, 600):
        posterior = infer(budget, [0, 0], simulator=fragile, batched=True, out="x.h5")
    assert posterior.failures.total == np.isnan(posterior.archive.outputs[:, 0]).sum() > 40


@pytest.mark.parametrize(
    ("options", "budget", "cause"),
    [
        ({}, 305, "by at least 15 more"),
        ({"method": "auto", "distance": lambda x, y: np.abs(x - y).sum()}, 600, "a run with a `distance`"),
        ({"method": "sabc"}, 600, "the method 'sabc' cannot"),
    ],
)
def test_an_extension_that_cannot_be_made_is_refused(options, budget, cause):
    infer(300, out="x.h5", **options)
    with pytest.raises(InputError, match=cause):
        infer(budget, out="x.h5", **options)
    assert [path.name for path in Path().iterdir()] == ["x.h5"]


@pytest.mark.parametrize(
    ("change", "new", "total", "held"),
    [
        ({"simulations": 500}, 200, 500, 500),
        ({"seed": 1}, 20, 320, 320),  # only the new draws are simulated
        ({"particles": 30}, 30, 330, 330),
        ({"observed": [1, 1, 2]}, 300, 300, 600),
        ({"observed": {"new": [1, np.nan, 2]}}, 300, 300, 600),
        ({"prior": PRIOR | {"a": stats.t(3, 0, 2)}}, 300, 300, 600),
    ],
)
def test_a_reused_store_lends_its_simulations(change, new, total, held, calls):
    infer(out="old.h5")
    result = infer(**change, reuse="old.h5")
    posterior = result.first if isinstance(result, dict) else result
    assert len(set(calls())) == len(calls()) == 300 + new
    assert (posterior.simulations, len(posterior.archive.theta)) == (total, held)
    assert is_sound(posterior.archive, posterior.case.measured)


def test_a_narrower_prior_takes_the_simulations_within_it():
    old = infer(out="old.h5").archive
    archive = infer(prior=PRIOR | {"b": stats.uniform(0, 1)}, reuse="old.h5").archive
    within = old.theta[(old.theta[:, 1] > 0) & (old.theta[:, 1] < 1)]
    np.testing.assert_allclose(archive.theta[:-300], within)


def test_a_new_case_borrows_from_the_most_similar_under_its_conditions():
    observed = {"low": [-1, -1, -2], "high": [1, 1, 2], "dosed": [1.1, 1, 2]}
    doses = {"low": 1, "high": 1, "dosed": 2}
    conditions = {name: {"dose": dose} for name, dose in doses.items()}
    old = infer(observed=observed, conditions=conditions, out="old.h5")
    observed |= {"new": [1.1, 1, 2], "alone": DATA}
    conditions |= {"new": {"dose": 1}, "alone": {"dose": 3}}
    new = infer(observed=observed, conditions=conditions, reuse="old.h5")
    np.testing.assert_equal(new["low"].archive, old["low"].archive)
    np.testing.assert_array_equal(new["new"].archive.outputs[:300], old["high"].archive.outputs)
    assert len(new["alone"].archive.theta) == 300


def other_code(theta, rng, dose=1.0):
    return simulator(theta, rng, dose) + 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"simulator": other_code}, "its simulator is 'simulator', not 'other_code'"),
        ({"summary": np.sort}, "its summary is None"),
        ({"prior": PRIOR | {"b": 1.0}}, "its prior.b is"),
        ({"prior": dict(reversed(PRIOR.items()))}, "order of parameters"),
        ({"prior": PRIOR | {"b": stats.uniform(5, 1)}}, "none lies within the prior"),
        ({"seed": 1, "conditions": {"dose": 2}}, "has the conditions"),
    ],
)
def test_a_store_whose_simulations_do_not_hold_is_refused(change, cause):
    infer(out="old.h5")
    with pytest.raises(InputError, match=cause):
        infer(**change, reuse="old.h5")


def test_arrays_come_on_top_of_the_budget(calls):
    theta, x = own_arrays()
    before = len(calls())
    posterior = infer(reuse=(theta, x), out="x.h5")
    assert posterior.simulations == len(calls()) - before == 300
    assert len(posterior.archive.theta) == 700
    assert is_sound(posterior.archive)
    assert len(infer(500, reuse=(theta, x), out="x.h5").archive.theta) == 900
    with pytest.raises(InputError, match="checksum of the reused simulations"):
        infer(500, reuse=(theta[1:], x[1:]), out="x.h5")


def labelled(theta, rng):
    return pd.Series(simulator(theta[[0, 2]], rng), ["u", "v", "w"])


@pytest.mark.parametrize("summary", [None, lambda x: [x["u"], x["v"], x["w"]]], ids=["plain", "summary"])
def test_tables_are_matched_by_their_names(summary):
    theta, x = own_arrays()
    tables = (
        pd.DataFrame({"run": 1, "b": theta[:, 1], "a": theta[:, 0]}),
        pd.DataFrame(x[:, ::-1], None, [*"wvu"]),
    )
    prior = {"a": PRIOR["a"], "fixed": 2.0, "b": PRIOR["b"]}
    posterior = infer(100, pd.Series(DATA, [*"uvw"]), prior, labelled, reuse=tables, summary=summary)
    assert len(posterior.archive.theta) == 500
    assert is_sound(posterior.archive)


def test_arrays_get_the_gaps_of_each_case_before_the_summary():
    theta, x = own_arrays()
    result = infer(100, {"whole": DATA, "holed": [0.5, np.nan, 0]}, summary=np.nansum, reuse=(theta, x))
    for name, columns in (("whole", [0, 1, 2]), ("holed", [0, 2])):
        found = result[name].archive.outputs[:400, 0]
        np.testing.assert_allclose(np.sort(found), np.sort(x[:, columns].sum(axis=1)))


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda theta, x: (theta[:, :1], x), {}, r"theta has the shape \(400, 1\)"),
        (lambda theta, x: (theta, x[:, :2]), {}, r"shape \(400, 2\)"),
        (lambda theta, x: (theta, x[1:]), {}, "400 rows, but x has 399"),
        (lambda theta, x: (theta, x * np.nan), {}, "every row of x"),
        (lambda theta, x: (pd.DataFrame(theta, None, ["a", "c"]), x), {}, "lacks b"),
        (lambda theta, x: (theta + np.array([0, 2]), x), {}, "outside the prior. Row . has b = 2"),
        (lambda theta, x: (theta, x), {"constraint": lambda theta: theta[0] < 1}, "breaks the constraint"),
        (lambda theta, x: (np.c_[theta, theta[:, 0]], x), {"prior": PRIOR | {"c": 1.0}}, "fixes it at 1"),
        (lambda theta, x: theta, {}, "a pair"),
        (lambda theta, x: (theta, x), {"simulations": 50}, "20 short"),
        (lambda theta, x: (theta, x), {"method": "sabc"}, "cannot start from"),
        (
            lambda theta, x: (theta, x + np.array([0, 0.6, 0])),
            {},
            "not from this simulator.*level of value 2",
        ),
        (lambda theta, x: (theta, x + 0.1), {"simulations": 15_000}, "this simulator. 598 fresh ones"),
        (lambda theta, x: (theta, x[::-1]), {}, "not from this simulator"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(spoil, options, cause):
    with pytest.raises(InputError, match=cause):
        infer(reuse=spoil(*own_arrays()), out="x.h5", **options)
    assert not list(Path().iterdir())


def test_the_test_of_agreement_passes_the_same_code_and_sees_other_code():
    def refused(seed, spoil):
        rng = np.random.default_rng(seed)
        mean = np.exp(rng.normal(size=(FIRST_TRIED, 1, 1)))
        shape = (FIRST_TRIED, 3, 2)
        parts = rng.poisson(mean, shape), mean * rng.standard_cauchy(shape), np.broadcast_to(mean, shape)
        results = np.concatenate(parts, axis=2) * np.where(rng.random((FIRST_TRIED, 3, 1)) < 0.1, np.nan, 1)
        results[:, 0] = spoil(results[:, 0])
        return agreement(results, rng).p <= LEVEL

    assert sum(refused(seed, np.float32) for seed in range(100)) <= 1
    assert all(refused(seed, lambda x: 1.1 * x) for seed in range(10))


def test_every_kind_of_prior_is_undone():
    parts = {
        "a": stats.uniform(1, 2),
        "b": stats.norm(3, 2),
        "c": stats.gamma(0.3),
        "d": stats.poisson(3),
        "e": lambda a, d: stats.binom(d + 1, a / 4),
        "f": lambda c: stats.expon(c),
        ("g", "h"): stats.multivariate_t([1, 2], [[1, 0.5], [0.5, 2]], 4),
        ("i", "j", "k"): stats.dirichlet([0.5, 2, 3]),
    }
    prior, rng = make_prior(parts, None, {}), np.random.default_rng(0)
    theta = prior.sample(2_000, rng)
    position = positions(prior, theta, rng)
    np.testing.assert_allclose(prior.theta(position), theta, rtol=1e-6)
    assert stats.kstest(position, "norm").pvalue.min() > 0.001
    outside = {"a": 3.1, "b": np.inf, "c": 1e3, "d": 2.5, "e": 99, "f": -1, "g": np.nan, "i": 2}
    for name, value in outside.items():
        row = np.where(np.array(prior.names) == name, value, theta[:1])
        assert np.isnan(positions(prior, row, rng)[0, prior.names.index(name)])


JOB = """
simulator = "support.rejection:simulator"
method = "nearest"
observed = { one = [0.5, -0.5, 0], two = [1, 1, 2] }
particles = 20
prior = { a = { distribution = "norm" }, b = { low = -2, high = 2 } }
reuse = "mine.npz"
"""


def test_shards_of_a_job_with_arrays_are_extended_and_merged_again(calls):
    theta, x = own_arrays()
    np.savez("mine.npz", theta=theta, x=x)
    for budget in (200, 400):
        Path("job.toml").write_text(f"simulations = {budget}{JOB}")
        for shard in (1, 2):
            command("run", "job.toml", "--shard", f"{shard}/2", "--workers", 1)
        command("merge", "inference-1-of-2.h5", "inference-2-of-2.h5", "--out", "merged.h5")
        command("run", "job.toml", "--workers", 1)
        assert_same_study("merged.h5", "inference.h5")
    assert len(hpc_abc.load("merged.h5")["two"].archive.theta) == 800
    assert max(Counter(calls()).values()) == 3  # the test of the arrays, in each of the three first runs
