"""From the importance sample to equally weighted draws, with the signs that they are not to be trusted."""

import numpy as np

from hpc_abc.problem.sample import Sample
from hpc_abc.samplers.failures import is_stuck
from hpc_abc.samplers.interface import Outcome, Target
from hpc_abc.samplers.resampling import systematic
from hpc_abc.samplers.smc_abc import adjustment
from hpc_abc.samplers.smc_abc.adjustment import Selection
from hpc_abc.samplers.smc_abc.metric import Metric
from hpc_abc.samplers.smc_abc.population import learn_distance
from hpc_abc.samplers.smc_abc.state import Simulated, State

FEW_LEVELS = 8  # of a discrete parameter: a regression would carry its draws across the steps
FRUITLESS = 0.7  # of the draws for the tails; so many of the farthest simulations are set aside

# The signs that the budget was too small for the tolerance not to matter:
SCANT = 5  # fewer simulations in the importance sample for each draw
DRIFT = 0.1  # more of `adjustment.drift`
CORRECTED, CORRECTED_IF_CUT_SHORT = 0.1, 0.5  # less of a variance is left after the regression
COPIED = 0.5  # a smaller share of the draws are distinct


def nearest(simulated: Simulated, metric: Metric | None, target: Target, count: int) -> Simulated:
    """So many of them, in their order."""
    if metric is None or count >= len(simulated.key):
        return simulated
    distance = metric.compare(simulated.outputs, target.observed)[0]
    return simulated.rows(np.sort(np.argpartition(distance, count)[:count]))


def ranked(
    kept: Simulated, metric: Metric, target: Target, draws: int
) -> tuple[Simulated, adjustment.Simulations]:
    """Nearest first, and the same as the regression sees them."""
    distance, differences = metric.compare(kept.outputs, target.observed)
    order = np.argsort(distance)
    theta = target.prior.theta(kept.position[order[: max(draws, 100)]])
    smooth = np.array([len(np.unique(values)) > FEW_LEVELS for values in theta.T])
    return kept.rows(order), adjustment.Simulations(
        kept.position[order], distance[order], differences[order], smooth
    )


def sample(
    state: State,
    theta: np.ndarray,
    distance: np.ndarray,
    keys: np.ndarray,
    picks: np.ndarray,
    stop: str,
    accepted: float,
) -> Sample:
    history = state.history.with_row(state.simulations, np.nan, distance.mean(), accepted)
    failures = state.failures._replace(in_a_row=0)
    return Sample(theta, distance, distance, keys[picks], picks, np.nan, stop, history, failures)


def resampled(chosen: Selection, draws: int, rng: np.random.Generator) -> np.ndarray:
    strata = np.argsort(chosen.position.sum(axis=1))  # in any such order, resampling adds less error
    return rng.permutation(strata[systematic(chosen.log_weights[strata], draws, rng)])


def weighted_draws(state: State, target: Target, draws: int, rng: np.random.Generator) -> Outcome:
    assert state.importance is not None
    proposal, kept, cut_short = state.importance
    core = round(len(kept.key) * (1 - FRUITLESS * proposal.tails))
    near = nearest(kept, state.population.metric, target, core)
    metric = learn_distance(target, near)
    near, seen = ranked(near, metric, target, draws)
    chosen = adjustment.select(seen, proposal, target.prior, draws)
    picks = resampled(chosen, draws, rng)
    position, before, distance = chosen.position[picks], seen.position[picks], seen.distance[picks]

    least_left = CORRECTED_IF_CUT_SHORT if cut_short else CORRECTED
    tolerance_matters = distance.any() and (
        len(kept.key) < SCANT * draws
        or adjustment.drift(chosen) > DRIFT
        or (position.var(axis=0) < least_left * before.var(axis=0)).any()
    )
    stop = "unfinished" if tolerance_matters or chosen.distinct < COPIED else "converged"
    accepted = len(chosen.position) / len(kept.key)
    record = sample(state, target.prior.theta(position), distance, near.key, picks, stop, accepted)
    reached = bool(metric.reached) and not is_stuck(near.outputs, target.observed)
    return Outcome(record, (), target.prior.theta(before), reached)


def salvaged_draws(state: State, left: Simulated, target: Target, draws: int) -> Outcome:
    """Failures left next to nothing to weight, so return what there is."""
    picks = np.arange(draws) % len(left.key)
    theta = target.prior.theta(left.position[picks])
    return Outcome(sample(state, theta, np.full(draws, np.nan), left.key, picks, "unfinished", 1.0))
