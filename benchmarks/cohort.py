"""Trials of the cohort model on synthetic donors. Each is saved as it ends, so a stopped run goes on.

python -m benchmarks.cohort FOLDER [--rounds N]      (--rounds 0 only prints the table)
"""

import argparse
import pickle
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.synthetic_cohorts import IN_LOGS, MODEL, NAMES, SHEAR_EFFECT, donors, populations
from hpc_abc.analysis.comparisons import cohort_effects
from hpc_abc.analysis.design import Question, make_design
from hpc_abc.analysis.fit import MISFIT_LEVEL
from hpc_abc.analysis.population import CohortFit, noise_table
from hpc_abc.analysis.power import make_trial
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import generator
from hpc_abc.running.cohort_likelihoods import Shared
from hpc_abc.running.cohort_model import fit_shared

# The rounds between two trials of each kind. All of 16 against 16 also count towards the coverage.
EVERY = {"all": 1, "null": 1, "confounded": 1, "times": 1, "vAP 32": 2, "one": 3, "unadjusted": 3}
EVERY |= {"noise 0.5": 6, "noise 2": 6}
NOISE = {"noise 0.5": 0.5, "noise 2": 2.0}
PLANNED = {"times": ("vNAP", 1.5, 16), "vAP 32": ("vAP", 0.7, 32)}  # the quantity, its ratio, a group's size


def cohort(kind, number):
    """The cases, and the true effects in logs."""
    kind = "confounded" if kind == "unadjusted" else kind
    rng = generator("cohort trial", kind, number)
    anything = rng.uniform(-1, 1, len(NAMES)) * np.log(8) * np.where(IN_LOGS, 1, 2) * ([1] * 7 + [0.15, 0.3])
    shifts = {
        "all": anything,
        "one": anything * (np.arange(len(NAMES)) == number % 7),
    }
    shifts |= {own: np.log(ratio) * np.equal(NAMES, name) for own, (name, ratio, _) in PLANNED.items()}
    healthy, ill = populations(shifts.get(kind, 0 * anything), rng)
    size = {"vAP 32": 32, "noise 0.5": 24, "noise 2": 24}.get(kind, 16)
    options = {"noise": NOISE.get(kind, 1), "own_times": kind == "times"}
    slow = 9 if kind == "confounded" else 0
    cases = donors("healthy", healthy.shifted(SHEAR_EFFECT).draw(slow, rng), rng, shear=100)
    cases += donors("healthy", healthy.draw(size - slow, rng), rng, **options)
    cases += donors("ill", ill.draw(size, rng), rng, **options)
    return cases, ill.true_mean() - healthy.true_mean()


def fitted(cases, question=None):
    design, pool = make_design(MODEL, cases, question or Question()), Pool()
    return CohortFit(design, fit_shared(pool, design, Shared.of(pool, MODEL, design.cases, {})))


def kept(path, compute_fn):
    if not path.exists():
        began, value = time.process_time(), compute_fn()
        path.with_suffix(".part").write_bytes(pickle.dumps((value, time.process_time() - began)))
        path.with_suffix(".part").rename(path)
    return pickle.loads(path.read_bytes())[0]


def question(kind):
    return Question(("none",) if kind == "unadjusted" else ())


def trial(folder, kind, number):
    kept(folder / f"{kind},{number}.fit", lambda: fitted(cohort(kind, number)[0], question(kind)).fitted)


def run(folder, rounds):
    for turn in range(rounds):
        for kind in (kind for kind, gap in EVERY.items() if turn % gap == 0):
            trial(folder, kind, turn // EVERY[kind])


def finished(folder, kinds=None):
    for path in sorted(folder.glob("*.fit")):
        kind, number = path.stem.split(",")
        if kinds and kind not in kinds:
            continue
        cases, truth = cohort(kind, int(number))
        design = make_design(MODEL, cases, question(kind))
        value, seconds = pickle.loads(path.read_bytes())
        yield kind, int(number), CohortFit(design, value), truth, seconds


def effects(kind, number, fit, truth, seconds):
    """The table of one trial, with what is true of it and what `plan` makes of its healthy group."""
    (table,), raw = cohort_effects(fit, [("ill", "healthy")]), fit.effects("ill", "healthy")
    covers = (raw["effect_low"] <= fit.natural(truth)) & (fit.natural(truth) <= raw["effect_high"])
    table = table.assign(covers=covers, kind=kind, number=number, seconds=seconds, fault=bool(fit.fault))
    if kind in PLANNED:
        name, ratio, size = PLANNED[kind]
        power = make_trial(fit, fit.fitted.cases, "healthy", name, ratio).power(size)
        table.loc[table["parameter"] == name, ["planned", "planned_aside"]] = power
        table["aside"] = table["effect_low"] > 1 if ratio > 1 else table["effect_high"] < 1
    return table


def noise(kind, number, fit, *_):
    table = noise_table(fit)
    true = NOISE[kind] * table["stated"]
    return table[["output"]].assign(
        kind=kind,
        ratio=table["scale"] / true,
        within_20=(table["scale"] / true - 1).abs() <= 0.2,
        covers=true.between(table["scale_low"], table["scale_high"]),
        blamed=(fit.fitted.sampled.p < MISFIT_LEVEL).mean(),
    )


def summarise(folder):
    table = pd.concat(effects(*one) for one in finished(folder))
    trials = table.groupby(["kind", "number"]).agg({"discriminates": "any", "fault": "any", "seconds": "max"})
    columns = {
        "trials": ("fault", "size"),
        "with_a_finding": ("discriminates", "sum"),
        "failed": ("fault", "sum"),
    }
    print(trials.groupby("kind").agg(**columns, cpu_seconds=("seconds", "median")).round(1))
    small = table[~table["kind"].isin(["unadjusted", "vAP 32", *NOISE]) & ~table["fault"]]
    for title, own in (("16 against 16", small), ("any ratio", small[small["kind"].isin(["all", "one"])])):
        given = own[own["effect"].notna()].groupby("parameter")["covers"]
        coverage = {"all": own.groupby("parameter")["covers"].mean(), "given": given.size()}
        print(f"Coverage, over {len(own) // len(NAMES)} trials of {title}")
        print(pd.DataFrame(coverage | {"of_given": given.mean()}).reindex(NAMES).T.round(2))
    power = table[table["planned"].notna()].astype({"aside": float}).groupby("kind")
    print(power[["discriminates", "planned", "aside", "planned_aside"]].mean().round(2))
    scales = pd.concat(noise(*one) for one in finished(folder, NOISE)).groupby(["kind", "output"])
    columns = {"ratio": ["mean", "min", "max"], "within_20": "sum", "covers": "sum", "blamed": "max"}
    print(scales.agg(columns).round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    run(arguments.folder, arguments.rounds)
    summarise(arguments.folder)
