"""Learns the summaries that all cases share: from their groups (DSSL), or from a pilot (SASL, TLSL)."""

from typing import NamedTuple

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Calls
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.resumable import Session
from hpc_abc.running.table import simulate_cases
from hpc_abc.samplers.failures import succeeded
from hpc_abc.summaries import Learned, dssl, neural


class Pilot(NamedTuple):
    learned: Learned
    failed: Batch | None = None
    failed_calls: Calls | None = None


def check_learnable(model: Model, teachers: Cohort) -> None:
    if model.summaries is None:
        return
    (method, pilot, tuning), (_, observed) = model.summaries, model.lesson(teachers)
    if method == "dssl":
        dssl.check(observed, [case.group for case in teachers.cases], neighbours=tuning["neighbours"])
    else:
        neural.check(method, pilot, observed)


def check_summarisable(model: Model, learned: Learned, cohort: Cohort) -> None:
    """Refuse a new case that lacks a value that the summaries use."""
    for case in cohort.cases:
        (values,) = model.features(case, case.observed[None], learned.places)
        names = model.feature_names(case, learned.places)
        if len(values) <= learned.summary.features.columns.max():
            raise InputError(f"the study's summaries need more values than {model.noun} {case.name!r} has")
        if missing := [names[i] for i in learned.summary.features.columns if np.isnan(values[i])]:
            raise InputError(
                f"the study's summaries need {', '.join(missing)}, which {model.noun} {case.name!r} lacks"
            )


def _from_pilot(session: Session, model: Model, teachers: Cohort) -> Pilot:
    assert model.summaries is not None
    (method, size, _), seed, prior = model.summaries, model.settings.seed, model.prior(None)
    places, observed = model.lesson(teachers)
    names = model.feature_names(teachers.cases[0], places)
    cases, rng = model.pilot_cases(teachers, places), generator(seed, "pilot")
    batch = Batch(prior.theta(prior.draw(size, rng)), simulation_keys(size, seed, "pilot"))
    owners, blocks = rng.choice(len(cases), size), Blocks(model.block, prior.arguments)
    parts = {cases[i]: np.flatnonzero(owners == i) for i in np.unique(owners)}
    results = simulate_cases(
        session, model, blocks, {case: batch.rows(rows) for case, rows in parts.items()}, "pilot"
    )

    features, calls = np.empty((size, observed.shape[1])), blocks.no_calls(batch)
    used = ~np.isnan(observed).any(axis=0)
    for case, rows in parts.items():
        features[rows] = model.features(case, results[case], places)
        calls = blocks.noted(calls, batch.rows(rows), succeeded(features[rows][:, used]))
    trained = neural.learn(method, batch.theta, features, observed=observed, names=names, seed=seed)  # type: ignore[arg-type]
    failed = batch.rows(~succeeded(features[:, used]))
    return Pilot(Learned(*trained, places), failed, calls if model.block else None)


def learn(session: Session, model: Model, teachers: Cohort) -> Pilot | None:
    if (chosen := model.summaries) is None:
        return None

    def compute() -> Pilot:
        if chosen.method != "dssl":
            return _from_pilot(session, model, teachers)
        places, observed = model.lesson(teachers)
        groups = [case.group for case in teachers.cases]
        names = model.feature_names(teachers.cases[0], places)
        return Pilot(Learned(*dssl.learn(observed, groups, names=names, **chosen.tuning), places))

    return session.remember("summaries", Pilot, compute)
