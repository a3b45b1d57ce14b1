"""From simulations of a fitted proposal to weighted posterior draws, under a standard normal prior.

The simulations nearest to the data are corrected by linear regression for their remaining distance
(Beaumont, Zhang and Balding 2002), and weighted by prior ÷ proposal. The weighting is split around the
regression: first to a backdrop that is Gaussian in each mode, and afterwards from that to the prior.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc.proposals import modes, with_tails

POWER = 0.5  # of the likelihood in the proposal
NEGLIGIBLE = 0.1  # of the median distance: a tighter tolerance would only add Monte Carlo error
WIDENING = 1.4  # each tolerance that is tried takes in this many times more simulations
DISTINCT = 0.97  # of the draws: enough
PRICE = 0.4  # in the log of the distinct draws, of a tolerance as wide as the median distance
HANDICAP = 0.08  # in merit, of a backdrop other than the prior
POINTS_PER_SLOPE = 20
FEWEST_FITTED = 2_000  # so that a mode with few simulations within the tolerance can look beyond it


class Proposal(NamedTuple):
    posterior: Mixture  # as far as the annealing found it
    plenty: float  # simulations for each draw

    @property
    def tails(self) -> float:
        """The share of the proposal that is spent on tails that may not be there."""
        return min(0.45, max(0.1, self.plenty / 100))

    def mixture(self) -> Mixture:
        return with_tails(self.posterior, POWER, self.tails)


class Simulations(NamedTuple):
    """Nearest to the data first."""

    position: np.ndarray  # (n, parameters)
    distance: np.ndarray  # (n,)
    differences: np.ndarray  # (n, summaries) from the data
    smooth: np.ndarray | bool = True  # (parameters,) which may be moved by the regression


class Selection(NamedTuple):
    """The simulations within the tolerance, nearest first, after the regression."""

    position: np.ndarray
    log_weights: np.ndarray
    distinct: float  # the share of the draws that will be different simulations
    merit: float  # their log, less the price of the tolerance


def slopes(differences: np.ndarray, position: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """Least squares (summaries, parameters), shrunk by what chance explains (James–Stein)."""
    weights, width = special.softmax(log_weights), differences.shape[1]
    if (spare := 1 / (weights @ weights) - width - 1) < 3 * width:
        return np.zeros((width, position.shape[1]))
    x, y = (np.sqrt(weights)[:, None] * (rows - weights @ rows) for rows in (differences, position))
    gram = x.T @ x
    fitted = np.linalg.solve(gram + np.diag(1e-6 * np.diag(gram) + 1e-20), x.T @ y)
    explained = np.abs(((gram @ fitted) * fitted).sum(axis=0))
    by_chance = width * ((y**2).sum(axis=0) - explained) / spare
    return fitted * (1 - np.clip(by_chance, 0, explained) / (explained + 1e-300))


def _adjust(seen: Simulations, labels: np.ndarray, log_weights: np.ndarray, count: int) -> np.ndarray:
    """The first `count` positions, moved to where they would be had their simulations matched the data:
    θ* = θ − (s − s_observed) B.

    Each mode has slopes of its own: a common line would carry points from one mode towards another.
    """
    position, _, differences, smooth = seen
    adjusted, fewest = position[:count].copy(), POINTS_PER_SLOPE * (differences.shape[1] + 1)
    for label in range(labels.max() + 1) if differences[:count].any() else ():
        members = np.flatnonzero(labels == label)
        if len(moved := members[members < count]):
            rows = members[: max(len(moved), fewest)]
            line = slopes(differences[rows], position[rows], log_weights[rows])
            adjusted[moved] -= differences[moved] @ (line * smooth)
    return adjusted


def _counts(distance: np.ndarray, draws: int) -> list[int]:
    """How many simulations each tolerance takes in. Equal distances go together."""
    counts = [int(np.searchsorted(distance, NEGLIGIBLE * distance[len(distance) // 2]))]
    while counts[-1] < len(distance):
        tolerance = distance[min(int(WIDENING * max(counts[-1], draws)), len(distance) - 1)]
        counts.append(int(np.searchsorted(distance, tolerance, side="right")))
    exact = int(np.searchsorted(distance, 0, side="right"))
    return [exact, *counts[1:]] if draws <= exact < counts[1] else counts[1:]


def _tighten(
    seen: Simulations, proposal: Proposal, prior: Prior, power: float, draws: int, rival: float
) -> Selection:
    """The best tolerance, with prior × likelihood^power as the backdrop."""
    low, high = seen.position.min(axis=0), seen.position.max(axis=0)
    (mode_of, outline), mixture = modes(proposal.posterior), proposal.mixture()
    backdrop, best = with_tails(outline, power, proposal.tails), None
    for count in _counts(seen.distance, draws):
        price = PRICE * (seen.distance[count - 1] / (seen.distance[len(seen.distance) // 2] + 1e-100)) ** 2
        if best and (best.distinct >= DISTINCT or -price < max(best.merit, rival)):
            break
        near = seen.position[: max(count, FEWEST_FITTED)]
        log_weights = backdrop.log_density(near) - mixture.log_density(near)
        labels = mode_of[proposal.posterior.memberships(near)[0].argmax(axis=0)]
        adjusted = _adjust(seen, labels, log_weights, count)
        # No simulation vouches for a point beyond all of them, so reflect it.
        adjusted = np.clip(2 * np.clip(adjusted, low, high) - adjusted, low, high)
        log_weights = log_weights[:count] + prior.log_density(adjusted) - backdrop.log_density(adjusted)
        distinct = np.minimum(special.softmax(log_weights), 1 / draws).sum()
        selection = Selection(adjusted, log_weights, distinct, np.log(distinct) - price)
        best = selection if not best or selection.merit > best.merit else best
    assert best is not None
    return best


def select(seen: Simulations, proposal: Proposal, prior: Prior, draws: int) -> Selection:
    """A regression under the prior is exact more often; in many dimensions its weights are too uneven."""
    narrow = _tighten(seen, proposal, prior, POWER, draws, -np.inf)
    wide = _tighten(seen, proposal, prior, 0, draws, narrow.merit - HANDICAP)
    return wide if wide.merit > narrow.merit - HANDICAP else narrow


def drift(selection: Selection) -> float:
    """The log of how much wider the farther half is spread than the nearer, beyond three standard errors."""
    spreads, variance = [], 0.0
    for position, log_weights in zip(*(np.array_split(x, 2) for x in selection[:2]), strict=True):
        weights = special.softmax(log_weights)
        deviations = np.abs(position - weights @ position)
        spreads.append(weights @ deviations + 1e-100)
        variance = variance + weights**2 @ (deviations / spreads[-1] - 1) ** 2 + 3 * weights.max() ** 2
    return float(np.max(np.log(spreads[1] / spreads[0]) - 3 * np.sqrt(variance), initial=0))
