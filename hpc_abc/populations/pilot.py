"""A few simulations that find out, before the long work, whether a calibration can succeed at all."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.populations.biomarkers import Biomarkers
from hpc_abc.populations.density import DataDensity, density_annealer, latin_hypercube
from hpc_abc.populations.job import CalibrationRun, Model, UserFunction, calibrate, fixed_batch
from hpc_abc.populations.settings import PopulationSettings
from hpc_abc.populations.spread import FEW
from hpc_abc.problem.batch import generator
from hpc_abc.running.resumable import Session
from hpc_abc.running.table import simulate_all
from hpc_abc.running.users.programs.trial import all_failed
from hpc_abc.samplers.sabc.schedules import Tempering

PILOT, REPEATED = 200, 8  # simulations
REACH = 3  # bandwidths from a data point, within which an output counts as reaching it
SEARCH_PARTICLES, SEARCH_SWEEPS = 100, 60


def _reaches(outputs: np.ndarray, values: np.ndarray) -> bool:
    margin = REACH * DataDensity(values[:, None]).bandwidth[0]
    return bool(np.any((values >= outputs.min() - margin) & (values <= outputs.max() + margin)))


def _stray(outputs: np.ndarray, values: np.ndarray) -> float | None:
    """The farthest of a few values that the model cannot approach, if they double the data's spread."""
    gaps = np.maximum(outputs.min() - values, values - outputs.max())
    far = gaps > np.ptp(outputs) / 2
    if 0 < far.sum() <= 1 + FEW * len(values) and values.std() > 2 * values[~far].std():
        return float(values[gaps.argmax()])
    return None


def _search(
    session: Session, settings: PopulationSettings, model: Model, values: np.ndarray, run: str
) -> np.ndarray:
    """One output, pushed hard towards its data: they may lie in a corner of the box that the pilot missed."""
    particles = max(SEARCH_PARTICLES, 10 * len(settings.box))
    annealer = density_annealer(
        settings.box, values[:, None], particles, SEARCH_SWEEPS * particles, settings.seed, run
    )
    hasty = replace(annealer, schedule=Tempering(0.3, 0.3, most_sweeps=4))
    return calibrate(session, {run: CalibrationRun(model, hasty)}, "search")[run].outputs[:, 0]


def _out_of_reach(cohort: str, name: str, unit: str, values: np.ndarray, outputs: np.ndarray) -> str:
    unit = f" {unit}" if unit else ""
    return (
        f"the model can reach none of the values of {name} in {cohort!r}. "
        f"They run from {values.min():.4g} to {values.max():.4g}, but within the box the model gave "
        f"{outputs.min():.4g} to {outputs.max():.4g}{unit}. "
        "If they are in another unit, such as V for mV, convert them. Otherwise widen the box"
    )


def _obstacle(
    session: Session, settings: PopulationSettings, model: Model, cohorts: Mapping[str, Biomarkers]
) -> str:
    theta = latin_hypercube(settings.box, PILOT, generator(settings.seed, "pilot"))
    outputs = simulate_all(session, model, fixed_batch(np.vstack([theta, theta[:REPEATED]])), "pilot")
    first, again = outputs[:REPEATED], outputs[PILOT:]
    may_be_late = bool(settings.time_limit) & (np.isnan(first) | np.isnan(again))
    if not (np.isclose(first, again, rtol=1e-6, atol=0, equal_nan=True) | may_be_late).all():
        return (
            "the model gave different outputs for the same parameters. A population needs a deterministic "
            "model: fix its seed, or use hpc_abc.infer"
        )
    accepted = outputs[np.isfinite(outputs).all(axis=1)]
    if not len(accepted) and isinstance(model.function, UserFunction) and model.program:
        raise all_failed(model.function.simulator, fixed_batch(theta))
    if not len(accepted):
        return ""  # the annealer tries for longer, and has its own message
    for cohort, table in cohorts.items():
        for column, name in enumerate(table.names):
            values, reached = table.values[:, column], accepted[:, column]
            values = values[np.isfinite(values)]
            if (stray := _stray(reached, values)) is not None:
                return (
                    f"{name} is {stray:g} in a row of {cohort!r}, far from the other rows and from all that "
                    "the model gave. Correct or delete that value"
                )
            if _reaches(reached, values):
                continue
            alone = replace(model, columns=(model.columns[column],))
            reached = np.append(reached, _search(session, settings, alone, values, f"{name} of {cohort}"))
            if not _reaches(reached, values):
                return _out_of_reach(cohort, name, settings.output_units[name], values, reached)
    return ""


def check_model(
    session: Session, settings: PopulationSettings, model: Model, cohorts: Mapping[str, Biomarkers]
) -> None:
    """Refuse a model that is random, or whose outputs never come near the data of some biomarker.

    A refusal removes the checkpoint. It holds only this pilot, and would stand in the corrected job's way.
    """
    try:
        obstacle = _obstacle(session, settings, model, cohorts)
    except SimulationError:
        session.finish()
        raise
    if obstacle:
        session.finish()
        raise InputError(obstacle)
