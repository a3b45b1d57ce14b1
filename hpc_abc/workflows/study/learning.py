"""Learns a study's summaries: from the donors' groups (DSSL), or from pilot simulations (SASL, TLSL)."""

from functools import reduce

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.study import Settings
from hpc_abc.files.stores.learned import Learned, input_names, inputs
from hpc_abc.files.tables.donors import Cohort
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import Prior
from hpc_abc.running.resumable import Session
from hpc_abc.running.table import simulate_all
from hpc_abc.summaries import dssl, neural
from hpc_abc.workflows.study.job import PlateSimulator, parameter_priors
from hpc_abc.workflows.study.starting_counts import starting_counts


def _observed(settings: Settings, cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """The times that all donors share, and their inputs (donors, features) at those."""
    times = reduce(np.intersect1d, [donor.times for donor in cohort.donors])
    # A network needs the starting counts to serve every donor; the published DSSL leaves them out.
    counts = np.array([starting_counts(donor) for donor in cohort.donors])
    observed = inputs(times, cohort.grid(), cohort.times, counts)
    if np.isnan(observed[:, :-2]).any(axis=0).all() or settings.summaries.method == "dssl":
        observed[:, -2:] = np.nan
    return times, observed


def check_learnable(settings: Settings, cohort: Cohort) -> None:
    chosen = settings.summaries
    if chosen.method == "dssl":
        groups = [donor.group for donor in cohort.donors]
        dssl.check(_observed(settings, cohort)[1], groups, neighbours=chosen.neighbours)
    elif chosen.method != "none":
        neural.check(chosen.method, chosen.pilot, _observed(settings, cohort)[1])


def check_summarisable(learned: Learned, cohort: Cohort) -> None:
    """Refuse a new donor who lacks a value that the summaries use."""
    used, names = learned.summary.features.columns, input_names(learned.times)
    for donor in cohort.donors:
        (values,) = inputs(learned.times, donor.values[None], donor.times, starting_counts(donor))
        if missing := [names[column] for column in used if np.isnan(values[column])]:
            raise InputError(
                f"the study's summaries need {', '.join(missing)}, which donor {donor.name!r} lacks"
            )


def _pilot(settings: Settings, counts: np.ndarray) -> Batch:
    size, rng = settings.summaries.pilot, generator(settings.seed, "pilot")
    theta = Prior(parameter_priors(settings)).draw(size, rng)
    return Batch(np.hstack([theta, rng.choice(counts, size)]), simulation_keys(size, settings.seed, "pilot"))


def learn(session: Session, settings: Settings, cohort: Cohort) -> Learned | None:
    chosen, method = settings.summaries, settings.summaries.method
    if method == "none":
        return None
    times, observed = _observed(settings, cohort)
    names = input_names(times)

    def compute() -> Learned:
        if method == "dssl":
            groups, tuning = (
                [donor.group for donor in cohort.donors],
                chosen.model_dump(exclude={"method", "pilot"}),
            )
            return Learned(times, *dssl.learn(observed, groups, names=names, **tuning))
        batch = _pilot(settings, observed[:, -2:])
        outputs = simulate_all(session, PlateSimulator(settings.layer, times), batch, "pilot")
        theta, features = batch.theta[:, :-2], inputs(times, outputs, times, batch.theta[:, -2:])
        return Learned(
            times, *neural.learn(method, theta, features, observed=observed, names=names, seed=settings.seed)
        )

    return session.remember("summaries", Learned, compute)
