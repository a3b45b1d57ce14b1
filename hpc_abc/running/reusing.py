"""What a run takes from earlier work: from its own finished output, or from what `reuse` names."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hpc_abc.errors import InputError
from hpc_abc.files.stores import hdf5
from hpc_abc.problem.archive import Earlier, Given
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.running import format1
from hpc_abc.running.cases import room
from hpc_abc.running.changes import (
    has_same_data,
    has_same_prior,
    model_difference,
    raises_budget,
    simulator_difference,
)
from hpc_abc.running.earlier import from_store, why_unusable
from hpc_abc.running.given import from_arrays, tested
from hpc_abc.running.learning import Pilot, check_summarisable, learn
from hpc_abc.running.loading import open_result
from hpc_abc.running.request import GIVEN, TEACHERS, Request, kept_simulations
from hpc_abc.running.resumable import Session
from hpc_abc.wording import counted


class Source(NamedTuple):
    path: Path
    stored: Result
    difference: str  # in the settings or the prior. With one, only its simulations hold.


class Taken(NamedTuple):
    pilot: Pilot | None
    valid: dict[str, Posterior]  # that are kept
    earlier: dict[str, Earlier]  # for the other cases


def extends(request: Request) -> bool:
    """Whether its output is this very run, finished with a smaller budget."""
    if request.out is None:
        return False
    return raises_budget(hdf5.peek(request.out, "identity", request.model.kind), request.identity)


def source_of(request: Request) -> Source | None:
    """The store to start from. One that is of no use is refused."""
    model, case, is_extended = request.model, request.own.cases[0], extends(request)
    if not isinstance(path := request.out if is_extended else request.reuse, Path):
        return None
    stored = open_result(path)
    difference = model_difference(stored, request, [GIVEN])
    if is_extended and (cause := why_unusable(stored, model, case)):
        raise InputError(
            f"{path} holds other results: {difference}. It cannot be extended, as {cause}. Choose another "
            "output, or remove it"
        )
    if difference and (cause := why_unusable(stored, model, case)):
        raise InputError(f"the posteriors of {path} cannot be reused: {difference}. And {cause}")
    if difference and (cause := simulator_difference(stored, request)):
        raise InputError(f"the posteriors and simulations of {path} cannot be reused: {cause}")
    if format1.is_unverified(stored, model):
        raise InputError(f"the posteriors of {path} cannot be reused: {format1.UNVERIFIED}")
    return Source(path, stored, difference)


def _stored_pilot(model: Model, request: Request, stored: Result) -> Pilot | None:
    """Archived simulations are in terms of the store's summaries. Without any, those will do if their
    teachers are the same, unless each case records the pilot's failures."""
    case = request.own.cases[0]
    if stored.learned is None:
        return None
    if not why_unusable(stored, model, case) and has_same_prior(stored, model):
        with suppress(InputError):
            check_summarisable(model, stored.learned, request.selected)
            return Pilot(stored.learned)
    is_same = stored.identity[TEACHERS] == request.identity[TEACHERS]
    return Pilot(stored.learned) if is_same and not model.method(case).counts_all else None


def _still_valid(model: Model, request: Request, stored: Result) -> dict[str, Posterior]:
    """The stored posteriors that the same settings give for the same data."""
    kept = kept_simulations(model, request.selected, request.count)
    return {
        case.name: old
        for case in request.own.cases
        if (old := stored.get(case.name))
        and has_same_data(model, old.case, case)
        and len(old.simulated) >= kept
    }


def _check_room(model: Model, request: Request, pilot: Pilot | None, earlier: Mapping[str, Earlier]) -> None:
    """An extension keeps to its budget."""
    cases = [case for case in request.own.cases if case.name in earlier]
    if (lacking := max(earlier[case.name].spent - room(model, case, pilot) for case in cases)) > 0:
        raise InputError(
            f"{request.out} cannot be extended by so little: its new draws must be simulated too, to check "
            f"their fit. Raise `simulations` by at least {lacking:,} more"
        )


def _from_source(session: Session, model: Model, request: Request, source: Source) -> Taken:
    (path, stored, difference), cases = source, request.own.cases
    pilot = _stored_pilot(model, request, stored) or learn(session, model, request.teachers or request.cohort)
    if pilot and not (stored.learned and pilot.learned.equals(stored.learned)):
        session.say(
            f"No posterior of {path} can be kept: the summaries are learned from all {model.noun}s "
            "together, and have changed."
        )
        return Taken(pilot, {}, {})
    valid = {} if difference else _still_valid(model, request, stored)
    left = [case for case in cases if case.name not in valid]
    earlier = from_store(stored, model, left) if left else {}
    if difference and not earlier:
        raise InputError(
            f"the posteriors of {path} cannot be reused: {difference}. Nor can its simulations: none lies "
            f"within the prior, and has the conditions, shape and gaps of any {model.noun} here"
        )
    if path == request.out:
        _check_room(model, request, pilot, earlier)
    if not difference:
        session.say(
            f"Keeping the posteriors of {counted(len(valid), model.noun)} from {path}, "
            f"and inferring {len(left):,}."
        )
    if earlier:
        rows = sum(len(one.bank.position) for one in earlier.values())
        session.say(
            f"Starting {counted(len(earlier), model.noun)} from {counted(rows, 'simulation')} in {path}."
        )
    return Taken(pilot, valid, earlier)


def _from_given(session: Session, model: Model, request: Request, given: Given) -> Taken:
    first = request.selected.cases[0]
    trial = first, *tested(session, model, given, first)
    pilot = learn(session, model, request.teachers or request.cohort)
    session.say(f"Starting from {len(given.theta):,} of your {given.total:,} simulations.")
    return Taken(pilot, {}, from_arrays(given, trial, model, request.own.cases, pilot and pilot.learned))


def taken_over(
    session: Session, model: Model, request: Request, source: Source | None, is_new: bool
) -> Taken:
    """With the summaries, learned or taken over. `is_new` is whether the session began with no saved work."""
    try:
        if source:
            return _from_source(session, model, request, source)
        if isinstance(request.reuse, Given):
            return _from_given(session, model, request, request.reuse)
    except InputError:
        if is_new:  # the checkpoint holds only first calls, and would block the corrected job
            session.finish()
        raise
    return Taken(learn(session, model, request.teachers or request.cohort), {}, {})
