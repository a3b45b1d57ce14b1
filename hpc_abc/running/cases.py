"""Infers each case of a cohort: the run of one case, and the way from its conclusion to its posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpc_abc import registry
from hpc_abc.files.identity import package_versions
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Calls, Fit, Posterior
from hpc_abc.problem.sample import Sample
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.cautions import POOLED, checked, without_fit_warnings
from hpc_abc.running.comparison import Comparison
from hpc_abc.running.emulating import SAMPLER, Emulators, domain_name
from hpc_abc.running.job import Run, RunState, SamplingJob, conclusion
from hpc_abc.running.learning import Pilot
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


@dataclass(frozen=True)
class Cases:
    """All that a worker needs."""

    model: Model
    cases: Mapping[str, Case]
    pilot: Pilot | None
    kept: int  # fresh simulations of each case, at most
    known: Mapping[str, Posterior] = field(default_factory=dict)  # which need only new predictions
    emulators: Emulators = field(default_factory=dict)

    def run(self, name: str) -> "CaseRun":
        return CaseRun(self, self.cases[name])

    def infer(self, session: Session) -> list[Posterior]:
        self.run(next(iter(self.cases))).sampler  # noqa: B018  (a checkpoint needs the classes of its state)
        job = SamplingJob(self.run, self.model.warm_up)
        found = session.complete(job, self.cases, RunState, f"{self.model.noun}s", conclusion)
        return [self._posterior(case, found.pop(name)) for name, case in self.cases.items()]

    def _posterior(self, case: Case, found: Conclusion) -> Posterior:
        predictive = measured(self.model, case, found.simulated, found.record.theta, "noise")
        is_whole = len(predictive) == len(found.record.theta)
        return Posterior(case=case, predictive=predictive if is_whole else predictive[:0], **found._asdict())


def measured(model: Model, case: Case, results: np.ndarray, theta: np.ndarray, stream: str) -> np.ndarray:
    """The results of the first rows of θ, with measurement noise if the posteriors allow for it."""
    if not model.has_noise or (noise := model.noise(case)) is None:
        return results
    noise = noise.given(theta[: len(results)], case.observed.shape)
    return noise.measure(results, generator(model.settings.seed, case.name, stream))


class CaseRun(Run):
    def __init__(self, cases: Cases, case: Case) -> None:
        self.model, self.case, self.pilot, self.kept = cases.model, case, cases.pilot, cases.kept
        self.prior, self.method = self.model.prior(case), self.model.method(case)
        self.blocks = Blocks(self.model.block, self.prior.arguments)
        self.comparison = Comparison(self.model, self.model.fitted(case), self.pilot and self.pilot.learned)
        self.earlier = cases.known.get(case.name)
        if self.earlier:
            self.known = Outcome(self.earlier.record, without_fit_warnings(self.earlier).warnings)
        self.emulators, self.is_emulated = cases.emulators, self.method.sampler == SAMPLER
        # A draw's own simulation may stand for a fresh one where the noise outweighs the simulator's scatter.
        self.may_recycle = self.is_emulated and self.model.fit_test == "matched"

    @cached_property
    def _own_rows(self) -> np.ndarray | None:
        """Where the case's rows lie among those that the sampler simulates, if those can be recycled."""
        if not self.may_recycle:
            return None
        wanted, simulated = self.model.rows(self.case), self.model.rows(self.comparison.case)
        return np.searchsorted(simulated, wanted) if np.isin(wanted, simulated).all() else None

    @cached_property
    def sampler(self) -> Sampler:  # type: ignore[override]
        plan = Plan(self.method.particles, self.method.budget, self.model.settings.seed, self.case.name)
        build_fn = registry.resolve(registry.SAMPLERS[self.method.sampler])
        options = dict(self.method.options)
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
        keys = simulation_keys(self.method.replicates, self.model.settings.seed, self.case.name, "predictive")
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
        record = self.earlier.record if self.earlier else self._record(outcome, batch, ~succeeded)
        posterior = Posterior(self.prior.names, self.case, record, results, results, calls)
        pooled = (POOLED,) if self.comparison.is_pooled else ()
        posterior = checked(self.model, posterior, (*outcome.warnings, *pooled), outcome.reached)
        versions = self.earlier.versions if self.earlier else package_versions()
        return Conclusion(
            self.prior.names, record, results[: self.kept], calls, posterior.fit, posterior.warnings, versions
        )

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
                + (self.model.summaries.pilot if self.model.summaries else 0)
                + (self.model.domain(self.case).simulations if self.is_emulated else 0)
            )
            history = history._replace(simulations=np.append(spent[:-1], spent[-1] + len(failed)))
        failures = failures._replace(theta=self.prior.arguments(failures.theta))
        return sample._replace(theta=theta, history=history, failures=failures)


def relabelled(posterior: Posterior, case: Case, kept: int) -> Posterior:
    """For a case with the same data, in a cohort that keeps so many fresh simulations."""
    predictive = posterior.predictive if kept >= len(posterior.predictive) else posterior.predictive[:0]
    return replace(posterior, case=case, simulated=posterior.simulated[:kept], predictive=predictive)
