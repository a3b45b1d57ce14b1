import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.studies import unfitted

from hpc_abc.analysis.copies import copies, rounding_steps
from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.models.platelet.donors import Donor, Donors

TIMES = np.array([20.0, 60, 120, 300])
PLATEAU = np.array([1500, 27, 150e3, np.nan])  # the likeliest to tie: nothing changes over time
ROUNDINGS = {
    "none": lambda x: x,
    "whole": np.round,
    "coarse": lambda x: np.round(x / [500, 10, 5e4, 1]) * [500, 10, 5e4, 1],
    "two digits": np.vectorize(lambda x: float(f"{x:.2g}")),
    "converted": lambda x: np.round(np.round(x / [100, 3, 1e4, 1]) * [100, 3, 1e4, 1] / 0.917, 2),
    "zeros": lambda x: np.round(x) * (x[..., :1, :1] > 1500),
    "detection limit": lambda x: np.maximum(np.round(x), [1487, 26.3, 151_300, 0]),
}


def measured(donors, seed, noise=1.0):
    rng = np.random.default_rng(seed)
    errors = noise * np.array([0.1, 0.09, 0.05, 0]) * rng.standard_t(4, (donors, len(TIMES), 4))
    return PLATEAU * np.exp(rng.normal(0, 0.2, (donors, 1, 4)) + errors)


def found(values):
    donors = (Donor(f"D{i}", "", TIMES, own, 172_200.0, 4808.0) for i, own in enumerate(values))
    return copies(unfitted(Donors(tuple(donors))))


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounding_and_zeros_raise_no_alarm(rounding):
    cohorts = [measured(n, seed, noise) for n in (6, 48) for noise in (0.4, 1) for seed in range(5)]
    assert [alarm for values in cohorts for alarm in found(ROUNDINGS[rounding](values))] == []


@pytest.mark.parametrize(("donors", "copied"), [(4, [0, 1, 2, 3]), (48, [3, 11, 19, 30, 31, 47])])
def test_a_copied_column_is_found_in_all_donors_or_a_scattered_few(donors, copied):
    values = np.round(measured(donors, 0) * np.array([1, 1.3, 1.6, 2])[:, None])
    values[copied, 3, 0] = values[copied, 0, 0]
    (alarm,) = found(values)
    assert alarm.startswith("clusters at 300 s equals clusters at 20 s in")
    assert alarm.count("D") == len(copied)


@pytest.mark.parametrize(
    ("target", "source", "expected"),
    [
        (np.s_[5], np.s_[2], "D2 and D5 have the same measurements"),
        (np.s_[5, :, 0], np.s_[2, :, 0], "D2 and D5 have the same clusters at every time"),
        (np.s_[5, 1], np.s_[2, 3], "D2 at 300 s and D5 at 60 s have the same row"),
        (np.s_[5, 1], np.s_[5, 0], "D5 at 20 s and D5 at 60 s have the same row"),
    ],
)
def test_copied_rows_are_named_once(target, source, expected):
    values = np.round(measured(48, 0))
    values[target] = values[source]
    assert found(values) == [expected]


@given(st.lists(st.integers(1, 9999), min_size=1, max_size=6), st.sampled_from([0.01, 0.5, 1, 20, 1000]))
def test_the_rounding_is_never_taken_for_finer_than_it_was(counts, step):
    assert (rounding_steps(np.array(counts) * step) >= step * (1 - 1e-9)).all()


def test_each_series_has_its_own_rounding_whatever_its_size():
    series = np.array([[1.5, 20, 0], [120, 3400, np.nan], [1e-200, 1e200, 3], [0, 0, 0]])
    expected = [[0.5, 1, np.nan], [40, 100, np.nan], [1e-200, 1e200, 1], [np.nan] * 3]
    np.testing.assert_allclose(rounding_steps(series), expected)


def test_the_one_copy_in_the_real_cohort(reference):
    assert copies(unfitted(read_cohort(reference / "data/cohort48.csv"))) == [
        "size at 120 s equals size at 20 s in V1, V2, V3, V4, V5, V6, V7, V8 and V9"
    ]
