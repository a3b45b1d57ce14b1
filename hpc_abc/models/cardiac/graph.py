"""Arithmetic as a graph, which folds constants, computes equal terms once, and can be differentiated.

A node holds an operation from a fixed list, and numbers. No text of a model file gets this far.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# A comparison gives 1 or 0.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add, "mul": np.multiply, "inverse": lambda x: np.divide(1.0, x), "power": np.power,
    "exp2": np.exp2, "log": np.log, "sqrt": np.sqrt, "fabs": np.fabs, "floor": np.floor,
    "sin": np.sin, "cos": np.cos, "atan": np.arctan, "min": np.minimum, "max": np.maximum,
    "less": lambda a, b: 1.0 * np.less(a, b), "equal": lambda a, b: 1.0 * np.equal(a, b), "where": np.where,
}  # fmt: skip
LARGEST_WHOLE_POWER = 64
TINY = 1e-30  # keeps slopes finite in single precision, at a root of 0 and on a saturated sigmoid


@dataclass(eq=False, slots=True, repr=False)
class Node:
    graph: "Graph"
    index: int  # above those of its arguments
    op: str  # an operation, "number", or the kind of an input
    args: tuple["Node", ...]
    value: Any  # of a number; the place of an input

    def __add__(self, other: "Term") -> "Node":
        return self.graph.apply("add", self, other)

    def __mul__(self, other: "Term") -> "Node":
        return self.graph.apply("mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Node":
        return -1 * self

    def __sub__(self, other: "Term") -> "Node":
        return self + -other

    def __rsub__(self, other: float) -> "Node":
        return -self + other

    def __truediv__(self, other: "Term") -> "Node":
        return self * self.graph.apply("inverse", other)

    def __rtruediv__(self, other: float) -> "Node":
        return other * self.graph.apply("inverse", self)

    def __pow__(self, other: "Term") -> "Node":
        return self.graph.apply("power", self, other)

    def is_number(self, value: float | None = None) -> bool:
        return self.op == "number" and value in (None, self.value)


Term = Node | float


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def _node(self, op: str, args: tuple[Node, ...] = (), value: Any = None) -> Node:
        key = (op, args, value)
        if key not in self._nodes:
            self._nodes[key] = Node(self, len(self._nodes), op, args, value)
        return self._nodes[key]

    def number(self, value: float) -> Node:
        return self._node("number", value=float(value))

    def input(self, kind: str, place: int = 0) -> Node:
        return self._node(kind, value=place)

    def apply(self, op: str, *terms: Term) -> Node:
        args = [term if isinstance(term, Node) else self.number(term) for term in terms]
        if all(arg.is_number() for arg in args):
            with np.errstate(all="ignore"):
                return self.number(OPERATIONS[op](*(arg.value for arg in args)))
        if op in ("add", "mul"):
            args.sort(key=lambda arg: (not arg.is_number(), arg.index))
        return _shortcut(op, *args) or self._node(op, tuple(args))


def _shortcut(op: str, a: Node, *others: Node) -> Node | None:
    """A cheaper form of an operation, if it has one. In a sum or a product, a number comes first."""
    if op == "where" and (a.is_number() or others[0] is others[1]):
        return others[1] if a.is_number(0) else others[0]
    if op == "inverse" and a.op == "inverse":
        return a.args[0]
    if op == "power" and others[0].is_number():
        return _plain_power(a, others[0].value)
    if op not in ("add", "mul") or not a.is_number():
        return None
    (b,) = others
    if (op, a.value) in (("add", 0), ("mul", 1)):
        return b
    if (op, a.value) == ("mul", 0):
        return a
    if b.op == op and b.args[0].is_number():
        return a.graph.apply(op, a.graph.apply(op, a, b.args[0]), b.args[1])
    if (op, b.op) == ("mul", "add") and b.args[0].is_number():
        return a * b.args[0] + a * b.args[1]
    return None


def _plain_power(x: Node, exponent: float) -> Node | None:
    """A whole or half power, by products and a square root."""
    if not (2 * exponent).is_integer() or abs(exponent) > LARGEST_WHOLE_POWER:
        return None
    if exponent < 0:
        return 1 / x**-exponent
    if exponent == 0:
        return x.graph.number(1)
    if exponent % 1:
        return x ** (exponent - 0.5) * x.graph.apply("sqrt", x)
    if exponent % 2:
        return x ** (exponent - 1) * x
    return x ** (exponent / 2) * x ** (exponent / 2)


def exp(x: Node) -> Node:
    return x.graph.apply("exp2", x / math.log(2))


def needed(outputs: Iterable[Node]) -> list[Node]:
    """All that the outputs depend on, themselves included, with each node soon after its arguments."""
    order: dict[Node, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        missing = [arg for arg in stack[-1].args if arg not in order]
        if missing:
            stack += missing
        else:
            order[stack.pop()] = None
    return list(order)


def depending_on(sources: Iterable[Node], nodes: Sequence[Node]) -> set[Node]:
    """The sources, and those of the `needed` nodes that change with them."""
    found = set(sources)
    for node in nodes:
        if not found.isdisjoint(node.args):
            found.add(node)
    return found


def frontier(outputs: Sequence[Node], kinds: tuple[str, ...]) -> list[Node]:
    """The largest parts of the outputs that do not change with inputs of those kinds, other than numbers."""
    nodes = needed(outputs)
    moving = depending_on([node for node in nodes if node.op in kinds], nodes)
    parts = {*outputs, *(arg for node in moving for arg in node.args)} - moving
    return [node for node in nodes if node in parts and not node.is_number()]


def _partials(node: Node) -> Sequence[Term]:
    """The derivative of a node with respect to each of its arguments."""
    apply, a, b = node.graph.apply, node.args[0], node.args[-1]
    rules: dict[str, Callable[[], Sequence[Term]]] = {
        "add": lambda: (1, 1),
        "mul": lambda: (b, a),
        "power": lambda: (b * a ** (b - 1), node * apply("log", a)),
        "exp2": lambda: (math.log(2) * node,),
        "log": lambda: (1 / a,),
        "sqrt": lambda: (0.5 / (node + TINY),),
        "fabs": lambda: (apply("where", apply("less", a, 0), -1, 1),),
        "sin": lambda: (apply("cos", a),),
        "cos": lambda: (-apply("sin", a),),
        "atan": lambda: (1 / (1 + a * a),),
        "min": lambda: (apply("less", a, b), 1 - apply("less", a, b)),
        "max": lambda: (1 - apply("less", a, b), apply("less", a, b)),
    }
    return rules[node.op]() if node.op in rules else [0] * len(node.args)


def jacobian(outputs: Sequence[Node], inputs: Sequence[Node]) -> list[dict[int, Node]]:
    """For each output, its derivatives that are not zero, by the place of the input. Forward mode."""
    graph = inputs[0].graph
    slopes = {node: {place: graph.number(1)} for place, node in enumerate(inputs)}
    for node in needed(outputs):
        if node in slopes:
            continue
        found: dict[int, Node] = {}
        if node.op == "where":  # chosen, not weighted, as the other branch may be NaN
            test, then, otherwise = node.args[0], slopes[node.args[1]], slopes[node.args[2]]
            for place in then | otherwise:
                found[place] = graph.apply("where", test, then.get(place, 0), otherwise.get(place, 0))
        elif node.op == "inverse":  # far out on a sigmoid, the slope of the denominator overflows
            is_flat = graph.apply("less", graph.apply("fabs", node), TINY)
            for place, slope in slopes[node.args[0]].items():
                found[place] = graph.apply("where", is_flat, 0, -(node * (node * slope)))
        elif node.op == "mul" and node.args[0] is node.args[1]:
            found = {place: 2 * node.args[0] * slope for place, slope in slopes[node.args[0]].items()}
        elif any(slopes[arg] for arg in node.args):
            for arg, partial in zip(node.args, _partials(node), strict=True):
                for place, slope in slopes[arg].items():
                    found[place] = found.get(place, 0) + partial * slope
        slopes[node] = {place: slope for place, slope in found.items() if not slope.is_number(0)}
    return [slopes[node] for node in outputs]


def evaluate(outputs: Sequence[Node], inputs: dict[Node, Any]) -> list[Any]:
    """Compute the outputs with NumPy."""
    values = dict(inputs)
    with np.errstate(all="ignore"):
        for node in needed(outputs):
            if node.args:
                values[node] = OPERATIONS[node.op](*(values[arg] for arg in node.args))
            elif node.is_number():
                values[node] = node.value
    return [values[node] for node in outputs]


def freeze(outputs: Sequence[Node]) -> tuple[tuple[tuple[Any, ...], ...], tuple[int, ...]]:
    """Plain rows of (operation, its arguments' rows...) or (kind, value), and the row of each output."""
    rows = {node: row for row, node in enumerate(needed(outputs))}
    nodes = tuple((node.op, *([rows[arg] for arg in node.args] or [node.value])) for node in rows)
    return nodes, tuple(rows[node] for node in outputs)


def thaw(graph: Graph, rows: Sequence[Sequence[Any]], source: Callable[[str, int], Node]) -> list[Node]:
    """The node of each frozen row, with source(kind, place) for each input."""
    nodes: list[Node] = []
    for op, *rest in rows:
        if op in OPERATIONS:
            nodes.append(graph.apply(op, *(nodes[row] for row in rest)))
        else:
            nodes.append(graph.number(*rest) if op == "number" else source(op, *rest))
    return nodes
