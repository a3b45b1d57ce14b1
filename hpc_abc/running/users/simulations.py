"""From the simulations that a user already has, as they were given, to checked arrays."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.files.jobs.jobfile import file_path
from hpc_abc.problem.archive import MOST_ARCHIVED, Given
from hpc_abc.problem.batch import generator
from hpc_abc.problem.case import Cohort
from hpc_abc.problem.inverse import positions
from hpc_abc.problem.joint import JointPrior
from hpc_abc.problem.model import Model
from hpc_abc.running.banks import checksum, design, has_same_conditions, obstacle
from hpc_abc.running.users.importing import own_traceback
from hpc_abc.running.users.model import OwnModel
from hpc_abc.running.users.returned import labels_of
from hpc_abc.running.users.simulator import Simulator
from hpc_abc.wording import listed


def _columns(theta: Any, prior: JointPrior) -> dict[str, np.ndarray]:
    """By name. A table may have other columns too; an array may have the constants or not."""
    if hasattr(theta, "keys") and getattr(theta, "ndim", 2) == 2 and labels_of(theta):
        if missing := [name for name in prior.names if name not in theta]:
            raise InputError(f"reuse: theta has {listed(labels_of(theta))}, and lacks {listed(missing)}")
        names, table = [name for name in prior.order if name in theta], None
    else:
        names, table = list(prior.order), theta
    try:
        table = np.column_stack([theta[name] for name in names]) if table is None else table
        table = np.asarray(table, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"reuse: theta should be a table of numbers: {error}") from None
    table = table[:, None] if table.ndim == 1 and len(prior.names) == 1 else table
    for order in (names, prior.names):
        if table.shape[1:] == (len(order),) and len(table):
            return dict(zip(order, table.T, strict=True))
    raise InputError(
        f"reuse: theta has the shape {table.shape}, but needs a row for each simulation, and a column for "
        f"each of {listed(prior.names)}"
    )


def _theta(given: Any, prior: JointPrior) -> np.ndarray:
    columns = _columns(given, prior)
    for name, value in prior.constants.items():
        if (others := np.flatnonzero(~np.isclose(columns.get(name, value), value, rtol=1e-6, atol=0))).size:
            raise InputError(
                f"reuse: row {others[0]} has {name} = {columns[name][others[0]]:g}, but the prior fixes it "
                f"at {value:g}"
            )
    return np.column_stack([columns[name] for name in prior.names])


def _position(theta: np.ndarray, prior: JointPrior) -> np.ndarray:
    position = positions(prior, theta, generator("positions"))
    if not (outside := np.flatnonzero(np.isnan(position).any(axis=1))).size:
        return position
    row = outside[0]
    column = int(np.isnan(position[row]).argmax())
    name = prior.names[column]
    cause = f"has {name} = {theta[row, column]:g}, and its prior is {prior.marginals[name]}"
    with np.errstate(all="ignore"):
        if np.isnan(positions(prior.unconstrained(), theta[[row]], generator("positions"))).sum() == 0:
            cause = "breaks the constraint"
    raise InputError(
        f"reuse: {len(outside):,} of the {len(theta):,} simulations lie outside the prior. "
        f"Row {row} {cause}. Check the order and units of theta's columns. If they are right, leave out "
        "those rows, which does no harm"
    )


def _rows(x: Any, is_labelled: bool) -> Any:
    """The result of each simulation. It has labels only if the data have, as a summary expects either."""
    if isinstance(x, Mapping):
        return [dict(zip(x, values, strict=True)) for values in zip(*x.values(), strict=True)]
    if hasattr(x, "columns") and is_labelled:
        return [row for _, row in x.iterrows()]
    return x if isinstance(x, list | tuple) or np.ma.isMA(x) else np.asarray(x)


def _results(x: Any, simulator: Simulator, count: int, is_labelled: bool) -> np.ndarray:
    """(count, *the data's shape), after the gaps and the summary."""
    try:
        if simulator.reduce or (isinstance(x, Mapping) and not simulator.labels):
            x = _rows(x, is_labelled)
        found = len(next(iter(x.values()))) if isinstance(x, Mapping) else len(x)
        if found != count:
            raise SimulationError(f"theta has {count:,} rows, but x has {found:,}")
        return np.array(simulator.as_simulated(x, count, "x"), float)
    except SimulationError as error:
        raise InputError(
            f"reuse: x should have a result of the simulator for each row of theta: {error}"
        ) from None
    except Exception as error:
        raise InputError(
            f"reuse: x cannot be read as the simulator's results.\n{own_traceback(error)}"
        ) from None


def _given(theta: Any, x: Any, model: Model, cohort: Cohort, is_labelled: bool) -> Given:
    first, prior = cohort.cases[0], model.prior(None)
    if cause := obstacle(model, first):
        raise InputError(f"reuse: {cause}")
    assert isinstance(model, OwnModel) and isinstance(prior, JointPrior)
    if not all(has_same_conditions(first, case) for case in cohort.cases):
        raise InputError(
            "reuse: arrays hold simulations under one set of conditions, but these data sets have several. "
            "Infer those that share their conditions together"
        )
    theta = _theta(theta, prior)
    position, cases = _position(theta, prior), {design(case): case for case in cohort.cases}
    # Shuffled, as they may be sorted by θ, and some may have to go.
    most = MOST_ARCHIVED // (first.observed.size + 2 * len(prior.names))
    rows = generator("given").permutation(len(theta))[:most]
    results = {
        key: _results(x, model.simulator(case), len(theta), is_labelled)[rows] for key, case in cases.items()
    }
    if not first.succeeded(own := results[design(first)]).any():
        raise InputError("reuse: every row of x has NaN or infinity where the data have a value")
    return Given(theta[rows], position[rows], results, len(theta), checksum(theta[rows], own))


def _read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return arrays["theta"], arrays["x"]
    except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} should be saved by np.savez(path, theta=theta, x=x): {error}") from None


def reused(reuse: Any, model: Model, cohort: Cohort, is_labelled: bool) -> Path | Given | None:
    """A store's path, or the simulations of a pair of arrays or of a file of them."""
    if isinstance(reuse, str | os.PathLike):
        path = file_path(reuse) if reuse else None  # type: ignore[arg-type]
        if path is None or path.suffix != ".npz":
            return path
        reuse = _read_arrays(path)
    if not isinstance(reuse, tuple | list) or len(reuse) != 2:
        raise InputError(
            f"reuse should be the path of a store, or a pair (theta, x), not {type(reuse).__name__}"
        )
    return _given(reuse[0], reuse[1], model, cohort, is_labelled)
