"""A user's distance is corrected for its tolerance, or else the result says that it could not be."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hpc_abc
from benchmarks.distances import PROBLEMS, errors, euclidean, is_right, sample_of
from hpc_abc.samplers.interface import Measure
from hpc_abc.samplers.smc_abc import landmarks


@settings(max_examples=10)
@given(st.integers(1, 6), st.sampled_from([1, 2]), st.integers(0, 100))
def test_coordinates_are_linear_in_what_a_euclidean_distance_sees(seen, power, seed):
    rng = np.random.default_rng(seed)
    values, data = rng.normal(size=(600, 8)), rng.normal(size=8)
    measure = Measure(data, lambda x, y: euclidean(x[:, :seen], y[:seen])[:, None] ** power)
    values = values[np.argsort(measure.distance_fn(values, data)[:, 0])]
    found = landmarks.coordinates(measure, values, values[:, :seen] + rng.normal(0, 0.1, (600, seen)))
    differences = (values - data)[: len(found), :seen]
    np.testing.assert_allclose(differences @ np.linalg.lstsq(differences, found)[0], found, atol=1e-6)
    assert found.shape[1] == seen


@pytest.mark.parametrize("name", ["7, squared", "6, one for each", "3 from 20 values", "4 counts"])
def test_the_tolerance_is_taken_out(name):
    sample = sample_of(PROBLEMS[name], 50_000, 0)
    assert sample.converged
    assert is_right(*errors(sample.theta, PROBLEMS[name].moments()))


def test_through_infer_with_a_gap_and_an_output_that_the_distance_ignores():
    simulate, prior, observed, distance, moments = PROBLEMS["4, one output ignored"]

    def longer(theta, rng):
        return np.c_[simulate(theta, rng), theta[:, 0]]

    def infer(distance):
        with pytest.warns(hpc_abc.InferenceWarning, match="does not fit|budget|tolerance"):
            data = np.append(observed + np.eye(5)[4], np.nan)
            return hpc_abc.infer(longer, prior, data, 500, 6_000, distance=distance, batched=True)

    def only_for_the_data(x, y):
        assert y[0] == observed[0]
        return distance(x, y)

    corrected, uncorrected = infer(distance), infer(only_for_the_data)
    assert corrected.record.converged
    assert is_right(*errors(corrected.samples, moments()))
    assert errors(uncorrected.samples, moments())[1] > 1.2
    assert any("could not be corrected" in warning for warning in uncorrected.warnings)
