"""The evidence by bridge sampling (Meng and Wong 1996), with its error (Frühwirth-Schnatter 2004).

A product over the stages of tempering is low wherever a stage mixed poorly, and cannot tell. The bridge needs
only the final draws, and fresh ones from a mixture q that was fitted to others.
"""

import numpy as np
from scipy import optimize, special

from hpc_abc.problem.priors import Prior

ALLOWED_DRAWS = 2_000  # that measure the mass within a constraint


def bridge(of_posterior: np.ndarray, of_mixture: np.ndarray) -> tuple[float, float]:
    """log Z and its standard error, from log(prior · likelihood ÷ q) at both kinds of draw.

    `of_posterior` is (snapshots, chains), and each chain counts as one draw. `of_mixture` is (draws,).
    """
    if not np.isfinite(of_mixture).any():
        return np.nan, np.nan
    log_odds = np.log(of_posterior.shape[1] / len(of_mixture))

    def overlaps(log_z: float) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's chance of being taken for one of the other kind. Their sums are equal at the true Z."""
        return (
            special.expit(log_z - log_odds - of_posterior).mean(axis=0),
            special.expit(of_mixture + log_odds - log_z),
        )

    def imbalance(log_z: float) -> float:
        ours, theirs = overlaps(log_z)
        return ours.sum() - theirs.sum()

    low, high = of_posterior.min() - 50, max(of_posterior.max(), of_mixture.max()) + 50
    if imbalance(low) >= 0:  # no draw from the mixture came near
        return np.nan, np.nan
    log_z = optimize.brentq(imbalance, low, high)
    if overlaps(log_z)[1].sum() < 2:  # the error could not be told either
        return np.nan, np.nan
    return log_z, float(np.sqrt(sum(x.var(ddof=1) / x.mean() ** 2 / len(x) for x in overlaps(log_z))))


def log_prior_mass(prior: Prior, rng: np.random.Generator) -> tuple[float, float]:
    """log ∫ exp(prior.log_density), and its standard error, which is 0 without a constraint."""
    size, allowed, drawn = len(prior.names), 0, 0
    while allowed < ALLOWED_DRAWS:
        allowed += int(prior.allows(rng.standard_normal((ALLOWED_DRAWS, size))).sum())
        drawn += ALLOWED_DRAWS
    share = allowed / drawn
    return size / 2 * np.log(2 * np.pi) + np.log(share), np.sqrt((1 - share) / allowed)
