"""What becomes of a question around its cohort model, which is a stand-in here. The donors are synthetic."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import stats
from support.studies import made_up_study, with_donors

import hpc_abc
from hpc_abc.analysis.design import Question
from hpc_abc.errors import InputError
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.result import Fit
from hpc_abc.running import asking

pytestmark = pytest.mark.cohort_model


def stand_in(pool, result, design):
    """Every donor fits it."""
    fit = Mock(design=design, fault="", notes=list)
    fit.fitted.sampled.p = np.full(len(design.cases), 0.5)
    fit.fitted.sampled.draws.log_noise = np.full((1, 4), np.log(2.5))
    return fit


def study_with(sizes, changes_fn):
    """`changes_fn` gives the fields to change, from a donor's number."""
    return with_donors(made_up_study(sizes), lambda x: replace(x, **changes_fn(int(x.name[1:]))))


def blamed(study):
    return study.with_(replace(one, fit=one.fit._replace(misfit=True)) for one in study.values())


def test_a_noisy_laboratory_does_not_excuse_a_mistyped_starting_count(monkeypatch):
    monkeypatch.setattr(asking, "fit_cohort", stand_in)
    monkeypatch.setattr(asking, "_noisier", lambda fit: "The noise is larger.")
    study = blamed(study_with({"": 8}, lambda number: {"ap0": 48_000.0} if number == 0 else {}))
    judged = asking.at_inferred_noise(Pool(), study)
    assert judged["D1"].fit == Fit(0.5)
    assert judged["D0"].fit.wild is not None and "mistyped" in judged["D0"].warnings[0]


@pytest.mark.parametrize(("slip", "is_kept"), [(10, True), (2, False)])
def test_nor_does_it_excuse_a_tenfold_slip_in_a_later_value(slip, is_kept, monkeypatch):
    monkeypatch.setattr(asking, "fit_cohort", stand_in)
    monkeypatch.setattr(asking, "_noisier", lambda fit: "The noise is larger.")
    study = blamed(made_up_study({"": 8}))
    study["D0"].observed[1, 0] *= slip
    assert asking.at_inferred_noise(Pool(), study)["D0"].fit.doubtful == is_kept


def test_donors_are_checked_although_their_groups_cannot_be_compared():
    settings = [{}] * 3 + [{"shear": "100"}, {"shear": "400"}] * 3
    study = blamed(study_with({"healthy": 3, "ill": 6}, lambda number: {"recorded": settings[number]}))
    with pytest.raises(InputError, match="'shear' is missing for the whole group 'healthy'"):
        asking.ask(Pool(), study, Question())
    assert asking.at_inferred_noise(Pool(), study) is study


def test_a_further_fit_that_fails_leaves_the_answer(monkeypatch):
    def fit_cohort(pool, result, design):
        if design.adjusted:
            raise InputError("the emulators would not do")
        return stand_in(pool, result, design)

    monkeypatch.setattr(asking, "fit_cohort", fit_cohort)
    sites = ["north"] * 11 + ["south"] * 13
    study = study_with({"healthy": 12, "ill": 12}, lambda number: {"recorded": {"site": sites[number]}})
    modelled = asking.ask(Pool(), study, Question())
    assert modelled.fit and modelled.wider is None and "the emulators would not do" in modelled.notes[-1]


def test_adjusting_for_none_needs_no_cohort_model_however_it_is_typed():
    assert "it needs a store" in asking.ask(Pool(), None, Question(("None",))).notes[0]


@pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")
@pytest.mark.parametrize(
    ("simulate", "marginal", "words"),
    [
        (lambda theta, rng: theta**2, stats.norm(0, 2), "have separate modes"),
        (lambda theta, rng: theta * theta[:, ::-1], stats.uniform(0, 10), "are thin, bent ridges"),
    ],
)
def test_posteriors_that_the_chains_cannot_cross_get_no_cohort_model(simulate, marginal, words):
    """The chains would agree on one part of them, and report a sure difference in the wrong parameter."""
    observed, prior = {f"s{i}": [4 + i / 4] * 2 for i in range(6)}, dict.fromkeys("ab", marginal)
    options = {"noise": 0.15, "method": "tempering", "batched": 1_000, "quiet": True}
    result = hpc_abc.infer(simulate, prior, observed, 100, 4_000, **options)
    modelled = asking.ask(Pool(), result, Question())
    assert modelled.fit is None and f"6 of the 6 data sets {words}" in modelled.notes[0]
