"""Samplers that ask for batches ahead: they keep their promise, their target, and the workers busy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import toys

from benchmarks.scaling_clock import OneRun, predict_one
from benchmarks.scaling_predicted import CASES, target, with_errors
from hpc_abc.files.checkpoints.trees import flatten, unflatten
from hpc_abc.problem.batch import Batch
from hpc_abc.problem.noise import Noise
from hpc_abc.samplers.interface import Plan
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.sabc.annealer import Annealer
from hpc_abc.samplers.sabc.methods import tempering
from hpc_abc.samplers.smc_abc import lag, population
from hpc_abc.samplers.smc_abc.sampler import SmcAbc
from hpc_abc.samplers.smc_abc.state import Asked, Population, Simulated


def build(kind, size, particles, budget, seed=0):
    plan = Plan(particles, budget, seed, "")
    if kind == "smc-abc":
        return SmcAbc(target(size), plan)
    return tempering(target(size, Noise(0.1)), plan, kind, staggered=True)


def failing(share, batch):
    outputs = with_errors(0.1, batch)
    outputs[batch.keys < share * 2.0**64] = np.nan
    return outputs


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.sampled_from(["smc-abc", "screened", "mixture"]),
    st.integers(1, 2),
    st.integers(8, 60),
    st.integers(200, 6_000),
    st.sampled_from([0, 0.3, 0.9]),
)
def test_batches_ahead_come_unchanged_and_within_the_budget(kind, size, particles, budget, failures):
    sampler, promised, keys = build(kind, size, particles, budget), (), []
    for state in toys.states(sampler, partial(failing, failures)):
        asked = (state.batch, *state.ahead) if state.batch else ()
        assert len(asked) >= len(promised)
        for before, now in zip(promised, asked, strict=False):
            assert np.array_equal(before.theta, now.theta) and np.array_equal(before.keys, now.keys)
        promised = state.ahead
        keys.extend(state.batch.keys if state.batch else ())
    assert len(set(keys)) == len(keys) == sampler.result(state).sample.simulations <= budget


@pytest.mark.parametrize("kind", ["smc-abc", "mixture"])
def test_a_checkpoint_holds_all_that_is_under_way(kind):
    sampler, simulate = build(kind, 2, 100, 8_000), partial(with_errors, 0.1)
    state, lagged = sampler.start(), 0
    while state.batch:
        lagged += bool(state.ahead)
        state = sampler.advance(unflatten(flatten(state), type(state)), simulate(state.batch))
    uninterrupted = toys.finish(sampler, simulate)
    assert lagged > 5
    assert np.array_equal(sampler.result(state).sample.theta, sampler.result(uninterrupted).sample.theta)


@pytest.mark.parametrize("is_tested_late", [True, False])
def test_jumps_that_were_proposed_long_ago_keep_the_target(is_tested_late):
    """With no tolerance the target is the prior. The jump is too narrow, and off to one side."""
    rng, problem, count = np.random.default_rng(0), target(1), 4_000
    position = rng.standard_normal((count, 1))
    particles = Simulated(position, position, np.arange(count))
    jump = Mixture(np.ones(1), np.array([[0.5]]), np.array([[[0.7]]]))
    current = Population(particles, particles, jump=jump)
    for _, movers, proposed, jumps in [population.propose_ahead(current, problem, rng) for _ in range(10)]:
        assert len(movers) < 0.9 * count  # the first test saves simulations
        asked = Asked(Batch(proposed, movers), proposed, movers, 0, jumps if is_tested_late else None)
        valid, candidates = np.ones(len(movers), bool), Simulated(proposed, proposed, movers)
        current, _ = population.accept(current, asked, valid, candidates, problem, rng)
    assert np.mean(current.particles.position != position) > 0.8
    assert (stats.kstest(current.particles.position[:, 0], "norm").pvalue > 0.01) == is_tested_late


@pytest.mark.parametrize("scale", [1, 0.1, 0.001])
def test_the_narrowing_to_come_is_the_information_in_the_summaries(scale):
    rng = np.random.default_rng(0)
    position = rng.standard_normal((2_000, 3))
    particles, summaries = Simulated(position, position, np.arange(2_000)), rng.normal(position, scale)
    assert lag.narrowing(particles, summaries, None) == pytest.approx(1.5 * np.log1p(scale**-2), abs=0.15)
    assert lag.narrowing(particles, summaries[:, :0], None) is None


def test_a_problem_that_needs_its_whole_budget_gives_up_the_lag():
    def lagged_share(scale):
        states = toys.states(build("smc-abc", 7, 500, 24_000), partial(with_errors, scale))
        return np.mean([bool(state.ahead) for state in states if state.importance is None])

    assert lagged_share(1e-3) < 0.25 < 0.9 < lagged_share(1)


@pytest.mark.parametrize("move", ["screened", "mixture"])
def test_staggered_sweeps_give_a_curved_posterior_and_its_evidence(move):
    def curve(theta):  # kinked, so that no cubic can emulate it
        return 3 * np.abs(theta[:, :1]) - theta[:, 1:]

    problem = target(2, Noise(0.3))._replace(observed=np.array([0.5]), measured=np.ones(1, bool))
    samplers = [tempering(problem, Plan(400, 10**5, seed, ""), move, staggered=True) for seed in range(6)]
    runs = [list(toys.states(sampler, lambda batch: curve(batch.theta))) for sampler in samplers]
    assert all(any(state.ahead and state.block for state in run) for run in runs)  # sweeps did overlap
    a = np.concatenate([run[-1].particles.theta[:, 0] for run in runs])
    grid = np.linspace(-6, 6, 6_001)
    density = stats.norm.pdf(grid, 0, 2) * stats.norm.pdf(3 * np.abs(grid) - 0.5, 0, np.hypot(2, 0.3))
    cdf = partial(np.interp, xp=grid, fp=np.cumsum(density) / density.sum())
    assert stats.kstest(a, cdf).statistic < 0.04 < stats.kstest(0.8 * a, cdf).statistic
    log_evidence = np.mean([run[-1].cooling.log_evidence for run in runs])
    assert log_evidence == pytest.approx(np.log(np.trapezoid(density, grid)), abs=0.1)


@pytest.mark.parametrize(
    ("run", "lag_name", "with_lag", "without"),
    [
        (CASES["gaussian"](12_000, 0), "likelihood.sampler.AHEAD", 0.9, 0.9),
        (
            OneRun(build("smc-abc", 3, 500, 11_500), partial(with_errors, 0.5)),
            "smc_abc.lag.LONGEST",
            0.85,
            0.7,
        ),
    ],
)
def test_the_lag_keeps_workers_busy_and_no_pool_changes_the_draws(
    run, lag_name, with_lag, without, monkeypatch
):
    lagged, other = (predict_one(run, ranks, 100, ranks) for ranks in (32, 5))
    assert lagged.efficiency > with_lag
    assert np.array_equal(lagged.sample.theta, other.sample.theta)
    monkeypatch.setattr(f"hpc_abc.samplers.{lag_name}", 0)
    assert predict_one(run, 32, 100, 32).efficiency < without


def test_staggered_sweeps_keep_more_workers_busy():
    staggered = build("mixture", 4, 300, 10**5)
    plain = Annealer(**vars(staggered))
    ours, before = (predict_one(OneRun(x, lambda batch: batch.theta), 32, 100) for x in (staggered, plain))
    assert ours.efficiency > 1.25 * before.efficiency
