"""The posterior at distance 0, which no tolerance reaches with several parameters.

SMC-ABC aims the simulations, and a likelihood is then learned from them all. It is of the values that the
distance compares, if it is `plain`, and else of coordinates among `landmarks`. Failing both, the answer is
SMC-ABC's own.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch, generator
from hpc_abc.problem.sample import Bank
from hpc_abc.samplers.distance import landmarks, plain
from hpc_abc.samplers.failures import succeeded
from hpc_abc.samplers.interface import Outcome, Plan, Target
from hpc_abc.samplers.likelihood.sampler import LearnedLikelihood, joined
from hpc_abc.samplers.smc_abc.moments import narrowed
from hpc_abc.samplers.smc_abc.sampler import SmcAbc
from hpc_abc.samplers.smc_abc.state import State

PROBED = 50  # simulations, at least
NEAREST, NARROWER = 40, 0.75  # simulations, whose middle 80% must span this share of the draws' middle half

UNCORRECTED = (
    "the draws could not be corrected for the tolerance of your distance. That needs it to work with a "
    "simulation as its second argument, and at most 1,000 values. A `summary` in its place does better."
)


class Banked(NamedTuple):
    abc: State
    bank: Bank | None = None  # each row has its distances, and then its values

    @property
    def batch(self) -> Batch | None:
        return self.abc.batch

    @property
    def ahead(self) -> tuple[Batch, ...]:
        return self.abc.ahead

    @property
    def progress(self) -> float:
        return self.abc.progress


@dataclass(frozen=True)
class OwnDistance:
    target: Target
    plan: Plan

    @cached_property
    def abc(self) -> SmcAbc:
        return SmcAbc(self.target, self.plan)

    def _split(self, outputs: np.ndarray) -> list[np.ndarray]:
        return np.split(outputs, [len(self.target.observed)], axis=1)

    def start(self) -> Banked:
        return Banked(self.abc.start())

    def advance(self, state: Banked, outputs: np.ndarray) -> Banked:
        bank = joined(state.bank, Bank(state.abc.asked[0].position, outputs))
        return Banked(self.abc.advance(state.abc, self._split(outputs)[0]), bank)

    def result(self, state: Banked) -> Outcome:
        assert state.bank is not None
        within = self.abc.result(state.abc)
        if not within.sample.distance.any():  # enough simulations match the data
            return within
        if not (found := self._learnable(state.bank)):
            is_the_cause = not within.sample.converged and succeeded(state.bank.outputs).sum() >= 2 * PROBED
            return within._replace(warnings=(UNCORRECTED,)) if is_the_cause else within
        target, outputs = found
        sampler = LearnedLikelihood(target, self.plan._replace(budget=0), Bank(state.bank.position, outputs))
        learned = sampler.result(sampler.start())
        sample = learned.sample._replace(
            stop="unfinished" if self._is_blind(state.bank, learned.sample.theta) else learned.sample.stop,
            distance=np.zeros(self.plan.particles),
            history=within.sample.history,
            failures=within.sample.failures,
            log_evidence=np.nan,  # the coordinates have no units
            log_evidence_error=np.nan,
        )
        return learned._replace(sample=sample, reached=within.reached, bank=None)

    def _nearest_first(self, bank: Bank, rows: np.ndarray) -> np.ndarray:
        distances = self._split(bank.outputs[rows])[0]
        return rows[np.argsort(distances @ (1 / (np.median(distances, axis=0) + 1e-100)))]

    def _is_blind(self, bank: Bank, theta: np.ndarray) -> bool:
        """Whether the distance pins a parameter far better, by a feature that shows only near the data."""
        nearest = self._nearest_first(bank, np.flatnonzero(succeeded(bank.outputs)))[:NEAREST]
        low, high = np.quantile(theta, [0.25, 0.75], axis=0)
        spans = np.ptp(
            np.quantile(self.target.prior.theta(bank.position[nearest]), [0.1, 0.9], axis=0), axis=0
        )
        return bool((spans < NARROWER * (high - low)).any())

    def _learnable(self, bank: Bank) -> tuple[Target, np.ndarray] | None:
        """What stands for the data, and the same for each simulation. Failures stay NaN."""
        measure, valid = self.target.measure, succeeded(bank.outputs)
        later = np.flatnonzero(valid)[valid.sum() // 2 :]
        if not measure or len(later) < PROBED:
            return None
        distances, values = self._split(np.where(valid[:, None], bank.outputs, np.nan))
        seen = plain.seen_values(measure, values[later], generator(self.plan.seed, self.plan.name, "walks"))
        if seen is not None:
            measured = narrowed(measure.measured, seen)
            return Target(self.target.prior, measure.values[seen], None, measured), values[:, seen]

        later = self._nearest_first(bank, later)
        if not (chart := landmarks.chart(measure, values[later], bank.position[later], distances.shape[1])):
            return None
        origin = np.zeros(chart.matrix.shape[1])
        located = np.full((len(values), len(origin)), np.nan)
        located[valid] = chart.coordinates(measure, values[valid])
        matches = located[(distances == 0).all(axis=1)]
        if (np.abs(matches) > 0.01).any():  # 0 over a region: a tolerance is meant
            return None
        return Target(self.target.prior, origin, None, origin == 0, are_features=not chart.is_exact), located
