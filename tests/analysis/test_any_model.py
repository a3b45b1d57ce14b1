"""Priors, shapes and sizes that a user's model may have."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support.cohorts import made_up_result, normal_cases, timed
from support.reports import named, opening

from hpc_abc.analysis.cautions import study_cautions
from hpc_abc.analysis.checks import confounding_table, convergence_table
from hpc_abc.analysis.copies import copies
from hpc_abc.analysis.diagnosis import diagnosis_notes, held_out_table
from hpc_abc.analysis.information import discrete_parameters, prior_levels, spread_ratios
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.residuals import fit_table, shared_residuals
from hpc_abc.problem.case import Case
from hpc_abc.problem.result import ONLY, Fit
from hpc_abc.report import html
from hpc_abc.report.blocks import Table
from hpc_abc.report.sections.page import result_page


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0.01, 100), st.floats(1.5, 1000))
def test_prior_levels_are_exact_for_uniform_and_log_uniform_priors(low, factor):
    prior = {"a": stats.uniform(-low, low * factor), "b": stats.loguniform(low, low * factor)}
    result = made_up_result(normal_cases([3]), prior, draws=1000)
    exact = [marginal.cdf(result.first[name]) for name, marginal in prior.items()]
    np.testing.assert_allclose(prior_levels(result)[0].T, exact, atol=1e-9)


@pytest.mark.parametrize("prior", [stats.cauchy(), stats.norm(-5), stats.bernoulli(0.1), stats.poisson(7)])
def test_a_posterior_that_is_its_prior_is_uninformed_and_a_certain_one_is_not(prior):
    result = made_up_result(normal_cases([3, 3]), {"a": prior}, draws=2000)
    result["c1"].samples[:] = prior.median()
    np.testing.assert_allclose(spread_ratios(result)[:, 0], [1, 0], atol=0.1)
    assert Posteriors.of(result).maps[1, 0] == prior.median()
    assert list(convergence_table(result)["piled"]) == ["", ""] and study_cautions(result) == []


def test_the_map_of_a_discrete_parameter_is_one_of_its_values():
    result = made_up_result(normal_cases([3]), {"a": stats.norm(), "k": stats.bernoulli(0.8)})
    assert Posteriors.of(result).maps[0, 1] == 1


@pytest.mark.parametrize(
    ("prior", "centre"),
    [(stats.loguniform(1e17, 1e21), 1e19), (stats.gamma(0.001, scale=1000), 3), (stats.beta(0.1, 0.1), 0.5)],
)
def test_a_prior_whose_quantiles_round_to_whole_numbers_or_to_its_edge_is_not_discrete(prior, centre):
    halves = stats.rv_discrete(values=([0.5, 1.5], [0.3, 0.7]))()
    result = made_up_result(normal_cases([3]), {"a": prior, "k": halves}, draws=500)
    result.first.samples[:, 0] = centre * np.random.default_rng(0).normal(1, 0.05, 500)
    assert list(discrete_parameters(result.model)) == [False, True]
    assert list(Posteriors.of(result).maps[0]) == pytest.approx([centre, 1.5], rel=0.05)


def test_the_reference_is_the_group_that_was_named_and_not_one_that_differs_in_case():
    posteriors = Posteriors.of(made_up_result(normal_cases([3] * 3, groups=("AA", "Aa", "aa"))))
    assert [posteriors.against(name).reference().name for name in ("AA", "Aa", "aa")] == ["AA", "Aa", "aa"]


@pytest.mark.parametrize("shift", [0, 1.5])
def test_an_error_shared_at_slightly_different_times_is_found(shift):
    rng = np.random.default_rng(0)
    cases = [timed(x, np.array([9, 1, 3]) * rng.uniform(0.9, 1.1, 3)) for x in normal_cases([3] * 30)]
    for case in cases:
        case.observed[2] += shift
    table = shared_residuals(made_up_result(cases))
    assert list(table["time"].round()) == [1, 3, 9] and list(table["systematic"]) == [False, shift > 0, False]


def test_a_dose_or_a_schedule_that_follows_the_groups_is_confounded():
    def confounded(times, doses):
        cases = [timed(x, times[i % 2], dose=doses[i % 2]) for i, x in enumerate(normal_cases([3] * 16))]
        return list(confounding_table(made_up_result(cases)).query("confounded")["setting"])

    assert confounded([[1, 2, 3]] * 2, [4.0, 4.0]) == []
    assert confounded([[1, 2, 3]] * 2, [4.0, 8.0]) == ["dose"]
    assert confounded([[1, 2, 3], [10, 20, 30]], [4.0, 4.0]) == ["which values were measured"]


def test_raw_values_of_different_shapes_are_not_compared_and_that_is_said():
    posteriors = Posteriors.of(made_up_result(normal_cases(range(3, 11))))
    assert not held_out_table(posteriors)["classifier"].str.contains("raw").any()
    assert "The raw measurements were not compared, as the data sets differ in shape." in diagnosis_notes(
        posteriors
    )


def test_a_copied_case_is_found_only_under_a_noise_model():
    cases = [replace(x, observed=(x.observed + 9).round(3)) for x in normal_cases([5] * 6)]
    assert copies(made_up_result(cases, noise=1)) == []
    cases[4].observed[:] = cases[1].observed
    assert copies(made_up_result(cases, noise=1)) == ["c1 and c4 have the same measurements"]
    assert copies(made_up_result(cases)) == []


def test_a_fit_that_was_not_checked_is_not_called_good():
    result = made_up_result(normal_cases([3, 3]), draws=5)
    assert set(fit_table(result)["fit"]) == {"unchecked"}
    words = opening(result_page(result))
    assert "too few fresh simulations" in words and "No misfit" not in words


@pytest.mark.parametrize("shift", [0, 30])
def test_one_unnamed_data_set_gets_a_short_page(shift):
    result = made_up_result([Case(ONLY, np.array([0.1, -0.4, 0.3, 0.5]) + shift)])
    page = result_page(result)
    text = html.render(page).partition("<body>")[2]
    assert ("does not fit" in text, "no sign of trouble" in text) == (shift > 0, shift == 0)
    assert "group" not in text and "donor" not in text and len(page.sections) == 4
    assert named(page, Table)["estimates"].frame["mean"][0] == pytest.approx(result.first["a"].mean())
    unwarned = result.with_([replace(result.first, fit=Fit(0.001, True), warnings=())])
    assert "no sign of trouble" not in html.render(result_page(unwarned))


@pytest.mark.parametrize(
    ("shapes", "parameters", "said"),
    [
        ([2000] * 2, 200, "Only the first 8 of the 200 parameters"),
        ([(2, 3), 4, ()], 1, "<h2>c2</h2>"),
        ([2] * 31, 1, "Only 30 of the 31 data sets"),
    ],
    ids=["wide", "ragged", "many"],
)
def test_any_size_and_shape_gets_a_page(shapes, parameters, said, monkeypatch):
    monkeypatch.setattr("hpc_abc.report.sections.tables.MOST_ROWS", 30)
    prior = {f"p{i}": stats.norm() for i in range(parameters)}
    text = html.render(result_page(made_up_result(normal_cases(shapes), prior, draws=20)))
    assert said in text and " nan" not in text and len(text) < 3e6
