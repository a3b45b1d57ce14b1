"""PREDICTED efficiency with one data set: the real samplers and scheduler, on a virtual clock.

python -m benchmarks.scaling_predicted                 each sampler, on 16 to 256 ranks
python -m benchmarks.scaling_predicted --case gaussian --ranks 1000 --simulations 1000000 --seeds 1
                                                       target: 85%
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.scaling import counts
from benchmarks.scaling_clock import OneRun, predict_one
from hpc_abc.files.tables.export import to_text
from hpc_abc.populations.density import density_annealer
from hpc_abc.problem.batch import Batch
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import NormalisedPrior
from hpc_abc.samplers.interface import Plan, Target
from hpc_abc.samplers.likelihood.sampler import LearnedLikelihood
from hpc_abc.samplers.smc.handover import KnownNoise

DRAWS = 500
MULTIPLIERS = np.random.default_rng(0).bit_generator.random_raw(20) | np.uint64(1)


def with_errors(scale: float, batch: Batch) -> np.ndarray:
    """θ plus normal errors. They are hashed from the key, as a generator for each row would take too long."""
    bits = batch.keys[:, None] * MULTIPLIERS[: batch.theta.shape[1]]
    return batch.theta + scale * special.ndtri(((bits >> np.uint64(11)) + 0.5) / 2**53)


def target(size: int, noise: Noise | None = None) -> Target:
    prior = NormalisedPrior({f"theta{i + 1}": stats.norm(0, 2) for i in range(size)})
    return Target(prior, np.linspace(-1, 2, size), noise, np.ones(size, bool))


def default_sampler(size: int, scale: float, simulations: int, seed: int) -> OneRun:
    sampler = LearnedLikelihood(target(size), Plan(DRAWS, simulations - DRAWS, seed, ""))
    return OneRun(sampler, partial(with_errors, scale))


def with_noise(size: int, particles: int, simulations: int, seed: int) -> OneRun:
    """Tempering and populations stop by themselves, so they get an ample budget."""
    plan = Plan(particles, 500 * particles, seed, "")
    return OneRun(KnownNoise(target(size, Noise(0.5)), plan), lambda batch: batch.theta)


def population(simulations: int, seed: int) -> OneRun:
    box, data = dict.fromkeys("abcd", (-2.0, 2.0)), np.random.default_rng(0).normal(0.5, 0.3, (200, 3))
    annealer = density_annealer(box, data, 2_000, 10**6, seed, "")
    return OneRun(annealer, lambda batch: batch.theta[:, :3] * batch.theta[:, 1:])


CASES: dict[str, Callable[[int, int], OneRun]] = {
    "gaussian": partial(default_sampler, 3, 0.5),
    "7 parameters": partial(default_sampler, 7, 0.5),
    "7 narrow": partial(default_sampler, 7, 0.02),
    "noise, 3 parameters": partial(with_noise, 3, 500),
    "noise, 2,000 particles": partial(with_noise, 3, 2_000),
    "noise, 14 parameters": partial(with_noise, 14, 500),
    "population": population,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--ranks", type=counts, default=[16, 64, 256])
    parser.add_argument("--simulations", type=int, default=24_000)
    parser.add_argument("--mean", type=float, default=10, help="seconds for a simulation")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    rows = []
    for case in args.case or CASES:
        row: dict[str, object] = {"case": case}
        for ranks in args.ranks:
            runs = [
                predict_one(CASES[case](args.simulations, s), ranks, args.mean, s) for s in range(args.seeds)
            ]
            row["sampler's simulations"] = round(np.mean([run.sample.simulations for run in runs]))
            row[f"{ranks} ranks"] = 100 * np.mean([run.efficiency for run in runs])
        rows.append(row)
    print(f"PREDICTED efficiency (%), with log-normal times of mean {args.mean:g} s")
    print(to_text(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
