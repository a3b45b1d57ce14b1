"""Cases with their own conditions and shapes, from Python and from one long table."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import hpc_abc
from hpc_abc.cli import app
from hpc_abc.errors import InputError, SimulationError

EXAMPLE = Path(__file__).parents[2] / "jobs" / "pharmacokinetics"
PRIOR = {"slope": stats.norm(0, 10)}
CONDITIONS = {
    "a<b": {"time": np.array([1.0, 2, 3]), "dose": 1.0},
    "c": {"time": np.array([2.0, 5]), "dose": 4.0},
}
OBSERVED = {"a<b": [2, 4, np.nan], "c": [24, 60]}
FEW = {"particles": 20, "simulations": 1_000}  # where no posterior is judged


def line(theta, rng, time, dose):
    time *= dose  # in place, as simulators do
    return theta[0] * time


def infer(**changes):
    arguments = {
        "conditions": CONDITIONS,
        "groups": {"a<b": "placebo", "c": "drug"},
        "noise": 0.5,
        "particles": 200,
    }
    return hpc_abc.infer(line, PRIOR, changes.pop("observed", OBSERVED), **arguments | changes)


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    infer(out=(path := tmp_path_factory.mktemp("cohort") / "cohort.h5"))
    return path


def test_each_case_is_inferred_under_its_own_conditions(store):
    result = hpc_abc.load(store)
    for name, slope, squares in (("a<b", 2, 5), ("c", 3, 464)):
        assert result[name]["slope"].mean() == pytest.approx(slope, abs=0.1 / squares**0.5)
        assert result[name]["slope"].std() == pytest.approx(0.5 / squares**0.5, rel=0.15)
        assert result[name].predictive.shape == (200, len(OBSERVED[name]))
        np.testing.assert_equal(result[name].case.conditions, CONDITIONS[name])


def test_a_posterior_depends_on_no_other_case_and_no_label(store):
    alone = infer(observed={"c": OBSERVED["c"]}, conditions={"c": CONDITIONS["c"]}, groups=None, workers=2)
    assert np.array_equal(alone["c"].samples, hpc_abc.load(store)["c"].samples)


def test_a_changed_condition_is_named(store):
    with pytest.raises(InputError, match="the dose of data set 'c' was"):
        infer(out=store, conditions=CONDITIONS | {"c": CONDITIONS["c"] | {"dose": 5.0}})


def test_shapes_may_differ_in_their_number_of_axes(tmp_path):
    observed = {"row": np.ones(3), "table": np.ones((2, 4))}
    conditions = {name: {"shape": values.shape} for name, values in observed.items()}
    arguments = lambda theta, rng, shape: np.full(shape, theta[0]), PRIOR, observed, 50
    fresh = hpc_abc.infer(*arguments, conditions=conditions, noise=1, out=tmp_path / "a.h5")
    for name, stored in hpc_abc.load(tmp_path / "a.h5").items():
        assert np.array_equal(stored.observed, observed[name])
        assert np.array_equal(stored.predictive, fresh[name].predictive)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"conditions": CONDITIONS | {"c": {"time": [2, 5]}}}, "'c' lacks the condition 'dose'"),
        ({"conditions": {"c": CONDITIONS["c"]}}, "'a<b' lacks the condition 'time'"),
        ({"conditions": None}, r"takes \(theta, rng, time, dose\), but is called as simulator\(theta, rng\)"),
        ({"conditions": {name: {"t": 1, "dose": 1} for name in OBSERVED}}, "the conditions t and dose"),
        ({"groups": {"C": "drug"}}, "groups: unknown data set 'C'. Did you mean 'c'"),
    ],
)
def test_cases_that_do_not_match_the_simulator_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        infer(**changes)


def test_results_show_themselves_in_a_notebook(store):
    result = hpc_abc.load(store)
    one, table = result["a<b"], result.to_dataframe()
    assert list(table) == ["dataset", "group", "draw", "slope"]
    assert np.array_equal(table.query("group == 'placebo'")["slope"], one.to_dataframe()["slope"])
    assert np.array_equal(result.to_arviz()["posterior"]["slope"].sel(dataset="a<b"), one["slope"][None])
    assert np.array_equal(one.to_arviz()["posterior_predictive"]["x"][0], one.predictive)
    for shown in (result, one):
        assert "slope" in repr(shown)
        assert "a&lt;b" in shown._repr_html_() and "a<b" not in shown._repr_html_()
        assert shown.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_pharmacokinetic_example_from_shards_to_a_verdict(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path / "job")
    monkeypatch.chdir(tmp_path)
    donors = ",".join(f"S{number:02}" for number in range(1, 21) if number not in (7, 18))
    for shard in ("1/2", "2/2"):
        command(
            "run", "job/study.toml", "--particles", 100, "--donors", donors, "--shard", shard, "--workers", 1
        )
    command("merge", *tmp_path.glob("pharmacokinetics-*.h5"), "--out", "study.h5")

    def table(*arguments):
        return pd.read_csv(io.StringIO(command(*arguments, "--format", "csv")))

    effects = table("test", "study.h5").drop_duplicates("parameter").set_index("parameter")
    assert effects.loc["clearance", "effect_low"] < 0.6 < effects.loc["clearance", "effect_high"] < 1
    assert effects.loc["volume", "effect_low"] < 1 < effects.loc["volume", "effect_high"]
    subjects = pd.read_csv(EXAMPLE / "subjects.csv", comment="#")
    subjects.query("Subject in ('S07', 'S18')").drop(columns="Arm").to_csv("new.csv", index=False)
    assert list(table("diagnose", "study.h5", "new.csv", "--workers", 1)["verdict"]) == [
        "control",
        "impaired",
    ]


def test_a_table_that_does_not_match_the_simulator_is_refused(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    job = tmp_path / "study.toml"
    job.write_text(job.read_text().replace("dose = ", "amount = "))
    with pytest.raises(InputError, match=r"takes \(theta, rng, time, dose\).*the conditions time and amount"):
        command("run", job, "--out", tmp_path / "a.h5")


def test_theophylline(reference, tmp_path):
    """Upton's data, from Boeckmann, Sheiner and Beal (1994): a clearance of about 0.04 l/h/kg."""
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    job = tmp_path / "study.toml"
    job.write_text(job.read_text().replace('group = "Arm"', ""))
    cohort, out = reference / "data" / "theophylline.csv", tmp_path / "a.h5"
    command("run", job, "--cohort", cohort, "--particles", 100, "--out", out, "--workers", 1)
    result = hpc_abc.load(out)
    assert len(result) == 12
    assert np.median(result.samples[..., 1]) == pytest.approx(0.04, rel=0.15)


