"""Studies with made-up posteriors, so that the statistics can be tested with no inference."""

import numpy as np
from hpc_abc.files.stores.samples import Samples
from hpc_abc.files.stores.study import Study

from hpc_abc.models import platelet
from hpc_abc.models.platelet.donors import Cohort, Donor
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.problem.sample import Failures, History, Sample

TIMES = np.array([20.0, 120, 300])
CURVES = np.array([[1600, 27, 155e3, 3000], [1300, 60, 130e3, 900], [1400, 90, 100e3, 100]])
DRAWS = 100


def made_up_study(sizes, seed=0, prefix="D", **changes):
    """`sizes` gives each group's donors. Only vNAP is informed, and it doubles from group to group."""
    rng, settings = np.random.default_rng(seed), make_settings(**changes)
    donors, runs, simulated = [], {}, []
    for code, (group, size) in enumerate(sizes.items()):
        for _ in range(size):
            name = f"{prefix}{len(donors)}"
            theta = np.column_stack([_prior_draws(settings.prior[p], rng) for p in platelet.PARAMETERS])
            theta[:, -1] = 1.3e-4 * 2**code * np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.05, DRAWS))
            counts = np.array([172e3, 4800]) * np.exp(rng.normal(0, [0.05, 0.3], (DRAWS, 2)))
            values = CURVES * np.exp(rng.normal(0, 0.03, CURVES.shape)) * [1, 1, 1, np.nan]
            donors.append(Donor(name, group, TIMES, values, 172e3, 4800.0))
            runs[name] = _sample(np.hstack([theta, counts]))
            simulated.append(CURVES * np.exp(rng.normal(0, 0.03, (DRAWS, *CURVES.shape))))
    samples, simulated = Samples((*platelet.PARAMETERS, "nap0", "ap0"), runs), np.array(simulated)
    cohort = Cohort(tuple(donors), synthetic=True)
    return Study(settings, cohort, samples, TIMES, simulated, simulated, None, None, {"shard": "1/1"})


def _prior_draws(bounds, rng):
    if bounds.logarithmic:
        return np.exp(rng.uniform(np.log(bounds.low), np.log(bounds.high), DRAWS))
    return rng.uniform(bounds.low, bounds.high, DRAWS)


def _sample(theta):
    each, zeros = np.arange(DRAWS), np.zeros(DRAWS)
    history = History(np.array([DRAWS]), np.ones(1), np.zeros(1), np.array([0.5]))
    failures = Failures(np.empty((0, 9)), np.empty(0, np.uint64))
    return Sample(theta, zeros, zeros, each.astype(np.uint64), each, 0.0, "converged", history, failures)
