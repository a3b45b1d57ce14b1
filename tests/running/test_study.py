"""The study as users run it, on the bundled synthetic cohort with few particles."""

import re
import sys
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from support import processes
from support.commands import command
from support.small_study import contents

from hpc_abc import load
from hpc_abc.cli import main
from hpc_abc.errors import InputError
from hpc_abc.files.stores.shards import Shard
from hpc_abc.models import platelet
from hpc_abc.models.platelet import starting_counts
from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.models.platelet.donors import Donors
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.models.platelet.study import Platelets
from hpc_abc.parallel.pool import Pool
from hpc_abc.running import driver
from hpc_abc.running.job import SamplingJob
from hpc_abc.running.merge import merge
from hpc_abc.running.request import Request

EXAMPLE = str(files("hpc_abc.models.platelet") / "example.csv")
COHORT = read_cohort(EXAMPLE)
DONORS = ["H01", "H02", "P01"]
SETTINGS = make_settings(sampler={"particles": 40})
TINY = {"particles": 40, "simulations": 120}
ARGUMENTS = ["run", "--cohort", EXAMPLE, "--donors", ",".join(DONORS), "--particles", 40]
RUN = [*processes.PROGRAM, *ARGUMENTS]


def run(out=None, settings=SETTINGS, cohort=COHORT, donors=DONORS, **options):
    return driver.run(Pool(), Request(Platelets(settings), cohort.cohort(), out, donors, **options))


def changed(name, **changes):
    return replace(
        COHORT, donors=tuple(replace(d, **changes) if d.name == name else d for d in COHORT.donors)
    )


def stacked(study, name):
    return np.array([getattr(posterior, name) for posterior in study.values()])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.h5"
    run(path)
    return path


@pytest.fixture
def no_simulations(monkeypatch):
    monkeypatch.setattr(platelet, "simulate", lambda *args, **options: pytest.fail("it simulated"))


def test_the_planted_speeds_are_found_and_the_data_are_fitted(store):
    study = load(store)
    assert np.median(study.samples[..., -1], axis=1) == pytest.approx([1.5e-4, 1.5e-4, 3.75e-4], rel=0.6)
    simulated = stacked(study, "simulated")
    assert np.nanmedian(np.abs(np.log(np.median(simulated, axis=1) / stacked(study, "observed")))) < 0.1
    assert {one.record.stop for one in study.values()} == {"converged"}
    assert np.std(np.log(stacked(study, "predictive")[..., 0] / simulated[..., 0])) > 0.05


@pytest.mark.parametrize("pool", ["mpi 1", "mpi 5", "local 2"])
def test_any_pool_writes_the_same_store(pool, store, tmp_path):
    """test_emulating.py has two ranks."""
    kind, size = pool.split()
    words = [*processes.mpirun(size), *RUN] if kind == "mpi" else [*RUN, "--workers", size]
    assert processes.output_of(words, cwd=tmp_path) == ""
    np.testing.assert_equal(contents(tmp_path / "study.h5"), contents(store))
    assert [path.name for path in tmp_path.iterdir()] == ["study.h5"]


def test_a_posterior_depends_on_neither_the_other_donors_nor_the_labels_but_on_the_seed(store):
    others = changed("H01", times=np.array([10.0, 45, 200]))
    others = replace(others, donors=tuple(replace(donor, group="other") for donor in others.donors))
    expected = load(store).samples[1]
    assert np.array_equal(run(donors=["H02"]).samples[0], expected)
    assert np.array_equal(run(cohort=others, donors=["H01", "H02"]).samples[1], expected)
    assert not np.array_equal(
        run(donors=["H02"], settings=SETTINGS.model_copy(update={"seed": 1})).samples[0], expected
    )


def test_the_store_alone_reproduces_the_run(store):
    stored = load(store)
    cohort = Donors.of(stored.cohort)
    assert cohort == replace(COHORT, donors=tuple(donor for donor in COHORT.donors if donor.name in DONORS))
    again = run(settings=stored.model.settings, cohort=cohort, donors=["P01"])
    assert np.array_equal(again["P01"].predictive, stored["P01"].predictive)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_and_xarray_open_the_store(store):
    import arviz
    import xarray

    study, tree = load(store), xarray.open_datatree(store, engine="h5netcdf")
    assert tree["posterior_predictive/nap"].dims == ("chain", "draw", "donor", "time")
    assert np.array_equal(tree["posterior/vNAP"].sel(donor="P01", chain=0), study.samples[2, :, -1])
    assert tree["observed_data/size"].sel(donor="H02", time=120) == COHORT.donors[1].values[1, 1]
    assert "pAg[H01]" in arviz.summary(arviz.from_netcdf(store), kind="stats").index


