"""Known posteriors, with the defaults but a fifth of their budget."""

import warnings

import numpy as np
import pytest
from scipy import stats

import hpc_abc
from benchmarks.known_posteriors import PROBLEMS, errors

pytestmark = pytest.mark.filterwarnings("error")
LIMIT = 4  # standard errors of 500 independent draws


def infer(name, **options):
    problem = PROBLEMS[name]
    options = (
        {"batched": True, "quiet": True} | ({} if "method" in options else {"simulations": 10_000}) | options
    )
    return hpc_abc.infer(problem.simulate, problem.prior, problem.observed, **options)


@pytest.mark.parametrize(
    "name", ["gaussian", "two modes", "edge", "counts", "unequal scales", "curved ridge"]
)
def test_means_and_spreads_are_right_within_sampling_error(name):
    samples, exact = infer(name).samples, PROBLEMS[name].exact()
    assert samples.shape == (500, exact.shape[1])
    assert np.abs(errors(samples, exact)).max() < LIMIT
    assert np.abs(errors(samples + 0.4 * exact.std(axis=0), exact)[0]).max() > LIMIT
    assert np.abs(errors(exact.mean(axis=0) + 0.6 * (samples - exact.mean(axis=0)), exact)[1]).max() > LIMIT


@pytest.mark.parametrize("name", ["sample of 200", "autoregression"])
def test_spread_and_correlation_are_seen_in_long_data(name):
    samples, exact = infer(name).samples, PROBLEMS[name].exact()
    assert samples.mean(axis=0) == pytest.approx(exact.mean(axis=0), abs=0.4 * exact.std(axis=0).min())
    assert samples.std(axis=0) == pytest.approx(exact.std(axis=0), rel=0.2)
    blind = infer(
        name, summary=np.mean, method="smc-abc", simulations=50_000
    ).samples  # the mean says nothing of the last parameter
    assert blind[:, -1].std() > 3 * exact[:, -1].std()


def test_each_mode_has_its_weight_and_its_width():
    samples, exact = infer("two modes")["a"], PROBLEMS["two modes"].exact()[:, 0]
    weight = (exact > 0).mean()
    assert abs((samples > 0).mean() - weight) < 3 * np.sqrt(weight * (1 - weight) / 500) < abs(0.5 - weight)
    for side in (-1, 1):
        assert samples[side * samples > 0].std() == pytest.approx(exact[side * exact > 0].std(), rel=0.15)


@pytest.mark.parametrize("method", ["auto", "sabc"])
def test_data_that_say_nothing_give_back_the_prior_with_its_edges(method):
    prior = {"a": stats.uniform(0, 1), "b": stats.expon()}
    options = {"method": method, "batched": True, "simulations": 20_000}
    posterior = hpc_abc.infer(lambda theta, rng: rng.random(len(theta)), prior, 0.5, **options)
    assert stats.kstest(posterior["a"], prior["a"].cdf).statistic < 0.08
    assert stats.kstest(posterior["b"], prior["b"].cdf).statistic < 0.08
    assert stats.kstest(posterior["a"], stats.beta(2, 2).cdf).statistic > 0.08


@pytest.mark.parametrize("method", ["sabc", "sabc-multiple"])
def test_classic_annealing_comes_close(method):
    samples, exact = infer("edge", method=method).samples, PROBLEMS["edge"].exact()
    assert samples.mean() == pytest.approx(exact.mean(), abs=0.3 * exact.std())
    assert samples.std() == pytest.approx(exact.std(), rel=0.25)


def test_a_summary_and_a_distance_of_ones_own():
    def simulate(theta, rng):
        return rng.normal(theta[0], 1, 16)

    prior, observed = {"mean": stats.uniform(-5, 10)}, np.linspace(0, 2, 16)
    exact = np.random.default_rng(0).normal(1, 0.25, (100_000, 1))
    for options in ({"summary": np.mean}, {"distance": lambda x, y: abs(x.sum() - y.sum())}):
        posterior = hpc_abc.infer(simulate, prior, observed.tolist(), simulations=15_000, **options)
        assert np.abs(errors(posterior.samples, exact)).max() < LIMIT


def test_a_discrete_parameter_stays_discrete():
    options = {"batched": True, "simulations": 20_000}
    posterior = hpc_abc.infer(lambda n, rng: rng.normal(n, 0.5), {"n": stats.randint(0, 10)}, 3, **options)
    assert set(posterior["n"]) <= {1, 2, 3, 4, 5}
    assert (posterior["n"] == 3).mean() == pytest.approx(1 / (1 + 2 * np.exp(-2)), abs=0.06)


def test_a_choice_between_two_models_has_its_probability():
    prior = {"model": stats.bernoulli(0.5), "x": stats.norm()}
    options = {"batched": True, "particles": 2_000, "simulations": 200_000}
    posterior = hpc_abc.infer(lambda theta, rng: rng.normal(theta, [0.25, 1]), prior, [0.6, 0], **options)
    assert posterior["model"].mean() == pytest.approx(1 / (1 + np.exp(-1.6)), abs=0.06)


def test_a_small_budget_still_returns_its_particles_with_a_warning():
    for simulations in (60, 100):
        with pytest.warns(hpc_abc.InferenceWarning, match="budget was too small"):
            posterior = infer("gaussian", simulations=simulations)
        assert posterior.samples.shape == (500, 3) and np.isfinite(posterior.samples).all()


def test_data_that_the_model_cannot_reach_are_named():
    with pytest.warns(hpc_abc.InferenceWarning) as caught:
        posterior = hpc_abc.infer(lambda a, rng: a[:, [0, 0]], {"a": stats.norm()}, [0, 1], batched=True)
    assert "no simulation came close" in " ".join(str(warning.message) for warning in caught)
    assert 0 <= posterior["a"].min() <= posterior["a"].max() <= 1


def test_a_simulator_without_noise_is_inverted():
    prior = {"a": stats.uniform(0, 3), "b": stats.uniform(0, 3)}
    with pytest.warns(hpc_abc.InferenceWarning, match="no noise of its own"):
        posterior = hpc_abc.infer(lambda theta, rng: theta.cumprod(axis=1), prior, [2, 3], batched=True)
    assert np.allclose(posterior.samples, [2, 1.5], atol=1e-4)


def test_validation_passes_a_sound_simulator_and_fails_a_wrong_noise_model():
    def simulate(theta, rng):
        return rng.normal(theta, 0.3)

    def other_noise_for_the_data(theta, rng):  # the data sets are simulated one at a time
        return rng.normal(theta, 1.2 if len(theta) == 1 else 0.3)

    options = {"particles": 100, "simulations": 2_000, "batched": 500, "datasets": 60}
    for function, calibrated in ((simulate, True), (other_noise_for_the_data, False)):
        with warnings.catch_warnings(action="ignore", category=hpc_abc.InferenceWarning):
            table = hpc_abc.validate(function, {"a": stats.norm()}, 0, **options).table
        assert table["calibrated"].all() == calibrated


def test_an_output_that_never_moves_towards_the_data_is_named():
    with pytest.warns(hpc_abc.InferenceWarning, match="no simulation came close"):
        hpc_abc.infer(lambda a, rng: 0 * a, {"a": stats.norm()}, 1, simulations=5_000, batched=True)
