"""Draws from the emulator's posterior, corrected by real simulations.

A draw θ ~ prior(θ) exp(−ũ(θ)) is simulated, x ~ p(x | θ), and weighted by w = exp(ũ(θ) − u(x)). The weighted
pairs follow prior(θ) p(x | θ) exp(−u(x)), which is the posterior whatever ũ is. A poor emulator makes the
weights uneven, and more are drawn. Weights cannot show a region that ũ wrongly rules out, so the emulator is
also tested away from its posterior. If it fails, or is no saving, the simulator itself is tempered.
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.sample import Failures, History, Sample
from hpc_abc.samplers.emulation.likelihood import CaseEmulator, EmulatedEnergy
from hpc_abc.samplers.emulation.tempering import FINALLY_UNMOVED, Population, levels, rejuvenate, temper
from hpc_abc.samplers.failures import note_failures, succeeded
from hpc_abc.samplers.interface import Outcome, Plan, Target
from hpc_abc.samplers.resampling import effective_size, systematic
from hpc_abc.samplers.sabc.annealer import Annealer
from hpc_abc.samplers.sabc.energies import NoiseEnergy
from hpc_abc.samplers.sabc.methods import tempering

EFFECTIVE = 0.7  # the effective sample size that is wanted, over the draws to return
LEAST_SHARE = 0.1  # of the simulations that is effective: with less, tempering is as cheap and safer
POPULATION = (1.5, 512)  # on the emulator: particles for each draw to return, and the fewest
CALIBRATED = 20  # draws for each parameter, at least, to calibrate their mean
PROBES = 32  # simulations from the prior and from the stages on the way
GROSS = 3.0  # a root-mean-square error of one simulation, in what the emulator and `FORGIVEN` allow for
FORGIVEN = 0.5  # noise scales: the weights deal with errors as small as this
MOST_GROSS = (0.125, 0.05)  # the share of the probes, and of the draws


class Weighted(NamedTuple):
    """Every draw that has been simulated."""

    theta: np.ndarray
    key: np.ndarray
    outputs: np.ndarray
    energy: np.ndarray  # u, which is infinite for a failure
    log_weight: np.ndarray

    def share(self) -> float:
        """The effective sample size, over the size."""
        if not np.isfinite(self.log_weight).any():
            return 0.0
        return effective_size(self.log_weight) / len(self.key)


class State(NamedTuple):
    batch: Batch | None
    population: Population  # on the emulator
    centre: np.ndarray  # of its `levels`
    used: int  # its first rows have been asked for
    probes: np.ndarray  # the positions of the rows that end the batch
    log_evidence: float  # on the emulator
    failures: Failures
    weighted: Weighted | None = None
    history: History = History()  # a row for each batch, with the effective share as its acceptance
    annealing: Any = None  # the annealer's state, once it has taken over
    progress: float = 0.0

    @property
    def simulations(self) -> int:
        return int(self.history.simulations.max(initial=0))


def calibration(values: np.ndarray, known_mean: np.ndarray) -> np.ndarray:
    """Log weights λ · value that move the mean of values (n, d) to a better estimate: control variates.

    One step of Newton's method gives λ = Cov⁻¹ (known − mean), which vanishes as n grows.
    """
    centred = values - values.mean(axis=0)
    if len(values) < CALIBRATED * values.shape[1]:
        return np.zeros(len(values))
    return centred @ np.linalg.lstsq(centred.T @ centred / len(values), known_mean - values.mean(axis=0))[0]


@dataclass(frozen=True)
class EmulatedSampler:
    target: Target
    plan: Plan
    energy: NoiseEnergy
    emulated: EmulatedEnergy
    annealer: Annealer
    columns: np.ndarray | slice  # of a simulation's row: the numbers that are compared

    def start(self) -> State:
        count = max(ceil(POPULATION[0] * self.plan.particles), POPULATION[1])
        tempered = temper(self.target.prior, self.emulated, count, self._rng("tempering"))
        # The first stage counts twice, as the prior is where a missing mode is likeliest to be met.
        stages = np.linspace(-1, 1, PROBES, endpoint=False).clip(0) * (len(tempered.stages) - 1)
        probes = np.array([tempered.stages[int(stage)][row] for row, stage in enumerate(stages)])
        failures = Failures.none(len(self.target.prior.names))
        state = State(
            None,
            tempered.population,
            tempered.centre,
            0,
            probes[: self.plan.budget // 4],
            tempered.log_evidence,
            failures,
        )
        return self._ask(state, self.plan.particles) if tempered.is_mixed else self._hand_over(state)

    def advance(self, state: State, outputs: np.ndarray) -> State:
        if state.annealing is not None:
            return self._annealing(
                state, self._annealer(state).advance(state.annealing, outputs[:, self.columns])
            )
        is_trusted = self._is_trusted(state, outputs[:, self.columns])
        state = self._weigh(state, outputs)
        assert state.weighted is not None
        share, left = state.weighted.share(), self.plan.budget - state.simulations
        if not is_trusted or share < LEAST_SHARE:
            return self._hand_over(state)
        lacking = EFFECTIVE * self.plan.particles / share - len(state.weighted.key)
        if lacking <= 0 or not left:
            return state._replace(batch=None, progress=1.0 if lacking <= 0 else state.progress)
        return self._ask(state, ceil(max(1.05 * lacking, self.plan.particles / 16)))

    def result(self, state: State) -> Outcome:
        if state.annealing is not None:
            return self._joined(state, self._annealer(state).result(state.annealing))
        assert state.weighted is not None
        theta, key, outputs, energy, log_weight = state.weighted
        rng = self._rng("resample")
        tilt = np.zeros(len(key))
        if len(key) == state.used:  # more draws than one population are as good as its centre
            tilt = calibration(levels(state.population.position[: state.used]), state.centre)
        rows = rng.permutation(systematic(log_weight + tilt, self.plan.particles, rng))
        log_evidence = state.log_evidence + float(special.logsumexp(log_weight) - np.log(len(key)))
        ending = (log_evidence, "converged") if state.progress == 1 else (np.nan, "unfinished")
        record = state.history, state.failures._replace(in_a_row=0)
        sample = Sample(theta[rows], energy[rows], energy[rows], key[rows], rows, *ending, *record)
        return Outcome(sample, outputs=outputs[rows])

    def _rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        return generator(self.plan.seed, self.plan.name, "emulated", purpose, number)

    def _ask(self, state: State, count: int) -> State:
        """The population's next rows, and any probes. Once all rows are used, it is moved on."""
        population, used, prior, step = (
            state.population,
            state.used,
            self.target.prior,
            len(state.history.beta),
        )
        if used == len(population.energy):
            rng = self._rng("move", step)
            population, used = rejuvenate(population, prior, self.emulated, 1, FINALLY_UNMOVED, rng)[0], 0
        count = min(count, self.plan.budget - state.simulations - len(state.probes))
        drawn = population.position[used : used + count]
        position = np.vstack([drawn, state.probes])
        keys = simulation_keys(len(position), self.plan.seed, self.plan.name, "emulated", step)
        return state._replace(
            batch=Batch(prior.theta(position), keys), population=population, used=used + len(drawn)
        )

    def _drawn(self, state: State) -> Population:
        """The draws of the batch, which come before its probes."""
        assert state.batch is not None
        return state.population.rows(
            slice(state.used - len(state.batch.keys) + len(state.probes), state.used)
        )

    def _is_trusted(self, state: State, numbers: np.ndarray) -> bool:
        """Whether the simulations are as close to the emulator as it claims. Failures say nothing."""
        drawn = self._drawn(state).position
        position = np.vstack([drawn, state.probes])
        mean, spread = self.emulated.residuals(position)
        with np.errstate(all="ignore"):
            allowed = np.hypot(spread, FORGIVEN * self.emulated.factors(position))
            errors = (-self.energy.residuals(numbers) - mean) / allowed
            gross = succeeded(numbers) & ~(np.mean(errors**2, axis=1) < GROSS**2)
        among_draws, among_probes = gross[: len(drawn)].sum(), gross[len(drawn) :].sum()
        return among_probes <= MOST_GROSS[0] * len(state.probes) and among_draws <= ceil(
            MOST_GROSS[1] * len(drawn)
        )

    def _weigh(self, state: State, outputs: np.ndarray) -> State:
        assert state.batch is not None
        (theta, keys, _), numbers, emulated = state.batch, outputs[:, self.columns], self._drawn(state).energy
        valid, energy = succeeded(numbers), np.full(len(keys), np.inf)
        energy[valid] = self.energy.distance(numbers[valid], theta[valid])[:, 0]
        energy[np.isnan(energy)] = np.inf
        failures = note_failures(
            state.failures, state.batch, valid, self.target.prior, self.plan.budget, self.plan.name
        )
        rows = slice(len(emulated))
        weighted = Weighted(theta[rows], keys[rows], outputs[rows], energy[rows], emulated - energy[rows])
        if state.weighted is not None:
            weighted = Weighted(*map(np.concatenate, zip(state.weighted, weighted, strict=True)))
        finite, share = weighted.energy[np.isfinite(weighted.energy)], weighted.share()
        row = state.simulations + len(keys), 1.0, finite.mean() if len(finite) else np.nan, share
        progress = min(0.99, share * len(weighted.key) / (EFFECTIVE * self.plan.particles))
        return state._replace(
            weighted=weighted,
            probes=state.probes[:0],
            failures=failures,
            history=state.history.with_row(*row),
            progress=progress,
        )

    # Tempering on the simulator itself

    def _annealer(self, state: State) -> Annealer:
        return replace(self.annealer, budget=self.plan.budget - state.simulations)

    def _hand_over(self, state: State) -> State:
        """With what is left of the budget. If that is next to nothing, the draws so far are better."""
        left = self.plan.budget - state.simulations
        if left < self.plan.particles and state.weighted is not None and state.weighted.share() > 0:
            return state._replace(batch=None)
        state = state._replace(weighted=None, population=state.population.rows(slice(0)))
        return self._annealing(state, self._annealer(state).start())

    def _annealing(self, state: State, annealing: Any) -> State:
        return state._replace(annealing=annealing, batch=annealing.batch, progress=annealing.progress)

    def _joined(self, state: State, outcome: Outcome) -> Outcome:
        """With the simulations that were spent before the annealer began."""
        later, earlier = outcome.sample, state.failures
        history = later.history._replace(simulations=later.history.simulations + state.simulations)
        history = History(*map(np.concatenate, zip(state.history, history, strict=True)))
        failures = earlier.joined(*later.failures[:2])._replace(total=earlier.total + later.failures.total)
        return outcome._replace(sample=later._replace(history=history, failures=failures))


def emulation(
    target: Target, plan: Plan, emulator: CaseEmulator, whole_rows: bool = False, **fallback: Any
) -> EmulatedSampler:
    """With `whole_rows`, a simulation comes with its unmeasured values, and the outcome keeps them.

    `fallback` has the options of `tempering`.
    """
    assert target.noise is not None
    emulated = EmulatedEnergy(emulator, target.prior, target.observed, target.noise)
    columns = np.flatnonzero(target.measured) if whole_rows else slice(None)
    energy = NoiseEnergy(target.observed, target.noise)
    return EmulatedSampler(target, plan, energy, emulated, tempering(target, plan, **fallback), columns)
