"""What one posterior (draws, parameters) has learned, and how well its particles describe it."""

import numpy as np

UNINFORMED = 0.8  # posterior over prior standard deviation: above this, most of the prior's variance remains
EDGE = 0.05  # the share of the prior that counts as each of its edges
ROUGH = 0.2  # Monte Carlo error, in posterior standard deviations, beyond which the spreads shrink too
PILED = 0.25  # the share of the posterior on one edge that suggests the truth lies beyond it
LEANS = 0.75  # the share of the posterior in an outer third of the prior that makes it low, or high


def spread_ratio(quantiles: np.ndarray) -> np.ndarray:
    """Posterior over prior standard deviation, from the draws' quantiles in the prior (its CDF at each)."""
    return quantiles.std(axis=-2) * np.sqrt(12)


def edge_mass(quantiles: np.ndarray) -> np.ndarray:
    """The share of draws on the prior's lower and upper edge, (2, parameters)."""
    return np.array([(quantiles < EDGE).mean(axis=0), (quantiles > 1 - EDGE).mean(axis=0)])


def leaning(quantiles: np.ndarray) -> np.ndarray:
    """Which parameters are low for their prior, and which are high: (2, parameters)."""
    return np.array([(quantiles < 1 / 3).mean(axis=0), (quantiles > 2 / 3).mean(axis=0)]) > LEANS


def monte_carlo_error(samples: np.ndarray, families: np.ndarray) -> np.ndarray:
    """The standard error of each posterior mean, in posterior standard deviations.

    Particles that descend from one ancestor are correlated, so each family counts as one cluster
    (Chan and Lai 2013). With a single family nothing can be said, and the error is NaN.
    """
    codes = np.unique(families, return_inverse=True)[1]
    totals = np.zeros((codes.max() + 1, samples.shape[1]))
    np.add.at(totals, codes, samples - samples.mean(axis=0))
    between_families = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
    if between_families <= 0:
        return np.full(samples.shape[1], np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt((totals**2).sum(axis=0) / between_families) / len(codes) / samples.std(axis=0)
