"""Large-margin nearest neighbours (Weinberger and Saul 2009), by gradient descent from principal components.

The rules for the step and for stopping are those of metric-learn 0.7.0, so that the projections agree.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.metrics import euclidean_distances
from threadpoolctl import threadpool_limits

from hpc_abc.errors import InputError

FIRST_RATE = 1e-3  # suits standardised terms
GROWTH = 1.01  # of the rate after each step; a step that is too long halves it
FEWEST_STEPS, MOST_STEPS = 50, 998
SETTLED = 1e-3  # a smaller fall of the loss ends the descent

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def target_neighbours(x: np.ndarray, labels: np.ndarray, neighbours: int) -> np.ndarray:
    """(donors, neighbours): each donor's nearest others in its own group."""
    targets = np.empty((len(x), neighbours), int)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        distances = euclidean_distances(x[members], squared=True)
        np.fill_diagonal(distances, np.inf)
        targets[members] = members[np.argsort(distances)[:, :neighbours]]
    return targets


def loss(
    x: np.ndarray, labels: np.ndarray, targets: np.ndarray, regularisation: float, components: np.ndarray
) -> tuple[float, np.ndarray]:
    """μ Σ d(i, j) + (1 − μ) Σ max(0, 1 + d(i, j) − d(i, l)), and its gradient by the components.

    d is the squared distance after projection, j a target of i, l a donor of another group, and μ the
    regularisation. The terms add up to one weight for each pair of donors, which makes this quick.
    """
    points, push = x @ components.T, 1 - regularisation
    distances = cdist(points, points, "sqeuclidean")
    margins = 1 + np.take_along_axis(distances, targets, axis=1)
    # [target, donor, other]: a donor of another group lies inside the margin around that target.
    violated = (distances < margins.T[:, :, None]) & (labels[:, None] != labels)
    by_target = violated.sum(axis=2, dtype=np.uint16).T
    weights = -push * violated.sum(axis=0, dtype=np.uint16)
    np.put_along_axis(weights, targets, regularisation + push * by_target, axis=1)
    degrees = weights.sum(axis=0) + weights.sum(axis=1)
    forces = degrees[:, None] * points - weights @ points - weights.T @ points
    return push * int(by_target.sum()) + float(np.vdot(weights, distances)), 2 * forces.T @ x


def _descend(loss_fn: Loss, position: np.ndarray) -> np.ndarray:
    (value, gradient), rate = loss_fn(position), FIRST_RATE
    for step in range(1, MOST_STEPS + 1):
        while (found := loss_fn(proposed := position - rate * gradient))[0] > value:
            rate /= 2
        fall = value - found[0]
        position, (value, gradient), rate = proposed, found, rate * GROWTH
        if step >= FEWEST_STEPS and fall < SETTLED:
            break
    return position


def projection(
    terms: np.ndarray, labels: np.ndarray, neighbours: int, regularisation: float, components: int
) -> np.ndarray:
    """(terms, components), from centred terms (donors, terms)."""
    with threadpool_limits(1):  # threads would change the rounding
        # LMNN never leaves the span of the donors, so working there costs nothing and bounds its matrices.
        span = np.linalg.svd(terms, full_matrices=False).Vh.T
        if components > span.shape[1]:
            raise InputError(f"DSSL can learn at most {span.shape[1]} components here, not {components}")
        x, codes = terms @ span, np.unique_inverse(labels).inverse_indices
        loss_fn = partial(loss, x, codes, target_neighbours(x, codes, neighbours), regularisation)
        return span @ _descend(loss_fn, PCA(components, random_state=0).fit(x).components_).T
