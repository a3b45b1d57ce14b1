"""The MAP estimate: the mode of a kernel density estimate of the posterior (Dutta et al. 2022, Fig 1)."""

import numpy as np
from scipy.optimize import minimize

BANDWIDTH = 0.45  # the kernel's spread, as a share of the sample's
MOST_JOINT = 12  # parameters; the estimate over more peaks at each draw, so each is taken alone
FIRST_STEP = 0.05  # scipy's starting simplex for Nelder-Mead, which the published estimates used


def to_coordinates(values: np.ndarray, logarithmic: np.ndarray | None) -> np.ndarray:
    """A copy of values (..., parameters) with the logarithm taken of the marked parameters."""
    coordinates = np.array(values, dtype=float)
    if logarithmic is not None:
        np.log(coordinates, out=coordinates, where=np.asarray(logarithmic))
    return coordinates


def kde_mode(samples: np.ndarray, logarithmic: np.ndarray | None = None) -> np.ndarray:
    """The mode that Nelder-Mead reaches from the mean of samples (draws, parameters), in natural units.

    The density is that of `scipy.stats.gaussian_kde`, taken in the logarithm of the marked parameters.
    A mode is a weighted mean of the samples, so it lies inside the prior's range.
    """
    points = to_coordinates(samples, logarithmic)
    mode = points[0]
    if (points != mode).any():
        mode = _mode_weights(points) @ points
    if logarithmic is not None:
        np.exp(mode, out=mode, where=np.asarray(logarithmic))
    return np.clip(mode, np.min(samples, axis=0), np.max(samples, axis=0))  # against rounding


def most_probable(samples: np.ndarray, logarithmic: np.ndarray, discrete: np.ndarray) -> np.ndarray:
    """The MAP: the commonest values of the discrete parameters, and the mode of the others given those."""
    if samples.shape[1] > MOST_JOINT:
        columns = (slice(i, i + 1) for i in range(samples.shape[1]))
        return np.hstack([most_probable(samples[:, i], logarithmic[i], discrete[i]) for i in columns])
    if discrete.any():
        _, owners = np.unique(samples[:, discrete], axis=0, return_inverse=True)
        samples = samples[owners == np.bincount(owners).argmax()]
    return kde_mode(samples, logarithmic)


def _mode_weights(points: np.ndarray) -> np.ndarray:
    """Each sample's share of the density at the mode."""
    mean = points.mean(axis=0)
    whitening = _whitening(points) / BANDWIDTH
    centres = (points - mean) @ whitening
    offsets = -0.5 * (centres**2).sum(axis=1)

    def kernels(point: np.ndarray) -> np.ndarray:
        return np.exp(centres @ point + offsets - 0.5 * (point @ point))

    # In several dimensions this density has many modes. Nelder-Mead only has to choose among them...
    steps = FIRST_STEP * np.where(mean == 0, points.std(axis=0), mean)[:, None] * whitening
    start = np.zeros(whitening.shape[1])
    simplex = np.vstack([start, steps[: len(start)]])
    options = {"initial_simplex": simplex, "xatol": 0.01, "fatol": np.inf}
    point = minimize(lambda x: -kernels(x).sum(), start, method="Nelder-Mead", options=options).x
    # ...as mean shift climbs the rest of the way in far fewer steps.
    for _ in range(2000):
        exponents = centres @ point + offsets
        weights = np.exp(exponents - exponents.max())
        weights /= weights.sum()
        point, previous = weights @ centres, point
        if np.abs(point - previous).max() < 1e-9:
            break
    return weights


def _whitening(points: np.ndarray) -> np.ndarray:
    """A matrix (parameters, rank) that gives the points unit covariance, less directions with no spread."""
    spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), np.inf)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points / spread, rowvar=False)))
    kept = variances > 1e-10 * variances[-1]
    return axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]
