from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, special, stats

from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import Flat, LogStudent
from hpc_abc.samplers.mixture import fit_mixture
from hpc_abc.samplers.resampling import effective_size, systematic
from hpc_abc.samplers.sabc.emulator import fit_emulator, monomials
from hpc_abc.samplers.sabc.energies import NoiseEnergy, RankEnergy
from hpc_abc.samplers.sabc.moves import jump_distribution
from hpc_abc.samplers.sabc.schedules import equilibrium_beta, next_beta, several_betas, temperature
from hpc_abc.samplers.smc_abc.moments import pooled_moments, table_layout


def vectors(low, high):
    return arrays(float, st.integers(8, 60), elements=st.floats(low, high, allow_subnormal=False))


@pytest.mark.parametrize(("mean_energy", "expected"), [(0.5, 0.296952), (0.1, 0.0410444), (0.01, 0.00209116)])
def test_the_published_schedule(mean_energy, expected):
    assert temperature(mean_energy, 1) == pytest.approx(expected, rel=1e-5)


@given(st.floats(1e-30, 1), st.floats(1e-3, 1e3))
def test_the_temperature_solves_its_equation_at_any_scale(mean_energy, speed):
    epsilon = temperature(mean_energy, speed)
    assert (epsilon**2 + speed * epsilon**1.5) / mean_energy**2 == pytest.approx(1)


def test_the_force_on_several_temperatures():
    energies = np.array([0.02, 0.2])
    force = several_betas(energies, 1) - [equilibrium_beta(u) for u in energies]
    assert force == pytest.approx([158.1, 15.81], rel=1e-3)
    assert equilibrium_beta(0.02) == pytest.approx(50)


@given(vectors(-1e12, 1e12), st.floats(0, 0.99))
def test_cooling_keeps_half_the_effective_size(energy, beta):
    colder = next_beta(0.0, energy, 0.5)
    kept = effective_size(-colder * (energy - energy.min())) / len(energy)
    assert kept >= 0.5 if colder == 1 else kept == pytest.approx(0.5, abs=1e-4)
    assert beta < next_beta(beta, energy / 1e6, 0.5) <= 1


@given(vectors(-800, 0), st.sampled_from([0.0, 0.3, 1 - 2**-53]))
def test_resampling_copies_each_particle_within_one_of_its_share(log_weights, draw):
    log_weights[[0, -1]] = -np.inf
    chosen = systematic(log_weights, 100, SimpleNamespace(random=lambda: draw))
    copies = np.bincount(chosen, minlength=len(log_weights))
    assert np.all(np.abs(copies - 100 * special.softmax(log_weights)) <= 1 + 1e-9)
    assert copies[0] == copies[-1] == 0


@given(vectors(0, 1e9), vectors(0, 2e9))
def test_ranks_rise_from_0_to_1_even_with_ties(prior_distances, distances):
    ranks = RankEnergy(np.abs)
    energy = ranks.energy(np.sort([0, *distances])[:, None], ranks.calibrate(prior_distances[:, None]))[:, 0]
    assert energy[0] == 0 and energy[-1] <= 1
    assert np.all(np.diff(energy) >= 0)


def test_the_noise_energy_is_the_student_density_of_the_logs_that_were_measured():
    scale, observed = np.array([0.1, 0.05]), np.array([[20, np.nan], [30, 400]])
    outputs = np.array([[[25, 7], [0, 380]]])
    measured = ~np.isnan(observed)
    energy = NoiseEnergy(observed[measured], Noise(scale, 4, 1.0).at(measured))
    distance = energy.distance(outputs[:, measured], np.zeros((1, 1)))
    expected = stats.t.logpdf(np.log(observed), 4, np.log(np.maximum(outputs, 1)), scale)
    assert distance[0, 0] == pytest.approx(-np.nansum(expected))