def test_unmeasured_starting_counts_and_an_empty_plate_are_inferred():
    values = COHORT.donors[0].values * [0, 0, 1, 1]
    study = run(cohort=changed("H01", nap0=np.nan, ap0=np.nan, values=values), donors=["H01"])
    assert np.isfinite(study["H01"].samples).all()
    assert np.median(study["H01"]["nap0"]) == pytest.approx(COHORT.donors[0].nap0, rel=0.25)


def test_a_mistyped_starting_count_is_overruled_by_the_later_ones(monkeypatch):
    def infer(factor, agreeing, move="emulated"):
        monkeypatch.setattr(starting_counts, "AGREEING", agreeing)
        cohort = changed("H01", nap0=factor * measured)
        settings = make_settings(sampler={"particles": 150, "move": move})
        sample = run(settings=settings, cohort=cohort, donors=["H01"])["H01"].record
        return np.median(sample.theta[:, -2]), sample.log_evidence

    measured, usual, always, never = COHORT.donors[0].nap0, starting_counts.AGREEING, (9, 9), (0, np.inf)
    (count, log_evidence), (flat_count, flat_log_evidence) = infer(1, never), infer(1, always)
    assert flat_count == pytest.approx(count, rel=0.03)
    assert flat_log_evidence == pytest.approx(log_evidence, abs=1)
    assert infer(10, usual)[0] == pytest.approx(measured, rel=0.15)
    # The emulator's many cheap steps may reach that far without help, but tempering does not.
    assert infer(10, usual, "screened")[0] == pytest.approx(measured, rel=0.15)
    assert infer(10, never, "screened")[0] > 2 * measured


def test_a_finished_study_is_left_alone(store, no_simulations):
    before = store.stat().st_mtime_ns
    assert np.array_equal(run(store).samples, load(store).samples)
    assert store.stat().st_mtime_ns == before


def test_new_diagnosis_settings_are_stored_without_simulating(store, tmp_path, no_simulations):
    (copy := tmp_path / "copy.h5").write_bytes(store.read_bytes())
    run(copy, make_settings(sampler={"particles": 40}, diagnosis={"reference": "patient"}))
    assert load(copy).model.settings.diagnosis.reference == "patient"
    assert np.array_equal(stacked(load(copy), "predictive"), stacked(load(store), "predictive"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (
            {"settings": make_settings(sampler={"particles": 40}, prior={"aT": {"high": 9}})},
            "prior.aT.high is 11.0, not 9",
        ),
        ({"cohort": changed("H01", nap0=1e5)}, "nap at 0 s of donor 'H01' was 198610.0 and is now 100000.0"),
        ({"donors": ["H01", "H02", "P02"]}, "donor 'P02' is new; donor 'P01' is gone"),
        ({"donors": ["H01"]}, "donor 'H02' is gone"),
    ],
)
def test_another_study_is_never_replaced(change, named, store, tmp_path, no_simulations):
    with pytest.raises(InputError, match=f"{named}.*Choose another output"):
        run(store, **change)
    if "settings" in change:
        with pytest.raises(InputError, match=f"cannot be reused.*{named}"):
            run(tmp_path / "new.h5", reuse=store, **change)
    assert not list(tmp_path.iterdir())


def test_corrected_labels_are_named_and_need_no_simulation(store, tmp_path, request):
    cohort, before = changed("H02", group="patient", recorded={"shear": "400"}), store.read_bytes()
    run(tmp_path / "fresh.h5", cohort=cohort)
    request.getfixturevalue("no_simulations")
    named = "group of donor 'H02' was 'healthy' and is now 'patient'; the shear of donor 'H02' was empty"
    for reuse in (None, store):
        with pytest.raises(InputError, match=f"{named}.*--reuse"):
            run(store, cohort=cohort, reuse=reuse)
    run(tmp_path / "reused.h5", cohort=cohort, reuse=store)
    np.testing.assert_equal(contents(tmp_path / "reused.h5"), contents(tmp_path / "fresh.h5"))
    assert store.read_bytes() == before


def test_posteriors_that_dssl_shaped_are_not_reused_under_other_groups(tmp_path, capsys):
    settings, old = make_settings("paper", layer="mixed", sampler=TINY), tmp_path / "old.h5"
    run(old, settings, donors=["H01"])
    for donor in ("H01", "H02"):
        cohort = changed(donor, group="patient")
        again = run(None, settings, cohort, ["H01"], reuse=old)
        assert re.search("No posterior .* can be kept: the summaries", capsys.readouterr().err)
        assert np.array_equal(again.samples, run(None, settings, cohort, ["H01"]).samples)
        assert not np.array_equal(again.samples, load(old).samples)
    study = run(None, settings, changed("H01", recorded={"shear": "400"}), ["H01"], reuse=old)
    assert study["H01"].case.covariates == {"shear": "400"}
    assert "Keeping the posteriors of 1 donor" in capsys.readouterr().err


