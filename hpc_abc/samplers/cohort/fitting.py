"""Runs the chains until they have mixed, and holds the emulator against real simulations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.problem.batch import generator
from hpc_abc.samplers.cohort import hmc
from hpc_abc.samplers.cohort.convergence import mixing
from hpc_abc.samplers.cohort.coordinates import Hierarchy, build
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


Watch = Callable[[int, Mixing], None]  # hears the number of draws, whenever more are needed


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


def in_turn(calls: Sequence[Callable[[], Any]]) -> list[Any]:
    return [call() for call in calls]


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


def fit(
    cases: Likelihoods,
    layout: Layout,
    spread_scale: np.ndarray,
    simulate_fn: Simulate | None,
    map_fn: Map = in_turn,
    watch_fn: Watch | None = None,
) -> Sampled:
    """Each chain's randomness is named by its number and round, so it may run anywhere."""
    model = build(cases, layout, spread_scale)
    start = find_start(model)
    latest = map_fn([partial(hmc.warm_up, model, start, generator("cohort", i)) for i in range(CHAINS)])
    gradients = sum(stretch.gradients for stretch in latest)
    if simulate_fn:
        model = model._replace(
            cases=corrected(cases, layout, _joined([x.draws for x in latest]), simulate_fn)
        )

    history: list[list[Draws]] = [[] for _ in range(CHAINS)]
    moments, divergences = hmc.pooled(stretch.moments for stretch in latest), 0
    for number, count in enumerate(_rounds(len(layout.groups))):
        streams = (generator("cohort", i, number) for i in range(CHAINS))
        latest = map_fn(
            [partial(hmc.sample, model, one.chain, moments, count, next(streams)) for one in latest]
        )
        moments = hmc.pooled([moments, *(stretch.moments for stretch in latest)])
        divergences += sum(stretch.divergences for stretch in latest)
        gradients += sum(stretch.gradients for stretch in latest)
        for earlier, stretch in zip(history, latest, strict=True):
            earlier.append(stretch.draws._replace(z=stretch.draws.z[:0].copy()))  # z would fill the memory
        draws = _joined([one for chain in history for one in chain])
        if (mixed := _mixing(model, draws, divergences)).converged:
            break
        if watch_fn:
            watch_fn(len(draws.spread), mixed)

    recent = _joined([stretch.draws for stretch in latest])
    error = np.full(len(layout.groups), np.nan)
    if simulate_fn:
        error = emulator_error(cases._replace(offset=model.cases.offset), recent, simulate_fn)
    p = _predictive_p(model.cases, recent, generator("cohort", "predictive"))
    return Sampled(draws, mixed, gradients, error, p)
