"""The stage that learns emulators before the cases are inferred: one for each domain, on all ranks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Domain, Model
from hpc_abc.running import emulator_cache
from hpc_abc.running.banks import design
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.resumable import Session
from hpc_abc.running.table import simulate_cases
from hpc_abc.samplers.emulation.emulator import Emulator, fit_domain, training_points

SAMPLER = "emulation"
SAMPLED = 3  # simulations whose results are in the checksum, as code can read more than its checksum sees

Emulators = Mapping[str, Emulator]  # by `domain_name`


def domain_name(domain: Domain) -> str:
    """Among the domains of one model."""
    return design(domain.case)


class Learning(NamedTuple):
    batch: Batch | None
    emulator: Emulator | None = None


@dataclass(frozen=True)
class _LearningJob:
    """No stream is named by the run's seed, so one emulator serves every run of a model and its prior."""

    model: Model
    domains: Mapping[str, Domain]

    @property
    def blocks(self) -> Blocks:
        return Blocks(self.model.block, self.model.prior(None).arguments)

    def training(self, name: str) -> tuple[np.ndarray, Batch]:
        domain = self.domains[name]
        count = domain.simulations - SAMPLED
        position, theta = training_points(self.model, domain, count, generator("emulator", "design"))
        return position, Batch(theta, simulation_keys(count, "emulator"), "emulator")

    def warm_up(self) -> None:
        self.model.warm_up()

    def start(self, name: str) -> Learning:
        return Learning(self.blocks.wrap(self.training(name)[1]))

    def simulate(self, name: str, batch: Batch) -> np.ndarray:
        return self.model.simulate(batch, self.domains[name].case)

    def advance(self, name: str, state: Learning, outputs: np.ndarray) -> Learning:
        position, batch = self.training(name)
        results, rng = self.blocks.unwrap(outputs, batch), generator("emulator", "training")
        return Learning(None, fit_domain(self.model, self.domains[name], position, results, rng))

    def progress(self, state: Learning) -> float:
        return float(state.batch is None)


def _checksums(session: Session, job: _LearningJob) -> dict[str, str]:
    batches = {name: job.training(name)[1] for name in job.domains}
    firsts = {job.domains[name].case: batch.rows(slice(SAMPLED)) for name, batch in batches.items()}
    results = simulate_cases(session, job.model, job.blocks, firsts, "first simulations")
    return {
        name: emulator_cache.checksum(job.model, domain, batches[name].theta, results[domain.case])
        for name, domain in job.domains.items()
    }


def learn_emulators(
    session: Session, model: Model, cases: Iterable[Case], known: Emulators
) -> dict[str, Emulator]:
    """Those that the cases need: from among the `known`, from the cache, or else by simulating."""
    domains = {domain_name(domain): domain for domain in map(model.domain, cases)}
    found = {name: known[name] for name in domains if name in known}
    if lacking := {name: domain for name, domain in domains.items() if name not in found}:
        job = _LearningJob(model, lacking)
        checksums = _checksums(session, job)
        found |= {name: cached for name in lacking if (cached := emulator_cache.read(checksums[name]))}
        if unlearned := [name for name in lacking if name not in found]:
            for name, state in session.complete(job, unlearned, Learning, "emulators").items():
                emulator_cache.write(checksums[name], state.emulator)
                found[name] = state.emulator
    return {name: found[name] for name in sorted(domains)}


def needed_emulators(
    session: Session, model: Model, cases: Iterable[Case], known: Emulators
) -> dict[str, Emulator]:
    """Those of the cases that the model's method samples with one."""
    return learn_emulators(
        session, model, (one for one in cases if model.method(one).sampler == SAMPLER), known
    )
