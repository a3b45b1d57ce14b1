"""`hpc_abc.populate`: a population of models, from Python."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.jobfile import parse
from hpc_abc.parallel import launch
from hpc_abc.parallel.pool import Pool
from hpc_abc.populations.biomarkers import Biomarkers, checked_biomarkers, read_biomarkers
from hpc_abc.populations.cautions import cautions
from hpc_abc.populations.inputs import make_inputs
from hpc_abc.populations.result import Population, by_cohort
from hpc_abc.populations.run import run_populations
from hpc_abc.populations.settings import BUILT_IN, ONLY_COHORT, PopulationSettings
from hpc_abc.populations.store import Populations
from hpc_abc.running.users.returned import labels_of
from hpc_abc.wording import unknown


def _frame(source: str, table: Any, outputs: Sequence[str]) -> pd.DataFrame:
    """An array's columns are the outputs, in order."""
    try:
        if isinstance(table, pd.DataFrame | Mapping):
            return pd.DataFrame(table).rename(columns=str)
        frame = pd.DataFrame(np.ma.filled(np.ma.asarray(table, float), np.nan))
        return frame.set_axis(outputs or [f"y{k + 1}" for k in frame.columns], axis=1)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{source} should have a row for each observation and a column for each output: {error}"
        ) from None


def _biomarkers(source: str, table: Any, settings: PopulationSettings) -> Biomarkers:
    if isinstance(table, str | os.PathLike):
        return read_biomarkers(Path(table), settings.output_units)
    frame = _frame(source, table, list(settings.output_units))
    synthetic = "synthetic" in frame and bool(frame["synthetic"].isin(["yes", True]).any())
    if strangers := [name for name in frame.columns if name not in (*settings.output_units, "synthetic")]:
        raise InputError(f"{source}: {unknown('column', strangers[0], settings.output_units)}")
    names = tuple(name for name in settings.output_units if name in frame)
    values = frame[list(names)].apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    if not names or frame.columns.has_duplicates:
        raise InputError(f"{source} needs at least one column of outputs, and each only once")
    if (bad := ~np.isfinite(values) & frame[list(names)].notna().to_numpy()).any():
        row, column = np.argwhere(bad)[0]
        raise InputError(f"{source}: {names[column]} is not a number in row {row}. A missing value is NaN")
    return checked_biomarkers(source, names, values, synthetic)


def populate(
    function: Callable[[np.ndarray], Any] | str,
    box: Mapping[str, tuple[float, float]],
    data: Any,
    *,
    held_out: Any = None,
    out: Path | str | None = None,
    workers: int | None = 1,
    quiet: bool = False,
    **settings: Any,
) -> Population:
    """Find parameter sets in `box` whose outputs are distributed like `data` (Lawson et al. 2018).

    function: deterministic; takes theta (parameters,) in the order of the box and returns (outputs,), with
        NaN to reject it. A dict, Series or DataFrame is matched to the outputs by name.
        It may also be "module:function", or the name of a built-in model.
    data, held_out: an array (observations, outputs), a DataFrame, a dict of columns, or the path of a table.
        NaN is a value that an observation lacks.
        Columns are in the function's order, unless `outputs` names that order, as it must for a path.
    out: a store to write, which also makes the run resumable.
    workers: local processes; None is one for each core. Under mpirun every rank gets the result.
    settings: the keys of a job file, such as particles=2000, seed=0, outputs=[...] or vectorised=True.
    """

    def drive(pool: Pool) -> Populations:
        model = function if own is None else f"python:{getattr(own, '__name__', 'function')}"
        keys = settings | {"model": model, "box": box}
        if model not in BUILT_IN and "outputs" not in keys and not isinstance(data, str | os.PathLike):
            keys["outputs"] = [name for name in _frame("data", data, ()).columns if name != "synthetic"]
        parsed = parse(PopulationSettings, keys)
        cohorts = {ONLY_COHORT: _biomarkers("data", data, parsed)}
        others = {} if held_out is None else {ONLY_COHORT: _biomarkers("held_out", held_out, parsed)}
        named = "outputs" in settings or bool(labels_of(data))
        inputs = make_inputs(parsed, cohorts, others, function=own, named=named)
        return run_populations(pool, inputs, Path(out) if out else None, quiet=quiet)

    own = function if callable(function) else None
    if own is None and not isinstance(function, str):
        raise InputError(f"function should be a function or a model's name, not {function!r:.60}")
    result = launch(drive, workers, everywhere=True)
    for caution in cautions(result):
        warnings.warn(caution, stacklevel=2)
    return by_cohort(result)[ONLY_COHORT]
