"""The default study on real donors: CPU for one donor, the sampler's error, the fit and the memory.

python -m benchmarks.study            CPU, fit and memory on 8 donors
python -m benchmarks.study --error    also against runs with 20 times the particles (about 10 CPU minutes)
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import reference
from benchmarks.platelets import EXAMPLE, run_study
from hpc_abc import Result
from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.models.platelet.donors import Donors
from hpc_abc.parallel import launch

LONGER = 20


def donors(count: int) -> Donors:
    """Evenly spaced through the real cohort, or through the synthetic one without it."""
    root = reference.folder()
    cohort = read_cohort(root / "data" / "cohort48.csv" if root else EXAMPLE)
    return replace(cohort, donors=cohort.donors[:: len(cohort.donors) // count][:count])


def infer(cohort: Donors, out: Path | None = None, **changes: object) -> tuple[Result, float]:
    start = time.process_time()
    study = launch(lambda pool: run_study(pool, cohort, out, **changes), workers=1)
    return study, (time.process_time() - start) / len(cohort.donors)


def worst_errors(study: Result, longer: Result) -> np.ndarray:
    """For each donor, the largest error of a posterior mean, in posterior standard deviations."""
    logarithmic = [parameter.logarithmic for parameter in study.model.parameters]
    ours, truth = (np.where(logarithmic, np.log(s.samples), s.samples) for s in (study, longer))
    return (np.abs(ours.mean(axis=1) - truth.mean(axis=1)) / truth.std(axis=1)).max(axis=1)


def fit(study: Result) -> np.ndarray:
    """Each donor's root-mean-square log residual, from the posterior median of each output."""
    residuals = np.log([p.observed / np.maximum(np.median(p.simulated, axis=0), 1) for p in study.values()])
    return np.sqrt(np.nanmean(residuals**2, axis=(1, 2)))


def describe(name: str, study: Result, seconds: float) -> None:
    simulations = np.mean([run.simulations for run in study.values()])
    baseline = reference.baseline_seconds()
    cost = (
        f"{seconds / baseline:.0f} baseline runs (target: at most 1,000)" if baseline else reference.SKIPPED
    )
    print(f"{name}: {simulations:,.0f} simulations and {seconds:.2f} CPU s a donor; {cost}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--donors", type=int, default=8)
    parser.add_argument("--error", action="store_true")
    parser.add_argument("--unscreened", action="store_true", help="also without the emulator")
    args = parser.parse_args()

    cohort = donors(args.donors)
    print(f"{len(cohort.donors)} {'synthetic' if cohort.synthetic else 'real'} donors")
    infer(replace(cohort, donors=cohort.donors[:1]), sampler={"particles": 36, "simulations": 72})  # compiles
    studies = {}
    for move in ("screened", "mixture")[: 1 + args.unscreened]:
        studies[move], seconds = infer(cohort, sampler={"move": move})
        describe(move, studies[move], seconds)
    print(f"median RMS log residual: {np.median(fit(studies['screened'])):.3f} (target: at most 0.10)")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"peak memory: {peak:.0f} MB (target: at most 400)")
    if args.error:
        longer, _ = infer(cohort, seed=1, sampler={"particles": LONGER * 510})
        for move, study in studies.items():
            errors = worst_errors(study, longer)
            print(
                f"{move}: error of the worst mean, median {np.median(errors):.3f} (target: at most 0.3)",
                end="",
            )
            print(f", largest {errors.max():.3f}")


if __name__ == "__main__":
    main()
