"""The default study on real donors: CPU for one donor, the sampler's error, the fit and the memory.

python -m benchmarks.study            CPU, fit and memory on 8 donors
python -m benchmarks.study --error    also against runs with 20 times the particles (about 10 CPU minutes)
"""

import argparse
import resource
import time
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
from hpc_abc.files.stores.study import Study
from hpc_abc.workflows.study.run import run_study

from benchmarks import reference
from hpc_abc.models.platelet.cohort import Cohort, read_cohort
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.parallel import launch

LONGER = 20


def donors(count: int) -> Cohort:
    """Evenly spaced through the real cohort, or through the synthetic one without it."""
    root = reference.folder()
    cohort = read_cohort(
        root / "data" / "cohort48.csv" if root else str(files("hpc_abc") / "data" / "example.csv")
    )
    return replace(cohort, donors=cohort.donors[:: len(cohort.donors) // count][:count])


def infer(cohort: Cohort, out: Path | None = None, **changes: object) -> tuple[Study, float]:
    start = time.process_time()
    study = launch(lambda pool: run_study(pool, make_settings(**changes), cohort, out), workers=1)
    return study, (time.process_time() - start) / len(cohort.donors)


def worst_errors(study: Study, longer: Study) -> np.ndarray:
    """For each donor, the largest error of a posterior mean, in posterior standard deviations."""
    logarithmic = [bounds.logarithmic for bounds in study.settings.prior.values()]
    ours, truth = (np.where(logarithmic, np.log(s.posterior), s.posterior) for s in (study, longer))
    return (np.abs(ours.mean(axis=1) - truth.mean(axis=1)) / truth.std(axis=1)).max(axis=1)


def fit(study: Study) -> np.ndarray:
    """Each donor's root-mean-square log residual, from the posterior median of each output."""
    residuals = np.log(study.observed / np.maximum(np.median(study.simulated, axis=1), 1))
    return np.sqrt(np.nanmean(residuals**2, axis=(1, 2)))


def describe(name: str, study: Study, seconds: float) -> None:
    simulations = np.mean([run.simulations for run in study.samples.runs.values()])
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
