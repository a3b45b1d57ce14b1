"""From settings and a donor to the annealer's parts: all that a worker needs for a platelet study."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from hpc_abc.files.jobs.study import LOG_FLOOR, Range, SamplerSettings, Settings
from hpc_abc.files.stores.learned import Learned
from hpc_abc.files.tables.donors import MEASURED, Donor
from hpc_abc.models import platelet
from hpc_abc.problem.batch import Batch, simulation_keys
from hpc_abc.problem.priors import Marginal, NormalisedPrior, Prior
from hpc_abc.samplers.annealer import Annealer
from hpc_abc.samplers.energies import Energy, Noise, NoiseEnergy, RankEnergy
from hpc_abc.samplers.moves import DifferentialEvolution, GaussianMove, MixtureMove, Move
from hpc_abc.samplers.schedules import Annealing, Schedule, Tempering
from hpc_abc.samplers.screening import ScreenedMove
from hpc_abc.samplers.state import State
from hpc_abc.workflows.study.starting_counts import (
    Doubt,
    count_priors,
    energy_with_start,
    outputs_with_start,
    starting_counts,
)


def _marginal(bounds: Range) -> Marginal:
    if bounds.logarithmic:
        return stats.loguniform(bounds.low, bounds.high)
    return stats.uniform(bounds.low, bounds.high - bounds.low)


def parameter_priors(settings: Settings) -> dict[str, Marginal]:
    return {name: _marginal(settings.prior[name]) for name in platelet.PARAMETERS}


def measurement_noise(settings: Settings) -> Noise:
    return Noise(
        np.array([getattr(settings.noise, name) for name in MEASURED]), settings.noise.dof, LOG_FLOOR
    )


@dataclass(frozen=True)
class PlateSimulator:
    """The simulator, for batches whose columns are the seven parameters and the two starting counts."""

    layer: str
    times: np.ndarray

    def __call__(self, batch: Batch) -> np.ndarray:
        theta, (nap0, ap0) = batch.theta[:, :-2], batch.theta[:, -2:].T
        outputs = platelet.simulate(theta, nap0, ap0, self.layer, self.times, keys=batch.keys)
        return outputs[..., : len(MEASURED)]

    def warm_up(self) -> None:
        platelet.simulate(np.array([platelet.TYPICAL]), 1, 1, self.layer)


def _residual_norm(energy: NoiseEnergy, outputs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(energy.residuals(outputs), axis=1)


def _summary_distance(learned: Learned, donor: Donor, outputs: np.ndarray) -> np.ndarray:
    summarise = partial(learned.summarise, times=donor.times, counts=starting_counts(donor))
    return np.linalg.norm(summarise(outputs) - summarise(donor.values[None]), axis=1)


def _schedule(sampler: SamplerSettings) -> Schedule:
    if sampler.energy == "noise":
        return Tempering(sampler.unmoved, sampler.finally_unmoved)
    return Annealing(sampler.speed, sampler.delta, sampler.resample_after)


class DonorState(NamedTuple):
    batch: Batch | None
    annealing: State
    simulated: np.ndarray | None = None  # the posterior predictive, which is the last batch


@dataclass(frozen=True)
class StudyJob:
    """One run for each donor: anneal, then simulate each particle afresh at all of the study's times."""

    settings: Settings
    donors: dict[str, Donor]
    times: np.ndarray
    learned: Learned | None = None

    @cached_property
    def _parameter_priors(self) -> dict[str, Marginal]:
        return parameter_priors(self.settings)

    def _target(self, donor: Donor) -> tuple[Prior, NoiseEnergy]:
        settings, marginals = self.settings, dict(self._parameter_priors)
        misfit = NoiseEnergy(donor.values, measurement_noise(settings))
        if settings.starting_counts == "uncertain":
            marginals |= count_priors(settings, donor.nap0, donor.ap0)
        if doubt := Doubt.of(settings, donor):
            marginals["nap0"], misfit = (
                doubt.prior,
                energy_with_start(misfit, donor.nap0, settings.noise.nap0),
            )
        return {"normal": NormalisedPrior, "natural": Prior}[settings.sampler.coordinates](marginals), misfit

    def annealer(self, run: str) -> Annealer:
        settings, sampler, donor = self.settings, self.settings.sampler, self.donors[run]
        prior, misfit = self._target(donor)
        distance = (
            partial(_summary_distance, self.learned, donor)
            if self.learned
            else partial(_residual_norm, misfit)
        )
        energy: Energy = misfit if settings.has_noise else RankEnergy(distance)
        moves: dict[str, Move] = {
            "screened": ScreenedMove(prior, misfit),
            "mixture": MixtureMove(),
            "differential": DifferentialEvolution(),
            "gaussian": GaussianMove(sampler.inflation),
        }
        parts = prior, energy, _schedule(sampler), moves[sampler.move]
        return Annealer(*parts, sampler.particles, sampler.budget, settings.seed, run)

    def warm_up(self) -> None:
        PlateSimulator(self.settings.layer, self.times).warm_up()

    def start(self, run: str) -> DonorState:
        annealing = self.annealer(run).start()
        return DonorState(annealing.batch, annealing)

    def simulate(self, run: str, batch: Batch) -> np.ndarray:
        donor = self.donors[run]
        if self.settings.starting_counts == "exact":
            counts = np.tile(starting_counts(donor), (len(batch.keys), 1))
            batch = batch._replace(theta=np.hstack([batch.theta, counts]))
        # The annealing sees the donor's own times alone, so that it cannot depend on the other donors.
        times = self.times if batch.phase == "predictive" else donor.times
        return PlateSimulator(self.settings.layer, times)(batch)

    def advance(self, run: str, state: DonorState, outputs: np.ndarray) -> DonorState:
        if state.annealing.batch is None:
            return DonorState(None, state.annealing, outputs)
        if doubt := Doubt.of(self.settings, self.donors[run]):
            outputs = outputs_with_start(outputs, state.annealing.batch.theta[:, -2])
        annealing = self.annealer(run).advance(state.annealing, outputs)
        if not annealing.stop:
            return DonorState(annealing.batch, annealing)
        assert annealing.particles is not None and annealing.cooling is not None
        theta = annealing.particles.theta
        if doubt:
            log_evidence = annealing.cooling.log_evidence + doubt.log_width
            annealing = annealing._replace(cooling=annealing.cooling._replace(log_evidence=log_evidence))
        keys = simulation_keys(self.settings.sampler.particles, self.settings.seed, run, "predictive")
        return DonorState(Batch(theta, keys, "predictive"), annealing)

    def progress(self, state: DonorState) -> float:
        return 0.9 * state.annealing.progress  # the rest is the predictive
