"""The chance that `test` finds an effect with so many cases in each of two groups."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, stats

from hpc_abc.analysis.groups import LEVEL
from hpc_abc.analysis.population import GRID, SILENT, CohortFit
from hpc_abc.errors import InputError
from hpc_abc.samplers.cohort.hierarchy import EFFECT_SD, Layout, prior_precision
from hpc_abc.samplers.cohort.likelihood import Likelihoods, fisher_information
from hpc_abc.wording import unknown

DRAWS = 100  # of the study's population
MOST_CASES = 24  # whose designs stand for all
SIZES = np.unique(np.geomspace(3, 2_000, 80).round().astype(int))  # that a search tries


class Trial(NamedTuple):
    """A study of two groups, linearised at their means, for each draw of the baseline's population."""

    means: np.ndarray  # (draws, 2 · q) in normal coordinates
    information: np.ndarray  # (draws, 2 · q, 2 · q) on those, from one case of each group
    quantity: int  # that differs

    def power(self, size: int) -> tuple[float, float]:
        """Of a finding, and of a 95% interval to one side of no effect.

        With prior precision P and information A, the posterior mean is normal about (P + A)⁻¹ A β.
        """
        q, data = self.means.shape[1] // 2, size * self.information
        prior = np.kron(prior_precision(Layout(np.eye(2), np.zeros((2, 0)))), np.eye(q))
        contrasts = np.hstack([-np.eye(q), np.eye(q)])
        weights = contrasts @ np.linalg.inv(prior + data)
        sd, own = np.sqrt((weights * contrasts).sum(axis=-1)), weights[:, [self.quantity]]
        centre, scatter = (own @ data @ self.means[..., None]).ravel(), np.sqrt(own @ data @ own.mT).ravel()
        centre *= np.sign(self.means @ contrasts[self.quantity])
        # A lone effect must pass Bonferroni's threshold, among the quantities that the data inform.
        tested = np.maximum((sd <= SILENT * EFFECT_SD).sum(axis=1), 1)

        def chance(level: np.ndarray | float) -> float:
            threshold = stats.t.isf(level / 2, 2 * size - 2) * sd[:, self.quantity]
            return float(stats.norm.sf(threshold, centre, scatter).mean())

        return chance(LEVEL / tested), chance(LEVEL)

    def size_for(self, power: float) -> int | None:
        return next((int(size) for size in SIZES if self.power(size)[0] >= power), None)


def _shifted(fit: CohortFit, mean: np.ndarray, quantity: int, effect: float) -> np.ndarray:
    name, curve, is_ratio = fit.names[quantity], fit.fitted.curves[quantity], fit.logarithmic[quantity]
    is_effect = (effect > 0 and effect != 1) if is_ratio else effect != 0
    if not (np.isfinite(effect) and is_effect):
        kind = "a ratio above 0, other than 1" if is_ratio else "a difference other than 0"
        raise InputError(f"the effect on {name} should be {kind}, not {effect:g}")
    target = fit.coordinates(mean)[:, quantity] + (np.log(effect) if is_ratio else effect)
    shifted = mean.copy()
    shifted[:, quantity] = np.interp(target, curve, GRID)
    if np.median(np.abs(shifted[:, quantity])) > 4:
        raise InputError(f"an effect of {effect:g} would take {name} beyond its prior")
    return shifted


def make_trial(fit: CohortFit, cases: Likelihoods, baseline: str, name: str, effect: float) -> Trial:
    """The people and the noise are those of a study's group. `cases` say what is measured."""
    if name not in fit.names:
        raise InputError(unknown("parameter", name, fit.names))
    rows = np.linspace(0, len(fit.fitted.sampled.draws.log_noise) - 1, DRAWS).astype(int)
    mean, sd = (x[rows] for x in fit.distribution(baseline))
    means = mean, _shifted(fit, mean, fit.names.index(name), effect)
    cases = cases.of(np.unique(np.linspace(0, len(cases.reach) - 1, MOST_CASES).astype(int)))

    def on_the_mean(z: np.ndarray) -> np.ndarray:
        """(F⁻¹ + Σ)⁻¹: a case's own error, and the spread between cases."""
        own = fisher_information(cases, z, fit.fitted.sampled.draws.log_noise[rows])
        return np.linalg.solve(np.eye(z.shape[1]) + own * sd[:, None] ** 2, own).mean(axis=0)

    blocks = [linalg.block_diag(*pair) for pair in zip(*map(on_the_mean, means), strict=True)]
    return Trial(np.hstack(means), np.array(blocks), fit.names.index(name))
