"""The platelet study: from a cohort to a store."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.identity import Identity, differences
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.files.jobs.study import PROTOCOLS, Settings
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.learned import Learned
from hpc_abc.files.stores.samples import Sample, Samples
from hpc_abc.files.stores.shards import Shard
from hpc_abc.files.stores.study import KIND, Study, read_study, write_study
from hpc_abc.files.tables.donors import Cohort, Donor
from hpc_abc.files.tables.names import likeness
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import generator
from hpc_abc.running.resumable import Session
from hpc_abc.running.stored import compute_once
from hpc_abc.samplers.annealer import check_population
from hpc_abc.wording import unknown
from hpc_abc.workflows.study.changes import cohort_changes, with_labels_of
from hpc_abc.workflows.study.job import DonorState, StudyJob, measurement_noise
from hpc_abc.workflows.study.learning import check_learnable, check_summarisable, learn

MAX_PREDICTIVE = 100_000_000  # donors × particles × times; each takes 64 bytes, in memory and in the store
DATA = "checksum of the data"  # in an identity


def _digest(donors: Iterable[Donor]) -> str:
    content = [(donor.name, donor.group, donor.recorded, donor.rows().tolist()) for donor in donors]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def study_identity(settings: Settings, whole: Cohort, selected: Cohort, shard: Shard) -> Identity:
    """Everything that the results depend on. Two studies with one identity are the same study."""
    identity = flat(settings.model_dump(mode="json", exclude={"diagnosis"}))  # that changes no posterior
    identity |= {"number of donors": len(selected.donors), DATA: _digest(selected.donors)}
    if settings.summaries.method != "none":
        identity[f"{DATA} that the summaries learn from"] = _digest(whole.donors)
    return identity | {"shard": str(shard)}


def check_size(settings: Settings, donors: int, times: int) -> None:
    particles = settings.sampler.particles
    check_population(particles, len(settings.prior) + 2 * (settings.starting_counts == "uncertain"))
    if donors * particles * times > MAX_PREDICTIVE:
        raise InputError(
            f"{donors:,} donors × {particles:,} particles × {times:,} times is past the limit of "
            f"{MAX_PREDICTIVE:,}. Use fewer particles, or split the cohort"
        )


def _check_named_groups(settings: Settings, cohort: Cohort) -> None:
    """A misspelt group would fail every comparison, or quietly lose its parameter."""
    groups = {likeness(donor.group): donor.group for donor in cohort.donors if donor.group}
    usual = PROTOCOLS[settings.protocol].get("diagnosis", {}).get("parameters", {})
    for name in (settings.diagnosis.reference, *sorted(settings.diagnosis.parameters.keys() - usual.keys())):
        if len(groups) > 1 and name is not None and likeness(name) not in groups:
            raise InputError(f"diagnosis: {unknown('group', name, groups.values())}")


def check_study(
    settings: Settings, cohort: Cohort, donors: Sequence[str] | None, shards: int, learn_from: Cohort | None
) -> Cohort:
    """Every check that needs no simulation. Returns the selected donors."""
    selected = cohort if donors is None else cohort.select(donors)
    if shards > len(selected.donors):
        raise InputError(f"there are {shards} shards, but only {len(selected.donors)} donors to share")
    check_size(settings, len(selected.donors), len(selected.times))
    _check_named_groups(settings, cohort)
    check_learnable(settings, learn_from or cohort)
    return selected


def infer_donors(
    session: Session,
    settings: Settings,
    cohort: Cohort,
    learned: Learned | None = None,
    times: np.ndarray | None = None,
) -> Study:
    """Infer every donor, with summaries that are already learned. The result has no identity yet."""
    times = cohort.times if times is None else times
    if learned:
        check_summarisable(learned, cohort)
    job = StudyJob(settings, {donor.name: donor for donor in cohort.donors}, times, learned)
    results = session.complete(
        job, job.donors, DonorState, "donors", lambda s: (Sample.of(s.annealing), s.simulated)
    )
    parameters = tuple(job.annealer(cohort.donors[0].name).prior.marginals)
    samples = Samples(parameters, {name: sample for name, (sample, _) in results.items()})
    simulated = predictive = np.stack([outputs for _, outputs in results.values()])
    if settings.has_noise:
        noise, streams = (
            measurement_noise(settings),
            (generator(settings.seed, name, "noise") for name in results),
        )
        predictive = np.stack(list(map(noise.measure, simulated, streams)))
    return Study(
        settings, cohort, samples, times, simulated, predictive, learned, None, {"shard": str(Shard())}
    )


def _finished(out: Path, settings: Settings) -> Study:
    study = read_study(out)
    if study.settings != settings:  # only in how the posteriors are to be read
        write_study(out, study := replace(study, settings=settings))
    return study


@dataclass(frozen=True)
class _Request:
    """The study that is asked for, to compare with a stored one."""

    settings: Settings
    teachers: Cohort | None  # that the summaries learn from, if it is not the cohort
    cohort: Cohort
    selected: Cohort
    shard: Shard

    @cached_property
    def identity(self) -> Identity:
        return study_identity(self.settings, self.teachers or self.cohort, self.selected, self.shard)

    @property
    def own(self) -> Cohort:
        return replace(self.selected, donors=self.selected.donors[self.shard.donors])

    def can_reuse(self, stored: Study) -> bool:
        """Whether it differs in no more than labels and recorded columns that shaped no posterior."""
        # DSSL learns from the groups, so there a changed one must stay a difference.
        cohort = with_labels_of(stored.cohort, self.cohort, groups=self.settings.summaries.method != "dssl")
        before = replace(self, cohort=cohort, selected=with_labels_of(stored.cohort, self.selected))
        return not differences(stored.identity, before.identity)

    def difference(self, stored: Study) -> str:
        """A setting if one differs, or else the donors and fields behind a checksum."""
        wanted = self.identity
        checksums = dict.fromkeys(name for name in stored.identity | wanted if name.startswith(DATA))
        return (
            hdf5.first_difference(stored.identity | checksums, wanted | checksums)
            or cohort_changes(stored.cohort, self.own)
            or "the data differ in donors that it does not hold: another shard's, or those it learned from"
        )


def _refuse_other_study(out: Path, request: _Request) -> None:
    """As `hdf5.holds` would, but a study's store has the data to say what changed."""
    identity = None
    with suppress(InputError), hdf5.reading(out, KIND) as file:
        identity = hdf5.record(file, "identity")
    if identity is None or not differences(identity, request.identity):
        return
    stored = read_study(out)
    advice = "Choose another output, or remove it"
    if request.can_reuse(stored):
        advice = f"No posterior depends on that: to keep them, run with --reuse {out} and another --out"
    raise InputError(f"{out} holds other results: {request.difference(stored)}. {advice}")


