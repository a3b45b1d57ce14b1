"""From a model file to a population at two rates, and on to a drug trial."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import processes
from support.commands import command
from support.reports import named, opening, stored_trial

from hpc_abc.cluster.submit import make_scripts
from hpc_abc.errors import InputError
from hpc_abc.models import atrial, cardiac
from hpc_abc.models.cardiac import drug_effects, drug_findings, drug_page
from hpc_abc.models.cardiac.drug_store import Trial, read_trial
from hpc_abc.models.cardiac.drug_table import Doses, read_doses
from hpc_abc.models.cardiac.drug_trial import run_trial
from hpc_abc.parallel.pool import Pool
from hpc_abc.populations import page
from hpc_abc.populations.inputs import read_inputs
from hpc_abc.populations.run import run_populations
from hpc_abc.populations.settings import read_population_file
from hpc_abc.populations.store import read_populations
from hpc_abc.report import html
from hpc_abc.report.blocks import Table

JOBS = Path(__file__).parents[2] / "jobs" / "cardiac"
OLD = Path(__file__).parents[1] / "data" / "format1" / "populations"
DRUGS = "drug,current,IC50,Hill,concentration\n<b>,cell.s_Kr,1,1,1 9\n"


def small_job(model, **changes):
    small = {"particles": 40, "range_samples": 0, "check": False, "cardiac": {"file": model, "beats": 3}}
    return read_population_file(JOBS / "two_rates.toml", **small | changes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a population whose model file has since gone, and its trial."""
    folder = tmp_path_factory.mktemp("drugs")
    model = shutil.copy(atrial.FILE, folder / "cell.mmt")
    run_populations(Pool(), read_inputs(small_job(model)), folder / "p.h5")
    Path(model).unlink()
    (folder / "drugs.csv").write_text(DRUGS)
    run_trial(
        Pool(), read_populations(folder / "p.h5"), read_doses(folder / "drugs.csv"), folder / "trial.h5"
    )
    return folder


def test_each_biomarker_is_measured_at_its_rate(folder):
    populations = read_populations(folder / "p.h5")
    (cohort,), cell = populations.cohorts, cardiac.load(atrial.FILE, populations.parameters)
    assert np.isnan(cohort.data).any() and populations.source == atrial.FILE.read_bytes()
    for name, period in (("APD90_1Hz", 1000), ("APD90_2Hz", 500)):
        expected = cell.simulate(cohort.member_theta, 3, period=period).biomarkers[:, 2]
        np.testing.assert_array_equal(cohort.member_outputs[:, populations.biomarkers.index(name)], expected)
    made = page.page(folder / "p.h5")
    text = html.render(replace(made, sections=[one for one in made.sections if one.title == "Terms"]))
    assert "The cell model cell.mmt" in text and "<dt>APD90_2Hz</dt><dd>How long" in text
    assert "when paced at 2 Hz." in text and "<dt>cell.s_Kr</dt><dd>Rapid delayed rectifier.</dd>" in text


def test_an_edited_model_file_is_not_taken_for_the_old_one(folder):
    (folder / "cell.mmt").write_text(atrial.FILE.read_text() + "\n# edited\n")
    inputs = read_inputs(small_job(atrial.FILE))._replace(
        settings=small_job(folder / "cell.mmt").settings, source=(folder / "cell.mmt").read_bytes()
    )
    (folder / "cell.mmt").unlink()
    with pytest.raises(InputError, match="checksum of the model file"):
        run_populations(Pool(), inputs, folder / "p.h5")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"box": {"cell.s_kr": [0, 2]}}, "unknown constant 'cell.s_kr'. Did you mean 'cell.s_Kr'"),
        ({"box": {"cell.s_Ks": [-1, 2]}}, "cell.s_Ks: this is a factor"),
        ({"cardiac": {"rates": [1000, 500]}}, "cardiac.rates: should be in Hz"),
        ({"cardiac": {"rates": [1, 3]}}, "'APD50_2Hz' is not a biomarker"),
        ({"cardiac": {"file": "none.mmt"}}, "cannot read .*none.mmt"),
    ],
)
def test_bad_jobs_name_their_cause(changes, message):
    with pytest.raises(InputError, match=message):
        read_inputs(small_job(atrial.FILE, **changes))


def test_a_change_is_that_of_each_blocked_member(folder):
    populations = read_populations(folder / "p.h5")
    theta, cell = populations.cohorts[0].member_theta, cardiac.load(atrial.FILE, populations.parameters)
    before, after = (cell.simulate(theta * [1, 1, left, 1, 1], 3).biomarkers[:, 2] for left in (1, 0.5))
    changes = drug_effects.changes(read_trial(folder / "trial.h5"))
    row = changes.query("concentration == 1 and rate_Hz == 1 and biomarker == 'APD90'").iloc[0]
    assert row["change_median"] == np.median(after - before) > 10
    assert row["change_95%"] == pytest.approx(np.quantile(after - before, 0.95))


def test_shares_are_of_the_cells_that_were_normal_without_the_drug():
    status = np.array([[0, 0, 0, 0, 2], [0, 2, 3, 3, 2]], np.int8)[..., None]
    biomarkers = np.where(status[..., None] == 0, np.arange(2.0)[:, None, None, None] * np.ones(7), np.nan)
    doses = Doses(("A",), np.ones(1), "nM", ("k",), np.full((1, 1), 0.5), False)
    trial = Trial({"synthetic population": False}, doses, np.full(5, "c"), np.ones(1), biomarkers, status)
    row = drug_effects.changes(trial).iloc[0]
    assert list(row[["change_median", "normal", *drug_effects.RISKS]]) == [1, 0.25, 0.25, 0.5]
    first, second = drug_effects.warnings(trial)
    assert "1 of 5 members" in first and "understate" in second


