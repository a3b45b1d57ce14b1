"""Cohorts whose data show a sum of two parameters, of which only one differs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.cohorts import made_up_result, normal_cases
from support.reports import named, opening, sheets

from hpc_abc.analysis.cautions import cautions
from hpc_abc.analysis.comparisons import group_tests
from hpc_abc.analysis.population import Modelled
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.ridges import Members, rivals
from hpc_abc.analysis.trade_offs import is_traded, ridge_notes
from hpc_abc.cli.views.groups import findings
from hpc_abc.report.blocks import Table
from hpc_abc.report.sections.page import result_page

SDS = np.array([2.0, 1.0, 1.0])  # of the priors of a, b and c
SUM = [[1, 1, 0], [0, 0, 1]]
BOTH = [[1, 1, 0], [1, 0.7, 0], [0, 0, 1]]  # a and b are as strongly correlated, but can be told apart


def exact_draws(design, truths, noise, rng, sds=SDS, draws=60):
    """Of a linear model with normal priors and errors."""
    design = np.array(design) / noise
    covariance = np.linalg.inv(design.T @ design + np.diag(sds**-2))
    data = truths @ design.T + rng.standard_normal((len(truths), len(design)))
    spread = rng.standard_normal((len(truths), draws, len(sds))) @ np.linalg.cholesky(covariance).T
    return (data @ design @ covariance)[:, None] + spread


def study(design, sds, groups):
    """`groups` has each one's size and true values."""
    rng, sds = np.random.default_rng(0), np.array(sds, float)
    labels = [name for name, (size, _) in groups.items() for _ in range(size)]
    prior = dict(zip("abcdefghi", map(stats.norm, 0 * sds, sds), strict=False))
    result = made_up_result(normal_cases([3] * len(labels), labels), prior, draws=200)
    truths = np.array([groups[name][1] for name in labels])
    return with_draws(result, design, truths, sds, rng)


def with_draws(result, design, truths, sds, rng):
    count = len(result.first.samples)
    draws = exact_draws(design, truths + rng.normal(0, 0.1, truths.shape), 0.1, rng, sds, count)
    for posterior, own in zip(result.values(), draws, strict=True):
        posterior.samples[:] = own
    return result


def cohort(design, groups=("control", "ill"), effect=(0, 2, 1)):
    """The last group has the effect."""
    rng, cases = np.random.default_rng(0), normal_cases([3] * 12 * len(groups), groups)
    result = made_up_result(cases, dict(zip("abc", map(stats.norm, 0 * SDS, SDS), strict=True)))
    truths = np.outer([case.group == groups[-1] for case in cases], effect) - [0, 1, 0]
    return with_draws(result, design, truths, SDS, rng)


def compared(result):
    return group_tests(Posteriors.of(result))


@pytest.mark.parametrize("groups", [("control", "ill"), ("control", "well", "ill")])
def test_a_difference_on_a_ridge_is_not_given_to_the_parameter_with_the_wider_prior(groups):
    posteriors = Posteriors.of(cohort(SUM, groups))
    tests = group_tests(posteriors)
    assert set(tests["parameter"][tests["discriminates"]]) == {"c"}
    row = tests.set_index(["comparison", "parameter"]).loc["ill vs control", "a"]
    assert row["finding"] == "trades off with b" and np.isnan(row["effect"])
    said = " ".join(findings(tests, posteriors, Modelled()))
    assert "between ill and control that the data cannot place: a trades off with b." in said

    control = group_tests(Posteriors.of(cohort(BOTH, groups)))
    assert set(control["parameter"][control["discriminates"]]) == {"b", "c"}


@pytest.mark.parametrize(("effect", "finding"), [(0.6, "trades off with b"), (0, "not shown")])
def test_groups_that_differ_only_across_a_ridge_are_not_called_alike(effect, finding):
    tests = group_tests(Posteriors.of(cohort(SUM, effect=(0, effect, 0))))
    assert tests["finding"][0] == finding and not tests["discriminates"].any()


def test_no_interval_rules_out_changes_that_cancel():
    assert list(compared(cohort(SUM, effect=(1, -1, 0)))["effect_low"].isna()) == [True, True, False]
    assert compared(cohort(BOTH, effect=(0, 0, 0)))["effect_low"].notna().all()


def test_the_page_says_so_too():
    page = result_page(cohort(SUM))
    assert "a trades off with b" in opening(page) and "Nothing differs" not in opening(page)
    assert "a (trades off with b)" in named(page, Table)["differing parameters"].frame["found to differ"][0]