def test_a_cohort_may_come_straight_from_pandas(tmp_path):
    table = pd.DataFrame({"id": [7, 7, 7, 12, 12], "time": [1.0, 2, 3, 2, 5], "y": [2, 4, np.nan, 24, 60]})
    facts = pd.DataFrame({"arm": ["drug", pd.NA], "weight": [70, np.nan]}, index=[7, 12])
    rows = table.assign(dose=[1.0, 1, 1, 4, 4]).groupby("id")
    result = infer(
        observed={number: own["y"] for number, own in rows},
        conditions={number: own[["time", "dose"]] for number, own in rows},
        groups=facts["arm"],
        covariates=facts[["weight"]],
        **FEW,
        out=tmp_path / "x.h5",
    )
    plain = infer(
        observed=dict(zip(("7", "12"), OBSERVED.values(), strict=True)),
        conditions=dict(zip(("7", "12"), CONDITIONS.values(), strict=True)),
        groups=None,
        **FEW,
    )
    assert np.array_equal(result.samples, plain.samples) and result[12] is result["12"]
    stored = hpc_abc.load(tmp_path / "x.h5").cohort.cases
    assert [(case.group, case.covariates) for case in stored] == [("drug", {"weight": "70.0"}), ("", {})]
    with pytest.raises(InputError, match="same name"):
        infer(observed={1: [1.0], "1": [2.0]})


