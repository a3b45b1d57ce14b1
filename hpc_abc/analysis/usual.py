"""Is a case unusual? Its measurements and estimates, beside what is usual in a study's reference group."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.analysis.coordinates import from_coordinates
from hpc_abc.analysis.design import Design, Question, conditions_key, make_design
from hpc_abc.analysis.groups import LEVEL
from hpc_abc.analysis.measurements import Measurements, Series, resampled
from hpc_abc.analysis.population import ENDS, CohortFit
from hpc_abc.analysis.posteriors import MAX_GROUPS, Posteriors
from hpc_abc.errors import InputError
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Quantity
from hpc_abc.problem.repeats import pooled
from hpc_abc.problem.result import Posterior

FEWEST = 5  # cases that make a range
# Of a posterior beyond one end of a range: enough to mention, and enough to be sure. Its middle would not do,
# as a rough estimate often lies outside a narrow range by its own error.
LIKELY, CLEAR = 0.9, 1 - LEVEL / 2


class Spread(NamedTuple):
    """Of a new member of a normal population, from a sample: mean + scale · t, with t Student's."""

    mean: np.ndarray
    scale: np.ndarray
    freedom: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> "Spread":
        """Over the first axis. NaN where fewer than FEWEST values are known."""
        count = np.isfinite(sample).sum(axis=0)
        n = np.where(count >= FEWEST, count, np.nan)
        mean = np.nansum(sample, axis=0) / n
        variance = np.nansum((sample - mean) ** 2, axis=0) / (n - 1)
        return cls(mean, np.sqrt(variance * (1 + 1 / n)), n - 1)

    @classmethod
    def regressed(cls, sample: np.ndarray, covariates: np.ndarray, added_variance: np.ndarray) -> "Spread":
        """By least squares, for a new member whose covariates are 0. NaN if the sample cannot tell."""
        x = np.column_stack([np.ones(len(sample)), covariates])
        freedom = len(x) - x.shape[1]
        if freedom < FEWEST - 1 or np.linalg.matrix_rank(x) < x.shape[1]:
            return cls(*np.full((3, sample.shape[1]), np.nan))
        solver = np.linalg.pinv(x)
        variance = ((sample - x @ (solver @ sample)) ** 2).sum(axis=0) / freedom
        leverage = solver[0] @ solver[0]  # 1 ÷ n at the sample's mean covariates
        return cls(solver[0] @ sample, np.sqrt(variance * (1 + leverage) + added_variance), np.array(freedom))

    def ends(self, level: float = LEVEL) -> np.ndarray:
        """(low high, ...): a new member lies outside with this chance."""
        reach = self.scale * special.stdtrit(self.freedom, 1 - level / 2)
        return np.array([self.mean - reach, self.mean + reach])


class Outlier(NamedTuple):
    """A measured value outside the band."""

    output: str
    place: float
    side: str  # "above" or "below"
    is_far: bool  # beyond what chance gives among all of the case's values


class Measured(NamedTuple):
    """A case's measurements, beside those of its peers."""

    peers: int
    band: np.ndarray  # (low high, the study's nominal places, its outputs) for 95% of new peers, or NaN
    outliers: list[Outlier]
    judged: int  # values


class Standing(NamedTuple):
    """A case's estimate of one quantity, beside the range of 95% of the reference group, which may be NaN."""

    quantity: Quantity
    ends: np.ndarray  # the median, and the low and high end of its 95% interval
    usual: np.ndarray  # the low and high end of the range
    below: float  # the share of the posterior
    above: float

    @classmethod
    def of(cls, quantity: Quantity, draws: np.ndarray, ends: np.ndarray, usual: np.ndarray) -> "Standing":
        return cls(quantity, ends, usual, float(np.mean(draws < usual[0])), float(np.mean(draws > usual[1])))

    @property
    def has_range(self) -> bool:
        return bool(np.isfinite(self.usual).all())

    @property
    def side(self) -> str:
        """Where it likely lies, if that is outside."""
        if self.above >= LIKELY:
            return "above"
        return "below" if self.below >= LIKELY else ""

    @property
    def is_rough(self) -> bool:
        """Whether its median is outside, though that says little."""
        return 0.5 < max(self.below, self.above) < LIKELY

    @property
    def is_clear(self) -> bool:
        """Whether its whole 95% interval is outside."""
        return max(self.below, self.above) >= CLEAR