@pytest.mark.parametrize("count", [8, 40])
def test_alike_cases_of_correlated_parameters_seldom_pass_for_a_ridge(count):
    rng, truths = np.random.default_rng(0), np.zeros((count // 2, 3))

    def has_rivals(design):
        groups = [Members.of(list(exact_draws(design, truths, 0.05, rng))) for _ in range(2)]
        return rivals(groups, is_pooled=False).any()

    assert np.mean([has_rivals(BOTH) for _ in range(50)]) <= 0.1
    assert np.mean([has_rivals(SUM) for _ in range(50)]) >= 0.9


def test_many_weak_ties_hide_a_difference_as_one_strong_tie_does():
    sds, groups = [2] + [0.5] * 8, {"control": (20, [0] * 9), "ill": (20, [0] + [0.4] * 8)}
    assert (
        compared(study([[1] * 9], sds, groups))["finding"][0] == "trades off with b, c, d, e, f, g, h and i"
    )
    groups["ill"] = 20, [3.2] + [0] * 8
    assert compared(study([[1] * 9, [1] + [0] * 8], sds, groups))["finding"][0] == "higher"


@pytest.mark.parametrize(("effect", "traded"), [(0, "ab"), (0.5, "abcd")])
def test_a_difference_across_one_ridge_is_not_claimed_for_another(effect, traded):
    groups = {"control": (12, [0] * 4), "ill": (12, [0, 0.5, 0, effect])}
    tests = compared(study([[1, 1, 0, 0], [0, 0, 1, 1]], [2, 1, 2, 1], groups))
    assert "".join(tests["parameter"][is_traded(tests)]) == traded


@pytest.mark.parametrize("effect", [2, 0])
def test_a_trade_off_that_no_pair_shows_is_still_said(effect):
    groups = {"control": (12, [0, 0, 0]), "ill": (2, [0, effect, 0]), "other": (2, [0, -effect, 0])}
    result = study(SUM, SDS, groups)
    in_words = " ".join(findings(compared(result), Posteriors.of(result), Modelled()))
    page = opening(result_page(result))
    for said in (in_words, page):
        assert ("among the groups that the data cannot place: a trades off with b" in said) == bool(effect)
    assert ("Nothing differs clearly between the groups" in page) != bool(effect)


def test_two_small_groups_learn_of_a_ridge_from_the_other_cases():
    rest, apart = np.eye(9)[2:], np.eye(9)[1] * 1.5
    groups = {"control": (30, 0 * apart), "high": (5, apart), "low": (5, -apart)}
    for design, finding in (([[1, 1] + [0] * 7, *rest], "trades off with b"), (np.eye(9), "not shown")):
        tests = compared(study(design, [2] + [1] * 8, groups)).set_index(["comparison", "parameter"])
        assert tests["finding"]["low vs high", "a"] == finding


def test_a_table_of_samples_shows_a_trade_off_and_one_of_maps_says_that_it_cannot():
    samples = replace(Posteriors.of(cohort(SUM)), result=None)
    assert group_tests(samples)["finding"][0] == "trades off with b"
    maps = replace(samples, samples=[draws[:1] for draws in samples.samples])
    assert "trade off" in " ".join(cautions(maps)) and "trade off" not in " ".join(cautions(samples))


def test_a_sheet_does_not_blame_one_parameter_of_a_ridge():
    groups = {"control": (12, [0, -2, 0]), "ill": (12, [0, 2.5, 0])}
    said = sheets(result_page(study(SUM, [3, 1, 1], groups)))
    assert "above the usual range. The data show only a combination of a and b" in said["c20"]
    assert "combination" not in said["c0"]
    assert not ridge_notes(Posteriors.of(study(BOTH, [3, 1, 1], groups)), is_pooled=False)


def test_a_sheet_that_finds_nothing_names_an_estimate_with_no_usual_range(monkeypatch):
    result = study(np.eye(3), SDS, {"control": (12, [0, 0, 0]), "ill": (12, [0, 0, 0])})
    assert "no usual range" not in sheets(result_page(result))["c0"]
    ranges = dict.fromkeys("bc", np.array([-9.0, 9.0]))  # as where the peers say little of a
    monkeypatch.setattr("hpc_abc.analysis.usual.Usual._ranges", lambda self, case: ranges)
    assert "There is no usual range for a, so" in sheets(result_page(result))["c0"]


@pytest.mark.parametrize("design", [SUM, np.eye(3)])
def test_a_small_group_with_a_wide_spread_seldom_passes_for_a_difference_among_all(design):
    sizes, rng = {"control": 10, "ill": 6, "other": 20}, np.random.default_rng(0)
    posteriors = Posteriors.of(study(design, SDS, {name: (n, [0, 0, 0]) for name, n in sizes.items()}))
    is_ill = (posteriors.groups == "ill")[:, None]

    def differs(effect):
        truths = rng.normal(effect * is_ill, np.where(is_ill, 0.5, 0.1), (len(is_ill), 3))
        tests = group_tests(replace(posteriors, samples=list(exact_draws(design, truths, 0.1, rng))))
        return (tests["discriminates"] | is_traded(tests))[tests["comparison"] == "all"].any()

    assert np.mean([differs(0) for _ in range(40)]) <= 0.2
    assert differs(1.5)


def test_a_clear_pair_is_not_hedged_because_a_wide_group_blurs_the_test_of_all():
    groups = {"control": (15, [0, 0, 0]), "ill": (15, [0.4, 0, 0]), "other": (15, [0.2, 0, 0])}
    result = study(np.eye(3), SDS, groups)
    for i, posterior in enumerate(list(result.values())[30:]):
        posterior.samples[:, 0] += 3 if i % 2 else -3
    tests = compared(result).set_index(["comparison", "parameter"])
    assert tests["p_posterior_adjusted"]["ill vs control", "a"] < 0.01
    assert not tests["discriminates"]["all", "a"] or tests["borderline"]["all", "a"]
    said = opening(result_page(result))
    assert "a is about" in said and "borderline" not in said


def test_many_groups_seldom_give_a_pair_that_differs_by_chance():
    rng, groups = np.random.default_rng(0), dict.fromkeys(["control", *"wxyz"], (10, [0, 0, 0]))
    posteriors = Posteriors.of(study(np.eye(3), SDS, groups))

    def differs(effect):
        truths = rng.normal(effect * (posteriors.groups == "z")[:, None], 0.1, (50, 3))
        tests = group_tests(replace(posteriors, samples=list(exact_draws(np.eye(3), truths, 0.1, rng))))
        return tests["discriminates"][tests["comparison"] != "all"].any()

    assert np.mean([differs(0) for _ in range(20)]) <= 0.1
    assert differs(0.3)
