"""Are plans right? Their spreads against donors that are really simulated and inferred, and a search's time.

python -m benchmarks.planning STUDY.h5
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hpc_abc import Result, load
from hpc_abc.analysis.information import spread_ratios
from hpc_abc.files.tables.export import to_text
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.running.cases import measured
from hpc_abc.running.driver import infer_more
from hpc_abc.running.planning import Question, plan

DONORS = 30
RATIO_ERROR, MAX_SECONDS = 0.15, 60
USUAL = ["clusters", "size", "nap"]
DESIGNS = {
    "20, 120, 300 s": Question(times=[20, 120, 300], outputs=USUAL),
    "2, 5, 10, 20, 300 s": Question(times=[2, 5, 10, 20, 300], outputs=USUAL),
    "3, 15, 200 s with ap": Question(times=[3, 15, 200], outputs=[*USUAL, "ap"]),
}


def simulated_donors(study: Result, question: Question) -> Cohort:
    """Each is one of the study's at a draw from its posterior, run by the kernel and measured with noise."""
    model, rng, cases = study.model, generator("planned donors"), []
    times, is_measured = np.array(question.times), [one.name in question.outputs for one in model.outputs]
    for name in rng.choice(list(study), DONORS, replace=len(study) < DONORS):
        posterior, new = study[name], f"sim{len(cases)}"
        case = Case(new, np.ones((len(times), len(is_measured))), posterior.case.conditions | {"time": times})
        theta = rng.choice(posterior.samples, 1)
        results = model.simulate(Batch(theta, simulation_keys(1, new, "truth")), case)
        (values,) = measured(model, case, results, theta, "measured")
        cases.append(replace(case, observed=np.where(is_measured, values, np.nan)))
    return Cohort(tuple(cases), synthetic=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path)
    study, pool, rows = load(parser.parse_args().study), Pool(), {}
    for name, question in DESIGNS.items():
        inferred = infer_more(pool, study, study.model, simulated_donors(study, question))
        predicted = plan(pool, study.model, study.cohort, study, question).spreads["spread"].to_numpy()
        found = spread_ratios(inferred).mean(axis=0)
        rows |= {
            f"{name}: planned": predicted,
            f"{name}: inferred": found,
            f"{name}: ratio": predicted / found,
        }
        print(f"{name}: {np.mean([one.simulations for one in inferred.values()]):.0f} simulations a donor")
    table = pd.DataFrame(rows, index=study.model.names).T.rename_axis("design").reset_index()
    print(to_text(table), f"Target: every ratio within {RATIO_ERROR:.0%} of 1", sep="")
    is_right = all((np.abs(rows[f"{name}: ratio"] - 1) <= RATIO_ERROR).all() for name in DESIGNS)

    began = time.process_time()
    found = plan(pool, study.model, study.cohort, study, Question(add=4, parameters=["pAg", "vAP"]))
    seconds = time.process_time() - began
    print(to_text(found.spreads), *found.notes, sep="\n")
    print(f"The search took {seconds:.0f} CPU s (target: under {MAX_SECONDS})")
    sys.exit(not (is_right and seconds < MAX_SECONDS))


if __name__ == "__main__":
    main()
