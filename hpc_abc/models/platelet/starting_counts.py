"""A donor's true starting counts, given that those measured have errors too, and may be mistyped."""

from typing import NamedTuple

import numpy as np

from hpc_abc.models import platelet
from hpc_abc.models.platelet.settings import Settings
from hpc_abc.problem.case import Case
from hpc_abc.problem.priors import Flat, LogStudent, Marginal
from hpc_abc.problem.result import Fit

# The centre and log scale of a starting count that was not measured, and the limits of any.
UNMEASURED = {"nap0": (170_000.0, 0.3), "ap0": (4_800.0, 0.7)}
COUNT_LIMITS = {"nap0": (1.0, platelet.MAX_NAP), "ap0": (1.0, platelet.MAX_AP)}
AGREEING = (0.55, 1.3)  # the largest later NAP count, over a starting count that the sampler can trust

# The data barely pin down the true AP count, so no residual would show a slip in it. Only its size does.
IMPLAUSIBLE = 5.0  # times the typical starting count, either way
IN_PROPORTION = 2.5  # times the typical AP count for each NAP, either way
BORNE_OUT = (0.25, 1.3)  # the median later NAP count, over a starting count that it confirms

NAP, AP = map(platelet.OUTPUTS.index, ("nap", "ap"))


def count_priors(settings: Settings, case: Case) -> dict[str, LogStudent]:
    """The true starting counts, given those measured (NaN if they were not)."""
    priors = {}
    for name, limits in COUNT_LIMITS.items():
        measured = case.conditions[name]
        centre, scale = UNMEASURED[name] if np.isnan(measured) else (measured, getattr(settings.noise, name))
        priors[name] = LogStudent(centre, scale, settings.noise.dof, *limits)
    return priors


def starting_counts(case: Case) -> np.ndarray:
    """As measured, or else typical."""
    measured = np.array([case.conditions[name] for name in UNMEASURED])
    return np.where(np.isnan(measured), [centre for centre, _ in UNMEASURED.values()], measured)


def after_start(values: np.ndarray, counts: np.ndarray, on_the_plate: float = 0.0) -> np.ndarray:
    """Values (n, times, outputs) with a row for time 0 before them."""
    start = np.full((len(values), 1, values.shape[-1]), on_the_plate)
    start[:, 0, [NAP, AP]] = counts
    return np.concatenate([start, values], axis=1)


def _later_naps(case: Case) -> np.ndarray:
    return case.observed[case.measured[:, NAP], NAP]


class Contradicted(NamedTuple):
    """Where to look for a starting NAP count that the later counts contradict.

    Its posterior may then lie further out in its prior's tail than any particle goes. So the particles start
    flat over this range, and the measurement joins the energy instead. The target is the same.
    """

    low: float
    high: float

    @classmethod
    def of(cls, settings: Settings, case: Case) -> "Contradicted | None":
        later, nap0 = np.fmax.reduce(_later_naps(case), initial=np.nan), case.conditions["nap0"]
        if not (settings.has_noise and settings.starting_counts == "uncertain") or np.isnan(later / nap0):
            return None
        if AGREEING[0] <= later / nap0 <= AGREEING[1]:
            return None
        spread = np.exp(12 * max(settings.noise.nap0, settings.noise.nap))  # the tails beyond hold nothing
        ends = min(later, nap0) / spread, 2 * max(later, nap0) * spread
        return cls(*np.clip(ends, *COUNT_LIMITS["nap0"]).tolist())

    @property
    def prior(self) -> Marginal:
        return Flat(self.low, self.high, logarithmic=True)

    @property
    def log_width(self) -> float:
        """What that flat start takes off the log evidence."""
        return float(np.log(np.log(self.high / self.low)))


def _within(ratio: float, factor: float) -> bool:
    return 1 / factor < ratio < factor


def reviewed(fit: Fit, case: Case) -> Fit:
    """With the starting counts judged by their sizes too: each is typical, or the others bear it out."""
    nap0, ap0 = case.conditions["nap0"], case.conditions["ap0"]
    later = np.median(naps) if len(naps := _later_naps(case)) else np.nan
    borne_out = BORNE_OUT[0] * nap0 <= later <= BORNE_OUT[1] * nap0
    confirmed, ap = (nap0 if borne_out else later) / platelet.TYPICAL_NAP, ap0 / platelet.TYPICAL_AP
    if np.isnan(fit.p):
        return fit
    if not (np.isnan(nap0) or _within(nap0 / platelet.TYPICAL_NAP, IMPLAUSIBLE) or borne_out):
        return fit._replace(wild=NAP)
    if not (
        np.isnan(ap) or _within(ap, IMPLAUSIBLE) or (confirmed > 0 and _within(ap / confirmed, IN_PROPORTION))
    ):
        return fit._replace(wild=AP)
    if fit.wild == AP or (fit.wild == NAP and borne_out):
        return Fit(fit.p, True, None)  # the count is sound, and the fit had to bend it to reach the rest
    return fit
