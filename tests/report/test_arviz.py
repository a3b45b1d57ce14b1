import matplotlib.figure
import numpy as np
import pytest
from scipy import stats

import hpc_abc

arviz = pytest.importorskip("arviz")


def counts(theta, rng):
    """Some simulations fail, and some are all zeros."""
    return np.full(4, np.inf) if rng.random() < 0.1 else rng.poisson(theta[0], 4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif(not hasattr(arviz, "plot_ppc"), reason="ArviZ 1 has other plots")
@pytest.mark.parametrize("shift", [0, np.array([0.1, 0.2, 0.3, 0.4])], ids=["counts", "reals"])
def test_failed_and_constant_draws_can_be_plotted_and_are_read_back(tmp_path, monkeypatch, shift):
    monkeypatch.setattr(arviz.Numba, "numba_flag", False)  # ArviZ would compile its densities for seconds

    def simulate(theta, rng):
        return counts(theta, rng) + shift

    store, observed = tmp_path / "x.h5", np.array([0, 1, 0, 0]) + shift
    posterior = hpc_abc.infer(
        simulate, {"rate": stats.uniform(0, 3)}, observed, 60, 2000, method="smc-abc", out=store, quiet=True
    )
    failed = ~np.isfinite(posterior.predictive).any(axis=1)
    assert failed.any() and (posterior.predictive == shift).all(axis=1).any()
    for data in (arviz.from_netcdf(store), posterior.to_arviz()):
        assert data.posterior_predictive["draw"].values.tolist() == np.flatnonzero(~failed).tolist()
        arviz.plot_ppc(data, ax=(axes := matplotlib.figure.Figure().subplots()))
        assert len(axes.lines) > (~failed).sum()
    read = hpc_abc.load(store)
    assert read.predictive.dtype == float and np.isnan(read.predictive[failed]).all()
    np.testing.assert_array_equal(read.predictive[~failed], posterior.predictive[~failed])
    np.testing.assert_array_equal(read.simulated, posterior.simulated)
