"""Two phases. SMC-ABC lowers a tolerance stage by stage, but only has to find a good proposal.

The rest of the budget goes on independent draws from that proposal, which `adjustment` corrects and weights.
So the answer does not rest on the population being in equilibrium.
"""

from dataclasses import dataclass

import numpy as np

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import rejection_sample
from hpc_abc.problem.sample import Failures, History
from hpc_abc.samplers.failures import HOPELESS, draws_to_fill, note_failures, succeeded
from hpc_abc.samplers.interface import Outcome, Plan, Target
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc import importance, population
from hpc_abc.samplers.smc_abc.adjustment import Proposal
from hpc_abc.samplers.smc_abc.proposals import fit_population, standard_normal
from hpc_abc.samplers.smc_abc.state import Importance, Population, Simulated, State

MIXED = 0.8  # of the particles must differ before the next stage: those in the tails are the last to move
COSTLIEST_STAGE = 0.1  # of the budget: the first phase ends at a stage that takes more
FIRST_PHASE = 0.7  # of the budget, at most
COMPONENTS = 8  # of the second phase's proposal, at most
HELD_ROWS, HELD_NUMBERS = (
    100_000,
    1 << 23,
)  # of outputs, in a batch of the second phase and from its earlier ones


@dataclass(frozen=True)
class SmcAbc:
    target: Target
    plan: Plan

    @property
    def _size(self) -> int:
        """Of the population. It suits the budget, whatever the number of draws to return."""
        return max(100, 20 * len(self.target.prior.names), min(self.plan.budget // 100, 4_000))

    @property
    def _first_budget(self) -> float:
        return min(FIRST_PHASE * self.plan.budget, self.plan.budget - 3 * self.plan.particles)

    @property
    def _held(self) -> int:
        return min(HELD_ROWS, HELD_NUMBERS // len(self.target.observed))

    def start(self) -> State:
        dimensions = len(self.target.prior.names)
        none = Simulated(
            np.empty((0, dimensions)), np.empty((0, len(self.target.observed))), np.empty(0, np.uint64)
        )
        state = State(
            None,
            none.position,
            np.empty(0, int),
            Population(none, none),
            None,
            Failures.none(dimensions),
            History(),
        )
        if self._first_budget >= 3 * self._size:
            return self._draw_prior(state)
        return self._begin_importance(state._replace(step=1), standard_normal(dimensions), cut_short=True)

    def advance(self, state: State, outputs: np.ndarray) -> State:
        assert state.batch is not None
        valid, (_, budget, _, name) = succeeded(outputs), self.plan
        new = Simulated(state.position, outputs, state.batch.keys).rows(valid)
        failures = note_failures(state.failures, state.batch, valid, self.target.prior, budget, name)
        state = state._replace(simulations=state.simulations + len(outputs), failures=failures)
        state = state._replace(progress=state.simulations / budget)
        if state.importance:
            return self._add_importance(state, state.importance, new)

        remembered = max(2_000, 4 * self._size)
        particles = state.population._replace(
            recent=state.population.recent.joined(new).rows(slice(-remembered, None))
        )
        if len(state.history.simulations):
            return self._sweep(state, *population.accept(particles, state.movers[valid], new, self.target))
        gathered = particles.particles.joined(new)
        if len(gathered.key) < self._size and state.simulations < budget:
            return self._draw_prior(state._replace(population=particles._replace(particles=gathered)))
        return self._sweep(
            state, particles._replace(particles=gathered.rows(np.arange(self._size) % len(gathered.key))), 0.0
        )

    def result(self, state: State) -> Outcome:
        assert state.importance is not None
        kept, particles, draws = state.importance.kept, state.population.particles, self.plan.particles
        if len(kept.key) < max(2, len(particles.key) // 2):
            return importance.salvaged_draws(
                state, particles if len(particles.key) else kept, self.target, draws
            )
        return importance.weighted_draws(state, self.target, draws, self._rng("draws", 0))

    def _rng(self, purpose: str, number: int) -> np.random.Generator:
        return generator(self.plan.seed, self.plan.name, purpose, number)

    def _ask(self, state: State, movers: np.ndarray, position: np.ndarray) -> State:
        """Request these simulations, as far as the budget goes."""
        left = self.plan.budget - state.simulations
        movers, position = movers[:left], position[:left]
        keys = simulation_keys(movers[-1] + 1, self.plan.seed, self.plan.name, state.step)[movers]
        batch = Batch(self.target.prior.theta(position), keys)
        return state._replace(batch=batch, position=position, movers=movers, step=state.step + 1)

    def _draw_prior(self, state: State) -> State:
        count = draws_to_fill(self._size, len(state.population.particles.key), state.simulations)
        return self._ask(
            state, np.arange(count), self.target.prior.draw(count, self._rng("prior", state.step))
        )

    def _sweep(self, state: State, current: Population, moved: float) -> State:
        """End the first phase, or tighten and resample once the particles have mixed. Then move them."""
        for _ in range(HOPELESS):
            cost = state.simulations - state.history.simulations[-current.sweeps] if current.sweeps else 0
            too_costly = cost > COSTLIEST_STAGE * self.plan.budget + 2 * self._size
            if too_costly or state.simulations >= self._first_budget:
                return self._end_first_phase(state, current, cut_short=not too_costly)
            if current.particles.distinct() >= MIXED * self._size:
                if (tighter := population.tighten(current, self.target)) is None:
                    return self._end_first_phase(state, current, cut_short=False)
                current = population.resample(tighter, self.target, self._rng("resample", state.step))
                if current.particles.distinct() <= len(self.target.prior.names):
                    return self._end_first_phase(state, tighter, cut_short=True)
            state = state._replace(
                history=state.history.with_row(state.simulations, np.nan, current.tolerance, moved)
            )

            current, movers, position = population.propose(
                current, self.target, self._rng("move", state.step)
            )
            if len(movers):
                return self._ask(state._replace(population=current), movers, position)
            state, current, moved = (
                state._replace(step=state.step + 1),
                current._replace(sweeps=current.sweeps + 1),
                0.0,
            )
        return self._end_first_phase(state, current, cut_short=True)

    def _end_first_phase(self, state: State, last: Population, cut_short: bool) -> State:
        # The last stage is unfinished, and the one before adds the tails that it may lack.
        position = last.particles.position
        both = np.vstack([position, position if last.earlier is None else last.earlier])
        state = state._replace(population=last._replace(recent=last.recent.rows(slice(0))))
        return self._begin_importance(
            state, fit_population(both, COMPONENTS, self._rng("proposal", 0)), cut_short
        )

    def _begin_importance(self, state: State, posterior: Mixture, cut_short: bool) -> State:
        proposal = Proposal(posterior, (self.plan.budget - state.simulations) / self.plan.particles)
        none = state.population.recent
        return self._add_importance(state, Importance(proposal, none, cut_short), none)

    def _add_importance(self, state: State, so_far: Importance, new: Simulated) -> State:
        """Keep the nearest simulations, and ask for more as long as there is budget."""
        most = max(self._held, 10 * self.plan.particles)
        kept = importance.nearest(so_far.kept.joined(new), state.population.metric, self.target, most)
        state = state._replace(importance=so_far._replace(kept=kept))
        if not (count := min(self.plan.budget - state.simulations, self._held)):
            return state._replace(batch=None)
        # Leaving out what the constraint forbids changes every weight by one factor.
        draw_fn, rng = so_far.proposal.mixture().draw, self._rng("sow", state.step)
        return self._ask(
            state, np.arange(count), rejection_sample(draw_fn, self.target.prior.allows, count, rng)
        )
