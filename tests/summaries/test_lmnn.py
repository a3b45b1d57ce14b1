import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpc_abc.summaries.lmnn import loss, projection, target_neighbours


def donors(seed, groups):
    labels = np.arange(26) % groups
    x = np.random.default_rng(seed).normal(size=(26, 3)) + labels[:, None]
    return x - x.mean(axis=0), labels


def plain_loss(points, labels, targets, regularisation):
    distances = ((points[:, None] - points) ** 2).sum(axis=2)
    return sum(
        regularisation * distances[i, j]
        + (1 - regularisation) * np.maximum(0, 1 + distances[i, j] - distances[i, labels != labels[i]]).sum()
        for i, row in enumerate(targets)
        for j in row
    )


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(2, 4), st.integers(1, 5), st.floats(0.1, 0.9))
def test_the_quick_loss_and_its_gradient_are_those_of_the_definition(
    seed, groups, neighbours, regularisation
):
    x, labels = donors(seed, groups)
    targets = target_neighbours(x, labels, neighbours)
    components, direction = np.random.default_rng(seed + 100).normal(size=(2, 2, 3))
    value, gradient = loss(x, labels, targets, regularisation, components)
    here, there = (
        plain_loss(x @ (components + h * direction).T, labels, targets, regularisation) for h in (0, 1e-8)
    )
    assert value == pytest.approx(here)
    assert np.vdot(gradient, direction) == pytest.approx((there - here) / 1e-8, rel=1e-3, abs=1e-2)


def test_the_metric_is_that_of_metric_learn():
    """Recorded from version 0.7.0, with init="pca" and learn_rate=1e-3."""
    recorded = [[0.29857, 0.01576, -0.04394], [0.01576, 0.22908, 0.16776], [-0.04394, 0.16776, 0.1332]]
    found = projection(*donors(0, 3), 3, 0.5, 2)
    np.testing.assert_allclose(found @ found.T, recorded, atol=1e-4)
