"""Find the pulses of a stimulus that is written as a function of time, as in most CellML files.

Files name and arrange its constants in many ways, so the pulses are found by their values.
"""

from collections.abc import Callable, Sequence

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.models.cardiac.definitions import MAX_PERIOD, Stimulus
from hpc_abc.models.cardiac.graph import Node, depending_on, evaluate, frontier, needed
from hpc_abc.models.cardiac.singularities import locate

SPACING, WINDOW = 0.02, 2000.0  # ms: between samples, and of those taken at once
GRID = np.arange(0, WINDOW + SPACING / 2, SPACING) + 0.37 * SPACING  # off the round numbers, where edges are
_NOT_PULSES = "its equations depend on time other than through a train of equal square pulses."


def _edges(signal: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """When the first two or more pulses start and end. The signal gives (terms, times)."""
    off = np.median(signal(GRID), axis=1, keepdims=True)

    def is_on(times: np.ndarray) -> np.ndarray:
        return (signal(times) != off).any(axis=0)

    edges = [0.0] if is_on(GRID[:1])[0] else []
    levels = np.empty((len(off), 0))  # of the terms, at each time within a pulse
    for start in np.arange(0, 2 * MAX_PERIOD + WINDOW, WINDOW):
        times = start + GRID
        levels = np.hstack([levels, signal(times[is_on(times)])])
        if (levels != levels[:, :1]).any():
            break
        edges += locate(is_on, times)
        if len(edges) >= 4:
            return np.array(edges)
    raise InputError(_NOT_PULSES if edges or levels.size else "it has no stimulus: no pulse ever comes.")


def find(rates: Sequence[Node], time: Node, scale: Sequence[str]) -> Stimulus:
    """The pulses through which `time`, in ms, reaches the rates. Whenever they stop, we carry them on."""
    nodes = needed(rates)
    timed = depending_on([time], nodes)
    terms = [node for node in frontier(rates, ("state",)) if node in timed]
    tests = [node for node in needed(terms) if node in timed and node.op in ("less", "equal", "floor")]
    for node in needed(tests):
        if node.op == "factor":
            raise InputError(f"{scale[node.value]} times the stimulus, which all cells share.")
    unscaled = {node: 1.0 for node in nodes if node.op == "factor"}

    edges = _edges(lambda times: np.array(evaluate(terms, {**unscaled, time: times})))
    start, duration, period = (round(t, 5) for t in (edges[0], edges[1] - edges[0], edges[2] - edges[0]))
    if not np.allclose(edges[2:] - edges[:-2], period):
        raise InputError(_NOT_PULSES)
    return Stimulus(float(start), float(duration), float(period), 1.0)
