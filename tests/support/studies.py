"""Studies with made-up posteriors, so that the statistics can be tested with no inference."""

from dataclasses import replace

import numpy as np

from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.models import platelet
from hpc_abc.models.platelet.donors import Donor, Donors
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.models.platelet.study import Platelets
from hpc_abc.problem.result import Calls, Posterior, Result
from hpc_abc.problem.sample import Failures, History, Sample
from hpc_abc.running.cautions import checked

TIMES = np.array([20.0, 120, 300])
CURVES = np.array([[1600, 27, 155e3, 3000], [1300, 60, 130e3, 900], [1400, 90, 100e3, 100]])
DRAWS = 100


def made_up_study(sizes, seed=0, prefix="D", **changes):
    """`sizes` gives each group's donors. Only vNAP is informed, and it doubles from group to group."""
    rng, settings = np.random.default_rng(seed), make_settings(**changes)
    posteriors, names = [], (*platelet.PARAMETERS, "nap0", "ap0")
    for code, (group, size) in enumerate(sizes.items()):
        for _ in range(size):
            name = f"{prefix}{len(posteriors)}"
            theta = np.column_stack([_prior_draws(settings.prior[p], rng) for p in platelet.PARAMETERS])
            theta[:, -1] = 1.3e-4 * 2**code * np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.05, DRAWS))
            counts = np.array([172e3, 4800]) * np.exp(rng.normal(0, [0.05, 0.3], (DRAWS, 2)))
            values = CURVES * np.exp(rng.normal(0, 0.03, CURVES.shape)) * [1, 1, 1, np.nan]
            case, record = (
                Donor(name, group, TIMES, values, 172e3, 4800.0).case(),
                _sample(np.hstack([theta, counts])),
            )
            simulated = CURVES * np.exp(rng.normal(0, 0.03, (DRAWS, *CURVES.shape)))
            posteriors.append(
                Posterior(names, case, record, simulated, simulated, Calls(*record.failures[:2]))
            )
    model = Platelets(settings)
    identity = flat(model.identity()) | {"shard": "1/1"}
    return rechecked(Result(posteriors, model, identity, synthetic=True))


def rechecked(study):
    """With the fits and warnings that a run would give it, as after an edit."""
    return study.with_(checked(study.model, posterior) for posterior in study.values())


def records(study):
    return [posterior.record for posterior in study.values()]


def unfitted(donors):
    """These donors' data, all at the same made-up posterior, for checks of the data alone."""
    pattern = made_up_study({"": 1})
    return pattern.with_(replace(pattern.first, case=case) for case in donors.on_one_grid())


def with_donors(study, change):
    """`change` turns each `Donor` into another."""
    cases = Donors(tuple(change(Donor.of(case)) for case in study.cohort.cases)).cohort().cases
    return with_fields(study, case=cases)


def with_fields(study, **columns):
    """Each column has that field of every posterior."""
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return rechecked(study.with_(replace(one, **row) for one, row in zip(study.values(), rows, strict=True)))


def simulated(study):
    """A copy of all the fresh simulations: (donors, draws, times, outputs)."""
    return np.array([posterior.simulated for posterior in study.values()])


def _prior_draws(bounds, rng):
    if bounds.logarithmic:
        return np.exp(rng.uniform(np.log(bounds.low), np.log(bounds.high), DRAWS))
    return rng.uniform(bounds.low, bounds.high, DRAWS)


def _sample(theta):
    each, zeros = np.arange(DRAWS), np.zeros(DRAWS)
    history = History(np.array([DRAWS]), np.ones(1), np.zeros(1), np.array([0.5]))
    failures = Failures(np.empty((0, 9)), np.empty(0, np.uint64))
    return Sample(theta, zeros, zeros, each.astype(np.uint64), each, 0.0, "converged", history, failures)
