"""Which parameters differ between two cohorts, with the recordings as the observations.

1. The particles give a regression g(y) ≈ E[θ | y]. Its mean over the recordings differs between the cohorts
   by Δ, whose sampling covariance comes from the recordings alone.
2. Biomarkers blur parameters together: a true shift δ shows as Δ = R δ + noise, where R is the resolution
   matrix of inverse theory. Unless R is the identity, many δ explain one Δ.
3. So we average over which parameters changed (a spike-and-slab prior), and claim a shift only where
   nearly every explanation needs it.

Parameters are in widths of the box throughout.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

LEVEL = 0.05  # for all parameters together
CERTAIN = 0.9  # the chance of a change, from which it is claimed
CERTAIN_OF_A_TWIN = 0.995  # which only a change too large for the other twin to make can reach
RIDGE = 0.01  # as if each feature had noise of a tenth of its spread, which no recording is without
SIZES = np.geomspace(0.02, 0.3, 8)  # τ: the typical size of a change, each as likely as the others
CURVATURE = 0.25  # the share of single models' departures from R θ that a cohort's mean keeps
ROUGHNESS = 0.05  # no entry of R is trusted more finely, or its errors would tell twin parameters apart
STEPS_PER_PARAMETER = 1000
ALIKE, TWINS = 0.7, 0.95  # cosines between the effects of two parameters
FAINT = 0.1  # the length of a column of R


def _features(outputs: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each biomarker's standard score, its square and its normal score. NaN stays NaN.

    No feature joins two biomarkers, so a recording that lacks some still counts for the rest. Values stop at
    the ends of the reference, so one wild recording has little weight.
    """
    ordered = np.sort(reference, axis=0)
    scores = (outputs.clip(ordered[0], ordered[-1]) - ordered.mean(axis=0)) / (ordered.std(axis=0) + 1e-300)
    quantiles = special.ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
    normal = [np.interp(y, knots, quantiles) for y, knots in zip(outputs.T, ordered.T, strict=True)]
    return np.column_stack([scores, scores**2, *normal])


def _covariance(rows: np.ndarray) -> np.ndarray:
    return np.atleast_2d(np.cov(rows, rowvar=False))


