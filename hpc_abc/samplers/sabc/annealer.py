"""A population of particles that is cooled through the targets π_β(θ, x) ∝ prior(θ) p(x | θ) exp(−β · u(x)).

The energy gives u, the schedule β and when to resample, and the move the proposal q. With rank energies this
is SABC (Albert, Künsch and Scheidegger 2015), and with a likelihood an SMC sampler (Del Moral et al. 2006).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import Prior
from hpc_abc.problem.sample import Failures, History, Sample
from hpc_abc.samplers.failures import HOPELESS, draws_to_fill, note_failures, succeeded
from hpc_abc.samplers.interface import Outcome, check_population
from hpc_abc.samplers.metropolis import log_uniform
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.sabc.energies import Energy
from hpc_abc.samplers.sabc.moves import Move, Proposal, Situation
from hpc_abc.samplers.sabc.schedules import Schedule
from hpc_abc.samplers.sabc.state import Cooling, Particles, Pending, State

FEWEST_SWEEPS = 20  # of classic SABC, which has no other sign that it is unfinished
STICKY = (
    "few proposals were accepted, so another seed may give another posterior. "
    "The noise scales may be smaller than the simulator's own scatter."
)


@dataclass(frozen=True)
class Annealer:
    prior: Prior
    energy: Energy
    schedule: Schedule
    move: Move
    particles: int
    budget: int  # a hard limit on simulations
    seed: int = 0
    name: str = ""  # of the run; with the seed it names every random stream

    def start(self) -> State:
        dimensions = len(self.prior.names)
        check_population(self.particles, dimensions)
        nothing = Pending.none(dimensions)
        return self._draw_prior(
            State(None, nothing, None, None, {}, {}, Failures.none(dimensions), History())
        )

    def advance(self, state: State, outputs: np.ndarray) -> State:
        state, valid, candidates = self._receive(state, outputs)
        if state.cooling is None:
            return self._gather_prior(state, candidates)
        if candidates:
            state = self._accept(state, valid, candidates)
        return self._propose_next(self._end_block(state))

    def result(self, state: State) -> Outcome:
        assert state.particles is not None and state.cooling is not None
        _, theta, distance, energy, key, ancestor = state.particles
        record = state.cooling.log_evidence, state.stop, state.history, state.failures._replace(in_a_row=0)
        sample = Sample(theta, distance.mean(axis=1), energy.mean(axis=1), key, ancestor, *record)
        sample = vetted(sample, self.energy.is_rank)
        return Outcome(sample, () if self.energy.is_rank else tuple(self._warnings(sample)))

    def _warnings(self, sample: Sample) -> Iterator[str]:
        # The moves rest on a covariance that is estimated from half of the particles.
        if self.particles < (ample := len(self.prior.names) ** 2) / 2:
            yield f"with so many parameters the draws may be too narrow. Use particles = {ample}."
        last_stage = sample.history.acceptance[sample.history.beta == 1]
        if sample.converged and last_stage.mean() < self.move.least_acceptance:
            yield STICKY

    def _rng(self, purpose: str, number: int) -> np.random.Generator:
        return generator(self.seed, self.name, purpose, number)

    def _request(self, state: State, pending: Pending, most: int) -> tuple[Batch, Pending]:
        pending = Pending(*(column[:most] for column in pending))
        keys = simulation_keys(self.particles, self.seed, self.name, state.step)[pending.particle]
        return Batch(self.prior.theta(pending.position), keys), pending

    def _ask(self, state: State, pending: Pending) -> State:
        """Request the pending simulations, as far as the budget goes."""
        batch, pending = self._request(state, pending, self.budget - state.simulations)
        return state._replace(batch=batch, pending=pending, step=state.step + 1)

    def _receive(self, state: State, outputs: np.ndarray) -> tuple[State, np.ndarray, Particles | None]:
        """Set the failed simulations aside. Return which ones are valid, and those as particles."""
        assert state.batch is not None
        valid, candidates, memory = succeeded(outputs), None, state.memory
        if valid.any():
            distance = self.energy.distance(outputs[valid], state.batch.theta[valid])
            valid[valid] = finite = succeeded(distance)
        if valid.any():
            theta, keys, _ = state.batch.rows(valid)
            position, distance = state.pending.position[valid], distance[finite]
            candidates = Particles(position, theta, distance, distance, keys, state.pending.particle[valid])
            memory = self.move.observe(memory, position, outputs[valid])
        failures = note_failures(state.failures, state.batch, valid, self.prior, self.budget, self.name)
        state = state._replace(simulations=state.simulations + len(outputs), failures=failures, memory=memory)
        return state, valid, candidates

    def _draw_prior(self, state: State) -> State:
        held = len(state.particles.key) if state.particles else 0
        count = draws_to_fill(self.particles, held, state.simulations)
        position = self.prior.draw(count, self._rng("prior", state.step))
        return self._ask(state, Pending(np.arange(count), position, np.full(count, np.inf)))

    def _gather_prior(self, state: State, candidates: Particles | None) -> State:
        """Add to the prior sample. Once it is complete, fix the energy and start to cool."""
        if candidates:
            state = state._replace(
                particles=state.particles.joined(candidates) if state.particles else candidates
            )
        held = len(state.particles.key) if state.particles else 0
        if held < self.particles and state.simulations < self.budget:
            return self._draw_prior(state)
        assert state.particles is not None
        particles = state.particles.rows(np.arange(self.particles) % held)
        table = self.energy.calibrate(particles.distance)
        energy = self.energy.energy(particles.distance, table)
        particles = particles._replace(energy=energy, ancestor=np.arange(self.particles) % held)
        # A failed simulation has zero likelihood, so it counts against the evidence.
        cooling = Cooling(
            np.zeros(energy.shape[1]), float(np.log(held / state.simulations)) + self.prior.log_weight
        )
        return self._propose_next(
            self._cool(self._record(state._replace(particles=particles, table=table, cooling=cooling)))
        )

    def _propose(self, state: State) -> tuple[State, Pending]:
        movers = partners = np.arange(self.particles)
        if self.move.blocks > 1:
            split = self._rng("split", len(state.history.beta)).permutation(self.particles) % self.move.blocks
            movers, partners = np.flatnonzero(split == state.block), np.flatnonzero(split != state.block)
        return self._proposals(state, movers, partners, self.move.propose)

    def _proposals(
        self,
        state: State,
        movers: np.ndarray,
        partners: np.ndarray,
        propose_fn: Callable[[Situation, np.random.Generator], Proposal],
    ) -> tuple[State, Pending]:
        """θ' is accepted if log U < log r − β · (u' − u), with r = prior(θ') q(θ) ÷ prior(θ) q(θ').

        All but u' is known before the simulation, so the test is kept as β · u' < β · u + log r − log U.
        """
        assert state.particles is not None and state.cooling is not None
        position, beta = state.particles.position, state.cooling.beta
        rng = self._rng("move", state.step)
        proposal = propose_fn(
            Situation(position[movers], position[partners], state.cooling, state.memory), rng
        )
        log_prior_ratio = self.prior.log_density(proposal.position) - self.prior.log_density(position[movers])
        log_r = log_prior_ratio + proposal.log_hastings
        if self.energy.is_rank:
            # Classic SABC stays hotter than its temperature. In one Metropolis test, that spare energy would
            # pay for steps to where the prior is thin. So the prior has a test of its own, at no simulation.
            log_r = np.where(log_r > log_uniform(len(movers), rng), 0.0, -np.inf)
        threshold = state.particles.energy[movers] @ beta + log_r - log_uniform(len(movers), rng)
        hopeful = threshold > -np.inf
        pending = Pending(movers[hopeful], proposal.position[hopeful], threshold[hopeful])
        return state._replace(memory=proposal.memory), pending

    def _accept(self, state: State, valid: np.ndarray, candidates: Particles) -> State:
        assert state.particles is not None and state.cooling is not None
        movers = state.pending.particle[valid]
        energy = self.energy.energy(candidates.distance, state.table)
        candidates = candidates._replace(energy=energy, ancestor=state.particles.ancestor[movers])
        accepted = np.flatnonzero(energy @ state.cooling.beta < state.pending.threshold[valid])
        source = np.arange(self.particles)
        source[movers[accepted]] = self.particles + accepted
        particles = state.particles.joined(candidates).rows(source)
        return state._replace(particles=particles, moved=state.moved + len(accepted))

    def _end_block(self, state: State) -> State:
        if state.block + 1 < self.move.blocks and state.simulations < self.budget:
            return state._replace(block=state.block + 1)
        return self._cool(self._end_sweep(state))

    def _end_sweep(self, state: State) -> State:
        assert state.cooling is not None
        return self._record(state._replace(cooling=state.cooling.after_sweep(state.moved)))

    def _record(self, state: State) -> State:
        assert state.particles is not None and state.cooling is not None
        particles, cooling = state.particles, state.cooling
        row = state.simulations, cooling.beta.mean(), particles.energy.mean(), state.moved / self.particles
        progress = max(self.schedule.progress(cooling), state.simulations / self.budget)
        return state._replace(history=state.history.with_row(*row), block=0, moved=0, progress=progress)

    def _cool(self, state: State) -> State:
        """Between sweeps: stop, or cool and perhaps resample."""
        assert state.particles is not None and state.cooling is not None
        particles, cooling = state.particles, state.cooling
        decision = self.schedule.cool(cooling, particles.energy)
        if decision.stop:
            return state._replace(stop=decision.stop)
        if state.simulations >= self.budget:
            return state._replace(stop=self.schedule.out_of_budget(cooling))
        if decision.log_weights is not None:
            rng = self._rng("resample", state.step)
            particles = particles.rows(systematic(decision.log_weights, self.particles, rng))
            if particles.distinct() <= len(self.prior.names):
                return state._replace(stop="collapsed")
            memory = self.move.begin_stage(state.memory, particles.position, rng)
            state = state._replace(memory=memory)
        return state._replace(particles=particles, cooling=decision.cooling)

    def _propose_next(self, state: State) -> State:
        """Go on to the next batch that has anything to simulate."""
        for _ in range(HOPELESS):
            if state.stop:
                break
            state, pending = self._propose(state)
            if len(pending.particle):
                return self._ask(state, pending)
            state = self._end_block(state._replace(step=state.step + 1))
        return self._stopped(state)

    def _stopped(self, state: State) -> State:
        return state._replace(batch=None, memory={}, stagger=None, progress=1.0, stop=state.stop or "stuck")


def vetted(sample: Sample, is_classic: bool) -> Sample:
    """Without the claims that a run which was cut short cannot make."""
    # By simulations: a proposal outside the prior makes a sweep, but brings no particle nearer to the data.
    if is_classic and sample.stop == "budget" and sample.simulations < FEWEST_SWEEPS * len(sample.key):
        sample = sample._replace(stop="unfinished")
    return sample if sample.converged and not is_classic else sample._replace(log_evidence=np.nan)
