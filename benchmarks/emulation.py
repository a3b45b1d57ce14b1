"""Is the emulated sampler right? Its error against long runs of tempering, also where its emulator is poor.

python -m benchmarks.emulation [--folder DIR] [--workers N]

It takes about 8 CPU minutes, most of them for the long runs.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import reference
from benchmarks.platelets import run_study, some_donors
from hpc_abc import Result
from hpc_abc.files.tables.export import to_text
from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.models.platelet.donors import Donors
from hpc_abc.parallel import launch
from hpc_abc.parallel.pool import Pool
from hpc_abc.running.driver import infer_more
from hpc_abc.samplers.emulation.network import Network

LONGER = {"move": "screened", "particles": 8 * 510}
MEDIAN_ERROR, WORST_ERROR = 0.12, 0.2


def shifted(network: Network, by: float) -> Network:
    values = len(network.biases[-1]) // 2
    return network.rescaled(np.full(values, by), np.ones(values))


def blind(network: Network) -> Network:
    """It takes the first parameter for the second, and the second for the first."""
    first = network.weights[0][[1, 0, *range(2, len(network.bounded))]]
    return network._replace(weights=(first, *network.weights[1:]))


SPOILERS: dict[str, Callable[[Network], Network]] = {
    "every value 4% too high": lambda network: shifted(network, 0.04),
    "every value 20% too high": lambda network: shifted(network, np.log(1.2)),
    "two inputs swapped": blind,
}


def row(name: str, study: Result, longer: Result) -> dict[str, object]:
    """Each donor's worst mean and each parameter's spread, in the long run's standard deviations."""
    logarithmic = [parameter.logarithmic for parameter in study.model.parameters]
    ours, truth = (np.where(logarithmic, np.log(s.samples), s.samples) for s in (study, longer))
    errors = (np.abs(ours.mean(axis=1) - truth.mean(axis=1)) / truth.std(axis=1)).max(axis=1)
    spreads = (ours.std(axis=1) / truth.std(axis=1)).mean(axis=0)
    evidence = [study[name].record.log_evidence - longer[name].record.log_evidence for name in study]
    return {
        "trial": name,
        "donors": len(study),
        "tempered": sum(one.record.route != "emulator" for one in study.values()),
        "simulations": round(np.mean([one.simulations for one in study.values()])),
        "median error": np.median(errors),
        "worst error": errors.max(),
        "least spread": spreads.min(),
        "most spread": spreads.max(),
        "log evidence": np.mean(evidence),
    }


def long_run(pool: Pool, cohort: Donors, out: Path) -> Result:
    return run_study(pool, cohort, out, seed=1, sampler=LONGER)


def measure(pool: Pool, folder: Path) -> bool:
    """Prints the errors, and returns whether they meet the targets."""
    cohort = some_donors(16)
    longer, study = long_run(pool, cohort, folder / "longer.h5"), run_study(pool, cohort)
    rows = [row("synthetic donors" if cohort.synthetic else "real donors", study, longer)]
    for name, spoil in SPOILERS.items():
        spoiled = {key: one._replace(network=spoil(one.network)) for key, one in study.emulators.items()}
        rows.append(
            row(name, infer_more(pool, study.with_(emulators=spoiled), study.model, study.cohort), longer)
        )
    if root := reference.folder():
        extremes = read_cohort(root / "cases" / "extremes.csv")
        longer = long_run(pool, extremes, folder / "longer_extremes.h5")
        for donor in extremes.donors:
            study = run_study(pool, replace(extremes, donors=(donor,)))
            rows.append(row(donor.name, study, longer.with_([longer[donor.name]])))
    table = pd.DataFrame(rows)
    print(to_text(table))
    print(f"Targets: a cohort's median error of at most {MEDIAN_ERROR}, and a worst of {WORST_ERROR}")
    medians = table["median error"][table["donors"] > 1]
    return bool((medians <= MEDIAN_ERROR).all() and (table["worst error"] <= WORST_ERROR).all())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, help="keep the long runs here, and reuse them")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        met = launch(lambda pool: measure(pool, folder), options.workers)
    sys.exit(not met)


if __name__ == "__main__":
    main()
