"""The network, its training, and the sampler that corrects it, on a posterior that is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import NormalisedPrior
from hpc_abc.samplers.descent import Size
from hpc_abc.samplers.emulation import sampler as sampling
from hpc_abc.samplers.emulation.emulator import fit, interpolation
from hpc_abc.samplers.emulation.likelihood import GRID, CaseEmulator
from hpc_abc.samplers.emulation.network import predict
from hpc_abc.samplers.interface import Plan, Target

PRIOR = NormalisedPrior({"a": stats.norm(), "b": stats.norm()})
OBSERVED, NOISE, SCATTER = np.array([1.0, 0.6]), 0.3, 0.1


def curve(theta):
    """The sign of `a` is lost, so the posterior has two modes."""
    return np.column_stack([theta[:, 0] ** 2, theta[:, 1] + 0.2 * theta[:, 0] ** 2])


def simulate(theta, rng):
    return curve(theta) + SCATTER * rng.standard_normal(theta.shape)


def trained(simulator):
    rng = np.random.default_rng(0)
    position = rng.standard_normal((1_500, 2))
    return fit(position, simulator(position, rng), np.zeros(2, bool), Size(16, 2, 300), rng)


@pytest.fixture(scope="module")
def emulator():
    return trained(simulate)


def sample(network, simulator=simulate, budget=30_000):
    target = Target(PRIOR, OBSERVED, Noise(NOISE), np.ones(2, bool))
    own = CaseEmulator(network, np.empty((0, len(GRID))))
    sampler, rng = sampling.emulation(target, Plan(800, budget, 0, "toy"), own), np.random.default_rng(1)
    state, calls = sampler.start(), 0
    while state.batch is not None:
        calls += len(state.batch.keys)
        state = sampler.advance(state, simulator(state.batch.theta, rng))
    found = sampler.result(state).sample
    assert found.simulations == calls <= budget
    return found


def features(theta):
    return np.column_stack([theta[:, 0] > 0, np.abs(theta[:, 0]), theta[:, 1]])


def error(found, allowed=lambda theta: True):
    """The worst of the means and spreads in posterior sd, and of the log evidence, against a grid."""
    grid = np.stack(np.meshgrid(*[np.linspace(-4, 4, 300)] * 2), axis=-1).reshape(-1, 2)
    likelihood = stats.norm.pdf(OBSERVED, curve(grid), np.hypot(NOISE, SCATTER)).prod(axis=1)
    mass = stats.norm.pdf(grid).prod(axis=1) * likelihood * allowed(grid) * (8 / 299) ** 2
    mean = np.average(features(grid), axis=0, weights=mass)
    sd = np.sqrt(np.average((features(grid) - mean) ** 2, axis=0, weights=mass))
    own = features(found.theta)
    moments = np.abs([(own.mean(axis=0) - mean) / sd, own.std(axis=0) / sd - 1])
    return max(moments.max(), abs(found.log_evidence - np.log(mass.sum())))


def test_it_learns_the_mean_and_the_spread_and_knows_its_error(emulator):
    position = np.random.default_rng(2).uniform(-1.5, 1.5, (200, 2))
    mean, spread = predict(emulator.network, position)
    assert np.sqrt(np.mean((mean - curve(position)) ** 2)) < 0.3 * SCATTER
    assert spread.mean() == pytest.approx(SCATTER, rel=0.25)
    assert emulator.error == pytest.approx(SCATTER, rel=0.35)


def test_constants_failures_and_odd_units_do_not_disturb_training():
    def awkward(theta, rng):
        values = np.column_stack([1e9 + 1e3 * curve(theta), np.full(len(theta), 7.0), 1e-9 * theta[:, 0]])
        values[theta[:, 1] > 1, 0] = np.nan
        values[theta[:, 1] < -2] = np.inf
        return values

    assert (trained(awkward).error < [100, 100, 1e-9, 1e-11]).all()


def test_jax_gives_the_same_values_and_their_gradient(emulator):
    jax = pytest.importorskip("jax")
    position = np.array([0.8, -0.3])
    expected = predict(emulator.network, position)
    np.testing.assert_allclose(predict(emulator.network, position, jax.numpy), expected, rtol=1e-3)
    slopes = jax.jacobian(lambda z: predict(emulator.network, z, jax.numpy)[0])(position)
    np.testing.assert_allclose(slopes, [[1.6, 0], [0.32, 1]], atol=0.15)


@given(st.lists(st.floats(1, 300), min_size=1, max_size=5))
def test_interpolation_is_exact_for_a_power_law(places):
    knots, places = np.array([0, 1, 5, 20, 300.0]), np.array([0, *places])
    logs = lambda times: np.where(times > 0, 2 + 0.5 * np.log(np.maximum(times, 1)), -9)  # noqa: E731
    np.testing.assert_allclose(logs(knots) @ interpolation(knots, places), logs(places))


def test_a_good_emulator_needs_about_one_simulation_a_draw(emulator):
    found = sample(emulator.network)
    assert (found.route, found.stop) == ("emulator", "converged")
    assert found.simulations < 1_000 and error(found) < 0.15


def test_a_biased_emulator_is_corrected_at_a_higher_cost(emulator):
    biased = emulator.network.rescaled(np.array([0.0, 0.2]), np.ones(2))
    found = sample(biased)
    assert found.route == "emulator"
    assert found.simulations > 1.1 * sample(emulator.network).simulations and error(found) < 0.15
    # The control: a simulator that shares the bias corrects nothing.
    assert error(sample(biased, lambda theta, rng: simulate(theta, rng) + np.array([0, 0.2]))) > 0.5


def test_an_emulator_that_hides_a_mode_is_found_out(monkeypatch):
    hiding = trained(lambda theta, rng: simulate(theta, rng) + 4.0 * (theta[:, :1] < -0.2)).network
    found = sample(hiding)
    assert found.route == "emulator, then simulator" and error(found) < 0.2
    # The control: the weights alone see nothing wrong.
    monkeypatch.setattr(sampling, "MOST_GROSS", (1, 1))
    found = sample(hiding)
    assert found.route == "emulator" and error(found) > 0.5


def test_failed_simulations_have_no_weight(emulator):
    found = sample(emulator.network, lambda x, rng: np.where(x[:, 1:] > 0.5, np.nan, simulate(x, rng)))
    assert found.failures.total > 100 and (found.failures.theta[:, 1] > 0.5).all()
    assert error(found, lambda theta: theta[:, 1] <= 0.5) < 0.15


@pytest.mark.parametrize("shift", [0, 5])
def test_a_budget_that_is_too_small_is_kept_and_reported(emulator, shift):
    found = sample(emulator.network.rescaled(np.array([0.0, shift]), np.ones(2)), budget=500)
    assert found.stop == "unfinished" and np.isnan(found.log_evidence)
