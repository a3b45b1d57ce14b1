import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon
from support.populations import crn_table

from hpc_abc.models import atrial
from hpc_abc.populations.comparisons import rank_biserial, rank_correlations, rho, within_ranges
from hpc_abc.populations.divergence import bin_masses, distance_matrix
from hpc_abc.populations.subpopulation import choose_members


def test_exact_values():
    values = crn_table()[list(atrial.BIOMARKERS)].to_numpy()
    data, points = values[:16], values[16:24]
    matrix, far = distance_matrix(points, data), distance_matrix(points + 1e5, data)
    diagonal = [0.1976, 0.1918, 0.3408, 0.2552, 0.3622, 0.0705, 0.2500]
    np.testing.assert_allclose(np.diag(matrix), diagonal, atol=5e-5)
    np.testing.assert_allclose([rho(matrix), rho(matrix[:6, :6])], [2.66589, 2.22117], atol=5e-6)
    assert rho(far) == pytest.approx(5.8276, abs=5e-5)
    assert rho(far[:6, :6]) == pytest.approx(5.00, abs=0.006)


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 30), st.floats(0.1, 20))
def test_distances_match_the_slow_definition(seed, d, count, spread):
    rng = np.random.default_rng(seed)
    data, points = rng.normal(size=(20, d)), rng.normal(0, spread, (count, d))
    masses, matrix = [bin_masses(x, data) for x in (points, data)], distance_matrix(points, data)
    for k, j in itertools.product(range(d), repeat=2):
        tables = [m[:, k].sum(axis=0) if k == j else (m[:, k].T @ m[:, j]).ravel() for m in masses]
        assert matrix[k, j] == pytest.approx(jensenshannon(*tables), abs=1e-5)


def test_each_table_is_over_the_rows_that_have_its_biomarkers():
    rng = np.random.default_rng(0)
    data, points = rng.normal(size=(60, 3)), rng.normal(0.5, 1, (40, 3))
    data[:30, 0] = data[30:, 2] = np.nan  # the first and the last are never seen together
    matrix = distance_matrix(points, data)
    assert matrix[0, 0] == pytest.approx(distance_matrix(points[:, :1], data[30:, :1])[0, 0], abs=1e-6)
    assert matrix[0, 2] == 0 and matrix[0, 1] > matrix[0, 0] > 0.1


def test_no_points_have_no_divergence():
    assert np.isnan(rho(distance_matrix(np.empty((0, 2)), np.eye(2))))


def test_annealing_finds_the_points_that_came_from_the_data():
    rng = np.random.default_rng(0)
    data, points = rng.normal(size=(300, 3)), rng.normal(size=(400, 3))
    points[200:] += 2.5
    chosen = choose_members(points, data, 20, rng)
    assert chosen[200:].sum() < 0.05 * chosen.sum()
    assert rho(distance_matrix(points[chosen], data)) < rho(distance_matrix(points[:200], data))
    assert rho(distance_matrix(points[rng.permutation(chosen)], data)) > 1  # any subset of that size


@pytest.mark.parametrize(("fewest", "expected"), [(60, 60), (500, 100)])
def test_annealing_keeps_enough_members(fewest, expected):
    rng = np.random.default_rng(0)
    points = np.linspace(0, 30, 100)[:, None]
    assert choose_members(points, rng.normal(size=(50, 1)), fewest, rng).sum() == expected


def test_ranges_include_their_ends_and_no_rejected_model():
    outputs = np.array([[0, 1], [0.5, 1.1], [np.nan, np.nan]])
    assert within_ranges(outputs, np.eye(2)).tolist() == [True, False, False]


def test_effect_sizes_have_the_sign_of_the_change():
    first, second = np.random.default_rng(0).normal(size=(2, 300, 3))
    found = rank_biserial(first, second + np.array([-1, 0, 100]))
    np.testing.assert_allclose(found, [2 * stats.norm.cdf(-(0.5**0.5)) - 1, 0, 1], atol=0.1)


def test_rank_correlations_skip_rejected_members():
    theta = np.random.default_rng(0).normal(size=(50, 2))
    response = np.r_[np.nan, -np.exp(theta[1:, 0])]
    expected = [-1, stats.spearmanr(theta[1:, 1], response[1:]).statistic]
    np.testing.assert_allclose(rank_correlations(theta, response), expected)
