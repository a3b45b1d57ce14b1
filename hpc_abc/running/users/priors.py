"""A user's prior, from Python or from a job file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.problem.priors import NormalisedPrior
from hpc_abc.problem.scipy_prior import ScipyPrior
from hpc_abc.running.users.data import check_name

MAX_PARAMETERS = 200


def check_prior(marginals: Any) -> NormalisedPrior:
    if isinstance(marginals, NormalisedPrior):
        return marginals
    if not isinstance(marginals, Mapping) or not 1 <= len(marginals) <= MAX_PARAMETERS:
        raise InputError(
            f"the prior should be a dict of 1 to {MAX_PARAMETERS} frozen scipy.stats distributions, "
            'such as {"rate": scipy.stats.uniform(0, 1)}'
        )
    for name, marginal in marginals.items():
        check_name("parameter", name)
        try:
            with np.errstate(all="ignore"):
                (low,), (high,) = (np.ravel(marginal.ppf(np.array([level]))) for level in (1e-9, 1 - 1e-9))
        except (AttributeError, TypeError, ValueError):
            raise InputError(
                f"the prior of {name!r} should be a frozen scipy.stats distribution of one number, "
                f"such as scipy.stats.uniform(0, 1), not {marginal!r:.60}"
            ) from None
        if not low < high:
            raise InputError(
                f"the prior of {name!r}, {describe(marginal)}, has no spread or is not valid. "
                "Mind that scipy.stats.uniform takes the lower end and the width"
            )
    return ScipyPrior(dict(marginals))


def describe(marginal: Any) -> str:
    if not hasattr(marginal, "kwds"):
        return marginal if isinstance(marginal, str) else type(marginal).__name__
    name, (low, high) = marginal.dist.name, marginal.support()
    if name in ("uniform", "loguniform", "reciprocal", "randint") and low < high:
        return f"{name} from {low:.12g} to {high:.12g}"
    arguments = [*map(str, marginal.args), *(f"{key}={value}" for key, value in marginal.kwds.items())]
    call = f"{name}({', '.join(arguments)})"
    # scipy's arguments are a start and a width, or limits in units of the scale, and read as a wrong range.
    return f"{call} from {low:.12g} to {high:.12g}" if -np.inf < low < high < np.inf else call
