"""Two phases. SMC-ABC lowers a tolerance stage by stage, but only has to find a good proposal.

The rest of the budget goes on independent draws from that proposal, which `adjustment` corrects and weights.
So the answer does not rest on the population being in equilibrium.

Both phases ask for batches ahead, as far as `lag` allows, and take their results strictly in order.
"""

from dataclasses import dataclass

import numpy as np

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import rejection_sample
from hpc_abc.problem.sample import Failures, History
from hpc_abc.samplers.failures import HOPELESS, draws_to_fill, note_failures, succeeded
from hpc_abc.samplers.interface import Outcome, Plan, Target
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc import importance, lag, population, tolerance
from hpc_abc.samplers.smc_abc.adjustment import Proposal
from hpc_abc.samplers.smc_abc.proposals import fit_population, standard_normal
from hpc_abc.samplers.smc_abc.state import Asked, Importance, Jumps, Population, Simulated, State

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
        state = State((), Population(none, none), None, Failures.none(dimensions), History())
        if self._first_budget < 3 * self._size:
            prior = standard_normal(dimensions)
            state = self._begin_importance(state._replace(step=1), prior, cut_short=True)
        return self._ask_enough(state)

    def advance(self, state: State, outputs: np.ndarray) -> State:
        asked, valid, (_, budget, _, name) = state.asked[0], succeeded(outputs), self.plan
        new = Simulated(asked.position, outputs, asked.batch.keys).rows(valid)
        simulations = state.simulations + len(outputs)
        state = state._replace(
            asked=state.asked[1:],
            failures=note_failures(state.failures, asked.batch, valid, self.target.prior, budget, name),
            simulations=simulations,
            progress=simulations / budget,
        )
        if asked.stage is None:
            state = self._add_importance(state, new)
        elif state.importance is None:  # or else the first phase ended while this batch was under way
            state = self._add_to_population(state, asked, valid, new)
        return self._ask_enough(state)

    def result(self, state: State) -> Outcome:
        assert state.importance is not None
        kept, particles, draws = state.importance.kept, state.population.particles, self.plan.particles
        if len(kept.key) < max(2, len(particles.key) // 2):
            return importance.salvaged_draws(
                state, particles if len(particles.key) else kept, self.target, draws
            )
        draws_fn = tolerance.draws if self.target.are_distances else importance.weighted_draws
        return draws_fn(state, self.target, draws, self._rng("draws", 0))

    def _rng(self, purpose: str, number: int) -> np.random.Generator:
        return generator(self.plan.seed, self.plan.name, purpose, number)

    # Asking

    def _lag(self, state: State) -> float:
        longest = min(lag.LONGEST * self.plan.budget, self._held)
        if state.importance:
            return longest
        return min(
            longest, lag.first_phase_lag(state.population, self._size, state.committed, self._first_budget)
        )

    def _has_enough(self, state: State) -> bool:
        if state.committed >= self.plan.budget:
            return True
        return bool(state.asked) and sum(len(batch.keys) for batch in state.ahead) >= self._lag(state)

    def _ask_enough(self, state: State) -> State:
        while not self._has_enough(state):
            if state.importance:
                state = self._ask_importance(state, state.importance.proposal)
            elif len(state.history.simulations):
                state = self._ask_moves(state)
            else:
                state = self._ask_prior(state)
        return state

    def _ask(
        self, state: State, movers: np.ndarray, position: np.ndarray, jumps: Jumps | None = None
    ) -> State:
        """Request these simulations, as far as the budget goes."""
        left = self.plan.budget - state.committed
        movers, position = movers[:left], position[:left]
        keys = simulation_keys(movers[-1] + 1, self.plan.seed, self.plan.name, state.step)[movers]
        stage = None if state.importance else state.population.stage
        asked = Asked(Batch(self.target.prior.theta(position), keys), position, movers, stage, jumps)
        return state._replace(asked=(*state.asked, asked), step=state.step + 1)

    def _ask_prior(self, state: State) -> State:
        """Draws that come in after the population is full serve as jumps."""
        held = len(state.population.particles.key)
        count = self._size if state.asked else draws_to_fill(self._size, held, state.simulations)
        position = self.target.prior.draw(count, self._rng("prior", state.step))
        return self._ask(
            state, np.arange(count), position, Jumps(standard_normal(position.shape[1]), -np.inf)
        )

    def _ask_moves(self, state: State) -> State:
        for _ in range(HOPELESS):
            rng, jumps = self._rng("move", state.step), None
            if state.asked:
                current, movers, position, jumps = population.propose_ahead(
                    state.population, self.target, rng
                )
            else:
                current, movers, position = population.propose(state.population, self.target, rng)
            state = state._replace(population=current)
            if len(movers):
                return self._ask(state, movers, position, jumps)
            state = state._replace(step=state.step + 1)
        return self._end_first_phase(state, state.population, cut_short=True)

    def _ask_importance(self, state: State, proposal: Proposal) -> State:
        count = min(self.plan.budget - state.committed, self._held)
        # Leaving out what the constraint forbids changes every weight by one factor.
        draw_fn, rng = proposal.mixture().draw, self._rng("sow", state.step)
        return self._ask(
            state, np.arange(count), rejection_sample(draw_fn, self.target.prior.allows, count, rng)
        )

    # Taking results

    def _add_to_population(self, state: State, asked: Asked, valid: np.ndarray, new: Simulated) -> State:
        remembered = max(2_000, 4 * self._size)
        recent = state.population.recent.joined(new).rows(slice(-remembered, None))
        current = state.population._replace(recent=recent)
        if len(state.history.simulations):
            rng = self._rng("accept", state.simulations)
            return self._after_sweep(state, *population.accept(current, asked, valid, new, self.target, rng))
        gathered = current.particles.joined(new)
        if len(gathered.key) < self._size and state.simulations < self.plan.budget:
            return state._replace(population=current._replace(particles=gathered))
        particles = gathered.rows(np.arange(self._size) % len(gathered.key))
        return self._after_sweep(state, current._replace(particles=particles), 0.0)

    def _after_sweep(self, state: State, current: Population, moved: float) -> State:
        """End the first phase, or tighten and resample once the particles have mixed."""
        # What is under way counts already, since it is spent even if the phase ends here.
        under_way = sum(len(asked.movers) for asked in state.asked if asked.stage == current.stage)
        too_costly = current.cost + under_way > COSTLIEST_STAGE * self.plan.budget + 2 * self._size
        if too_costly or state.committed >= self._first_budget:
            return self._end_first_phase(state, current, cut_short=not too_costly)
        if current.particles.distinct() >= MIXED * self._size:
            if (tighter := population.tighten(current, self.target)) is None:
                return self._end_first_phase(state, current, cut_short=False)
            current = population.resample(tighter, self.target, self._rng("resample", state.simulations))
            if current.particles.distinct() <= len(self.target.prior.names):
                return self._end_first_phase(state, tighter, cut_short=True)
        history = state.history.with_row(state.simulations, np.nan, current.tolerance, moved)
        return state._replace(population=current, history=history)

    def _end_first_phase(self, state: State, last: Population, cut_short: bool) -> State:
        # The last stage is unfinished, and the one before adds the tails that it may lack.
        position = last.particles.position
        both = np.vstack([position, position if last.earlier is None else last.earlier])
        state = state._replace(population=last._replace(recent=last.recent.rows(slice(0))))
        return self._begin_importance(
            state, fit_population(both, COMPONENTS, self._rng("proposal", 0)), cut_short
        )

    def _begin_importance(self, state: State, posterior: Mixture, cut_short: bool) -> State:
        proposal = Proposal(posterior, (self.plan.budget - state.committed) / self.plan.particles)
        none = state.population.recent.rows(slice(0))
        return state._replace(importance=Importance(proposal, none, cut_short))

    def _add_importance(self, state: State, new: Simulated) -> State:
        """Keep the nearest simulations."""
        assert state.importance is not None
        most = max(self._held, 10 * self.plan.particles)
        kept = importance.nearest(
            state.importance.kept.joined(new), state.population.metric, self.target, most
        )
        return state._replace(importance=state.importance._replace(kept=kept))
