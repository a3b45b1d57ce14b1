"""Infers each case of a cohort: the run of one case, and the way from its conclusion to its posterior."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpc_abc import registry
from hpc_abc.files.identity import package_versions
from hpc_abc.problem.archive import Archive, Earlier
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case
from hpc_abc.problem.inverse import positions
from hpc_abc.problem.joint import JointPrior
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Calls, Fit, Posterior
from hpc_abc.problem.sample import Bank, Sample
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.cautions import POOLED, checked, without_fit_warnings
from hpc_abc.running.emulating import SAMPLER, Emulators, domain_name
from hpc_abc.running.job import Run, RunState, SamplingJob, conclusion, taking_up
from hpc_abc.running.learning import Pilot
from hpc_abc.running.measuring import comparison_for
from hpc_abc.running.resumable import Session
from hpc_abc.samplers.emulation.likelihood import CaseEmulator
from hpc_abc.samplers.interface import Outcome, Plan, Sampler

HELD_NUMBERS = 1 << 22  # of results at a time, before they are reduced


class Conclusion(NamedTuple):
    """The fields of a `Posterior` that a worker computes."""

    parameters: tuple[str, ...]
    record: Sample
    simulated: np.ndarray
    failed_calls: Calls
    fit: Fit
    warnings: tuple[str, ...]
    versions: dict[str, str]
    archive: Archive | None = None


@dataclass(frozen=True)
class Cases:
    """All that a worker needs."""

    model: Model
    cases: Mapping[str, Case]
    pilot: Pilot | None
    kept: int  # fresh simulations of each case, at most
    known: Mapping[str, Posterior] = field(default_factory=dict)  # which need only new predictions
    emulators: Emulators = field(default_factory=dict)
    archived: int = 0  # simulations of each case, at most

    def run(self, name: str) -> "CaseRun":
        return CaseRun(self, self.cases[name])

    def infer(self, session: Session, earlier: Mapping[str, Earlier]) -> list[Posterior]:
        self.run(next(iter(self.cases))).sampler  # noqa: B018  (a checkpoint needs the classes of its state)
        job = SamplingJob(self.run, self.model.warm_up)
        first = {name: taking_up(one, self.run(name).no_calls()) for name, one in earlier.items()}
        found = session.complete(job, self.cases, RunState, f"{self.model.noun}s", conclusion, first)
        return [self._posterior(case, found.pop(name)) for name, case in self.cases.items()]

    def _posterior(self, case: Case, found: Conclusion) -> Posterior:
        predictive = measured(self.model, case, found.simulated, found.record.theta, "noise")
        if not (ran := case.succeeded(found.simulated)).all():  # as a store gives them back
            predictive = predictive.copy()
            predictive[~ran] = np.nan
        is_whole = len(predictive) == len(found.record.theta)
        return Posterior(case=case, predictive=predictive if is_whole else predictive[:0], **found._asdict())


def measured(model: Model, case: Case, results: np.ndarray, theta: np.ndarray, stream: str) -> np.ndarray:
    """The results of the first rows of θ, with measurement noise if the posteriors allow for it."""
    if not model.has_noise or (noise := model.noise(case)) is None:
        return results
    noise = noise.given(theta[: len(results)], case.observed.shape)
    return noise.measure(results, generator(model.settings.seed, case.name, stream))


def pilot_cost(model: Model, pilot: Pilot | None) -> int:
    """Summaries that were taken from a store cost nothing."""
    return model.summaries.pilot if model.summaries and pilot and pilot.failed else 0


def room(model: Model, case: Case, pilot: Pilot | None) -> int:
    """The part of a case's budget that is left for the sampler's simulations, and for earlier ones."""
    set_aside = model.summaries.pilot if model.summaries else 0
    return model.method(case).budget + set_aside - pilot_cost(model, pilot)


class CaseRun(Run):
    def __init__(self, cases: Cases, case: Case) -> None:
        self.model, self.case, self.pilot, self.kept = cases.model, case, cases.pilot, cases.kept
        self.prior, self.method = self.model.prior(case), self.model.method(case)
        self.blocks = Blocks(self.model.block, self.prior.arguments)
        self.comparison = comparison_for(
            self.model, self.model.fitted(case), self.pilot and self.pilot.learned, self.method.sampler
        )
        self.stored = cases.known.get(case.name)
        if self.stored:
            self.known = Outcome(self.stored.record, without_fit_warnings(self.stored).warnings)
        self.earlier: Earlier | None = None
        self.archived, self.name = cases.archived, case.name  # with the seed, the name gives every key
        self.emulators, self.is_emulated = cases.emulators, self.method.sampler == SAMPLER
        # A draw's own simulation may stand for a fresh one where the noise outweighs the simulator's scatter.
        self.may_recycle = self.is_emulated and self.model.fit_test == "matched"

    def after(self, earlier: Earlier) -> "CaseRun":
        run = copy(self)
        vars(run).pop("sampler", None)
        run.earlier, run.name = earlier, f"{self.case.name} (after {earlier.mark})"
        return run

    def no_calls(self) -> Calls:
        return self.blocks.no_calls(Batch(np.empty((0, len(self.prior.names))), np.empty(0, np.uint64)))

    @cached_property
    def _own_rows(self) -> np.ndarray | None:
        """Where the case's rows lie among those that the sampler simulates, if those can be recycled."""
        if not self.may_recycle:
            return None
        wanted, simulated = self.model.rows(self.case), self.model.rows(self.comparison.case)
        return np.searchsorted(simulated, wanted) if np.isin(wanted, simulated).all() else None

    @cached_property
    def sampler(self) -> Sampler:  # type: ignore[override]
        plan = Plan(self.method.particles, self.method.budget, self.model.settings.seed, self.name)
        build_fn = registry.resolve(registry.SAMPLERS[self.method.sampler])
        options = dict(self.method.options)
        if self.earlier:
            plan = plan._replace(budget=max(0, room(self.model, self.case, self.pilot) - self.earlier.spent))
            options["earlier"] = self.earlier.compared()
        if self.is_emulated:
            shared = self.emulators[domain_name(self.model.domain(self.case))]
            own = CaseEmulator.of(shared, self.model, self.comparison.case, self.prior)
            options |= {"emulator": own, "whole_rows": self.may_recycle}
        return build_fn(self.comparison.target(self.prior), plan, **options)

    def simulate(self, batch: Batch) -> np.ndarray:
        case = self.comparison.case
        if batch.phase == "predictive" and self._own_rows is not None:
            return self.model.simulate(batch, case)[:, self._own_rows]
        if batch.phase == "predictive":
            return self.model.simulate(batch, self.case)
        if self.may_recycle:
            return self.model.simulate(batch, case).reshape(len(batch.keys), -1)
        step = max(1, HELD_NUMBERS // (case.observed.size * (self.blocks.size or 1)))
        parts = (
            self.model.simulate(batch.rows(slice(i, i + step)), case) for i in range(0, len(batch.keys), step)
        )
        compared = np.concatenate(
            [self.comparison(results.reshape(-1, *case.observed.shape)) for results in parts]
        )
        return compared.reshape(*batch.theta.shape[:-1], -1)

    def _predicted(self, sample: Sample) -> Batch:
        keys = simulation_keys(self.method.replicates, self.model.settings.seed, self.name, "predictive")
        if self._own_rows is not None and sample.route == "emulator":
            keys = sample.key[: len(keys)]
        return Batch(sample.theta[: len(keys)], keys, "predictive")

    def _recycled(self, outcome: Outcome) -> np.ndarray | None:
        """The results of `_predicted`, if the sampler has them already."""
        if outcome.outputs is None or self._own_rows is None:
            return None
        results = outcome.outputs[: self.method.replicates].reshape(-1, *self.comparison.case.observed.shape)
        return results[:, self._own_rows]

    def last_batch(self, outcome: Outcome) -> Batch:
        batch = self._predicted(outcome.sample)
        return batch if self._recycled(outcome) is None else batch.rows(slice(0))

    def conclude(self, outcome: Outcome, results: np.ndarray, calls: Calls) -> Conclusion:
        batch, recycled = self._predicted(outcome.sample), self._recycled(outcome)
        results = results.reshape(-1, *self.case.observed.shape) if recycled is None else recycled
        succeeded = self.case.succeeded(results)
        calls = self.blocks.noted(calls, batch, succeeded)
        if self.pilot and self.pilot.failed_calls:
            calls = Calls(*map(np.concatenate, zip(calls, self.pilot.failed_calls, strict=True)))
        record = self.stored.record if self.stored else self._record(outcome, batch, ~succeeded)
        posterior = Posterior(self.prior.names, self.case, record, results, results, calls)
        pooled = (POOLED,) if self.comparison.is_pooled else ()
        posterior = checked(self.model, posterior, (*outcome.warnings, *pooled), outcome.reached)
        versions = self.stored.versions if self.stored else package_versions()
        archive = (
            self._archive(outcome.bank, batch.theta, results) if outcome.bank and self.archived else None
        )
        kept = results[: self.kept]
        return Conclusion(
            self.prior.names, record, kept, calls, posterior.fit, posterior.warnings, versions, archive
        )

    def _archive(self, bank: Bank, theta: np.ndarray, results: np.ndarray) -> Archive:
        """The sampler's simulations, and the predictive ones, whose θ lie where more are of most use."""
        position, outputs = bank
        if len(theta) and isinstance(self.prior, JointPrior):
            more = positions(self.prior, theta, generator(self.model.settings.seed, self.name, "positions"))
            inside = ~np.isnan(more).any(axis=1)
            position = np.concatenate([position, more[inside]])
            outputs = np.concatenate([outputs, self.comparison(results)[inside]])
        return Archive(self.prior.theta(position), outputs, position, len(position)).thinned(self.archived)

    def _record(self, outcome: Outcome, last: Batch, failed: np.ndarray) -> Sample:
        """The sampler's own record, with the pilot and predictive simulations taken into account."""
        sample, theta = outcome.sample, outcome.sample.theta.copy()
        if outcome.simulated_theta is not None:
            # A draw that was moved to where the simulator fails goes back.
            rows = np.flatnonzero(failed)
            theta[rows] = outcome.simulated_theta[rows]
        failures = sample.failures.joined(*last.rows(failed)[:2])
        history, rehearsal = sample.history, self.model.rehearsal
        if self.method.counts_all:
            for earlier in (self.pilot and self.pilot.failed, rehearsal.failed):
                failures = failures.joined(earlier.theta, earlier.keys) if earlier else failures
            spent = (
                history.simulations
                + rehearsal.calls
                + (self.earlier.spent if self.earlier else 0)
                + pilot_cost(self.model, self.pilot)
                + (self.model.domain(self.case).simulations if self.is_emulated else 0)
            )
            history = history._replace(simulations=np.append(spent[:-1], spent[-1] + len(failed)))
        failures = failures._replace(theta=self.prior.arguments(failures.theta))
        if self.earlier and (before := self.earlier.failures):
            failures = before.joined(*failures[:2])._replace(total=before.total + failures.total)
        return sample._replace(theta=theta, history=history, failures=failures)


def relabelled(posterior: Posterior, case: Case, kept: int, archived: int) -> Posterior:
    """For a case with the same data, in a cohort that keeps so many fresh and archived simulations."""
    posterior = replace(
        posterior, archive=posterior.archive.thinned(archived) if posterior.archive and archived else None
    )
    predictive = posterior.predictive if kept >= len(posterior.predictive) else posterior.predictive[:0]
    return replace(posterior, case=case, simulated=posterior.simulated[:kept], predictive=predictive)
