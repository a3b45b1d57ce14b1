"""The parts of the default under a noise model, and the promises that it makes to the engine."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats
from support import toys

from hpc_abc.files.checkpoints.trees import flatten, unflatten
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import NormalisedPrior
from hpc_abc.samplers.interface import Plan, Target
from hpc_abc.samplers.smc.chains import AMPLE, ENOUGH, MOST_SNAPSHOTS, Chains
from hpc_abc.samplers.smc.evidence import bridge
from hpc_abc.samplers.smc.handover import KnownNoise
from hpc_abc.samplers.smc.moves import Guide, Kind, Tuning, propose
from hpc_abc.samplers.smc.sampler import Smc
from hpc_abc.samplers.smc.shapes import metric_root
from hpc_abc.samplers.smc.surrogate import Memory
from hpc_abc.samplers.thinning import thinned


def target(marginals, observed, noise):
    return Target(NormalisedPrior(marginals), np.array(observed, float), noise, np.ones(len(observed), bool))


def fitted(problem, simulate, rng):
    """A surrogate and its polynomial, from draws of the prior."""
    surrogate = Smc(problem, Plan(500, 1_000, 0, "")).surrogate
    position = problem.prior.draw(400, rng)
    residuals = surrogate.energy.residuals(simulate(problem.prior.theta(position)))
    return surrogate, surrogate.fit(Memory(position, residuals, np.zeros(400)), 1.0, np.zeros(1))


@pytest.mark.usefixtures("brief_training")
@settings(derandomize=True, max_examples=12, deadline=None)
@given(
    st.integers(1, 3), st.integers(20, 1_200), st.sampled_from([0, 0.3, 0.9]), st.sampled_from([0, 0.05, 1])
)
def test_batches_come_as_promised_within_the_budget_and_alike_after_a_checkpoint(
    size, budget, failing, scatter
):
    def simulate(batch):
        outputs = np.sinh(batch.theta) + scatter * toys.keyed_normal(batch)
        return np.where((batch.keys % 100 < 100 * failing)[:, None], np.nan, outputs)

    problem = target(dict.fromkeys("abc"[:size], stats.norm()), [1] * size, Noise(0.1))
    sampler, promised, keys = KnownNoise(problem, Plan(40, budget, 0, "")), (), []
    state = sampler.start()
    while state.batch:
        for before, now in zip(promised, (state.batch, *state.ahead)[: len(promised)], strict=True):
            np.testing.assert_equal(before, now)
        promised, keys = state.ahead, [*keys, *state.batch.keys]
        state = sampler.advance(unflatten(flatten(state), type(state)), simulate(state.batch))
    sample = sampler.result(state).sample
    assert len(set(keys)) == len(keys) == sample.simulations <= budget and sample.theta.shape == (40, size)
    np.testing.assert_equal(sample, sampler.result(toys.finish(sampler, simulate)).sample)


@pytest.mark.parametrize("dof", [np.inf, 4])
def test_the_surrogate_finds_a_product_and_its_gradient(dof):
    rng, marginals = (
        np.random.default_rng(0),
        {"a": stats.uniform(), "b": stats.halfnorm(), "s": stats.lognorm(0.3)},
    )
    problem = target(marginals, [0.3, 1], Noise(np.array([0.5, 1]), dof, column=np.array([-1, 2])))

    def simulate(theta):
        return np.column_stack([theta[:, 0] * theta[:, 1], theta[:, 1]])

    surrogate, polynomial = fitted(problem, simulate, rng)
    assert polynomial.is_natural and polynomial.degree == 2
    position = rng.standard_normal((20, 3))

    def energy(position):
        theta = problem.prior.theta(position)
        return surrogate.energy.distance(simulate(theta), theta)[:, 0]

    assert surrogate(polynomial, position) == pytest.approx(energy(position), abs=1e-3)
    slopes = (
        np.transpose([energy(position + step) - energy(position - step) for step in 1e-5 * np.eye(3)]) / 2e-5
    )
    assert surrogate.gradient(polynomial, position) == pytest.approx(slopes, rel=0.02, abs=0.01)


@pytest.mark.parametrize("kind", [Kind.TRAVEL, Kind.GLIDE, Kind.JUMP])
def test_a_move_keeps_its_target_though_its_guide_and_its_surrogate_are_wrong(kind):
    """The target is N(0, ½), from data at 0 with noise 1. The surrogate is shifted by 1."""
    rng, problem = np.random.default_rng(0), target({"a": stats.norm()}, [0], Noise(1.0))
    surrogate, polynomial = fitted(problem, lambda theta: theta + 1, rng)
    tuning = Tuning.first(1)._replace(gains=1e3 * np.eye(len(Kind))[:, [kind]])
    guide = Guide.of(rng.normal(-0.5, 0.7, (200, 1)), surrogate, polynomial, 1.0, tuning, rng)

    def moved(is_corrected):
        position = rng.normal(0, 0.5**0.5, (3_000, 1))
        for _ in range(6):
            proposals, _ = propose(position, guide, surrogate, polynomial, 1.0, tuning, rng)
            log_ratio = (position**2 - proposals.position**2)[:, 0] + is_corrected * np.maximum(
                proposals.log_hastings, -1e9
            )
            position = np.where(
                (np.log(rng.random(3_000)) < log_ratio)[:, None], proposals.position, position
            )
        return stats.kstest(position[:, 0], stats.norm(0, 0.5**0.5).cdf).pvalue

    assert moved(True) > 0.01 and moved(False) < 1e-4


def test_the_metric_of_a_gaussian_is_exact_from_few_points():
    rng = np.random.default_rng(0)
    root = rng.standard_normal((10, 10)) * np.logspace(0, -2, 10)
    points, covariance = rng.standard_normal((15, 10)) @ root.T, root @ root.T
    found = np.linalg.solve(root, metric_root(points, -points @ np.linalg.inv(covariance)))
    assert found @ found.T == pytest.approx(np.eye(10), abs=0.02)


def chains_of(paths):
    nothing = np.zeros(paths.shape[1])
    chains = Chains.starting(paths[0], nothing, nothing)
    for position in paths[1:]:
        chains = chains.after_sweep(position, nothing, nothing)
    return chains


@pytest.mark.parametrize(("correlation", "sweeps"), [(0.1, 9), (0.9, 200)])
def test_the_error_of_the_chains_mean_is_the_one_that_is_seen(correlation, sweeps):
    rng = np.random.default_rng(0)
    paths = signal.lfilter([1], [1, -correlation], rng.standard_normal((50 + sweeps, 60, 50, 1)), axis=0)[50:]
    runs = [chains_of(paths[:, run]) for run in range(60)]
    seen = np.std([chains.pooled().mean() for chains in runs]) / paths.std()
    assert np.mean([chains.mixing().mean_error for chains in runs]) == pytest.approx(seen, rel=0.25)
    assert len(runs[0].key) <= MOST_SNAPSHOTS


def test_chains_that_drift_or_stay_apart_or_stay_put_have_not_mixed():
    rng = np.random.default_rng(0)
    paths = rng.standard_normal((12, 500, 2))
    assert chains_of(paths).mixing().is_within(AMPLE)
    drifting, apart = paths + np.linspace(0, 1, 12)[:, None, None], paths + rng.choice([-2, 2], (500, 1))
    for wrong in (drifting, apart, np.where(np.arange(500)[:, None] < 250, 0, paths)):
        assert not chains_of(wrong).mixing().is_within(ENOUGH)


def test_the_bridge_has_the_error_that_it_claims():
    rng, mixture = np.random.default_rng(0), stats.norm(1, 0.7)

    def log_ratio(x):
        return 3 - (x**2 - ((x - 1) / 0.7) ** 2) / 2 + np.log(0.7)

    ends = [(np.tile(rng.standard_normal(100), (4, 1)), mixture.rvs(60, rng)) for _ in range(200)]
    estimates, errors = np.transpose([bridge(*map(log_ratio, pair)) for pair in ends])
    assert np.sqrt(np.mean(((estimates - 3) / errors) ** 2)) == pytest.approx(1, abs=0.15)
    assert np.isnan(bridge(np.zeros((4, 100)), np.full(60, -30.0))).all()


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 300), st.integers(1, 300))
def test_thinning_repeats_no_row_more_than_it_must(rows, count):
    rng = np.random.default_rng(0)
    times = np.bincount(thinned(rng.standard_normal((rows, 2)), count, rng), minlength=rows)
    assert times.sum() == count and np.ptp(times) <= 1


def test_thinned_draws_keep_the_moments_and_the_tails():
    rng = np.random.default_rng(0)
    points = rng.standard_t(6, (4_000, 3))
    kept, by_chance = points[thinned(points, 500, rng)], points[:500]
    errors = [np.abs([x.mean(0) - points.mean(0), x.std(0) - points.std(0)]).max() for x in (kept, by_chance)]
    assert errors[0] < 0.02 < errors[1]
    assert np.mean(np.abs(kept) > 2) == pytest.approx(np.mean(np.abs(points) > 2), abs=0.015)
