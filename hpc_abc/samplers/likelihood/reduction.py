"""Summaries of many outputs: estimates of θ and of their own errors (Fearnhead and Prangle 2012).

They are linear in several kinds of features. Each kind has the ridge that maximises the evidence, so those
that do not help drop out. A simulation's summaries are fitted without it, as those of the data are.
"""

import numpy as np
from scipy import fft

from hpc_abc.samplers.likelihood.outputs import Scale, standardised, z_scores
from hpc_abc.samplers.likelihood.repeats import shape_features
from hpc_abc.samplers.sabc.emulator import monomials
from hpc_abc.samplers.smc_abc.metric import whitening
from hpc_abc.samplers.smc_abc.moments import pooled_moments

LAGS, ENDS = 24, 6  # of one series; several share them
OCTAVES = 4, 8, 16, 32, 64  # of a series' slowest cosines, which are all that a smooth curve has
WIDEST_SQUARED, WIDEST_PAIRED = 300, 20  # outputs
CORE = 0.85  # of the simulations are fitted: the farthest θ would bend the estimates where they matter
THRIFT = 2.0  # times as much as chance explains, a kind must explain to be kept
STANDS_OUT = 30.0  # squared standard errors
ITERATIONS = 10
ROWS_PER_WEIGHT = 8  # of one kind, at least
LEAST_EXPLAINED = 0.002  # of an error's square, for it to be a summary


def _series_features(outputs: np.ndarray, layout: np.ndarray) -> list[np.ndarray]:
    scaled, kinds = np.zeros(outputs.shape, np.float32), list[np.ndarray]()
    for series in layout.T:
        if len(own := series[series >= 0]) > 1:
            # One scale for a whole series, since its lagged products must cancel precisely.
            centre, spread = Scale.pooled(values := outputs[:, own])
            scaled[:, own] = np.arcsinh((values - centre) / (10 * spread))
            kinds += shape_features(values)
    ends = max(1, ENDS // layout.shape[1])
    kinds += [monomials(scaled[:, rows[rows >= 0]], 2)[1:].T for rows in (layout[:ends], layout[-ends:])]
    return [*kinds, *pooled_moments(scaled, layout, LAGS).T[:, :, None]]


def _features(outputs: np.ndarray, layout: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, features), and the kind of each."""
    plain, width = standardised(outputs).astype(np.float32), outputs.shape[1]
    kinds = _series_features(outputs, layout) if layout.size else [plain[:, :0]]
    for series in layout.T:
        cosines = fft.dct(plain[:, series[series >= 0]] if series.max() >= 0 else plain[:, :1])
        kinds += np.split(cosines, [end for end in OCTAVES if 2 * end < len(series)], axis=1)[:-1]
    if width <= WIDEST_PAIRED:
        kinds.append(monomials(plain, 2)[1 + width :].T)
    elif width <= WIDEST_SQUARED:
        kinds.append(plain**2)
    features = np.hstack([plain, standardised(np.hstack(kinds)).astype(np.float32)])
    widths = [width, *(kind.shape[1] for kind in kinds if kind.size)]
    return features, np.repeat(np.arange(len(widths)), widths)


def _regress(
    features: np.ndarray, gram: np.ndarray, kind: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each row's prediction from the other rows, and the last row's leverage. Only the first have targets.

    The ridges are MacKay's. A feature that stands out becomes a kind, so that its old one may drop out.
    """
    count, targets = len(targets), z_scores(targets)
    moments = (features[:count].T @ targets.astype(np.float32)).astype(float)
    # With few simulations the evidence would run on to an exact fit.
    least = np.maximum(ROWS_PER_WEIGHT * np.bincount(kind)[kind] - count, 1e-5 * count)
    ridge, own_kind = least + 0.1 * count, kind.max() + 1 + np.arange(len(kind))
    for _ in range(ITERATIONS):
        inverse = np.linalg.inv(gram + np.diag(ridge))
        weights, determined = inverse @ moments, 1 - ridge * np.diag(inverse)
        squares = count - ((2 * moments - gram @ weights) * weights).sum(axis=0)
        signal = weights**2 / np.maximum(squares / max(count - determined.sum(), 1), 1e-5)
        kind = np.where(signal.max(axis=1) > STANDS_OUT * np.diag(inverse), own_kind, kind)
        best = np.bincount(kind, determined) / np.bincount(kind, signal.mean(axis=1) + 1e-30).clip(1e-30)
        ridge = np.clip(THRIFT * best[kind], least, 1e4 * count)
    fitted, own = features @ weights, features[:count]
    leverage = np.minimum(np.einsum("ij,ij->i", own @ inverse.astype(np.float32), own), 0.99)
    fitted[:count] -= (leverage / (1 - leverage))[:, None] * (targets - fitted[:count])
    return fitted, float(features[-1] @ inverse @ features[-1])


def _explained(fitted: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The share of each target's variance, less what chance could give."""
    return 1 - ((z_scores(targets) - fitted[: len(targets)]) ** 2).mean(axis=0) - 4 / len(targets)


def _unexplained(targets: np.ndarray, known: np.ndarray) -> np.ndarray:
    return targets - known @ np.linalg.lstsq(known, targets)[0]


def summarise(
    x: np.ndarray, outputs: np.ndarray, observed: np.ndarray, layout: np.ndarray
) -> tuple[np.ndarray, float]:
    """(n + 1, summaries) of the outputs and then the data, given the white features x (n, inputs) of θ.

    Also the variance that the fit's own noise gives to the data's estimates, as a share of the posterior's.
    """
    order, count = np.argsort((x**2).sum(axis=1)), int(CORE * len(x))
    features, kind = _features(np.vstack([outputs[order], observed]), layout)
    features -= features[:count].mean(axis=0)
    gram, x = (features[:count].T @ features[:count]).astype(float), x[order[:count]]
    x = z_scores(x @ whitening(x - x.mean(axis=0)) if count >= 10 * x.shape[1] else x)
    means, leverage = _regress(features, gram, kind, x)
    # Along canonical directions, so that those that the outputs do not inform can be left out.
    axes = np.linalg.eigh(means[:count].T @ x + x.T @ means[:count])[1]
    means, x = means @ axes, x @ axes
    means = means[:, _explained(means, x) > 0]
    # The size of an error counts only for what the estimates themselves do not say of it.
    known = np.column_stack([np.ones(count), *(means[:count] ** power for power in (1, 2, 3))])
    errors = np.abs(_unexplained(x, known))
    errors = _unexplained(errors, known)
    sizes = _regress(features, gram, kind, errors)[0]
    summaries = np.hstack([means, sizes[:, _explained(sizes, errors) > LEAST_EXPLAINED]])
    return summaries[np.append(np.argsort(order), -1)], leverage
