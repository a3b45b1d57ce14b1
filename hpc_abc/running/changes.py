"""How a request differs from a stored result, in words, and which of its posteriors still hold."""

from collections.abc import Iterable, Iterator
from math import isnan

from hpc_abc.files.identity import Identity, checksum_of, differences, to_json
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.files.stores.hdf5 import first_difference
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Result
from hpc_abc.running import format1
from hpc_abc.running.learning import learn
from hpc_abc.running.request import BUDGET, COUNT, DATA, GIVEN, SHARD, TEACHERS, Request
from hpc_abc.running.resumable import Session
from hpc_abc.wording import first_few

NAMED = 3  # changes, in one message
# In an identity, what a simulation at a given θ does not depend on:
OF_THE_PRIOR = ("checksum of the prior", "constraint", "checksum of the constraint's code and constants")
OF_THE_SAMPLING = (BUDGET, GIVEN, "seed", "particles", "method", "pilot")


def _measurements(model: Model, case: Case) -> dict[str, object]:
    whole = model.measurements(case)
    values = zip(model.labels(whole), whole.observed.ravel().tolist(), strict=True)
    conditions = {name: to_json(value) for name, value in whole.conditions.items()}
    return {label: value for label, value in values if not isnan(value)} | conditions


def _labels(case: Case) -> dict[str, object]:
    return {name: text for name, text in {"group": case.group, **case.covariates}.items() if text}


def _shown(value: object) -> str:
    return "empty" if value is None else f"{value!r:.80}"


def _described(who: str, old: dict[str, object], new: dict[str, object]) -> list[str]:
    return [
        f"the {field} of {who} was {_shown(was)} and is now {_shown(now)}"
        for field, was, now in differences(old, new)
    ]


def has_same_data(model: Model, first: Case, second: Case) -> bool:
    """Whether both get the same posterior."""
    return checksum_of(model.content(first)) == checksum_of(model.content(second))


def _labelling(stored: Result, model: Model) -> Model:
    """Format 1 did not record the names of a user's outputs."""
    return model if stored.format == 1 and len(model.outputs) == 1 else stored.model


def _changes(stored: Result, cohort: Cohort, model: Model) -> Iterator[str]:
    """Those that would change a posterior come first."""
    old = {case.name: case for case in format1.comparable_cases(stored, cohort)}
    new = {case.name: case for case in cohort.cases}
    yield from (f"{model.noun} {name!r} is new" for name in new if name not in old)
    yield from (f"{model.noun} {name!r} is gone" for name in old if name not in new)
    both = [name for name in old if name in new]
    changed = [name for name in both if not has_same_data(model, old[name], new[name])]
    for name in changed:
        who = f"{model.noun} {name!r}"
        values = _described(
            who, _measurements(_labelling(stored, model), old[name]), _measurements(model, new[name])
        )
        if not values and stored.format == 1 and new[name].gaps is not None:
            yield f"release 0.1.0 did not give simulations the gaps of {who}, so its draws may be too narrow"
        else:
            yield from values or [f"the data of {who} have another shape, or other gaps"]
    for name in both:
        yield from _described(f"{model.noun} {name!r}", _labels(old[name]), _labels(new[name]))
    if both != [name for name in new if name in old]:
        yield f"the {model.noun}s are in another order"


def model_difference(stored: Result, request: Request, ignored: Iterable[str] = ()) -> str:
    """The first in anything but the data and the `ignored` keys, or nothing."""
    data = dict.fromkeys((COUNT, DATA, TEACHERS, SHARD, *ignored))
    if stored.format == 1:
        return format1.model_difference(stored, request.model, request.identity, data)
    return first_difference(stored.identity | data, request.identity | data)


def _prior_keys(identity: Identity) -> list[str]:
    """A distribution is described in words. A constant is a number, and is part of every simulation."""
    described = [key for key, x in identity.items() if key.startswith("prior.") and isinstance(x, str)]
    return [*OF_THE_PRIOR, *described]


def has_same_prior(stored: Result, model: Model) -> bool:
    ours = flat(model.identity())
    return all(stored.identity.get(key) == ours.get(key) for key in _prior_keys(ours))


def simulator_difference(stored: Result, request: Request) -> str:
    """The first that changes what a simulation gives at its θ, or nothing."""
    free = set(_prior_keys(stored.identity)) & set(_prior_keys(request.identity))
    return model_difference(stored, request, (*OF_THE_SAMPLING, *free))


def raises_budget(stored: Identity, wanted: Identity) -> bool:
    """Whether a larger budget is all that differs."""
    changes = differences(stored, wanted)
    return [name for name, _, _ in changes] == [BUDGET] and (changes[0][1] or 0) < changes[0][2]


def _learns_alike(stored: Result, request: Request) -> bool:
    """A built-in model's summaries may have been learned from cases that the store does not hold."""
    teachers = request.teachers or request.cohort
    if stored.learned is None or request.model.kind == "inference":
        return True
    if stored.identity[TEACHERS] == stored.identity[DATA] and len(stored) == len(teachers.cases):
        return request.identity[TEACHERS] == request.identity[DATA]
    with Session(Pool(), None, {}, quiet=True) as session:
        pilot = learn(session, request.model, teachers)
    return pilot is not None and pilot.learned.equals(stored.learned)


def data_difference(stored: Result, request: Request) -> str:
    """The first few cases and fields that differ, or nothing."""
    theirs, ours = (
        {key: one.get(key) for key in (DATA, TEACHERS)} for one in (stored.identity, request.identity)
    )
    if (shard := stored.identity.get(SHARD, "1/1")) != request.identity[SHARD]:
        return f"its shard is {shard!r}, not {request.identity[SHARD]!r}"
    if theirs == ours:
        return ""
    if request.validation:
        changes = "" if format1.copies(stored, request.selected) else "it imitates other data"
    else:
        changes = first_few(_changes(stored, request.own, request.model), NAMED)
    if changes:
        return changes
    if stored.format == 1 and theirs[DATA] != ours[DATA] and _learns_alike(stored, request):
        return ""  # format 1 had other checksums
    noun = request.model.noun
    return f"the data differ in {noun}s that it does not hold: another shard's, or those it learned from"
