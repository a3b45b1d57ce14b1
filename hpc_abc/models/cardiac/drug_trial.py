"""Runs a finished population of heart cells under each dose of some drugs."""

import tempfile
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.fingerprint import fingerprint
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.models.cardiac.drug_store import Trial, read_trial, write_trial
from hpc_abc.models.cardiac.drug_table import Doses
from hpc_abc.models.cardiac.population import HeartCell, Paced
from hpc_abc.parallel.pool import Pool
from hpc_abc.populations.job import fixed_batch
from hpc_abc.populations.store import Populations
from hpc_abc.problem.batch import Batch
from hpc_abc.running.resumable import Session
from hpc_abc.running.stored import compute_once
from hpc_abc.running.table import simulate_all

MAX_CELLS = 2_000_000  # members times doses


@dataclass(frozen=True)
class _Dosed:
    """A row of a batch is a member and a dose. It gives the biomarkers and then the status, at each rate."""

    paced: Paced
    factors: np.ndarray  # (members, constants)
    remaining: np.ndarray  # (1 + doses, constants)

    def warm_up(self) -> None:
        self.paced.warm_up()

    def __call__(self, batch: Batch) -> np.ndarray:
        dose, member = batch.theta.astype(int).T
        beats = self.paced.last_beats(self.factors[member] * self.remaining[dose])
        return np.stack([np.column_stack([beat.biomarkers, beat.status]) for beat in beats], axis=1)


def _heart_cell(populations: Populations) -> HeartCell:
    model = populations.settings.built_in
    if not isinstance(model, HeartCell):
        raise InputError(
            f"drugs need a population of heart cells, but this one is of {populations.settings.model!r}. "
            "To scale that model's parameters, give its job a [block]"
        )
    return model


def _paced(model: HeartCell, populations: Populations, constants: tuple[str, ...]) -> Paced:
    """From the store's own copy of the model file. Its warning of idle constants would name that copy."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        copy = Path(folder, "model")
        copy.write_bytes(populations.source)
        try:
            return model.paced(constants, copy)
        except InputError as error:
            cause = str(error).removeprefix(f"{copy}: ")
            raise InputError(
                f"the drugs' currents must be constants of the population's model: {cause}"
            ) from None


def dosed_cells(populations: Populations, doses: Doses, beats: int | None) -> _Dosed:
    """A current that the population does not vary has the factor 1."""
    model = _heart_cell(populations)
    constants = tuple(dict.fromkeys((*populations.parameters, *doses.currents)))
    theta = np.vstack([cohort.member_theta for cohort in populations.cohorts])
    if len(theta) * len(doses.drugs) > MAX_CELLS:
        raise InputError(
            f"{len(theta):,} members at {len(doses.drugs):,} doses are past the limit of {MAX_CELLS:,} "
            "cells. Split the table of drugs"
        )
    factors = np.ones((len(theta), len(constants)))
    factors[:, : theta.shape[1]] = theta
    remaining = np.ones((1 + len(doses.drugs), len(constants)))
    remaining[1:, list(map(constants.index, doses.currents))] = doses.remaining
    paced = _paced(model, populations, constants)
    for name in doses.currents:
        if ("factor", constants.index(name)) not in paced.cell.equations.nodes:
            raise InputError(f"{name} is zero or unused in the model, so any block of it would look harmless")
    return _Dosed(replace(paced, beats=beats or model.beats), factors, remaining)


def run_trial(
    pool: Pool, populations: Populations, doses: Doses, out: Path | None, beats: int | None = None
) -> Trial:
    """Simulate and write `out`, or resume, or read `out` if it is already finished."""
    model, dosed = _heart_cell(populations), dosed_cells(populations, doses, beats)
    cohorts = np.array([cohort.name for cohort in populations.cohorts for _ in cohort.member_theta])
    settings = {
        "title": model.title,
        "beats": dosed.paced.beats,
        "synthetic population": populations.synthetic,
    }
    identity = settings | flat(model.model_dump(mode="json"), "model's ")
    identity["checksum of the population"] = fingerprint((populations.source, dosed.factors, cohorts))
    identity["checksum of the drugs"] = fingerprint((tuple(doses), populations.parameters))

    def compute(session: Session) -> Trial:
        shape = len(dosed.remaining), len(cohorts)
        pairs = np.indices(shape, float).reshape(2, -1).T
        results = simulate_all(session, dosed, fixed_batch(pairs), "drugs")
        results = results.reshape(*shape, *results.shape[1:])
        rates = 1000 / np.array(dosed.paced.periods)
        meanings = model.meanings(doses.currents, populations.source)
        currents = {name: meanings[name].words for name in doses.currents}
        recorded = settings | {"currents": currents, "population": populations.settings.recorded()}
        return Trial(recorded, doses, cohorts, rates, results[..., :-1], results[..., -1].astype(np.int8))

    return compute_once(pool, out, identity, compute, read_trial, partial(write_trial, identity=identity))
