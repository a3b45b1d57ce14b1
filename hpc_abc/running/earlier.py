"""Which stored simulations each case of a request can start from, and which of them it has paid for."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from hpc_abc.problem.archive import Earlier
from hpc_abc.problem.batch import generator
from hpc_abc.problem.case import Case
from hpc_abc.problem.inverse import positions
from hpc_abc.problem.joint import JointPrior
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.problem.sample import Bank
from hpc_abc.running.banks import checksum, design, obstacle
from hpc_abc.running.changes import has_same_data, has_same_prior
from hpc_abc.running.comparison import Comparison


def spent(old: Posterior) -> int:
    """Its simulations that count towards a larger budget. Those that the store had no room for are lost."""
    assert old.archive is not None
    held = len(old.archive.theta)
    return old.simulations if held == old.archive.total else min(old.simulations, held)


class Archives:
    """The stored cases that have simulations, for a model that simulates and compares as theirs did."""

    def __init__(self, stored: Result, model: Model) -> None:
        self.stored, self.model = stored, model
        self.same_prior = has_same_prior(stored, model)
        self._by_design: dict[str, list[Posterior]] = {}
        for old in stored.values():
            if old.archive:
                self._by_design.setdefault(design(old.case), []).append(old)
        self._bank = cache(self._within_prior)  # so that cases share one copy

    def _within_prior(self, name: str) -> Earlier:
        old, prior = self.stored[name], self.model.prior(None)
        assert old.archive is not None and isinstance(prior, JointPrior)
        theta, outputs, position, total = old.archive
        mark = checksum(position, np.array([total, old.simulations]))
        if self.same_prior:
            return Earlier(Bank(position, outputs), mark=mark)
        position = positions(prior, theta, generator("positions", mark))
        inside = ~np.isnan(position).any(axis=1)
        return Earlier(Bank(position[inside], outputs[inside]), mark=mark)

    def _covers(self, old: Posterior, case: Case) -> bool:
        """Whether its archive has every number that the case is compared on."""
        if self.stored.learned or np.array_equal(old.case.measured, case.measured):
            return True
        is_plain = Comparison(self.model, old.case, None).is_plain
        return is_plain and bool(old.case.measured[case.measured].all())

    def _nearest(self, candidates: list[Posterior], case: Case) -> Posterior:
        """A run simulates where its own data are likely, so that of the most similar data is of most use."""
        values = np.array([old.observed[case.measured] for old in candidates])
        deviations = np.abs(values - case.observed[case.measured])
        return candidates[int((deviations / (deviations.mean(axis=0) + 1e-300)).sum(axis=1).argmin())]

    def earlier(self, case: Case) -> Earlier | None:
        candidates = [old for old in self._by_design.get(design(case), ()) if self._covers(old, case)]
        if not candidates:
            return None
        own = next((old for old in candidates if old.case.name == case.name), None)
        is_same = own is not None and has_same_data(self.model, own.case, case)
        old = own if own and is_same else self._nearest(candidates, case)
        earlier = self._bank(old.case.name)
        if not len(earlier.bank.position):
            return None
        if is_same and self.same_prior:  # they were spent on this very posterior
            return earlier._replace(spent=spent(old), failures=old.failures)
        if self.stored.learned or np.array_equal(old.case.measured, case.measured):
            return earlier
        return earlier._replace(columns=case.measured[old.case.measured])


def from_store(stored: Result, model: Model, cases: Sequence[Case]) -> dict[str, Earlier]:
    """For those of the cases that can use any of its simulations."""
    if why_unusable(stored, model, cases[0]):
        return {}
    archives = Archives(stored, model)
    found = {case.name: archives.earlier(case) for case in cases}
    return {name: earlier for name, earlier in found.items() if earlier}


def why_unusable(stored: Result, model: Model, case: Case) -> str:
    """Why the store's simulations are of no use to cases like this one, or nothing."""
    has_any = any(old.archive for old in stored.values())
    return obstacle(model, case) or ("" if has_any else "it holds no simulations")