def _relabelled(path: Path, request: _Request) -> Study:
    stored = read_study(path)
    if not request.can_reuse(stored):
        hint = ". DSSL learns from the groups too" * (request.settings.summaries.method == "dssl")
        raise InputError(f"the posteriors of {path} cannot be reused: {request.difference(stored)}{hint}")
    return replace(stored, settings=request.settings, cohort=request.own, identity=request.identity)


def run_study(
    pool: Pool,
    settings: Settings,
    cohort: Cohort,
    out: Path | None,
    donors: Sequence[str] | None = None,
    shard: Shard | None = None,
    learn_from: Cohort | None = None,
    reuse: Path | None = None,
) -> Study:
    """Infer the selected donors and write `out`, or resume, or read `out` if it is already finished.

    `reuse` is a store of the same study under other labels, whose posteriors are taken instead.
    """
    shard = shard or Shard()
    selected = check_study(settings, cohort, donors, shard.total, learn_from)
    request = _Request(settings, learn_from, cohort, selected, shard)
    identity = request.identity
    if out:
        _refuse_other_study(out, request)

    def compute(session: Session) -> Study:
        if reuse:
            return _relabelled(reuse, request)
        learned = learn(session, settings, learn_from or cohort)
        return replace(
            infer_donors(session, settings, request.own, learned, selected.times), identity=identity
        )

    return compute_once(pool, out, identity, compute, partial(_finished, settings=settings), write_study)