@dataclass(frozen=True)
class Inverse:
    """g, from biomarkers back to parameters."""

    outputs: np.ndarray  # of the particles
    weights: np.ndarray  # (features, parameters)
    resolution: np.ndarray  # R[j, k]: how far g's j moves when parameter k moves by 1
    spread: np.ndarray  # the covariance of g over the particles
    error: np.ndarray  # the covariance of Δ − R δ, for a Δ of length 1: R is a line through a curved model

    @staticmethod
    def fit(theta: np.ndarray, outputs: np.ndarray) -> "Inverse":
        x = _features(outputs, outputs)
        x, theta = x - x.mean(axis=0), theta - theta.mean(axis=0)
        solver = np.linalg.solve(x.T @ x + RIDGE * len(x) * np.eye(x.shape[1]), x.T)
        weights, leverage = solver @ theta, np.einsum("nf,fn->n", x, solver)[:, None] + 1 / len(x)
        g = (x @ weights - leverage * theta) / (1 - leverage)  # leave-one-out, or few particles flatter R
        resolution = np.linalg.lstsq(theta, g, rcond=None)[0].T
        spread, curvature = _covariance(g), _covariance(g - theta @ resolution.T)
        error = CURVATURE * curvature / (np.trace(spread) + 1e-300) + ROUGHNESS**2 * np.eye(len(spread))
        return Inverse(outputs, weights, resolution, spread, error)

    def mean(self, recordings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of g, and its sampling covariance."""
        x = _features(recordings, self.outputs)
        centre, counts = np.nanmean(x, axis=0), np.isfinite(x).sum(axis=0)
        influence = np.nan_to_num(x - centre) / np.sqrt(counts * (counts - 1)) @ self.weights
        return centre @ self.weights, influence.T @ influence

    @property
    def effects(self) -> np.ndarray:
        """R, with zeros for each parameter whose effect is too faint to tell from R's own errors."""
        return self.resolution * (np.linalg.norm(self.resolution, axis=0) > FAINT)

    def confounded(self, cosine: float = ALIKE) -> np.ndarray:
        """(parameters, parameters): the pairs whose effects on the biomarkers are alike, or opposite."""
        products = self.effects.T @ np.linalg.solve(self.error, self.effects)
        lengths = np.sqrt(np.diag(products))
        return (np.abs(products) > cosine * np.outer(lengths, lengths)) & ~np.eye(len(lengths), dtype=bool)


def explanations(design: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws of δ, given seen ~ N(design δ, I). A δ_j is 0 or N(0, τ²).

    The share that changed has the prior Beta(1, parameters), under which nothing changed half of the time.
    Metropolis moves over the set that changed, with δ, τ and that share integrated out.
    """
    count = design.shape[1]

    @cache
    def posterior(changed: frozenset[int]) -> tuple[np.ndarray, ...]:
        """For each τ: the log weight, and δ's mean and variance along the axes."""
        columns = design[:, sorted(changed)]
        strength, axes = np.linalg.eigh(columns.T @ columns)
        pull = axes.T @ columns.T @ seen
        variance = 1 / (strength + SIZES[:, None] ** -2)
        log_evidence = 0.5 * (pull**2 * variance + np.log(variance / SIZES[:, None] ** 2)).sum(axis=1)
        log_prior = special.betaln(1 + len(changed), 2 * count - len(changed))
        return log_evidence + log_prior, pull * variance, variance, axes

    def log_weight(changed: frozenset[int]) -> float:
        return np.logaddexp.reduce(posterior(changed)[0])

    changed, draws = frozenset(range(count)), np.zeros((STEPS_PER_PARAMETER * count, count))
    for draw in draws:
        proposed = changed ^ set(rng.integers(count, size=rng.integers(1, 4)).tolist())
        if np.log(rng.random()) < log_weight(proposed) - log_weight(changed):
            changed = proposed
        log_weights, mean, variance, axes = posterior(changed)
        size = np.argmax(log_weights + rng.gumbel(size=len(SIZES)))
        draw[sorted(changed)] = axes @ rng.normal(mean[size], np.sqrt(variance[size]))
    return draws[len(draws) // 10 :]


class Shifts(NamedTuple):
    """From one cohort to another, for each parameter."""

    shift: np.ndarray
    low: np.ndarray  # of a 95% interval
    high: np.ndarray
    p: np.ndarray  # two-sided, that the recordings look alike in g; another parameter may be why they do not
    chance: np.ndarray  # that this parameter changed
    significant: np.ndarray
    differ: bool  # the recordings, whatever the cause


def shifts(
    inverse: Inverse, first: np.ndarray, second: np.ndarray, rng: np.random.Generator, level: float = LEVEL
) -> Shifts:
    """`first` and `second` are recordings (rows, biomarkers), with NaN where one lacks a value."""
    (before, first_noise), (after, second_noise) = inverse.mean(first), inverse.mean(second)
    difference, sampling, count = after - before, first_noise + second_noise, len(before)
    rows = min(np.isfinite(recordings).sum(axis=0).min() for recordings in (first, second))
    error = np.sqrt(np.diag(sampling)) + 1e-12
    p = 2 * scipy.stats.t.sf(np.abs(difference) / error, rows - 1)

    # Few rows leave directions in which the covariance seems to be 0, so the particles lend it theirs.
    noise = sampling + inverse.spread * count / rows**2 + 1e-10 * np.eye(count)
    noise += inverse.error * (difference @ difference)
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    draws = explanations(whiten @ inverse.resolution, whiten @ difference, rng)

    low, shift, high = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    # A parameter that needs no change may still hide one, as large as the recordings could not have shown.
    # Its interval takes in the fit of that parameter alone to what the shifts leave unexplained.
    effects = whiten @ inverse.effects
    precision = (effects**2).sum(axis=0) + 1e-24
    alone = shift + effects.T @ whiten @ (difference - inverse.resolution @ shift) / precision
    margin = scipy.stats.t.ppf(0.975, rows - 1) * np.maximum(error, precision**-0.5)
    low = np.min([low, shift - margin, alone - margin], axis=0).clip(min=np.minimum(low, -1))
    high = np.max([high, shift + margin, alone + margin], axis=0).clip(max=np.maximum(high, 1))
    chance = (draws != 0).mean(axis=0)
    enough = np.where(inverse.confounded(TWINS).any(axis=1), CERTAIN_OF_A_TWIN, CERTAIN)
    differs = p < level / count
    significant = differs & (chance > enough) & (shift != 0)
    return Shifts(shift, low, high, p, chance, significant, bool(differs.any()))
