"""From a user's `prior` and `constraint` to a checked `JointPrior`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.problem import joint
from hpc_abc.problem.batch import generator
from hpc_abc.problem.joint import Factor, JointPrior
from hpc_abc.problem.model import LEVELS
from hpc_abc.problem.priors import NormalisedPrior
from hpc_abc.running.users.data import check_name
from hpc_abc.running.users.importing import own_traceback
from hpc_abc.wording import listed, unknown

MAX_PARAMETERS = 200
LEAST_ALLOWED = 1e-3  # of the prior, by a constraint: each draw from it takes the inverse in tries
TRIED = 20_000  # draws, to find that share
FEW = 200  # draws, to try a conditional prior on


def is_distribution(thing: Any) -> bool:
    return hasattr(thing, "ppf") or hasattr(thing, "icdf")


def describe(marginal: Any) -> str:
    if not hasattr(marginal, "kwds"):
        return f"{marginal!s:.200}" if hasattr(marginal, "icdf") else type(marginal).__name__
    name, (low, high) = marginal.dist.name, marginal.support()
    if name in ("uniform", "loguniform", "reciprocal", "randint") and low < high:
        return f"{name} from {low:.12g} to {high:.12g}"
    arguments = [*map(str, marginal.args), *(f"{key}={value}" for key, value in marginal.kwds.items())]
    call = f"{name}({', '.join(arguments)})"
    # scipy's arguments are a start and a width, or limits in units of the scale, and read as a wrong range.
    return f"{call} from {low:.12g} to {high:.12g}" if -np.inf < low < high < np.inf else call


def _marginal(name: str, marginal: Any) -> tuple[joint.Map, str]:
    try:
        with np.errstate(all="ignore"):
            (low,), (high,) = (np.ravel(joint.quantile_fn(marginal)(np.array([p]))) for p in (1e-9, 1 - 1e-9))
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"the prior of {name!r} should be a frozen scipy.stats distribution of one number, such as "
            f"scipy.stats.uniform(0, 1), or a constant, not {marginal!r:.60}. "
            "A joint prior has a tuple of names"
        ) from None
    if not low < high:
        raise InputError(
            f"the prior of {name!r}, {describe(marginal)}, has no spread or is not valid. "
            "Mind that scipy.stats.uniform takes the lower end and the width"
        )
    return joint.marginal_map(marginal), describe(marginal)


def _conditional(name: str, function: Callable[..., Any], earlier: list[str]) -> tuple[joint.Map, str]:
    try:
        arguments = inspect.signature(function).parameters.values()
    except ValueError:  # compiled code need not have one
        raise InputError(
            f"the prior of {name!r} should name its parents: lambda a: stats.norm(a, 1)"
        ) from None
    parents = tuple(one.name for one in arguments if one.default is one.empty or one.name in earlier)
    for parent in parents:
        if parent not in earlier:
            hint = unknown("parameter", parent, earlier) if earlier else f"{parent!r} is not one"
            raise InputError(f"the prior of {name!r} is a function of the parameters before it: {hint}")
    return partial(joint.conditional, function, parents), f"given {listed(parents) or 'nothing'}"


def _joint(names: tuple[str, ...], given: Any) -> tuple[joint.Map, str]:
    family = type(given).__name__.removesuffix("_frozen")
    if family not in ("multivariate_normal", "multivariate_t", "dirichlet"):
        raise InputError(
            f"the joint prior of {listed(names)} should be scipy.stats' multivariate_normal, "
            f"multivariate_t or dirichlet, not {given!r:.60}. Write any other as conditionals: "
            '{"a": stats.norm(), "b": lambda a: stats.norm(a, 1)}'
        )
    if family == "dirichlet":
        centre, map_fn = given.alpha, partial(joint.dirichlet, given.alpha)
    else:
        centre, matrix, dof = (
            (given.loc, given.shape, given.df)
            if family == "multivariate_t"
            else (given.mean, given.cov, np.inf)
        )
        try:
            map_fn = partial(joint.multivariate_t, centre, np.linalg.cholesky(matrix), dof)
        except np.linalg.LinAlgError:
            raise InputError(f"the joint prior of {listed(names)} has a singular covariance") from None
    if len(centre) != len(names):
        raise InputError(f"the joint prior of {listed(names)} has {len(centre)} dimensions, not {len(names)}")
    return map_fn, f"{family} of {listed(names, 4)}"


def _whole(prior: NormalisedPrior, z: np.ndarray, _: Any) -> np.ndarray:
    return prior.theta(z)


def _holds(constraint: Callable[[np.ndarray], Any], theta: np.ndarray) -> bool:
    """Several answers must all be true."""
    try:
        answer = constraint(theta)
    except Exception as error:
        raise SimulationError(
            f"The constraint failed at θ = {theta.tolist()}.\n{own_traceback(error)}"
        ) from None
    if isinstance(answer, bool | np.bool_):
        return bool(answer)
    if np.asarray(answer).dtype != bool:
        raise InputError(f"the constraint should return True or False, not {answer!r:.60}")
    return bool(np.all(answer))


def _unconstrained(given: Any, scales: Mapping[str, Any]) -> JointPrior:
    factors: list[Factor] = []
    descriptions: dict[str, Any] = {}
    constants: dict[str, float] = {}
    if isinstance(given, NormalisedPrior):  # of an ABCpy model
        factors.append(Factor(given.names, partial(_whole, given)))
        descriptions, given = dict(given.marginals), {}
    order = list(descriptions)
    for key, value in (*given.items(), *scales.items()):
        names = key if isinstance(key, tuple) else (key,)
        for name in names:
            check_name("parameter", name)
            if name in order or names.count(name) > 1:
                raise InputError(
                    f"{name!r} has two priors. Mind that an inferred noise scale takes its name too"
                )
        if isinstance(value, Real) and len(names) == 1 and -1e308 < value < 1e308:  # type: ignore[operator]
            constants[names[0]] = float(value)
        else:
            if isinstance(key, tuple):
                map_fn, description = _joint(names, value)
            elif callable(value) and not is_distribution(value):
                map_fn, description = _conditional(key, value, order)
            else:
                map_fn, description = _marginal(key, value)
            factors.append(Factor(names, map_fn))
            descriptions |= dict.fromkeys(names, description)
        order += names
    return JointPrior(
        descriptions, tuple(factors), tuple(name for name in order if name not in scales), constants
    )


def _try_out(prior: JointPrior) -> None:
    position = generator("trial").standard_normal((FEW, len(prior.names)))
    try:
        theta, apart = prior.theta(position), prior.theta(position[:2])
    except Exception as error:
        raise InputError(
            "a conditional prior failed. It gets arrays of its parents' values, and should return one "
            f"scipy.stats distribution with those as its arguments.\n{own_traceback(error)}"
        ) from None
    for name in (factor.names[0] for factor in prior.factors if factor.is_conditional):
        column = prior.names.index(name)
        if not np.isfinite(theta[:, column]).all():
            raise InputError(
                f"the prior of {name!r} is not valid for some values of the parameters before it"
            )
        if not np.allclose(apart[:, column], theta[:2, column], rtol=1e-6, atol=0):
            raise InputError(
                f"the prior of {name!r} mixes different draws, or is random. It gets arrays with a value for "
                "each draw: write np.maximum(a, b) and a + b, not np.max([a, b]) and np.sum([a, b])"
            )


def make_prior(
    given: Any, constraint: Callable[[np.ndarray], Any] | None, scales: Mapping[str, Any]
) -> JointPrior:
    """`scales` are the priors of inferred noise scales, which come last."""
    if not isinstance(given, NormalisedPrior | Mapping):
        raise InputError(
            "the prior should be a dict of frozen scipy.stats distributions, "
            'such as {"rate": scipy.stats.uniform(0, 1)}'
        )
    prior = _unconstrained(given, scales)
    if not 1 <= len(prior.names) - len(scales) <= MAX_PARAMETERS:
        raise InputError(
            f"the prior should be a dict of 1 to {MAX_PARAMETERS} distributions, besides any constants"
        )
    _try_out(prior)
    if constraint is None:
        return prior
    prior = replace(prior, constraint_fn=partial(_holds, constraint))
    allowed = prior.allows(generator("trial").standard_normal((TRIED, len(prior.names)))).sum()
    if allowed < LEAST_ALLOWED * TRIED:
        raise InputError(
            f"the constraint excludes nearly all of the prior: it allows {allowed} of {TRIED:,} draws, and "
            f"at least {LEAST_ALLOWED:.1%} are needed. Its θ is {listed(prior.order)}, in that order. "
            "If that is as meant, narrow the prior, or build the constraint into conditional priors"
        )
    return prior


def prior_quantiles(prior: JointPrior) -> np.ndarray:
    """(LEVELS, parameters): exact for a parameter that depends on no other, and else from a large sample."""
    rng, is_alone = generator("quantiles"), []
    for factor in prior.factors:
        is_plain = len(factor.names) == 1 and not factor.is_conditional
        is_alone += [is_plain and prior.constraint_fn is None] * len(factor.names)
    levels = rng.permuted(np.tile(LEVELS[:, None], len(prior.names)), axis=0)
    exact = np.sort(prior.theta(special.ndtri(levels)), axis=0)
    if all(is_alone):
        return exact
    sample = prior.theta(prior.draw(10 * len(LEVELS), rng))
    return np.where(is_alone, exact, np.nanquantile(sample, LEVELS, axis=0))
