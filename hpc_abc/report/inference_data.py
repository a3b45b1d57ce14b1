"""Results as ArviZ's InferenceData."""

from typing import Any

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.stores.arrays import Grid, as_counts, plotted_draws
from hpc_abc.problem.result import Posterior, Result


def _container(groups: dict[str, Any]) -> Any:
    try:
        import arviz
    except ModuleNotFoundError:
        raise InputError("to_arviz needs ArviZ: pip install arviz") from None
    import xarray

    datasets: dict[str, Any] = {name: xarray.Dataset(*parts) for name, parts in groups.items()}
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**datasets)
    return xarray.DataTree.from_dict(datasets)  # which ArviZ 1 uses in its place


def posterior_to_arviz(posterior: Posterior) -> Any:
    draws = {"chain": [0], "draw": np.arange(len(posterior.samples))}
    axes = [f"x_dim_{i}" for i in range(posterior.observed.ndim)]
    groups: dict[str, Any] = {
        "posterior": ({name: (list(draws), posterior[name][None]) for name in posterior.parameters}, draws),
        "observed_data": ({"x": (axes, posterior.observed)}, {}),
    }
    if len(posterior.predictive):
        kept = plotted_draws([posterior.predictive])
        values = as_counts(posterior.predictive[None, kept], posterior.observed)
        groups["posterior_predictive"] = {"x": ([*draws, *axes], values)}, draws | {"draw": kept}
    return _container(groups)


def result_to_arviz(result: Result) -> Any:
    grid, posteriors = Grid.of(result), list(result.values())
    draws = {"chain": [0], "draw": np.arange(len(result.first.samples))}
    cases = {grid.dimension: grid.names}
    theta = {
        name: ([*draws, *cases], np.transpose([one[name] for one in posteriors])[None])
        for name in result.first.parameters
    }
    groups: dict[str, Any] = {
        "posterior": (theta, draws | cases),
        "observed_data": grid.laid_out({}, [one.observed for one in posteriors])[::-1],
        "constant_data": ({"group": (list(cases), [one.case.group for one in posteriors])}, cases),
    }
    if len(result.first.predictive):
        groups["posterior_predictive"] = grid.predictive(result)[::-1]
    return _container(groups)
