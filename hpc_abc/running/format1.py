"""Stores of format 1: what they lack, and how to tell that they answer a request though their checksums differ."""

import re
from dataclasses import replace

import numpy as np

from hpc_abc.files.identity import Identity
from hpc_abc.files.stores.hdf5 import first_difference
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.cases import measured
from hpc_abc.running.cautions import checked, without_fit_warnings
from hpc_abc.samplers.sabc.annealer import vetted

REPLAYED = 5  # predictive simulations, or one call of a batched simulator
# The keys of a user's problem that are now written otherwise. The prior's quantiles and a replay stand in for them.
_REWRITTEN = re.compile(
    r"checksum of the |prior\.|named$|synthetic$|order of outputs|number of synthetic data sets"
)


def _upgraded(model: Model, posterior: Posterior) -> Posterior:
    if not posterior.observed.size:  # from a journal, which has no data to check
        return posterior
    case, simulated, noise = posterior.case, posterior.simulated, model.noise(posterior.case)
    if (
        noise and simulated is posterior.predictive
    ):  # only the noisy ones were kept: take the same errors off again
        rng = generator(model.settings.seed, case.name, "noise")
        simulated = replace(noise, scale=-np.asarray(noise.scale)).measure(simulated, rng)
    record = vetted(posterior.record, is_classic=model.method(case).sampler.startswith("sabc"))
    found = checked(model, replace(posterior, record=record, simulated=simulated), posterior.warnings)
    return found if posterior.truth is None else without_fit_warnings(found)


def upgraded(result: Result) -> Result:
    """With the checks that a run now makes."""
    return result.with_(_upgraded(result.model, posterior) for posterior in result.values())


def _replays(stored: Posterior, model: Model) -> bool:
    """Whether the simulator still gives the first predictive draws, as far as there are any."""
    count = min(len(stored.predictive), model.block or REPLAYED)
    if not count:
        return True
    keys = simulation_keys(count, model.settings.seed, stored.case.name, "predictive")
    batch, blocks = Batch(stored.samples[:count], keys), Blocks(model.block)
    results = blocks.unwrap(model.simulate(blocks.wrap(batch), stored.case), batch)
    fresh, old = measured(model, stored.case, results, batch.theta, "noise"), stored.predictive[:count]
    ran = stored.case.succeeded(old)  # a draw that failed may have been moved since
    return np.allclose(
        fresh[ran][:, stored.case.measured], old[ran][:, stored.case.measured], rtol=1e-6, atol=0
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
    return "" if _replays(stored.first, model) else "its simulator or summary gave other results"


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
    """Whether a validation of format 1 has the shape and gaps of this design."""
    return stored.format == 1 and np.array_equal(stored.first.case.measured, design.cases[0].measured)
