"""One adaptive step of a Rosenbrock method, written out for a model as routines on a table of rows.

With the exact Jacobian J of y' = f(y), each stage solves one linear system, and nothing iterates:

    (I/(γh) - J) k_i = f(y + Σ a_ij k_j) + Σ c_ij k_j/h,    y_new = y + Σ m_i k_i,    error = k_6

So every cell does the same arithmetic, as vector lanes need, and stiff states of any kind are stable: gates,
Markov chains, buffers and small compartments alike.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hpc_abc.errors import InputError
from hpc_abc.models.cardiac.definitions import Equations, Solver
from hpc_abc.models.cardiac.graph import Graph, Node, frontier, jacobian, thaw
from hpc_abc.models.cardiac.singularities import avoid

# Rows that the caller writes (STEP to TOLERANCE) and reads. TAKEN is the step if it was accepted, or else 0.
# SLOPE is dV/dt before the step. INSTABILITY passes between the routines. The states start at V.
STEP, PACE, TOLERANCE, TAKEN, NEXT_STEP, SLOPE, INSTABILITY, V = range(8)

# RODAS (Hairer and Wanner, Solving Ordinary Differential Equations II): L-stable, of order 4(3).
GAMMA, ORDER = 0.25, 4
_LAST = (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950)
A = (
    (1.544,),
    (0.9466785280815826, 0.2557011698983284),
    (3.314825187068521, 2.896124015972201, 0.9986419139977817),
    _LAST,
    (*_LAST, 1),
)  # from the second stage on
C = (
    (),
    (-5.6688,),
    (-2.430093356833875, -0.2063599157091915),
    (-0.1073529058151375, -9.594562251023355, -20.47028614809616),
    (7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160),
    (8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054),
)
M = (*_LAST, 1, 1)

SAFETY, LEAST_GROWTH, MOST_GROWTH = 0.8, 0.2, 3.0  # of the next step
POTENTIAL_SCALE = 10.0  # mV: an error in V is relative to this
SMALL_SHARE = 0.01  # of its size: below this, a state's error stops being relative to its value
MOST_INSTABILITY = GAMMA  # γhλ of a growing mode, so a step lasts at most one of its time constants
SINGLE_MARGIN, DOUBLE_MARGIN = 0.01, 1e-5  # mV around a singularity: beyond it, rounding costs about 1e-4
MAX_PRODUCTS = 30_000  # in one factorisation, as when 45 states each depend on all the others

Routine = dict[int, Node]  # the new value of each row that it writes, from the rows as they were
Matrix = dict[tuple[int, int], Node]


class Program(NamedTuple):
    prepare: Routine  # on one cell's `starts` values, which it fills from the factors that follow them
    attempt: list[Routine]  # in order; some come more than once
    starts: int  # how many rows, from V on, a new cell sets
    rows: int


def _eliminate(matrix: Matrix, size: int) -> tuple[Matrix, list[int]]:
    """Sparse LU factors, with inverted pivots, and the order of the pivots.

    Each pivot is the diagonal entry that makes the least fill (Markowitz). A short step makes the diagonal
    dominant, so a poor pivot costs only a rejected step.
    """
    lu, order, products = dict(matrix), [], 0
    right = {i: {j for row, j in matrix if row == i} - {i} for i in range(size)}
    below = {j: {i for i, column in matrix if column == j} - {j} for j in range(size)}
    while right:
        pivot = min(right, key=lambda i: len(right[i]) * len(below[i]))
        order.append(pivot)
        lu[pivot, pivot] = 1 / lu[pivot, pivot]
        rows, columns = below.pop(pivot), right.pop(pivot)
        products += len(rows) * len(columns)
        if products > MAX_PRODUCTS:
            raise InputError("its states depend on too many of each other for its solver to be compiled.")
        for i in sorted(rows):
            lu[i, pivot] = lu[i, pivot] * lu[pivot, pivot]
            right[i] = (right[i] | columns) - {i, pivot}
            for j in sorted(columns):
                lu[i, j] = lu.get((i, j), 0) - lu[i, pivot] * lu[pivot, j]
        for j in columns:
            below[j] = (below[j] | rows) - {j, pivot}
    return lu, order


def _solve(lu: Matrix, order: list[int], b: Sequence[Node]) -> list[Node]:
    x = list(b)
    for place, i in enumerate(order):
        for j in order[:place]:
            if (i, j) in lu:
                x[i] -= lu[i, j] * x[j]
    for place, i in reversed(list(enumerate(order))):
        for j in reversed(order[place + 1 :]):
            if (i, j) in lu:
                x[i] -= lu[i, j] * x[j]
        x[i] *= lu[i, i]
    return x


def _instability(pivots: Sequence[Node]) -> Node:
    """Roughly γhλ of the fastest growing mode, from the pivots λ - 1/(γh), or 0 if none grows.

    A long implicit step damps such a mode, and its error estimate with it. It would pass over a spontaneous
    release of calcium, or an afterdepolarisation, as if there were none.
    """
    graph = pivots[0].graph
    largest = functools.reduce(functools.partial(graph.apply, "max"), pivots)
    return graph.apply("max", 0, 1 + GAMMA * graph.input("row", STEP) * largest)


def _combine(start: Sequence[Node], weights: Sequence[float | Node], k: list[list[Node]]) -> list[Node]:
    """start + Σ weights_j k_j"""
    return [sum((w * k[j][i] for j, w in enumerate(weights)), y) for i, y in enumerate(start)]


def _write(rows: Sequence[Node], values: Sequence[Node]) -> Routine:
    return {row.value: value for row, value in zip(rows, values, strict=True)}


def _conclude(y: list[Node], carry: list[Node], k: list[list[Node]], sizes: Sequence[float]) -> Routine:
    """Take the step if its error is within the tolerance, and choose the next one."""
    graph = y[0].graph
    apply, h = graph.apply, graph.input("row", STEP)
    scales = [apply("fabs", value) + SMALL_SHARE * size for value, size in zip(y, sizes, strict=True)]
    scales[0] = graph.number(POTENTIAL_SCALE)
    squared = sum((error / scale) ** 2 for error, scale in zip(k[-1], scales, strict=True))
    squared /= graph.input("row", TOLERANCE) ** 2
    squared = apply("max", (graph.input("row", INSTABILITY) / MOST_INSTABILITY) ** (2 * ORDER), squared)
    accepted = apply("less", squared, 1)  # not if it is NaN
    growth = apply("min", MOST_GROWTH, SAFETY * (squared + 1e-20) ** (-0.5 / ORDER))
    growth = apply(
        "where", apply("less", squared, (SAFETY / LEAST_GROWTH) ** (2 * ORDER)), growth, LEAST_GROWTH
    )
    routine = {TAKEN: apply("where", accepted, h, 0), NEXT_STEP: h * growth}
    # What rounding drops from a sum is carried to the next (Kahan), or slow concentrations would stall.
    for value, dropped, change in zip(y, carry, _combine(carry, M, k), strict=True):
        new = value + change
        routine[value.value] = apply("where", accepted, new, value)
        routine[dropped.value] = apply("where", accepted, change - (new - value), dropped)
    return routine


def _per_cell(equations: Equations) -> list[int]:
    """The rows of the model's nodes that only the factors change, and so are computed once for each cell."""
    graph = Graph()
    nodes = thaw(graph, equations.nodes, graph.input)
    return [
        nodes.index(node) for node in frontier([nodes[row] for row in equations.rates], ("state", "pace"))
    ]