def test_three_ranks_give_the_same_bits(folder, tmp_path):
    command = [*processes.PROGRAM, "drug", folder / "p.h5", folder / "drugs.csv", "--format", "csv"]
    command += ["--out", tmp_path / "trial.h5"]
    printed = pd.read_csv(io.StringIO(processes.output_of([*processes.mpirun(3), *command])))
    assert len(printed) == 2 * 2 * 7 and set(printed["synthetic"]) == {"yes"}
    np.testing.assert_equal(read_trial(tmp_path / "trial.h5"), read_trial(folder / "trial.h5"))


def test_a_job_file_is_checked_before_it_is_queued_and_gives_the_same_trial(folder, tmp_path):
    job, out = folder / "trial.toml", tmp_path / "trial.h5"
    text = (
        f'command = "drug"\npopulation = "p.h5"\ndrugs = "drugs.csv"\nconcentrations = [1, 9]\nout = "{out}"'
    )
    job.write_text(text)
    assert make_scripts(job)[0].endswith(f" drug {job}\n")
    processes.output_of([*processes.PROGRAM, "drug", job, "--workers", "1"])
    np.testing.assert_equal(read_trial(out), read_trial(folder / "trial.h5"))
    job.write_text(text.replace("p.h5", str(OLD / "atrial.h5")))
    with pytest.raises(InputError, match=r"unknown factor 'cell\.s_Kr'"):
        make_scripts(job)


def test_a_trial_is_reused_but_never_replaced(folder):
    populations, doses = read_populations(folder / "p.h5"), read_doses(folder / "drugs.csv")
    np.testing.assert_equal(
        run_trial(Pool(), populations, doses, folder / "trial.h5"), read_trial(folder / "trial.h5")
    )
    for other, beats in ((doses._replace(remaining=doses.remaining / 2), None), (doses, 4)):
        with pytest.raises(InputError, match="other results"):
            run_trial(Pool(), populations, other, folder / "trial.h5", beats)


def test_the_terminal_leads_with_each_drugs_effect(folder):
    lines = command("drug", folder / "trial.h5", "--workers", 1).stdout.splitlines()
    assert any("APD90 lengthens by a median of" in line for line in lines[:4])
    assert max(map(len, lines)) <= 100


def test_the_page_has_curves_and_keeps_names_as_text(folder):
    text = html.render(drug_page.page(folder / "trial.h5"))
    assert (
        "90% of cell.s_Kr (rapid delayed rectifier)" in text
        and "&lt;b&gt;" in text
        and "image/svg+xml" in text
    )


def test_the_page_gives_the_baseline_and_accounts_for_every_cell(tmp_path):
    made = drug_page.page(stored_trial(tmp_path, ["A"]))
    assert "Without a drug: The median APD90 is 300 ms (1 Hz) and 250 ms (2 Hz)." in opening(made)
    shares = named(made, Table)["changes"].shown[["stay normal", "other fault"]]
    assert shares.to_numpy().tolist() == [["100%", "0%"], ["90%", "10%"]]


def test_harm_at_a_lower_dose_is_said_beside_the_highest(tmp_path):
    trial = read_trial(stored_trial(tmp_path, ["A"]))
    ((_, plain),) = drug_findings.opening(trial, drug_effects.changes(trial))
    trial.status[1, :5, 0] = cardiac.Status.EARLY_AFTERDEPOLARISATION
    ((_, text),) = drug_findings.opening(trial, drug_effects.changes(trial))
    assert plain.count("At ") == 1 and text.startswith(f"{plain} At 1 µM (1 Hz), 50% of the cells no longer")


def test_an_old_atrial_store_takes_drugs_as_its_own_block_did():
    populations = read_populations(OLD / "atrial.h5")
    trial = run_trial(
        Pool(), populations, Doses(("A",), np.ones(1), "", ("s_Kr",), np.full((1, 1), 0.5), True), None
    )
    blocked = np.vstack([cohort.blocked for cohort in populations.cohorts])
    assert np.nanmedian(np.abs(trial.biomarkers[1, :, 0, 2] / blocked[:, 2] - 1)) < 0.005


@pytest.mark.parametrize(
    ("store", "message"),
    [(OLD / "own.h5", "need a population of heart cells"), ("p.h5", "unknown constant 'hERG'")],
)
def test_what_cannot_be_blocked_is_refused(folder, store, message):
    doses = read_doses(folder / "drugs.csv")._replace(currents=("hERG",))
    with pytest.raises(InputError, match=message):
        run_trial(Pool(), read_populations(folder / store), doses, None)


def test_a_current_that_the_model_does_not_use_is_refused(folder):
    populations, doses = read_populations(folder / "p.h5"), read_doses(folder / "drugs.csv")
    source = populations.source.replace(b"s_Na = 1", b"idle = 1\ns_Na = 1")
    with pytest.raises(InputError, match=r"cell\.idle is zero or unused"):
        run_trial(Pool(), replace(populations, source=source), doses._replace(currents=("cell.idle",)), None)
