"""Sequential Monte Carlo (Del Moral et al. 2006) through π_β(θ, x) ∝ prior(θ) p(x | θ) exp(−β · u(x)).

u is minus the log density of the data given the simulation x, so π₁ is the posterior. Each stage reweights,
resamples and moves as many particles as the budget allows. At β = 1 they go on as Markov chains, until those
have mixed. The two halves of the particles take turns, so that few workers wait for a slow simulation.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.sample import Failures, History, Sample
from hpc_abc.samplers.failures import note_failures, succeeded
from hpc_abc.samplers.interface import Outcome, Plan, Target
from hpc_abc.samplers.metropolis import log_uniform
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.sabc.energies import NoiseEnergy
from hpc_abc.samplers.sabc.moves import split_by_original
from hpc_abc.samplers.sabc.schedules import KEPT, next_beta
from hpc_abc.samplers.smc.chains import AMPLE, ENOUGH, Chains
from hpc_abc.samplers.smc.evidence import bridge, log_prior_mass
from hpc_abc.samplers.smc.moves import Guide, Kind, Tuning, propose
from hpc_abc.samplers.smc.shapes import covering_mixture
from hpc_abc.samplers.smc.sizing import Sizing
from hpc_abc.samplers.smc.stand_in import TESTS, surrogate_chains
from hpc_abc.samplers.smc.state import Draws, Particles, State, Stretch, Turn
from hpc_abc.samplers.smc.surrogate import LEAST_REMEMBERED, Memory, Surrogate

STRETCH = (2, 8)  # the fewest and most sweeps between two meetings of the halves
QUICK_TERMS = 300  # a polynomial with more is fitted less often
FEWEST_PARTNERS = 200  # that shape a half's proposals
STICKY = 1.4  # the standard deviation of β · u at one θ, past which the chains hardly move
DOOMED = (0.3, 2.2)  # or one that can be measured, and what it would grow to by β = 1
LATEST = 0.8  # of the budget, to give up


@dataclass(frozen=True)
class Smc:
    target: Target
    plan: Plan
    may_give_up: bool = False  # on a simulator that is too noisy

    @cached_property
    def energy(self) -> NoiseEnergy:
        assert self.target.noise is not None
        return NoiseEnergy(self.target.observed, self.target.noise)

    @cached_property
    def surrogate(self) -> Surrogate:
        return Surrogate(self.target.prior, self.energy)

    @cached_property
    def sizing(self) -> Sizing:
        return Sizing(len(self.target.prior.names), self.plan.particles, self.plan.budget)

    def start(self) -> State:
        size = self.sizing.parameters
        none = Particles(np.empty((0, size)), np.empty(0), np.empty(0, np.uint64))
        memory = Memory(none.position, np.empty((0, len(self.target.observed)), np.float32), none.energy)
        state = State((), none, memory, Tuning.first(size), Failures.none(size), History(), none.position)
        return self._draw_prior(state)

    def advance(self, state: State, outputs: np.ndarray) -> State:
        pending = state.queue[0]
        state, simulated = self._receive(state, outputs)
        if isinstance(pending, Turn):
            return self._end_turn(self._accept(state, pending, simulated), pending.half)
        if pending.mixture:
            return self._with_evidence(state, pending, simulated)
        return self._gather_prior(state, simulated)

    def result(self, state: State) -> Outcome:
        rng, count, stop = self._rng("draws", state), self.plan.particles, self._stop(state)
        position, energy, key, chain = (state.chains or Chains.starting(*state.particles)).draws(count, rng)
        simulated_theta = None
        if stop != "converged" and (more := surrogate_chains(state, self.surrogate, count, rng)):
            simulated_theta, stop = self.target.prior.theta(position), "budget"
            position, energy, key, chain = more.draws(count, rng)
        log_evidence, error = (np.nan, np.nan) if stop == "unfinished" else state.evidence
        record = log_evidence, stop, state.history, state.failures._replace(in_a_row=0), error
        sample = Sample(self.target.prior.theta(position), energy, energy, key, chain, *record)
        return Outcome(sample, simulated_theta=simulated_theta)

    def might_give_up(self, state: State) -> bool:
        """Not late in the budget, nor while every repeat has given its first result again."""
        is_fixed = state.tuning.repeats[0] > 0 and state.tuning.scatter == 0
        return self.may_give_up and not is_fixed and state.simulations <= LATEST * self.plan.budget

    def _rng(self, purpose: str, state: State) -> np.random.Generator:
        return generator(self.plan.seed, self.plan.name, "smc", purpose, state.step)

    def _batch(self, state: State, position: np.ndarray) -> Batch:
        keys = simulation_keys(len(position), self.plan.seed, self.plan.name, "smc", state.step)
        return Batch(self.target.prior.theta(position), keys)

    def _ask(self, state: State, pending: Draws | Turn) -> State:
        return state._replace(queue=(*state.queue, pending), step=state.step + 1)

    def _left(self, state: State) -> int:
        """For moves."""
        return self.plan.budget - self.sizing.evidence - state.simulations

    def _receive(self, state: State, outputs: np.ndarray) -> tuple[State, Particles]:
        """The batch as particles. A failure has an infinite energy."""
        batch, position = state.queue[0][:2]
        valid, energy = succeeded(outputs), np.full(len(outputs), np.inf)
        with np.errstate(over="ignore"):
            energy[valid] = self.energy.distance(outputs[valid], batch.theta[valid])[:, 0]
        valid = np.isfinite(energy)
        state = state._replace(
            queue=state.queue[1:],
            memory=self.surrogate.remember(state.memory, position[valid], outputs[valid], energy[valid]),
            failures=note_failures(
                state.failures, batch, valid, self.target.prior, self.plan.budget, self.plan.name
            ),
            failed=np.vstack([state.failed, position[~valid]])[-LEAST_REMEMBERED:],
            simulations=state.simulations + len(outputs),
        )
        return state, Particles(position, np.where(valid, energy, np.inf), batch.keys)

    def _record(self, state: State, moved: int) -> State:
        energy = state.particles.energy
        history = state.history.with_row(state.simulations, state.beta, energy.mean(), moved / len(energy))
        progress = max(0.6 * state.beta**0.25, state.simulations / self.plan.budget)
        return state._replace(history=history, progress=progress)

    # The prior

    def _draw_prior(self, state: State) -> State:
        count = min(self.sizing.prior, self.plan.budget - state.simulations)
        position = self.target.prior.draw(count, self._rng("prior", state))
        return self._ask(state, Draws(self._batch(state, position), position))

    def _gather_prior(self, state: State, simulated: Particles) -> State:
        state = state._replace(particles=state.particles.joined(simulated.rows(simulated.energy < np.inf)))
        held = len(state.particles.key)
        if not held or (held < self.sizing.prior / 2 and state.simulations < self.plan.budget / 4):
            return self._draw_prior(state)
        return self._meet(self._record(state, 0))

    # Meetings, at which no simulation is under way

    def _meet(self, state: State) -> State:
        if self._is_too_noisy(state):
            return state._replace(gave_up=True)
        if state.beta < 1 and not state.due:
            state = self._cool(state)
        affordable = self._left(state) // len(state.particles.key)
        if affordable < 1 or self._stop(state) == "converged":
            return self._draw_for_evidence(state) if state.chains and state.chains.sweeps else state
        wanted = max(STRETCH[0], state.chains.sweeps // 4) if state.chains else state.due
        sweeps = min(wanted, affordable, STRETCH[1])
        tuning = state.tuning.faded(has_surrogate=bool(state.polynomial))
        state = self._refit(state._replace(due=max(0, state.due - sweeps), tuning=tuning))
        state = state._replace(stretch=self._stretch(state, sweeps))
        return self._propose(self._propose(state, 0), 1)

    def _is_too_noisy(self, state: State) -> bool:
        """Residuals shrink as 1 ÷ √β, so with a steady scatter of the outputs, that of β · u grows as √β."""
        if not self.might_give_up(state):
            return False
        scatter = state.tuning.scatter
        return scatter > STICKY or scatter > max(DOOMED[0], DOOMED[1] * state.beta**0.5)

    def _cool(self, state: State) -> State:
        """Reweight by exp(−(β′ − β) · u), and resample."""
        energy = state.particles.energy
        colder = next_beta(state.beta, energy, KEPT)
        pace = state.tuning.pace(has_surrogate=bool(state.polynomial or not state.beta))
        stage = self.sizing.stage(state.beta, colder, max(0, self._left(state)), pace)
        rows = systematic(-(colder - state.beta) * energy, stage.particles, self._rng("resample", state))
        particles = state.particles.rows(rows)
        chains = Chains.starting(*particles) if stage.beta == 1 else None
        return state._replace(particles=particles, beta=stage.beta, due=stage.sweeps, chains=chains)

    def _stop(self, state: State) -> str:
        """The reason to record, if the run ended here."""
        if state.chains is None:
            return "unfinished"
        mixing = state.chains.mixing()
        if mixing.is_within(AMPLE) and mixing.effective >= self.plan.particles:
            return "converged"
        return "budget" if mixing.is_within(ENOUGH) else "unfinished"

    def _refit(self, state: State) -> State:
        terms = max(self.surrogate.terms.values(), default=0)
        if state.polynomial and state.simulations - state.fitted_at < terms**2 / QUICK_TERMS:
            return state
        memory = state.memory
        if state.chains:  # a fit flatters its own points, which would leave more easily than others arrive
            memory = memory.without(state.particles.position)
        polynomial = self.surrogate.fit(memory, state.beta, state.particles.energy) or state.polynomial
        return state._replace(polynomial=polynomial, fitted_at=state.simulations)

    def _stretch(self, state: State, sweeps: int) -> Stretch:
        rng, position = self._rng("halves", state), state.particles.position
        half = split_by_original(position, 2, rng)
        if not half.any():  # all are copies of one
            half = np.arange(len(half)) % 2
        partners = (self._partners(state, half != own) for own in (0, 1))
        known = self.surrogate, state.polynomial, state.beta, state.tuning
        return Stretch(half, tuple(Guide.of(points, *known, rng) for points in partners), sweeps)

    def _partners(self, state: State, others: np.ndarray) -> np.ndarray:
        """The other half's paths. If those are few, simulations that fit as well recall a lost mode."""
        particles, memory = state.particles, state.memory
        paths = (state.chains or Chains.starting(*particles)).pooled(others)
        if len(paths) >= FEWEST_PARTNERS:
            return paths
        fits = memory.energy <= np.quantile(particles.energy, 0.9) + 1 / state.beta
        recalled = memory.rows(fits).without(particles.position).position
        return np.vstack([paths, recalled[len(paths) - FEWEST_PARTNERS :]])

    # Moves

    def _propose(self, state: State, half: int) -> State:
        """θ′ is accepted if log U < log r − β (u′ − u), with r = prior(θ′) q(θ) ÷ prior(θ) q(θ′)."""
        assert state.stretch is not None
        rng, prior = self._rng("move", state), self.target.prior
        start, energy, _ = state.particles.rows(state.stretch.half == half)
        guide, threshold, tuning = state.stretch.guides[half], np.array([-np.inf]), state.tuning
        while not (hopeful := threshold > -np.inf).any():  # it ends, as a repeat is always simulated
            proposals, tuning = propose(
                start, guide, self.surrogate, state.polynomial, state.beta, tuning, rng
            )
            log_r = prior.log_density(proposals.position) - prior.log_density(start) + proposals.log_hastings
            threshold = state.beta * energy + log_r - log_uniform(len(start), rng)
        position = proposals.position[hopeful]
        turn = Turn(self._batch(state, position), position, half, proposals, threshold)
        return self._ask(state._replace(tuning=tuning), turn)

    def _accept(self, state: State, turn: Turn, simulated: Particles) -> State:
        assert state.stretch is not None
        old, hopeful = state.particles, turn.threshold > -np.inf
        half = np.flatnonzero(state.stretch.half == turn.half)
        movers, kind = half[hopeful], turn.proposals.kind[hopeful]
        accepted = np.flatnonzero(state.beta * simulated.energy < turn.threshold[hopeful])
        source = np.arange(len(old.key))
        source[movers[accepted]] = len(old.key) + accepted
        new = old.joined(simulated).rows(source)

        moves = (new.position - old.position)[half] / (old.position.std(axis=0) + 1e-300)
        rises = state.beta * (simulated.energy - old.energy[movers])
        tuning = state.tuning.with_moves(turn.proposals.kind, np.clip(moves, -1e3, 1e3))
        tuning = tuning.with_repeats(rises[(kind == Kind.REPEAT) & (rises < np.inf)])
        stretch = state.stretch._replace(moved=state.stretch.moved + len(accepted))
        if state.chains:
            errors = (simulated.energy - turn.proposals.expected[hopeful])[kind == Kind.TRAVEL]
            state = state._replace(errors=np.append(state.errors, errors)[-TESTS[1] :])
        return state._replace(particles=new, tuning=tuning, stretch=stretch)

    def _end_turn(self, state: State, half: int) -> State:
        stretch = state.stretch
        assert stretch is not None
        if stretch.sweeps > 1:
            state = self._propose(state, half)
        if half == 0:
            return state
        state = self._record(state, stretch.moved)._replace(
            chains=state.chains and state.chains.after_sweep(*state.particles),
            stretch=stretch._replace(sweeps=stretch.sweeps - 1, moved=0),
        )
        return state if state.queue else self._meet(state)

    # The end

    def _draw_for_evidence(self, state: State) -> State:
        """From a mixture that is fitted to the even chains. The odd ones are the bridge's other end."""
        assert state.chains is not None
        rng = self._rng("evidence", state)
        mixture = covering_mixture(state.chains.pooled(slice(0, None, 2)), state.tuning.is_intricate, rng)
        position = mixture.draw(self.sizing.evidence, rng)
        allowed = self.target.prior.allows(position)
        if not allowed.any():
            return state
        position = position[allowed]
        return self._ask(state, Draws(self._batch(state, position), position, mixture, int((~allowed).sum())))

    def _with_evidence(self, state: State, draws: Draws, simulated: Particles) -> State:
        assert state.chains is not None and draws.mixture is not None
        prior, mixture, chains = self.target.prior, draws.mixture, state.chains.settled()

        def log_ratio(position: np.ndarray, energy: np.ndarray) -> np.ndarray:
            return prior.log_density(position) - energy - mixture.log_density(position)

        log_z, error = bridge(
            np.array(list(map(log_ratio, chains.position[:, 1::2], chains.energy[:, 1::2]))),
            np.append(log_ratio(*simulated[:2]), np.full(draws.outside, -np.inf)),
        )
        log_mass, mass_error = log_prior_mass(prior, self._rng("mass", state))
        history = state.history._replace(
            simulations=np.append(state.history.simulations[:-1], state.simulations)
        )
        evidence = float(log_z - log_mass + prior.log_weight), float(np.hypot(error, mass_error))
        return state._replace(evidence=evidence, history=history, progress=1.0)