def test_covariates_from_python_name_nobody_unless_kept(tmp_path):
    covariates = {"c": {"name": "Ann Invented", "born": "1970-01-02", "weight": 72}}
    with pytest.warns(UserWarning, match="`keep`"):
        infer(covariates=covariates, out=tmp_path / "x.h5")
    assert hpc_abc.load(tmp_path / "x.h5")["c"].case.covariates == {"name": "code 1", "weight": "72"}
    assert b"Invented" not in (tmp_path / "x.h5").read_bytes()
    kept = infer(covariates=covariates, keep=["name", "born"])["c"].case.covariates
    assert kept == {"name": "Ann Invented", "born": "1970-01-02", "weight": "72"}


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        (pd.Series({"a": 1.0, "b": 2.0}), pd.Series({"b": 1.0, "a": 2.0}), "a"),
        ({(0, 1): 1.0, "b": 2.0}, {(0, 1): 2.0, "b": 2.0}, (0, 1)),
    ],
)
def test_reuse_sees_a_change_inside_a_condition(old, new, key, tmp_path):
    def mean(doses, **files):
        arguments = {"conditions": {"doses": doses}, "noise": 0.1, "particles": 50} | files
        return hpc_abc.infer(
            lambda theta, rng, doses: theta * doses[key], PRIOR, [4], **arguments
        ).samples.mean()

    assert mean(old, out=tmp_path / "x.h5") == pytest.approx(4, abs=0.1)
    assert mean(new, reuse=tmp_path / "x.h5") == pytest.approx(2, abs=0.1)


def test_a_store_is_named_by_a_path():
    with pytest.raises(InputError, match="should name a file"):
        infer(out=3)


def test_a_summary_does_not_hide_that_the_data_are_fewer_than_the_simulations():
    def run(simulator, **arguments):
        observed = {"few": np.ones(4), "many": np.ones(100)}
        return hpc_abc.infer(simulator, PRIOR, observed, 200, 8_000, summary=np.mean, **arguments)

    with pytest.raises(SimulationError, match=r"always returns the shape \(100,\), but the data have \(4,\)"):
        run(lambda theta, rng: rng.normal(theta[0], 1, 100))
    sized = run(
        lambda theta, rng, n: rng.normal(theta[0], 1, n), conditions={"few": {"n": 4}, "many": {"n": 100}}
    )
    assert sized.samples.std(axis=1).ravel() == pytest.approx([0.5, 0.1], rel=0.2)
    varying = run(lambda theta, rng: rng.normal(theta[0], 1, 5 + rng.poisson(2)))
    assert varying.samples.mean() == pytest.approx(1, abs=0.1)


def test_the_values_of_a_summary_keep_their_names_beside_a_condition_as_long():
    result = hpc_abc.infer(
        lambda theta, rng, time: theta[0] * time,
        PRIOR,
        {"a": [2.0, 4.0]},
        particles=50,
        conditions={"a": {"time": np.array([1.0, 2.0])}},
        summary=lambda x: {"mean": x.mean(), "peak": x.max()},
        noise=0.1,
    )
    assert result.model.labels(result["a"].case) == ["mean", "peak"]


def test_a_name_with_spaces_stays_whole_in_a_caution(tmp_path):
    prior = {"half life": stats.uniform(0, 1), "b": stats.uniform(0, 1)}
    hpc_abc.infer(lambda theta, rng: theta, prior, [1, 0], 100, noise=0.01, out=tmp_path / "x.h5")
    assert "in b low, half life high." in CliRunner().invoke(app, ["check", str(tmp_path / "x.h5")]).stderr
