"""Conclusions about groups that once were wrong, through the command line. All donors are synthetic."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.commands import command
from support.reports import opening, stored
from support.studies import unfitted

from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.problem.result import Fit
from hpc_abc.running.reading import page

pytestmark = pytest.mark.cohort_model
DATA = Path(__file__).parents[1] / "data" / "cohorts"


def table(*arguments):
    return pd.read_csv(io.StringIO(command(*arguments, "--format", "csv").stdout))


def effects(*arguments):
    return table("test", *arguments).set_index("parameter")


def inferred(cohort, folder):
    command("run", "--cohort", cohort, "--out", folder / "study.h5", "--particles", 100)
    return folder / "study.h5"


def bare(cohort, folder):
    """The cohort model needs no donor's own posterior."""
    study = unfitted(read_cohort(cohort))
    return stored(study.with_(replace(one, fit=Fit(0.5), warnings=()) for one in study.values()), folder)


def test_an_interval_of_a_weak_parameter_holds_its_truth(tmp_path):
    row = effects(bare(DATA / "pT_x8.csv", tmp_path)).loc["pT"]
    assert row["effect_low"] < 8.6 < row["effect_high"]


def test_a_parameter_of_which_the_data_say_nothing_gets_no_number(tmp_path):
    found = effects(bare(DATA / "pAd_x0.1.csv", tmp_path))
    assert found.loc["pAd", "finding"] == "no information" and np.isnan(found.loc["pAd", "effect"])
    assert not found["discriminates"].any()


@pytest.fixture(scope="module")
def sheared(tmp_path_factory):
    cohort = DATA / "sheared.csv"
    return inferred(cohort, tmp_path_factory.mktemp("sheared")), pd.read_csv(cohort, comment="#")


def test_groups_are_compared_at_equal_shear_with_their_starting_counts(sheared):
    done, found = command("test", sheared[0]), effects(sheared[0])
    assert "compared at shear 400" in done.stdout
    assert found.loc["vNAP", "effect_low"] < 1 < found.loc["vNAP", "effect_high"]
    assert effects(sheared[0], "--adjust", "none").loc["vNAP", "effect"] < 0.85
    assert found.loc["ap0", "finding"] == "higher"
    starts = sheared[1].query("time == 0 and shear == 400")
    measured = np.exp(np.log(starts["ap"]).groupby(starts["group"]).mean().diff()["ill"])
    assert found.loc["ap0", "effect_low"] < measured < found.loc["ap0", "effect_high"]
    assert "The groups are compared at shear 400" in opening(page(sheared[0]))


def test_each_question_has_one_answer(sheared):
    found = effects(sheared[0])
    assert found.index.is_unique and set(found["comparison"]) == {"ill vs healthy"}
    differs = found["finding"].isin(["higher", "lower"])
    assert (found["discriminates"] == differs).all() and (
        differs == (found["p_posterior_adjusted"] < 0.05)
    ).all()
    none = found["measure"] == "ratio"
    is_aside = (found["effect_low"] > none) | (found["effect_high"] < none)
    assert (is_aside == (differs | (found["finding"] == "unclear"))).all()


def test_scores_and_verdicts_are_at_equal_shear(sheared, tmp_path):
    store, rows = sheared
    assert table("diagnose", store).set_index("classifier").loc["cohort model", "auc"] > 0.75
    one = rows[rows["donor"] == rows["donor"].iloc[-1]].drop(columns="group")
    shears = {"usual": 400, "slow": 100, "fast": 800, "unknown": None}
    new = pd.concat(one.assign(donor=name, shear=shear) for name, shear in shears.items())
    new.to_csv(tmp_path / "new.csv", index=False)
    verdicts = table("diagnose", store, tmp_path / "new.csv", "--workers", 1).set_index("donor")
    assert verdicts.loc["usual", "probability_ill"] > 0.5
    assert verdicts.loc["usual", "range_low_ap0"] < 5000 < verdicts.loc["usual", "range_high_ap0"]
    assert np.isnan(verdicts.loc["usual", "range_low_pAd"])
    assert "no shear of 800, only 100 and 400" in verdicts.loc["fast", "withheld"]
    assert "nobody of ill at shear 100" in verdicts.loc["slow", "withheld"]
    assert "shear is not given" in verdicts.loc["unknown", "withheld"]
    assert verdicts.loc[["slow", "fast", "unknown"], ["verdict", "probability_ill"]].isna().all(axis=None)


def test_pairing_finds_a_change_within_subjects(tmp_path):
    row = effects(bare(DATA / "paired.csv", tmp_path), "--paired", "subject", "--reference", "before").loc[
        "vNAP"
    ]
    assert row["finding"] == "lower" and 0.5 < row["effect_low"] < 0.7 < row["effect_high"] < 0.95


def test_a_noisy_laboratory_is_named_and_its_donors_are_not_blamed(tmp_path):
    store = inferred(DATA / "double_noise.csv", tmp_path)
    noise = table("test", store, "--show", "noise").set_index("output").loc[["clusters", "size", "nap"]]
    assert (noise["scale_low"] < 2 * noise["stated"]).all() and (
        2 * noise["stated"] < noise["scale_high"]
    ).all()
    assert "The noise is larger than the settings say" in command("check", store).stderr
    assert (table("check", store)["fit"] != "ok").sum() <= 1
