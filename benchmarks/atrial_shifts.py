"""How often a comparison of cohorts claims a shift, on synthetic atrial cells of known truth.

Each seed calibrates to three new samples of 254 cells: two of one cohort, and one with two currents halved.
It takes about 15 CPU seconds.
"""

import argparse
import sys
from dataclasses import replace

import pandas as pd

from benchmarks.atrial_cohorts import PLANTED, known_cells
from hpc_abc.models import atrial
from hpc_abc.parallel import launch
from hpc_abc.populations import tables
from hpc_abc.populations.biomarkers import Biomarkers
from hpc_abc.populations.inputs import make_inputs
from hpc_abc.populations.run import run_populations
from hpc_abc.populations.settings import PopulationSettings
from hpc_abc.problem.batch import generator

COHORTS = {"first": None, "same": None, "halved": PLANTED}


def compare(seed: int, particles: int, recordings: int) -> pd.DataFrame:
    """The shifts from the first cohort to each other, as two jobs of two cohorts would give them."""
    samples = {name: known_cells(generator(seed, name, "shifts"), scales) for name, scales in COHORTS.items()}
    data = {name: Biomarkers(atrial.BIOMARKERS, rows[:recordings], True) for name, rows in samples.items()}
    settings = PopulationSettings(seed=seed, particles=particles, check=False, range_samples=0)
    inputs = make_inputs(settings, data, {})
    found = launch(lambda pool: run_populations(pool, inputs, None, quiet=True), workers=1)
    first, *others = found.cohorts
    shifts = pd.concat(tables.shifts(replace(found, cohorts=(first, other))) for other in others)
    claims = shifts[shifts["significant"]].groupby("cohort")["parameter"].agg(list)
    print(f"Seed {seed}: {claims.to_dict()}", flush=True)
    return shifts.assign(seed=seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--recordings", type=int, default=254, help="in each sample; at most the default")
    parser.add_argument("--particles", type=int, default=2000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    rows = pd.concat(
        [compare(seed, options.particles, options.recordings) for seed in seeds], ignore_index=True
    )
    truth = (rows["parameter"].map(PLANTED) - 1).where(rows["cohort"] == "halved").fillna(0)
    rows["covered"] = (rows["shift_low"] <= truth) & (truth <= rows["shift_high"])
    changed, unchanged = rows[truth != 0], rows[truth == 0]
    false = unchanged.groupby(["cohort", "seed"])["significant"].any().groupby("cohort").mean()
    both = (changed["significant"] & (changed["shift"] < 0)).groupby(changed["seed"]).all().mean()
    print(f"Two samples of one cohort: any shift is claimed in {false['same']:.1%} (target at most 10%)")
    print(f"Two currents halved: both are found in {both:.1%} (target at least 90%)")
    print(f"  and an unchanged one is claimed in {false['halved']:.1%} (target at most 10%)")
    print(changed.groupby("parameter")[["significant", "shift", "shift_low", "shift_high", "covered"]].mean())
    print(f"The intervals of unchanged currents hold 0 in {unchanged['covered'].mean():.1%}")
    sys.exit(int(false.max() > 0.1 or both < 0.9))


if __name__ == "__main__":
    main()
