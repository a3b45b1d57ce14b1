from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.populations import crn_table

from hpc_abc.models import atrial
from hpc_abc.populations.density import DataDensity, density_annealer, latin_hypercube
from hpc_abc.populations.jump import BetaJump, Jump, fit_two_betas, score_knots


def test_exact_log_densities():
    values = crn_table()[list(atrial.BIOMARKERS)].to_numpy()
    found = DataDensity(values[:16]).log_density(values[[0, 19]])
    np.testing.assert_allclose(found, [-29.0398, -31.1563], atol=5e-5)


def test_two_betas_are_recovered():
    rng = np.random.default_rng(0)
    weights, shapes = fit_two_betas(np.r_[rng.beta(20, 4, 3000), rng.beta(2, 9, 7000)])
    np.testing.assert_allclose(weights, [0.3, 0.7], atol=0.01)
    np.testing.assert_allclose(shapes, [[20, 4], [2, 9]], rtol=0.1)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6), st.sampled_from([1e-12, 1e-4, 0.3]))
def test_any_particles_give_a_rising_map_of_the_whole_box(centres, spread):
    values = 5 + 2 * np.random.default_rng(0).normal(np.repeat(centres, 20), spread).clip(0, 1)
    knots = score_knots(values, 5, 7)
    assert np.isfinite(knots).all() and (np.diff(knots) > 0).all()
    assert knots[0, [0, -1]].tolist() == [5, 7]


def test_the_jump_draws_from_its_own_density():
    rng, box = np.random.default_rng(0), {"a": (0, 2), "b": (-1, 3)}
    a = 2 * rng.beta(2, 5, 2000)
    jump = Jump.fit(np.column_stack([a, a + rng.beta(2, 2, 2000) - 0.5]), box, rng)
    centres = (np.arange(400) + 0.5) / 400
    grid = np.stack(np.meshgrid(2 * centres, 4 * centres - 1, indexing="ij"), axis=-1).reshape(-1, 2)
    masses = (np.exp(jump.log_density(grid)) * 8 / 400**2).reshape(10, 40, 10, 40).sum(axis=(1, 3))
    drawn = np.histogram2d(*jump.draw(200_000, rng)[0].T, 10, list(box.values()))[0] / 200_000
    assert masses.sum() == pytest.approx(1, abs=0.002)
    np.testing.assert_allclose(drawn, masses, atol=0.003)


class NoHastings(BetaJump):
    def propose(self, situation, rng):
        return super().propose(situation, rng)._replace(log_hastings=0.0)


@pytest.mark.parametrize(("move", "is_right"), [(BetaJump, True), (NoHastings, False)])
def test_particles_follow_the_density_of_the_data(move, is_right):
    """With y = a, the target is the kernel density in a, and stays uniform in the idle parameter."""
    rng, box = np.random.default_rng(0), {"a": (-20, 20), "idle": (0, 1)}
    data = np.r_[rng.normal(-2, 0.5, 60), rng.normal(2, 1, 140)][:, None]
    annealer = replace(density_annealer(box, data, 2000, 10**6, 0, ""), move=move(box))
    state = annealer.start()
    while state.batch:
        state = annealer.advance(state, state.batch.theta[:, :1])
    a, idle = state.particles.theta.T
    kernels = stats.norm(data, DataDensity(data).bandwidth)
    assert state.stop == "converged"
    assert (stats.kstest(a, lambda x: kernels.cdf(x).mean(axis=0)).pvalue > 0.01) == is_right
    assert not is_right or stats.kstest(idle, "uniform").pvalue > 0.01


def test_the_hypercube_has_one_point_in_each_stratum():
    theta = latin_hypercube({"a": (0, 50), "b": (50, 100)}, 50, np.random.default_rng(0))
    np.testing.assert_array_equal(np.sort(theta.astype(int), axis=0).T.ravel(), np.arange(100))
    assert abs(np.corrcoef(theta.T)[0, 1]) < 0.5
