"""Proposals that are screened on an emulator, so that most simulations are accepted.

Each particle runs a short Markov chain on a polynomial fitted to the run's recent simulations, and proposes
the chain's end. The real simulator then accepts or rejects it, with the emulator's density divided out (a
surrogate transition). A poor emulator costs acceptance, not correctness.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from hpc_abc.problem.noise import KNOWN
from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.interface import Arrays
from hpc_abc.samplers.metropolis import differences, log_uniform
from hpc_abc.samplers.sabc.emulator import fit_emulator
from hpc_abc.samplers.sabc.energies import NoiseEnergy
from hpc_abc.samplers.sabc.moves import Move, Proposal, Situation, jump_distribution, split_by_original

LogDensity = Callable[[np.ndarray], np.ndarray]

FOCUS = 0.6  # a simulation's weight in the fit falls by this, in logs, for each unit of excess energy
LARGEST = 1e12  # of a remembered residual, whose square must fit in single precision
STEPS = 24  # of the chain on the emulator
STRIDE = 0.5  # of a full differential-evolution step, which would overshoot a thin, curved posterior


@dataclass(frozen=True)
class ScreenedMove(Move):
    prior: Prior  # in normal coordinates
    energy: NoiseEnergy
    remembered: int = 2_000  # simulations
    blocks = 1
    least_acceptance = 0.25

    def observe(self, memory: Arrays, position: np.ndarray, outputs: np.ndarray) -> Arrays:
        seen = {"position": position, "residuals": np.clip(self.energy.residuals(outputs), -LARGEST, LARGEST)}
        return {
            name: np.concatenate([memory.get(name, new[:0]), new], dtype=np.float32)[-self.remembered :]
            for name, new in seen.items()
        }

    @cached_property
    def _has_edges(self) -> np.ndarray:
        """For each parameter, whether it levels off at both ends of its normal coordinate."""
        knots = np.array([-4.0, -3, -0.5, 0.5, 3, 4])
        rises = np.diff(self.prior.theta(np.tile(knots[:, None], len(self.prior.names))), axis=0)
        return np.maximum(rises[0], rises[-1]) < 0.5 * rises[2]

    def _inputs(self, position: np.ndarray) -> np.ndarray:
        """Where a parameter levels off so does the simulator, which no polynomial in the position would."""
        inputs = np.where(self._has_edges, special.ndtr(position), position)
        noise = self.energy.noise  # the simulator never sees an inferred scale
        return np.delete(inputs, np.setdiff1d(noise.column, KNOWN), axis=1) if noise.is_inferred else inputs

    def _energy(self, residuals: np.ndarray, position: np.ndarray) -> np.ndarray:
        theta = self.prior.theta(position.astype(float)) if self.energy.noise.is_inferred else None
        return self.energy.of_residuals(residuals, theta)

    def _emulated_target(self, memory: Arrays, beta: float) -> LogDensity:
        """log π̃(θ) = log prior(θ) − β ũ(θ), where ũ is the energy of the emulated residuals."""
        residuals = memory["residuals"].astype(float)
        energy = beta * self._energy(residuals, memory["position"])
        weights = np.exp(-FOCUS * np.maximum(0, energy - np.median(energy)))
        emulator = fit_emulator(self._inputs(memory["position"]), residuals, weights)

        def log_density(position: np.ndarray) -> np.ndarray:
            emulated = self._energy(emulator(self._inputs(position)), position)
            return self.prior.log_density(position) - beta * emulated

        return log_density

    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        """Each half moves on fits that have not seen it, nor any copy of it.

        A fit flatters the points that it was made from. Particles in the tails would then leave more easily
        than others could arrive, and the posterior would come out too narrow.
        """
        start, memory = situation.position, situation.memory
        half = split_by_original(start, 2, rng) == 0
        position, log_hastings = np.empty_like(start), np.empty(len(start))
        for movers in (half, ~half):
            apart = Situation(start[movers], start[~movers], situation.cooling, memory)
            position[movers], log_hastings[movers], _ = self.propose_apart(apart, rng)
        return Proposal(position, log_hastings, memory)

    def propose_apart(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        start, partners, cooling, memory = situation
        unseen = ~np.isin(memory["position"][:, 0], start[:, 0].astype(np.float32))
        others = {name: rows[unseen] for name, rows in memory.items()}
        target = self._emulated_target(others, float(cooling.beta[0]))
        mixture = jump_distribution(partners, rng)
        position, first = start, target(start)
        density = first
        # The kind of each step is random, or else the chain as a whole would not be reversible.
        for jump in rng.random(STEPS) < 0.5:
            if jump:
                proposed = mixture.draw(len(start), rng)
                log_hastings = mixture.log_density(position) - mixture.log_density(proposed)
            else:
                proposed, log_hastings = position + STRIDE * differences(partners, len(start), rng), 0.0
            proposed_density = target(proposed)
            accepted = proposed_density - density + log_hastings > log_uniform(len(start), rng)
            position = np.where(accepted[:, None], proposed, position)
            density = np.where(accepted, proposed_density, density)
        moved = (position != start).any(axis=1)
        # q(back) ÷ q(forth) = π̃(start) ÷ π̃(end)
        return Proposal(position, np.where(moved, first - density, -np.inf), memory)
