import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpc_abc.analysis.measurements import resampled
from hpc_abc.analysis.novelty import novelty


def test_few_ordinary_cases_are_unlike_and_all_far_ones():
    cases, blur = np.random.default_rng(0).normal(size=(49, 2000)), np.zeros(2000)
    known, new = cases[1:], cases[0]
    found = novelty(known, new, blur)
    assert found.unlike.mean() < 0.01 < ((new < found.low) | (new > found.high)).mean()
    assert novelty(known, np.resize([-7, 7], 2000), blur).unlike.all()


def test_a_stray_known_case_does_not_open_the_range():
    known = np.append(np.linspace(-1, 1, 20), -100)[:, None]
    unlike = [novelty(known, np.array([x]), np.zeros(1)).unlike[0] for x in (-50, 3, 1.2)]
    assert unlike == [True, True, False]


def test_a_difference_within_the_noise_is_no_novelty_nor_is_a_feature_that_most_lack():
    known = np.array([[1, 1, np.nan], [1, 1, np.nan], [1, 1, 1]])
    assert list(novelty(known, np.array([1.05, 1.2, 9]), np.full(3, 0.1)).unlike) == [False, True, False]


@given(st.floats(-10, 10), st.floats(0.01, 100), st.floats(-1000, 1000))
def test_units_do_not_matter(x, scale, shift):
    known, new = np.random.default_rng(0).normal(size=(20, 1)), np.array([x])
    moved = novelty(known * scale + shift, new * scale + shift, np.array([0.1 * scale]))
    assert moved.distance == pytest.approx(novelty(known, new, np.array([0.1])).distance, abs=1e-6)


def test_a_series_is_read_between_its_times_and_never_beyond():
    values = np.array([[0, np.nan], [np.nan, 5], [4, np.nan]])
    found = resampled(np.array([0.0, 9, 99]), values, np.array([0.0, 9, 100]))
    np.testing.assert_allclose(found, [[0, np.nan], [2, 5], [np.nan, np.nan]])
