"""Every sampler against answers that are known, each check with a control that must fail it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import toys

from hpc_abc.samplers.sabc.moves import GaussianMove
from hpc_abc.samplers.sabc.screening import ScreenedMove

SEEDS = range(6)


def pooled(make, simulate):
    runs = [toys.finish(make(seed), simulate) for seed in SEEDS]
    return np.vstack([run.particles.theta for run in runs]), np.mean(
        [run.cooling.log_evidence for run in runs]
    )


def follows(draws, cdf):
    # The 0.1% point of the Kolmogorov statistic, if only a third of the pooled particles are independent
    return stats.kstest(draws, cdf).statistic < 1.95 / np.sqrt(len(draws) / 3)


@pytest.mark.parametrize("move", toys.EXACT_MOVES)
def test_a_noisy_linear_simulator_gives_the_gaussian_posterior_and_its_evidence(move):
    seen, data = np.array([[1.0, 1, 0], [0, 1, 1]]), np.array([1.0, -0.5])
    marginals = dict.fromkeys("abc", stats.norm())
    theta, log_evidence = pooled(
        lambda seed: toys.exact(marginals, data, 0.1, move, seed=seed),
        lambda batch: batch.theta @ seen.T + 0.05 * toys.keyed_normal(batch),
    )
    spread = seen @ seen.T + 0.01 * np.eye(2) + 0.0025
    gain = seen.T @ np.linalg.inv(spread)
    mean, covariance = gain @ data, np.eye(3) - gain @ seen
    for direction in (*np.eye(3), *seen):
        centre, scale = direction @ mean, np.sqrt(direction @ covariance @ direction)
        assert follows(theta @ direction, stats.norm(centre, scale).cdf)
        assert not follows(theta @ direction, stats.norm(centre, 1.5 * scale).cdf)
    assert log_evidence == pytest.approx(stats.multivariate_normal(cov=spread).logpdf(data), abs=0.2)


def two_unequal_modes(batch):
    """Steep on one side and kinked, so that no cubic can emulate it."""
    a = batch.theta[:, :1]
    return np.where(a < 0, -3 * a, a)


def two_modes_cdf():
    grid = np.linspace(-1, 1, 20_001)
    mass = np.cumsum(stats.norm.pdf(np.where(grid < 0, -3 * grid, grid), 0.5, 0.05))
    return lambda x: np.interp(x, grid, mass / mass[-1])


@pytest.mark.parametrize("move", toys.EXACT_MOVES)
def test_two_modes_keep_their_weights(move):
    marginals = toys.uniform("a", "b", low=-1)
    theta, _ = pooled(lambda seed: toys.exact(marginals, [0.5], 0.05, move, seed=seed), two_unequal_modes)
    assert follows(theta[:, 0], two_modes_cdf())
    assert np.mean(theta[:, 0] < 0) == pytest.approx(0.25, abs=0.04)


def test_screening_is_wrong_unless_the_emulator_is_divided_out():
    class Uncorrected(ScreenedMove):
        def propose(self, situation, rng):
            proposal = super().propose(situation, rng)
            flat = self.prior.log_density(situation.position) - self.prior.log_density(proposal.position)
            return proposal._replace(log_hastings=flat)

    def make(seed):
        annealer = toys.exact(toys.uniform("a"), [0.5], 0.1, seed=seed)
        return replace(annealer, move=Uncorrected(annealer.prior, annealer.energy))

    assert not follows(pooled(make, lambda batch: batch.theta)[0][:, 0], stats.norm(0.5, 0.1).cdf)


@pytest.mark.parametrize("move", toys.EXACT_MOVES)
def test_a_posterior_against_the_edge_of_the_prior(move):
    theta, _ = pooled(
        lambda seed: toys.exact(toys.uniform("a"), [0], 0.05, move, seed=seed), lambda b: b.theta
    )
    assert follows(theta[:, 0], stats.halfnorm(scale=0.05).cdf)


def is_the_prior(theta):
    outer = np.mean(np.abs(theta - 0.5) > 0.4)
    return all(follows(column, stats.uniform.cdf) for column in theta.T) and abs(outer - 0.2) < 0.025


def distance_from_zero(outputs):
    return np.linalg.norm(outputs, axis=1)


@pytest.mark.parametrize("sampler", [*toys.EXACT_MOVES, "classic", "abcpy"])
def test_data_that_say_nothing_return_the_prior_out_to_its_edges(sampler):
    def make(seed):
        if sampler in toys.EXACT_MOVES:
            return toys.exact(toys.uniform("a", "b"), [0], 0.5, sampler, seed=seed)
        return toys.classic(toys.uniform("a", "b"), distance_from_zero, sampler, budget=8_000, seed=seed)

    assert is_the_prior(pooled(make, toys.keyed_normal)[0])


def test_redrawing_proposals_until_they_are_inside_drains_the_edges():
    class Redrawing(GaussianMove):
        def propose(self, situation, rng):
            proposal = super().propose(situation, rng)
            while (outside := (np.abs(proposal.position - 0.5) > 0.5).any(axis=1)).any():
                proposal.position[outside] = super().propose(situation, rng).position[outside]
            return proposal

    def make(seed):
        annealer = toys.classic(toys.uniform("a", "b"), distance_from_zero, "abcpy", budget=8_000, seed=seed)
        return replace(annealer, move=Redrawing(2.0))

    assert not is_the_prior(pooled(make, toys.keyed_normal)[0])


@pytest.mark.parametrize("options", [{}, {"preset": "abcpy"}, {"multiple_temperatures": True}])
def test_classic_sabc_approaches_the_posterior(options):
    def draws(budget):
        return pooled(
            lambda seed: toys.classic({"a": stats.norm()}, np.abs, budget=budget, seed=seed, **options),
            lambda batch: batch.theta + 0.5 * toys.keyed_normal(batch) - 1,
        )[0][:, 0]

    posterior = stats.norm(0.8, np.sqrt(0.2)).cdf
    assert follows(draws(30_000), posterior)
    assert not follows(draws(800), posterior)
