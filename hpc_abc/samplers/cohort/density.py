"""The posterior's density in `coordinates`. It imports JAX."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from scipy import linalg

from hpc_abc.samplers.cohort.coordinates import (
    Common,
    Hierarchy,
    Level,
    Persons,
    Position,
    Quadratic,
    each_row,
)
from hpc_abc.samplers.cohort.hierarchy import NOISE_SD, UNEQUAL_DOF, UNEQUAL_SD, Draws
from hpc_abc.samplers.cohort.likelihood import energy

TINY = 1e-6  # the least spread
RIDGE = 1e-5  # of a precision's diagonal, so that it stays positive definite in single precision


class Guided(NamedTuple):
    """Under the guide, the deviations d of each kind have the posterior N(M Mᵀ g, M Mᵀ)."""

    spread: Array  # (kinds, q) σ, and S = diag σ
    factor: Array  # (kinds, q, q) L, where L Lᵀ = I + S P S
    root: Array  # M = S L⁻ᵀ


def _guided(curvature: Any, spread: Array) -> Guided:
    identity = jnp.broadcast_to(jnp.eye(spread.shape[1]), curvature.shape)
    precision = identity + spread[..., None] * curvature * (1 + RIDGE * identity) * spread[:, None]
    factor = lax.linalg.cholesky(precision, symmetrize_input=False)
    return Guided(spread, factor, spread[..., None] * solve_triangular(factor, identity, lower=True).mT)


def _log_determinants(triangles: Array) -> Array:
    return jnp.log((triangles * jnp.eye(triangles.shape[-1])).sum(axis=-1)).sum(axis=-1)


def _deviations(level: Level, guided: Guided, slope: Any, u: Array, drift: Array) -> tuple[Array, Any, Any]:
    """M (Mᵀ g + u), the deviations, and minus the log of their prior and of their Jacobian.

    A shift of all deviations along the basis is undone by β, so no data hold it back. It gets coordinates of
    its own, `drift`. The part of M u that they replace is spare, and is given a normal density that leaves
    u about standard.
    """
    scatter, usual = each_row(level, guided.root, u), level.shares @ guided.spread
    free = each_row(level, guided.root @ guided.root.mT, slope) + scatter
    deviation = free + level.basis @ (usual * drift.reshape(usual.shape) - level.basis.T @ free)

    whitening = jnp.tensordot(level.shares, guided.factor.mT / guided.spread[:, None], 1)  # a mean of M⁻¹
    spare = (whitening * (level.basis.T @ scatter)[:, None]).sum(axis=-1)
    prior = 0.5 * (((deviation / (level.kinds @ guided.spread)) ** 2).sum() + (spare**2).sum())
    volume = level.kinds.sum(axis=0) @ _log_determinants(guided.factor)
    return free, deviation, prior + volume - _log_determinants(whitening * usual[:, None]).sum()


def _of_persons(model: Hierarchy, persons: Persons, guide: Quadratic, root: Array) -> Quadratic:
    """With the deviations of their cases integrated out: (I − P M Mᵀ) g and (I − P M Mᵀ) P, summed."""
    left = jnp.eye(root.shape[-1]) - guide.curvature @ root @ root.mT
    slope = persons.members @ each_row(model.level, left, guide.slope)
    return Quadratic(slope, jnp.tensordot(persons.visits, left @ guide.curvature, 1))


def _split(model: Hierarchy, row: Array) -> Common:
    q, k = len(model.spread_scale), model.cases.outputs.shape[-1]
    rows = np.cumsum([model.matrix.shape[1], 1, model.layout.groups.shape[1]])
    fitted, spread, unequal, person_spread = jnp.split(row[0, :-k].reshape(-1, q), rows)
    return Common(fitted, spread, unequal, person_spread, row[0, -k:])


def _spreads(common: Common, spread_scale: np.ndarray) -> tuple[Array, Array]:
    """Each group's σ, and minus the log of their prior and of their Jacobian.

    Many cases pin down every group's σ, but never the common one that the prior speaks of. With that as a
    coordinate, each quantity would have a thin and curved ridge.
    """
    unequal = linalg.helmert(len(common.unequal), full=True).T @ common.unequal
    spread = (jnp.abs(common.spread) + TINY) * jnp.exp(UNEQUAL_SD * (unequal - unequal.mean(axis=0)))
    above = UNEQUAL_SD * unequal.mean(axis=0)  # the log of their geometric mean over the common σ
    of_common = 0.5 * (common.spread * jnp.exp(-above) / spread_scale) ** 2 + above
    return spread, of_common.sum() + (UNEQUAL_DOF + 1) / 2 * jnp.log1p(unequal**2 / UNEQUAL_DOF).sum()


def unpack(model: Hierarchy, guide: Quadratic, x: Position) -> tuple[Draws, Array]:
    """The draw at a position, and minus the log of its prior there."""
    common = _split(model, x.common)
    spread, prior = _spreads(common, model.spread_scale)
    cases, slope = _guided(guide.curvature, spread), guide.slope
    person_spread, shared = jnp.zeros(len(model.spread_scale)), 0
    if persons := model.persons:
        own, person_spread = _of_persons(model, persons, guide, cases.root), jnp.abs(common.person_spread[0])
        people = _guided(own.curvature, jnp.tile(person_spread + TINY, (len(persons.visits), 1)))
        free, effect, more = _deviations(persons.level, people, own.slope, x.persons, x.person_drift)
        prior += more + 0.5 * ((person_spread / model.spread_scale) ** 2).sum()
        slope = slope - each_row(model.level, guide.curvature, persons.members.T @ free)
        shared = persons.members.T @ effect
    _, deviation, more = _deviations(model.level, cases, slope, x.cases, x.drift)
    beta = common.fitted - model.projection @ (shared + deviation)  # a shift, with a Jacobian of 1
    prior += 0.5 * ((beta * (model.precision @ beta)).sum() + (common.log_noise**2).sum() / NOISE_SD**2)
    z = model.matrix @ beta + shared + deviation
    return Draws(beta, spread, person_spread, common.log_noise, z), prior + more


def log_density(model: Hierarchy, guide: Quadratic, x: Position) -> Array:
    draw, prior = unpack(model, guide, x)
    return -prior - energy(model.cases, draw.z[:, None], draw.log_noise[None], jnp).sum()
