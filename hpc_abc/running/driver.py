"""The one way from a request to its result."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from hpc_abc.errors import InputError
from hpc_abc.files.identity import differences, to_json
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.result import write_result
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.case import Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.running.cases import Cases, relabelled
from hpc_abc.running.changes import data_difference, has_same_data, model_difference
from hpc_abc.running.learning import Pilot, check_summarisable, learn
from hpc_abc.running.loading import open_result
from hpc_abc.running.request import TEACHERS, Request, check_size, kept_simulations
from hpc_abc.running.resumable import Session
from hpc_abc.running.stored import compute_once
from hpc_abc.running.validation import simulate_truths, with_truth


def _holds(request: Request, out: Path) -> bool:
    """As `hdf5.holds`, but a result has the data to say what changed."""
    recorded = {}
    with suppress(InputError), hdf5.reading(out, request.model.kind) as file:
        recorded = hdf5.record(file, "identity")
    if not recorded or not differences(recorded, request.identity):
        return bool(recorded) or hdf5.holds(out, request.identity)
    stored = open_result(out)
    if difference := model_difference(stored, request):
        raise InputError(f"{out} holds other results: {difference}. Choose another output, or remove it")
    if difference := data_difference(stored, request):
        advice = f"To keep the posteriors that still hold, run with --reuse {out} and another --out"
        raise InputError(
            f"{out} holds other results: {difference}. {'Choose another output' if request.validation else advice}"
        )
    return True


def _finished(request: Request, out: Path) -> Result:
    result = open_result(out)
    if result.model.settings.diagnosis != request.model.settings.diagnosis:  # only how it is to be read
        write_result(out, result := result.with_(model=request.model.stored(), identity=request.identity))
    return result


def _reusable(request: Request) -> Result | None:
    if request.reuse is None:
        return None
    stored = open_result(request.reuse)
    if difference := model_difference(stored, request):
        raise InputError(f"the posteriors of {request.reuse} cannot be reused: {difference}")
    return stored


def _infer(
    session: Session,
    model: Model,
    cohort: Cohort,
    pilot: Pilot | None,
    kept: int,
    earlier: Mapping[str, Posterior],
) -> list[Posterior]:
    """Each case's posterior. An earlier one of the same data is taken, and predicts anew if its grid has changed."""
    if pilot:
        check_summarisable(model, pilot.learned, cohort)
    taken, known = {}, {}
    for case in cohort.cases:
        if (old := earlier.get(case.name)) is None or not has_same_data(model, old.case, case):
            continue
        if to_json(old.case.conditions, sort_keys=True) != to_json(case.conditions, sort_keys=True):
            known[case.name] = old
        elif len(old.simulated) >= kept:
            taken[case.name] = relabelled(old, case, kept)
    if left := {case.name: case for case in cohort.cases if case.name not in taken}:
        taken |= {one.case.name: one for one in Cases(model, left, pilot, kept, known).infer(session)}
    return [taken[case.name] for case in cohort.cases]


def _compute(request: Request, stored: Result | None, session: Session) -> Result:
    with request.model.running(session, request.selected.cases[0]) as model:
        return _result(request, stored, session, model)


def _result(request: Request, stored: Result | None, session: Session, model: Model) -> Result:
    cohort = request.own
    if (
        stored
        and stored.learned
        and not model.method(cohort.cases[0]).counts_all
        and stored.identity.get(TEACHERS) == request.identity[TEACHERS]
    ):
        pilot: Pilot | None = Pilot(stored.learned)
    else:
        pilot = learn(session, model, request.teachers or request.cohort)
    learned, kept = pilot and pilot.learned, kept_simulations(model, request.selected, request.count)
    if stored and learned and not (stored.learned and learned.equals(stored.learned)):
        stored = None  # other summaries give every case another posterior
    if request.validation is None:
        posteriors = _infer(session, model, cohort, pilot, kept, stored or {})
        return Result(posteriors, model.stored(), request.identity, cohort.synthetic, learned)
    truths = simulate_truths(session, request.truth_model or model, request.validation, cohort)
    posteriors = _infer(session, model, Cohort(tuple(truth.case for truth in truths)), pilot, kept, {})
    return Result(
        map(partial(with_truth, model), posteriors, truths), model.stored(), request.identity, True, learned
    )


def run(pool: Pool, request: Request, quiet: bool = False) -> Result:
    """Infer and write the request's output, or resume, or read that output if it is already finished."""
    identity = request.identity if request.out else {}
    compute, read = partial(_compute, request, _reusable(request)), partial(_finished, request)
    return compute_once(
        pool, request.out, identity, compute, read, write_result, holds=partial(_holds, request), quiet=quiet
    )


def infer_more(pool: Pool, known: Result, model: Model, cohort: Cohort) -> Result:
    """New cases, with a result's own settings and summaries. `model` is its own, as `with_cases` gives it."""
    wanted = flat(model.identity())
    if difference := hdf5.first_difference({key: known.identity.get(key) for key in wanted}, wanted):
        raise InputError(f"the study was made with another model: {difference}")
    cohort = model.aligned(cohort)
    check_size(model, cohort, len(cohort.cases))
    with Session(pool, None, {}) as session, model.running(session, cohort.cases[0]) as model:
        pilot, kept = (
            known.learned and Pilot(known.learned),
            kept_simulations(model, cohort, len(cohort.cases)),
        )
        return known.with_(
            _infer(session, model, cohort, pilot, kept, {}), model=model.stored(), synthetic=cohort.synthetic
        )
