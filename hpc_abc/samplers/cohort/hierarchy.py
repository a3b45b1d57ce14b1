"""The model, in the coordinates where each case's own prior is a standard normal.

    z_i = x_i β + b_person(i) + d_i,   d_i ~ N(0, σ²_group(i)),   b ~ N(0, τ²),   y_i ~ p(y | z_i, noise)

x_i marks the case's group and holds its covariates. Each quantity has its own β, σ and τ.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from hpc_abc.samplers.cohort.likelihood import Likelihoods, energy, laplace

# The priors. A group's mean is a standard normal, like a case, and half of that variance is common to all.
EFFECT_SD = 1.0  # of the difference between two groups, and of a covariate's coefficient
UNEQUAL_SD = 0.3  # of a group's log σ about the common one
NOISE_SD = 0.5  # of a noise scale's log about the stated one

TINY = 1e-9
TYPICAL_SPREAD = 0.3  # only to choose the sampler's coordinates


class Layout(NamedTuple):
    """Who is who, among n cases."""

    groups: np.ndarray  # (n, groups) 1 for a case's own
    covariates: np.ndarray  # (n, columns), 0 at the setting where the groups are compared
    persons: np.ndarray | None = None  # (n,) from 0, if some cases are of the same person

    @property
    def matrix(self) -> np.ndarray:
        return np.hstack([self.groups, self.covariates])


class Hierarchy(NamedTuple):
    cases: Likelihoods
    layout: Layout
    matrix: np.ndarray  # (n, p) X
    projection: np.ndarray  # (p, n) its pseudo-inverse
    basis: np.ndarray  # (n, r) orthonormal, of its columns
    person_basis: (
        np.ndarray
    )  # (persons, r′) likewise, of what in them is the same for all of a person's cases
    precision: np.ndarray  # (p, p) of β's prior
    spread_scale: np.ndarray  # (q,) of the half-normal priors of σ and τ
    sharpness: np.ndarray  # (q,) λ: the precision with which a case's own data give each quantity


class Position(NamedTuple):
    """The sampler's coordinates. The rows of each part are preconditioned one by one."""

    fitted: Any  # (1, p · q) the regression of the cases' z on X, which the data pin down, where β is loose
    cases: Any  # (n, q) d, scaled
    persons: Any  # (persons, q) b plus the mean of the person's d, scaled
    drift: Any  # (r · q, 1) the part of d that X could explain, in its sds
    person_drift: Any  # (r′ · q, 1) likewise, of b
    spread: Any  # (q, 1) ± the common σ, whose log would have a long tail
    unequal: Any  # (groups · q, 1)
    person_spread: Any  # (q, 1) ± τ
    log_noise: Any  # (k, 1)


class Draws(NamedTuple):
    """One draw, or many along the first axes."""

    coefficients: Any  # (p, q) β
    spread: Any  # (groups, q) σ
    person_spread: Any  # (q,) τ, or 0
    log_noise: Any  # (k,)
    z: Any  # (n, q)


def _scale(spread: Any, sharpness: Any, xp: Any) -> Any:
    """A deviation's sd given its case's data: centred if those are sharp, and non-centred if they are not."""
    return spread / xp.sqrt(1 + spread * spread * sharpness)


def _deviations(scaled: Any, drift: Any, basis: Any, spread: Any, scale: Any, xp: Any) -> tuple[Any, Any]:
    """Deviations from their coordinates, and minus the log of the Jacobian and of the spare part's density.

    A shift of all deviations along the basis is undone by β, so no data hold it back. It gets coordinates of
    its own, `drift`. The part of `scaled` that they replace is spare, and is given a normal density.
    """
    deviation, usual_scale, usual_spread = scale * scaled, scale.mean(axis=0), spread.mean(axis=0)
    spare, drift = basis.T @ deviation, drift.reshape(-1, scaled.shape[1])
    of_spare = (0.5 * (spare / usual_scale) ** 2 + xp.log(usual_scale / usual_spread)).sum()
    return deviation + basis @ (usual_spread * drift - spare), of_spare - xp.log(scale).sum()


def _normal_energy(deviation: Any, spread: Any, xp: Any) -> Any:
    return (0.5 * (deviation / spread) ** 2 + xp.log(spread)).sum()


def _half_normal_energy(spread: Any, scale: Any) -> Any:
    return 0.5 * ((spread / scale[:, None]) ** 2).sum()


