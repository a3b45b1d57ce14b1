"""Stores of format 1: what they lack, and how to tell without their checksums that they answer a request."""

import re
from dataclasses import replace
from itertools import cycle

import numpy as np

from hpc_abc.files.identity import Identity
from hpc_abc.files.stores.hdf5 import first_difference
from hpc_abc.files.tables.privacy import anonymised, by_case
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.running.banks import has_same_conditions
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.cases import measured
from hpc_abc.running.cautions import checked, without_fit_warnings
from hpc_abc.running.request import DATA, TEACHERS, digest
from hpc_abc.samplers.sabc.annealer import vetted

REPLAYED = 5  # predictive simulations, or one call of a batched simulator
RANKED = 20  # draws, by a user's distance
UNVERIFIED = "release 0.1.0 stored too little to tell whether your code has changed since"
# Keys of a user's problem that are now written otherwise. The prior's quantiles and a replay stand in.
_REWRITTEN = re.compile(
    r"checksum of the |prior\.|named$|synthetic$|order of outputs|number of synthetic data sets"
)


def _upgraded(model: Model, posterior: Posterior) -> Posterior:
    if not posterior.observed.size:  # from a journal, which has no data to check
        return posterior
    case, simulated, noise = posterior.case, posterior.simulated, model.noise(posterior.case)
    if noise and simulated is posterior.predictive:
        # Only the noisy ones were kept: take the same errors off again.
        rng = generator(model.settings.seed, case.name, "noise")
        simulated = replace(noise, scale=-np.asarray(noise.scale)).measure(simulated, rng)
    record = vetted(posterior.record, is_classic=model.method(case).sampler.startswith("sabc"))
    if model.kind == "study":  # which left its fresh simulations out of the count
        failed = np.flatnonzero(~case.succeeded(simulated))
        keys = simulation_keys(len(simulated), model.settings.seed, case.name, "predictive")
        record = record._replace(failures=record.failures.joined(record.theta[failed], keys[failed]))
    found = checked(model, replace(posterior, record=record, simulated=simulated), posterior.warnings)
    return found if posterior.truth is None else without_fit_warnings(found)


def _as_range(prior: str) -> str:
    """scipy's `uniform(1, 5)` runs from 1 to 6."""
    if not (match := re.fullmatch(r"uniform\((?:loc=)?([-+.e\d]+), (?:scale=)?([-+.e\d]+)\)", prior)):
        return prior
    start, width = map(float, match.groups())
    return f"uniform from {start:.12g} to {start + width:.12g}"


def upgraded(result: Result) -> Result:
    """With the checks that a run now makes, and its priors as they are now written."""
    if result.model.kind == "inference":
        priors = result.model.record().get("prior", {})
        priors |= {name: _as_range(prior) for name, prior in priors.items()}
    return result.with_(_upgraded(result.model, posterior) for posterior in result.values())


def _simulated(model: Model, stored: Posterior, keys: np.ndarray) -> np.ndarray:
    """The first draws of a stored posterior, with these keys."""
    batch, blocks = Batch(stored.samples[: len(keys)], keys), Blocks(model.block)
    return blocks.unwrap(model.simulate(blocks.wrap(batch), stored.case), batch)


def _predicts_alike(stored: Posterior, model: Model) -> bool:
    """Whether the simulator still gives the first predictive draws, as far as there are any."""
    case, old = stored.case, stored.predictive[: model.block or REPLAYED]
    if not len(old):
        return True
    keys = simulation_keys(len(old), model.settings.seed, case.name, "predictive")
    fresh = measured(model, case, _simulated(model, stored, keys), stored.samples, "noise")
    ran = case.succeeded(old)  # a draw that failed may have been moved since
    return np.allclose(fresh[ran][:, case.measured], old[ran][:, case.measured], rtol=1e-6, atol=0)


