"""Simulated cases whose true parameters are known, for simulation-based calibration of any model."""

from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import SimulationError
from hpc_abc.files.jobs.inference import ValidationSettings
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.cases import measured
from hpc_abc.running.cautions import without_fit_warnings
from hpc_abc.running.resumable import Session
from hpc_abc.running.table import simulate_cases

ATTEMPTS = 50  # for each case


class Truth(NamedTuple):
    case: Case
    tried: Batch  # the last row is the truth; the others failed


def _draw(
    model: Model, validation: ValidationSettings, pattern: Case, names: list[str], attempt: int
) -> Batch:
    # The prior must not see the pattern's own values, which are not those that will be inferred.
    prior, seed = model.prior(replace(pattern, observed=pattern.observed * np.nan)), model.settings.seed
    keys = np.hstack([simulation_keys(1, seed, name, "truth", attempt) for name in names])
    if validation.truth:
        return Batch(np.tile([validation.truth[name] for name in prior.names], (len(names), 1)), keys)
    return Batch(
        np.vstack([prior.sample(1, generator(seed, name, "truth", attempt)) for name in names]), keys
    )


def simulate_truths(
    session: Session, model: Model, validation: ValidationSettings, design: Cohort
) -> list[Truth]:
    """Cases with the conditions and gaps of those of `design` in turn.

    A draw whose simulation is not finite is recorded and drawn again. The samplers reject such draws too,
    so both sides condition on success, and calibration stays exact.
    """
    patterns = dict(zip(map(validation.name, range(1, validation.cases + 1)), cycle(design.cases)))
    blocks = Blocks(min(model.block, 1), model.prior(None).arguments)
    tried: dict[str, list[Batch]] = {name: [] for name in patterns}
    cases: dict[str, Case] = {}
    for attempt in range(ATTEMPTS):
        waiting: dict[Case, list[str]] = {}
        for name, pattern in patterns.items():
            if name not in cases:
                waiting.setdefault(pattern, []).append(name)
        batches = {
            pattern: _draw(model, validation, pattern, names, attempt) for pattern, names in waiting.items()
        }
        results = simulate_cases(
            session, model, blocks, batches, f"data {attempt + 1}" if attempt else "data"
        )
        for pattern, names in waiting.items():
            for row, name in enumerate(names):
                drawn, result = batches[pattern].rows(slice(row, row + 1)), results[pattern][row : row + 1]
                tried[name].append(drawn)
                if pattern.succeeded(result)[0]:
                    case = replace(pattern, name=name, group="", covariates={})
                    (values,) = measured(model, case, result, drawn.theta, "measured")
                    cases[name] = replace(case, observed=np.where(pattern.measured, values, np.nan))
        if len(cases) == len(patterns):
            return [Truth(cases[name], _joined(tried[name])) for name in patterns]
    last = next(tried[name][-1] for name in patterns if name not in cases)
    raise SimulationError(
        f"the simulator {model.failure} for {ATTEMPTS} draws from the prior in a row, "
        f"the last at θ = {last.theta[0].tolist()} with key {last.keys[0]}"
    )


def _joined(batches: list[Batch]) -> Batch:
    return Batch(np.vstack([batch.theta for batch in batches]), np.hstack([batch.keys for batch in batches]))


def with_truth(model: Model, posterior: Posterior, truth: Truth) -> Posterior:
    """The draws that failed count among the case's failures."""
    theta, keys, _ = truth.tried
    failures = posterior.failures.joined(model.prior(None).arguments(theta[:-1]), keys[:-1])
    return replace(
        without_fit_warnings(posterior), record=posterior.record._replace(failures=failures), truth=theta[-1]
    )
