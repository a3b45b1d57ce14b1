import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hpc_abc.analysis.fit import assess_fit, check_fit, shared_error
from hpc_abc.analysis.information import edge_mass, monte_carlo_error, spread_ratio
from hpc_abc.problem.noise import Noise


def assess(errors, rng):
    return assess_fit(np.tile(errors, (500, 1)), rng.standard_t(4, (500, len(errors))), 4)


def test_heavy_tailed_noise_alone_is_seldom_flagged():
    rng = np.random.default_rng(0)
    fits = [assess(rng.standard_t(4, 12), rng) for _ in range(600)]
    assert np.mean([fit.misfit or fit.wild is not None for fit in fits]) < 0.05
    assert np.mean([fit.p for fit in fits]) == pytest.approx(0.5, abs=0.04)


def test_many_moderate_errors_are_a_misfit():
    fit = assess(np.tile([3.0, -3], 6), np.random.default_rng(0))
    assert fit.misfit
    assert fit.wild is None


def test_one_wild_value_is_named_and_the_model_cleared():
    rng = np.random.default_rng(0)
    fit = assess(np.r_[rng.normal(size=5), -23, rng.normal(size=6)], rng)
    assert (fit.wild, fit.misfit) == (5, False)


def test_several_wild_values_blame_the_model():
    fit = assess(np.r_[14, -12, 11, np.ones(7)], np.random.default_rng(0))
    assert (fit.wild, fit.misfit) == (None, True)


OUTPUTS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "rare counts": lambda rng, shape: rng.poisson(0.05, shape).astype(float),
    "two modes": lambda rng, shape: rng.normal(size=shape) + rng.choice([-20, 20], (shape[0], 1)),
    "constant": lambda rng, shape: np.ones(shape),
}


@pytest.mark.parametrize("shape", [(20, 6), (100, 1), (50, 80)])
@pytest.mark.parametrize("kind", OUTPUTS)
def test_a_replicate_is_seldom_doubted_and_distant_data_are(kind, shape):
    rng = np.random.default_rng(0)
    pools = [OUTPUTS[kind](rng, shape) for _ in range(150)]
    assert np.mean([check_fit(pool[0], pool[1:]).doubtful for pool in pools]) <= 0.05
    assert all(check_fit(pool[0] + 1e6, pool[1:]).doubtful for pool in pools[:10])


def test_data_between_two_modes_are_a_misfit():
    assert check_fit(np.zeros(1), OUTPUTS["two modes"](np.random.default_rng(0), (200, 1))).misfit


def test_a_wrong_shape_shows_through_noise_that_was_inferred_to_cover_it():
    rng, wave = np.random.default_rng(0), np.sin(np.linspace(0, 9, 40))
    noise = Noise(wave.std() * rng.lognormal(0, 0.1, (200, 1)))
    assert check_fit(wave, np.zeros((200, 40)), noise, rng).misfit
    assert not check_fit(rng.permutation(wave), np.zeros((200, 40)), noise, rng).doubtful


@pytest.mark.parametrize("test", ["rank", "matched", "whitened"])
def test_each_draw_has_its_own_noise_and_a_wild_value_is_found_past_gaps_and_failures(test):
    rng, simulated = np.random.default_rng(0), np.zeros((200, 3, 4))
    observed = rng.normal(0, 0.1, (3, 4))
    observed[0, 1] = simulated[:, 0, 1] = simulated[:5] = np.nan
    noise = Noise(rng.uniform(0.08, 0.12, (200, 1, 1)))
    assert not check_fit(observed, simulated, noise, rng, test=test).doubtful
    observed[2, 1] = 9
    assert check_fit(observed, simulated, noise, rng, test=test)[1:] == (False, 9)


def test_a_rounded_constant_is_no_misfit_and_a_large_offset_hides_none():
    assert not check_fit(np.array([0.3333333]), np.full((50, 1), 1 / 3)).doubtful
    assert check_fit(np.full(3, 1e9 + 10), np.random.default_rng(0).normal(1e9, 1, (50, 3))).doubtful


def test_thousands_of_outputs():
    rng = np.random.default_rng(0)
    observed, simulated = rng.normal(size=5_000), rng.normal(size=(50, 5_000))
    assert not check_fit(observed, simulated).doubtful
    assert check_fit(1.3 * observed, simulated).misfit


@pytest.mark.filterwarnings("error")
@given(
    st.integers(1, 20).flatmap(
        lambda n: arrays(float, (12, n), elements=st.floats(allow_infinity=False, allow_nan=False))
    )
)
def test_any_finite_numbers_get_a_p_value(pool):
    assert 1 / 12 <= check_fit(pool[0], pool[1:]).p <= 1


def test_a_shared_errors_p_value_is_uniform_under_noise_alone():
    errors = np.random.default_rng(0).standard_t(4, (500, 15))
    assert np.mean([shared_error(row, 4, 1)[0] < 0.2 for row in errors]) == pytest.approx(0.2, abs=0.05)
    assert all(shared_error(row + 2.5, 4, 1)[1] for row in errors[:20])


def test_information_and_edges():
    prior = np.linspace(0, 1, 1001)
    quantiles = np.c_[prior, prior / 10, 1 - prior / 25]
    np.testing.assert_allclose(spread_ratio(quantiles), [1, 0.1, 0.04], rtol=0.01)
    np.testing.assert_allclose(edge_mass(quantiles), [[0.05, 0.5, 0], [0.05, 0, 1]], atol=0.002)


def test_copies_do_not_lower_the_monte_carlo_error():
    samples, each = np.random.default_rng(0).normal(size=(50, 2)), np.arange(50)
    np.testing.assert_allclose(monte_carlo_error(samples, each), 1 / 7)
    np.testing.assert_allclose(monte_carlo_error(samples.repeat(10, axis=0), each.repeat(10)), 1 / 7)
    assert np.isnan(monte_carlo_error(samples, 0 * each)).all()
