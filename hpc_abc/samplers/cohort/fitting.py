"""Runs the chains until they have mixed, and holds the emulator against real simulations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.problem.batch import generator
from hpc_abc.samplers.cohort import hmc
from hpc_abc.samplers.cohort.convergence import mixing
from hpc_abc.samplers.cohort.coordinates import Hierarchy, Position, build
from hpc_abc.samplers.cohort.correction import Simulate, corrected, emulator_error
from hpc_abc.samplers.cohort.hierarchy import Draws, Layout, thinned
from hpc_abc.samplers.cohort.likelihood import Likelihoods, misfit, residuals
from hpc_abc.samplers.cohort.start import find_start

CHAINS = 2
ROUNDS = (150, *[100] * 5, *[150] * 5, *[200] * 8, *[400] * 15)  # draws of each chain, until they have mixed
FURTHER_IF_LARGE = (400,) * 20  # many cases leave the means a thin, curved ridge, which is slow to cross
WORST_R_HAT = 1.05
FEWEST_EFFECTIVE = 100  # draws, of each mean and effect: their intervals' ends then err by about 0.25 sd
FEWEST_OF_SCALES = 50  # likewise, of each spread and noise scale
MOST_DIVERGENT = 0.03  # share of the transitions

Map = Callable[[Sequence[Callable[[], Any]]], list[Any]]  # calls each, in any process


class Mixing(NamedTuple):
    r_hat: float  # the worst
    effective: float  # the fewest, of the means and effects
    effective_scales: float
    divergent: float

    @property
    def converged(self) -> bool:
        enough = self.effective >= FEWEST_EFFECTIVE and self.effective_scales >= FEWEST_OF_SCALES
        return enough and self.r_hat <= WORST_R_HAT and self.divergent <= MOST_DIVERGENT

    def __str__(self) -> str:
        return (
            f"R̂ {self.r_hat:.2f}, {self.effective:.0f} effective draws of the means and "
            f"{self.effective_scales:.0f} of the spreads, {self.divergent:.0%} divergent"
        )


class State(NamedTuple):
    """Between two rounds. A fit that goes on from a copy of it gives the same draws."""

    cases: Likelihoods  # as real simulations have corrected them
    chains: list[hmc.Chain]
    history: list[list[Draws]]  # of each chain, round by round. z is left out, as it would fill the memory.
    moments: Position
    gradients: int
    divergences: int = 0

    @property
    def rounds(self) -> int:
        return len(self.history[0])

    @property
    def draws(self) -> Draws:
        return _joined([one for chain in self.history for one in chain])


Watch = Callable[[State, Mixing], None]  # hears of each round that another must follow


class Sampled(NamedTuple):
    draws: Draws  # of all chains in turn. z is left out.
    mixing: Mixing
    gradients: int
    emulator_error: np.ndarray  # (n,) root mean square of simulation less emulator, in widths; NaN if unknown
    p: np.ndarray  # (n,) each case's posterior predictive p-value, at the inferred noise


def _rounds(cases: int) -> tuple[int, ...]:
    return ROUNDS + FURTHER_IF_LARGE if cases >= hmc.LARGE else ROUNDS


def goal(cases: int) -> str:
    """When a fit ends."""
    return (
        f"at R̂ {WORST_R_HAT}, with {FEWEST_EFFECTIVE} effective draws of the means and {FEWEST_OF_SCALES} of "
        f"the spreads, or else after {CHAINS * sum(_rounds(cases)):,} draws"
    )


def _joined(draws: Sequence[Draws]) -> Draws:
    return Draws(*map(np.concatenate, zip(*draws, strict=True)))


def _mixing(model: Hierarchy, draws: Draws, divergences: int) -> Mixing:
    def of(*parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = np.hstack([part.reshape(len(part), -1) for part in parts])
        return mixing(flat.reshape(CHAINS, -1, flat.shape[1]))

    groups = draws.coefficients[:, : model.layout.groups.shape[1]]
    persons = () if model.layout.persons is None else (draws.person_spread,)
    means = of(groups, groups[:, 1:] - groups[:, :1])
    scales = of(draws.spread, draws.log_noise, *persons)
    r_hat = max(means[0].max(), scales[0].max())
    return Mixing(r_hat, means[1].min(), scales[1].min(), divergences / len(groups))


def _predictive_p(cases: Likelihoods, draws: Draws, rng: np.random.Generator) -> np.ndarray:
    """How often fresh errors would fit worse than each case's own."""
    draws = thinned(draws, 400)
    residual, width = residuals(cases, draws.z.swapaxes(0, 1), draws.log_noise)
    fresh = rng.standard_t(cases.dof, residual.shape) * cases.outputs.sum(axis=-1)[:, None]
    return (misfit(fresh, 1, cases.dof) >= misfit(residual, width, cases.dof)).mean(axis=1)


def _warmed_up(model: Hierarchy, simulate_fn: Simulate | None, map_fn: Map) -> State:
    start, cases = find_start(model), model.cases
    latest = map_fn([partial(hmc.warm_up, model, start, generator("cohort", i)) for i in range(CHAINS)])
    if simulate_fn:
        cases = corrected(cases, model.layout, _joined([one.draws for one in latest]), simulate_fn)
    return State(
        cases,
        chains=[one.chain for one in latest],
        history=[[] for _ in latest],
        moments=hmc.pooled(one.moments for one in latest),
        gradients=sum(one.gradients for one in latest),
    )


def _after_round(model: Hierarchy, state: State, count: int, map_fn: Map) -> tuple[State, Draws]:
    """And the round's own draws, with z. Its randomness is named by chain and round, so it runs anywhere."""
    model = model._replace(cases=state.cases)
    latest = map_fn(
        [
            partial(hmc.sample, model, chain, state.moments, count, generator("cohort", i, state.rounds))
            for i, chain in enumerate(state.chains)
        ]
    )
    kept = (one.draws._replace(z=one.draws.z[:0].copy()) for one in latest)
    state = state._replace(
        chains=[one.chain for one in latest],
        history=[[*earlier, draws] for earlier, draws in zip(state.history, kept, strict=True)],
        moments=hmc.pooled([state.moments, *(one.moments for one in latest)]),
        gradients=state.gradients + sum(one.gradients for one in latest),
        divergences=state.divergences + sum(one.divergences for one in latest),
    )
    return state, _joined([one.draws for one in latest])


def fit(
    cases: Likelihoods,
    layout: Layout,
    spread_scale: np.ndarray,
    simulate_fn: Simulate | None,
    map_fn: Map,
    watch_fn: Watch,
    state: State | None = None,
) -> Sampled:
    """From the start, or from a `state` that `watch_fn` was given."""
    model, rounds = build(cases, layout, spread_scale), _rounds(len(layout.groups))
    state = state or _warmed_up(model, simulate_fn, map_fn)
    while True:
        state, recent = _after_round(model, state, rounds[state.rounds], map_fn)
        mixed = _mixing(model, state.draws, state.divergences)
        if mixed.converged or state.rounds == len(rounds):
            break
        watch_fn(state, mixed)

    error = np.full(len(layout.groups), np.nan)
    if simulate_fn:
        error = emulator_error(cases._replace(offset=state.cases.offset), recent, simulate_fn)
    p = _predictive_p(state.cases, recent, generator("cohort", "predictive"))
    return Sampled(state.draws, mixed, state.gradients, error, p)
