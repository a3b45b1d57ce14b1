"""What a sampler returns: equally weighted draws, and the record of how they were made."""

from typing import NamedTuple

import numpy as np

STORED_FAILURES = 10_000  # later ones are only counted

STOP_REASONS = {
    "converged": "the sampler reached its target",
    "budget": "the budget of simulations was spent",
    "unfinished": "the budget of simulations ran out before the annealing was complete",
    "miscalibrated": "on simulations that it never saw, the learned likelihood gives posteriors that are off "
    "centre or of the wrong width, so these may be too. Raise `simulations`, or give a `summary`",
    "exact": "every particle matches the data exactly",
    "collapsed": "too few particles would have survived resampling, so the last good population was kept",
    "stuck": "no proposal was accepted, so the particles could not move",
}
UNRELIABLE_STOPS = ("unfinished", "miscalibrated", "collapsed", "stuck")


class Failures(NamedTuple):
    """Simulations with a result that is not finite. Their θ and key replay them."""

    theta: np.ndarray
    key: np.ndarray
    total: int = 0
    in_a_row: int = 0

    @classmethod
    def none(cls, parameters: int) -> "Failures":
        return cls(np.empty((0, parameters)), np.empty(0, np.uint64))

    def joined(self, theta: np.ndarray, key: np.ndarray) -> "Failures":
        room = STORED_FAILURES - len(self.key)
        theta = np.concatenate([self.theta, theta[:room]])
        return Failures(theta, np.concatenate([self.key, key[:room]]), self.total + len(key))


class Bank(NamedTuple):
    """Simulations as a sampler sees them. None was selected by its output, so they may train a likelihood."""

    position: np.ndarray  # (n, parameters), where the prior is a standard normal
    outputs: np.ndarray  # (n, numbers) that the sampler compares; a row that is not finite has failed


class History(NamedTuple):
    """One row for the prior sample, and one for each sweep."""

    simulations: np.ndarray = np.empty(0, int)
    beta: np.ndarray = np.empty(0)  # 1 / temperature, as a mean over the components; NaN in SMC-ABC
    mean_energy: np.ndarray = np.empty(0)  # the tolerance, in SMC-ABC
    acceptance: np.ndarray = np.empty(0)  # the fraction of the particles that moved

    def with_row(self, *values: float) -> "History":
        return History(*(np.append(column, value) for column, value in zip(self, values, strict=True)))


class Sample(NamedTuple):
    theta: np.ndarray  # (draws, parameters)
    distance: np.ndarray  # (draws,) mean over the components
    energy: np.ndarray  # (draws,) likewise
    key: np.ndarray  # (draws,) of each particle's simulation; copies share it
    ancestor: np.ndarray  # (draws,) the prior draw that each descends from
    log_evidence: float  # NaN unless tempering reached temperature 1
    stop: str  # a key of `STOP_REASONS`
    history: History
    failures: Failures
    log_evidence_error: float = np.nan  # its Monte Carlo standard error, where the sampler gives one
    # How far off the checks of a learned likelihood put the worst parameter:
    mean_error: float = np.nan  # in its standard deviations
    spread_error: float = np.nan  # as a share

    @property
    def simulations(self) -> int:
        return int(self.history.simulations[-1])

    @property
    def acceptance(self) -> float:
        """Of the last sweep."""
        return float(self.history.acceptance[-1])

    @property
    def distinct(self) -> int:
        return len(np.unique(self.key))

    @property
    def route(self) -> str:
        """Only draws from an emulator are at temperature 1 from the first batch on."""
        if self.history.beta[0] != 1:
            return "simulator"
        return "emulator" if (self.history.beta == 1).all() else "emulator, then simulator"

    @property
    def converged(self) -> bool:
        return self.stop not in UNRELIABLE_STOPS
