"""Fits the cohort model to a result, once for each question. The user's cache keeps it; no store changes."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hpc_abc.analysis import pathology
from hpc_abc.analysis.coordinates import to_coordinates
from hpc_abc.analysis.design import Design
from hpc_abc.analysis.information import logarithmic_parameters
from hpc_abc.analysis.population import GRID, CohortFit, Fitted, HeldOut, Scorer
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.trade_offs import ridge_notes
from hpc_abc.files.identity import package_versions, to_json
from hpc_abc.parallel.pool import Pool
from hpc_abc.parallel.threads import environment_with
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.running import cohort_likelihoods as likelihoods
from hpc_abc.running import emulator_cache
from hpc_abc.running.cohort_likelihoods import Shared
from hpc_abc.running.emulated import Scores
from hpc_abc.running.progress import Display
from hpc_abc.samplers.cohort import fitting
from hpc_abc.samplers.cohort.correction import Simulate
from hpc_abc.samplers.cohort.likelihood import Likelihoods
from hpc_abc.samplers.emulation.network import Network

# XLA reads these when it starts. Its sums round differently with more threads, and on other devices.
ONE_XLA_THREAD = {"PJRT_NPROC": "1", "NPROC": "1", "JAX_PLATFORMS": "cpu"}
MANY = 100  # cases: from here on, a silent fit would look like a hang


def _on_one_thread(call: Callable[[], Any]) -> Any:
    with environment_with(ONE_XLA_THREAD):
        return call()


def _each(pool: Pool, calls: Sequence[Callable[[], Any]]) -> list[Any]:
    return pool.call_each([partial(_on_one_thread, call) for call in calls])


def is_shared(result: Result) -> bool:
    """Whether one emulator serves all cases, and the model can simulate."""
    return result.model.domain(result.first.case).interpolates


def _sample(
    pool: Pool,
    design: Design,
    cases: Likelihoods,
    parameters: int,
    checkpoint: str | None,
    simulate_fn: Simulate | None = None,
) -> fitting.Sampled:
    """The cache keeps each round's state under the name `checkpoint`, so an interrupted fit goes on."""
    model, display = design.model, Display(quiet=len(design.cases) < MANY)
    title = f"Fitting the cohort model to {len(design.cases)} {model.noun}s"

    def watch(state: fitting.State, mixing: fitting.Mixing) -> None:
        if checkpoint:
            emulator_cache.write(checkpoint, state)
        display.tell(f"{title}: {len(state.draws.spread):,} draws, {mixing}")

    goal = fitting.goal(len(design.cases))
    display.tell(f"{title}, once. It may take many minutes, and ends {goal}.", at_once=True)
    if saved := emulator_cache.read(checkpoint, fitting.State) if checkpoint else None:
        display.tell(f"It goes on after the {len(saved.draws.spread):,} draws that were kept.", at_once=True)
    # The domain of an extra input is about as wide as people are.
    scales = np.array([model.usual_spread] * parameters + [1.0] * len(model.extra_quantities))
    return fitting.fit(cases, design.layout, scales, simulate_fn, partial(_each, pool), watch, saved)


def fit_shared(pool: Pool, design: Design, shared: Shared, checkpoint: str | None = None) -> Fitted:
    """It needs the cases' data, and none of their posteriors."""
    model, cases = design.model, shared.likelihoods()
    quantities = model.parameters + model.extra_quantities
    sampled = _sample(pool, design, cases, len(model.parameters), checkpoint, shared.simulate)
    theta = shared.theta(np.tile(GRID[:, None], len(quantities)))
    curves = to_coordinates(theta, np.array([quantity.logarithmic for quantity in quantities])).T
    stated = likelihoods.stated_noise(model, shared.cases, shared.scales)
    return Fitted(sampled, cases, quantities, curves, likelihoods.output_names(model), stated)


def _fit_local(pool: Pool, design: Design, result: Result, checkpoint: str) -> Fitted:
    model, varying = design.model, likelihoods.varying_parameters(design.model, design.cases[0])
    likelihoods.check_shapes(result)
    cases = likelihoods.local_likelihoods(result, result)
    likelihoods.check_smooth(cases)
    sampled = _sample(pool, design, cases, varying.sum(), checkpoint)
    logs = logarithmic_parameters(result)
    quantities = tuple(
        model.parameters[i]._replace(logarithmic=bool(logs[i])) for i in np.flatnonzero(varying)
    )
    curves = to_coordinates(Scores(result).theta(np.tile(GRID[:, None], len(logs))), logs).T[varying]
    stated = likelihoods.stated_noise(model, design.cases, likelihoods.own_scales(result, design.cases))
    return Fitted(sampled, cases, quantities, curves, likelihoods.output_names(model), stated)


def members(result: Result, design: Design) -> Result:
    return result.with_(result[case.name] for case in design.cases)


def _checksum(result: Result, design: Design) -> str:
    kinds = fitting.Sampled, Network, type(result.model)
    files = [file for kind in kinds for file in sorted(Path(inspect.getfile(kind)).parent.glob("*.py"))]
    files += [Path(inspect.getfile(code)) for code in (_checksum, likelihoods, Scores, pathology, Fitted)]
    data = [(case.name, result.model.content(case)) for case in design.cases]
    facts = to_json((result.model.record() | {"diagnosis": None}, data, package_versions()), sort_keys=True)
    digest = hashlib.sha256(b"".join([facts.encode(), *(file.read_bytes() for file in files)]))
    arrays = [result.model.prior_quantiles, *(x for x in design.layout if x is not None)]
    arrays += [x for emulator in result.emulators.values() for x in emulator.network.weights]
    if not is_shared(result):
        arrays += [x for one in result.values() for x in (one.samples, one.simulated)]
    for array in arrays:
        digest.update(str(array.shape).encode() + array.tobytes())
    return "cohort-" + digest.hexdigest()[:32]


def fit_cohort(pool: Pool, result: Result, design: Design) -> CohortFit:
    """`likelihoods.obstacle` must have found none. An InputError says that the cases would not do."""
    result = members(result, design)
    if (fitted := emulator_cache.read(name := _checksum(result, design), Fitted)) is None:
        checkpoint = f"{name}-unfinished"
        if is_shared(result):
            shared = Shared.of(pool, result.model, design.cases, result.emulators)
            fitted = fit_shared(pool, design, shared, checkpoint)
        else:
            fitted = _fit_local(pool, design, result, checkpoint)
        emulator_cache.write(name, fitted)
        emulator_cache.remove(checkpoint)
    if is_shared(result):
        return CohortFit(design, fitted)
    # Along a ridge the data exert no pull, and the small errors of the cases' own emulators add up to one.
    return CohortFit(design, fitted, ridge_notes(Posteriors.of(result), is_pooled=True))


def make_scorer(result: Result, fit: CohortFit) -> Scorer:
    if fit.fault:
        return Scorer(fit, None)
    name = _checksum(members(result, fit.design), fit.design) + "-held-out"
    if (held := emulator_cache.read(name, HeldOut)) is None:
        emulator_cache.write(name, held := pathology.leave_one_out(fit))
    return Scorer(fit, held if pathology.is_fair(held) else None)


def new_likelihoods(pool: Pool, study: Result, design: Design, new: Posterior) -> Likelihoods:
    """Of a case that is not in the study."""
    if is_shared(study):
        return Shared.of(pool, study.model, [new.case], study.emulators).likelihoods()
    return likelihoods.local_likelihoods(study.with_([new]), members(study, design))
