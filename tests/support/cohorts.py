"""A synthetic pharmacokinetic cohort as a user would have it, and made-up results of any size."""

from dataclasses import replace

import numpy as np
from scipy import stats

from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.result import Calls, Posterior, Result
from hpc_abc.problem.sample import Failures, History, Sample
from hpc_abc.running.cautions import checked
from hpc_abc.running.users.functions import Functions
from hpc_abc.running.users.model import OwnModel

SIMULATOR = """
import numpy as np

def simulate(theta, rng, hours, dose):
    log_ke, volume = theta
    return dose / volume * np.exp(-np.exp(log_ke) * hours)
"""
JOB = """
simulator = "elimination:simulate"
cohort = "subjects.csv"
noise = 0.2
particles = 100
simulations = 3000
[table]
case = "Subject"
group = "Arm"
outputs = ["conc"]
conditions = { hours = "Time" }
constants = { dose = "Dose" }
[prior]
log_ke = { distribution = "uniform", low = -4, high = 0 }
volume = { distribution = "log-uniform", low = 0.1, high = 3 }
"""
HOURS = np.array([0.5, 1, 2, 4, 8, 12, 24])
RATES = {"control": 0.2, "slow": 0.07}


def subject_rows(name, arm, dose, rng, rate=None):
    """Each subject has times of its own, and one in four lacks the last."""
    hours = (HOURS * rng.uniform(0.95, 1.05, len(HOURS)))[: rng.choice([6, 7, 7, 7])]
    rate, volume = (rate or RATES[arm]) * rng.lognormal(0, 0.15), 0.5 * rng.lognormal(0, 0.1)
    values = dose / volume * np.exp(-rate * hours) + rng.normal(0, 0.2, len(hours))
    return "".join(f"{name},{arm},{dose:.2f},{t:.2f},{x:.2f}\n" for t, x in zip(hours, values, strict=True))


def write_table(path, rows):
    path.write_text("Subject,Arm,Dose,Time,conc\n" + "".join(rows))
    return path


def write_job(folder):
    rng = np.random.default_rng(0)
    write_table(
        folder / "subjects.csv", (subject_rows(f"S{i}", arm, 4, rng) for i, arm in enumerate([*RATES] * 7))
    )
    (folder / "elimination.py").write_text(SIMULATOR)
    (folder / "job.toml").write_text(JOB)
    return folder / "job.toml"


def made_up_result(cases, prior=None, draws=60, **settings):
    """The data are standard normal in the model, and the posteriors are the prior."""
    prior, rng = prior or {"a": stats.norm()}, np.random.default_rng(0)
    model, cohort = OwnModel.made(
        Functions(lambda theta, rng, **conditions: 0),
        prior,
        Cohort(tuple(cases)),
        settings,
    )
    each, history = np.arange(draws), History(np.array([draws]), *np.ones((3, 1)))
    posteriors, failures = [], Failures.none(len(prior))
    thetas = model.prior(None).sample(draws * len(cases), rng).reshape(len(cases), draws, -1)
    for case, theta in zip(cohort.cases, thetas, strict=True):
        record = Sample(
            theta, 0.0 * each, 0.0 * each, each.astype(np.uint64), each, 0.0, "converged", history, failures
        )
        simulated = rng.normal(size=(draws, *case.observed.shape))
        posterior = Posterior(model.names, case, record, simulated, simulated, Calls(*failures[:2]))
        posteriors.append(checked(model, posterior))
    return Result(posteriors, model, {})


def normal_cases(shapes, groups=("a", "b")):
    rng = np.random.default_rng(1)
    return [
        Case(f"c{i}", rng.normal(size=shape), group=groups[i % len(groups)]) for i, shape in enumerate(shapes)
    ]


def timed(case, times, **conditions):
    return replace(case, conditions={"time": np.asarray(times, float), **conditions})
