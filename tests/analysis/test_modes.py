import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import optimize, stats

from hpc_abc.analysis.modes import kde_modes


def kde_mode(samples, logarithmic=None):
    return kde_modes([samples], logarithmic)[0]


def test_gives_the_published_map(reference):
    samples = pd.read_csv(reference / "data/published_posterior_BPCOe68.csv")
    published = pd.read_csv(reference / "data/published_map.csv", index_col="donor").loc["BPCOe68"]
    np.testing.assert_allclose(kde_mode(samples.to_numpy()), published[samples.columns].astype(float), 1e-6)


def test_each_of_many_samples_reaches_the_same_local_mode_as_scipy():
    rng, scales = np.random.default_rng(0), [100, 10, 1, 1e-2, 1e-3]
    samples = [rng.uniform(0.1, 1, (draws, 5)) * scales for draws in (300, 120, 250, 300, 60, 200)]
    flat = samples[0] * [1, 1, 1, 1, 0]  # of another rank, so it is searched apart
    *modes, _, single = kde_modes([*samples, flat, flat[:1]])
    assert (single == flat[0]).all()
    for draws, mode in zip(samples, modes, strict=True):
        density = stats.gaussian_kde(draws.T, bw_method=0.45)
        found = optimize.minimize(lambda x, f=density: -f(x)[0], draws.mean(axis=0), method="Nelder-Mead")
        np.testing.assert_allclose(mode, found.x, rtol=1e-4)


def test_a_mode_depends_neither_on_its_batch_nor_on_newtons_steps(monkeypatch):
    samples = list(np.random.default_rng(1).uniform(1, 2, (30, 150, 6)))
    found = kde_modes(samples)
    monkeypatch.setattr("hpc_abc.analysis.modes.TOGETHER", 7 * samples[0].size)
    monkeypatch.setattr("hpc_abc.analysis.modes.NEAR", 0)
    np.testing.assert_allclose(found, kde_modes(samples), rtol=1e-6)


def test_a_logarithmic_parameter_peaks_in_its_logarithm():
    samples = np.random.default_rng(0).lognormal(np.log(20), 1, (4000, 1))
    mode = kde_mode(samples, np.array([True]))
    np.testing.assert_allclose(mode, np.exp(kde_mode(np.log(samples))))
    assert kde_mode(samples) < mode


def test_a_constant_or_copied_column_leaves_the_others_alone():
    x = np.random.default_rng(0).gamma(3, size=500)
    mode = kde_mode(x[:, None])[0]
    np.testing.assert_allclose(kde_mode(np.c_[np.full(500, 0.1), x, 2 * x]), [0.1, mode, 2 * mode], rtol=1e-6)


@given(arrays(float, st.tuples(st.integers(1, 12), st.just(3)), elements=st.floats(1e-6, 1e6)))
def test_the_mode_lies_among_the_samples(samples):
    mode = kde_mode(samples, np.array([True, False, True]))
    assert ((samples.min(axis=0) <= mode) & (mode <= samples.max(axis=0))).all()
