"""Tempering whose sweeps overlap, so that few workers wait for a slow simulation.

The particles are split into parts. As soon as one part's results are in, it proposes its next move, while the
others' simulations go on. No proposal is older than its particle, so this costs no acceptance. Resampling
needs every particle, so the parts meet once a stage.
"""

from dataclasses import dataclass

import numpy as np

from hpc_abc.samplers.failures import HOPELESS
from hpc_abc.samplers.sabc.annealer import Annealer
from hpc_abc.samplers.sabc.moves import split_by_original
from hpc_abc.samplers.sabc.schedules import Tempering
from hpc_abc.samplers.sabc.state import Pending, Stagger, State

PARTS = 2  # more gain next to nothing, and each fits a proposal of its own


@dataclass(frozen=True)
class Staggered(Annealer):
    schedule: Tempering

    def _end_block(self, state: State) -> State:
        """The part `state.block` has been judged. The first part decides whether another sweep follows."""
        assert state.stagger is not None and state.cooling is not None
        goes_on = self._needs_another_sweep(state) if state.block == 0 else state.stagger.goes_on
        state = state._replace(stagger=state.stagger._replace(goes_on=goes_on))
        if goes_on:
            state = self._queue(state, state.block)
        if state.block + 1 < PARTS:
            return state._replace(block=state.block + 1)
        state = self._end_sweep(state)
        return state if goes_on else self._cool(state._replace(stagger=None))

    def _needs_another_sweep(self, state: State) -> bool:
        """As the schedule would decide, if the other parts were accepted as often as the first."""
        assert state.stagger is not None and state.cooling is not None
        moved = round(state.moved / np.mean(state.stagger.part == 0))
        forecast = state.cooling.after_sweep(moved)
        return self._left(state) > 0 and not self.schedule.is_mixed(forecast, self.particles)

    def _left(self, state: State) -> int:
        return self.budget - state.simulations - sum(len(batch.keys) for batch in state.ahead)

    def _queue(self, state: State, part: int) -> State:
        """Let the part propose, with the others as its partners wherever they were last seen."""
        assert state.stagger is not None
        stagger, pending = state.stagger, Pending.none(len(self.prior.names))
        movers, partners = np.flatnonzero(stagger.part == part), np.flatnonzero(stagger.part != part)
        if len(movers) and self._left(state):
            state, pending = self._proposals(state, movers, partners, self.move.propose_apart)
        queue = (*stagger.queue, self._request(state, pending, self._left(state)))
        return state._replace(stagger=stagger._replace(queue=queue), step=state.step + 1)

    def _queue_all(self, state: State) -> State:
        assert state.particles is not None
        part = split_by_original(state.particles.position, PARTS, self._rng("split", state.step))
        state = state._replace(stagger=Stagger(part))
        for number in range(PARTS):
            state = self._queue(state, number)
        return state

    def _propose_next(self, state: State) -> State:
        for _ in range(HOPELESS):
            if state.stop:
                break
            if state.stagger is None:
                state = self._queue_all(state)
            assert state.stagger is not None
            (batch, pending), *later = state.stagger.queue
            state = state._replace(stagger=state.stagger._replace(queue=tuple(later)))
            if len(batch.keys):
                return state._replace(batch=batch, pending=pending)
            state = self._end_block(state)
        return self._stopped(state)
