"""Does the model fit the data? `check_fit` answers for any model and any method."""

import math
from typing import Literal

import numpy as np
from scipy import special

from hpc_abc.analysis.groups import LEVEL
from hpc_abc.analysis.outlying import extremeness, outlyingness
from hpc_abc.problem.batch import generator
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import student_log_density
from hpc_abc.problem.result import Fit

MISFIT_LEVEL = 0.02
WILD_LEVEL = 0.01  # for all of a donor's values together
LEANS = 0.5  # noise scales, in the median donor
STANDS_OUT = 3.0  # times the next largest error
FEWEST = 10  # simulations that a check needs
REPLICATES = 2_000  # with known errors few draws are reused, so that a small p-value can still be seen
AMPLE = 400  # replicates for ranks, among which several symptoms leave room for a small p-value
MOST_COMPARED = (1_000, 2_000)  # replicates and values; more values are averaged with their neighbours
CONSTANT, SAME = 1e-13, 1e-6  # relative differences from rounding: in simulations, and in data

MISFIT = (
    "the model does not fit the data: no simulation came close to them, or next to none. The model or the "
    "prior may be wrong, or the data may have more noise than it allows. The draws show the best fit, not "
    "the uncertainty."
)
UNCHECKED = "there were too few fresh simulations to check the model against the data."


