"""How likely a case's measurements are under each group's population, at the case's own covariates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.analysis.population import CohortFit, HeldOut
from hpc_abc.problem.case import Case
from hpc_abc.samplers.cohort.likelihood import Laplace, Likelihoods, laplace
from hpc_abc.samplers.resampling import effective_size

DRAWS = 200  # of the populations
TOGETHER = 16  # cases in memory
FEWEST_EFFECTIVE = 10  # draws that weights must leave to the median case, or its own label would linger


class Score(NamedTuple):
    log_density: np.ndarray  # (groups,) of the measurements, up to a constant
    modes: np.ndarray  # (groups, quantities) the case's likeliest z in each
    means: np.ndarray  # likewise, of the populations
    sd: np.ndarray

    def support(self, group: int, rival: int) -> np.ndarray:
        """About how much each quantity adds to the log odds of the group."""
        pair = [group, rival]
        middle, variance = (self.modes - self.means)[pair].mean(axis=0), (self.sd[pair] ** 2).mean(axis=0)
        return middle * (self.means[group] - self.means[rival]) / variance


def _under_each(
    fit: CohortFit, likelihoods: Likelihoods, cases: Sequence[Case]
) -> tuple[Laplace, np.ndarray, np.ndarray]:
    """With the populations' means and sds. The points are the draws of the first group, then of the next."""
    design, log_noise = fit.design, fit.fitted.sampled.draws.log_noise
    rows = np.linspace(0, len(log_noise) - 1, DRAWS).astype(int)
    populations = [[fit.distribution(name, own) for name in design.groups] for own in design.columns(cases)]
    mean, sd = np.moveaxis(np.array(populations, np.float32)[..., rows, :], 2, 0)
    flat = mean.reshape(len(cases), -1, mean.shape[-1]), sd.reshape(len(cases), -1, sd.shape[-1])
    noise = np.tile(log_noise[rows], (len(design.groups), 1)).astype(np.float32)
    # A correction from real simulations belongs to the case's own group, and a new case has none.
    plain = likelihoods._replace(offset=np.zeros_like(likelihoods.offset)).astype(np.float32)
    return laplace(plain, *flat, noise), mean, sd


def leave_one_out(fit: CohortFit) -> HeldOut:
    """Weights of 1 ÷ p(y | its own group's population) take a case out of the draws (Gelfand et al. 1992)."""
    design, count = fit.design, len(fit.design.cases)
    parts = []
    for rows in np.array_split(np.arange(count), range(TOGETHER, count, TOGETHER)):
        found = _under_each(fit, fit.fitted.cases.of(rows), [design.cases[i] for i in rows])[0]
        parts.append(found.log_evidence.reshape(len(rows), -1, DRAWS).astype(float))
    evidence = np.concatenate(parts)
    log_weights = special.log_softmax(-evidence[np.arange(count), design.codes], axis=-1)
    return HeldOut(evidence, log_weights)


def is_fair(held: HeldOut) -> bool:
    return bool(np.median([effective_size(row) for row in held.log_weights]) >= FEWEST_EFFECTIVE)


def score(fit: CohortFit, likelihoods: Likelihoods, case: Case, log_weights: np.ndarray) -> Score:
    """Of one case. `log_weights` (DRAWS,) take out those of the study that it must not learn from."""
    found, mean, sd = _under_each(fit, likelihoods, [case])
    joint = found.log_evidence.reshape(-1, DRAWS) + special.log_softmax(log_weights)
    modes = found.mode.reshape(mean[0].shape)
    return Score(special.logsumexp(joint, axis=1), *(x.mean(axis=1) for x in (modes, mean[0], sd[0])))
