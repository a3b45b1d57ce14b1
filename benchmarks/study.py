"""What the default study costs, as users start it, against plain tempering in the same run.

    python -m benchmarks.study [--earlier CHECKOUT]

With --earlier, tempering is run from that checkout of release 0.1.0, start-up included.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import reference
from benchmarks.commands import Cost, measure
from benchmarks.platelets import some_donors
from hpc_abc import Result, load
from hpc_abc.files.tables.export import to_csv
from hpc_abc.models.platelet.donors import Donors
from hpc_abc.running.emulator_cache import FOLDER

ROOT = Path(__file__).parents[1]
REPEATS = 3  # of the short commands, of which the quickest counts


def fit(study: Result) -> np.ndarray:
    """Each donor's root-mean-square log residual, from the posterior median of each output."""
    residuals = np.log([p.observed / np.maximum(np.median(p.simulated, axis=0), 1) for p in study.values()])
    return np.sqrt(np.nanmean(residuals**2, axis=(1, 2)))


def cost(words: str, folder: Path, checkout: Path = ROOT, cache: Path | None = None) -> Cost:
    """Of a command on one core. Its cache of emulators and fits is empty, unless one is given."""
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-m", "hpc_abc", *words.split(), "--workers", "1"]
        return measure(command, folder, PYTHONPATH=str(checkout), **{FOLDER: str(cache or empty)})


def least(words: str, folder: Path, checkout: Path = ROOT, cache: Path | None = None) -> Cost:
    costs = [cost(words.format(run=run), folder, checkout, cache) for run in range(REPEATS)]
    return Cost(*np.min(costs, axis=0))


def write_inputs(folder: Path) -> Donors:
    cohort = some_donors(48)
    one = replace(cohort, donors=(replace(cohort.donors[0], name="new"),))
    for name, table in (("all", cohort), ("one", one)):
        (folder / f"{name}.csv").write_text(to_csv(table.to_frame()), encoding="utf-8")
    (folder / "tempering.toml").write_text('sampler.move = "screened"')
    return cohort


def compare(folder: Path, earlier: Path, tempered: Path | None) -> None:
    cohort, before = write_inputs(folder), reference.baseline_seconds(100)
    one = least("run --cohort one.csv --out one{run}.h5", folder)
    whole = cost("run --cohort all.csv --out all.h5", folder)
    baseline = (before + reference.baseline_seconds(100)) / 2
    count, study = len(cohort.donors), load(folder / "all.h5")

    def runs(seconds: float) -> str:
        if np.isnan(baseline):
            return f"{seconds:.2f} CPU s"
        return f"{seconds:.2f} CPU s, {seconds / baseline:,.0f} baseline runs"

    print(f"{count} {'synthetic' if cohort.synthetic else 'real'} donors")
    print(f"simulations for a donor: {np.mean([x.simulations for x in study.values()]):.0f}")
    print(f"one more donor: {runs((whole.cpu - one.cpu) / (count - 1))} (target: at most 45)")
    print(f"all, with no emulator yet: {runs(whole.cpu)} (target: at most 3,300)")
    print(f"peak memory: {whole.megabytes:.0f} MB (target: at most 500)")
    print(f"median RMS log residual: {np.median(fit(study)):.3f} (target: at most 0.10)")
    old = least("run tempering.toml --cohort one.csv --out old{run}.h5", folder, earlier)
    print(f"one donor with no emulator yet: {one.wall:.1f} s, against {old.wall:.1f} (target: at most twice)")
    print(f"  in CPU time: {one.cpu:.1f} s, against {old.cpu:.1f}")
    if not tempered:
        cost("run tempering.toml --cohort all.csv --out tempered.h5", folder, earlier)
    first = cost("diagnose all.h5 one.csv", folder, cache=folder / "cache")
    new = least("diagnose all.h5 one.csv", folder, cache=folder / "cache")
    old = least(f"diagnose {tempered or 'tempered.h5'} one.csv", folder, earlier)
    print(f"the first verdict, which fits the cohort model: {first.cpu:.1f} CPU s")
    print(f"a later one: {new.cpu:.2f} CPU s, against {old.cpu:.2f} (target: at most half)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--earlier", type=Path, default=ROOT)
    parser.add_argument("--tempered", type=Path, help="the cohort's store by tempering, to save making it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), args.earlier.resolve(), args.tempered and args.tempered.resolve())


if __name__ == "__main__":
    main()
