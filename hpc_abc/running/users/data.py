"""From a user's data, as they were given, to checked cases."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.files.jobs.inference import MAX_CASES
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.result import ONLY
from hpc_abc.running.users.gaps import gaps_of
from hpc_abc.running.users.simulator import in_order, labels_of, own_traceback
from hpc_abc.wording import listed, unknown

Function = Callable[..., Any]
Labels = tuple[str, ...]


def check_name(kind: str, name: Any) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"the name of a {kind} should be printable text, not {name!r}")


def _by_case(what: str, given: Any, names: list[str], named: bool) -> dict[str, Any]:
    """With one array of data, the argument is that case's own."""
    if given is None:
        return {}
    given = given.to_dict() if hasattr(given, "to_dict") and not hasattr(given, "columns") else given
    if named and not isinstance(given, Mapping):
        raise InputError(f"{what} should be a dict, with the names of the data sets as its keys")
    by_case = dict(given) if named else {ONLY: given}
    known = set(names)
    if strangers := [name for name in by_case if name not in known]:
        raise InputError(f"{what}: {unknown('data set', str(strangers[0]), names[:20])}")
    return by_case


def _text(value: Any) -> str:
    is_missing = value is None or (isinstance(value, float) and np.isnan(value))
    return "" if is_missing else str(value).strip()


def _mapping(what: str, name: str, own: Any) -> dict[str, Any]:
    if not isinstance(own, Mapping) or not all(isinstance(key, str) for key in own):
        raise InputError(f"the {what} of {name!r} should be a dict with names as its keys, not {own!r:.60}")
    return dict(own)


def given_cohort(observed: Any, conditions: Any = None, groups: Any = None, covariates: Any = None) -> Cohort:
    """The arguments of `infer`. The data are still as the user gave them."""
    named = isinstance(observed, Mapping)
    if named and not 1 <= len(observed) <= MAX_CASES:
        raise InputError(f"there should be 1 to {MAX_CASES:,} data sets, not {len(observed):,}")
    data = dict(observed) if named else {ONLY: observed}
    for name in data:
        check_name("data set", name)
    conditions, groups, covariates = (
        _by_case(what, given, list(data), named)
        for what, given in (("conditions", conditions), ("groups", groups), ("covariates", covariates))
    )

    def case(name: str) -> Case:
        facts = {key: _text(x) for key, x in _mapping("covariates", name, covariates.get(name, {})).items()}
        own = _mapping("conditions", name, conditions.get(name, {}))
        return Case(name, data[name], own, _text(groups.get(name)), {key: x for key, x in facts.items() if x})

    return Cohort(tuple(map(case, data)))


def check_conditions(simulator: Function, cohort: Cohort) -> None:
    """Every case has the same ones, and the simulator takes them."""
    names = list(dict.fromkeys(name for case in cohort.cases for name in case.conditions))
    for case in cohort.cases:
        for name in names:
            if (value := case.conditions.get(name, np.nan)) is np.nan or (
                isinstance(value, float) and np.isnan(value)
            ):
                raise InputError(
                    f"the data set {case.name!r} lacks the condition {name!r}, which others have"
                )
    try:
        signature = inspect.signature(simulator, follow_wrapped=False)
    except (TypeError, ValueError):  # compiled code need not have one
        return
    try:
        signature.bind("theta", "rng", **dict.fromkeys(names))
    except TypeError:
        call = ", ".join(["theta", "rng", *(f"{name}=..." for name in names)])
        conditions = f"the conditions {listed(names)}" if names else "no conditions, as none were given"
        raise InputError(
            f"the simulator takes {signature!s:.80}, but is called as simulator({call}): with one array of "
            f"all the parameters, in the order of the prior, a NumPy generator, and {conditions}"
        ) from None


def as_compared(cohort: Cohort, summary: Function | None, labels: Labels = ()) -> tuple[Cohort, Labels]:
    """With numbers after the summary. The first labels that come with one case set the order for all."""
    cases = []
    for case in cohort.cases:
        data, what = (
            case.observed,
            "the observed data" if case.name == ONLY else f"the observed data of {case.name!r}",
        )
        if summary:
            case = replace(case, gaps=gaps_of(data))
            data, what = _summarised(data, summary, what), f"the summary of {what}"
        labels = labels or _output_names(data)
        cases.append(replace(case, observed=_numbers(data, labels, what)))
    return replace(cohort, cases=tuple(cases)), labels


def _output_names(data: Any) -> Labels:
    """Row numbers, dates and repeated labels name no outputs."""
    labels = labels_of(data)
    return labels if labels and len(labels) == len(set(labels) & set(data.keys())) else ()


def _summarised(data: Any, summary: Function, what: str) -> Any:
    try:
        return summary(np.array(data) if _is_table(data) else data)
    except Exception as error:
        raise InputError(f"the summary failed on {what}.\n{own_traceback(error)}") from None


def _numbers(data: Any, labels: Labels, what: str) -> np.ndarray:
    try:
        if np.iscomplexobj(data := in_order(data, labels, "reading it")):
            raise ValueError("some are complex")
        values: np.ndarray = np.ma.array(data, float, copy=True).filled(np.nan)
    except (TypeError, ValueError, OverflowError, SimulationError) as error:
        raise InputError(f"{what} should be an array of real numbers: {error}") from None
    if np.isinf(values).any() or np.isnan(values).all():
        raise InputError(
            f"{what} should have a finite value, and no infinite one. Write NaN for a missing one"
        )
    return np.atleast_1d(values)


def _is_table(data: Any) -> bool:
    """Whether it is a list of numbers, or of equal rows, which a summary expects as an array."""
    return isinstance(data, list) and all(np.isscalar(x) for x in np.array(data, object).flat)
