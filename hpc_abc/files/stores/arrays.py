"""The arrays of many cases as the rectangular variables that xarray and ArviZ read."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import h5py
import numpy as np

from hpc_abc.files.stores.hdf5 import read_array, write_group
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Result

MOST_COUNTED = 2**53  # beyond it every float is whole
PREDICTIVE = "posterior_predictive"
Shape = tuple[int, ...]
Laid = tuple[dict[str, Any], dict[str, Any]]  # coordinates, and variables with their dimensions


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """The smallest that holds each, with axes of length 1 added after its own."""
    axes = max(map(len, shapes))
    return tuple(np.max([shape + (1,) * (axes - len(shape)) for shape in set(shapes)], axis=0).tolist())


def _corner(shape: Shape, axes: int) -> tuple[Any, ...]:
    return ..., *map(slice, shape), *[0] * (axes - len(shape))


def plotted_draws(draws: Sequence[np.ndarray]) -> np.ndarray:
    """The numbers of those that some case has a value of. ArviZ's densities fail on a draw with none."""
    has_value = np.any([np.isfinite(own).reshape(len(own), -1).any(axis=1) for own in draws], axis=0)
    return np.flatnonzero(has_value | ~has_value.any())


def as_counts(draws: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Integers, if all are whole. ArviZ then draws histograms, which a constant draw does not break."""
    are_whole = all((np.abs(x) < MOST_COUNTED).all() and (x == x.round()).all() for x in (observed, draws))
    return draws.astype(np.int64) if are_whole else draws


class Grid(NamedTuple):
    """Each case's values lie in a corner of one shape, and NaN fills the rest."""

    dimension: str
    names: list[str]
    shapes: list[Shape]
    outputs: list[str]  # if each has a variable of its own; else there is one, `x`
    shared: dict[str, np.ndarray]  # the axis that those variables lie along

    @classmethod
    def of(cls, result: Result) -> "Grid":
        shapes = [posterior.observed.shape for posterior in result.values()]
        return cls._made(result.model, list(result), shapes, result.first.case.conditions.__getitem__)

    @classmethod
    def read(cls, file: h5py.File, model: Model) -> "Grid":
        names, observed = read_array(file["runs"], model.dimension).tolist(), file["observed_data"]
        grid = cls._made(model, names, [], lambda axis: read_array(observed, axis))
        if "shape" in file.get("constant_data", ()):
            return grid._replace(
                shapes=[tuple(json.loads(text)) for text in read_array(file["constant_data"], "shape")]
            )
        return grid._replace(shapes=[grid._joined(observed, 0).shape[1:]] * len(names))

    @classmethod
    def _made(cls, model: Model, names: list[str], shapes: list[Shape], axis_fn: Any) -> "Grid":
        if model.splits_outputs and model.axis:
            outputs = [output.name for output in model.outputs]
            return cls(model.dimension, names, shapes, outputs, {model.axis.name: axis_fn(model.axis.name)})
        return cls(model.dimension, names, shapes, [], {})

    def laid_out(self, leading: dict[str, Any], arrays: Sequence[np.ndarray]) -> Laid:
        """The coordinates, and each variable with its dimensions. Those of `leading` come before the case."""
        shape = common_shape(self.shapes)
        whole = np.full((*map(len, leading.values()), len(arrays), *shape), np.nan)
        for own, values, own_shape in zip(
            np.moveaxis(whole, len(leading), 0), arrays, self.shapes, strict=True
        ):
            own[_corner(own_shape, len(shape))] = values
        axes: dict[str, Any] = self.shared
        axes = axes or {f"x_dim_{i}": range(size) for i, size in enumerate(shape)}
        coordinates = leading | {self.dimension: self.names} | axes
        parts = {name: whole[..., i] for i, name in enumerate(self.outputs)} or {"x": whole}
        return coordinates, {name: (list(coordinates), part) for name, part in parts.items()}

    def predictive(self, result: Result) -> Laid:
        """As `laid_out`, in a form that ArviZ can plot."""
        draws = [posterior.predictive for posterior in result.values()]
        kept = plotted_draws(draws)
        coordinates, variables = self.laid_out({"chain": [0], "draw": kept}, [own[kept] for own in draws])
        data = self.laid_out({}, [posterior.observed for posterior in result.values()])[1]
        for name, (dimensions, values) in variables.items():
            variables[name] = dimensions, as_counts(values, data[name][1])
        return coordinates, variables

    def write_observed(self, file: h5py.File, observed: Sequence[np.ndarray]) -> None:
        write_group(file, "observed_data", *self.laid_out({}, observed))

    def write_draws(self, file: h5py.File, group: str, draws: Sequence[np.ndarray]) -> None:
        if len(draws[0]):
            write_group(file, group, *self.laid_out({"chain": [0], "draw": range(len(draws[0]))}, draws))

    def write_predictive(self, file: h5py.File, result: Result) -> bool:
        """Whether the group holds all the draws."""
        if not (count := len(result.first.predictive)):
            return False
        coordinates, variables = self.predictive(result)
        write_group(file, PREDICTIVE, coordinates, variables)
        return len(coordinates["draw"]) == count

    def _joined(self, group: h5py.Group, leading: int) -> np.ndarray:
        """With the cases first."""
        whole = read_stacked(group, self.outputs or ["x"], leading)
        return whole if self.outputs else whole[..., 0]

    def _split(self, group: h5py.Group, leading: int) -> list[np.ndarray]:
        cases, shape = self._joined(group, leading), common_shape(self.shapes)
        if cases.shape[leading + 1 :] != shape or read_array(group, self.dimension).tolist() != self.names:
            raise ValueError("its groups differ in their cases or values")
        return [
            own[_corner(own_shape, len(shape))] for own, own_shape in zip(cases, self.shapes, strict=True)
        ]

    def read_observed(self, file: h5py.File) -> list[np.ndarray]:
        return self._split(file["observed_data"], 0)

    def read_draws(self, file: h5py.File, group: str) -> list[np.ndarray]:
        if group not in file:
            return self.no_draws()
        return [draws[0] for draws in self._split(file[group], 2)]

    def no_draws(self) -> list[np.ndarray]:
        return [np.empty((0, *shape)) for shape in self.shapes]

    def read_predictive(self, file: h5py.File, count: int) -> list[np.ndarray]:
        """With NaN for the draws that were left out, of `count`."""
        stored = self.read_draws(file, PREDICTIVE)
        if len(stored[0]) in (0, count):
            return stored
        kept = read_array(file[PREDICTIVE], "draw")
        if "simulated" not in file or len(np.intersect1d(kept, range(count))) != len(stored[0]):
            raise ValueError("its groups differ in their draws")
        whole = [np.full((count, *shape), np.nan) for shape in self.shapes]
        for target, draws in zip(whole, stored, strict=True):
            target[kept] = draws
        return whole


def read_stacked(group: h5py.Group, names: Sequence[str], cases: int) -> np.ndarray:
    """(cases, their other axes, names), from variables that have the cases along that axis.

    Each case lies in memory as a run leaves it, so that its sums round alike.
    """
    first = np.moveaxis(read_array(group, names[0]), cases, 0)
    whole = np.empty((*first.shape, len(names)))
    whole[..., 0] = first
    for i, name in enumerate(names[1:], 1):
        if (values := np.moveaxis(read_array(group, name), cases, 0)).shape != first.shape:
            raise ValueError(f"the variables of {group.name} differ in shape")
        whole[..., i] = values
    return whole


def write_rows(
    file: h5py.File, name: str, tables: list[dict[str, np.ndarray]], parameters: Sequence[str] = ()
) -> None:
    """One table for each run, end to end, with a column `run` that numbers them."""
    columns = {column: np.concatenate([table[column] for table in tables]) for column in tables[0]}
    columns["run"] = np.repeat(np.arange(len(tables)), [len(next(iter(table.values()))) for table in tables])
    coordinates = {"row": np.arange(len(columns["run"]))} | ({"parameter": parameters} if parameters else {})
    write_group(file, name, coordinates, {n: (("row", "parameter")[: x.ndim], x) for n, x in columns.items()})


def read_rows(group: h5py.Group, columns: Sequence[str], runs: int) -> list[tuple[np.ndarray, ...]]:
    starts = np.searchsorted(read_array(group, "run"), np.arange(1, runs))
    return list(zip(*(np.split(read_array(group, column), starts) for column in columns), strict=True))