def check_fit(
    observed: np.ndarray,
    simulated: np.ndarray,
    noise: Noise | None = None,
    rng: np.random.Generator | None = None,
    *,
    test: Literal["rank", "matched", "whitened"] = "rank",
    any_order: bool = False,
) -> Fit:
    """Could the data, with NaN for gaps, be one of the posterior's fresh simulations (draws, *data's shape)?

    Args:
        noise: The measurement errors that the simulations lack, to be drawn from `rng`. Their scale
            broadcasts against `simulated`, so it may differ from draw to draw.
        test: "rank" assumes nothing. The others are sharper, but need a noise model that outweighs the
            simulator's own scatter. "matched" is for draws that were fitted under that noise, so that data
            less simulation is the error itself. "whitened" is for other draws, and a few values.
        any_order: The fit may have ignored the order of the values, so that sorted data are no misfit.
    """
    measured = np.flatnonzero(~np.isnan(observed))
    succeeded = np.isfinite(simulated.reshape(len(simulated), observed.size)[:, measured]).all(axis=1)
    if succeeded.sum() < (FEWEST if test == "rank" else 1):
        return Fit(np.nan, False, None)

    def usable(draws: np.ndarray) -> np.ndarray:
        return draws.reshape(len(draws), -1)[np.ix_(succeeded, measured)]

    rng = rng or generator("check")
    if test == "rank":
        replicates = [simulated]
        if noise:
            # Where errors outweigh the simulations' own scatter, new errors make as good as a new replicate.
            is_steady = usable(noise.transform(simulated)).std(axis=0).max() < 1
            copies = max(1, AMPLE // len(simulated)) if is_steady else 1
            observed, replicates = _with_errors(observed, simulated, noise, copies, rng)
        fit = _compare(observed.ravel()[measured], np.vstack(list(map(usable, replicates))), any_order)
    else:
        assert noise is not None
        errors = usable(noise.transform(observed) - noise.transform(simulated))
        errors = np.tile(errors, (math.ceil(REPLICATES / len(errors)), 1))
        replicated = noise.errors(errors.shape, rng)
        if test == "whitened":
            errors, replicated = _decorrelate(replicated - errors)
        fit = assess_fit(errors, replicated, noise.dof)
    return fit if fit.wild is None else fit._replace(wild=int(measured[fit.wild]))


def _with_errors(
    observed: np.ndarray, simulated: np.ndarray, noise: Noise, copies: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The data, and so many sets of measured replicates. All values up to a floor count as the floor."""
    replicates = [noise.measure(simulated, rng) for _ in range(copies)]
    if not (floor := noise.log_floor):
        return observed, replicates
    agree = noise.is_floored(simulated) & noise.is_floored(observed)  # so there is no error to rank
    return np.maximum(observed, floor), [np.where(agree, floor, np.maximum(x, floor)) for x in replicates]


def fit_warnings(fit: Fit) -> tuple[str, ...]:
    if fit.doubtful:
        return (MISFIT,)
    return (UNCHECKED,) if np.isnan(fit.p) else ()


def _compare(observed: np.ndarray, replicates: np.ndarray, any_order: bool) -> Fit:
    """A value is named if it lies beyond all its replicates, and the others fit."""
    pool = np.clip(np.vstack([observed, replicates[: MOST_COMPARED[0]]]), -1e300, 1e300)
    if any_order and ((np.diff(observed) >= 0).all() or (np.diff(observed) <= 0).all()):
        return _rank(np.sort(pool, axis=1))
    fit = _rank(pool)
    if fit.misfit and 2 < len(observed) <= MOST_COMPARED[1]:
        extreme = extremeness(pool)[0]
        worst = int(extreme.argmax())
        if extreme[worst] > np.log(len(pool)) and not _rank(np.delete(pool, worst, axis=1)).misfit:
            return Fit(fit.p, False, worst)
    return fit


def _rank(pool: np.ndarray) -> Fit:
    """Judges the first row by the others."""
    constant = np.isclose(pool[1:], pool[1], rtol=CONSTANT, atol=0).all(axis=0)
    pool = pool[:, ~(constant & np.isclose(pool[0], pool[1], rtol=SAME, atol=0))]
    if not pool.size:
        return Fit(1.0, False, None)
    if (values := pool.shape[1]) > MOST_COMPARED[1]:
        pool = np.add.reduceat(pool, np.arange(MOST_COMPARED[1]) * values // MOST_COMPARED[1], axis=1)
    scores = outlyingness(pool)
    p = float(np.mean(scores >= scores[0]))
    # Few replicates allow no small p-value, but the data can still be far beyond all of them.
    far_beyond = scores[0] == scores.max() and scores[0] > -np.log(MISFIT_LEVEL)
    return Fit(p, bool(p < MISFIT_LEVEL or far_beyond), None)


def _p_of_largest(sizes: np.ndarray, freedom: float) -> float:
    """At most so often does noise give as large an error, in noise scales, among so many."""
    return float(2 * special.stdtr(freedom, -sizes.max()) * len(sizes))


def _stands_out(sizes: np.ndarray) -> bool:
    return bool(sizes.max() > STANDS_OUT * np.delete(sizes, sizes.argmax()).max(initial=0))


def may_be_mistyped(sizes: np.ndarray, freedom: float) -> bool:
    """For a case that is in doubt already, less evidence will do if its largest error stands alone."""
    return _p_of_largest(sizes, freedom) < (LEVEL if _stands_out(sizes) else WILD_LEVEL)


def assess_fit(errors: np.ndarray, replicated: np.ndarray, freedom: float) -> Fit:
    """Compares errors (draws, values), data less model in noise scales, with those of replicated data.

    Under heavy-tailed noise a sum of squares is ruled by its largest term, so it mistakes a rare error for a
    wrong model and misses many moderate errors. The energy, which grows only with the logarithm of each
    error, judges the whole. The largest error is judged apart.

    `freedom` is that of the Student-t noise. A value is named only if it is to blame alone: where the
    others fail as well, the model is the likelier culprit.
    """
    excess = student_log_density(replicated, freedom) - student_log_density(errors, freedom)
    p = _p_value(excess)
    sizes = np.abs(np.median(errors, axis=0))
    worst = int(sizes.argmax())
    if _p_of_largest(sizes, freedom) >= WILD_LEVEL:
        return Fit(p, p < MISFIT_LEVEL, None)
    others_fit = _p_value(np.delete(excess, worst, axis=1)) >= MISFIT_LEVEL
    if others_fit or _stands_out(sizes):
        return Fit(p, not others_fit, worst)
    return Fit(p, True, None)


def _decorrelate(differences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The errors of the data and of replicates about the replicates' centre, from replicates less data.

    The symmetric whitening keeps each error as close as it can to its own value.
    """
    centre = differences.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(differences, rowvar=False)))
    whitening = axes / np.sqrt(np.maximum(variances, 1e-12 * variances[-1])) @ axes.T
    return np.broadcast_to(-centre @ whitening, differences.shape), (differences - centre) @ whitening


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
    p = float(2 * special.betainc(middle, middle, special.stdtr(freedom, -lean)))
    return p, p * tests < LEVEL and lean > LEANS
