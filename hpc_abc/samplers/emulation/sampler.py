"""Draws from the emulator's posterior, corrected by real simulations.

A draw θ ~ prior(θ) exp(−ũ(θ)) is simulated, x ~ p(x | θ), and weighted by w = exp(ũ(θ) − u(x)). The weighted
pairs follow prior(θ) p(x | θ) exp(−u(x)), which is the posterior whatever ũ is. A poor emulator makes the
weights uneven, and more are drawn. Weights cannot show a region that ũ wrongly rules out, so the emulator is
also tested away from its posterior, with new simulations and with the outliers of its training. If it fails,
or is no saving, the simulator itself is tempered.
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.sample import Failures, History, Sample
from hpc_abc.samplers.emulation.likelihood import CaseEmulator, EmulatedEnergy
from hpc_abc.samplers.emulation.tempering import (
    FINALLY_UNMOVED,
    Tempered,
    cool,
    from_prior,
    levels,
    rejuvenate,
)
from hpc_abc.samplers.failures import note_failures, succeeded
from hpc_abc.samplers.interface import Outcome, Plan, Target
from hpc_abc.samplers.resampling import effective_size, systematic
from hpc_abc.samplers.sabc.annealer import Annealer
from hpc_abc.samplers.sabc.energies import NoiseEnergy
from hpc_abc.samplers.sabc.methods import tempering

EFFECTIVE = 0.7  # the effective sample size that is wanted, over the draws to return
EVEN_SHARE = 0.5  # of the simulations that is effective, where only their scatter makes the weights uneven
LEAST_SHARE = 0.15  # of the simulations that is effective: with less, tempering is as cheap and safer
POPULATION = (1.5, 512)  # on the emulator: particles for each draw to return, and the fewest
CALIBRATED = 20  # draws for each parameter, at least, to calibrate their mean
PROBES = (16, 3, 32)  # simulations that test the emulator: from the prior, at a later stage, and in all
GROSS = 3.0  # a root-mean-square error of one simulation, in what the emulator and `FORGIVEN` allow for
FORGIVEN = 0.5  # noise scales: the weights deal with errors as small as this
MOST_GROSS = (0.125, 0.05)  # the share of the probes, and of the draws
UNDERRATED = 3.0  # ũ − u: too few draws go there for their weights to make up for it
MOST_OVERLOOKED = 0.05  # the mass that is missing there, over the emulator's own, at any temperature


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
    tempered: Tempered  # on the emulator
    failures: Failures
    asked: tuple[int, int] = (0, 0)  # the start and the end of the batch, among the population's rows
    simulations: int = 0  # before any annealing
    gross: int = 0  # errors among the probes
    weighted: Weighted | None = None
    history: History = History()  # a row for each batch of draws, with the effective share as its acceptance
    annealing: Any = None  # the annealer's state, once it has taken over
    progress: float = 0.0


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
        prior, count = self.target.prior, max(ceil(POPULATION[0] * self.plan.particles), POPULATION[1])
        tempered = from_prior(prior, self.emulated, count, self._rng("stage"))
        return self._probe(State(None, tempered, Failures.none(len(prior.names))), PROBES[0])

    def advance(self, state: State, outputs: np.ndarray) -> State:
        numbers = outputs[:, self.columns]
        if state.annealing is not None:
            return self._annealing(state, self._annealer(state).advance(state.annealing, numbers))
        assert state.batch is not None
        failures = note_failures(
            state.failures,
            state.batch,
            succeeded(numbers),
            self.target.prior,
            self.plan.budget,
            self.plan.name,
        )
        state = state._replace(failures=failures, simulations=state.simulations + len(outputs))
        gross = self._gross_errors(state, numbers)
        if not state.tempered.has_ended:
            return self._cool(state._replace(gross=state.gross + gross))
        state = self._weigh(state, outputs)
        assert state.weighted is not None
        share = state.weighted.share()
        if gross > ceil(MOST_GROSS[1] * len(outputs)) or share < LEAST_SHARE:
            return self._hand_over(state)
        # Weights that lean one way, with log variance σ² = −log share, give a mean 1 + σ² times the variance.
        wanted = EFFECTIVE * self.plan.particles * (1 + max(0.0, np.log(EVEN_SHARE / share)))
        lacking = wanted / share - len(state.weighted.key)
        if lacking <= 0 or state.simulations == self.plan.budget:
            return state._replace(batch=None, progress=1.0 if lacking <= 0 else state.progress)
        return self._ask(state, ceil(max(1.05 * lacking, self.plan.particles / 16)))

    def result(self, state: State) -> Outcome:
        if state.annealing is not None:
            return self._joined(state, self._annealer(state).result(state.annealing))
        assert state.weighted is not None
        theta, key, outputs, energy, log_weight = state.weighted
        rng = self._rng("resample")
        tilt = np.zeros(len(key))
        if len(key) == state.asked[1]:  # more draws than one population are as good as its centre
            tilt = calibration(levels(state.tempered.population.position[: len(key)]), state.tempered.centre)
        rows = rng.permutation(systematic(log_weight + tilt, self.plan.particles, rng))
        log_evidence = state.tempered.log_evidence + float(special.logsumexp(log_weight) - np.log(len(key)))
        ending = (log_evidence, "converged") if state.progress == 1 else (np.nan, "unfinished")
        record = state.history, state.failures._replace(in_a_row=0)
        sample = Sample(theta[rows], energy[rows], energy[rows], key[rows], rows, *ending, *record)
        return Outcome(sample, outputs=outputs[rows])

    def _rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        return generator(self.plan.seed, self.plan.name, "emulated", purpose, number)

    def _cool(self, state: State) -> State:
        """One stage is one step, so that a master which takes it is never deaf for long."""
        rng = self._rng("stage", state.tempered.stage + 1)
        tempered = cool(state.tempered, self.target.prior, self.emulated, rng)
        state = state._replace(tempered=tempered, asked=(0, 0), progress=0.4 * tempered.beta)
        is_whole = self._overlooked(tempered) <= MOST_OVERLOOKED
        if is_whole and not tempered.has_ended:
            return self._probe(state, PROBES[1])
        is_sound = is_whole and tempered.is_mixed and state.gross <= MOST_GROSS[0] * state.simulations
        if is_sound and tempered.beta == 1:
            return self._ask(state, self.plan.particles)
        return self._hand_over(
            state._replace(history=History().with_row(state.simulations, 1.0, np.nan, 0.0))
        )

    def _probe(self, state: State, count: int) -> State:
        count = min(count, min(PROBES[2], self.plan.budget // 4) - state.simulations)
        return self._ask(state, count) if count else self._cool(state)

    def _ask(self, state: State, count: int) -> State:
        """The population's next rows. Once all are used, it is moved on."""
        tempered, start, prior = state.tempered, state.asked[1], self.target.prior
        if start == len(tempered.population.energy):
            rng = self._rng("move", state.simulations)
            moved = rejuvenate(tempered.population, prior, self.emulated, 1, FINALLY_UNMOVED, rng)
            tempered, start = tempered._replace(population=moved.population), 0
        position = tempered.population.position[start:][: min(count, self.plan.budget - state.simulations)]
        keys = simulation_keys(len(position), self.plan.seed, self.plan.name, "emulated", state.simulations)
        batch = Batch(prior.theta(position), keys)
        return state._replace(batch=batch, tempered=tempered, asked=(start, start + len(keys)))

    def _gross_errors(self, state: State, numbers: np.ndarray) -> int:
        """How many simulations are much further from the emulator than it claims. Failures say nothing."""
        position = state.tempered.population.position[slice(*state.asked)]
        mean, spread = self.emulated.emulator.predicted(position)
        with np.errstate(all="ignore"):
            allowed = np.hypot(spread, FORGIVEN * self.emulated.factors(position))
            errors = (-self.energy.residuals(numbers) - mean) / allowed
            return int(np.sum(succeeded(numbers) & ~(np.mean(errors**2, axis=1) < GROSS**2)))

    def _overlooked(self, tempered: Tempered) -> float:
        """Σ share · (exp(−β u) − exp(−β ũ)) ÷ Z̃(β), over the outliers that ũ underrates."""
        position, numbers, share = self.emulated.emulator.outliers
        if not len(position):
            return 0.0
        true, emulated = (
            self._true_energy(self.target.prior.theta(position), numbers),
            self.emulated(position),
        )
        underrated = emulated - true > UNDERRATED
        with np.errstate(all="ignore"):
            real, claimed = (
                np.exp(-tempered.beta * u[underrated] - tempered.log_evidence) for u in (true, emulated)
            )
            return share * float(np.sum(real - claimed))

    def _true_energy(self, theta: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """u, which is infinite for a failure."""
        valid, energy = succeeded(numbers), np.full(len(theta), np.inf)
        energy[valid] = self.energy.distance(numbers[valid], theta[valid])[:, 0]
        return np.where(np.isnan(energy), np.inf, energy)

    def _weigh(self, state: State, outputs: np.ndarray) -> State:
        assert state.batch is not None
        theta, keys, _ = state.batch
        energy = self._true_energy(theta, outputs[:, self.columns])
        emulated = state.tempered.population.energy[slice(*state.asked)]
        weighted = Weighted(theta, keys, outputs, energy, emulated - energy)
        if state.weighted is not None:
            weighted = Weighted(*map(np.concatenate, zip(state.weighted, weighted, strict=True)))
        finite, share = weighted.energy[np.isfinite(weighted.energy)], weighted.share()
        row = state.simulations, 1.0, finite.mean() if len(finite) else np.nan, share
        progress = min(0.99, 0.4 + 0.6 * share * len(weighted.key) / (EFFECTIVE * self.plan.particles))
        return state._replace(weighted=weighted, history=state.history.with_row(*row), progress=progress)

    # Tempering on the simulator itself

    def _annealer(self, state: State) -> Annealer:
        return replace(self.annealer, budget=self.plan.budget - state.simulations)

    def _hand_over(self, state: State) -> State:
        """With what is left of the budget. If that is next to nothing, the draws so far are better."""
        left = self.plan.budget - state.simulations
        if left < self.plan.particles and state.weighted is not None and state.weighted.share() > 0:
            return state._replace(batch=None)
        state = state._replace(weighted=None)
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
