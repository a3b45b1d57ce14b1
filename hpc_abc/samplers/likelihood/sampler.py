"""Sequential likelihood estimation (Papamakarios et al. 2019).

Each round learns p(x | θ) from all simulations near the posterior so far, and aims the next round at the
new posterior, widened. A likelihood does not depend on where its θ came from, so none needs a weight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import rejection_sample
from hpc_abc.problem.sample import Bank, Failures, History, Sample
from hpc_abc.samplers.failures import is_stuck, note_failures, succeeded
from hpc_abc.samplers.interface import Outcome, Plan, Target
from hpc_abc.samplers.likelihood import concluding, drawing, region
from hpc_abc.samplers.likelihood.learning import learn
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc.proposals import standard_normal, with_tails
from hpc_abc.samplers.thinning import thinned

FIRST = 0.04  # of the budget, in the first round
GROWTH = 1.9  # of all simulations so far, in a round
AHEAD = 0.3  # of a round is simulated while the rest is learned from
POWER, TAILS = 0.5, 0.08  # of the likelihood in a proposal, and the share of that which is flatter still
ROUGH_ROWS = 50  # times the fewest simulations to learn from: ample to aim a round
REVIEWED = 0.15  # of the budget, after which each round looks for other modes
CATCHING_UP = 4  # fits that close in on the posterior among earlier simulations
HELD_ROWS, HELD_NUMBERS = 500_000, 1 << 24  # of the latest simulations


def _held(width: int) -> int:
    return min(HELD_ROWS, HELD_NUMBERS // width)


def joined(bank: Bank | None, more: Bank) -> Bank:
    """The latest simulations of both."""
    held, parts = _held(sum(column.shape[1] for column in more)), (bank, more) if bank else (more,)
    return Bank(*(np.concatenate(columns)[-held:] for columns in zip(*parts, strict=True)))


class Asked(NamedTuple):
    batch: Batch
    position: np.ndarray
    is_awaited: bool  # the next round is planned once this is in


class State(NamedTuple):
    asked: tuple[Asked, ...]  # oldest first; none at the end
    bank: Bank
    posterior: Mixture  # as far as it is known
    failures: Failures
    history: History
    simulations: int = 0
    progress: float = 0.0
    has_untried_modes: bool = False  # which the last review added to the posterior

    @property
    def batch(self) -> Batch | None:
        return self.asked[0].batch if self.asked else None

    @property
    def ahead(self) -> tuple[Batch, ...]:
        return tuple(asked.batch for asked in self.asked[1:])

    @property
    def committed(self) -> int:
        """Simulations that are done or under way."""
        return self.simulations + sum(len(asked.position) for asked in self.asked)


@dataclass(frozen=True)
class LearnedLikelihood:
    target: Target
    plan: Plan
    earlier: Bank | None = None  # simulations from before this run

    @property
    def _dimensions(self) -> int:
        return len(self.target.prior.names)

    @property
    def _fewest(self) -> int:
        """Simulations to learn from."""
        return max(100, 15 * self._dimensions)

    @property
    def _budget(self) -> int:
        """Beyond this, new simulations would only push out others that are as good."""
        return min(self.plan.budget, 2 * _held(len(self.target.observed) + self._dimensions))

    def _rng(self, purpose: str, number: int) -> np.random.Generator:
        return generator(self.plan.seed, self.plan.name, purpose, number)

    def start(self) -> State:
        none = Bank(np.empty((0, self._dimensions)), np.empty((0, len(self.target.observed))))
        prior, failures = standard_normal(self._dimensions), Failures.none(self._dimensions)
        state = State((), self.earlier or none, prior, failures, History())
        # Even after earlier simulations the first round is from the prior, which they may not cover.
        return self._ask(state) if self._budget else self._caught_up(state)

    def _caught_up(self, state: State) -> State:
        return self._closed_in(state, 0, reviews=True) if len(state.bank.position) >= self._fewest else state

    def _closed_in(self, state: State, first: int, reviews: bool) -> State:
        """By several fits, with no new simulation."""
        for number in range(CATCHING_UP):
            state = self._aimed(state, first - number, reviews and number > 0)
        return state

    def advance(self, state: State, outputs: np.ndarray) -> State:
        (asked, *ahead), budget, name = state.asked, self._budget, self.plan.name
        simulations = state.simulations + len(outputs)
        state = state._replace(
            asked=tuple(ahead),
            bank=joined(state.bank, Bank(asked.position, outputs)),
            failures=note_failures(
                state.failures, asked.batch, succeeded(outputs), self.target.prior, budget, name
            ),
            simulations=simulations,
            progress=simulations / budget,
        )
        if len(state.bank.position) > simulations == len(outputs):  # the first batch, after earlier ones
            state = self._caught_up(state)
        if asked.is_awaited and state.committed < budget:
            history = state.history.with_row(simulations, np.nan, np.nan, 1.0)
            return self._ask(
                self._aimed(state._replace(history=history), simulations, state.progress > REVIEWED)
            )
        return state

    def _ask(self, state: State) -> State:
        left = self._budget - state.committed
        count = int(max((GROWTH - 1) * state.committed, FIRST * self._budget, self._fewest / (1 - AHEAD)))
        count = left if left < 1.5 * count else count
        draw_fn = with_tails(state.posterior, POWER, TAILS).draw
        position = rejection_sample(
            draw_fn, self.target.prior.allows, count, self._rng("round", state.committed)
        )
        keys = simulation_keys(count, self.plan.seed, self.plan.name, "round", state.committed)
        batch, awaited = Batch(self.target.prior.theta(position), keys), count - int(AHEAD * count)
        parts = (slice(awaited), True), (slice(awaited, None), False)
        asked = (
            Asked(batch.rows(rows), position[rows], is_awaited)
            for rows, is_awaited in parts
            if len(position[rows])
        )
        return state._replace(asked=(*state.asked, *asked))

    def _region(self, state: State, rng: np.random.Generator) -> region.Region:
        return region.around(state.posterior, state.bank.position, self._fewest, rng)

    def _outline(self, bank: Bank, within: region.Region, rng: np.random.Generator) -> Mixture:
        near = within.of(bank, ROUGH_ROWS * self._fewest)
        likelihood, count = learn(near, self.target, False, rng), max(600, 30 * self._dimensions)
        tempered = drawing.draw(likelihood, self.target.prior, within, near.position, count, False, rng)
        return drawing.outline(tempered.population.position, rng)

    def _aimed(self, state: State, number: int, reviews: bool) -> State:
        """With the posterior so far. A review looks once more for modes that early ones gave up."""
        rng = self._rng("aim", number)
        within = self._region(state, rng)
        posterior = own = self._outline(state.bank, within, rng)
        if within.least > -np.inf and reviews:
            anywhere = self._outline(state.bank, region.everywhere(self._dimensions), rng)
            posterior = region.with_other_modes(posterior, anywhere)
        return state._replace(
            posterior=posterior, has_untried_modes=len(posterior.weights) > len(own.weights)
        )

    def result(self, state: State) -> Outcome:
        # A false mode would leave the last fit a region far too wide.
        if state.has_untried_modes:
            state = self._closed_in(state, -CATCHING_UP, reviews=False)
        draws, prior, bank, rng = self.plan.particles, self.target.prior, state.bank, self._rng("result", 0)
        found = concluding.conclude(bank, self.target, self._region(state, rng), draws, rng)
        population = found.tempered.population
        position = population.position[thinned(population.position, draws, rng)]
        position, nearest = concluding.vouched(found.likelihood, position, bank)
        reached = not is_stuck(bank.outputs[succeeded(bank.outputs)], self.target.observed)
        # The density leaves out a constant output, though data that differ from it are impossible.
        log_evidence, error = concluding.log_evidence(found, prior, rng) if reached else (np.nan, np.nan)
        energy, keys = (
            -found.likelihood(position),
            simulation_keys(draws, self.plan.seed, self.plan.name, "draws"),
        )
        history = state.history.with_row(state.simulations, np.nan, energy.mean(), 1.0)
        sample = Sample(
            prior.theta(position),
            energy,
            energy,
            keys,
            np.arange(draws),
            log_evidence,
            found.stop,
            history,
            state.failures._replace(in_a_row=0),
            error,
            *np.maximum(found.seen, found.expected).tolist(),
        )
        return Outcome(sample, (), None if nearest is None else prior.theta(nearest), reached, bank=bank)
