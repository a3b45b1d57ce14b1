"""Runs fixed lists of simulations, such as a pilot sample, in parallel and resumably."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.resumable import Session

SAVED_TOGETHER = 2_000  # simulations

Simulate = Callable[[Batch], np.ndarray]


class Chunk(NamedTuple):
    batch: Batch | None
    outputs: np.ndarray | None = None


@dataclass(frozen=True)
class _TableJob:
    chunks: dict[str, tuple[Simulate, Batch]]
    warm_up: Callable[[], None] | None

    def start(self, run: str) -> Chunk:
        return Chunk(self.chunks[run][1])

    def simulate(self, run: str, batch: Batch) -> np.ndarray:
        return self.chunks[run][0](batch)

    def advance(self, run: str, state: Chunk, outputs: np.ndarray) -> Chunk:
        return Chunk(None, outputs)

    def progress(self, state: Chunk) -> float:
        return float(state.batch is None)


def _simulate_lists(
    session: Session, lists: Sequence[tuple[Simulate, Batch]], warm_up: Callable[[], None] | None, label: str
) -> list[np.ndarray]:
    starts = [range(0, len(batch.keys), SAVED_TOGETHER) for _, batch in lists]
    chunks = {
        f"{i}:{start}": (simulate_fn, batch.rows(slice(start, start + SAVED_TOGETHER)))
        for i, (simulate_fn, batch) in enumerate(lists)
        for start in starts[i]
    }
    done = session.complete(_TableJob(chunks, warm_up), chunks, Chunk, label)
    return [np.concatenate([done[f"{i}:{start}"].outputs for start in own]) for i, own in enumerate(starts)]


def simulate_all(session: Session, simulate_fn: Simulate, batch: Batch, label: str) -> np.ndarray:
    """The outputs of the whole batch, in order. `simulate_fn` may have a `warm_up` method, as a job may."""
    return _simulate_lists(session, [(simulate_fn, batch)], getattr(simulate_fn, "warm_up", None), label)[0]


def simulate_cases(
    session: Session, model: Model, blocks: Blocks, batches: Mapping[Case, Batch], label: str
) -> dict[Case, np.ndarray]:
    """The results of each case's batch."""
    lists = [(partial(model.simulate, case=case), blocks.wrap(batch)) for case, batch in batches.items()]
    outputs = _simulate_lists(session, lists, model.warm_up, label)
    return {
        case: blocks.unwrap(own, batch) for (case, batch), own in zip(batches.items(), outputs, strict=True)
    }
