"""From a sampler's batch to a simulator's calls, and back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch
from hpc_abc.problem.result import Calls

STORED_CALLS = 20  # of a batched simulator, among those with a failure


class Blocks(NamedTuple):
    """A batched simulator's results depend on which rows go together. So for the scheduler its row is a whole
    block, which nothing can split: θ is then (blocks, size, parameters), padded with NaN."""

    size: int = 0  # 0 if the simulator is not batched
    arguments_fn: Callable[[np.ndarray], np.ndarray] = np.asarray  # θ as the simulator takes it

    def wrap(self, batch: Batch) -> Batch:
        theta = self.arguments_fn(batch.theta)
        if not (size := min(self.size, len(theta))):
            return batch._replace(theta=theta)
        padding = np.full((-len(theta) % size, theta.shape[1]), np.nan)
        blocks = np.concatenate([theta, padding]).reshape(-1, size, theta.shape[1])
        return Batch(blocks, batch.keys[::size], batch.phase)

    def unwrap(self, outputs: np.ndarray, batch: Batch) -> np.ndarray:
        return outputs.reshape(-1, *outputs.shape[2:])[: len(batch.keys)] if self.size else outputs

    def no_calls(self, batch: Batch) -> Calls:
        return Calls(self.arguments_fn(batch.theta[:0]), batch.keys[:0])

    def noted(self, calls: Calls, batch: Batch, succeeded: np.ndarray) -> Calls:
        """With the blocks of `batch` that hold a failure, as only the whole call can replay one."""
        if not self.size or succeeded.all():
            return calls
        call = np.arange(len(succeeded)) // self.size
        rows = np.isin(call, np.unique(call[~succeeded])[: STORED_CALLS - len(np.unique(calls.key))])
        theta, keys = self.arguments_fn(batch.theta[rows]), batch.keys[call[rows] * self.size]
        return Calls(np.concatenate([calls.theta, theta]), np.concatenate([calls.key, keys]))
