import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hpc_abc.analysis import held_out
from hpc_abc.analysis.classifiers import PENALTY, logistic, nearest_median

ILL = np.arange(32) < 14
CLASSIFIERS = pytest.mark.parametrize("classifier", [nearest_median, logistic])


def donors(rng, shift=0.0):
    features = rng.normal(size=(32, 7))
    features[ILL, 2] += shift
    return features


def score(classifier, features, rng):
    return held_out.cross_validate(classifier, features, ILL, held_out.training_sets(ILL, rng))


@pytest.mark.parametrize("shift", [1, 100])
def test_logistic_regression_is_scikit_learns(shift):
    rng = np.random.default_rng(0)
    features, training = donors(rng, shift) * np.logspace(-4, 2, 7), held_out.training_sets(ILL, rng)[:3]
    for mine, marks in zip(logistic(features, ILL, training), training, strict=True):
        regression = LogisticRegression(C=1 / PENALTY, class_weight="balanced", tol=1e-10)
        model = make_pipeline(StandardScaler(), regression).fit(features[marks], ILL[marks])
        np.testing.assert_allclose(mine, model.decision_function(features), atol=1e-4)


def test_means_that_barely_vary_beside_their_uncertainty_weigh_little():
    features, everyone = donors(np.random.default_rng(0), 2), np.ones((1, 32), dtype=bool)
    variances = np.where(np.arange(7) == 2, 0, np.full(features.shape, 400))
    informed = logistic(features[:, [2]], ILL, everyone)
    assert np.std(logistic(features, ILL, everyone, variances) - informed) < 0.05
    assert np.std(logistic(features, ILL, everyone) - informed) > 0.2


def test_a_fold_does_not_scale_by_the_variances_of_its_held_out_donors():
    rng = np.random.default_rng(0)
    features, training = donors(rng, 1), held_out.training_sets(ILL, rng)[:1]
    changed = np.where(training.T, 1.0, 100.0)
    np.testing.assert_allclose(
        logistic(features, ILL, training, changed), logistic(features, ILL, training, 1)
    )


def test_constant_and_missing_features_drop_out():
    features, everyone = donors(np.random.default_rng(0), 1), np.ones((1, 32), dtype=bool)
    padded = np.c_[features, np.full(32, 0.1), np.zeros(32), np.full(32, np.nan)]
    np.testing.assert_allclose(logistic(padded, ILL, everyone), logistic(features, ILL, everyone), atol=1e-8)


@CLASSIFIERS
def test_a_fold_learns_nothing_from_its_held_out_donors(classifier):
    rng = np.random.default_rng(0)
    features, training = donors(rng, 1), held_out.training_sets(ILL, rng)[:1]
    kept = training[0]
    changed = np.where(kept[:, None], features, rng.normal(0, 50, features.shape))
    before, after = classifier(features, ILL, training), classifier(changed, ILL ^ ~kept, training)
    np.testing.assert_allclose(before[:, kept], after[:, kept])


@CLASSIFIERS
def test_no_signal_scores_one_half_held_out_but_not_in_sample(classifier):
    rng = np.random.default_rng(1)
    cohorts = [donors(rng) for _ in range(200)]
    auc, low, high = np.array([score(classifier, features, rng).auc for features in cohorts]).T
    assert auc.mean() == pytest.approx(0.5, abs=0.03)
    assert ((low < 0.5) & (high > 0.5)).mean() >= 0.92
    assert np.mean([held_out.in_sample(classifier, features, ILL) for features in cohorts]) > 0.6


@CLASSIFIERS
def test_a_perfect_score_keeps_an_interval(classifier):
    rng = np.random.default_rng(0)
    for value, low, high in score(classifier, donors(rng, 30), rng):
        assert value == high == 1
        assert 0.7 < low < 0.9


def test_every_donor_is_held_out_equally_often_beside_every_group():
    groups = np.repeat([0, 1, 2], [3, 20, 9])
    held = ~held_out.training_sets(groups, np.random.default_rng(0))
    assert (held.sum(axis=0) == held_out.REPEATS).all()
    assert all(set(groups[fold]) == {0, 1, 2} for fold in held)


@pytest.mark.parametrize("right", [0, 5, 12, 16])
def test_proportions_get_wilsons_interval(right):
    expected = stats.binomtest(right, 16).proportion_ci(method="wilson")
    np.testing.assert_allclose(held_out.proportion_interval(right / 16, 16)[1:], expected, atol=1e-7)


def test_confusion_shows_which_groups_are_mistaken():
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1, 2], 30)
    features = rng.normal(size=(90, 3)) + 6 * (codes > 0)[:, None]
    known = held_out.Labelled(features, np.zeros_like(features), codes)
    folds = held_out.training_sets(codes, rng)
    table = held_out.confusion(held_out.group_probabilities(known, folds, known.means), codes, ~folds)
    np.testing.assert_allclose(table[:, 0], [1, 0, 0])
    assert (table[1:].sum(axis=1) < 0.9).all()  # two groups that are alike leave close calls
    assert (table[1:, 1:] > 0).all()
