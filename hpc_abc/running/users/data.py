"""From a user's data, as they were given, to checked cases."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.files.jobs.inference import MAX_CASES
from hpc_abc.files.tables.privacy import anonymised, by_case
from hpc_abc.parallel.pickling import deep_copy
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.result import ONLY
from hpc_abc.running.users.gaps import gaps_of, shape_of
from hpc_abc.running.users.importing import own_traceback
from hpc_abc.running.users.returned import in_order, labels_of
from hpc_abc.running.users.streams import GENERATORS
from hpc_abc.wording import listed, unknown

Function = Callable[..., Any]
Labels = tuple[str, ...]


def check_name(kind: str, name: Any) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"the name of a {kind} should be printable text, not {name!r}")


def _by_name(what: str, given: Mapping[Any, Any]) -> dict[str, Any]:
    """Whole numbers, as pandas' groupby gives them, name a case by their digits."""
    named = {str(key) if isinstance(key, Integral) else key: value for key, value in given.items()}
    for name in named:
        check_name("data set", name)
    if len(named) < len(given):
        raise InputError(f"{what}: two data sets have the same name")
    return named


def _for_each_case(what: str, given: Any, names: list[str], named: bool) -> dict[str, Any]:
    """From a dict, or from a Series or DataFrame with a row for each case. One array of data has its own."""
    if given is None:
        return {}
    if not named:
        return {ONLY: given}
    if not hasattr(given, "items"):
        raise InputError(f"{what} should be a dict, with the names of the data sets as its keys")
    if hasattr(given, "columns"):
        if not given.index.is_unique:
            raise InputError(f"{what} should have one row for each data set, with its name as the index")
        given = given.to_dict("index")
    found, known = _by_name(what, given), set(names)
    if strangers := [name for name in found if name not in known]:
        raise InputError(f"{what}: {unknown('data set', strangers[0], names[:20])}")
    return found


def _is_missing(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(np.isnan(value))


def _text(value: Any) -> str:
    """Empty for NaN, None, and pandas' own marks of a missing value."""
    text = str(value).strip()
    return "" if not isinstance(value, str) and text in ("nan", "None", "<NA>", "NaT") else text


def _mapping(what: str, name: str, own: Any) -> dict[str, Any]:
    if not hasattr(own, "items") or not all(isinstance(key, str) for key, _ in own.items()):
        raise InputError(f"the {what} of {name!r} should be a dict with names as its keys, not {own!r:.60}")
    return dict(own.items())


def _covariates(
    given: dict[str, Any], names: list[str], keep: Sequence[str]
) -> tuple[list[dict[str, str]], list[str]]:
    """For each case, without what may point to a person, as from a table. With notes on that."""
    rows = [_mapping("covariates", name, given.get(name, {})) for name in names]
    headings = dict.fromkeys(heading for row in rows for heading in row)
    keep = [keep] if isinstance(keep, str) else keep or ()
    for heading in keep:
        if heading not in headings:
            raise InputError(f"keep: {unknown('covariate', str(heading), list(headings))}")
    columns, notes = anonymised({h: [_text(row.get(h)) for row in rows] for h in headings}, keep)
    return by_case(columns, len(rows)), notes


def given_cohort(
    observed: Any,
    conditions: Any = None,
    groups: Any = None,
    covariates: Any = None,
    keep: Sequence[str] = (),
) -> Cohort:
    """The arguments of `infer`. The data are still as the user gave them."""
    named = isinstance(observed, Mapping)
    if named and not 1 <= len(observed) <= MAX_CASES:
        raise InputError(f"there should be 1 to {MAX_CASES:,} data sets, not {len(observed):,}")
    data = _by_name("observed", observed) if named else {ONLY: observed}
    names = list(data)
    conditions = _for_each_case("conditions", conditions, names, named)
    groups = _for_each_case("groups", groups, names, named)
    facts, notes = _covariates(_for_each_case("covariates", covariates, names, named), names, keep)

    def case(name: str, covariates: dict[str, str]) -> Case:
        own = _mapping("conditions", name, conditions.get(name, {}))
        if group := _text(groups.get(name)):
            check_name("group", " ".join(group.split()))
        return Case(name, data[name], own, group, covariates)

    return Cohort(tuple(map(case, names, facts)), notes=tuple(notes))


def series_names(given: Cohort) -> dict[str, Any]:
    """For the page: the name that all cases' Series share, and their index if it is named and rises."""
    data: list[Any] = [case.observed for case in given.cases]
    first, *others = data
    if not all(isinstance(getattr(own, "name", None), str) and hasattr(own, "index") for own in data):
        return {}
    index = first.index
    if index.dtype.kind not in "iuf" or any(own.name != first.name for own in others):
        return {}
    is_axis = isinstance(index.name, str) and len(index) > 1 and (np.diff(index.astype(float)) > 0).all()
    if is_axis and all(index.equals(own.index) for own in others):
        return {"outputs": (first.name,), "rows": {"heading": index.name, "places": index.tolist()}}
    return {"outputs": (first.name,)}


def check_conditions(simulator: Function, cohort: Cohort) -> None:
    """Every case has the same ones, and the simulator takes them."""
    names = list(dict.fromkeys(name for case in cohort.cases for name in case.conditions))
    for case in cohort.cases:
        for name in names:
            if name not in case.conditions or _is_missing(case.conditions[name]):
                raise InputError(
                    f"the data set {case.name!r} lacks the condition {name!r}, which others have"
                )
            if isinstance(case.conditions[name], GENERATORS):
                raise InputError(
                    f"the condition {name!r} is a random generator. Each call gets a copy of its conditions, "
                    "so its numbers would repeat. Draw from the simulator's argument `rng`"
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
        data = case.observed
        what = "the observed data" if case.name == ONLY else f"the observed data of {case.name!r}"
        if summary:
            case = replace(case, gaps=gaps_of(data), given_shape=shape_of(data))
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
        if isinstance(data, np.ndarray | list | tuple | dict) or hasattr(data, "iloc"):
            data = deep_copy(data)  # the summary may work in place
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
