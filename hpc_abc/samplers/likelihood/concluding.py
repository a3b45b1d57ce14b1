"""The last fit: draws, their checks and the evidence."""

from typing import NamedTuple

import numpy as np
from scipy import spatial, special

from hpc_abc.problem.priors import Prior
from hpc_abc.problem.sample import Bank
from hpc_abc.samplers.emulation.tempering import Tempered
from hpc_abc.samplers.failures import succeeded
from hpc_abc.samplers.interface import Target
from hpc_abc.samplers.likelihood import calibration, contrast, drawing
from hpc_abc.samplers.likelihood.calibration import Errors
from hpc_abc.samplers.likelihood.learning import Likelihood, learn
from hpc_abc.samplers.likelihood.region import Region

FEWEST_DRAWN, DRAWN_PER_PARAMETER = 2_000, 40  # of which the draws are chosen
SUPPORT = 10  # simulations for each parameter, and two more, must lie where the posterior does
CONVINCING = 1_000  # simulations
AT_EDGE = 0.03  # of the draws may lie near the region's edge
SURE = 0.99  # a chance of success that needs no simulation to vouch for it
BEHIND = 0.03  # nats on held-out simulations: a density that tells θ worse than its summaries do is unsound
TRIED = 20_000  # prior draws, to measure what a constraint allows


class Conclusion(NamedTuple):
    likelihood: Likelihood
    tempered: Tempered
    seen: Errors  # on held-out simulations
    expected: Errors  # from the members' disagreement
    is_supported: bool  # by enough simulations

    @property
    def stop(self) -> str:
        if not self.is_supported or self.expected.are_large:
            return "unfinished"
        return "miscalibrated" if self.seen.are_large else "converged"


def _is_supported(likelihood: Likelihood, within: Region, simulated: np.ndarray, draws: np.ndarray) -> bool:
    """Not if the rounds were still closing in on the posterior, or moving towards it."""
    dimensions = draws.shape[1]
    typical = np.median(likelihood(draws[: drawing.CHUNK])) - 3 - 1.5 * dimensions
    support = np.mean(likelihood(simulated[-4 * drawing.CHUNK :]) > typical) * len(simulated)
    at_edge = np.mean(within.height(draws) < within.least + 0.5)
    return bool(support >= SUPPORT * (dimensions + 2) and at_edge < AT_EDGE)


def conclude(bank: Bank, target: Target, within: Region, draws: int, rng: np.random.Generator) -> Conclusion:
    near = within.of(bank)
    likelihood = learn(near, target, True, rng)
    count = max(draws, FEWEST_DRAWN, DRAWN_PER_PARAMETER * near.position.shape[1])
    tempered = drawing.draw(likelihood, target.prior, within, near.position, count, True, rng)
    position, simulated = tempered.population.position, near.position[succeeded(near.outputs)]
    is_supported = tempered.beta == 1 and tempered.is_mixed and len(simulated) > 0
    is_supported = is_supported and _is_supported(likelihood, within, simulated, position)
    if not likelihood.fit:  # the prior is the answer only if many simulations could show no effect of θ
        return Conclusion(
            likelihood, tempered, Errors(), Errors(), is_supported and len(simulated) > CONVINCING
        )
    seen = calibration.by_held_out(likelihood.fit, simulated, position)
    expected = calibration.by_disagreement(likelihood.fit, likelihood.inputs(position), position)
    return Conclusion(likelihood, tempered, seen, expected, is_supported)


def vouched(likelihood: Likelihood, position: np.ndarray, bank: Bank) -> tuple[np.ndarray, np.ndarray | None]:
    """The draws, and for each the nearest θ whose simulation succeeded, if any failed.

    No fit can place a sharp border of the failures exactly, so draws near one give way to those θ.
    """
    valid = succeeded(bank.outputs)
    if valid.all() or not valid.any():
        return position, None
    spread, safe = position.std(axis=0) + 1e-300, bank.position[valid]
    nearest = safe[spatial.KDTree(safe / spread).query(position / spread, eps=0.2)[1]]
    is_risky = likelihood.log_success(position) < np.log(SURE)
    return np.where(is_risky[:, None] & (is_risky.mean() < 0.5), nearest, position), nearest


def log_evidence(found: Conclusion, prior: Prior, rng: np.random.Generator) -> tuple[float, float]:
    """With its standard error, from the tempering and from the members' disagreement."""
    (likelihood, tempered), position = found[:2], found.tempered.population.position
    whole = likelihood.whole
    if whole is None or likelihood.fit is None or found.stop != "converged":
        return np.nan, np.nan
    if contrast.score(whole.groups) < contrast.score(likelihood.fit.groups) - BEHIND:
        return np.nan, np.nan
    x, allowed = (
        likelihood.inputs(position),
        prior.allows(rng.standard_normal((TRIED, position.shape[1]))).mean(),
    )
    # The draws may come from summaries, so they are weighted to the density of all the data.
    log_weights = whole.of_members(x) - likelihood.fit.of_members(x).mean(axis=0)
    *shifts, shift = special.logsumexp([*log_weights, log_weights.mean(axis=0)], axis=1) - np.log(len(x))
    variance = calibration.JACKKNIFE**2 * np.var(shifts, ddof=1) + 2 * tempered.stage / len(position)
    value = tempered.log_evidence + shift + whole.lesson.prepared.log_jacobian - np.log(allowed)
    return float(value), float(np.sqrt(variance + (1 - allowed) / (allowed * TRIED)))
