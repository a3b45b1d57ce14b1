import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hpc_abc.populations import shifts as cohort_shifts
from hpc_abc.populations.shifts import Inverse, explanations, shifts
from hpc_abc.populations.spread import is_wild


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    monkeypatch.setattr(cohort_shifts, "STEPS_PER_PARAMETER", 150)


def model(theta):
    """The first two parameters are measured, the next two only as a sum, and the last not at all."""
    a, b, strong, weak, _ = theta.T
    return np.column_stack([np.exp(a), a + b, 2 * strong + weak])


@pytest.fixture(scope="module")
def inverse():
    """As in a calibration, the particles fill the box wherever their outputs are like the recordings."""
    rng = np.random.default_rng(0)
    theta = rng.random((40_000, 5))
    density = stats.norm.pdf(model(theta), model(np.full((1, 5), 0.5)), [0.2, 0.2, 0.3]).prod(axis=1)
    theta = theta[rng.random(len(theta)) < density / density.max()]
    return Inverse.fit(theta, model(theta))


def compare(inverse, seed, change=0.0, rows=100, lacking=0.0):
    rng = np.random.default_rng(seed)
    first, second = (model(rng.normal(0.5 + np.asarray(shift), 0.08, (rows, 5))) for shift in (0, change))
    second[rng.random(second.shape) < lacking] = np.nan
    return shifts(inverse, first, second, rng)


@pytest.mark.parametrize(("rows", "lacking"), [(10, 0), (100, 0.5)])
def test_two_samples_of_one_cohort_seldom_differ(inverse, rows, lacking):
    found = [compare(inverse, seed, rows=rows, lacking=lacking) for seed in range(20)]
    assert sum(each.significant.any() for each in found) <= 2
    assert stats.kstest([each.p[0] for each in found], "uniform").pvalue > 0.01


def test_a_measured_parameter_is_found_with_its_size(inverse):
    found = compare(inverse, 0, [0, -0.2, 0, 0, 0], lacking=0.3)
    assert found.significant.tolist() == [False, True, False, False, False]
    assert -0.3 < found.low[1] < -0.2 < found.high[1] < -0.1


@pytest.mark.parametrize("changed", [2, 3])
def test_neither_of_two_parameters_with_one_effect_is_claimed(inverse, changed):
    found = compare(inverse, 0, 0.2 * np.eye(5)[changed])
    assert found.differ and not found.significant.any()
    assert found.low[changed] < 0.2 < found.high[changed]


def test_a_change_that_no_biomarker_shows_is_not_ruled_out(inverse):
    found = compare(inverse, 0, [0, 0, 0, 0, 0.3])
    assert found.high[4] > 0.3 and found.high[0] < 0.06 and not found.significant.any()


def test_a_change_that_few_recordings_cannot_prove_is_still_in_the_interval(inverse):
    found = [compare(inverse, seed, [0.13, 0, 0, 0, 0], rows=10) for seed in range(20)]
    assert sum(each.significant[0] for each in found) < 15
    assert sum(each.low[0] < 0.13 < each.high[0] for each in found) >= 18
    assert sum(each.high[0] < 0.4 for each in found) >= 18


def test_parameters_with_one_effect_are_marked(inverse):
    assert np.argwhere(inverse.confounded()).tolist() == [[2, 3], [3, 2]]
    a, b, strong, weak, idle = np.diag(inverse.resolution)
    np.testing.assert_allclose([a, b, strong + weak, idle], [1, 1, 1, 0], atol=0.06)


def test_the_uncertainty_falls_with_the_recordings(inverse):
    few, many = (compare(inverse, 1, [0.04, 0, 0, 0, 0], rows) for rows in (12, 1200))
    assert many.significant[0] and not few.significant[0]


def test_the_chance_of_a_change_is_the_exact_one(monkeypatch):
    monkeypatch.setattr(cohort_shifts, "STEPS_PER_PARAMETER", 5000)
    changed = stats.norm.pdf(2, 0, np.hypot(1, 20 * cohort_shifts.SIZES)).mean()
    draws = explanations(np.array([[20.0]]), np.array([2.0]), np.random.default_rng(0))
    assert (draws != 0).mean() == pytest.approx(changed / (changed + stats.norm.pdf(2)), abs=0.03)


@given(st.integers(0, 999), st.integers(30, 400), st.floats(20, 1e6), st.sampled_from([-1, 1]))
def test_a_far_value_is_wild_and_no_other(seed, rows, distance, side):
    data = np.random.default_rng(seed).random((rows, 2))
    data[3, 0], data[5, 1] = side * distance, np.nan
    assert np.argwhere(is_wild(data)).tolist() == [[3, 0]]
