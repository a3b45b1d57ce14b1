"""From a user's problem to its posteriors and their store."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpc_abc import summaries
from hpc_abc.analysis.fit import MISFIT, UNCHECKED, check_fit, fit_warnings
from hpc_abc.files.identity import Identity
from hpc_abc.files.stores.inference import (
    Calls,
    Inference,
    Posterior,
    check_storable,
    read_inference,
    write_inference,
)
from hpc_abc.files.stores.samples import Sample
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import Prior
from hpc_abc.running.resumable import Session
from hpc_abc.running.stored import compute_once
from hpc_abc.running.table import simulate_all
from hpc_abc.running.truths import simulate_truths
from hpc_abc.running.users.randomness import NO_RANDOMNESS, Randomness, check_randomness
from hpc_abc.running.users.simulator import watched
from hpc_abc.samplers.annealer import STORED_FAILURES
from hpc_abc.samplers.state import STOP_REASONS, UNRELIABLE_STOPS, Failures
from hpc_abc.summaries import neural
from hpc_abc.workflows.inference.job import Comparison, DatasetState, InferenceJob
from hpc_abc.workflows.inference.methods import WIDEST, make_job, measurement_noise
from hpc_abc.workflows.inference.problem import Problem

FEWEST_SWEEPS = 20  # of classic SABC, which has no other sign that it is unfinished
LEAST_DISTINCT = 0.25  # of the particles
UNFINISHED = (
    "the budget was too small to converge, so the draws may be too wide or off centre. Raise `simulations`"
)
NOISELESS = ", or if the simulator has no noise of its own, give a noise model."


class Pilot(NamedTuple):
    learned: summaries.Trained
    failed: Batch
    failed_calls: Batch


def _learn(session: Session, problem: Problem) -> Pilot:
    settings, prior, caller = problem.settings, problem.prior, problem.caller
    assert settings.learn is not None
    size = settings.pilot_size
    theta = prior.theta(prior.draw(size, generator(settings.seed, "pilot")))
    batch = Batch(theta, simulation_keys(size, settings.seed, "pilot"))
    results = caller.unwrap(simulate_all(session, caller, caller.wrap(batch), "pilot"), size).reshape(
        size, -1
    )
    learned = neural.learn(settings.learn, theta, results, observed=problem.stacked, seed=settings.seed)
    succeeded = Comparison(problem.stacked.sum(axis=0)).succeeded(results)
    return Pilot(learned, batch.rows(~succeeded), caller.note_calls(batch.rows(slice(0)), batch, succeeded))


def _with_failures(record: Sample, more: Batch) -> Sample:
    pairs = zip(record.failures[:2], more[:2], strict=True)
    theta, key = (np.concatenate(pair)[:STORED_FAILURES] for pair in pairs)
    return record._replace(failures=Failures(theta, key, record.failures.total + len(more.keys)))


def _warnings(problem: Problem, record: Sample) -> tuple[str, ...]:
    settings, found = problem.settings, []
    if record.stop == "unfinished":
        found.append(UNFINISHED + ("." if settings.noise else NOISELESS))
    elif record.stop in UNRELIABLE_STOPS:
        found.append(f"{STOP_REASONS[record.stop]}.")
    elif record.distinct < LEAST_DISTINCT * settings.particles:
        found.append("most of the particles are copies of others, so the sample is smaller than it looks.")
    if settings.noise and settings.particles < (ample := len(problem.parameters) ** 2) / 2:
        # The moves rest on a covariance that is estimated from half of the particles.
        found.append(f"with so many parameters the draws may be too narrow. Use particles = {ample}.")
    if record.failures.total:
        late = ", or ran past the time limit" * bool(settings.time_limit)
        found.append(f"some simulations gave NaN or infinity{late}. They were rejected and recorded.")
    if problem.outputs > WIDEST and not (settings.noise or settings.learn or problem.distance):
        found.append(f"neighbouring outputs were pooled into {WIDEST:,} sums. A summary may do better.")
    return tuple(found)


def _record(problem: Problem, job: InferenceJob, state: DatasetState, name: str) -> Sample:
    """The annealer's own record, with the pilot and predictive simulations taken into account."""
    settings, record = problem.settings, Sample.of(state.annealing)
    if settings.method != "auto" and record.stop == "budget" and len(record.history.beta) <= FEWEST_SWEEPS:
        record = record._replace(stop="unfinished")
    spent = record.history.simulations + settings.pilot_size
    if state.predictive is not None:
        spent[-1] += len(state.predictive)
        failed = ~job.comparisons[name].succeeded(state.predictive)
        # The regression may have moved a draw to where the simulator fails. Then it goes back.
        theta, rows = record.theta.copy(), np.flatnonzero(failed)
        theta[rows] = state.annealing.table.get("unadjusted", record.theta)[rows]
        record = _with_failures(record, job.predictive_batch(name, state.annealing).rows(failed))
        record = record._replace(theta=theta)
    return record._replace(history=record.history._replace(simulations=spent))


