"""Cohorts whose data show a sum of two parameters, of which only one differs."""

import numpy as np
import pytest
from scipy import stats
from support.cohorts import made_up_result, normal_cases
from support.reports import opening

from hpc_abc.analysis.comparisons import group_tests
from hpc_abc.analysis.population import Modelled
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.ridges import Members, rivals
from hpc_abc.cli.views.groups import findings
from hpc_abc.report.sections.page import result_page

SDS = np.array([2.0, 1.0, 1.0])  # of the priors of a, b and c
SUM = [[1, 1, 0], [0, 0, 1]]
BOTH = [[1, 1, 0], [1, 0.7, 0], [0, 0, 1]]  # a and b are as strongly correlated, but can be told apart


def exact_draws(design, truths, noise, rng):
    """Of a linear model with normal priors and errors."""
    design = np.array(design) / noise
    covariance = np.linalg.inv(design.T @ design + np.diag(SDS**-2))
    data = truths @ design.T + rng.standard_normal((len(truths), len(design)))
    spread = rng.standard_normal((len(truths), 60, 3)) @ np.linalg.cholesky(covariance).T
    return (data @ design @ covariance)[:, None] + spread


def cohort(design, groups=("control", "ill"), effect=(0, 2, 1)):
    """The last group has the effect."""
    rng, cases = np.random.default_rng(0), normal_cases([3] * 12 * len(groups), groups)
    result = made_up_result(cases, dict(zip("abc", map(stats.norm, 0 * SDS, SDS), strict=True)))
    truths = np.outer([case.group == groups[-1] for case in cases], effect) - [0, 1, 0]
    draws = exact_draws(design, truths + rng.normal(0, 0.1, truths.shape), 0.1, rng)
    for posterior, own in zip(result.values(), draws, strict=True):
        posterior.samples[:] = own
    return result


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


def test_the_page_says_so_too():
    said = opening(result_page(cohort(SUM)))
    assert "a trades off with b" in said and "Nothing differs" not in said


@pytest.mark.parametrize("count", [8, 40])
def test_alike_cases_of_correlated_parameters_seldom_pass_for_a_ridge(count):
    rng, truths = np.random.default_rng(0), np.zeros((count // 2, 3))

    def has_rivals(design):
        groups = [Members.of(list(exact_draws(design, truths, 0.05, rng))) for _ in range(2)]
        return rivals(*groups, is_pooled=False).any()

    assert np.mean([has_rivals(BOTH) for _ in range(50)]) <= 0.1
    assert np.mean([has_rivals(SUM) for _ in range(50)]) >= 0.9
