"""Nelder-Mead for many small problems at once. Each takes the steps of `scipy.optimize.minimize`.

One at a time, scipy spends most of its time between the evaluations.
"""

from collections.abc import Callable

import numpy as np

CostFn = Callable[[np.ndarray], np.ndarray]  # a point for each problem (problems, dimensions) -> (problems,)

STEPS = 200  # for each dimension, at most
# How far beyond the others' centroid the worst vertex is mirrored, in its own distances from it.
REFLECT, EXPAND, OUTSIDE, INSIDE = 1.0, 2.0, 0.5, -0.5
SHRINK = 0.5
THINNED = 0.7  # once the unfinished problems are fewer than this share, the others are dropped


def nelder_mead(
    costs_fn: Callable[[np.ndarray], CostFn], simplex: np.ndarray, tolerance: float
) -> np.ndarray:
    """Each problem's best vertex, once all of its simplex (problems, vertices, dimensions) is so near to it.

    `costs_fn` gives the cost function of the problems with those indices.
    """
    problems, best = np.arange(len(simplex)), np.empty_like(simplex[:, 0])
    cost_fn, going = costs_fn(problems), np.ones(len(simplex), bool)
    costs = _at_each_vertex(cost_fn, simplex)
    for _ in range(STEPS * simplex.shape[-1]):
        order = np.arange(len(costs))[:, None], costs.argsort(axis=1)
        simplex, costs = simplex[order], costs[order]
        best[problems[going]] = simplex[going, 0]
        going &= np.abs(simplex - simplex[:, :1]).max(axis=(1, 2)) > tolerance
        if not going.any():
            break
        if going.mean() < THINNED:
            problems, simplex, costs, going = problems[going], simplex[going], costs[going], going[going]
            cost_fn = costs_fn(problems)
        if len(stuck := _move_worst(cost_fn, simplex, costs)):
            simplex[stuck] += (SHRINK - 1) * (simplex[stuck] - simplex[stuck, :1])
            costs[stuck] = _at_each_vertex(costs_fn(problems[stuck]), simplex[stuck])
    return best


def _at_each_vertex(cost_fn: CostFn, simplex: np.ndarray) -> np.ndarray:
    return np.column_stack([cost_fn(vertex) for vertex in simplex.swapaxes(0, 1)])


def _move_worst(cost_fn: CostFn, simplex: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Replaces the last vertex of each sorted simplex. Returns the problems that found no better one."""
    centroid = simplex[:, :-1].mean(axis=1)
    away = centroid - simplex[:, -1]
    reflected = cost_fn(centroid + REFLECT * away)
    expands, contracts = reflected < costs[:, 0], reflected >= costs[:, -2]
    reach = np.where(contracts, np.where(reflected < costs[:, -1], OUTSIDE, INSIDE), REFLECT)
    reach[expands] = EXPAND
    second = cost_fn(centroid + reach[:, None] * away)
    is_better = second < np.minimum(reflected, costs[:, -1])
    moved = is_better | ~contracts
    simplex[moved, -1] = (centroid + np.where(is_better, reach, REFLECT)[:, None] * away)[moved]
    costs[moved, -1] = np.where(is_better, second, reflected)[moved]
    return np.flatnonzero(~moved)
