"""Runs a fixed list of simulations, such as a pilot sample, in parallel and resumably."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch
from hpc_abc.running.resumable import Session

BLOCK = 2_000  # simulations that are checkpointed together


class Block(NamedTuple):
    batch: Batch | None
    outputs: np.ndarray | None = None


@dataclass(frozen=True)
class _TableJob:
    simulate_fn: Callable[[Batch], np.ndarray]
    batch: Batch

    def warm_up(self) -> None:
        getattr(self.simulate_fn, "warm_up", lambda: None)()

    def start(self, run: str) -> Block:
        return Block(self.batch.rows(slice(int(run), int(run) + BLOCK)))

    def simulate(self, run: str, batch: Batch) -> np.ndarray:
        return self.simulate_fn(batch)

    def advance(self, run: str, state: Block, outputs: np.ndarray) -> Block:
        return Block(None, outputs)

    def progress(self, state: Block) -> float:
        return float(state.batch is None)


def simulate_all(
    session: Session, simulate_fn: Callable[[Batch], np.ndarray], batch: Batch, label: str
) -> np.ndarray:
    """The outputs of the whole batch, in order. `simulate_fn` may have a `warm_up` method, as a job may."""
    starts = map(str, range(0, len(batch.keys), BLOCK))
    blocks = session.complete(_TableJob(simulate_fn, batch), starts, Block, label)
    return np.concatenate([block.outputs for block in blocks.values()])
