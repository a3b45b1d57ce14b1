"""ABCpy's journals, to stores and back. Neither way needs ABCpy."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.atomic import replacing
from hpc_abc.files.stores.result import check_storable
from hpc_abc.problem.batch import generator
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import LEVELS
from hpc_abc.problem.result import ONLY, Calls, Posterior, Result
from hpc_abc.problem.sample import Failures, History, Sample
from hpc_abc.running.loading import open_result
from hpc_abc.running.users.model import OwnModel
from hpc_abc.samplers.resampling import systematic
from hpc_abc.wording import unknown

_ARRAY_MAKERS = ("array", "ndarray", "dtype", "_reconstruct", "scalar", "_frombuffer")
IMPORTED = "these draws were imported from an ABCpy journal, which holds neither the data nor the prior."


class _Journal:
    """Takes the attributes of ABCpy's class."""


class _Reader(pickle.Unpickler):
    """Builds only what journals are made of. That narrows what a file can do; it is no sandbox."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("abcpy.output", "Journal"):
            return _Journal
        parts = module.replace("numpy.core", "numpy._core")
        if parts in ("numpy", "numpy._core.multiarray", "numpy._core.numeric") and name in _ARRAY_MAKERS:
            return super().find_class(parts, name)
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is no part of a journal")


def component_names(name: str, count: int, taken: Any) -> list[str]:
    """ABCpy's variables may be vectors, and may share a name."""
    stem, copy = name, 1
    while stem in taken or f"{stem}_0" in taken:
        copy += 1
        stem = f"{name}{copy}"
    return [stem] if count == 1 else [f"{stem}_{i}" for i in range(count)]


def _last_generation(journal: Any) -> tuple[tuple[str, ...], Sample]:
    named = journal.names_and_parameters[-1]
    count = len(next(iter(named.values())))
    columns: dict[str, np.ndarray] = {}
    for name, values in named.items():
        values = np.asarray(values, float).reshape(count, -1)
        columns |= zip(component_names(str(name), values.shape[1], columns), values.T, strict=True)
    if journal.accepted_parameters and len(journal.accepted_parameters[-1][0]) != len(named):
        raise ValueError("some parameters share a name, so the journal cannot tell them apart")
    weights = np.asarray(journal.weights[-1], float).reshape(count) if journal.weights else np.ones(count)
    theta = np.column_stack(list(columns.values()))
    are_weights = np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0
    if not (np.isfinite(theta).all() and are_weights):
        raise ValueError("its parameters or weights are not valid numbers")
    with np.errstate(divide="ignore"):
        rows = systematic(np.log(weights), count, generator("journal"))
    distance = np.full(count, np.nan)
    if journal.distances and np.size(journal.distances[-1]) == count:
        distance = np.asarray(journal.distances[-1], float).reshape(count)
    _, key = np.unique(theta[rows], axis=0, return_inverse=True)
    unrecorded = np.full(1, np.nan)
    history = History(
        np.array([0, *journal.number_of_simulations][-1:], int), unrecorded, unrecorded, unrecorded
    )
    failures = Failures(theta[:0], np.empty(0, np.uint64))
    record = distance[rows], distance[rows], key.astype(np.uint64), rows, np.nan, "budget", history, failures
    return tuple(columns), Sample(theta[rows], *record)


def read_journal(path: Path) -> Result:
    """The journal's last generation. Unequal weights are resampled to equal ones."""
    try:
        with path.open("rb") as file:
            journal = _Reader(file).load()
        parameters, record = _last_generation(journal)
        configuration = {str(key): f"{value!s:.200}" for key, value in journal.configuration.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{path} cannot be read as a journal of ABCpy: {error}") from None
    settings = {"simulator": "ABCpy", "named": False, "journal": configuration}
    check_storable(model := OwnModel(settings, dict.fromkeys(parameters, np.full(len(LEVELS), np.nan))))
    calls, nothing = Calls(*record.failures[:2]), np.empty((0, 0))
    posterior = Posterior(
        parameters, Case(ONLY, np.empty(0)), record, nothing, nothing, calls, warnings=(IMPORTED,)
    )
    return Result([posterior], model, {})


class _Writer(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        """Arrays as lists: NumPy 2's own pickles do not load in the NumPy 1.23 that ABCpy needs."""
        return (np.array, (thing.tolist(),)) if isinstance(thing, np.ndarray) else NotImplemented


def _journal_attributes(
    parameters: tuple[str, ...], sample: Sample, settings: dict[str, Any]
) -> dict[str, Any]:
    count = len(sample.theta)
    named = {
        name: [[x] for x in column[:, None]] for name, column in zip(parameters, sample.theta.T, strict=True)
    }
    return {
        "accepted_parameters": [[list(row[:, None]) for row in sample.theta]],
        "names_and_parameters": [named],
        "accepted_simulations": [],
        "accepted_cov_mats": [],
        "weights": [np.full((count, 1), 1 / count)],
        "ESS": [float(count**2 / np.sum(np.unique(sample.key, return_counts=True)[1] ** 2))],
        "distances": [sample.distance],
        "configuration": {"n_samples": count, "hpc_abc": settings},
        "number_of_simulations": [sample.simulations],
        "_type": 0,
    }


def write_journal(source: Path, out: Path, run: str | None) -> None:
    """One donor or data set of a store."""
    result = open_result(source)
    if run is None and len(result) > 1:
        raise InputError(f"a journal holds one posterior, but {source} has {len(result)}. Give --run NAME")
    if run is not None and run not in result:
        raise InputError(unknown(result.model.dimension, run, result))
    state, posterior = io.BytesIO(), result[run] if run else result.first
    _Writer(state, 2).dump(_journal_attributes(posterior.parameters, posterior.record, result.model.record()))
    # Pickle's opcodes for: make a Journal, then give it this state. The state's own STOP comes last.
    with replacing(out) as temporary:
        temporary.write_bytes(b"cabcpy.output\nJournal\n)\x81" + state.getvalue()[:-1] + b"b.")
