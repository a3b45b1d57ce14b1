"""Two closed forms that the learned likelihood takes where they fit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, signal, stats

from hpc_abc.samplers.interface import Target
from hpc_abc.samplers.likelihood import autoregression, laplace
from hpc_abc.samplers.likelihood.density import LOG_ROOT, Values
from hpc_abc.samplers.likelihood.lessons import lessons
from hpc_abc.samplers.smc_abc.proposals import standard_normal

SEEDS = st.integers(0, 2**32)


def series(rows):
    return Values(np.asarray(rows).T, np.empty((2, 0, len(rows))))


@settings(max_examples=25)
@given(SEEDS, st.integers(0, 4), st.integers(9, 20))
def test_the_autoregression_has_the_density_of_its_covariance(seed, lags, length):
    rng = np.random.default_rng(seed)
    mean, log_variance, partial = rng.normal(), rng.normal(), rng.uniform(-0.6, 0.6, lags)
    member = autoregression.Autoregression(
        np.array([[mean, log_variance, *partial], np.zeros(2 + lags)]), 1, 1
    )
    coefficients = np.empty(0)
    for kappa in partial:
        coefficients = np.append(coefficients - kappa * coefficients[::-1], kappa)
    response = signal.lfilter([1], [1, *-coefficients], signal.unit_impulse(3_000))
    covariances = [np.exp(log_variance) * response[lag:] @ response[: 3_000 - lag] for lag in range(length)]
    exact, rows = (
        stats.multivariate_normal(np.full(length, mean), linalg.toeplitz(covariances)),
        rng.normal(size=(3, length)),
    )
    found = member.log_table(np.zeros((1, 1)), series(rows))[:, 0] - length * LOG_ROOT
    assert found == pytest.approx(exact.logpdf(rows), rel=1e-5)


def test_the_autoregression_learns_a_moving_average():
    rng = np.random.default_rng(0)
    x, shocks = rng.uniform(-1.7, 1.7, (2_000, 1)), rng.normal(size=(2_000, 61))
    rows = 1 + x + shocks[:, 1:] + (0.5 + 0.1 * x) * shocks[:, :-1]
    grid = np.linspace(-1, 1, 9)[:, None] * 0.2 + x[np.abs(x).argmin()]
    row = rows[np.abs(x).argmin()]
    found = autoregression.fit_autoregression(x, series(rows)).log_density(grid, series([row]))

    def exact(weight):
        return [
            stats.multivariate_normal.logpdf(
                row, np.full(60, 1 + a), linalg.toeplitz([1 + (b := weight + 0.1 * a) ** 2, b, *np.zeros(58)])
            )
            for (a,) in grid
        ]

    assert np.ptp(found - exact(0.5)) < 0.15 < np.ptp(found - exact(0))


@pytest.mark.parametrize("dof", [4, 1e6])
def test_the_autoregression_finds_a_season_and_the_tails(dof):
    rng = np.random.default_rng(0)
    rows = signal.lfilter([1], [1, *np.zeros(11), -0.5], rng.standard_t(dof, (500, 160)))[:, -100:]
    member = autoregression.fit_autoregression(rng.normal(size=(500, 1)), series(rows))
    assert member.weights[0, 2:] == pytest.approx(0.5 * np.eye(12)[-1], abs=0.03)
    assert member.tails.dof == pytest.approx(dof, rel=0.15) if dof == 4 else member.tails is None


@settings(max_examples=10)
@given(SEEDS, st.integers(1, 12))
def test_laplace_is_exact_for_a_normal_posterior(seed, size):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(size, size + 3))
    exact = stats.multivariate_normal(rng.normal(0, 3, size), root @ root.T)
    found = laplace.approximation(exact.logpdf, standard_normal(size), rng)
    assert found.means[0] == pytest.approx(exact.mean, abs=1e-6)
    assert found.factors[0] @ found.factors[0].T == pytest.approx(exact.cov, abs=1e-6)


@pytest.mark.parametrize(
    "log_density",
    [
        lambda z: -((z[:, 0] ** 2 - 4) ** 2) - z[:, 1] ** 2,
        lambda z: -(z[:, 0] ** 2) / 2 - 8 * (z[:, 1] - z[:, 0] ** 2) ** 2,
        lambda z: np.where(z[:, 0] < 1.5, -(z**2).sum(axis=1) / 2, -np.inf),
    ],
)
def test_laplace_declines_two_modes_a_ridge_and_a_border(log_density):
    assert laplace.approximation(log_density, standard_normal(2), np.random.default_rng(0)) is None


def test_no_lesson_of_a_series_gives_theta_away():
    rng = np.random.default_rng(0)
    x, shocks = rng.uniform(-1.7, 1.7, (8_001, 1)), rng.normal(size=(8_001, 31))
    rows = shocks[:, 1:] + 0.3 * x * shocks[:, :-1]
    target = Target(None, rows[-1], None, np.ones(30, bool))
    found = {lesson.family: lesson for lesson in lessons(x[:-1], rows[:-1], target, True)}
    inner = np.abs(x[:-1, 0]) < 1.4

    def unexplained(family):
        statistics = np.vstack([np.ones(8_000), found[family].prepared.simulated.y]).T[inner]
        return np.var(x[:-1][inner] - statistics @ np.linalg.lstsq(statistics, x[:-1][inner])[0])

    assert 0.95 < unexplained("exponential") / unexplained("network") < 1.05
