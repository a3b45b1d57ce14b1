"""Where the chains start: near the mode of the model without persons."""

from typing import NamedTuple

import numpy as np
import scipy

from hpc_abc.samplers.cohort.coordinates import Common, Hierarchy, Position, Quadratic, make_guide
from hpc_abc.samplers.cohort.likelihood import Laplace, laplace

PASSES = 4  # of expectation-maximisation


class Start(NamedTuple):
    position: Position
    roots: Position  # for each row of the position, a root (d, d) of its rough covariance
    guide: Quadratic


def _maximised(model: Hierarchy, log_noise: np.ndarray) -> tuple[Laplace, np.ndarray]:
    """The cases and the spreads (q,), by Laplace's approximation to each case."""
    n, q = model.cases.centre.shape
    mean, spread = np.zeros((n, q)), np.ones(q)
    for _ in range(PASSES):
        found = laplace(model.cases, mean[:, None], np.tile(spread, (n, 1, 1)), log_noise)
        doubt = np.linalg.inv(found.information[:, 0] + np.diag(spread**-2)).diagonal(axis1=1, axis2=2)
        mean = model.matrix @ (model.projection @ found.mode[:, 0])
        variance = ((found.mode[:, 0] - mean) ** 2 + doubt).mean(axis=0)
        spread = np.minimum(np.sqrt(variance), model.spread_scale)
    return found, spread


def find_start(model: Hierarchy) -> Start:
    (n, q), log_noise = model.cases.centre.shape, np.zeros((1, model.cases.outputs.shape[-1]))
    found, spread = _maximised(model, log_noise)
    persons, person_drifts = model.persons.level.basis.shape if model.persons else (0, 0)
    unequal, of_persons = np.zeros((model.layout.groups.shape[1], q)), spread[None][:persons]
    common = Common(model.projection @ found.mode[:, 0], spread[None], unequal, of_persons, log_noise[0])
    shapes = (n, q), (persons, q), (model.level.basis.shape[1] * q, 1), (person_drifts * q, 1)

    own = found.information[:, 0] + np.diag(spread**-2)
    precision = np.einsum("na,nb,nij->aibj", model.matrix, model.matrix, own).reshape(common.fitted.size, -1)
    of_fitted = np.linalg.inv(np.linalg.cholesky(precision + np.kron(model.precision, np.eye(q)))).T
    of_scales = np.hstack([spread, unequal.ravel() + 3, of_persons.ravel(), log_noise[0] + 1]) / np.sqrt(n)
    of_common = scipy.linalg.block_diag(of_fitted, np.diag(of_scales))[None]
    roots = Position(of_common, *(np.tile(np.eye(size), (rows, 1, 1)) for rows, size in shapes))
    position = Position(common.joined(), *map(np.zeros, shapes))
    return Start(position, roots, make_guide(model, found.mode, log_noise))
