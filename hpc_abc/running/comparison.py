"""From simulations to the numbers that a sampler compares with one case."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from hpc_abc import summaries
from hpc_abc.errors import InputError, SimulationError
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.interface import Target
from hpc_abc.samplers.likelihood.repeats import invariants
from hpc_abc.wording import listed

WIDEST = 1_000  # outputs that a distance is learned from; more are summed with their neighbours
FEW_VALUES = 12


def check_components(counts: Iterable[int]) -> None:
    """Of the numbers that a distance returned, call by call."""
    if len(distinct := sorted(set(counts))) > 1 or distinct == [0]:
        raise SimulationError(
            "The distance must return as many numbers for every simulation, and at least one, but it "
            f"returned {listed(map(str, distinct))}. For a failure, return that many NaN."
        )


class Comparison:
    def __init__(self, model: Model, case: Case, learned: summaries.Learned | None) -> None:
        self.model, self.case, self.learned = model, case, learned
        self.distance_fn: Callable[[np.ndarray], np.ndarray] | None = model.distance(case, learned)
        self.measured = case.measured.ravel()
        is_plain = not (model.has_noise or self.distance_fn or learned)
        # A few repeats are learned whole, which loses nothing.
        self.has_repeats = is_plain and model.has_repeats and self.measured.sum() > FEW_VALUES
        self.is_pooled = is_plain and not self.has_repeats and self.measured.sum() > WIDEST
        # Whether the numbers are the measured values themselves.
        self.is_plain = is_plain and not (self.is_pooled or self.has_repeats)

    def __call__(self, results: np.ndarray) -> np.ndarray:
        """(n, numbers) from results (n, *observed.shape). A failure stays a row that is not finite."""
        if self.distance_fn:
            succeeded = self.case.succeeded(results)
            distances = np.full((len(results), self._components), np.nan)
            if succeeded.any():
                found = self.distance_fn(results[succeeded])
                check_components([self._components, found.shape[1]])
                distances[succeeded] = found
            return distances
        if self.learned:
            features = self.model.features(self.case, results, self.learned.places)
            return np.where(
                self.case.succeeded(results)[:, None], summaries.apply(self.learned.summary, features), np.nan
            )
        if self.has_repeats:
            measured = self.case.measured.reshape(len(self.case.observed), -1)
            return invariants(results.reshape(-1, *measured.shape), measured)
        values = results.reshape(len(results), -1)
        values = values if self.measured.all() else values[:, self.measured]
        if not self.is_pooled:
            return values
        with np.errstate(invalid="ignore", over="ignore"):
            return np.add.reduceat(values, np.arange(WIDEST) * values.shape[1] // WIDEST, axis=1)

    @cached_property
    def _components(self) -> int:
        assert self.distance_fn is not None
        (own,) = self.distance_fn(self.case.observed[None])
        if np.isnan(own).any() and not self.measured.all():
            raise InputError(
                "the distance gives NaN for data with missing values. Both of its arguments have those gaps: "
                "use functions such as np.nanmean"
            )
        return len(own)

    def target(self, prior: Prior) -> Target:
        observed = np.zeros(self._components) if self.distance_fn else self(self.case.observed[None])[0]
        if not (self.is_plain or self.model.has_noise) or self.distance_fn or self.learned:
            shapeless = np.ones(len(observed), bool)
            return Target(
                prior, observed, None, shapeless, bool(self.distance_fn), are_features=self.has_repeats
            )
        noise = self.model.noise(self.case) if self.model.has_noise else None
        return Target(prior, observed, noise and noise.at(self.case.measured), self.case.measured)
