"""Known posteriors and evidences with `noise=` and the defaults. benchmarks/known_noise.py has more seeds."""

import warnings

import numpy as np
import pytest
from scipy import stats

import hpc_abc
from benchmarks.known_noise import MEAN_ERROR, PROBLEMS, SPREAD_ERROR, Known, gridded, scattered

pytestmark = pytest.mark.filterwarnings("error")


def problem(name):
    return PROBLEMS[name](np.random.default_rng(1))


def is_right(known, samples):
    mean, spread = known.errors(samples)
    return mean < MEAN_ERROR and spread < SPREAD_ERROR


def check(known, posterior):
    """The controls are off by 1.5 times the tolerances, in one parameter."""
    samples = posterior.samples
    assert is_right(known, samples)
    first = np.eye(samples.shape[1])[0]
    assert not is_right(known, samples + 1.5 * MEAN_ERROR * known.sd * first)
    assert not is_right(known, samples - 1.5 * SPREAD_ERROR * (samples - known.mean) * first)
    error = posterior.record.log_evidence_error
    assert abs(posterior.record.log_evidence - known.log_evidence) < 4 * error < 0.6


@pytest.mark.parametrize(
    "name",
    [
        "two modes",
        "heavy tails",
        "sample of 20",
        "7 narrow, 10 useless outputs",
        "funnel",
        "small mode",
        "scatter 0.3",
    ],
)
def test_the_posterior_and_its_evidence(name):
    known = problem(name)
    check(known, known.infer())


@pytest.mark.parametrize("particles", [50, 100, 5_000])
def test_a_small_budget_is_right_whatever_the_number_of_draws(particles):
    known = problem("epidemic, budget 500")
    posterior = known.infer(particles=particles)
    assert posterior.simulations <= 500 and len(np.unique(posterior["contact"])) == particles
    check(known, posterior)


def test_a_budget_that_is_too_small_gives_a_warning_and_no_evidence():
    known = problem("funnel")
    with pytest.warns(hpc_abc.InferenceWarning, match="budget was too small"):
        posterior = known.infer(simulations=1_000)
    assert not is_right(known, posterior.samples)
    assert np.isnan([posterior.record.log_evidence, posterior.record.log_evidence_error]).all()


def test_a_simulator_whose_scatter_outweighs_the_noise():
    known = scattered(20, np.random.default_rng(1))
    posterior = known.infer(simulations=3_000)
    assert is_right(known, posterior.samples) and posterior.simulations <= 3_000
    with pytest.warns(hpc_abc.InferenceWarning):
        assert not is_right(known, known.infer(simulations=3_000, method="tempering").samples)


def test_the_evidence_is_that_of_the_prior_within_its_constraint_and_is_stored(tmp_path):
    prior, out = {"a": stats.norm(), "b": stats.norm()}, tmp_path / "order.h5"
    options = {"noise": [0.1, 0.1, 1], "batched": True, "simulations": 5_000, "out": out}
    hpc_abc.infer(
        lambda x, rng: x[:, [0, 1, 0]], prior, [0, 0, np.nan], constraint=lambda x: x[0] < x[1], **options
    )
    posterior = hpc_abc.load(out)
    assert (posterior["a"] < posterior["b"]).all()
    gap = posterior.record.log_evidence - 2 * stats.norm.logpdf(0, 0, 1.01**0.5)
    assert abs(gap) < 4 * posterior.record.log_evidence_error < np.log(2)
    assert posterior.predictive[:, 2].std() == pytest.approx(1, rel=0.15)


def test_a_failed_simulation_has_no_likelihood():
    arguments = {"simulator": lambda a, rng: np.where(a > 0, a, np.nan), "prior": {"a": stats.norm()}}
    exact, log_evidence = stats.halfnorm(0, 101**-0.5), stats.norm.logpdf(0, 0, 1.01**0.5) - np.log(2)
    known = Known(arguments | {"observed": 0, "noise": 0.1}, exact.mean(), exact.std(), log_evidence)
    with pytest.warns(hpc_abc.InferenceWarning, match="rejected and recorded"):
        check(known, known.infer())


def test_huge_outputs_in_the_priors_tail_do_not_stall_it():
    def growth(rate, rng):
        return np.exp(rate * np.arange(0, 21, 2))

    arguments = {"simulator": growth, "prior": {"rate": stats.uniform(0, 10)}, "observed": growth(0.15, None)}
    known = gridded(arguments | {"noise": {"scale": 1}}, (0, 0.3), points=1_000)
    check(known, known.infer())


def test_a_fixed_population_that_is_too_small_for_the_parameters_is_named():
    prior = {f"x{i}": stats.norm() for i in range(14)}
    options = {"noise": 2, "batched": True, "method": "tempering"}
    with pytest.warns(hpc_abc.InferenceWarning, match="particles = 196"):
        hpc_abc.infer(lambda theta, rng: theta, prior, np.zeros(14), particles=90, **options)
    assert not hpc_abc.infer(lambda theta, rng: theta, prior, np.zeros(14), particles=196, **options).warnings


@pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")
def test_no_draw_comes_from_a_valley_that_only_the_surrogate_has(monkeypatch):
    def worst_error():
        prior = dict.fromkeys("ab", stats.uniform(0, 10))
        options = {"noise": 0.15, "batched": 1_000, "quiet": True}
        posterior = hpc_abc.infer(lambda x, rng: x * x[:, ::-1], prior, [4, 4], 100, 4_000, **options)
        return np.abs(posterior.samples.prod(axis=1) - 4).max()

    monkeypatch.setattr("hpc_abc.samplers.smc.stand_in._is_refuted", lambda *given: False)  # a second guard
    assert worst_error() < 0.6
    monkeypatch.setattr("hpc_abc.samplers.smc.stand_in._has_strayed", lambda *given: False)
    assert worst_error() > 0.6


@pytest.mark.parametrize("cliff", [np.nan, 2.0])
def test_no_draw_lies_beyond_a_cliff_that_the_surrogate_runs_over(monkeypatch, cliff):
    prior, observed = dict.fromkeys("ab", stats.norm(0, 1.5)), np.random.default_rng(0).normal(2, 0.1, 1)

    def simulate(theta, rng):
        return theta.sum(axis=1, keepdims=True) + np.where(theta[:, :1] > 3.3, cliff, 0)

    def impossible_draws():
        with warnings.catch_warnings(action="ignore", category=hpc_abc.InferenceWarning):
            found = hpc_abc.infer(simulate, prior, observed, 500, 1_000, noise=0.1, batched=1_000, quiet=True)
        return np.sum(~(np.abs(simulate(found.samples, None) - observed) < 0.5))

    assert impossible_draws() == 0
    monkeypatch.setattr("hpc_abc.samplers.smc.stand_in._is_refuted", lambda *given: False)
    assert impossible_draws() > 0
