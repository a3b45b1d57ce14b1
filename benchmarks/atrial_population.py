"""Whole calibrations with 2,000 particles, on synthetic cells of known truth, in this process.

Measures the simulator's share of the CPU time (imports included), and the held-out ρ against calibration to
ranges. Each seed has new data and takes about a minute.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from benchmarks.atrial_cohorts import PLANTED, known_cells
from hpc_abc.models import atrial
from hpc_abc.parallel import launch
from hpc_abc.populations import tables as population_tables
from hpc_abc.populations.biomarkers import Biomarkers
from hpc_abc.populations.built_in import TracingFunction
from hpc_abc.populations.inputs import make_inputs
from hpc_abc.populations.run import run_populations
from hpc_abc.populations.settings import PopulationSettings
from hpc_abc.problem.batch import generator


@dataclass
class TimedCell:
    function: TracingFunction
    calls: ClassVar[list[tuple[int, float]]] = []

    def __call__(self, theta: np.ndarray, *, traces: bool = False) -> np.ndarray:
        start = time.process_time()
        outputs = self.function(theta, traces=traces)
        self.calls.append((len(theta), time.process_time() - start))
        return outputs


def cohorts(seed: int, purpose: str) -> dict[str, Biomarkers]:
    return {
        name: Biomarkers(atrial.BIOMARKERS, known_cells(generator(seed, name, purpose), scales), True)
        for name, scales in (("normal", None), ("planted", PLANTED))
    }


def meets_targets(seed: int) -> bool:
    inputs = make_inputs(PopulationSettings(seed=seed), cohorts(seed, "fit"), cohorts(seed, "held out"))
    inputs = inputs._replace(function=TimedCell(inputs.settings.atrial))
    populations = launch(lambda pool: run_populations(pool, inputs, None, quiet=True), workers=1)

    methods = population_tables.methods(populations).drop(columns="synthetic")
    held_out = methods.pivot(index="cohort", columns="method", values="rho_held_out")
    ratios = held_out["population"] / held_out["ranges"]
    print(f"\nSeed {seed}\n{methods.round(2).to_string(index=False)}")
    print("Held-out rho, population over ranges (target at most 0.5):", ratios.round(2).to_dict())
    return bool((ratios <= 0.5).all())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    passed = [meets_targets(seed) for seed in range(parser.parse_args().seeds)]
    (cells, seconds), total = np.sum(TimedCell.calls, axis=0), time.process_time()
    print(f"\n{cells:.0f} cells at {cells / seconds:.0f} a second; {total:.0f} CPU seconds in all")
    print(f"The simulator's share: {seconds / total:.0%} (target at least 50%)")
    sys.exit(int(not all(passed) or seconds < total / 2))


if __name__ == "__main__":
    main()
