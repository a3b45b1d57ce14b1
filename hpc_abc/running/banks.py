"""Who can start from earlier simulations.

A simulation of (θ, x) says the same about the likelihood p(x | θ) whatever distribution θ was drawn from. So
it holds under any prior, seed or data, with no weights, as long as it was not selected by its x.
"""

import hashlib
import inspect

import numpy as np

from hpc_abc import registry
from hpc_abc.files.identity import checksum_of
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model


def obstacle(model: Model, case: Case) -> str:
    """Why the case's sampler cannot start from simulations, or nothing."""
    sampler = model.method(case).sampler
    if "earlier" in inspect.signature(registry.resolve(registry.SAMPLERS[sampler])).parameters:
        return ""
    if model.has_noise:
        return "a run with a noise model cannot start from earlier simulations"
    if model.distance(case, None):
        return "a run with a `distance` cannot start from earlier simulations"
    return f"the method {sampler!r} cannot start from earlier simulations"


def design(case: Case) -> str:
    """Cases that share it share their simulations."""
    return checksum_of([case.conditions, case.gaps, case.observed.shape])


def has_same_conditions(first: Case, second: Case) -> bool:
    return checksum_of(first.conditions) == checksum_of(second.conditions)


def checksum(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
