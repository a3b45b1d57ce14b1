"""The master's record of one run."""

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.parallel.tasks import State, batches
from hpc_abc.problem.batch import Batch

Partial = tuple[np.ndarray, np.ndarray] | None  # the finished rows of a batch, and their outputs


class Order:
    """A batch that a run has asked for, and the part of it that has been simulated."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.size = self.missing = len(batch.keys)
        self.outputs: np.ndarray | None = None
        self.done = np.zeros(self.size, bool)
        self.unclaimed = np.arange(self.size)
        self.is_open = True  # it needs another task; even an empty batch needs one, for the outputs' shape

    @property
    def is_in(self) -> bool:
        return self.outputs is not None and not self.missing

    def claim(self, count: int) -> np.ndarray:
        rows, self.unclaimed = self.unclaimed[:count], self.unclaimed[count:]
        self.is_open = len(self.unclaimed) > 0
        return rows


class Run:
    """A run's state, and its orders: the oldest is the one that the next step takes.

    A state of None has yet to start.
    """

    def __init__(self, name: str, state: State = None) -> None:
        self.name, self.state = name, state
        self.orders = [Order(batch) for batch in batches(state)]
        self.progress = 0.0
        self._stride = 0.0  # the progress that the last batch made
        self.unsaved = False  # whether it has moved on since its last checkpoint

    @property
    def finished(self) -> bool:
        return self.state is not None and self.state.batch is None

    @property
    def can_step(self) -> bool:
        return self.state is None or self.orders[0].is_in

    @property
    def is_untouched(self) -> bool:
        return all(order.is_open and len(order.unclaimed) == order.size for order in self.orders)

    @property
    def unclaimed(self) -> int:
        return sum(len(order.unclaimed) for order in self.orders)

    def open_order(self) -> Order | None:
        return next((order for order in self.orders if order.is_open), None)

    def move_to(self, state: State, progress: float, steps: int, *, keep_orders: bool = True) -> None:
        """After one step, the batches that were ahead are the state's first, and keep what they have."""
        self.progress, self._stride = progress, (progress - self.progress) / steps
        started_before = self.state is not None
        kept = self.orders[1:] if keep_orders else []
        self.state, self.orders = state, kept + [Order(batch) for batch in batches(state)[len(kept) :]]
        self.unsaved = started_before or self.finished  # a bare start is not worth a file, and is no progress

    def fraction_done(self) -> float:
        """For the display. It counts part of a batch too, since one batch can take hours."""
        size = self.orders[0].size if self.orders else 0
        within = self._stride * (1 - self.orders[0].missing / size) if size else 0.0
        return min(max(self.progress + within, 0.0), 0.99)

    def fill(self, order: Order, rows: np.ndarray, outputs: np.ndarray) -> None:
        if order.outputs is None:
            order.outputs = np.empty((order.size, *outputs.shape[1:]), outputs.dtype)
        if outputs.shape[1:] != order.outputs.shape[1:]:
            shapes = f"{order.outputs.shape[1:]} and {outputs.shape[1:]}"
            raise SimulationError(f"Simulations of {self.name!r} gave results of different shapes: {shapes}.")
        if outputs.dtype != order.outputs.dtype:
            order.outputs = order.outputs.astype(np.result_type(order.outputs, outputs))
        order.outputs[rows] = outputs
        order.done[rows] = True
        order.missing -= len(rows)
        self.unsaved = True

    def partial(self) -> list[Partial]:
        """What each order has so far: with a slow simulator, hours of work."""
        return [
            None if order.outputs is None else (np.flatnonzero(order.done), order.outputs[order.done])
            for order in self.orders
        ]

    def restore(self, partials: list[Partial] | None) -> "Run":
        for order, partial in zip(self.orders, partials or (), strict=False):
            if partial is not None:
                self.fill(order, *partial)
                order.unclaimed, order.is_open = np.flatnonzero(~order.done), not order.is_in
        self.unsaved = False
        return self
