"""The simulations that a result keeps, and those that a later run takes up."""

from typing import NamedTuple

import numpy as np

from hpc_abc.problem.sample import Bank, Failures

MOST_ARCHIVED = 20_000_000  # numbers, over all cases of a result
GOLDEN = (5**0.5 - 1) / 2


def _evenly(count: int, total: int) -> np.ndarray:
    """So many places among `total`, spread evenly and in order. Fewer are always a subset of more."""
    return np.sort(np.argsort(np.arange(total) * GOLDEN % 1, kind="stable")[:count])


class Archive(NamedTuple):
    """One case's simulations, oldest first."""

    theta: np.ndarray  # (n, parameters), in the user's units
    outputs: np.ndarray  # (n, numbers) that were compared with the data; a row that is not finite has failed
    position: np.ndarray  # (n, parameters), where the prior is a standard normal
    total: int  # rows before any were dropped for room

    def thinned(self, most: int) -> "Archive":
        """By their places alone, so that every round of the run keeps its share."""
        if (held := len(self.theta)) <= most:
            return self
        rows = np.isin(_evenly(held, self.total), _evenly(most, self.total))
        return Archive(self.theta[rows], self.outputs[rows], self.position[rows], self.total)


class Given(NamedTuple):
    """A user's own simulations, checked, and in a random order."""

    theta: np.ndarray
    position: np.ndarray
    results: dict[str, np.ndarray]  # (n, *observed.shape) for each design, after its gaps and the summary
    total: int  # rows before any were dropped for room
    checksum: str


class Earlier(NamedTuple):
    """What one case's run starts from."""

    bank: Bank
    columns: np.ndarray | None = None  # of its outputs, if the case lacks values that the bank has
    spent: int = 0  # simulations before this run that count towards the case's budget
    failures: Failures | None = None  # among those
    mark: str = ""  # names the run's random streams apart from those that made the bank

    def compared(self) -> Bank:
        if self.columns is None:
            return self.bank
        return self.bank._replace(outputs=np.ascontiguousarray(self.bank.outputs[:, self.columns]))
