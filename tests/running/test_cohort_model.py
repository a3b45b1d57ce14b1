"""The cohort model of a store whose simulator is out of reach. The subjects are synthetic."""

import io
from unittest.mock import DEFAULT, Mock

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.commands import command
from support.studies import made_up_study

import hpc_abc
from hpc_abc.analysis.comparisons import comparison_notes, group_tests
from hpc_abc.analysis.design import Question
from hpc_abc.analysis.population import population_table
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.usual import Usual
from hpc_abc.cli.views.groups import findings
from hpc_abc.errors import InputError
from hpc_abc.parallel.pool import Pool
from hpc_abc.running import emulator_cache, planning
from hpc_abc.running.asking import ask
from hpc_abc.running.cohort_likelihoods import Shared
from hpc_abc.running.sample_size import Sizing, sample_sizes
from hpc_abc.samplers.cohort import fitting, hmc

pytestmark = pytest.mark.cohort_model


def test_a_confounded_condition_gives_its_result_both_ways(tmp_path):
    """The rate rises with the dose alone, and the treated had higher doses."""
    rng, time = np.random.default_rng(0), np.array([0.5, 1, 2, 3, 4])
    doses = {f"s{i}": rng.uniform(2, 4) + 1.5 * (i % 2) for i in range(14)}

    def decay(theta, rng, time, dose):
        return dose * np.exp(-np.exp(theta[0]) * time)

    hpc_abc.infer(
        decay,
        {"log_rate": stats.norm(-1, 1)},
        {
            name: rng.normal(decay([rng.normal(0.4 * dose - 2.5, 0.08)], rng, time, dose), 0.1)
            for name, dose in doses.items()
        },
        conditions={name: {"time": time, "dose": dose} for name, dose in doses.items()},
        groups={name: ["control", "treated"][i % 2] for i, name in enumerate(doses)},
        noise=stats.halfnorm(0, 0.5),
        particles=100,
        simulations=3000,
        workers=1,
        out=tmp_path / "store.h5",
    )
    done = command("test", tmp_path / "store.h5", "--format", "csv")
    (row,) = pd.read_csv(io.StringIO(done.stdout)).itertuples()
    assert (row.finding, row.further_finding) == ("higher", "not shown")
    assert -0.3 < row.further_effect_low < 0 < row.further_effect_high < 0.3
    assert "also adjusted for dose" in done.stderr


