"""Removable singularities, such as x/(exp(x) - 1) at x = 0.

Files write them in many ways, so they are found by their values: wherever a denominator changes sign along
the membrane potential. The equations are then never evaluated within a hair of those potentials.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hpc_abc.models.cardiac.definitions import MAX_VOLTAGE
from hpc_abc.models.cardiac.graph import Node, depending_on, evaluate, needed

GRID = np.linspace(-MAX_VOLTAGE, MAX_VOLTAGE, 401) + 0.123  # off the round numbers, where the roots are
REFINEMENTS, PARTS = 3, 256  # narrow a cell of a grid 17 million times


def _factors(node: Node) -> Iterator[Node]:
    if node.op in ("mul", "fabs"):
        for arg in dict.fromkeys(node.args):
            yield from _factors(arg)
    else:
        yield node


def locate(test: Callable[[np.ndarray], np.ndarray], grid: np.ndarray) -> list[float]:
    """The points at which a test changes its answer along a grid, to six decimals."""
    points = []
    for cell in np.flatnonzero(np.diff(test(grid))):
        finer = grid
        for _ in range(REFINEMENTS):
            finer = np.linspace(finer[cell], finer[cell + 1], PARTS + 1)
            cell = np.diff(test(finer)).argmax()
        points.append(round(float(finer[cell]), 6) + 0.0)  # never -0.0
    return points


def find(rates: Sequence[Node], potential: Node) -> tuple[float, ...]:
    """The potentials at which a denominator vanishes that depends on no other state, with all factors 1."""
    nodes = needed(rates)
    unscaled = {node: 1.0 for node in nodes if node.op == "factor"}
    others = [node for node in nodes if node.op in ("state", "pace") and node is not potential]
    eligible = depending_on([potential], nodes) - depending_on(others, nodes)
    denominators = {part for node in nodes if node.op == "inverse" for part in _factors(node.args[0])}

    def roots(node: Node) -> list[float]:
        return locate(lambda grid: evaluate([node], {**unscaled, potential: grid})[0] > 0, GRID)

    return tuple(sorted({root for node in denominators & eligible for root in roots(node)}))


def avoid(potential: Node, singularities: Sequence[float], margin: float) -> Node:
    """The potential, moved to the upper edge of the margin around any singularity that it is within."""
    apply = potential.graph.apply
    for root in singularities:
        is_near = apply("less", apply("fabs", potential - root), margin)
        potential = apply("where", is_near, root + margin, potential)
    return potential