def test_measuring_adds_that_same_noise():
    logs = np.log(Noise(0.1, 4, 1.0).measure(np.full(20_000, 50.0), np.random.default_rng(0)) / 50)
    assert stats.kstest(logs, stats.t(4, scale=0.1).cdf).pvalue > 0.01
    assert stats.kstest(logs, stats.norm(scale=0.1).cdf).pvalue < 1e-6


@given(st.floats(0.01, 0.99), st.floats(2, 90))
def test_a_cut_off_log_student_has_the_quantiles_of_its_density(probability, centre):
    counts = LogStudent(centre, 0.7, 4, 1, 100)
    mass, _ = integrate.quad(lambda x: np.exp(counts.logpdf(x)), 1, counts.ppf(probability))
    assert mass == pytest.approx(probability, abs=1e-6)
    assert counts.logpdf(np.array([-1, 101])).tolist() == [-np.inf, -np.inf]


@given(st.floats(1e-6, 1e6), st.floats(1.01, 1e4), vectors(0, 1), st.booleans())
def test_a_flat_prior_is_scipys(low, factor, levels, logarithmic):
    high = low * factor
    ours = Flat(low, high, logarithmic)
    theirs = stats.loguniform(low, high) if logarithmic else stats.uniform(low, high - low)
    np.testing.assert_allclose(ours.ppf(levels), theirs.ppf(levels), rtol=1e-12)
    values = np.array([-1, 0, 0.99 * low, low, (low + high) / 2, 1.01 * high])
    np.testing.assert_allclose(ours.logpdf(values), theirs.logpdf(values), atol=1e-12)


def test_a_mixture_finds_its_components_and_draws_from_its_own_density():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(0, 1, (1500, 2)), rng.normal(8, 0.5, (500, 2))])
    mixture = fit_mixture(points, 2, rng, ridge=1e-6, starts=3)
    assert np.sort(mixture.weights) == pytest.approx([0.25, 0.75], abs=0.01)
    parts = zip(*mixture, strict=True)
    density = sum(
        weight * stats.multivariate_normal(mean, root @ root.T).pdf(points) for weight, mean, root in parts
    )
    assert mixture.log_density(points) == pytest.approx(np.log(density))
    assert np.cov(mixture.draw(20_000, rng).T) == pytest.approx(np.cov(points.T), rel=0.05)


def test_monomials_are_all_the_products():
    assert sorted(monomials(np.array([[2.0, 3, 5]]), 3)[:, 0]) == sorted(
        2**i * 3**j * 5**k for i in range(4) for j in range(4 - i) for k in range(4 - i - j)
    )


@pytest.mark.parametrize(("count", "degree"), [(5, 0), (10, 1), (25, 2), (500, 3)])
def test_the_emulator_takes_the_degree_that_its_points_support(count, degree):
    points = np.random.default_rng(0).normal(5, 2, (count, 3))
    cubic = points[:, :1] ** 2 * points[:, 1:]
    emulator = fit_emulator(points, cubic, np.ones(count))
    assert emulator.degree == degree
    assert (np.abs(emulator(points) - cubic).max() < 0.01 * cubic.std()) == (degree == 3)


@given(st.lists(st.integers(-20, 20), min_size=2, max_size=5))
def test_copies_of_one_particle_still_give_a_jump(eighths):
    partners, rng = np.tile(np.array(eighths) / 8, (256, 1)), np.random.default_rng(0)
    assert np.allclose(jump_distribution(partners, rng).draw(5, rng), partners[0])


@given(arrays(bool, (12, 2)).filter(np.any))
def test_pooled_moments_skip_gaps_and_follow_the_longest_axis(measured):
    table = np.random.default_rng(0).normal(size=measured.shape) * measured
    moments = pooled_moments(table[measured][None], table_layout(measured))[0]
    expected = *table.sum(axis=0), *(table.T @ table)[np.triu_indices(2)], *(table[1:].T @ table[:-1]).flat
    assert np.allclose(moments[: len(expected)], expected)
    assert np.allclose(moments, pooled_moments(table.T[measured.T][None], table_layout(measured.T))[0])
