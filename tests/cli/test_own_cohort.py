"""Every command that reads results, on a user's cohort whose subjects all have times of their own."""

import io
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.cohorts import HOURS, RATES, subject_rows, write_job, write_table
from support.commands import command
from support.reports import named, opening, page_of
from typer.testing import CliRunner

from hpc_abc.cli import app
from hpc_abc.errors import InputError
from hpc_abc.report.blocks import Table
from hpc_abc.running.loading import open_result

pytestmark = pytest.mark.cohort_model


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    job = write_job(tmp_path_factory.mktemp("cohort"))
    command("run", job, "--out", job.with_name("subjects.h5"))
    return job.with_name("subjects.h5")


def table(*arguments):
    return pd.read_csv(io.StringIO(command(*arguments, "--format", "csv").stdout), keep_default_na=False)


def test_the_maps_find_the_truth_and_their_table_tests_like_the_store(store, tmp_path):
    maps = table("map", store)
    assert list(maps)[:5] == ["dataset", "group", "log_ke", "volume", "uninformed"]
    np.testing.assert_allclose(np.exp(maps.groupby("group")["log_ke"].mean()), [0.2, 0.07], rtol=0.2)
    (tmp_path / "maps.csv").write_text(command("map", store, "--format", "csv").stdout)
    whole, plain = table("test", store), table("test", tmp_path / "maps.csv")
    pd.testing.assert_frame_equal(whole.iloc[:, :5], plain.iloc[:, :5])
    assert list(whole["discriminates"]) == [True, False]
    assert whole["effect_low"][0] < np.log(0.35) < whole["effect_high"][0] < 0


def test_the_populations_and_the_noise_are_those_that_made_the_data(store):
    people = table("test", store, "--show", "population").set_index(["parameter", "group"])
    for (name, group), own in (
        table("map", store).melt("group", ["log_ke", "volume"]).groupby(["variable", "group"])
    ):
        row, truth = people.loc[name, group], {"log_ke": np.log(RATES[group]), "volume": 0.5}[name]
        assert row["mean_low"] < truth < row["mean_high"] < row["mean_low"] + 3 * row["sd"]
        assert row["sd_low"] < own["value"].std() < row["sd_high"]  # each subject is well measured
    ((output, scale, low, high, stated),) = table("test", store, "--show", "noise").to_numpy()
    assert (output, stated) == ("conc", 0.2) and 0.14 < low < scale < high < 0.27


def test_a_question_is_fitted_once_and_alike_on_two_workers_and_the_store_is_left_alone(
    store, tmp_path, monkeypatch
):
    before, first = store.read_bytes(), command("test", store, "--format", "csv").stdout
    with monkeypatch.context() as patch:
        patch.setattr("hpc_abc.samplers.cohort.fitting.fit", None)
        assert command("test", store, "--format", "csv").stdout == first
    (tmp_path / "file").touch()
    monkeypatch.setenv("HPC_ABC_EMULATORS", str(tmp_path / "file" / "unwritable"))
    again = CliRunner().invoke(app, ["test", str(store), "--format", "csv", "--workers", "2"])
    assert again.stdout == first and store.read_bytes() == before


def test_chains_that_have_not_mixed_give_no_number(store, tmp_path, monkeypatch):
    monkeypatch.setenv("HPC_ABC_EMULATORS", str(tmp_path))
    monkeypatch.setattr("hpc_abc.samplers.cohort.fitting.ROUNDS", (10,))
    done = command("test", store, "--format", "csv")
    effects = pd.read_csv(io.StringIO(done.stdout))
    assert effects["effect"].isna().all() and set(effects["finding"]) == {"not computed"}
    assert not effects["discriminates"].any() and "did not converge" in done.stderr


def test_a_sample_size_agrees_with_a_t_test_where_each_subject_is_well_measured(store):
    sd = table("test", store, "--show", "population").set_index(["parameter", "group"])["sd"]
    done = command(
        "plan", store, "--effect", "log_ke=-0.15", "--sizes", "8,24", "--format", "csv", "--workers", 1
    )
    found = pd.read_csv(io.StringIO(done.stdout))
    freedom, shift = 2 * found["size"] - 2, 0.15 / sd["log_ke", "control"] * np.sqrt(found["size"] / 2)
    ideal = stats.nct.sf(stats.t.isf(0.025, freedom), freedom, shift)
    assert (found["power"] < found["power_unadjusted"]).all() and "for a power of 80%" in done.stderr
    assert (ideal - found["power_unadjusted"]).between(0, 0.25).all()
    with pytest.raises(InputError, match="a ratio above 0"):
        command("plan", store, "--effect", "volume=-1", "--workers", 1)


