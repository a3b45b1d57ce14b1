"""Validation and verdicts from end to end, mostly on a closed-form stand-in for the plate."""

from dataclasses import replace

import numpy as np
import pytest
from support.commands import command
from support.studies import CURVES, made_up_study
from typer.testing import CliRunner

from hpc_abc import load
from hpc_abc.analysis.checks import convergence_table
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.residuals import fit_table
from hpc_abc.analysis.validation import calibrate, has_one_truth, repeatability
from hpc_abc.cli import app
from hpc_abc.errors import InputError, SimulationError
from hpc_abc.files.jobs.jobfile import parse
from hpc_abc.files.stores.result import write_result
from hpc_abc.files.tables.export import to_csv
from hpc_abc.models import platelet
from hpc_abc.models.platelet.donors import Donor, Donors
from hpc_abc.models.platelet.settings import Validation, make_settings
from hpc_abc.models.platelet.study import Platelets
from hpc_abc.parallel.pool import Pool
from hpc_abc.running.driver import run
from hpc_abc.running.request import Request, validation_request

SMALL = make_settings(sampler={"particles": 100})


def validate(settings, out=None, cohort=None, **options):
    return run(
        Pool(),
        validation_request(Platelets(settings), cohort and cohort.cohort(), parse(Validation, options), out),
    )


def made_up_donors(sizes, seed=0):
    return Donors.of(made_up_study(sizes, seed).cohort)


@pytest.fixture
def stand_in(monkeypatch):
    """Replaces the simulator by power laws. Call it with the share of simulations that are to fail."""

    def install(failing=0.0):
        def simulate(theta, nap0, ap0, layer="mixed", times=platelet.TIMES, *, keys=(1,)):
            ratio, age = theta / platelet.TYPICAL, np.array(times) / 100
            nap0, ap0 = np.reshape(nap0, (-1, 1)), np.reshape(ap0, (-1, 1))
            clusters = 20 * ap0**0.5 * ratio[:, [5]] ** 0.3 * age**0.1
            size = 50 * ratio[:, [1]] ** 0.2 * age ** (0.5 if layer == "mixed" else 1.2)
            nap = nap0 * np.exp(-0.2 * ratio[:, [6]] * age**0.5)
            outputs = np.stack([clusters, size, nap, ap0 * np.exp(-age)], axis=-1)
            outputs[np.array(keys) % 100 < 100 * failing] = np.nan
            return outputs

        monkeypatch.setattr(platelet, "simulate", simulate)

    install()
    return install


def test_the_protocol_passes_and_both_controls_fail(stand_in):
    study = validate(SMALL, donors=60)
    table = calibrate(study).table.set_index("parameter")
    assert table["calibrated"].all()
    assert table["coverage_90"].mean() == pytest.approx(0.9, abs=0.05)
    assert table.loc["vNAP", "correlation"] > 0.8
    assert (fit_table(study)["fit"] != "ok").mean() <= 0.07
    assert calibrate(study, narrow=0.5).summary().startswith("Not calibrated")
    assert (
        np.std([one.truth[-1] for one in study.values()]) > 1000
    )  # the true AP count is not the measured one

    wrong = validate(SMALL, donors=10, layer="pinned")
    assert (fit_table(wrong)["fit"] != "ok").mean() >= 0.9


def test_simulated_donors_copy_the_designs_gaps(stand_in):
    first, second = made_up_donors({"a": 2}).donors
    second = replace(second, times=second.times[1:], values=second.values[1:] * [1, np.nan, 1, 1], ap0=np.nan)
    design = Donors((first, second))
    settings = make_settings(sampler={"particles": 60}, starting_counts="exact")
    study = validate(settings, cohort=design, donors=3)
    assert [one.truth.shape for one in study.values()] == [(7,)] * 3
    for donor, pattern in zip(Donors.of(study.cohort).donors, (first, second, first), strict=True):
        np.testing.assert_array_equal(np.isnan(donor.rows()), np.isnan(pattern.rows()))


def test_one_truth_gives_the_maps_repeatability(stand_in):
    truth = dict(zip(platelet.PARAMETERS, platelet.TYPICAL, strict=True)) | {"nap0": 2e5, "ap0": 5967.5}
    study = validate(SMALL, donors=5, truth=truth)
    assert has_one_truth(study)
    np.testing.assert_array_equal(study.first.truth, list(truth.values()))
    row = repeatability(Posteriors.of(study)).iloc[-1]
    assert abs(row["mean"] - row["truth"]) < 2 * row["sd"] < 2 * row["truth"]
    with pytest.raises(InputError, match="truth also needs pAg"):
        validate(SMALL, truth={"pAd": 1})


@pytest.mark.parametrize("move", ["emulated", "screened"])
def test_failed_simulations_are_left_out_and_counted_on_every_path(stand_in, move):
    stand_in(failing=0.05)
    study = validate(make_settings(sampler={"particles": 100, "move": move}), donors=30)
    assert np.isfinite([one.observed[:, :3] for one in study.values()]).all()
    # A draw's own simulation has succeeded, but a fresh one may fail.
    assert np.isnan([one.simulated for one in study.values()]).any() == (move == "screened")
    assert np.isfinite(fit_table(study)["p_value"]).all()
    assert np.isfinite(calibrate(study).table["coverage_90"]).all()
    assert (convergence_table(study)["failed"] > 0).all()
    for one in study.values():
        assert (one.failures.key % 100 < 5).all()
        assert (one.record.key % 100 >= 5).all()


