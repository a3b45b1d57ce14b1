"""Coordinates of `hierarchy`'s model that chains can cross.

A case's data pin down some combinations of its quantities and leave others to the population, so neither
centred nor non-centred coordinates suit it. Each deviation is standardised instead by the posterior that it
would have, at the present spreads, under a normal stand-in for its likelihood: the guide. That is only a
change of variables, so a poor guide slows the chains and biases nothing.

The guide does not follow the groups' means. Those wander along curved ridges, where it would mislead.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from hpc_abc.samplers.cohort.hierarchy import Layout, prior_precision
from hpc_abc.samplers.cohort.likelihood import Likelihoods, mean_slopes


class Level(NamedTuple):
    """The cases, or the persons."""

    kinds: np.ndarray  # (rows, kinds) 1 for a case's group; or for how often a person is in each group
    basis: np.ndarray  # (rows, r) orthonormal, of the shifts of their deviations that β can undo
    shares: np.ndarray  # (r, kinds) of each kind in those

    @classmethod
    def of(cls, kinds: np.ndarray, basis: np.ndarray) -> "Level":
        return cls(kinds, basis, (basis**2).T @ kinds)


class Persons(NamedTuple):
    level: Level
    visits: np.ndarray  # (kinds, groups)
    members: np.ndarray  # (persons, n) 1 for each one's cases


class Hierarchy(NamedTuple):
    cases: Likelihoods
    layout: Layout
    matrix: np.ndarray  # (n, p) X
    projection: np.ndarray  # (p, n) its pseudo-inverse
    precision: np.ndarray  # (p, p) of β's prior
    spread_scale: np.ndarray  # (q,) of the half-normal priors of σ and τ
    level: Level
    persons: Persons | None


class Quadratic(NamedTuple):
    """The log likelihood g · d − d · P d ÷ 2 of each row's deviation d. Rows of one kind share P."""

    slope: Any  # (rows, q) g
    curvature: Any  # (kinds, q, q) P


class Common(NamedTuple):
    """The coordinates that bear on all cases."""

    fitted: Any  # (p, q) the regression of the cases' z on X, which the data pin down, where β is loose
    spread: Any  # (1, q) ± the geometric mean of the groups' σ, whose log would have a long tail
    unequal: Any  # (groups, q) the sum and Helmert's contrasts of their log σ about the common one, scaled
    person_spread: Any  # (1, q) ± τ, or no row
    log_noise: Any  # (k,)

    def joined(self) -> np.ndarray:
        return np.concatenate([part.ravel() for part in self])[None]


class Position(NamedTuple):
    """The rows of each part are preconditioned one by one."""

    common: Any  # all of `Common` in one row, as many cases leave only thin ridges among them
    cases: Any  # (n, q) d, standardised
    persons: Any  # (persons, q) b, likewise
    drift: Any  # (r · q, 1) the part of d that X could explain, in its sds
    person_drift: Any  # (r′ · q, 1) likewise, of b


def each_row(level: Level, matrices: Any, rows: Any) -> Any:
    """Each row (rows, q) times the matrix (kinds, q, q) of its kind."""
    return (level.kinds[..., None] * rows[:, None]).reshape(len(rows), -1) @ matrices.mT.reshape(
        -1, rows.shape[1]
    )


def make_guide(model: Hierarchy, z: np.ndarray, log_noise: np.ndarray) -> Quadratic:
    """From the likelihoods about some draws z (n, points, q)."""
    (gradient, information), centre = mean_slopes(model.cases, z, log_noise), z.mean(axis=1)
    curvature = np.tensordot((model.layout.groups / model.layout.groups.sum(axis=0)).T, information, 1)
    deviation = centre - model.matrix @ (model.projection @ centre)
    return Quadratic(gradient + each_row(model.level, curvature, deviation), curvature)


def _persons(layout: Layout, basis: np.ndarray) -> Persons | None:
    if layout.persons is None:
        return None
    members = np.eye(layout.persons.max() + 1)[:, layout.persons]
    visits, kinds = np.unique(members @ layout.groups, axis=0, return_inverse=True)
    # Of X's columns, b can mimic those combinations that are the same for all of a person's cases.
    roots = np.sqrt(members.sum(axis=1))[:, None]
    vectors, cosines, _ = np.linalg.svd(members / roots @ basis, full_matrices=False)
    own_basis = scipy.linalg.orth(vectors[:, cosines > 1 - 1e-6] / roots)
    return Persons(Level.of(np.eye(len(visits))[kinds], own_basis), visits, members)


def build(cases: Likelihoods, layout: Layout, spread_scale: np.ndarray) -> Hierarchy:
    groups, whole = layout.groups / np.sqrt(layout.groups.sum(axis=0)), scipy.linalg.orth(layout.matrix)
    basis = np.hstack([groups, whole @ scipy.linalg.null_space(groups.T @ whole)])
    regression = layout.matrix, np.linalg.pinv(layout.matrix), prior_precision(layout)
    level = Level.of(layout.groups, basis)
    return Hierarchy(cases, layout, *regression, spread_scale, level, _persons(layout, basis))
