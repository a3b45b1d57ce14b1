"""Populations of models: from tables of biomarkers to a store."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from hpc_abc.parallel.pool import Pool
from hpc_abc.populations import format1
from hpc_abc.populations.biomarkers import MIN_RECORDINGS
from hpc_abc.populations.built_in import TracingFunction
from hpc_abc.populations.comparisons import within_ranges
from hpc_abc.populations.density import density_annealer, latin_hypercube
from hpc_abc.populations.inputs import Inputs, identity_of
from hpc_abc.populations.job import Calibrated, CalibrationRun, Model, Subset, calibrate, fixed_batch
from hpc_abc.populations.pilot import check_model
from hpc_abc.populations.spread import varies
from hpc_abc.populations.store import (
    METHODS,
    SCORES,
    Calibration,
    Populations,
    read_populations,
    write_populations,
)
from hpc_abc.problem.batch import generator
from hpc_abc.running.resumable import Session
from hpc_abc.running.stored import compute_once
from hpc_abc.running.table import simulate_all
from hpc_abc.running.users.simulator import watched


class _Plan(NamedTuple):
    data: np.ndarray
    half: np.ndarray | None  # what the check calibration is fitted to
    held_out: np.ndarray


def _plan(inputs: Inputs, name: str) -> _Plan:
    """Choosing members fits the data's noise too, so a population is also scored on rows it never saw."""
    data = inputs.cohorts[name].values
    if name in inputs.held_out:
        return _Plan(data, None, inputs.held_out[name].values)
    halves = np.array_split(generator(inputs.settings.seed, name, "halves").permutation(data), 2)
    usable = all(len(half) >= MIN_RECORDINGS and varies(half, MIN_RECORDINGS // 2) for half in halves)
    if inputs.settings.check and usable:
        return _Plan(data, *halves)
    return _Plan(data, None, data[:0])


def _calibrate(
    session: Session, inputs: Inputs, model: Model, plans: dict[str, _Plan]
) -> dict[str, Calibrated]:
    s = inputs.settings
    tables = {f"all of {name}": plan.data for name, plan in plans.items()}
    tables |= {f"half of {name}": plan.half for name, plan in plans.items() if plan.half is not None}
    annealers = {
        run: density_annealer(s.box, y, s.particles, s.budget, s.seed, run) for run, y in tables.items()
    }
    subsets = {run: Subset(data, inputs.scored, s.smallest_population) for run, data in tables.items()}
    runs = {run: CalibrationRun(model, annealers[run], subsets[run]) for run in tables}
    return calibrate(session, runs, "calibrations")


def _simulate(session: Session, model: Model, theta: np.ndarray, label: str) -> np.ndarray:
    if not len(theta) or not model.columns:
        return np.empty((len(theta), len(model.columns)))
    return simulate_all(session, model, fixed_batch(theta), label)


def _distances(plan: _Plan, whole: Calibrated, check: Calibrated | None, hypercube: np.ndarray) -> np.ndarray:
    from hpc_abc.populations.divergence import distance_matrix

    def score(run: Calibrated, fitted: np.ndarray, against: np.ndarray) -> list[np.ndarray]:
        points = hypercube[within_ranges(hypercube, fitted)], run.outputs, run.outputs[run.is_member], fitted
        return [distance_matrix(p, against) for p in points]

    d = plan.data.shape[1]
    distances = np.full((len(SCORES), len(METHODS), d, d), np.nan)
    distances[0] = score(whole, plan.data, plan.data)
    if check and plan.half is not None:
        distances[1:] = score(check, plan.half, plan.half), score(check, plan.half, plan.held_out)
    elif len(plan.held_out):
        distances[2] = score(whole, plan.data, plan.held_out)
    distances[:2, METHODS.index("data")] = np.nan  # rows against themselves
    return distances


def _populations(session: Session, inputs: Inputs) -> Populations:
    settings = inputs.settings
    model = inputs.model
    check_model(session, settings, model, inputs.cohorts)
    plans = {name: _plan(inputs, name) for name in inputs.cohorts}
    runs = _calibrate(session, inputs, model, plans)
    sample = latin_hypercube(settings.box, settings.hypercube_size, generator(settings.seed, "hypercube"))
    hypercube = _simulate(session, model, sample, "hypercube")
    tracer = Model(
        partial(cast(TracingFunction, inputs.function), traces=True), tuple(range(len(settings.times)))
    )
    block = np.array([settings.block.get(name, 1) for name in settings.box])

    def finish(name: str, plan: _Plan) -> Calibration:
        whole, check = runs[f"all of {name}"], runs.get(f"half of {name}")
        record, outputs, is_member = whole
        assert is_member is not None
        members, in_range = record.theta[is_member], within_ranges(hypercube, plan.data)
        both = np.vstack([members, sample[in_range]])
        traces = _simulate(session, tracer, both, f"traces of {name}").astype(np.float32)
        return Calibration(
            name=name,
            synthetic=inputs.is_synthetic(name),
            stop=record.stop,
            check_stop=check.sample.stop if check else "",
            rejected=record.failures.total,
            data=plan.data,
            held_out=plan.held_out,
            theta=record.theta,
            outputs=outputs,
            is_member=is_member,
            traces=traces[: len(members)],
            blocked=_simulate(
                session, model, members * block if settings.block else members[:0], f"block of {name}"
            ),
            range_theta=sample[in_range],
            range_outputs=hypercube[in_range],
            range_traces=traces[len(members) :],
            distances=_distances(plan, whole, check, hypercube),
            beta=record.history.beta,
            acceptance=record.history.acceptance,
            simulations=record.history.simulations,
        )

    cohorts = tuple(finish(*item) for item in plans.items())
    return Populations(settings, inputs.biomarkers, cohorts, inputs.source)


def _compute(session: Session, inputs: Inputs) -> Populations:
    program = inputs.model.program
    with watched(), program.running(session) if program else nullcontext():
        return _populations(session, inputs)


def run_populations(pool: Pool, inputs: Inputs, out: Path | None, *, quiet: bool = False) -> Populations:
    """Calibrate every cohort and write `out`, or resume, or read `out` if it is already finished."""
    if out and format1.is_format1(out):
        return format1.finished(out, inputs)
    identity = identity_of(inputs)
    compute, write = partial(_compute, inputs=inputs), partial(write_populations, identity=identity)
    return compute_once(pool, out, identity, compute, read_populations, write, quiet=quiet)
