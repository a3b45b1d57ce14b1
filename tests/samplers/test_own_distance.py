"""A user's distance is corrected for its tolerance, or else the result says that it could not be."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hpc_abc
from benchmarks.distances import (
    PROBLEMS,
    errors,
    euclidean,
    gaussian,
    is_right,
    norm,
    of_moments,
    of_sums,
    sample_of,
)
from hpc_abc.problem.sample import Bank
from hpc_abc.running.users.priors import make_prior
from hpc_abc.samplers.distance import landmarks, plain
from hpc_abc.samplers.distance.sampler import OwnDistance
from hpc_abc.samplers.interface import Measure, Plan, Target


def measure_of(distance, data):
    return Measure(data, lambda x, y: distance(x, y).reshape(len(x), -1), np.ones(len(data), bool))


@settings(max_examples=10)
@given(st.integers(1, 6), st.sampled_from([1, 2]), st.integers(0, 100))
def test_coordinates_are_linear_in_what_a_euclidean_distance_sees(seen, power, seed):
    rng = np.random.default_rng(seed)
    values, data = rng.normal(size=(600, 8)), rng.normal(size=8)
    measure = measure_of(lambda x, y: of_sums(x[:, :seen], y[:seen]) ** power, data)
    values = values[np.argsort(measure.distance_fn(values, data)[:, 0])]
    chart = landmarks.chart(measure, values, values[:, :seen] + rng.normal(0, 0.1, (600, seen)), 1)
    found, differences = chart.coordinates(measure, values), (values - data)[:, :seen]
    np.testing.assert_allclose(differences @ np.linalg.lstsq(differences, found)[0], found, atol=1e-6)
    assert chart.is_exact and found.shape[1] == seen


@pytest.mark.parametrize(
    ("distance", "seen"),
    [
        (euclidean, [0, 1, 2, 3]),
        (lambda x, y: norm(np.inf, x[:, 1:], y[1:]), [1, 2, 3]),
        (lambda x, y: np.abs(np.exp(x) - np.exp(y))[:, ::2], [0, 2]),
        (of_moments, None),
        (lambda x, y: euclidean(np.sort(x), np.sort(y)), None),
        (lambda x, y: euclidean(np.abs(x), np.abs(y)), None),
        (lambda x, y: euclidean(np.round(x), np.round(y)), None),
        (lambda x, y: np.maximum(euclidean(x, y) - 0.5, 0), None),
        (lambda x, y: np.full(len(x), np.nan), None),
    ],
)
@settings(max_examples=3)
@given(seed=st.integers(0, 100))
def test_only_a_distance_that_needs_equal_values_gives_way_to_them(distance, seen, seed):
    rng = np.random.default_rng(seed)
    found = plain.seen_values(measure_of(distance, rng.normal(size=4)), rng.normal(size=(300, 4)), rng)
    assert (found if found is None else np.flatnonzero(found).tolist()) == seen


@pytest.mark.parametrize("name", ["6, one for each", "6, closed", "7, squared sums", "6, sums in two"])
def test_the_tolerance_is_taken_out(name):
    sample = sample_of(PROBLEMS[name], 10_000, 0)
    assert sample.converged and sample.mean_error < 0.15
    assert is_right(*errors(sample.theta, PROBLEMS[name].moments()))


def test_a_feature_on_a_far_smaller_scale_is_seen():
    problem = gaussian(2, lambda x, y: euclidean(*(v @ [[3_000, 1], [3_000, -1]] for v in (x, y))))
    sample = sample_of(problem, 4_000, 0)
    assert sample.converged and is_right(*errors(sample.theta, problem.moments()))


@pytest.mark.parametrize(("spread", "is_blind"), [(0.2, False), (1.0, True)])
def test_draws_far_wider_than_the_nearest_simulations_have_missed_something(spread, is_blind):
    rng, problem = np.random.default_rng(0), PROBLEMS["1, absolute"]
    target = Target(make_prior(problem.prior, None, {}), np.zeros(1), None, np.ones(1, bool), True)
    position = rng.normal(size=(2_000, 1))
    bank = Bank(position, np.abs(rng.normal(position, 0.2)))
    sampler = OwnDistance(target, Plan(500, 2_000, 0, ""))
    assert sampler._is_blind(bank, rng.normal(0, spread, (500, 1))) == is_blind


def test_a_distance_that_is_zero_over_a_region_keeps_that_tolerance():
    wide = PROBLEMS["1, absolute"]._replace(distance=lambda x, y: np.maximum(euclidean(x, y) - 0.6, 0))
    assert errors(sample_of(wide, 5_000, 0).theta, wide.moments())[1] > 1.3


def test_through_infer_with_a_gap_and_an_output_that_the_distance_ignores():
    simulate, prior, observed, distance, moments = PROBLEMS["4, one output ignored"]

    def longer(theta, rng):
        return np.c_[simulate(theta, rng), theta[:, 0]]

    def infer(distance):
        with pytest.warns(hpc_abc.InferenceWarning, match="does not fit|budget|tolerance"):
            data = np.append(observed + np.eye(5)[4], np.nan)
            return hpc_abc.infer(longer, prior, data, 500, 6_000, distance=distance, batched=True)

    def mixing(x, y):
        return of_sums(x[:4], y[:4])

    def only_for_the_data(x, y):
        assert y[0] == observed[0]
        return mixing(x, y)

    for corrected in map(infer, (distance, mixing)):
        assert corrected.record.converged
        assert is_right(*errors(corrected.samples, moments()))
    uncorrected = infer(only_for_the_data)
    assert errors(uncorrected.samples, moments())[1] > 1.2
    assert any("could not be corrected" in warning for warning in uncorrected.warnings)
