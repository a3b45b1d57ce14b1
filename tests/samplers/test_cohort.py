"""The cohort model's pure parts, on a linear model whose posterior is known."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import linalg, signal, stats

from hpc_abc.samplers.cohort import coordinates, density, fitting, hmc
from hpc_abc.samplers.cohort.convergence import mixing
from hpc_abc.samplers.cohort.coordinates import Common, Position, Quadratic
from hpc_abc.samplers.cohort.correction import corrected
from hpc_abc.samplers.cohort.hierarchy import UNEQUAL_DOF, UNEQUAL_SD, Draws, Layout
from hpc_abc.samplers.cohort.likelihood import Likelihoods, emulate, laplace
from hpc_abc.samplers.cohort.shapes import has_separate_modes, is_bent
from hpc_abc.samplers.cohort.start import find_start
from hpc_abc.samplers.emulation.network import Network

NOISE = 0.2


def measured(y, design=((1.0,),), log_spread=-20):
    """Each case measures z · design (q, m), with normal errors."""
    (q, m), n = np.shape(design), len(y)
    weights = np.zeros((1 + q, 2 * m))  # from a hidden unit that is 0, and z, to the means and log spreads
    weights[1:, :m] = np.divide(design, NOISE)
    biases = np.hstack([-y.reshape(n, m) / NOISE, np.full((n, m), log_spread)])[:, None]
    network = Network(np.zeros(q, bool), (np.zeros((q, 1)), weights), (np.zeros(1), biases))
    zeros, identity = np.zeros((n, m)), np.tile(np.eye(q), (n, 1, 1))
    everywhere = np.zeros((n, q)), identity, identity, np.full(n, np.inf)
    return Likelihoods(network, zeros, np.ones((n, m, 1)), zeros > 0, np.array(1e10), *everywhere)


def test_a_large_cohort_may_take_more_draws():
    assert fitting.goal(99).endswith("18,000 draws") and fitting.goal(100).endswith("34,000 draws")


def test_an_option_that_xla_lacks_is_left_out():
    assert hmc._is_known(("xla_backend_optimization_level", 2))
    assert not hmc._is_known(("xla_cpu_no_such_option", True))


def test_laplace_gives_the_evidence_of_a_linear_model():
    y, mean, sd = np.array([0.3, -1]), np.array([[0.0], [1], [-0.5]]), np.array([[0.1], [1], [0.4]])
    found = laplace(measured(y), np.stack([mean] * 2), np.stack([sd] * 2), np.zeros((3, 1))).log_evidence
    exact = stats.norm.logpdf(y[:, None], mean.T, np.hypot(sd, NOISE).T)
    np.testing.assert_allclose(found - found[:, :1], exact - exact[:, :1], atol=1e-3)


@pytest.fixture
def double_precision():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


@pytest.mark.usefixtures("double_precision")
@pytest.mark.parametrize("persons", [None, np.array([0, 1, 2, 0, 1, 3, 3])])
def test_the_samplers_coordinates_leave_the_model_as_it_is_written_whatever_the_guide(persons):
    """All deviations are linear in the coordinates, so at given spreads the evidence has a closed form."""
    rng, groups, paired = np.random.default_rng(0), np.eye(3)[[0, 0, 0, 1, 1, 1, 2]], persons is not None
    y, design = rng.normal(size=(7, 2)), np.array([[1, 0.8], [0.6, 0.3]])
    model = coordinates.build(
        measured(y, design), Layout(groups, rng.normal(size=(7, 1)), persons), np.ones(2)
    )
    flat, unravel = ravel_pytree(Position(np.zeros((4, 2)), *find_start(model).position[1:]))

    @jax.jit
    def log_density(u, guide, scales):
        x = unravel(u)
        row = jax.numpy.concatenate([x.common.ravel(), scales])[None]
        return density.log_density(model, guide, x._replace(common=row))

    def excess():
        """Of the log evidence over the exact one, at random spreads and under a random guide."""
        (typical, tau), unequal = rng.uniform(0.05, 1, (2, 1, 2)), rng.normal(0, 2, (3, 2))
        roots, rotated = rng.normal(0, 3, (3, 2, 2)), linalg.helmert(3, full=True) @ unequal
        scales = Common(np.zeros(0), typical, rotated, tau[: int(paired)], np.zeros(1)).joined()[0]
        given = Quadratic(rng.normal(size=(7, 2)), roots @ roots.mT), scales
        steps = np.vstack([np.zeros(len(flat)), np.eye(len(flat))])
        both = np.array([[float(log_density(a + b, *given)) for b in steps] for a in steps])
        top, single = both[0, 0], both[0, 1:]
        hessian = both[1:, 1:] - single - single[:, None] + top
        slope = single - top - hessian.diagonal() / 2
        ours = top - slope @ np.linalg.solve(hessian, slope) / 2 - np.linalg.slogdet(-hessian)[1] / 2

        common = typical * np.exp(-UNEQUAL_SD * unequal.mean(axis=0))
        of_z = np.kron(model.matrix @ np.linalg.inv(model.precision) @ model.matrix.T, np.eye(2))
        of_z += np.diag((groups @ (common * np.exp(UNEQUAL_SD * unequal))).ravel() ** 2)
        if paired:
            of_z += np.kron(persons == persons[:, None], np.diag(tau[0] ** 2))
        seen = np.kron(np.eye(7), design)
        exact = stats.multivariate_normal.logpdf(y.ravel(), cov=seen.T @ of_z @ seen + NOISE**2 * np.eye(14))
        prior = stats.t.logpdf(unequal, UNEQUAL_DOF).sum() - (common**2 + paired * tau**2).sum() / 2
        return ours - exact - prior - np.log(common / typical).sum()

    first, *others = (excess() for _ in range(3))
    np.testing.assert_allclose(others, first, atol=0.01)


@pytest.mark.parametrize(("columns", "least", "most"), [(1, 0, 0.25), (6, 0.9, 1.1)])
def test_scatter_that_a_parameter_mimics_is_not_taken_out_of_the_noise(columns, least, most):
    """The simulator's scatter is as large as the emulator says, and is shared by all values or by none."""
    rng, cases = np.random.default_rng(0), measured(np.zeros((20, 6)), np.ones((1, 6)), log_spread=0.0)
    z = rng.normal(size=(24, 20, 1))
    draws = Draws(np.zeros((24, 1, 1)), np.ones((24, 1, 1)), np.zeros((24, 1)), np.zeros((24, 1)), z)

    def simulate(z, label):
        return emulate(cases, z)[0] + 3 + rng.normal(size=(20, 24, columns))

    found = corrected(cases, Layout(np.ones((20, 1)), np.zeros((20, 0))), draws, simulate)
    assert least < emulate(found, z.swapaxes(0, 1))[1].mean() < most
    assert found.offset.mean() == pytest.approx(3, abs=0.2)


def test_mixing_knows_a_slow_chain_and_chains_that_disagree():
    noise = np.random.default_rng(0).normal(size=(2, 4000, 3))
    noise[..., 1] = signal.lfilter([1], [1, -0.9], noise[..., 1], axis=1)
    noise[0, :, 2] += 1
    r_hat, effective = mixing(noise)
    np.testing.assert_allclose(effective[:2], [8000, 8000 * 0.1 / 1.9], rtol=0.25)
    assert r_hat[:2].max() < 1.02 and r_hat[2] > 1.1


@pytest.mark.parametrize("count", [40, 500])
def test_skew_tails_copies_and_straight_ridges_are_no_awkward_shape(count):
    rng = np.random.default_rng(0)
    plain = rng.standard_normal((count, 3))
    for z in (np.exp(plain), rng.standard_t(3, (count, 3)), plain.repeat(5, 0), plain[:, :1] + 1e-3 * plain):
        assert not has_separate_modes(z) and not is_bent(z)
    assert has_separate_modes(plain + [0, 20, 0] * (np.arange(count) % 2)[:, None])
    assert is_bent(np.column_stack([plain[:, 0], 0.3 * plain[:, 0] ** 2 + 0.02 * plain[:, 1]]))
