"""What is asked for: from a job file or from Python, with every check that needs no simulation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hpc_abc import registry
from hpc_abc.errors import InputError
from hpc_abc.files.identity import Identity, checksum_of
from hpc_abc.files.jobs.inference import InferenceFile, ValidationSettings
from hpc_abc.files.jobs.jobfile import flat, parse, read_toml, split, with_options
from hpc_abc.files.stores.arrays import common_shape
from hpc_abc.files.stores.result import check_storable
from hpc_abc.files.stores.shards import Shard
from hpc_abc.files.tables.names import likeness
from hpc_abc.problem.archive import MOST_ARCHIVED, Given
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import Model
from hpc_abc.running.banks import obstacle
from hpc_abc.running.comparison import Comparison
from hpc_abc.running.learning import check_learnable
from hpc_abc.samplers.interface import check_population
from hpc_abc.wording import unknown

# In an identity:
COUNT, DATA, SHARD = "number of donors", "checksum of the data", "shard"
TEACHERS = f"{DATA} that the summaries learn from"
BUDGET, GIVEN = "simulations", "checksum of the reused simulations"

SELF_SIZING = ("likelihood", "known-noise")  # samplers whose `particles` are only the draws returned
MAX_DRAWN = 200_000_000  # numbers in the draws of all cases, or in the pilot simulations


def digest(model: Model, cases: Iterable[Case]) -> str:
    return checksum_of([(case.name, case.group, case.covariates, model.content(case)) for case in cases])


def check_size(model: Model, cohort: Cohort, cases: int) -> None:
    """For so many cases like those of the cohort."""
    first = cohort.cases[0]
    particles, parameters = model.method(first).particles, len(model.prior(first).names)
    check_population(particles, 1 if model.method(first).sampler in SELF_SIZING else parameters)
    pilot = model.summaries.pilot * first.observed.size if model.summaries else 0
    if max(cases * particles * parameters, pilot) > MAX_DRAWN:
        raise InputError(
            f"the draws, or the pilot simulations, would be past the limit of {MAX_DRAWN:,} numbers. "
            "Use fewer particles, or split the cohort"
        )
    model.check(cohort, cases)


def kept_simulations(model: Model, cohort: Cohort, cases: int) -> int:
    """Of each case's fresh ones: as many as every case has, and as memory allows."""
    values = cases * int(np.prod(common_shape([case.observed.shape for case in cohort.cases])))
    return min(model.most_predicted // values, *(model.method(case).replicates for case in cohort.cases))


@dataclass(frozen=True)
class Request:
    """It checks itself when it is made."""

    model: Model
    cohort: Cohort  # for a validation, the cases whose conditions and gaps are copied
    out: Path | None = None
    donors: Sequence[str] | None = None  # only these cases
    teachers: Cohort | None = None  # that summaries are learned from, if not from the cohort
    shard: Shard = field(default_factory=Shard)
    reuse: Path | Given | None = None
    validation: ValidationSettings | None = None
    truth_model: Model | None = None  # that simulates a validation's cases, if it is another

    def __post_init__(self) -> None:
        model, count = self.model, len(self.selected.cases)
        if self.out:
            check_storable(model)
        if self.shard.total > count:
            raise InputError(f"there are {self.shard.total} shards, but only {count} {model.noun}s to share")
        check_size(model, self.selected, self.count)
        self._check_names()
        check_learnable(model, self.teachers or self.cohort)

    def _check_names(self) -> None:
        """A misspelt group would fail every comparison, or quietly lose its parameter."""
        groups = {likeness(case.group): case.group for case in self.cohort.cases if case.group}
        for name in self.model.named_groups():
            if len(groups) > 1 and likeness(name) not in groups:
                raise InputError(f"diagnosis: {unknown('group', name, groups.values())}")
        for name in self.model.settings.diagnosis.parameters.values():
            if name not in self.model.names:
                raise InputError(f"diagnosis: {unknown('parameter', name, self.model.names)}")

    def reusing(self, reuse: Any, is_labelled: bool = False) -> "Request":
        """With a store or simulations as the user gave them. `is_labelled` is about the data as given."""
        if reuse is None:
            return self
        from hpc_abc.running.users.simulations import reused

        return replace(self, reuse=reused(reuse, self.model, self.selected, is_labelled))

    @cached_property
    def selected(self) -> Cohort:
        cohort = self.cohort if self.donors is None else self.cohort.select(self.donors, self.model.noun)
        return self.model.aligned(cohort)

    @property
    def own(self) -> Cohort:
        """This shard's part of the selected cases."""
        return replace(self.selected, cases=self.selected.cases[self.shard.cases])

    @property
    def count(self) -> int:
        """Of the cases that are inferred, over all shards."""
        return self.validation.cases if self.validation else len(self.selected.cases)

    @property
    def archived_numbers(self) -> int:
        """For each simulation: its outputs, θ, position and row number."""
        widest = max(self.selected.cases, key=lambda case: int(case.measured.sum()))
        values = Comparison(self.model, widest, None)(widest.observed[None]).size
        return values + 2 * len(self.model.prior(widest).names) + 1

    @property
    def archived(self) -> int:
        """Simulations that each case keeps, at most. A validation's cases are never taken up again."""
        if self.validation or obstacle(self.model, self.selected.cases[0]):
            return 0
        return MOST_ARCHIVED // (self.count * self.archived_numbers)

    @cached_property
    def identity(self) -> Identity:
        """Everything that the results depend on."""
        identity = flat(self.validation.model_dump(), "validation.") if self.validation else {}
        identity |= flat(self.model.identity())
        identity |= {COUNT: len(self.selected.cases), DATA: digest(self.model, self.selected.cases)}
        if self.model.summaries:
            identity[TEACHERS] = digest(self.model, (self.teachers or self.cohort).cases)
        if isinstance(self.reuse, Given):
            identity[GIVEN] = self.reuse.checksum
        return identity | {SHARD: str(self.shard)}


def read_request(
    path: Path | None,
    command: str,
    options: dict[str, Any],
    shard: Shard | None = None,
    reuse: Path | None = None,
) -> Request:
    """A job file, or none, under the command line's options. Those that were not given are None."""
    table = with_options(read_toml(path), options)
    if table.get("command") == "populate":
        raise InputError(f"{path} is a job for `hpc-abc populate`")
    model_class = registry.model_class(table)
    known = InferenceFile.model_fields.keys() | model_class.job_keys()
    for key in table:
        if key not in known and options.get(key) is not None:
            raise InputError(f"--{key} does not apply to this model")
        if key not in known:
            raise InputError(": ".join(filter(None, [str(path or ""), unknown("key", key, sorted(known))])))
    job, own_keys = split(table, InferenceFile, path)
    out = job.output(command, f"{model_class.kind}.h5", overridden=bool(options.get("out")))
    job = job.located(path, out, typed=[key for key, value in options.items() if value])
    model, cohort = model_class.from_job(own_keys, job)
    if job.learn_from and not model.summaries:
        raise InputError("learn_from needs learned summaries: with none it does nothing")
    teachers = model.read_cohort(job.learn_from, job.keep) if job.learn_from else None
    validation = parse(model.Validation, job.validation, f"{path}: validation" if path else "validation")
    if command == "validate":
        return validation_request(model, cohort, validation, out, job.donors, teachers)
    if cohort is None:
        raise InputError("there is no cohort. Give --cohort FILE, or set `cohort` in a job file")
    shard = shard or Shard()
    if shard.total > 1 and not options.get("out"):  # the shards of one job file must not share its output
        out = shard.path(out)
    request = Request(model, cohort, out, job.donors, teachers, shard)
    return request.reusing(reuse or job.reuse)


def validation_request(
    model: Model,
    cohort: Cohort | None,
    validation: ValidationSettings,
    out: Path | None,
    donors: Sequence[str] | None = None,
    teachers: Cohort | None = None,
) -> Request:
    """The last two arguments are those of the study to be validated, whose summaries are learned again."""
    teachers = teachers or cohort
    if teachers is None and model.summaries and model.summaries.method == "dssl":
        raise InputError("DSSL learns from labelled donors, so validating it needs them. Give --cohort FILE")
    truth_model, design = model.validation_design(validation, cohort)
    if donors is not None and design is not cohort:
        raise InputError("`donors` selects the cohort's donors to imitate, so it needs a cohort and no truth")
    if design is None:
        raise InputError("there is no cohort to imitate. Give --cohort FILE, or set `cohort` in a job file")
    if validation.truth:
        validation.check_truth(model.prior(design.cases[0]).names)
    return Request(model, design, out, donors, teachers, validation=validation, truth_model=truth_model)
