"""Lets a sampler apply a user's distance between simulations too, and not only between each and the data."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.priors import Prior
from hpc_abc.running.comparison import WIDEST, Comparison
from hpc_abc.samplers.interface import Measure, Target
from hpc_abc.summaries import Learned


class Measuring(Comparison):
    """Each simulation's measured values follow its distances."""

    def __call__(self, results: np.ndarray) -> np.ndarray:
        return np.hstack([super().__call__(results), results.reshape(len(results), -1)[:, self.measured]])

    def _with_gaps(self, values: np.ndarray) -> np.ndarray:
        results = np.full((len(values), *self.case.observed.shape), np.nan)
        results[:, self.case.measured] = values
        return results

    def _between(self, values: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The distance was written for the data, so it may well fail with another in their place."""
        distance_fn = self.model.distance(replace(self.case, observed=self._with_gaps(other[None])[0]), None)
        assert distance_fn is not None
        with suppress(SimulationError), np.errstate(all="ignore"):
            if (distances := distance_fn(self._with_gaps(values))).shape[1] == self._components:
                return distances
        return np.full((len(values), self._components), np.nan)

    def target(self, prior: Prior) -> Target:
        measure = Measure(self.case.observed[self.case.measured], self._between, self.case.measured)
        return super().target(prior)._replace(measure=measure)


def comparison_for(model: Model, case: Case, learned: Learned | None, sampler: str) -> Comparison:
    is_measuring = sampler == "own-distance" and case.measured.sum() <= WIDEST
    return (Measuring if is_measuring else Comparison)(model, case, learned)
