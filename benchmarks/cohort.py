"""Trials of the cohort model on synthetic donors. Each is saved as it ends, so a stopped run goes on.

python -m benchmarks.cohort FOLDER [--rounds N]      (--rounds 0 only prints the table)

With --short every chain stops after 200 draws, and counts whether or not it has mixed.
"""

import argparse
import pickle
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.synthetic_cohorts import IN_LOGS, MODEL, NAMES, SHEAR_EFFECT, donors, populations
from hpc_abc.analysis.design import Question, make_design
from hpc_abc.analysis.population import CohortFit
from hpc_abc.analysis.power import make_trial
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import generator
from hpc_abc.running.cohort_likelihoods import Shared
from hpc_abc.running.cohort_model import fit_shared
from hpc_abc.samplers.cohort import fitting

# One round. Every trial of 16 against 16 also counts towards the coverage.
ROUND = ("all", "one", "null", "confounded", "all", "one", "vAP 16", "times", "vAP 32")
NOISE = {"noise 0.5": 0.5, "noise 2": 2.0}  # in the first rounds only
NOISE_ROUNDS = 2


def cohort(kind, number):
    """The cases, and the true effects in logs."""
    rng = generator("cohort trial", kind, number)
    anything = rng.uniform(-1, 1, len(NAMES)) * np.log(8) * np.where(IN_LOGS, 1, 2) * ([1] * 7 + [0.15, 0.3])
    shifts = {
        "all": anything,
        "one": anything * (np.arange(len(NAMES)) == number % 7),
        "vAP": np.log(0.7) * np.equal(NAMES, "vAP"),
        "times": np.log(1.5) * np.equal(NAMES, "vNAP"),
    }
    healthy, ill = populations(shifts.get(kind.split()[0], 0 * anything), rng)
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


def shorten():
    fitting.ROUNDS, fitting.Mixing.converged = (200,), True


def kept(path, compute_fn):
    if not path.exists():
        began, value = time.process_time(), compute_fn()
        path.with_suffix(".part").write_bytes(pickle.dumps((value, time.process_time() - began)))
        path.with_suffix(".part").rename(path)
    return pickle.loads(path.read_bytes())[0]


def trial(folder, kind, number):
    def compute(question):
        return fitted(cohort(kind, number)[0], question).fitted

    kept(folder / f"{kind},{number}.fit", lambda: compute(Question()))
    if kind == "confounded":
        kept(folder / f"unadjusted,{number}.fit", lambda: compute(Question(("none",))))


def run(folder, rounds):
    for turn in range(rounds):
        for place, kind in enumerate([*ROUND, *(NOISE if turn < NOISE_ROUNDS else ())]):
            trial(folder, kind, turn * max(ROUND.count(kind), 1) + ROUND[:place].count(kind))


def finished(folder, kinds=None):
    for path in sorted(folder.glob("*.fit")):
        kind, number = path.stem.split(",")
        if kinds and kind not in kinds:
            continue
        cases, truth = cohort("confounded" if kind == "unadjusted" else kind, int(number))
        design = make_design(MODEL, cases, Question(("none",) if kind == "unadjusted" else ()))
        value, seconds = pickle.loads(path.read_bytes())
        yield kind, int(number), CohortFit(design, value), truth, seconds


def summarise(folder):
    from hpc_abc.analysis.comparisons import cohort_effects
    from hpc_abc.analysis.population import noise_table

    rows = []
    for kind, number, fit, truth, seconds in finished(folder):
        (table,), raw = cohort_effects(fit, [("ill", "healthy")]), fit.effects("ill", "healthy")
        covers = (raw["effect_low"] <= fit.natural(truth)) & (fit.natural(truth) <= raw["effect_high"])
        facts = {"kind": kind, "number": number, "seconds": seconds, "fault": bool(fit.fault)}
        if kind.startswith("vAP"):
            planned = make_trial(fit, fit.fitted.cases, "healthy", "vAP", 0.7).power(int(kind.split()[1]))
            facts |= dict(zip(("planned", "planned_aside"), planned, strict=True))
        rows.append(table.assign(covers=covers, **facts))
        if kind in NOISE:
            ratios = noise_table(fit).set_index("output").eval("scale / stated") / NOISE[kind]
            blamed = (fit.fitted.sampled.p < 0.02).mean()
            print(kind, "inferred over true:", ratios.round(2).to_dict(), f"blamed: {blamed:.2f}")
    table = pd.concat(rows)
    trials = table.groupby(["kind", "number"]).agg({"discriminates": "any", "fault": "any", "seconds": "max"})
    columns = {
        "trials": ("fault", "size"),
        "with_a_finding": ("discriminates", "sum"),
        "failed": ("fault", "sum"),
    }
    print(trials.groupby("kind").agg(**columns, cpu_seconds=("seconds", "median")).round(1))
    small = table[~table["kind"].isin(["unadjusted", "vAP 32", *NOISE]) & ~table["fault"]]
    given = small[small["effect"].notna()].groupby("parameter")["covers"]
    coverage = {
        "all": small.groupby("parameter")["covers"].mean(),
        "given": given.size(),
        "of_given": given.mean(),
    }
    print(f"Coverage, over {len(small) // len(NAMES)} trials of 16 against 16")
    print(pd.DataFrame(coverage).reindex(NAMES).T.round(2))
    power = table[table["kind"].str.startswith("vAP") & (table["parameter"] == "vAP")]
    power = power.assign(aside=power["effect_high"] < 1).groupby("kind")
    print(power[["discriminates", "planned", "aside", "planned_aside"]].mean().round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=13)
    parser.add_argument("--short", action="store_true")
    arguments = parser.parse_args()
    if arguments.short:
        shorten()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    run(arguments.folder, arguments.rounds)
    summarise(arguments.folder)