def _can_replay_distances(stored: Posterior, model: Model) -> bool:
    """Not if the draws share keys, or if several components were each scaled before their mean."""
    distance_fn = model.distance(stored.case, None)
    return distance_fn is not None and not model.block and distance_fn(stored.observed[None]).size == 1


def _measures_alike(stored: Posterior, model: Model) -> bool:
    """Whether the distance still puts the first draws in the same order, which is all that a sampler uses."""
    distance_fn = model.distance(stored.case, None)
    if distance_fn is None or not _can_replay_distances(stored, model):
        return True
    fresh = distance_fn(_simulated(model, stored, stored.record.key[:RANKED]))[:, 0]
    in_old_order = fresh[np.lexsort((fresh, stored.record.distance[:RANKED]))]
    return np.allclose(in_old_order, np.sort(fresh), rtol=1e-6, atol=0)


def is_unverified(stored: Result, model: Model) -> bool:
    """Whether the store holds too little to show that a user's code is still the same."""
    if stored.format != 1 or model.kind != "inference":
        return False
    has_distance = model.distance(stored.first.case, None) is not None
    return not len(stored.first.predictive) or (
        has_distance and not _can_replay_distances(stored.first, model)
    )


def model_difference(stored: Result, model: Model, wanted: Identity, ignored: Identity) -> str:
    theirs, ours = stored.identity | ignored, wanted | ignored
    if model.kind != "inference":
        return first_difference(theirs, ours)
    theirs |= {"validation.datasets": theirs.get("number of synthetic data sets") or None}
    theirs, ours = ({key: x for key, x in one.items() if not _REWRITTEN.match(key)} for one in (theirs, ours))
    if difference := first_difference(theirs, ours):
        return difference
    if not np.allclose(stored.model.prior_quantiles, model.prior_quantiles, rtol=1e-6, atol=0):
        return "its prior is another"
    from hpc_abc.running.users.simulator import watched

    with watched():
        if not all(_predicts_alike(posterior, model) for posterior in stored.values()):
            return "its simulator or summary gave other results"
        return "" if _measures_alike(stored.first, model) else "its simulator or distance gave other results"


def comparable_cases(stored: Result, cohort: Cohort) -> tuple[Case, ...]:
    """The stored cases. In format 1, without the columns that are now left out or coded to protect people."""
    if stored.format != 1:
        return stored.cohort.cases
    now = {case.name: case.covariates for case in cohort.cases}
    plain = {key for own in now.values() for key, text in own.items() if not re.fullmatch(r"code \d+", text)}

    def comparable(case: Case) -> Case:
        coded = {key: text for key, text in now.get(case.name, {}).items() if key not in plain}
        return replace(
            case, covariates={key: text for key, text in case.covariates.items() if key in plain} | coded
        )

    return tuple(map(comparable, stored.cohort.cases))


def copies(stored: Result, design: Cohort) -> bool:
    """Whether a validation of format 1 has the conditions, shapes and gaps of this design."""
    return stored.format == 1 and all(
        np.array_equal(case.measured, pattern.measured) and has_same_conditions(case, pattern)
        for case, pattern in zip(stored.cohort.cases, cycle(design.cases))
    )


def without_names(result: Result) -> tuple[Result, list[str]]:
    """For a new store: format 1 kept every column, also those that point to a person. With notes on them."""
    cases = result.cohort.cases
    headings = dict.fromkeys(heading for case in cases for heading in case.covariates)
    columns, notes = anonymised({h: [case.covariates.get(h, "") for case in cases] for h in headings})
    if not notes:
        return result, notes
    kept = by_case(columns, len(cases))
    cases = tuple(replace(case, covariates=own) for case, own in zip(cases, kept, strict=True))
    checksums = [key for key in (DATA, TEACHERS) if result.identity.get(key) == result.identity[DATA]]
    identity = result.identity | dict.fromkeys(checksums, digest(result.model, cases))
    posteriors = (
        replace(posterior, case=case) for posterior, case in zip(result.values(), cases, strict=True)
    )
    return result.with_(posteriors, identity=identity), notes
