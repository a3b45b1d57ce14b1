"""A distance that needs no tuning, learned from a run's own simulations.

Outputs are put on one scale, and their tails are compressed. If there are more outputs than parameters, the
distance is measured mainly along the canonical directions: those that tell most about the parameters.
"""

from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.smc_abc.moments import NO_LAYOUT, pooled_moments

KNEE = 3.0  # outputs count linearly up to about this many spreads from their median, then logarithmically
POINTS_PER_FEATURE = 10
MOST_PRODUCTS = 100  # with more features than this, the products of pairs are left out
FAVOUR = 10.0  # of the pooled moments, so that they make principal components of their own
REMAINDER = 0.2  # the weight of all outputs alike, so that none is ever ignored altogether
ROWS_FOR_SCALES = 1_000
ROWS_FOR_DIRECTIONS = 50_000
SHRINK = 1.5


class Metric(NamedTuple):
    centre: np.ndarray  # (outputs,)
    spread: np.ndarray  # (outputs,)
    projection: np.ndarray  # (features, summaries)
    remainder: np.ndarray  # () the weight of the plain distance
    reached: np.ndarray  # () whether the data lie among the simulations
    layout: np.ndarray = NO_LAYOUT  # for the pooled moments, which are the first features

    def _scaled(self, outputs: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            ratio = (outputs - self.centre) / (KNEE * self.spread)
        return KNEE * np.arcsinh(np.clip(ratio, -1e300, 1e300))

    def compare(self, outputs: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distances (n,) from the data, and the differences (n, summaries) of their summaries."""
        scaled, target = self._scaled(outputs), self._scaled(observed[None])
        moments = pooled_moments(scaled, self.layout) - pooled_moments(target, self.layout)
        pooled, single = np.split(self.projection, [moments.shape[1]])
        differences = (_features(scaled, len(single)) - _features(target, len(single))) @ single
        differences += moments @ pooled
        plain = self.remainder**2 * _squares(scaled - target) / len(observed)
        return np.sqrt(_squares(differences) + plain), differences


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def _feature_count(columns: int, points: int) -> int:
    """As many as the points support: the values, then their squares, then the products of pairs."""
    affordable, everything = points // POINTS_PER_FEATURE, columns * (columns + 3) // 2
    if everything <= min(affordable, MOST_PRODUCTS):
        return everything
    return 2 * columns if 2 * columns <= affordable else columns


def _features(values: np.ndarray, count: int) -> np.ndarray:
    if count == (columns := values.shape[1]):
        return values
    if count == 2 * columns:
        return np.hstack([values, values**2])
    return np.hstack([values, *(values[:, i:] * values[:, i, None] for i in range(columns))])


def whitening(centred: np.ndarray, favoured: int = 0) -> np.ndarray:
    """The map to uncorrelated unit variables, for as many principal components as the points support."""
    covariance = centred.T @ centred / len(centred)
    size = np.sqrt(np.diag(covariance))
    inverse = np.divide(1, size, out=np.zeros_like(size), where=size > 1e-9)
    inverse[:favoured] *= FAVOUR
    variances, axes = np.linalg.eigh(covariance * inverse * inverse[:, None])
    kept = slice(-max(1, len(centred) // POINTS_PER_FEATURE), None)
    return inverse[:, None] * axes[:, kept] / np.sqrt(np.abs(variances[kept]) + 1e-9)


def _canonical_directions(white: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Those whose correlation with the parameters is beyond chance, each weighted by its information."""
    count = len(position)
    targets = _features(position - position.mean(axis=0), _feature_count(position.shape[1], count))
    targets = targets - targets.mean(axis=0)
    covariance = white.T @ targets / count @ whitening(targets)
    # Shrink each principal component as far as chance explains its part (James–Stein), with a margin.
    by_chance = SHRINK * covariance.shape[1] / (count * _squares(covariance) + 1e-100)
    covariance *= np.maximum(0, 1 - by_chance)[:, None]
    directions, correlations, _ = np.linalg.svd(covariance, full_matrices=False)
    chance = 1.1 * np.sqrt(np.array(covariance.shape) / count).sum()  # the edge of Wachter's distribution
    explained = np.minimum(correlations[correlations > chance], 1) ** 2
    information = (explained - chance**2) / (1.05 - explained)
    return directions[:, : len(explained)] * np.sqrt(information / information.max(initial=1e-9))


def _quantile(values: np.ndarray, level: float) -> np.ndarray:
    ordered = np.sort(values[-ROWS_FOR_SCALES:], axis=0)
    return ordered[int(level * len(ordered))]


def plain_metric(outputs: np.ndarray, centre: np.ndarray) -> Metric:
    """Each output in units of its typical deviation from `centre`."""
    deviations = np.abs(outputs - centre)
    typical = _quantile(deviations, 2 / 3)
    spread = np.where(typical > 0, typical, deviations.max(axis=0))  # of counts that are mostly the same
    spread = np.where(spread > 1e-13 * np.abs(centre), spread, np.abs(centre) + 1)
    return Metric(centre, spread, np.zeros((len(centre), 0)), np.array(1.0), np.array(True))


def learn_metric(
    position: np.ndarray,
    outputs: np.ndarray,
    observed: np.ndarray,
    layout: np.ndarray = NO_LAYOUT,
) -> Metric:
    """From simulations around the posterior: their positions (n, parameters) and outputs (n, outputs)."""
    position, outputs = position[-ROWS_FOR_DIRECTIONS:], outputs[-ROWS_FOR_DIRECTIONS:]
    metric = plain_metric(outputs, _quantile(outputs, 0.5))
    count, columns = outputs.shape
    reducing = columns > position.shape[1]
    width = _feature_count(columns, count) if reducing else columns
    if not reducing or width > 2 * columns:  # every product is there already
        layout = NO_LAYOUT
    features, target = (
        np.hstack([pooled_moments(x, layout), _features(x, width)])
        for x in map(metric._scaled, (outputs, observed[None]))
    )
    mean = features.mean(axis=0)
    projection = whitening(features := features - mean, favoured=len(mean) - width)
    white = features @ projection
    if _squares((target - mean) @ projection)[0] > 1.5 * _squares(white).max():
        return metric._replace(reached=np.array(False))  # what was learned would be extrapolated
    if reducing:
        projection = projection @ _canonical_directions(white, position)
    return metric._replace(projection=projection, remainder=np.array(REMAINDER), layout=layout)
