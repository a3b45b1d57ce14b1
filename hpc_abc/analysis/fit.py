"""Does the model fit a donor? That is two questions, as one statistic cannot answer both.

Under heavy-tailed noise a sum of squares is ruled by its largest term, so it mistakes a rare error for a
wrong model and misses many moderate errors. The energy, which grows only with the logarithm of each error,
judges the whole. The largest error is judged apart.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from hpc_abc.analysis.groups import LEVEL
from hpc_abc.problem.priors import student_log_density

MISFIT_LEVEL = 0.02
WILD_LEVEL = 0.01  # for all of a donor's values together
LEANS = 0.5  # noise scales, in the median donor
STANDS_OUT = 3.0  # times the next largest error


class Fit(NamedTuple):
    p: float  # posterior predictive p-value of the energy
    misfit: bool
    wild: int | None  # the one value that looks mistyped


def assess_fit(errors: np.ndarray, replicated: np.ndarray, freedom: float) -> Fit:
    """Compares errors (draws, values), data less model in noise scales, with those of replicated data.

    `freedom` is that of the Student-t noise. A value is named only if it is to blame alone: where the
    others fail as well, the model is the likelier culprit.
    """
    excess = student_log_density(replicated, freedom) - student_log_density(errors, freedom)
    p = _p_value(excess)
    sizes = np.abs(np.median(errors, axis=0))
    worst = int(sizes.argmax())
    if 2 * stats.t.sf(sizes[worst], freedom) * len(sizes) >= WILD_LEVEL:
        return Fit(p, p < MISFIT_LEVEL, None)
    others_fit = _p_value(np.delete(excess, worst, axis=1)) >= MISFIT_LEVEL
    if others_fit or sizes[worst] > STANDS_OUT * np.delete(sizes, worst).max():
        return Fit(p, not others_fit, worst)
    return Fit(p, True, None)


def decorrelate(observed: np.ndarray, replicates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Errors for `assess_fit` when the data (values,) can only be compared with replicates (draws, values).

    The symmetric whitening keeps each error as close as it can to its own value.
    """
    centre = replicates.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(replicates, rowvar=False)))
    whitening = axes / np.sqrt(np.maximum(variances, 1e-12 * variances[-1])) @ axes.T
    return np.broadcast_to((observed - centre) @ whitening, replicates.shape), (
        replicates - centre
    ) @ whitening


def _p_value(excess: np.ndarray) -> float:
    """The share of draws whose replicate has at least the data's energy, counting the data themselves."""
    return float(1 + (excess.sum(axis=1) <= 0).sum()) / (1 + len(excess))


def shared_error(errors: np.ndarray, freedom: float, tests: int) -> tuple[float, bool]:
    """How often noise alone gives a median as large as that of errors (donors,), and whether it is too large.

    A wrong model can pass donor by donor, yet miss them all on the same side. The yardstick is the noise,
    not the errors' own spread: fitting shrinks that, and the prior pulls similar donors the same way. That
    pull does not fade in a large cohort, so the lean must also be large enough to matter.
    """
    lean, middle = abs(np.median(errors)), (len(errors) + 1) / 2
    p = float(2 * stats.beta.cdf(stats.t.sf(lean, freedom), middle, middle))
    return p, p * tests < LEVEL and lean > LEANS
