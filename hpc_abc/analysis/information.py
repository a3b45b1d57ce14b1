"""What a posterior (draws, parameters) has learned, and how well its particles describe it."""

import numpy as np

from hpc_abc.analysis.once import once_for_each_result
from hpc_abc.problem.model import LEVELS, Model
from hpc_abc.problem.result import Result

UNINFORMED = 0.8  # posterior over prior standard deviation: above this, most of the prior's variance remains
EDGE = 0.05  # the share of the prior that counts as each of its edges
ROUGH = 0.2  # Monte Carlo error, in posterior standard deviations, beyond which the spreads shrink too
PILED = 0.25  # the share of the posterior on one edge that suggests the truth lies beyond it
STRAIGHT = 1e-12  # the most that rounding takes a uniform prior's levels off their line
LEANS = 0.75  # the share of the posterior in an outer third of the prior that makes it low, or high
LARGEST_COUNT = 1e14  # not far beyond, every float is a whole number
RECURRING = 0.1  # the least share of a discrete prior's distinct quantiles that occur more than once


def _is_discrete(quantiles: np.ndarray) -> bool:
    """Whether a prior's quantiles are whole numbers, or many of their values recur.

    A single tie will not do: a vague gamma prior has many quantiles that round to 0.
    """
    if not np.isfinite(quantiles).all():
        return False
    counts = np.unique(quantiles, return_counts=True)[1]
    are_whole = (quantiles % 1 == 0).all() and np.abs(quantiles).max() < LARGEST_COUNT
    return bool(are_whole or (counts > 1).mean() > RECURRING)


def discrete_parameters(model: Model) -> np.ndarray:
    return np.array([_is_discrete(quantiles) for quantiles in model.prior_quantiles.T])


@once_for_each_result
def logarithmic_parameters(result: Result) -> np.ndarray:
    """Those that are estimated in logs. A prior's far tail may reach 0, though its quantiles do not."""
    lowest = np.min([posterior.samples.min(axis=0) for posterior in result.values()], axis=0)
    return np.array(
        [x.logarithmic and low > 0 for x, low in zip(result.model.parameters, lowest, strict=False)]
    )


def _levels(values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """The prior's distribution function: linear between its quantiles, and on to 0 and 1.

    That is exact for a uniform prior. A discrete value gets the middle of its levels.
    """
    if not np.isfinite(quantiles).all():
        return np.full(values.shape, np.nan)
    knots, owners = np.unique(quantiles, return_inverse=True)
    levels = np.bincount(owners, LEVELS) / np.bincount(owners)
    low, high = prior_ends(quantiles)
    apart = np.array([low < knots[0], *np.ones(len(knots), bool), high > knots[-1]])
    knots, levels = np.r_[low, knots, high][apart], np.r_[0, levels, 1][apart]
    if np.abs(np.interp(knots, [low, high], [0, 1]) - levels).max() < STRAIGHT:
        return np.clip((values - low) / (high - low), 0, 1)  # several times quicker than a search
    return np.interp(values, knots, levels, 0, 1)


def prior_ends(quantiles: np.ndarray) -> np.ndarray:
    """Half a step beyond the first and the last quantile: the ends of a uniform prior."""
    return quantiles[[0, -1]] + (quantiles[[0, -1]] - quantiles[[1, -2]]) / 2


@once_for_each_result
def prior_levels(result: Result) -> np.ndarray:
    """(cases, draws, parameters): where each draw lies in the prior, from 0 to 1. NaN if it is unknown."""
    return levels_in_prior(result.each_sample(), result.model.prior_quantiles, logarithmic_parameters(result))


def levels_in_prior(
    samples: np.ndarray | list[np.ndarray], quantiles: np.ndarray, logarithmic: np.ndarray
) -> np.ndarray:
    """The same for any samples (..., parameters)."""
    levels = np.empty((len(logarithmic), len(samples), *samples[0].shape[:-1]))  # each column is contiguous
    for i, is_log in enumerate(logarithmic):
        column, prior = np.stack([own[..., i] for own in samples], out=levels[i]), quantiles[:, i]
        levels[i] = _levels(np.log(column), np.log(prior)) if is_log else _levels(column, prior)
    return np.moveaxis(levels, 0, -1)


def spread_ratios(result: Result) -> np.ndarray:
    """(cases, parameters). A discrete prior's own levels spread less than uniform ones."""
    ratios = spread_ratio(prior_levels(result))
    for i in np.flatnonzero(discrete_parameters(result.model)):
        quantiles = result.model.prior_quantiles[:, i]
        ratios[:, i] /= spread_ratio(_levels(quantiles, quantiles)[:, None])[0] or np.nan
    return ratios


def spread_ratio(quantiles: np.ndarray) -> np.ndarray:
    """Posterior over prior standard deviation, from the draws' quantiles in the prior (its CDF at each)."""
    return quantiles.std(axis=-2) * np.sqrt(12)


def edge_mass(quantiles: np.ndarray) -> np.ndarray:
    """The share of draws on the prior's lower and upper edge, (2, ..., parameters)."""
    return np.array([(quantiles < EDGE).mean(axis=-2), (quantiles > 1 - EDGE).mean(axis=-2)])


def leaning(quantiles: np.ndarray) -> np.ndarray:
    """Which parameters are low for their prior, and which are high: (2, parameters)."""
    return np.array([(quantiles < 1 / 3).mean(axis=0), (quantiles > 2 / 3).mean(axis=0)]) > LEANS


def monte_carlo_error(samples: np.ndarray, families: np.ndarray) -> np.ndarray:
    """The standard error of each posterior mean, in posterior standard deviations.

    Particles that descend from one ancestor are correlated, so each family counts as one cluster
    (Chan and Lai 2013). With a single family nothing can be said, and the error is NaN.
    """
    codes = np.unique(families, return_inverse=True)[1]
    between_families = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
    if between_families <= 0:
        return np.full(samples.shape[1], np.nan)
    centred = np.ascontiguousarray((samples - samples[0]).T)  # so that one value alone is exactly 0
    centred -= centred.mean(axis=1, keepdims=True)
    totals = np.array([np.bincount(codes, column) for column in centred])
    squares = np.einsum("ij,ij->i", centred, centred)
    squares[squares == 0] = np.inf
    return np.sqrt((totals**2).sum(axis=1) / between_families / len(codes) / squares)
