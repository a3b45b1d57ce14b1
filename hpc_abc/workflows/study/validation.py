"""Simulation-based calibration of a platelet protocol: it infers donors drawn from its own prior."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy import stats

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.files.jobs.study import Settings
from hpc_abc.files.jobs.validation import ValidationSettings
from hpc_abc.files.stores.samples import Sample, Samples
from hpc_abc.files.stores.shards import Shard
from hpc_abc.files.stores.study import Study, read_study, write_study
from hpc_abc.files.tables.donors import Cohort, Donor
from hpc_abc.models import platelet
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import generator
from hpc_abc.problem.priors import Marginal, Prior
from hpc_abc.running.resumable import Session
from hpc_abc.running.stored import compute_once
from hpc_abc.running.truths import Truth, simulate_truths
from hpc_abc.samplers.state import Failures
from hpc_abc.workflows.study.job import PlateSimulator, measurement_noise, parameter_priors
from hpc_abc.workflows.study.learning import check_learnable, learn
from hpc_abc.workflows.study.run import check_size, infer_donors, study_identity
from hpc_abc.workflows.study.starting_counts import count_priors, starting_counts


def _typical_design(nap0: float = platelet.TYPICAL_NAP, ap0: float = platelet.TYPICAL_AP) -> Cohort:
    """Clusters, size and nap at the published times. Only the gaps in its values matter."""
    times = np.array(platelet.TIMES, dtype=float)
    return Cohort((Donor("typical", "", times, np.tile([1, 1, 1, np.nan], (len(times), 1)), nap0, ap0),))


def _design(validation: ValidationSettings, cohort: Cohort | None, donors: Sequence[str] | None) -> Cohort:
    """The donors whose times, gaps and starting counts the simulated ones copy."""
    if donors is not None and (cohort is None or validation.truth):
        raise InputError("`donors` selects the cohort's donors to imitate, so it needs a cohort and no truth")
    if validation.truth:
        return _typical_design(validation.truth["nap0"], validation.truth["ap0"])
    if cohort is None:
        return _typical_design()
    return cohort if donors is None else cohort.select(donors)


def _exactly(value: float) -> Marginal:
    return stats.rv_discrete(values=([value], [1]))


def _truth_prior(settings: Settings, validation: ValidationSettings, pattern: Donor) -> Prior:
    """The true starting counts scatter about the pattern's measured ones, just as the inference assumes."""
    if validation.truth:
        return Prior(
            {name: _exactly(validation.truth[name]) for name in (*platelet.PARAMETERS, "nap0", "ap0")}
        )
    counts: Mapping[str, Marginal] = count_priors(settings, pattern.nap0, pattern.ap0)
    if settings.starting_counts == "exact":
        counts = dict(zip(counts, map(_exactly, starting_counts(pattern)), strict=True))
    return Prior({**parameter_priors(settings), **counts})


def _simulate_donors(
    session: Session, settings: Settings, validation: ValidationSettings, design: Cohort
) -> tuple[Cohort, dict[str, Truth]]:
    """Donors with known parameters, measured like those of `design` in turn."""
    patterns = dict(zip((f"sim{i + 1}" for i in range(validation.donors)), cycle(design.donors)))
    priors = [_truth_prior(settings, validation, pattern) for pattern in design.donors[: len(patterns)]]
    plate = PlateSimulator(validation.layer or settings.layer, design.times)
    truths = simulate_truths(session, plate, dict(zip(patterns, cycle(priors))), settings.seed)
    donors = []
    for name, pattern in patterns.items():
        values = truths[name].outputs[np.searchsorted(design.times, pattern.times)]
        if settings.has_noise:
            values = measurement_noise(settings).measure(values, generator(settings.seed, name, "measured"))
        values = np.where(np.isnan(pattern.values), np.nan, values)
        donors.append(Donor(name, "", pattern.times, values, pattern.nap0, pattern.ap0))
    return Cohort(tuple(donors), synthetic=True), truths


def _with_truths(study: Study, truths: dict[str, Truth]) -> Study:
    """A draw that failed to give a donor is counted among that donor's failed simulations."""
    width = len(study.samples.parameters)

    def joined(run: Sample, drawn: Failures) -> Sample:
        theta = np.vstack([drawn.theta[:, :width], run.failures.theta])
        keys = np.hstack([drawn.key, run.failures.key])
        return run._replace(failures=Failures(theta, keys, drawn.total + run.failures.total))

    runs = {name: joined(run, truths[name].failures) for name, run in study.samples.runs.items()}
    truth = np.array([truth.theta[:width] for truth in truths.values()])
    return replace(study, samples=Samples(study.samples.parameters, runs), truth=truth)


def run_validation(
    pool: Pool,
    settings: Settings,
    validation: ValidationSettings,
    out: Path | None,
    cohort: Cohort | None = None,
    donors: Sequence[str] | None = None,
    learn_from: Cohort | None = None,
) -> Study:
    """Simulate and infer donors and write `out`, or resume, or read `out` if it is already finished.

    The last three arguments are those of the study to be validated: its summaries are learned again, and
    the simulated donors are measured like its own.
    """
    learn_from = learn_from or cohort
    if learn_from is None and settings.summaries.method == "dssl":
        raise InputError("DSSL learns from labelled donors, so validating it needs them. Give --cohort FILE")
    design = _design(validation, cohort, donors)
    teachers = learn_from or design
    check_size(settings, validation.donors, len(design.times))
    check_learnable(settings, teachers)
    identity = flat(validation.model_dump(), "validation.")
    identity |= study_identity(settings, teachers, design, Shard())

    def compute(session: Session) -> Study:
        learned = learn(session, settings, teachers)
        simulated, truths = _simulate_donors(session, settings, validation, design)
        study = infer_donors(session, settings, simulated, learned)
        return replace(_with_truths(study, truths), identity=identity)

    return compute_once(pool, out, identity, compute, read_study, write_study)
