import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpc_abc.errors import InputError
from hpc_abc.files.checkpoints import trees
from hpc_abc.summaries import Summary, apply
from hpc_abc.summaries.features import fit_features
from hpc_abc.summaries.summary import expand, standardised

X = np.random.default_rng(0).lognormal(3, 2, (200, 9))


def network(**options):
    rng, features = np.random.default_rng(1), fit_features(X, np.arange(8), **options)
    shapes = {"weights0": (len(features.mean), 64), "bias0": 64, "weights1": (64, 7), "bias1": 7}
    return Summary(features, {name: rng.normal(0, 0.2, shape) for name, shape in shapes.items()})


def test_the_expansion_is_powers_then_pair_products():
    assert expand(np.array([[2.0, 3, 5]]), 3).tolist() == [[2, 3, 5, 4, 9, 25, 8, 27, 125, 6, 10, 15]]
    assert expand(X[:, :8], 3).shape[1] == 52


@given(st.integers(0, 199), st.integers(1, 40), st.sampled_from([{"powers": 3}, {"compress": True}]))
def test_a_row_does_not_depend_on_its_batch(start, count, options):
    summary, rows = network(**options), slice(start, start + count)
    np.testing.assert_array_equal(apply(summary, X[rows]), apply(summary, np.asfortranarray(X))[rows])


@pytest.mark.filterwarnings("error")
def test_only_a_needed_value_can_spoil_a_row():
    x = X[:4].copy()
    x[0, 8], x[1, 0], x[2, 1], x[3, 2] = np.nan, np.nan, np.inf, 0
    assert np.isnan(apply(network(compress=True), x)).all(axis=1).tolist() == [False, True, True, False]


def test_terms_are_standardised_and_a_constant_product_stays_finite():
    x = np.column_stack([X[:, 0], 1 / X[:, 0]])
    terms = standardised(fit_features(x, np.arange(2), powers=2), x)
    np.testing.assert_allclose(terms.std(axis=0), [1, 1, 1, 1, 0], atol=1e-9)
    with pytest.raises(InputError, match="as large as"):
        fit_features(X * 1e100, np.arange(2), powers=4)


def test_a_summary_is_a_tree_of_plain_arrays():
    summary = network(powers=3)
    copy = trees.unflatten(trees.flatten(summary), Summary)
    np.testing.assert_array_equal(apply(copy, X), apply(summary, X))


def test_applying_and_checking_load_no_learning_library():
    script = (
        "import sys; from hpc_abc.summaries import apply, dssl, neural; "
        "print({'sklearn', 'jax', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