@pytest.fixture(scope="module")
def ridge(tmp_path_factory):
    """Only share ÷ volume shows, and the ill have half of both. It gives the study and its cohort model."""
    rng, time = np.random.default_rng(1), np.array([0.5, 1, 2, 4, 8, 12])

    def curves(theta, rng):
        return 100 * theta[:, :1] / theta[:, 1:2] * np.exp(-theta[:, 2:] * time)

    truths = rng.lognormal(np.log([[0.8, 10, 0.2]] * 12 + [[0.4, 5, 0.2]] * 12), 0.08)
    observed = {f"s{i}": row for i, row in enumerate(rng.normal(curves(truths, rng), 0.3))}
    hpc_abc.infer(
        curves,
        {
            "share": stats.lognorm(1, 0, 0.5),
            "volume": stats.lognorm(1, 0, 10),
            "rate": stats.lognorm(0.7, 0, 0.2),
        },
        observed,
        groups={name: ["control", "ill"][i // 12] for i, name in enumerate(observed)},
        covariates={name: {"age": 30 + 7 * i % 40} for i, name in enumerate(observed)},
        noise=0.3,
        particles=200,
        batched=True,
        out=(store := tmp_path_factory.mktemp("ridge") / "store.h5"),
    )
    study = hpc_abc.load(store)
    return study, ask(Pool(), study, Question(adjust=("age",)))


def test_no_interval_rules_out_changes_that_cancel_along_a_ridge(ridge):
    posteriors, modelled = Posteriors.of(ridge[0]), ridge[1]
    tests = group_tests(posteriors, modelled)
    assert list(tests["effect_low"].isna()) == [True, True, False]
    assert "no interval for share and volume" in " ".join(comparison_notes(tests, modelled))
    assert next(findings(tests[:2], posteriors, modelled)).startswith("No difference is shown")


def test_no_population_is_placed_along_a_ridge(ridge, monkeypatch):
    study, fit = ridge[0], ridge[1].fit
    people = population_table(fit, ["control"]).set_index("parameter")
    assert list(people["uninformed"]) == list(people["mean"].isna()) == [True, True, False]
    assert people["mean_low"]["rate"] < 0.2 < people["mean_high"]["rate"]

    _, volume, _ = Usual(Posteriors.of(study), fit).standings(study["s0"], list(study.model.parameters))
    assert volume.usual[0] < 10 < volume.usual[1]  # from the peers' own posteriors

    monkeypatch.setattr("hpc_abc.running.sample_size.ask", Mock(return_value=ridge[1]))  # spares a fit
    with pytest.raises(InputError, match=r"study cannot place\. .* only a combination of share and volume"):
        sample_sizes(Pool(), study, planning.Question(), Sizing(name="share", effect=0.1))
    assert len(sample_sizes(Pool(), study, planning.Question(), Sizing(name="rate", effect=1.1))[0])


def test_an_emulator_that_real_simulations_contradict_gives_no_number(monkeypatch):
    monkeypatch.setattr(
        "hpc_abc.running.cohort_model.emulator_cache", Mock(read=lambda name, kind: None)
    )  # keeps no fit, and leaves the emulators alone
    monkeypatch.setattr("hpc_abc.samplers.cohort.fitting.ROUNDS", (10,))
    monkeypatch.setattr("hpc_abc.samplers.cohort.fitting.Mixing.converged", True)
    monkeypatch.setattr("hpc_abc.samplers.cohort.hmc.WINDOWS", (10,))
    simulate, study = Shared.simulate, made_up_study({"healthy": 6, "ill": 6})
    assert not ask(Pool(), study, Question()).fit.fault
    monkeypatch.setattr(Shared, "simulate", lambda *given: simulate(*given) + 5 * (given[-1] == "check"))
    fit = ask(Pool(), study, Question()).fit
    assert "real simulations contradict" in fit.fault
    assert set(fit.effects("ill", "healthy")["obstacle"]) == {"not computed"}


def test_an_interrupted_fit_goes_on_to_the_same_draws(monkeypatch, tmp_path):
    monkeypatch.setattr("hpc_abc.samplers.cohort.fitting.ROUNDS", (10, 10, 10))
    monkeypatch.setattr("hpc_abc.samplers.cohort.hmc.WINDOWS", (10,))
    monkeypatch.setattr("hpc_abc.running.cohort_model._checksum", lambda *given: tmp_path.name)
    study, sample = made_up_study({"healthy": 6, "ill": 6}), Mock(wraps=hmc.sample)
    whole = ask(Pool(), study, Question()).fit.fitted.sampled
    emulator_cache.remove(tmp_path.name)

    monkeypatch.setattr(hmc, "sample", sample)
    sample.side_effect = [DEFAULT] * 3 + [KeyboardInterrupt] + [DEFAULT] * 4  # two chains in each round
    with pytest.raises(KeyboardInterrupt):
        ask(Pool(), study, Question())
    np.testing.assert_equal(ask(Pool(), study, Question()).fit.fitted.sampled, whole)
    assert sample.call_count == 8
    assert emulator_cache.read(f"{tmp_path.name}-unfinished", fitting.State) is None


def test_with_no_noise_model_the_limits_are_named_and_a_pairing_is_refused():
    study = made_up_study({"healthy": 3, "ill": 3}, protocol="paper")
    assert "it needs a noise model" in ask(Pool(), study, Question()).notes[0]
    with pytest.raises(InputError, match="it needs a noise model"):
        ask(Pool(), study, Question(paired="subject"))
