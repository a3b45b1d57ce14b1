import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hpc_abc.models.lanes import WIDTH, _unary, emit_exp2, load, log, store

exp2 = _unary(emit_exp2)


@numba.njit
def functions(table):
    x = load(table, 0)
    store(table, 1, exp2(x))
    store(table, 2, log(exp2(x)))
    store(table, 3, max(3, x) * 5 / 4 - 2 / max(x, 1) + 1)


@given(arrays(np.float32, WIDTH, elements=st.floats(-120, 120, width=32)))
def test_functions_agree_with_numpy(x):
    table = np.tile(x, (4, 1))
    functions(table)
    x, exponential, logarithm, mixed = table.astype(float)
    np.testing.assert_allclose(exponential, np.exp2(x), rtol=1e-5)
    np.testing.assert_allclose(logarithm, np.log(exponential), rtol=3e-7, atol=3e-7)
    np.testing.assert_allclose(mixed, np.maximum(3, x) * 5 / 4 - 2 / np.maximum(x, 1) + 1, rtol=1e-6)