def test_summaries_learn_past_failed_simulations(stand_in):
    pytest.importorskip("jax")
    stand_in(failing=0.05)
    changes = {
        "summaries": {"method": "sasl", "pilot": 300},
        "sampler": {"particles": 40, "simulations": 200},
    }
    study = validate(make_settings("paper", **changes), donors=2)
    assert all(np.isfinite(weights).all() for weights in study.learned.summary.layers.values())
    assert any("gave NaN" in note for note in study.learned.notes)


@pytest.mark.parametrize(
    "changes", [{}, {"protocol": "paper", "summaries": {"method": "sasl", "pilot": 300}}]
)
def test_a_simulator_that_always_fails_stops_the_run(stand_in, changes):
    if changes:
        pytest.importorskip("jax")
    stand_in(failing=1)
    with pytest.raises(SimulationError):
        validate(make_settings(**changes), donors=2)


def test_a_stopped_validation_resumes_to_the_same_store(stand_in, tmp_path, monkeypatch):
    whole, out = validate(SMALL, donors=3), tmp_path / "validation.h5"
    simulate, calls = platelet.simulate, iter(range(15))

    def mortal(*arguments, **options):
        if next(calls, None) is None:
            raise SimulationError("stopped")
        return simulate(*arguments, **options)

    monkeypatch.setattr(platelet, "simulate", mortal)
    with pytest.raises(SimulationError, match="stopped"):
        validate(SMALL, out, donors=3)
    with pytest.raises(InputError, match=r"validation\.layer"):
        validate(SMALL, out, donors=3, layer="pinned")
    stand_in()
    validate(SMALL, out, donors=3)
    resumed = load(out)
    assert list(resumed) == list(whole)
    for name, one in whole.items():
        np.testing.assert_equal((resumed[name].samples, resumed[name].truth), (one.samples, one.truth))


def test_dssl_needs_a_cohort_to_learn_from():
    with pytest.raises(InputError, match="--cohort"):
        validate(make_settings("paper"), donors=20)


def test_the_studys_selection_and_teachers_are_kept(stand_in):
    settings = make_settings("paper", sampler={"particles": 40, "simulations": 120})
    teachers, cohort = made_up_study({"a": 7, "b": 7}).cohort, made_up_donors({"": 2}, seed=1)
    cohort = replace(cohort, donors=(cohort.donors[0], replace(cohort.donors[1], nap0=99e3))).cohort()
    model = Platelets(settings)
    study = run(Pool(), Request(model, cohort, None, ["D1"], teachers))
    validation = run(Pool(), validation_request(model, cohort, Validation(donors=2), None, ["D1"], teachers))
    assert validation.learned.equals(study.learned)
    assert {case.conditions["nap0"] for case in validation.cohort.cases} == {99e3}


def test_labels_change_no_posterior(stand_in):
    cohorts = [made_up_study(sizes).cohort for sizes in ({"a": 1, "b": 1}, {"b": 1, "": 1})]
    first, second = (run(Pool(), Request(Platelets(SMALL), cohort)) for cohort in cohorts)
    np.testing.assert_equal(*([one.samples for one in study.values()] for study in (first, second)))


def test_a_verdict_is_refused_before_any_simulation(stand_in, tmp_path, monkeypatch):
    stand_in(failing=1)
    monkeypatch.chdir(tmp_path)
    write_result(tmp_path / "two.h5", made_up_study({"healthy": 3, "ill": 3}))
    write_result(tmp_path / "one.h5", made_up_study({"healthy": 3}))
    (tmp_path / "maps.csv").write_text(command("map", "two.h5", "--format", "csv").stdout)
    (tmp_path / "new.csv").write_text(command("example").stdout)
    with pytest.raises(InputError, match="needs a study's store"):
        command("diagnose", "maps.csv", "new.csv", "--workers", 1)
    with pytest.raises(InputError, match="two groups"):
        command("diagnose", "one.h5", "new.csv", "--workers", 1)


def test_validate_leaves_a_run_jobs_output_alone(stand_in, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text('out = "study.h5"\n[sampler]\nparticles = 60\n')
    result = CliRunner().invoke(app, ["validate", "job.toml", "--donors", "3", "--workers", "1"])
    assert result.stdout.partition("\n\n")[2].split()[:3] == ["parameter", "coverage_50", "coverage_90"]
    assert [path.name for path in tmp_path.glob("*.h5")] == ["validation.h5"]


def test_verdicts_on_the_real_plate(tmp_path):
    study = made_up_study({"healthy": 7, "ill": 7}, sampler={"particles": 100})
    sound = Donor.of(study.first.case)
    values = platelet.simulate(np.array([platelet.TYPICAL]), sound.nap0, sound.ap0, times=sound.times)[
        0, :, :4
    ]
    like_it = (replace(one.case, observed=one.observed * values / CURVES) for one in study.values())
    posteriors = (replace(study[case.name], case=case) for case in like_it)  # or it would be unlike them all
    write_result(tmp_path / "study.h5", study.with_(posteriors))
    sound = replace(sound, name="sound", values=values * [1, 1, 1, np.nan])
    rising = replace(sound, name="wrong", values=sound.values[::-1])
    (tmp_path / "new.csv").write_text(to_csv(Donors((sound, rising), synthetic=True).to_frame()))
    arguments = ["diagnose", str(tmp_path / "study.h5"), str(tmp_path / "new.csv"), "--workers", "1"]
    result = CliRunner().invoke(app, [*arguments, "--format", "csv"], catch_exceptions=False)
    _, first, second = result.stdout.splitlines()
    assert first.startswith(("sound,ill,,", "sound,healthy,,"))
    assert second.startswith("wrong,,") and "does not fit" in second
    assert result.stderr.count("not a medical device") == 1
