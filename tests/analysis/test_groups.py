import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from hpc_abc.analysis.confounding import association
from hpc_abc.analysis.groups import (
    PERMUTATIONS,
    kruskal_wallis,
    mean_difference,
    mean_ranks,
    permutation_p,
    settled_p,
)

GROUPS = np.repeat(["a", "b", "c"], 8)


@given(arrays(float, (24, 2), elements=st.integers(0, 5)))
def test_point_posteriors_give_back_kruskal_wallis(values):
    scores = mean_ranks(list(values[:, None]))
    between = sum(8 * (scores[g == GROUPS].mean(axis=0) - 0.5) ** 2 for g in "abc")
    statistic, p = kruskal_wallis(values, GROUPS)
    np.testing.assert_allclose(statistic * scores.var(axis=0, ddof=1), between, atol=1e-12)
    assert ((p > 0) & (p <= 1)).all()


def test_permutation_p_is_the_exact_one():
    scores = np.c_[np.arange(8.0), np.ones(8)]
    p = permutation_p(scores, np.repeat(["a", "b"], 4), np.random.default_rng(0))
    np.testing.assert_allclose(p, [2 / 70, 1], atol=0.005)


def test_the_shuffles_do_not_decide_a_result_near_the_level():
    # One donor against 41: the exact p is 1/42, which is 0.0476 once adjusted for two parameters.
    scores, groups = np.c_[np.arange(42.0) ** 2, np.ones(42)], np.arange(42) == 41

    def found(p_fn, seeds):
        return [2 * p_fn(scores, groups, np.random.default_rng(seed))[0] < 0.05 for seed in seeds]

    first_round = found(permutation_p, range(40))
    unlucky = np.flatnonzero(np.logical_not(first_round))
    assert len(unlucky) >= 3
    assert all(found(lambda *one: settled_p([one[:2]], one[2])[0], unlucky[:3]))


def test_a_clear_result_takes_no_more_shuffles():
    scores = np.c_[np.arange(24.0), np.tile(np.arange(8.0), 3)]
    assert list(settled_p([(scores, GROUPS)], np.random.default_rng(0))[0]) == [1 / (PERMUTATIONS + 1), 1]


@pytest.mark.parametrize(("shift", "low", "high"), [(0, 0.03, 0.07), (2, 0.85, 1)])
def test_whole_posterior_test_has_its_level_and_power(shift, low, high):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(24, 1, 1000)) + shift * (GROUPS == "c")[:, None, None]
    scores = mean_ranks(list(centres + rng.normal(0, 0.5, (24, 20, 1000))))
    assert low <= (permutation_p(scores, GROUPS, rng, 999) < 0.05).mean() <= high


def test_a_small_group_with_a_wide_spread_does_not_pass_for_a_shifted_one():
    rng, is_few = np.random.default_rng(0), np.arange(38) < 8
    values = rng.normal(size=(38, 1000)) * np.where(is_few, 4, 1)[:, None]

    def found(shift):
        scores = mean_ranks(list((values + shift * is_few[:, None])[:, None]))
        return (permutation_p(scores, is_few, rng, 999) < 0.05).mean()

    assert found(0) < 0.08 and found(6) > 0.8
    assert (kruskal_wallis(values, is_few)[1] < 0.05).mean() > 0.11  # which pools the spreads


def test_a_vague_posterior_ranks_near_the_middle():
    rng = np.random.default_rng(0)
    others = [rng.normal(size=(100, 1)) for _ in range(20)]
    sharp, vague = mean_ranks([rng.normal(3, 0.1, (200, 1)), rng.normal(3, 30, (300, 1)), *others])[:2, 0]
    assert sharp > 0.85
    assert vague < 0.6


def test_effect_is_welchs_and_widens_with_the_posteriors():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(7, 1, 2)), rng.normal(1, 2, (12, 1, 2))
    effect = mean_difference(list(first), list(second))
    welch = stats.ttest_ind(second[:, 0], first[:, 0], equal_var=False).confidence_interval()
    np.testing.assert_allclose(effect[1:], welch)
    spread = np.array([[-3], [3]])
    vague = mean_difference(list(first + spread), list(second + spread))
    np.testing.assert_allclose(vague.value, effect.value)
    assert (vague.high > effect.high + 1).all()


def test_one_donor_gives_an_effect_without_an_interval():
    effect = mean_difference([np.ones((3, 1))], [np.full((3, 1), 2), np.full((3, 1), 4)])
    np.testing.assert_array_equal(np.ravel(effect), [2, np.nan, np.nan])


def test_a_whole_number_that_is_certain_in_each_group_has_an_interval():
    effect = mean_difference([np.ones((3, 1))] * 4, [np.full((3, 1), 3)] * 4)
    np.testing.assert_array_equal(np.ravel(effect), [2, 2, 2])


def test_confounding_of_categories_and_quantities():
    assert association(np.where(GROUPS == "a", "100", "400"), GROUPS) == pytest.approx((1, 0), abs=1e-4)
    assert association(np.tile(["100", "400"], 12), GROUPS) == (0, 1)
    assert association(np.full(24, "400"), GROUPS) == (0, 1)
    assert association(np.arange(24.0), GROUPS)[1] < 1e-4
    assert association(np.arange(24.0).reshape(8, 3).T.ravel(), GROUPS)[1] > 0.5


@pytest.mark.parametrize("levels", [2, 4, 9])
def test_ranks_with_ties_and_tables_of_counts_agree_with_scipy(levels):
    rng = np.random.default_rng(levels)
    setting, groups = rng.integers(levels, size=60), rng.choice(["a", "b", "c"][:levels], 60)
    expected = stats.kruskal(*(setting[groups == name] for name in set(groups)))
    np.testing.assert_allclose(np.ravel(kruskal_wallis(setting[:, None], groups)), expected)
    counts = stats.contingency.crosstab(setting, groups).count
    expected = stats.contingency.association(counts), stats.chi2_contingency(counts).pvalue
    np.testing.assert_allclose(association(setting.astype(str), groups), expected)