def _rates(
    equations: Equations, y: list[Node], fixed: dict[int, Node], margin: float
) -> tuple[list[Node], ...]:
    """f(y), and the states at which it is really evaluated."""
    graph = y[0].graph
    states = [avoid(y[0], equations.singularities, margin), *y[1:]]
    frozen = [("fixed", row) if row in fixed else node for row, node in enumerate(equations.nodes)]
    inputs = {("state", i): node for i, node in enumerate(states)} | {("pace", 0): graph.input("row", PACE)}
    inputs |= {("fixed", row): node for row, node in fixed.items()}
    nodes = thaw(graph, frozen, lambda *key: inputs.get(key) or graph.input(*key))
    return [nodes[row] for row in equations.rates], states


def _take(rows: Iterator[Node], count: int) -> list[Node]:
    return list(itertools.islice(rows, count))


def _prepare(equations: Equations, fixed: list[int], starts: int) -> Routine:
    graph = Graph()
    nodes = thaw(
        graph,
        equations.nodes,
        lambda kind, place: graph.input("row" if kind == "factor" else kind, starts + place),
    )
    initial = [nodes[row] for row in equations.initial]
    return dict(enumerate(initial + [graph.number(0)] * len(initial) + [nodes[row] for row in fixed]))


def program(equations: Equations, solver: Solver) -> Program:
    graph, size, fixed_rows = Graph(), len(equations.rates), _per_cell(equations)
    free = (graph.input("row", row) for row in itertools.count(V))
    y, carry = _take(free, size), _take(free, size)
    fixed = dict(zip(fixed_rows, free, strict=False))
    trial, f = _take(free, size), _take(free, size)
    margin = SINGLE_MARGIN if solver.single else DOUBLE_MARGIN
    per_step = 1 / graph.input("row", STEP)

    rates, states = _rates(equations, y, fixed, margin)
    # The sign is turned, J - I/(γh), to save negating every entry of J.
    matrix = {(i, j): slope for i, row in enumerate(jacobian(rates, states)) for j, slope in row.items()}
    matrix |= {(i, i): matrix.get((i, i), 0) - per_step / GAMMA for i in range(size)}
    factors, order = _eliminate(matrix, size)
    lu = {place: node if node.is_number() else next(free) for place, node in factors.items()}
    varying = [place for place in lu if not lu[place].is_number()]
    begin = _write(f, rates) | _write([lu[p] for p in varying], [factors[p] for p in varying])
    attempt = [begin | {SLOPE: rates[0], INSTABILITY: _instability([1 / factors[i, i] for i in order])}]

    evaluation = _write(f, _rates(equations, trial, fixed, margin)[0])
    k: list[list[Node]] = []
    for stage, c in enumerate(C):
        solution = _solve(lu, order, [-b for b in _combine(f, [weight * per_step for weight in c], k)])
        rows = _take(free, size)
        attempt.append(_write(rows, solution))
        if stage < len(A):
            attempt[-1] |= _write(trial, _combine(y, A[stage], [*k, solution]))
            attempt.append(evaluation)
        k.append(rows)
    attempt.append(_conclude(y, carry, k, solver.sizes))
    starts = 2 * size + len(fixed)
    return Program(_prepare(equations, fixed_rows, starts), attempt, starts, next(free).value)
