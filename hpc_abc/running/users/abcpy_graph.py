"""The graph of an ABCpy model, as a prior and a simulator of ours. It reads ABCpy's objects as they are."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from hpc_abc.errors import InputError
from hpc_abc.problem.priors import NormalisedPrior, probability
from hpc_abc.running.users.journals import component_names


def _multivariate_normal(z: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    count, size = z.shape
    factors = np.linalg.cholesky(inputs[:, size:].reshape(count, size, size))
    return inputs[:, :size] + np.einsum("nij,nj->ni", factors, z)


def _uniform(z: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    low, high = np.hsplit(inputs, 2)
    return np.where(low <= high, low + (high - low) * special.ndtr(z), np.nan)


def _quantile(family: Any, z: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
    return family.ppf(probability(z), *shapes)


# By ABCpy's class: values (n, size) from standard normals (n, size) and the variable's inputs (n, inputs).
VARIABLES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "Uniform": _uniform,
    "Normal": lambda z, x: np.where(x[:, 1:] >= 0, x[:, :1] + x[:, 1:] * z, np.nan),
    "LogNormal": lambda z, x: np.where(x[:, 1:] >= 0, np.exp(x[:, :1] + x[:, 1:] * z), np.nan),
    "StudentT": lambda z, x: x[:, :1] + _quantile(stats.t, z, x[:, 1:]),
    "Exponential": lambda z, x: np.where(x > 0, -special.log_ndtr(-z) / x, np.nan),
    "MultivariateNormal": _multivariate_normal,
    "Bernoulli": lambda z, x: _quantile(stats.bernoulli, z, x),
    "Binomial": lambda z, x: _quantile(stats.binom, z, x[:, :1], x[:, 1:]),
    "Poisson": lambda z, x: _quantile(stats.poisson, z, np.trunc(x)),  # as ABCpy draws it
    "DiscreteUniform": lambda z, x: _quantile(stats.randint, z, x[:, :1], x[:, 1:] + 1),
}
INTEGERS = ("Bernoulli", "Binomial", "Poisson", "DiscreteUniform")
OPERATIONS = {
    "SummationModel": operator.add,
    "SubtractionModel": operator.sub,
    "MultiplicationModel": operator.mul,
    "DivisionModel": operator.truediv,
    "ExponentialModel": operator.pow,
    "RExponentialModel": operator.pow,
}


class Variable(NamedTuple):
    kind: str
    columns: slice  # of theta
    inputs: tuple[Any, ...]


@dataclass(frozen=True)
class Column:
    index: int
    integer: bool


def evaluate(term: Any, theta: np.ndarray) -> Any:
    """An input is a number, a `Column` of theta (..., parameters), or an operation with its two inputs."""
    if isinstance(term, Column):
        values = theta[..., term.index][()]
        return int(values) if term.integer and theta.ndim == 1 else values
    if isinstance(term, tuple):
        return OPERATIONS[term[0]](evaluate(term[1], theta), evaluate(term[2], theta))
    return term


@dataclass(frozen=True)
class GraphPrior(NormalisedPrior):
    """Each variable follows from a standard normal and from its parents. Invalid parents make it NaN."""

    variables: tuple[Variable, ...]  # parents first

    def theta(self, position: np.ndarray) -> np.ndarray:
        theta = np.empty_like(position)
        for kind, columns, inputs in self.variables:
            values = [np.broadcast_to(evaluate(term, theta), len(theta)) for term in inputs]
            with np.errstate(all="ignore"):
                theta[:, columns] = VARIABLES[kind](position[:, columns], np.column_stack(values))
        return theta


class Graph:
    """Walks from a model to its priors."""

    def __init__(self, model: Any) -> None:
        self._kinds: dict[str, str] = {}
        self._variables: dict[int, Variable] = {}
        self.inputs = self._inputs(model)
        if not self._kinds:
            raise InputError("the ABCpy model has no random parameter to infer")
        self.prior = GraphPrior(dict(self._kinds), tuple(self._variables.values()))  # type: ignore[arg-type]

    def _inputs(self, model: Any) -> tuple[Any, ...]:
        connector = model.get_input_connector()
        return tuple(map(self._term, connector.get_models(), connector._model_indices))

    def _term(self, node: Any, index: int) -> Any:
        kind = type(node).__name__ if type(node).__module__.startswith("abcpy.") else ""
        if kind == "Hyperparameter":
            return node.get_stored_output_values()[0].item()
        if kind in OPERATIONS and len(inputs := self._inputs(node)) == 2:
            return kind, *inputs
        if kind not in VARIABLES:
            raise InputError(
                f"the prior of {node.name!r} is a {type(node).__name__}. Only these, and arithmetic on "
                f"single numbers, are understood: {', '.join(VARIABLES)}. Or use hpc_abc.infer"
            )
        if id(node) not in self._variables:
            inputs, size = self._inputs(node), node.get_output_dimension()
            self._variables[id(node)] = Variable(
                kind, slice(len(self._kinds), len(self._kinds) + size), inputs
            )
            self._kinds |= dict.fromkeys(component_names(node.name or kind, size, self._kinds), kind)
        return Column(self._variables[id(node)].columns.start + index, kind in INTEGERS)
