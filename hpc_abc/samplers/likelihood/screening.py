"""Finds outputs that are independent of θ and of all the others. Leaving those out loses nothing."""

import numpy as np
import scipy
from scipy import special

from hpc_abc.samplers.likelihood.outputs import z_scores
from hpc_abc.samplers.smc_abc.moments import LAGS

FEW, WIDEST = 12, 200  # outputs, between which they are screened: every pair of them is tested
ROWS = 5_000
FALSE_ALARMS = 1e-4  # of keeping a useless output, which brings in all those that it is correlated with


def _single_z_scores(columns: np.ndarray) -> np.ndarray:
    return z_scores(columns, 1e-12).astype(np.float32)


def _levels(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's rank, and the rank's distance from the middle. No outlier can sway these."""
    ranks = _single_z_scores(scipy.stats.rankdata(columns, axis=0))
    return ranks, _single_z_scores(np.abs(ranks))


def _is_beyond_chance(squares: np.ndarray, tests: int, trials: int) -> np.ndarray:
    return special.chdtrc(tests, squares) < FALSE_ALARMS / trials


def _depends(features: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each feature, whether it is correlated with one of the others."""
    squares = (features.T @ others) ** 2 / len(features)
    return _is_beyond_chance(squares.max(axis=1), 1, squares.size)


def _depend_together(features: np.ndarray, others: np.ndarray) -> bool:
    """Whether many weak correlations add up to more than chance."""
    count = len(features)
    excess = ((features.T @ others) ** 2).sum() / count - features.var(axis=0).sum() * others.var(
        axis=0
    ).sum()
    variance = 2 * np.prod([((both.T @ both / count) ** 2).sum() for both in (features, others)])
    return bool(excess > 4 * np.sqrt(variance))


def _levels_of_some(x: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    step = -(-len(x) // ROWS)
    return *_levels(outputs[::step]), np.hstack(_levels(x[::step]))


def plainly_informative(x: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """A mask of the outputs whose own level or size changes with θ."""
    ranks, sizes, theta = _levels_of_some(x, outputs)
    return np.logical_or(*np.split(_depends(np.hstack([ranks, sizes]), theta), 2))


def informative(x: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """A mask of the outputs (n, outputs) to keep, given the features x (n, inputs) of their θ."""
    everything = np.ones(outputs.shape[1], bool)
    if not max(FEW, x.shape[1]) < outputs.shape[1] <= WIDEST:
        return everything
    ranks, sizes, theta = _levels_of_some(x, outputs)
    both, others, kept = np.hstack([ranks, sizes]), theta, ~everything
    for feature in theta.T:  # θ may set a correlation alone
        squares = (ranks.T * feature @ ranks) ** 2 / ((ranks.T * feature) ** 2 @ ranks**2 + 1e-9)
        kept |= _is_beyond_chance(squares.max(axis=1), 1, squares.size * theta.shape[1])
    while True:
        more = kept | _depends(both, others).reshape(2, -1).any(axis=0)
        if more.all() or (others is not theta and (more == kept).all()):
            break
        kept, others = more, np.hstack([theta, both[:, np.tile(more, 2)]])
    if more.all() or not more.any():
        return everything
    rest = ranks[:, ~more]
    lagged = np.column_stack([(rest[:, lag:] * rest[:, :-lag]).sum(axis=1) for lag in range(1, LAGS + 1)])
    tested = rest, sizes[:, ~more], _single_z_scores(np.column_stack([lagged, rest.sum(axis=1)]))
    return everything if any(_depend_together(features, theta) for features in tested) else more
