"""`hpc_abc.infer_abcpy`."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.running.api import infer
from hpc_abc.running.users.abcpy_graph import Graph, evaluate


def _rows(data: Any) -> np.ndarray:
    return np.array([np.ravel(row) for row in data], float)


def _simulator(model: Any, inputs: tuple[Any, ...], shape: tuple[int, ...]) -> Callable[..., Any]:
    def abcpy_model(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if np.isnan(theta).any() or not model._check_input(values := [evaluate(x, theta) for x in inputs]):
            return np.full(shape, np.nan)
        return _rows(model.forward_simulate(values, shape[0], rng=np.random.RandomState(rng.bit_generator)))

    return abcpy_model


def infer_abcpy(
    model: Any, observations: list[Any], distance: Any = None, statistics: Any = None, **options: Any
) -> Any:
    """`hpc_abc.infer` for an ABCpy `ProbabilisticModel` with its priors, and a list of its observations.

    Each simulation draws as many as were observed. With a `Distance`, that compares them, through its own
    statistics. With `Statistics` instead, the likelihood of their means is learned.
    Inputs that the model's `_check_input` refuses count as failed simulations.
    """
    if not hasattr(model, "get_input_connector") or not isinstance(observations, list) or not observations:
        raise InputError("give one ABCpy model and the list of its observations, without ABCpy's outer lists")
    if distance is not None and statistics is not None:
        raise InputError("an ABCpy distance has its statistics already: give the one or the other")
    graph, observed = Graph(model), _rows(observations)
    if distance is not None:
        distance, statistics = copy.deepcopy(distance), getattr(distance, "statistics_calc", None)

        def abcpy_distance(simulated: np.ndarray, observed: np.ndarray, _recorded: Any = statistics) -> float:
            # Unbiased estimates of a divergence can be slightly negative.
            return np.maximum(distance.distance(list(observed), list(simulated)), 0)

        options["distance"] = abcpy_distance
    elif statistics is not None:

        def abcpy_statistics(rows: np.ndarray) -> np.ndarray:
            return statistics.statistics(list(_rows(rows).reshape(observed.shape))).mean(axis=0)

        options["summary"] = abcpy_statistics
    return infer(_simulator(model, graph.inputs, observed.shape), graph.prior, observed, **options)  # type: ignore[arg-type]
