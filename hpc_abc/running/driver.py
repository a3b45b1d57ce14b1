"""The one way from a request to its result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from hpc_abc.errors import InputError
from hpc_abc.files.identity import differences
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.result import write_result
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.archive import Earlier
from hpc_abc.problem.case import Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.running import format1, reusing
from hpc_abc.running.banks import has_same_conditions
from hpc_abc.running.cases import Cases, relabelled
from hpc_abc.running.changes import data_difference, model_difference
from hpc_abc.running.emulating import Emulators, needed_emulators
from hpc_abc.running.learning import Pilot, check_summarisable
from hpc_abc.running.loading import open_result
from hpc_abc.running.request import Request, check_size, kept_simulations
from hpc_abc.running.resumable import Session
from hpc_abc.running.stored import compute_once
from hpc_abc.running.validation import simulate_truths, with_truth


def _holds(request: Request, out: Path) -> bool:
    """As `hdf5.holds`, but a result has the data to say what changed. It is false for an extension."""
    if reusing.extends(request):
        return False
    recorded = hdf5.peek(out, "identity", request.model.kind)
    if not recorded or not differences(recorded, request.identity):
        return hdf5.holds(out, request.identity)
    stored = open_result(out)
    if difference := model_difference(stored, request):
        raise InputError(f"{out} holds other results: {difference}. Choose another output, or remove it")
    if difference := data_difference(stored, request):
        advice = "" if request.validation else f", with --reuse {out} to keep the posteriors that still hold"
        raise InputError(f"{out} holds other results: {difference}. Choose another output{advice}")
    return True


def _finished(request: Request, out: Path) -> Result:
    result = open_result(out)
    if format1.is_unverified(result, request.model):
        warning = f"{out} was not computed again, and {format1.UNVERIFIED}. If it has, choose another output."
        return result.with_(replace(one, warnings=(*one.warnings, warning)) for one in result.values())
    old, new = result.model.settings, request.model.settings
    if all(getattr(old, key, None) == getattr(new, key, None) for key in ("diagnosis", "page")):
        return result
    # Only the way to read it has changed. The request has the cases as a store may hold them now.
    cases = result.cohort.cases if request.validation else request.own.cases
    posteriors = (replace(one, case=case) for one, case in zip(result.values(), cases, strict=True))
    result = result.with_(posteriors, model=request.model.stored(), identity=request.identity)
    write_result(out, result)
    return result


def _infer(
    session: Session,
    model: Model,
    cohort: Cohort,
    pilot: Pilot | None,
    kept: int,
    valid: Mapping[str, Posterior],
    emulators: Emulators,
    earlier: Mapping[str, Earlier],
    archived: int,
) -> list[Posterior]:
    """Each case's posterior. One that is still `valid` is taken, and predicts anew on another grid."""
    if pilot:
        check_summarisable(model, pilot.learned, cohort)
    done = {
        case.name: relabelled(old, case, kept, archived)
        for case in cohort.cases
        if (old := valid.get(case.name)) and has_same_conditions(old.case, case)
    }
    if left := {case.name: case for case in cohort.cases if case.name not in done}:
        known = {name: valid[name] for name in left if name in valid}
        inferred = Cases(model, left, pilot, kept, known, emulators, archived).infer(session, earlier)
        done |= {one.case.name: one for one in inferred}
    return [done[case.name] for case in cohort.cases]


def _compute(request: Request, session: Session) -> Result:
    source, cohort, is_new = reusing.source_of(request), request.own, session.is_new
    with request.model.running(session, request.selected.cases[0]) as model:
        pilot, valid, earlier = reusing.taken_over(session, model, request, source, is_new)
        kept = kept_simulations(model, request.selected, request.count)
        learned = pilot.learned if pilot else None
        if request.validation:
            truths = simulate_truths(session, request.truth_model or model, request.validation, cohort)
            cohort = Cohort(tuple(truth.case for truth in truths), synthetic=True)
        emulators = needed_emulators(session, model, cohort.cases, source.stored.emulators if source else {})
        posteriors = _infer(session, model, cohort, pilot, kept, valid, emulators, earlier, request.archived)
        if request.validation:
            posteriors = list(map(partial(with_truth, model), posteriors, truths))
        return Result(
            posteriors, model.stored(), request.identity, cohort.synthetic, learned, emulators=emulators
        )


def _continuing(request: Request) -> Request:
    """A finished store, or one that is reused, keeps the sampler that was the default when it was made."""
    for path in (one for one in (request.out, request.reuse) if isinstance(one, Path)):
        if settings := hdf5.peek(path, "settings", request.model.kind):
            model = request.model.continuing(settings)
            return request if model is request.model else replace(request, model=model)
    return request


def run(pool: Pool, request: Request, quiet: bool = False) -> Result:
    """Infer and write the request's output, or resume or extend it, or read it if it is already finished."""
    request = _continuing(request)
    identity = request.identity if request.out else {}
    compute, read = partial(_compute, request), partial(_finished, request)
    return compute_once(
        pool, request.out, identity, compute, read, write_result, holds=partial(_holds, request), quiet=quiet
    )


def infer_more(pool: Pool, known: Result, model: Model, cohort: Cohort) -> Result:
    """New cases, with a result's own settings and summaries. `model` is its own, as `with_cases` gives it."""
    if model is not known.model:  # a user's code was loaded again, and may have changed
        wanted = flat(model.identity())
        if difference := hdf5.first_difference({key: known.identity.get(key) for key in wanted}, wanted):
            raise InputError(f"the study was made with another model: {difference}")
    cohort = model.aligned(cohort)
    check_size(model, cohort, len(cohort.cases))
    with Session(pool, None, {}) as session, model.running(session, cohort.cases[0]) as model:
        pilot = Pilot(known.learned) if known.learned else None
        kept = kept_simulations(model, cohort, len(cohort.cases))
        emulators = needed_emulators(session, model, cohort.cases, known.emulators)
        posteriors = _infer(session, model, cohort, pilot, kept, {}, emulators, {}, 0)
        return known.with_(posteriors, model=model.stored(), synthetic=cohort.synthetic, emulators=emulators)
