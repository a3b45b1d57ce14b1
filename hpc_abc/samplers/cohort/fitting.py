"""Runs the chains until they have mixed, and holds the emulator against real simulations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.problem.batch import generator
from hpc_abc.samplers.cohort import hmc
from hpc_abc.samplers.cohort.convergence import mixing
from hpc_abc.samplers.cohort.hierarchy import Draws, Hierarchy, Layout, build
from hpc_abc.samplers.cohort.likelihood import Likelihoods, emulate, misfit, residuals

CHAINS = 2
ROUNDS = (200, 150, 250, 400, 600, 900, 1_500, 2_000, 3_000)  # draws of each chain, until they have mixed
WORST_R_HAT = 1.05
FEWEST_EFFECTIVE = 100  # draws, of each mean and effect: their intervals' ends then err by about 0.25 sd
FEWEST_OF_SCALES = 50  # likewise, of each spread and noise scale
MOST_DIVERGENT = 0.03  # share of the transitions
SIMULATED = 24  # draws of each case, to correct the emulator and again to check it

Map = Callable[[Sequence[Callable[[], Any]]], list[Any]]  # calls each, in any process
Simulate = Callable[
    [np.ndarray, str], np.ndarray
]  # z (n, points, q) and a label, to residuals (n, points, m)


class Mixing(NamedTuple):
    r_hat: float  # the worst
    effective: float  # the fewest, of the means and effects
    effective_scales: float
    divergent: float

    @property
    def converged(self) -> bool:
        enough = self.effective >= FEWEST_EFFECTIVE and self.effective_scales >= FEWEST_OF_SCALES
        return enough and self.r_hat <= WORST_R_HAT and self.divergent <= MOST_DIVERGENT


class Sampled(NamedTuple):
    draws: Draws  # of all chains in turn. z is left out.
    mixing: Mixing
    gradients: int
    emulator_error: np.ndarray  # (n,) root mean square of simulation less emulator, in widths; NaN if unknown
    p: np.ndarray  # (n,) each case's posterior predictive p-value, at the inferred noise


def in_turn(calls: Sequence[Callable[[], Any]]) -> list[Any]:
    return [call() for call in calls]


def _joined(draws: Sequence[Draws]) -> Draws:
    return Draws(*map(np.concatenate, zip(*draws, strict=True)))


def thinned(draws: Draws, count: int) -> Draws:
    """So many draws, evenly spaced, or else all."""
    rows = np.unique(np.linspace(0, len(draws.spread) - 1, count).astype(int))
    return draws._replace(**{name: x[rows] for name, x in draws._asdict().items() if len(x)})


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


def _errors(cases: Likelihoods, draws: Draws, simulate_fn: Simulate, label: str) -> np.ma.MaskedArray:
    """Real simulations less the corrected emulator (n, points, m), at some of the draws."""
    z = thinned(draws, SIMULATED).z.swapaxes(0, 1)
    return np.ma.masked_invalid(simulate_fn(z, label) - emulate(cases, z)[0] - cases.offset[:, None])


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
) -> Sampled:
    """Each chain's randomness is named by its number and round, so it may run anywhere."""
    model, start, rough = build(cases, layout, spread_scale)
    latest = map_fn(
        [partial(hmc.warm_up, model, start, rough, generator("cohort", i)) for i in range(CHAINS)]
    )
    gradients = sum(stretch.gradients for stretch in latest)
    if simulate_fn:  # a group's mean is surer than any one case, so the emulator's small errors would show
        errors = _errors(cases, _joined([one.draws for one in latest]), simulate_fn, "correct")
        cases = cases._replace(offset=errors.mean(axis=1).filled(0))
        model = model._replace(cases=cases)

    history: list[list[hmc.Stretch]] = [[] for _ in range(CHAINS)]
    for number, count in enumerate(ROUNDS):
        streams = (generator("cohort", i, number) for i in range(CHAINS))
        latest = map_fn([partial(hmc.sample, model, one.chain, count, next(streams)) for one in latest])
        history = [[*earlier, stretch] for earlier, stretch in zip(history, latest, strict=True)]
        stretches = [stretch for chain in history for stretch in chain]
        draws = _joined([stretch.draws for stretch in stretches])
        if (mixed := _mixing(model, draws, sum(stretch.divergences for stretch in stretches))).converged:
            break

    error = np.full(len(layout.groups), np.nan)
    if simulate_fn:
        few, measured = thinned(draws, SIMULATED), cases.outputs.sum(axis=-1)
        width = residuals(cases, few.z.swapaxes(0, 1), few.log_noise)[1]
        squares = ((_errors(cases, draws, simulate_fn, "check") / width) ** 2).mean(axis=1).filled(np.inf)
        error = np.sqrt(np.where(measured, squares, 0).sum(axis=1) / measured.sum(axis=1))
    p = _predictive_p(cases, draws, generator("cohort", "predictive"))
    gradients += sum(stretch.gradients for stretch in stretches)
    return Sampled(draws._replace(z=draws.z[:0]), mixed, gradients, error, p)
