import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hpc_abc.problem.priors import NormalisedPrior
from hpc_abc.running.users.priors import make_prior
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc import adjustment, proposals
from hpc_abc.samplers.smc_abc.metric import learn_metric

quick = settings(derandomize=True, max_examples=25, deadline=None)


def on_a_line(means, deviations, weights):
    return Mixture(np.array(weights), np.array(means)[:, None], np.array(deviations)[:, None, None])


@quick
@given(st.floats(0.05, 1), st.floats(0.02, 0.3), st.floats(0.1, 0.9))
def test_flattening_raises_the_likelihood_to_a_power(power, deviation, weight):
    posterior, grid = (
        on_a_line([-3.0, 5.0], [deviation, 0.05], [weight, 1 - weight]),
        np.array([[-3], [-2.99], [5]]),
    )
    expected = power * posterior.log_density(grid) + (1 - power) * stats.norm.logpdf(grid[:, 0])
    assert np.ptp(proposals.flatten(posterior, power).log_density(grid) - expected) < 1e-3


def test_a_ridge_is_one_mode_and_an_island_another():
    labels, outline = proposals.modes(on_a_line([0, 9, 1, 2.0], [0.3] * 4, [0.25] * 4))
    assert labels.tolist() == [0, 1, 0, 0]
    assert np.allclose(outline.weights, [0.75, 0.25])
    assert np.allclose(outline.factors.ravel() ** 2, [0.09 + 2 / 3, 0.09])


def test_copies_do_not_pass_for_modes():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((300, 2))
    assert len(proposals.fit_population(np.vstack([points, *[points[:1]] * 200]), 8, rng).weights) == 1
    assert len(proposals.fit_population(np.vstack([points, points + 9]), 8, rng).weights) == 2


def test_real_slopes_are_kept_and_chance_ones_are_shrunk():
    rng = np.random.default_rng(1)
    x, noise = rng.standard_normal((300, 20)), rng.standard_normal((300, 2))
    y = noise + np.column_stack([5 * x[:, 0], np.zeros(300)])
    found, plain = adjustment.slopes(x, y, np.zeros(300)), np.linalg.lstsq(x, y)[0]
    assert abs(found[0, 0] - 5) < 0.2
    assert np.linalg.norm(found[:, 1]) < 0.5 * np.linalg.norm(plain[:, 1])


def test_drift_shows_when_the_tolerance_matters():
    position = np.random.default_rng(2).standard_normal((2_000, 3))
    widening = position * np.linspace(1, 2.5, 2_000)[:, None]
    steady, drifting = (
        adjustment.drift(adjustment.Selection(x, np.zeros(2_000), 1, 0)) for x in (position, widening)
    )
    assert steady == 0 and drifting > 0.2


@quick
@given(st.lists(st.floats(-100, 100), min_size=4, max_size=4))
def test_the_learned_distance_ignores_units(exponents):
    rng, units = np.random.default_rng(3), 10.0 ** np.array(exponents)
    position = rng.standard_normal((600, 2))
    outputs = np.hstack([position, position**2]) + 0.3 * rng.standard_normal((600, 4))
    plain, scaled = (learn_metric(position, x, x[0]).compare(x, x[0])[0] for x in (outputs, outputs * units))
    assert np.allclose(plain, scaled, atol=1e-6)


def test_the_learned_distance_finds_the_one_output_that_informs():
    rng = np.random.default_rng(4)
    position, outputs = rng.standard_normal((4_000, 1)), rng.standard_normal((4_000, 30))
    outputs[:, 7], outputs[:, 8] = position[:, 0] + 0.1 * outputs[:, 7], 5  # one of the others is constant
    learned = learn_metric(position, outputs, outputs[0]).compare(outputs, outputs[0])[0]
    euclidean = np.linalg.norm(outputs - outputs[0], axis=1)
    assert position[np.argsort(learned)[:100]].std() < 0.2 < 0.5 < position[np.argsort(euclidean)[:100]].std()


def test_data_off_the_simulations_are_noticed():
    position = np.random.default_rng(5).standard_normal((1_000, 1))
    outputs = np.hstack([position, 2 * position])
    assert learn_metric(position, outputs, np.array([0.5, 1.0])).reached
    assert not learn_metric(position, outputs, np.array([0.5, 0.0])).reached


def test_direct_maps_agree_with_scipys_quantiles():
    marginals = {
        "u": stats.uniform(-2, 5),
        "n": stats.norm(3, 0.1),
        "g": stats.gamma(2),
        "i": stats.randint(0, 9),
    }
    position = np.random.default_rng(6).normal(0, 1.5, (200, 4))
    assert np.allclose(
        make_prior(marginals, None, {}).theta(position), NormalisedPrior(marginals).theta(position)
    )
