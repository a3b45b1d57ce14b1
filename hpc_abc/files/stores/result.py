"""The store of any model's `Result`. docs/store.md describes its groups."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpc_abc import registry
from hpc_abc.errors import InputError
from hpc_abc.files.identity import to_json
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.archives import read_archives, write_archives
from hpc_abc.files.stores.arrays import Grid, read_rows, read_stacked, write_rows
from hpc_abc.files.stores.emulators import read_emulators, write_emulators
from hpc_abc.files.stores.hdf5 import read_array, write_group
from hpc_abc.files.stores.learned import read_learned, write_learned
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import LEVELS, Model
from hpc_abc.problem.result import Calls, Fit, Posterior, Result
from hpc_abc.problem.sample import Failures, History, Sample

FOR_EACH_DRAW = ("distance", "energy", "key", "ancestor")
ERRORS = ("log_evidence_error", "mean_error", "spread_error")  # of each run
# In `constant_data`, beside the conditions that are single numbers.
OF_A_CASE = ("group", "recorded", "conditions", "gaps", "shape")


def _is_storable(name: str, dimension: str) -> bool:
    return name not in ("chain", "draw", dimension, ".", "") and "/" not in name and name.isprintable()


def check_storable(model: Model) -> None:
    for name in model.names:
        if not _is_storable(name, model.dimension):
            raise InputError(f"a store cannot hold a parameter named {name!r}. Rename it")


def _facts(cases: Sequence[Case], dimension: str) -> dict[str, list[Any]]:
    facts: dict[str, list[Any]] = {
        "group": [case.group for case in cases],
        "recorded": [json.dumps(case.covariates) for case in cases],
        "conditions": [to_json(case.conditions) for case in cases],
        "gaps": [to_json(case.gaps) for case in cases],
        "shape": [json.dumps(case.observed.shape) for case in cases],
    }
    for name in cases[0].conditions:  # once more, for xarray
        values = [case.conditions.get(name) for case in cases]
        if (
            name not in facts
            and _is_storable(name, dimension)
            and all(isinstance(x, float | int) for x in values)
        ):
            facts[name] = [float(value) for value in values]  # type: ignore[arg-type]
    return facts


def _write_by_case(file: h5py.File, result: Result, group: str, columns: dict[str, Any]) -> None:
    names = {result.model.dimension: list(result)}
    write_group(file, group, names, {name: (list(names), values) for name, values in columns.items()})


def _write_by_draw(file: h5py.File, result: Result, group: str, columns: dict[str, Any]) -> None:
    draws = range(len(result.first.samples))
    coordinates = {"chain": [0], "draw": draws, result.model.dimension: list(result)}
    arrays = {name: (list(coordinates), np.transpose(values)[None]) for name, values in columns.items()}
    write_group(file, group, coordinates, arrays)


def _write_draws(file: h5py.File, result: Result) -> None:
    records, parameters = [posterior.record for posterior in result.values()], result.first.parameters
    theta = {name: [record.theta[:, i] for record in records] for i, name in enumerate(parameters)}
    _write_by_draw(file, result, "posterior", theta)
    statistics = {name: [getattr(record, name) for record in records] for name in FOR_EACH_DRAW}
    _write_by_draw(file, result, "sample_stats", statistics)


def _write_cases(file: h5py.File, result: Result) -> None:
    """The groups that have one value for each case."""
    posteriors, write_fn = list(result.values()), partial(_write_by_case, file, result)
    runs: dict[str, Any] = {
        name: [getattr(posterior.record, name) for posterior in posteriors]
        for name in ("log_evidence", "stop", "simulations", *ERRORS)
    }
    runs["failed"] = [posterior.failures.total for posterior in posteriors]
    runs["versions"] = [json.dumps(posterior.versions) for posterior in posteriors]
    write_fn("runs", runs)
    fits = [(p.fit.p, int(p.fit.misfit), -1 if p.fit.wild is None else p.fit.wild) for p in posteriors]
    write_fn("fit", dict(zip(Fit._fields, zip(*fits, strict=True), strict=True)))
    write_fn("warnings", {"text": ["\n".join(posterior.warnings) for posterior in posteriors]})
    write_fn("constant_data", _facts(result.cohort.cases, result.model.dimension))
    if result.first.truth is not None:
        truths = np.array([posterior.truth for posterior in posteriors])
        write_fn("truth", dict(zip(result.first.parameters, truths.T, strict=True)))


def _write_values(file: h5py.File, result: Result) -> None:
    """The data, and the simulations of them."""
    grid, model = Grid.of(result), result.model
    grid.write_observed(file, [posterior.observed for posterior in result.values()])
    is_whole = grid.write_predictive(file, result)
    if model.has_noise or model.splits_outputs or not is_whole:  # else they are the same
        grid.write_draws(file, "simulated", [posterior.simulated for posterior in result.values()])


def _write_logs(file: h5py.File, result: Result) -> None:
    """The tables whose lengths differ from case to case."""
    posteriors = list(result.values())
    arguments = result.model.record().get("arguments", result.first.parameters)
    write_rows(file, "history", [one.record.history._asdict() for one in posteriors])
    write_rows(file, "failures", [Calls(*one.failures[:2])._asdict() for one in posteriors], arguments)
    write_rows(file, "failed_calls", [one.failed_calls._asdict() for one in posteriors], arguments)


def write_result(path: Path, result: Result) -> None:
    model = result.model
    with hdf5.writing(path, model.kind, result.identity, model.record()) as file:
        file.attrs["synthetic"] = int(result.synthetic)
        _write_draws(file, result)
        _write_cases(file, result)
        _write_values(file, result)
        _write_logs(file, result)
        quantiles = {"theta": (["level", "parameter"], model.prior_quantiles)}
        write_group(file, "prior_quantiles", {"level": LEVELS, "parameter": model.names}, quantiles)
        if result.learned:
            write_learned(file, result.learned)
        write_emulators(file, result.emulators)
        archives = [posterior.archive for posterior in result.values()]
        write_archives(file, archives, {model.dimension: list(result)}, result.first.parameters)


def _column(file: h5py.File, group: str, name: str, missing: Any, cases: int) -> list[Any]:
    """A value for each case. Format 1 lacks some columns."""
    return read_array(file[group], name).tolist() if name in file.get(group, ()) else [missing] * cases


def _conditions(text: str) -> dict[str, Any]:
    return {
        name: np.array(x["array"]) if isinstance(x, dict) and "array" in x else x
        for name, x in json.loads(text).items()
    }


def _read_cases(file: h5py.File, model: Model, grid: Grid) -> list[Case]:
    observed, count = grid.read_observed(file), len(grid.names)
    groups, recorded, conditions, gaps = (
        _column(file, "constant_data", name, missing, count)
        for name, missing in zip(OF_A_CASE, ("", "{}", "{}", "null"), strict=False)
    )
    if "constant_data" in file and read_array(file["constant_data"], model.dimension).tolist() != grid.names:
        raise ValueError("its groups differ in their cases")
    singles = [name for name in file.get("constant_data", ()) if name not in (*OF_A_CASE, model.dimension)]
    numbers = {name: read_array(file["constant_data"], name).tolist() for name in singles}
    return [
        Case(
            name,
            observed[i],
            _conditions(conditions[i]) or grid.shared | {key: values[i] for key, values in numbers.items()},
            groups[i],
            json.loads(recorded[i]),
            json.loads(gaps[i]),
        )
        for i, name in enumerate(grid.names)
    ]


def _read_records(file: h5py.File, parameters: Sequence[str], count: int) -> list[Sample]:
    evidence, stop, failed = (
        read_array(file["runs"], name).tolist() for name in ("log_evidence", "stop", "failed")
    )
    failures = read_rows(file["failures"], Calls._fields, count)
    columns = zip(
        read_stacked(file["posterior"], parameters, cases=2)[:, 0],
        *(read_array(file["sample_stats"], name)[0].T for name in FOR_EACH_DRAW),
        evidence,
        stop,
        [History(*history) for history in read_rows(file["history"], History._fields, count)],
        [Failures(theta, key, total) for (theta, key), total in zip(failures, failed, strict=True)],
        *(_column(file, "runs", name, np.nan, count) for name in ERRORS),
        strict=True,
    )
    return list(map(Sample._make, columns))


def _read_truth(file: h5py.File, parameters: Sequence[str], count: int) -> Any:
    if "truth" not in file:
        return [None] * count
    if "parameter" in file["truth"] and "parameter" not in parameters:  # a user's model, in format 1
        return read_array(file["truth"], "theta")
    return np.column_stack([read_array(file["truth"], name) for name in parameters])


def _read_posteriors(file: h5py.File, model: Model, brief: bool) -> list[Posterior]:
    grid = Grid.read(file, model)
    cases, count = _read_cases(file, model, grid), len(grid.names)
    parameters = tuple(name for name in file["posterior"] if name not in ("chain", "draw", model.dimension))
    records = _read_records(file, parameters, count)
    is_spare = brief and "simulated" in file
    predictive = grid.no_draws() if is_spare else grid.read_predictive(file, len(records[0].theta))
    if parameters[: len(model.names)] != model.names or not all(np.isfinite(r.theta).all() for r in records):
        raise ValueError(f"its draws are not finite values of {', '.join(model.names)}")
    if "failed_calls" in file:
        calls = [Calls(*pair) for pair in read_rows(file["failed_calls"], Calls._fields, count)]
    else:
        calls = [Calls(record.failures.theta[:0], record.failures.key[:0]) for record in records]
    fits = zip(
        *(_column(file, "fit", *pair, count) for pair in zip(Fit._fields, (np.nan, 0, -1), strict=True)),
        strict=True,
    )
    columns = zip(
        cases,
        records,
        grid.read_draws(file, "simulated") if "simulated" in file else predictive,
        predictive,
        calls,
        [Fit(p, bool(misfit), None if wild < 0 else wild) for p, misfit, wild in fits],
        [tuple(text.splitlines()) for text in _column(file, "warnings", "text", "", count)],
        map(json.loads, _column(file, "runs", "versions", file.attrs["versions"], count)),
        _read_truth(file, parameters, count),
        [None] * count if brief else read_archives(file, count),
        strict=True,
    )
    return [Posterior(parameters, *row) for row in columns]


def read_result(path: Path, brief: bool = False) -> Result:
    """As the file has it. `running.loading.open_result` adds what a store of format 1 lacks.

    If `brief`, it is without the archives and the simulations with noise, which no estimate or check needs.
    """
    with hdf5.reading(path) as file:
        settings, kind = hdf5.record(file, "settings"), str(file.attrs["kind"])
        if kind not in ("study", "inference"):
            raise InputError(f"{path} is a store of the kind {kind!r}, which holds no posteriors")
        quantiles: dict[str, np.ndarray] = {}
        if group := file.get("prior_quantiles"):
            quantiles |= zip(
                read_array(group, "parameter").tolist(), read_array(group, "theta").T, strict=True
            )
        model = registry.model_class(settings).from_record(settings, quantiles)
        return Result(
            _read_posteriors(file, model, brief),
            model,
            hdf5.record(file, "identity"),
            bool(file.attrs.get("synthetic", settings.get("synthetic") or "truth" in file)),
            read_learned(file) if "summaries" in file else None,
            int(file.attrs["format_version"]),
            read_emulators(file),
        )
