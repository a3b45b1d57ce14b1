"""From a problem and its settings to the annealer's parts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hpc_abc.analysis.fit import FEWEST
from hpc_abc.files.jobs.inference import NoiseModel
from hpc_abc.problem.batch import Batch
from hpc_abc.samplers.annealer import Annealer
from hpc_abc.samplers.energies import Energy, Noise, NoiseEnergy, RankEnergy
from hpc_abc.samplers.moves import DifferentialEvolution, MixtureMove, Move
from hpc_abc.samplers.narrowing import Narrowing
from hpc_abc.samplers.schedules import Annealing, Schedule, Tempering
from hpc_abc.samplers.screening import ScreenedMove
from hpc_abc.samplers.state import State
from hpc_abc.samplers.tolerance import Tolerance
from hpc_abc.summaries import Summary
from hpc_abc.workflows.inference.job import Comparison, InferenceJob
from hpc_abc.workflows.inference.problem import Problem

WIDEST = 1_000  # outputs that a distance is learned from
SCREENED = (12, 200)  # the most parameters and outputs for which an emulator pays
REMEMBERED = 6_000  # simulations: with fewer, the emulator of a stochastic simulator learns its noise
AMPLE_SWEEPS = 50
PREDICTIVE_SHARE = 0.2  # of the budget, at most
FEW_PREDICTIVE = 50  # to check the fit, where a simulation for each draw would cost too much
MAX_PREDICTIVE = 50_000_000  # numbers, over all data sets

Parts = tuple[Energy, Schedule, Move]


def measurement_noise(model: NoiseModel, scale: np.ndarray) -> Noise:
    return Noise(scale, model.dof or np.inf, model.log_floor)


def _tempered(problem: Problem, comparison: Comparison, sweeps: float) -> Parts:
    assert problem.settings.noise is not None
    noise = measurement_noise(problem.settings.noise, problem.noise_scale().ravel()[comparison.measured])
    energy = NoiseEnergy(comparison.target, noise)
    screened = len(problem.parameters) <= SCREENED[0] and problem.outputs <= SCREENED[1]
    schedule = Tempering(0.2, 0.01) if sweeps >= AMPLE_SWEEPS else Tempering(0.5, 0.1)
    return (
        energy,
        schedule,
        ScreenedMove(problem.prior, energy, remembered=REMEMBERED) if screened else MixtureMove(),
    )


def _gaps(target: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.abs(outputs - target)


def _classic(problem: Problem, comparison: Comparison, sweeps: float) -> Parts:
    """Each output is ranked by itself, so their scales do not matter. Few sweeps need stronger resampling."""
    multiple = problem.settings.method == "sabc-multiple"
    delta, resample_after = (0.1, 2.0) if sweeps >= AMPLE_SWEEPS else (0.5, 1.0)
    schedule = Annealing(1.0, delta, resample_after, multiple)
    return RankEnergy(partial(_gaps, comparison.target)), schedule, DifferentialEvolution()


def _annealer(problem: Problem, comparison: Comparison, budget: int, name: str) -> Annealer:
    settings = problem.settings
    if not settings.anneals_particles:
        energy = Tolerance(comparison.target, comparison.layout, given=problem.distance is not None)
        return Narrowing.sized(problem.prior, energy, settings.particles, budget, settings.seed, name)
    sweeps = budget / settings.particles
    parts = (
        _tempered(problem, comparison, sweeps) if settings.noise else _classic(problem, comparison, sweeps)
    )
    return Annealer(problem.prior, *parts, settings.particles, budget, settings.seed, name)


@dataclass(frozen=True)
class _Job(InferenceJob):
    predicted: int  # draws that are simulated afresh

    def predictive_batch(self, run: str, annealing: State) -> Batch:
        return super().predictive_batch(run, annealing).rows(slice(self.predicted))


def _predicted(problem: Problem, budget: int) -> int:
    """All the draws if the budget and the memory allow, or else a few, or none if too few to be of use."""
    settings = problem.settings
    most = min(int(PREDICTIVE_SHARE * budget), MAX_PREDICTIVE // (problem.outputs * len(problem.observed)))
    if settings.particles <= most:
        return settings.particles
    spare = budget - settings.particles if settings.anneals_particles else budget
    few = min(FEW_PREDICTIVE, most, spare)
    return few if few >= FEWEST else 0


def make_job(problem: Problem, learned: Summary | None, spent: int = 0) -> InferenceJob:
    settings = problem.settings
    budget = settings.simulations - settings.pilot_size
    budget -= spent + (predicted := _predicted(problem, budget))
    widest = None if settings.noise else WIDEST
    comparisons = {n: Comparison(x, problem.distance, learned, widest) for n, x in problem.observed.items()}
    annealers = {name: _annealer(problem, one, budget, name) for name, one in comparisons.items()}
    return _Job(problem.caller, comparisons, annealers, predicted > 0, predicted)