@pytest.mark.parametrize("diagnosis", [{"reference": "patiant"}, {"parameters": {"patiant": "pAg"}}])
def test_a_misspelt_group_is_refused_before_any_simulation(diagnosis, no_simulations):
    with pytest.raises(InputError, match=r"unknown group 'patiant'. Did you mean 'patient'"):
        run(settings=make_settings(diagnosis=diagnosis))


def test_a_study_does_not_take_the_output_of_a_validation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text(
        'command = "validate"\nout = "validation.h5"\nsampler.simulations = 40'
    )
    command(*ARGUMENTS, "job.toml")
    assert [path.name for path in tmp_path.glob("*.h5")] == ["study.h5"]


def test_another_file_is_never_replaced(tmp_path, no_simulations):
    (precious := tmp_path / "thesis.h5").write_text("ten years")
    with pytest.raises(InputError, match=r"exists and is not a readable store. Choose another output$"):
        run(precious)
    assert precious.read_text() == "ten years"


@pytest.mark.parametrize("method", ["dssl", "sasl"])
def test_a_stopped_study_resumes_without_learning_again_and_refuses_other_settings(
    method, tmp_path, monkeypatch
):
    settings = make_settings("paper", layer="mixed", sampler=TINY, summaries={"method": method, "pilot": 200})
    whole, advance = run(tmp_path / "whole.h5", settings), SamplingJob.advance

    def stop_early(job, name, state, outputs):
        if state.sampling and state.sampling.simulations > 60:
            raise InputError("stopped")
        return advance(job, name, state, outputs)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="stopped"):
        patch.setattr(SamplingJob, "advance", stop_early)
        run(tmp_path / "out.h5", settings)
    with pytest.raises(InputError, match="summaries learn from"):
        run(tmp_path / "out.h5", settings, changed("P08", nap0=1e5))
    for learner in ("dssl", "neural"):
        monkeypatch.setattr(
            f"hpc_abc.summaries.{learner}.learn", lambda *args, **options: pytest.fail("it learned")
        )
    run(tmp_path / "out.h5", settings)
    np.testing.assert_equal(contents(tmp_path / "out.h5"), contents(tmp_path / "whole.h5"))
    assert load(tmp_path / "out.h5").learned.equals(whole.learned)


def test_the_paper_protocol_learns_from_the_whole_file_and_spends_its_budget():
    settings = make_settings("paper", sampler=TINY)
    alone, together = run(settings=settings, donors=["P01"]), run(settings=settings)
    assert np.array_equal(alone.samples[0], together.samples[2])
    assert {(one.record.stop, one.simulations) for one in together.values()} == {("unfinished", 120)}
    assert np.array_equal(stacked(together, "predictive"), stacked(together, "simulated"))


def test_a_cohort_that_dssl_cannot_use_is_refused(no_simulations):
    with pytest.raises(InputError, match="only the group 'healthy'"):
        run(settings=make_settings("paper"), cohort=replace(COHORT, donors=COHORT.donors[:8]), donors=None)
    with pytest.raises(InputError, match="share no features"):
        run(settings=make_settings("paper"), cohort=changed("P08", times=np.array([1.0, 2, 3])))


def test_merged_shards_equal_a_single_job_and_wrong_ones_are_named(store, tmp_path):
    first, second, stranger, out = (tmp_path / f"{name}.h5" for name in ("1", "2", "stranger", "merged"))
    run(first, shard=Shard.parse("1/2"))
    run(second, shard=Shard.parse("0/2"))
    run(stranger, make_settings(sampler=TINY), shard=Shard(2, 2))
    for shards, message in [
        ([first], "missing shards: 2/2"),
        ([first, second, first], "both shard 1/2"),
        ([first, stranger], "stranger.h5 is not from the same study.*sampler.simulations"),
        ([first, store], "number of shards is 1, not 2"),
    ]:
        with pytest.raises(InputError, match=message):
            merge(shards, out)
    with pytest.raises(InputError, match=r"Cannot write .*nowhere"):
        merge([first, second], tmp_path / "nowhere" / "merged.h5")
    command("merge", second, first, "--out", out)
    np.testing.assert_equal(contents(out), contents(store))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cohort", "nowhere.csv"], "nowhere.csv"),
        (["--donors", "H1"], "no donor 'H1'. Did you mean 'H01'"),
        (["--particles", 6], "particles = 6 is too few"),
        (["--protocol", "papr"], "Did you mean 'paper'"),
        (["--shard", "3/2"], "should be I/N"),
        (["--shard", "1/9"], "9 shards, but only 3 donors"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(arguments, message, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["hpc-abc", *map(str, [*ARGUMENTS, *arguments])])
    with pytest.raises(SystemExit) as ended:
        main()
    stdout, stderr = capfd.readouterr()
    assert (ended.value.code, stdout, len(stderr.splitlines())) == (2, "", 1)
    assert re.search(message, stderr)
    assert not list(tmp_path.iterdir())
