"""The cohort model's pure parts, on a linear model whose posterior is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from hpc_abc.samplers.cohort import hierarchy
from hpc_abc.samplers.cohort.convergence import mixing
from hpc_abc.samplers.cohort.hierarchy import Layout, Position
from hpc_abc.samplers.cohort.likelihood import Likelihoods, laplace
from hpc_abc.samplers.emulation.network import Network

NOISE = 0.2


def measured(y):
    """Each case measures its one quantity once, with normal errors."""
    n = len(y)
    weights = np.zeros((2, 2))  # from a hidden unit that is 0, and z, to the mean and the log of the spread
    weights[1, 0] = 1 / NOISE
    biases = np.column_stack([-y / NOISE, np.full(n, -20)])[:, None]
    network = Network(np.zeros(1, bool), (np.zeros((1, 1)), weights), (np.zeros(1), biases))
    ones, zeros = np.ones((n, 1, 1)), np.zeros((n, 1))
    return Likelihoods(network, zeros, ones, zeros > 0, np.array(1e7), zeros, ones, ones, np.full(n, np.inf))


def test_laplace_gives_the_evidence_of_a_linear_model():
    y, mean, sd = np.array([0.3, -1]), np.array([[0.0], [1], [-0.5]]), np.array([[0.1], [1], [0.4]])
    found = laplace(measured(y), np.stack([mean] * 2), np.stack([sd] * 2), np.zeros((3, 1))).log_evidence
    exact = stats.norm.logpdf(y[:, None], mean.T, np.hypot(sd, NOISE).T)
    np.testing.assert_allclose(found - found[:, :1], exact - exact[:, :1], atol=1e-3)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.booleans())
def test_the_samplers_coordinates_leave_the_model_as_it_is_written(seed, paired):
    """All deviations are linear in the coordinates, so at given spreads the evidence has a closed form."""
    rng, groups = np.random.default_rng(seed), np.eye(2)[[0, 0, 0, 1, 1, 1]]
    layout = Layout(groups, rng.normal(size=(6, 1)), np.array([0, 1, 2, 0, 1, 3]) if paired else None)
    model, start, _ = hierarchy.build(measured(y := rng.normal(size=6)), layout, np.ones(1))
    ends = np.cumsum([part.size for part in start[:5]])

    def log_evidences(spread, unequal, tau):
        def density(u):
            parts = (x.reshape(like.shape) for x, like in zip(np.split(u, ends[:-1]), start, strict=False))
            scales = (
                np.array([[spread]]),
                unequal[:, None],
                np.array([[tau]])[: int(paired)],
                np.zeros((1, 1)),
            )
            return hierarchy.log_density(model._replace(cases=cases), Position(*parts, *scales))

        cases, steps = model.cases._replace(dof=np.array(1e13)), np.eye(ends[-1])
        top, single = density(0 * steps[0]), np.array([density(a) for a in steps])
        hessian = np.array([[density(a + b) for b in steps] for a in steps]) - single - single[:, None] + top
        slope = single - top - hessian.diagonal() / 2
        ours = top - slope @ np.linalg.solve(hessian, slope) / 2 - np.linalg.slogdet(-hessian)[1] / 2
        own = groups @ (spread * np.exp(hierarchy.UNEQUAL_SD * unequal))
        covariance = model.matrix @ np.linalg.inv(model.precision) @ model.matrix.T + np.diag(
            own**2 + NOISE**2
        )
        if paired:
            covariance += tau**2 * (layout.persons == layout.persons[:, None])
        prior = -(spread**2 + paired * tau**2 + unequal @ unequal) / 2
        return ours - stats.multivariate_normal.logpdf(y, cov=covariance) - prior

    first, second = (
        log_evidences(rng.uniform(0.05, 1), rng.normal(size=2), rng.uniform(0.05, 1)) for _ in "ab"
    )
    assert first == pytest.approx(second, abs=1e-3)


def test_mixing_knows_a_slow_chain_and_chains_that_disagree():
    noise = np.random.default_rng(0).normal(size=(2, 4000, 3))
    noise[..., 1] = signal.lfilter([1], [1, -0.9], noise[..., 1], axis=1)
    noise[0, :, 2] += 1
    r_hat, effective = mixing(noise)
    np.testing.assert_allclose(effective[:2], [8000, 8000 * 0.1 / 1.9], rtol=0.25)
    assert r_hat[:2].max() < 1.02 and r_hat[2] > 1.1