def test_the_checks_pool_the_subjects_at_their_nominal_times(store):
    assert set(table("check", store)["fit"]) == {"ok"}
    shared = table("check", store, "--show", "systematic")
    np.testing.assert_allclose(shared["hours"][:6], HOURS[:6], rtol=0.05)
    assert list(shared["datasets"][:6]) == [14] * 6 and not shared["systematic"].any()
    assert len(table("check", store, "--show", "residuals")) == len(pd.read_csv(store.with_suffix(".csv")))


def test_the_groups_are_told_apart_by_the_parameters_and_by_the_raw_curves(store):
    scores = table("diagnose", store).set_index("classifier")["auc"]
    assert len(scores) == 4 and (scores > 0.9).all()


def test_new_subjects_are_judged_and_a_new_dose_is_no_oddity(store, tmp_path):
    rng = np.random.default_rng(5)
    rows = [subject_rows(name, "slow", dose, rng) for name, dose in (("usual", 4), ("high dose", 40))]
    new = write_table(tmp_path / "new.csv", [*rows, subject_rows("fast", "slow", 4, rng, rate=0.9)])
    done = command("diagnose", store, new, "--workers", 1, "--format", "csv", "--out", tmp_path / "x.html")
    verdicts = pd.read_csv(io.StringIO(done.stdout), keep_default_na=False)
    assert list(verdicts["verdict"]) == ["slow", "slow", ""]
    assert verdicts["withheld"][2].startswith("unlike anyone in the study: conc at hours")
    assert "For high dose, only the parameters" in done.stderr
    usual, _, fast = unescape((tmp_path / "x.html").read_text(encoding="utf-8")).split('class="sheet"')[1:]
    assert "most like slow" in usual and "From new.csv (" in usual and "unlike anyone in the study" in fast
    assert "Unusual beside the" in fast and "log_ke is above the usual range" in fast
    for arguments, fault in (
        ([new, "--out", new], "is not a report"),
        (["--out", "x"], "sheets of NEW cases"),
    ):
        with pytest.raises(InputError, match=fault):
            command("diagnose", store, *arguments)


def test_scores_and_bands(store, tmp_path):
    assert table("score", store)["conc"].between(0, 2).all()
    bands = table("score", store, "--bands", "--donors", "S0,S1", "--out", tmp_path / "bands.html")
    assert bands["observed"].between(bands["low"], bands["high"]).mean() > 0.85
    assert "S1" in (tmp_path / "bands.html").read_text(encoding="utf-8")


def test_the_page_is_in_the_users_names(store, tmp_path):
    command(
        "report", store, "--out", tmp_path / "page.html", "--export", tmp_path / "files", "--figures", "svg"
    )
    text = unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert (
        re.search(r"log_ke is about \S+ lower in slow than in", text)
        and "The model fits all 14 data sets" in text
    )
    assert "donor" not in text.partition("<body>")[2] and text.count('class="sheet"') == 14
    assert '<div class="x-title">Time</div>' in text and '<th scope="col">Subject</th>' in text
    ours, theirs = pd.read_csv(tmp_path / "files" / "cohort.csv"), pd.read_csv(store.with_suffix(".csv"))
    assert (
        ours[["hours", "conc", "dose"]].to_numpy().tolist()
        == theirs[["Time", "conc", "Dose"]].to_numpy().tolist()
    )


def test_a_posteriors_own_warning_and_versions_reach_the_page(store, tmp_path):
    result = open_result(store)
    result["S3"] = replace(result["S3"], warnings=("its outputs were pooled.",), versions={"numpy": "0.1"})
    page = page_of(result, tmp_path)
    assert "S3: its outputs were pooled." in opening(page) and "estimates" not in named(page, Table)
    assert "good" not in [note.tone for note in page.sections[1].blocks[1:]]
    assert "S3: computed with numpy 0.1." in page.sections[-1].blocks