def unpack(model: Hierarchy, x: Position, xp: Any = np) -> tuple[Draws, Any]:
    """The draw at a position, and minus the log of its prior. The shifts have a Jacobian of 1."""
    q, persons = len(model.sharpness), model.layout.persons
    spread = (xp.abs(x.spread.T) + TINY) * xp.exp(UNEQUAL_SD * x.unequal.reshape(-1, q))
    own = model.layout.groups @ spread
    scale = _scale(own, model.sharpness, xp)
    deviation, prior = _deviations(x.cases, x.drift, model.basis, own, scale, xp)
    prior += _normal_energy(deviation, own, xp) + _half_normal_energy(x.spread, model.spread_scale)
    person_spread = xp.zeros(q)
    if persons is not None:
        person_spread = xp.abs(x.person_spread[:, 0]) + TINY
        members = (persons[:, None] == xp.arange(len(x.persons))).astype(deviation.dtype)
        visits = members.sum(axis=0)[:, None]
        scale = _scale(person_spread, visits * model.sharpness, xp)
        effect, more = _deviations(
            x.persons, x.person_drift, model.person_basis, person_spread[None], scale, xp
        )
        # Where the data are sharp, it is the sum of b and the person's mean d that they pin down.
        effect -= (1 - (scale / person_spread) ** 2) * (members.T @ deviation) / visits
        prior += more + _normal_energy(effect, person_spread, xp)
        prior += _half_normal_energy(x.person_spread, model.spread_scale)
        deviation = deviation + members @ effect
    beta = x.fitted.reshape(-1, q) - model.projection @ deviation
    prior += 0.5 * (beta * (model.precision @ beta)).sum()
    prior += 0.5 * (x.unequal**2).sum() + 0.5 * (x.log_noise**2).sum() / NOISE_SD**2
    return Draws(beta, spread, person_spread, x.log_noise[:, 0], model.matrix @ beta + deviation), prior


def log_density(model: Hierarchy, x: Position, xp: Any = np) -> Any:
    draw, prior = unpack(model, x, xp)
    return -prior - energy(model.cases, draw.z[:, None], draw.log_noise[None], xp).sum()


def prior_precision(layout: Layout) -> np.ndarray:
    groups, own = layout.groups.shape[1], EFFECT_SD**2 / 2
    covariance = EFFECT_SD**2 * np.eye(layout.matrix.shape[1])
    covariance[:groups, :groups] = own * np.eye(groups) + 1 - own
    return np.linalg.inv(covariance)


def _bases(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    basis = linalg.orth(layout.matrix)
    if layout.persons is None:
        return basis, basis[:0, :0]
    members = np.eye(layout.persons.max() + 1)[layout.persons]
    roots = np.sqrt(members.sum(axis=0))
    vectors, cosines, _ = np.linalg.svd((members / roots).T @ basis, full_matrices=False)
    return basis, linalg.orth(vectors[:, cosines > 1 - 1e-6] / roots[:, None])


def build(
    cases: Likelihoods, layout: Layout, spread_scale: np.ndarray
) -> tuple[Hierarchy, Position, Position]:
    """The model, a position to start near, and its rough uncertainty, from each case's own mode."""
    (n, q), k = cases.centre.shape, cases.outputs.shape[-1]
    alone = laplace(cases, np.zeros((n, 1, q)), np.ones((n, 1, q)), np.zeros((1, k)))
    modes, information = alone.mode[:, 0], alone.information[:, 0]
    among_others = np.linalg.inv(information + np.eye(q) / TYPICAL_SPREAD**2).diagonal(axis1=1, axis2=2)
    sharpness = np.maximum(np.median(1 / among_others, axis=0) - 1 / TYPICAL_SPREAD**2, 0)
    projection = np.linalg.pinv(layout.matrix)
    bases, precision = _bases(layout), prior_precision(layout)
    model = Hierarchy(cases, layout, layout.matrix, projection, *bases, precision, spread_scale, sharpness)

    fitted = projection @ modes
    deviation = modes - layout.matrix @ fitted
    spread = np.sqrt(deviation.var(axis=0) + 0.25 / (sharpness + 1 / TYPICAL_SPREAD**2))
    scale, persons = _scale(spread, sharpness, np), np.zeros((0, q))
    if layout.persons is not None:
        own = [deviation[layout.persons == person] for person in range(layout.persons.max() + 1)]
        persons = np.array([rows.mean(axis=0) / _scale(spread, len(rows) * sharpness, np) for rows in own])
    common, unequal = spread[:, None], np.zeros((layout.groups.shape[1] * q, 1))
    of_persons = common if len(persons) else common[:0]
    drift, person_drift = (np.zeros((basis.shape[1] * q, 1)) for basis in bases)
    scales = common, unequal, of_persons, np.zeros((k, 1))
    start = Position(fitted.reshape(1, -1), deviation / scale, persons, drift, person_drift, *scales)
    sharpest = information.diagonal(axis1=1, axis2=2) + 1 / spread**2
    rough = Position(*(np.full(part.shape, 0.3) for part in start))._replace(
        fitted=((layout.matrix**2).T @ sharpest + 1).reshape(1, -1) ** -0.5, cases=sharpest**-0.5 / scale
    )
    return model, start, rough._replace(spread=0.2 * common, person_spread=0.2 * of_persons)