class Usual:
    """A study's reference group or, if it compares no groups, all of its cases. No case is its own peer."""

    def __init__(self, study: Posteriors, fit: CohortFit | None) -> None:
        assert study.result is not None
        self._study, self._model = study, study.result.model
        self._fit = fit if fit and not fit.fault else None
        self.data = Measurements.of(study.result)
        self.group = study.reference().name if 1 < len(study.group_names) <= MAX_GROUPS else ""
        self._cases = cases = study.result.cohort.cases
        try:
            self._design, self._fault = fit.design if fit else make_design(self._model, cases, Question()), ""
        except InputError as error:
            self._design, self._fault = Design(self._model, cases), str(error)
        categories = tuple(one for one in self._design.adjusted if not one.is_quantity)
        self._categories = replace(self._design, covariates=categories)
        quantities = tuple(one for one in self._design.adjusted if one.is_quantity)
        self._quantities = replace(self._design, covariates=quantities)
        self._members = [i for i, case in enumerate(cases) if case.group == self.group or not self.group]
        self._names = np.array([cases[i].name for i in self._members])
        self._settings = np.array([self._setting(cases[i]) for i in self._members])
        self._conditions = np.array([conditions_key(self._model, cases[i]) for i in self._members])

    def obstacle(self, case: Case) -> str:
        """Why the study says nothing of such a case, or nothing."""
        return self._fault or self._design.lacks(case)

    def _setting(self, case: Case) -> str:
        """Its categories among the covariates that the study allows for, such as an instrument's setting."""
        return "unknown" if self.obstacle(case) else str(self._categories.columns([case])[0].tolist())

    def _peers(self, case: Case) -> np.ndarray:
        """Marks members."""
        if self.obstacle(case):
            return np.zeros(len(self._members), bool)
        return (self._settings == self._setting(case)) & (self._names != case.name)

    def measured(self, case: Case, series: Series) -> Measured | None:
        """None without enough peers who were measured alike, and under the same conditions."""
        data, alike = self.data, self._peers(case) & (self._conditions == conditions_key(self._model, case))
        shapes = {(len(x.outputs), self._model.axis or len(x.places)) for x in (series, *data.series)}
        if alike.sum() < FEWEST or len(shapes) > 1 or self._model.any_order:
            return None
        sample = series.transformed(data.interpolated[np.compress(alike, self._members)])
        spread = Spread.of(sample)
        places, values = pooled(series.places, series.transformed(series.values))
        own = Spread(*(resampled(data.places, part, places) for part in spread))
        # A few peers can agree more closely than the noise allows, or exactly, as at a floor.
        own = own._replace(scale=np.maximum(own.scale, pooled(series.places, series.scales)[1]))
        judged = np.isfinite(values + own.scale)  # so nothing is, without a noise model
        if self._quantities.covariates:
            judged[:] = False  # the peers differ in a quantity that matters
        (low, high), (lowest, highest) = own.ends(), own.ends(LEVEL / max(judged.sum(), 1))
        is_far = (values < lowest) | (values > highest)
        outliers = []
        for i, j in np.argwhere(judged & ((values < low) | (values > high))):
            side = "above" if values[i, j] > high[i, j] else "below"
            outliers.append(Outlier(series.outputs[j], places[i], side, is_far[i, j]))
        least = np.nan_to_num(np.fmin.reduce(series.scales[series.start :], axis=0))
        band = spread._replace(scale=np.maximum(spread.scale, least)).ends()
        if series.log_floor is not None:
            band = np.exp(band)
        return Measured(int(alike.sum()), band, outliers, int(judged.sum()))

    def _ranges(self, case: Case) -> dict[str, np.ndarray]:
        """From the cohort model, or else from the peers."""
        if self.obstacle(case):
            return {}
        if not (fit := self._fit):
            return self._peer_ranges(case)
        group, columns = self.group or self._design.groups[0], self._design.columns([case])[0]
        ranges = dict(zip(fit.names, fit.usual_range(group, columns).T, strict=True))
        if fit.traded:
            ranges |= {name: ends for name, ends in self._peer_ranges(case).items() if name in fit.traded}
        return ranges

    @cached_property
    def _member_quantities(self) -> dict[int, np.ndarray]:
        """Of those who can be peers, by their place in the study. Every sheet needs them."""
        known = [i for i in self._members if not self.obstacle(self._cases[i])]
        return dict(zip(known, self._quantities.columns([self._cases[i] for i in known]), strict=True))

    def _peer_ranges(self, case: Case) -> dict[str, np.ndarray]:
        """From their posteriors: the spread between them at the case's quantities, and that within each."""
        study, peers = self._study, np.compress(self._peers(case), self._members)
        if len(peers) < FEWEST:
            return {}
        offsets = np.array([self._member_quantities[i] for i in peers]) - self._quantities.columns([case])
        ends = Spread.regressed(study.means[peers], offsets, study.variances[peers].mean(axis=0)).ends()
        ends = np.where(study.vague(peers), np.nan, from_coordinates(ends, study.logarithmic))
        return dict(zip(study.parameters, ends.T, strict=True))

    def standings(self, posterior: Posterior, quantities: list[Quantity]) -> list[Standing]:
        ranges, unknown = self._ranges(posterior.case), np.full(2, np.nan)
        ends = dict(zip(posterior.parameters, np.quantile(posterior.samples, ENDS, axis=0).T, strict=True))
        return [
            Standing.of(one, posterior[one.name], ends[one.name], ranges.get(one.name, unknown))
            for one in quantities
        ]
