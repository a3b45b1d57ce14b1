"""The one annealer. It never calls a simulator: a state says which batch it needs, and `advance` takes
the results. Both steps are pure, so a run may stop, move to another rank and go on unchanged."""

from dataclasses import dataclass

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.energies import Energy
from hpc_abc.samplers.moves import Move, Situation
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.schedules import Schedule
from hpc_abc.samplers.state import Cooling, Failures, History, Particles, Pending, State

PARTICLES_PER_PARAMETER = 4  # each half must span the parameters, with room to spare
STORED_FAILURES = 10_000  # later ones are only counted
HOPELESS = 1_000  # failed simulations in a row, or empty batches in a row


def check_population(particles: int, parameters: int) -> None:
    fewest = max(8, PARTICLES_PER_PARAMETER * parameters)
    if particles < fewest:
        raise InputError(
            f"particles = {particles} is too few for {parameters} parameters: use at least {fewest}."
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
        dimensions = len(self.prior.marginals)
        check_population(self.particles, dimensions)
        nowhere, nothing = np.empty((0, dimensions)), np.empty(0)
        failures = Failures(nowhere, np.empty(0, np.uint64))
        history = History(np.empty(0, int), nothing, nothing, nothing)
        return self._draw(
            State(None, Pending(nothing, nowhere, nothing), None, None, {}, {}, failures, history)
        )

    def advance(self, state: State, outputs: np.ndarray) -> State:
        """Take the results of `state.batch`, in its order."""
        state, valid, candidates = self._receive(state, outputs)
        if state.cooling is None:
            return self._gather(state, candidates)
        return self._continue(self._end_block(self._judge(state, valid, candidates)))

    def _rng(self, purpose: str, number: int) -> np.random.Generator:
        return generator(self.seed, self.name, purpose, number)

    def _ask(self, state: State, pending: Pending) -> State:
        """Request the pending simulations, as far as the budget goes."""
        pending = Pending(*(column[: self.budget - state.simulations] for column in pending))
        keys = simulation_keys(self.particles, self.seed, self.name, state.step)[pending.particle]
        batch = Batch(self.prior.theta(pending.position), keys)
        return state._replace(batch=batch, pending=pending, step=state.step + 1)

    def _receive(self, state: State, outputs: np.ndarray) -> tuple[State, np.ndarray, Particles | None]:
        """Set the failed simulations aside. Return which ones are valid, and those as particles."""
        assert state.batch is not None
        valid = np.isfinite(outputs).reshape(len(outputs), -1).all(axis=1)
        candidates, memory = None, state.memory
        if valid.any():
            distance = self.energy.distance(outputs[valid])
            valid[valid] = finite = np.isfinite(distance).all(axis=1)
        if valid.any():
            theta, keys, _ = state.batch.rows(valid)
            position, distance = state.pending.position[valid], distance[finite]
            candidates = Particles(position, theta, distance, distance, keys, state.pending.particle[valid])
            memory = self.move.observe(memory, position, outputs[valid])
        failures = self._note_failures(state.failures, state.batch, valid)
        if failures.in_a_row >= min(HOPELESS, self.budget):
            raise SimulationError(self._all_failed(state.batch, failures))
        state = state._replace(simulations=state.simulations + len(outputs), failures=failures, memory=memory)
        return state, valid, candidates

    def _note_failures(self, failures: Failures, batch: Batch, valid: np.ndarray) -> Failures:
        failed = np.flatnonzero(~valid)
        stored = batch.rows(failed[: STORED_FAILURES - len(failures.key)])
        return Failures(
            np.concatenate([failures.theta, stored.theta]),
            np.concatenate([failures.key, stored.keys]),
            failures.total + len(failed),
            0 if valid.any() else failures.in_a_row + len(failed),
        )

    def _all_failed(self, batch: Batch, failures: Failures) -> str:
        theta = ", ".join(f"{n} = {x:.6g}" for n, x in zip(self.prior.marginals, batch.theta[0], strict=True))
        run = f" of {self.name}" if self.name else ""
        return (
            f"{failures.in_a_row} simulations{run} in a row failed: their result, or its distance from "
            f"the data, was NaN or infinite. One had {theta} and key {batch.keys[0]}."
        )

    def _draw(self, state: State) -> State:
        """Ask for prior draws, for the places that are still empty."""
        held = len(state.particles.key) if state.particles else 0
        # If most draws fail, ask for more at once rather than in ever smaller batches.
        success = (held + 1) / (state.simulations + 1)
        count = min(self.particles, round((self.particles - held) / success))
        position = self.prior.draw(count, self._rng("prior", state.step))
        return self._ask(state, Pending(np.arange(count), position, np.full(count, np.inf)))

    def _gather(self, state: State, candidates: Particles | None) -> State:
        """Add to the prior sample. Once it is complete, fix the energy and start to cool."""
        if candidates:
            state = state._replace(
                particles=state.particles.joined(candidates) if state.particles else candidates
            )
        held = len(state.particles.key) if state.particles else 0
        if held < self.particles and state.simulations < self.budget:
            return self._draw(state)
        assert state.particles is not None
        particles = state.particles.rows(np.arange(self.particles) % held)
        table = self.energy.calibrate(particles.distance)
        energy = self.energy.energy(particles.distance, table)
        particles = particles._replace(energy=energy, ancestor=np.arange(self.particles) % held)
        # A failed simulation has zero likelihood, so it counts against the evidence.
        cooling = Cooling(np.zeros(energy.shape[1]), float(np.log(held / state.simulations)))
        return self._continue(self._cool(state._replace(particles=particles, table=table, cooling=cooling)))

    def _propose(self, state: State) -> tuple[State, Pending]:
        assert state.particles is not None and state.cooling is not None
        position, beta = state.particles.position, state.cooling.beta
        movers = partners = np.arange(self.particles)
        if self.move.blocks > 1:
            split = self._rng("split", len(state.history.beta)).permutation(self.particles) % self.move.blocks
            movers, partners = np.flatnonzero(split == state.block), np.flatnonzero(split != state.block)
        rng = self._rng("move", state.step)
        situation = Situation(position[movers], position[partners], state.cooling, state.memory)
        proposal = self.move.propose(situation, rng)
        log_prior_ratio = self.prior.log_density(proposal.position) - self.prior.log_density(position[movers])
        log_ratio = log_prior_ratio + proposal.log_hastings
        if self.energy.is_rank:
            # Classic SABC stays hotter than its temperature. In one Metropolis test, that spare energy would
            # pay for steps to where the prior is thin. So the prior has a test of its own, at no simulation.
            log_ratio = np.where(log_ratio > -rng.standard_exponential(len(movers)), 0.0, -np.inf)
        threshold = state.particles.energy[movers] @ beta + log_ratio + rng.standard_exponential(len(movers))
        hopeful = threshold > -np.inf
        pending = Pending(movers[hopeful], proposal.position[hopeful], threshold[hopeful])
        return state._replace(memory=proposal.memory), pending

    def _judge(self, state: State, valid: np.ndarray, candidates: Particles | None) -> State:
        assert state.particles is not None and state.cooling is not None
        if candidates is None:
            return state
        movers = state.pending.particle[valid]
        energy = self.energy.energy(candidates.distance, state.table)
        candidates = candidates._replace(energy=energy, ancestor=state.particles.ancestor[movers])
        accepted = np.flatnonzero(energy @ state.cooling.beta < state.pending.threshold[valid])
        source = np.arange(self.particles)
        source[movers[accepted]] = self.particles + accepted
        particles = state.particles.joined(candidates).rows(source)
        return state._replace(particles=particles, moved=state.moved + len(accepted))

    def _end_block(self, state: State) -> State:
        assert state.cooling is not None
        if state.block + 1 < self.move.blocks and state.simulations < self.budget:
            return state._replace(block=state.block + 1)
        sweeps, accepted = state.cooling.sweeps + 1, state.cooling.accepted + state.moved
        return self._cool(state._replace(cooling=state.cooling._replace(sweeps=sweeps, accepted=accepted)))

    def _cool(self, state: State) -> State:
        """Between sweeps: record the last one, then stop, or cool and perhaps resample."""
        assert state.particles is not None and state.cooling is not None
        particles, cooling = state.particles, state.cooling
        row = state.simulations, cooling.beta.mean(), particles.energy.mean(), state.moved / self.particles
        history = state.history.with_row(*row)
        progress = max(self.schedule.progress(cooling), state.simulations / self.budget)
        state = state._replace(history=history, block=0, moved=0, progress=progress)
        decision = self.schedule.cool(cooling, particles.energy)
        if decision.stop:
            return state._replace(stop=decision.stop)
        if state.simulations >= self.budget:
            return state._replace(stop=self.schedule.out_of_budget(cooling))
        if decision.log_weights is not None:
            rng = self._rng("resample", state.step)
            particles = particles.rows(systematic(decision.log_weights, self.particles, rng))
            if particles.distinct() <= len(self.prior.marginals):
                return state._replace(stop="collapsed")
        return state._replace(particles=particles, cooling=decision.cooling)

    def _continue(self, state: State) -> State:
        """Go on to the next batch that has anything to simulate."""
        for _ in range(HOPELESS):
            if state.stop:
                break
            state, pending = self._propose(state)
            if len(pending.particle):
                return self._ask(state, pending)
            state = self._end_block(state._replace(step=state.step + 1))
        return state._replace(batch=None, memory={}, progress=1.0, stop=state.stop or "stuck")
