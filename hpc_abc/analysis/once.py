"""Several tables and cautions rest on the same pass over a result's cases. It is made once."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from hpc_abc.problem.result import Result

T = TypeVar("T")


def once_for_each_result(compute_fn: Callable[[Result], T]) -> Callable[[Result], T]:
    """The value is kept while the result lives and holds the same posteriors. Callers must not change it."""
    known: dict[int, tuple[list[Any], T]] = {}  # by id, as a dict has no hash

    @wraps(compute_fn)
    def remembered(result: Result) -> T:
        key, parts = id(result), [result.model, *result.values()]
        if key not in known:
            weakref.finalize(result, known.pop, key, None)
        if key not in known or list(map(id, known[key][0])) != list(map(id, parts)):
            known[key] = parts, compute_fn(result)
        return known[key][1]

    return remembered
