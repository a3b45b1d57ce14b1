import numpy as np

from hpc_abc.populations.drivers import WELL_EXPLAINED, find_drivers


def test_a_parameter_that_only_goes_along_with_a_driver_is_not_blamed():
    cause, other, noise = np.random.default_rng(0).normal(size=(3, 400))
    theta = np.c_[cause, cause + 0.3 * noise, other]
    outputs = np.c_[np.exp(0.3 * cause) - 0.2 * other]
    assert np.corrcoef(theta[:, 1], outputs[:, 0])[0, 1] > 0.7  # the control: a correlation would blame it
    found = find_drivers(theta, outputs)
    assert (np.sign(found.effect) * found.drives).ravel().tolist() == [1, 0, -1]
    assert found.explained[0] > 0.95


def test_a_curved_effect_shows_as_unexplained_and_copies_add_no_certainty():
    theta = np.random.default_rng(0).uniform(-1, 1, (40, 8))
    found = find_drivers(theta.repeat(50, axis=0), theta.repeat(50, axis=0)[:, :1] ** 2)
    assert np.abs(found.effect).max() > 0.2 and not found.drives.any()
    assert found.explained[0] < WELL_EXPLAINED


def test_too_few_distinct_models_have_no_drivers():
    theta = np.random.default_rng(0).normal(size=(3, 4))
    assert not find_drivers(theta, theta[:, :2]).drives.any()