def _posterior(
    problem: Problem, job: InferenceJob, pilot: Pilot | None, state: DatasetState, name: str
) -> Posterior:
    record, calls = _record(problem, job, state, name), Calls(*state.failed_calls[:2])
    if pilot:
        record = _with_failures(record, pilot.failed)
        calls = Calls(*map(np.concatenate, zip(calls, pilot.failed_calls[:2], strict=True)))
    predictive = np.empty((0, *problem.shape)) if state.predictive is None else state.predictive
    predictive = _measured(problem, predictive, name, "noise")
    fit = check_fit(problem.observed[name], predictive, any_order=problem.distance is not None)
    warnings = (
        *fit_warnings(fit, bool(state.annealing.table.get("reached", True))),
        *_warnings(problem, record),
    )
    if len(predictive) < len(record.theta):  # a store holds one for each draw, or none
        predictive = predictive[:0]
    return Posterior(problem.parameters, record, problem.observed[name], predictive, calls, warnings)


def _measured(problem: Problem, results: np.ndarray, *stream: str) -> np.ndarray:
    """The results with measurement noise, if there is a model of it."""
    if not (model := problem.settings.noise):
        return results
    noise = measurement_noise(model, problem.noise_scale())
    return noise.measure(results, generator(problem.settings.seed, *stream))


def _randomness(session: Session, problem: Problem) -> Randomness:
    settings = problem.settings
    arguments = session.pool, problem.caller.simulator, problem.prior, settings.seed, settings.simulations
    check = partial(
        check_randomness, *arguments, batched=bool(settings.batched), has_noise=bool(settings.noise)
    )
    return session.remember("randomness", Randomness, check)


def _with_check(posterior: Posterior, randomness: Randomness) -> Posterior:
    """With the calls that `check_randomness` made, and with the true cause in place of the budget."""
    record, warnings = _with_failures(posterior.record, randomness.failed), posterior.warnings
    history = record.history._replace(simulations=record.history.simulations + randomness.calls)
    if randomness.is_absent:
        warnings = (NO_RANDOMNESS, *(text for text in warnings if not text.startswith(UNFINISHED)))
    return replace(posterior, record=record._replace(history=history), warnings=warnings)


def _infer(session: Session, problem: Problem, randomness: Randomness) -> Inference:
    pilot = learned = None
    if problem.settings.learn:
        pilot = session.remember("summaries", Pilot, partial(_learn, session, problem))
        learned = pilot.learned
    job = make_job(problem, learned.summary if learned else None, randomness.calls)
    states = session.complete(job, problem.observed, DatasetState, "data sets")
    posteriors = {name: _posterior(problem, job, pilot, states.pop(name), name) for name in list(states)}
    posteriors = {name: _with_check(one, randomness) for name, one in posteriors.items()}
    return Inference(posteriors, problem.prior_quantiles, problem.recorded_settings(), {}, learned)


def _simulate_alone(problem: Problem, batch: Batch) -> np.ndarray:
    """A call for each row, with 0 where the first data set has a gap, so that no gap looks like a failure."""
    theta = batch.theta[:, None] if problem.settings.batched else batch.theta
    results = problem.caller.simulator(theta, batch.keys).reshape(-1, *problem.shape)
    return np.where(np.isnan(problem.stacked[0]).reshape(problem.shape), 0.0, results)


def _validate(session: Session, problem: Problem, randomness: Randomness, datasets: int) -> Inference:
    """Infer data sets that are simulated from the prior, with the gaps of the first real one.

    They are the model's own, so any doubt of its fit would be a false alarm.
    """
    gaps = np.isnan(problem.stacked[0]).reshape(problem.shape)
    priors = {f"synthetic {i + 1}": Prior(problem.prior.marginals) for i in range(datasets)}
    truths = simulate_truths(session, partial(_simulate_alone, problem), priors, problem.settings.seed)
    observed = {
        name: np.where(gaps, np.nan, _measured(problem, truth.outputs, name, "truth noise"))
        for name, truth in truths.items()
    }
    inference = _infer(session, replace(problem, observed=observed, named=True), randomness)
    posteriors = {
        name: replace(
            one,
            record=_with_failures(one.record, Batch(*truths[name].failures[:2])),
            warnings=tuple(text for text in one.warnings if text not in (MISFIT, UNCHECKED)),
        )
        for name, one in inference.posteriors.items()
    }
    return replace(inference, posteriors=posteriors, truth=np.array([one.theta for one in truths.values()]))


def run_inference(
    pool: Pool, problem: Problem, out: Path | None, synthetic: int = 0, quiet: bool = False
) -> Inference:
    """Infer and write `out`, or resume, or read `out` if it is finished.

    With `synthetic`, so many simulated data sets take the place of the real ones.
    """
    identity: Identity = {}
    if out:
        check_storable(problem.parameters)
        identity = problem.identity() | {"number of synthetic data sets": synthetic}

    def compute(session: Session) -> Inference:
        with watched():
            parts = session, problem, _randomness(session, problem)
            inference = _validate(*parts, synthetic) if synthetic else _infer(*parts)
        return replace(inference, identity=identity)

    return compute_once(pool, out, identity, compute, read_inference, write_inference, quiet=quiet)
