"""A distribution as a job file writes it."""

import difflib
from collections.abc import Iterable
from typing import Any

from hpc_abc.errors import InputError

JOINT = {"multivariate_normal": "mean and cov", "multivariate_t": "loc, shape and df", "dirichlet": "alpha"}
_SPELLINGS = {"normal": "norm", "log-uniform": "loguniform"}
# Familiar names that are too unlike scipy's for a search by spelling.
_FAMILIAR = {"gaussian": "norm", "exponential": "expon", "student-t": "t", "triangular": "triang"}


def distribution(place: str, table: dict[str, Any]) -> Any:
    """A distribution of scipy.stats by its name and keywords. Uniform ones take `low` and `high`."""
    from numpy.linalg import LinAlgError
    from scipy import stats

    table = dict(table)
    name = str(table.pop("distribution", "uniform"))
    name = _SPELLINGS.get(name, name)
    if name in JOINT:
        try:
            return getattr(stats, name)(**table)
        except (TypeError, ValueError, LinAlgError) as error:
            raise InputError(f"{place}: the distribution {name} takes {JOINT[name]}: {error}") from None
    if not all(type(x) is float or (type(x) is int and abs(x) < 2**63) for x in table.values()):
        raise InputError(f"{place}: every setting but the distribution should be a number, such as 2 or 1e20")
    if name in ("uniform", "loguniform"):
        if table.keys() != {"low", "high"}:
            raise InputError(f"{place}: give the range as `low` and `high`")
        low, high = table["low"], table["high"]
        return stats.uniform(low, high - low) if name == "uniform" else stats.loguniform(low, high)
    families = {
        n: f for n, f in vars(stats).items() if isinstance(f, stats.rv_continuous | stats.rv_discrete)
    }
    if name not in families:
        raise InputError(f"{place}: {_unknown_distribution(name, families)}")
    try:
        return families[name](**table)
    except TypeError:
        keys = "loc, scale" if isinstance(families[name], stats.rv_continuous) else "loc"
        if shapes := families[name].shapes:
            keys = f"{shapes}, {keys}"
        raise InputError(f"{place}: the distribution {name} takes {keys}") from None


def _unknown_distribution(name: str, families: Iterable[str]) -> str:
    """scipy has too many to list."""
    spellings = {family: family for family in families} | _SPELLINGS | _FAMILIAR
    near = difflib.get_close_matches(name.lower(), spellings, n=3, cutoff=0.5)
    guesses = " or ".join(dict.fromkeys(repr(spellings[spelling]) for spelling in near))
    hint = f"Did you mean {guesses}?" if near else "Use a name from scipy.stats, such as 'norm' or 'gamma'."
    return f"unknown distribution {name!r}. {hint}"
