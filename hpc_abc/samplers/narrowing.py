"""The default for a simulator with no noise model: anneal to find the posterior, then harvest it.

The annealing lowers a hard tolerance stage by stage, and learns its distance afresh at each. It only has to
find a good proposal. The rest of the budget goes on independent draws from that, which `harvest` weights, so
the answer does not rest on the annealing being in equilibrium.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpc_abc.problem.priors import NormalisedPrior
from hpc_abc.samplers import harvest
from hpc_abc.samplers.annealer import Annealer
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.proposals import fit_population, standard_normal
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.state import Arrays, Particles, Pending, State
from hpc_abc.samplers.tolerance import COLD, Culling, Jumps, Tolerance

KEPT = 0.3  # of the particles, at each new tolerance
MIXED = 0.8  # of the particles must differ before the next: those in the tails are the last to move
COSTLIEST_STAGE = 0.1  # of the budget: the annealing ends at a stage that takes more
ANNEALING_SHARE = 0.7  # of the budget, at most
FINEST = 1e-7  # of the prior's spread: a thinner population has a covariance that rounding may spoil
COMPONENTS = 8  # of the harvest's proposal, at most
HELD_ROWS, HELD_NUMBERS = 100_000, 1 << 23  # of outputs, in a batch of the harvest and from its earlier ones
FEW_LEVELS = 8  # of a discrete parameter: a regression would carry its draws across the steps
FRUITLESS = 0.7  # of the draws for the tails; so many of the farthest simulations are set aside
# The signs that the budget was too small for the tolerance not to matter:
SCANT = 5  # fewer simulations in the harvest for each draw
DRIFT = 0.1  # more of `harvest.drift`
CORRECTED = (0.1, 0.5)  # less of a variance is left after the regression; if the annealing was cut short
COPIED = 0.5  # a smaller share of the draws are distinct


@dataclass(frozen=True)
class Narrowing(Annealer):
    """`particles` anneal, and the final state holds `draws` others.

    Its table then has their `unadjusted` θ, and whether the simulations `reached` the data.
    """

    energy: Tolerance
    draws: int = 0

    @classmethod
    def sized(
        cls, prior: NormalisedPrior, energy: Tolerance, draws: int, budget: int, seed: int, name: str
    ) -> Self:
        """With a population that suits the budget."""
        particles = max(100, 20 * len(prior.marginals), min(budget // 100, 4_000))
        move = Jumps(max(2_000, 4 * particles))
        return cls(prior, energy, Culling(), move, particles, budget, seed, name, draws)

    @property
    def _annealing_budget(self) -> float:
        return min(ANNEALING_SHARE * self.budget, self.budget - 3 * self.draws)

    def start(self) -> State:
        state = super().start()
        if self._annealing_budget >= 3 * self.particles:
            return state
        prior = standard_normal(len(self.prior.marginals))
        return self._begin_harvest(state._replace(stop="unfinished"), prior)

    def advance(self, state: State, outputs: np.ndarray) -> State:
        """The annealing's `stop` marks the start of the harvest."""
        if state.stop:
            return self._sow(self._store(state, outputs))
        state = super().advance(state, outputs)
        if not state.stop:
            return state
        assert state.particles is not None
        # The last stage is unfinished, and the one before adds the tails that it may lack.
        last = state.particles.position
        position = np.vstack([last, state.table.get("earlier", last)])
        return self._begin_harvest(state, fit_population(position, COMPONENTS, self._rng("proposal", 0)))

    def _cool(self, state: State) -> State:
        """Between sweeps: end the annealing, or begin a stage once the particles have mixed."""
        assert state.particles is not None and state.cooling is not None
        particles, sweeps = state.particles, state.cooling.sweeps
        cost = state.simulations - state.history.simulations[-sweeps] if sweeps else 0
        too_costly = cost > COSTLIEST_STAGE * self.budget + 2 * self.particles
        if too_costly or state.simulations >= self._annealing_budget:
            return state._replace(stop="budget" if too_costly else "unfinished")
        if particles.distinct() >= MIXED * self.particles:
            if not (table := self._tighter(particles, state.memory)):
                return state._replace(stop="budget")
            particles = particles._replace(energy=self.energy.energy(particles.distance, table))
            state = state._replace(table=table, particles=particles)
        return super()._cool(state)

    def _tighter(self, particles: Particles, memory: Arrays) -> Arrays:
        """The next distance and tolerance, or nothing if there is no room for one."""
        if np.linalg.eigvalsh(np.atleast_2d(np.cov(particles.position.T)))[0] < FINEST**2:
            return {}
        table = self.energy.learn(memory["position"], memory["outputs"])._asdict()
        distance = np.sort(self.energy.measure(particles.distance, table))
        if not len(nearer := distance[distance < distance[-1]][: int(KEPT * self.particles)]):
            return {}
        return table | {"tolerance": np.array(nearer[-1]), "earlier": particles.position}

    @property
    def _held(self) -> int:
        return min(HELD_ROWS, HELD_NUMBERS // len(self.energy.observed))

    def _begin_harvest(self, state: State, posterior: Mixture) -> State:
        plenty = np.array((self.budget - state.simulations) / self.draws)
        return self._sow(state._replace(memory=posterior._asdict() | {"plenty": plenty}))

    def _plan(self, state: State) -> harvest.Plan:
        return harvest.Plan(Mixture.among(state.memory), float(state.memory["plenty"]))

    def _sow(self, state: State) -> State:
        """Ask for the next batch of the harvest, as long as there is budget."""
        if not (count := min(self.budget - state.simulations, self._held)):
            return self._reap(state)
        position = self._plan(state).proposal().draw(count, self._rng("sow", state.step))
        pending = Pending(np.arange(count), position, np.zeros(count))
        state = state._replace(progress=state.simulations / self.budget)
        return replace(self, particles=count)._ask(state, pending)

    def _store(self, state: State, outputs: np.ndarray) -> State:
        memory = state.memory
        state, _, new = self._receive(state._replace(memory={}), outputs)
        if new:
            columns = {"position": new.position, "outputs": new.distance, "key": new.key}
            memory = memory | {n: np.concatenate([memory.get(n, x[:0]), x]) for n, x in columns.items()}
            memory = self._nearest(memory, state.table, max(self._held, 10 * self.draws))
        return state._replace(memory=memory)

    def _nearest(self, memory: Arrays, table: Arrays, count: int) -> Arrays:
        """Keep so many of the harvest's simulations, by the annealing's last distance."""
        if not table or count >= len(memory["key"]):
            return memory
        kept = np.zeros(len(memory["key"]), bool)
        kept[np.argpartition(self.energy.measure(memory["outputs"], table), count)[:count]] = True
        return memory | {name: memory[name][kept] for name in ("position", "outputs", "key")}

    def _rank(self, memory: Arrays) -> tuple[harvest.Simulations, np.ndarray, np.ndarray]:
        """The simulations and their keys, nearest first, and whether they reach the data."""
        position, outputs, observed = memory["position"], memory["outputs"], self.energy.observed
        metric = self.energy.learn(position, outputs)
        distance, differences = metric.compare(outputs, observed)
        order, stuck = np.argsort(distance), (np.ptp(outputs, axis=0) == 0) & (outputs[0] != observed)
        nearest = self.prior.theta(position[order[: max(self.draws, 100)]])
        smooth = np.array([len(np.unique(values)) > FEW_LEVELS for values in nearest.T])
        seen = harvest.Simulations(position[order], distance[order], differences[order], smooth)
        return seen, memory["key"][order], metric.reached & ~stuck.any()

    def _reap(self, state: State) -> State:
        valid, plan = len(state.memory.get("key", ())), self._plan(state)
        if valid < 2 or (state.particles and valid < self.particles // 2):
            return self._salvage(state)
        core = round(valid * (1 - FRUITLESS * plan.tails))
        seen, keys, reached = self._rank(self._nearest(state.memory, state.table, core))
        chosen, rng = harvest.select(seen, plan, self.draws), self._rng("draws", 0)
        strata = np.argsort(chosen.position.sum(axis=1))  # in any such order, resampling adds less error
        picks = rng.permutation(strata[systematic(chosen.log_weights[strata], self.draws, rng)])
        position, before, gap = chosen.position[picks], seen.position[picks], seen.distance[picks, None]
        particles = Particles(position, self.prior.theta(position), gap, gap, keys[picks], picks)
        tolerance_matters = gap.any() and (
            valid < SCANT * self.draws
            or harvest.drift(chosen) > DRIFT
            or (position.var(axis=0) < CORRECTED[state.stop != "budget"] * before.var(axis=0)).any()
        )
        stop = "unfinished" if tolerance_matters or chosen.distinct < COPIED else "budget"
        table = {"unadjusted": self.prior.theta(before), "reached": np.array(reached)}
        return self._finish(state._replace(table=table, stop=stop), particles, len(chosen.position) / valid)

    def _salvage(self, state: State) -> State:
        """Failures left next to nothing to harvest, so return what there is."""
        if state.particles:
            position, key = state.particles.position, state.particles.key
        else:
            position, key = state.memory["position"], state.memory["key"]
        picks, unknown = np.arange(self.draws) % len(key), np.full((self.draws, 1), np.nan)
        position = position[picks]
        particles = Particles(position, self.prior.theta(position), unknown, unknown, key[picks], picks)
        return self._finish(state._replace(table={}, stop="unfinished"), particles, 1.0)

    def _finish(self, state: State, particles: Particles, accepted: float) -> State:
        row = state.simulations, 1.0, particles.distance.mean(), accepted
        history = state.history.with_row(*row)
        nothing = Pending(*(column[:0] for column in state.pending))
        state = state._replace(batch=None, pending=nothing, memory={}, progress=1.0)
        return state._replace(particles=particles, cooling=COLD, history=history)
