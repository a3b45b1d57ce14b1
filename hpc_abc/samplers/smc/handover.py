"""A simulator whose own scatter outweighs the noise goes to the likelihood-free default.

A particle keeps its simulation, which makes the chains pseudo-marginal (Andrieu and Roberts 2009): exact for
any simulator, but stuck at a lucky simulation once the log likelihood scatters by more than 1 or 2. Averaging
would need exp(σ²) simulations for each proposal. So the noise is added to the simulations instead, and a
likelihood is learned from them all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch, generator
from hpc_abc.problem.sample import Bank, History
from hpc_abc.samplers.interface import Outcome, Plan, Sampler, Target
from hpc_abc.samplers.likelihood.sampler import LearnedLikelihood, joined
from hpc_abc.samplers.smc.sampler import Smc
from hpc_abc.samplers.smc.state import State

MOST_OUTPUTS = 1_000  # that the likelihood-free default compares


class Either(NamedTuple):
    exact: State
    bank: Bank | None = None  # its simulations with the noise added, while it may yet give up
    free: Any = None  # the likelihood-free sampler's state, once it has taken over

    @property
    def batch(self) -> Batch | None:
        return (self.free or self.exact).batch

    @property
    def ahead(self) -> tuple[Batch, ...]:
        return (self.free or self.exact).ahead

    @property
    def progress(self) -> float:
        return (self.free or self.exact).progress


@dataclass(frozen=True)
class KnownNoise:
    target: Target
    plan: Plan

    @cached_property
    def exact(self) -> Smc:
        return Smc(self.target, self.plan, may_give_up=len(self.target.observed) <= MOST_OUTPUTS)

    def start(self) -> Either:
        return Either(self.exact.start())

    def advance(self, state: Either, outputs: np.ndarray) -> Either:
        if state.free:
            measured = self._measured(state.free.batch, outputs)
            return state._replace(free=self._free(state.exact).advance(state.free, measured))
        exact = self.exact.advance(state.exact, outputs)
        bank = self._banked(state, outputs) if self.exact.might_give_up(exact) else None
        return Either(exact, free=self._free(exact, bank).start()) if exact.gave_up else Either(exact, bank)

    def result(self, state: Either) -> Outcome:
        if not state.free:
            return self.exact.result(state.exact)
        outcome, before = self._free(state.exact).result(state.free), state.exact
        history, failures = outcome.sample.history, outcome.sample.failures
        history = history._replace(simulations=history.simulations + before.simulations)
        sample = outcome.sample._replace(
            history=History(*map(np.concatenate, zip(before.history, history, strict=True))),
            failures=before.failures.joined(*failures[:2])._replace(
                total=before.failures.total + failures.total
            ),
        )
        return outcome._replace(sample=sample, bank=None)  # its outputs are not the simulator's own

    def _banked(self, state: Either, outputs: np.ndarray) -> Bank:
        batch, position = state.exact.queue[0][:2]
        return joined(state.bank, Bank(position, self._measured(batch, outputs)))

    def _free(self, exact: State, bank: Bank | None = None) -> Sampler:
        assert self.target.noise is not None
        target = self.target._replace(observed=self.target.noise.link(self.target.observed), noise=None)
        return LearnedLikelihood(
            target, self.plan._replace(budget=self.plan.budget - exact.simulations), bank
        )

    def _measured(self, batch: Batch, outputs: np.ndarray) -> np.ndarray:
        """g(simulation) + scale · ε, on the scale where the errors add. It is censored as the energy is."""
        noise, observed = self.target.noise, self.target.observed
        assert noise is not None
        rng = generator(self.plan.seed, self.plan.name, "errors", int(batch.keys[0]))
        scale = noise.given(batch.theta, observed.shape).scale
        values = noise.link(outputs) + scale * noise.errors(outputs.shape, rng)
        if noise.is_inferred:
            values = np.where(noise.is_floored(observed), np.maximum(values, noise.link(observed)), values)
        return np.where(np.isfinite(outputs), values, np.nan)
