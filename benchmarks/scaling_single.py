"""One data set and a slow simulator, against pyABC's dynamic scheduling. This is an EMULATION: a simulation
sleeps for a log-normal time (σ = 1). Run it in the environment of `make peers`, or pyABC is skipped.

python -m benchmarks.scaling_single                targets: 90% efficiency, and a fifth of pyABC's time
python -m benchmarks.scaling_single --slope 2      times that depend strongly on θ; target: the same draws

Both clocks start after the imports. Accuracy is the divergence of a Gaussian fitted to the draws from the
exact posterior. It is good enough at twice the mean for as many exact draws.
"""

import argparse
import json
import logging
import shlex
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import stats

import hpc_abc
from benchmarks.scaling_clock import skewed
from benchmarks.scaling_point import MPIRUN
from hpc_abc.parallel import is_master

DRAWS, PRIOR_SD, NOISE = 500, 2.0, 0.5
SHRINK = PRIOR_SD**2 / (PRIOR_SD**2 + NOISE**2)
BUDGETS = (2_000, 3_000, 4_000, 6_000, 8_000, 12_000, 16_000, 24_000, 48_000)
SEEDS = 9  # of which the median must be accurate enough, for a budget to count as sufficient


@dataclass(frozen=True)
class Problem:
    """A normal prior, and each parameter observed once with a normal error."""

    parameters: int
    mean: float  # seconds
    slope: float = 0.0  # of the log time, in the first parameter at the data
    times: list[float] | None = None  # if given, they are noted here instead of slept

    @property
    def names(self) -> list[str]:
        return [f"theta{i + 1}" for i in range(self.parameters)]

    @property
    def observed(self) -> np.ndarray:
        return np.linspace(-1, 2, self.parameters)

    @property
    def good_enough(self) -> float:
        return 2 * self.parameters * (self.parameters + 3) / (4 * DRAWS)

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        seconds = float(skewed(self.mean, rng) * np.exp(self.slope * np.tanh(theta[0] - self.observed[0])))
        if self.times is None:
            time.sleep(seconds)
        else:
            self.times.append(seconds)
        return rng.normal(theta, NOISE)

    def divergence(self, draws: np.ndarray, weights: np.ndarray | None = None) -> float:
        """KL(N(m, S) ‖ N(0, I)) = ½ (tr S + |m|² − d − log |S|), in units of the exact posterior."""
        white = (draws - SHRINK * self.observed) / (NOISE * np.sqrt(SHRINK))
        mean, covariance = np.average(white, 0, weights), np.atleast_2d(np.cov(white.T, aweights=weights))
        return float(np.trace(covariance) + mean @ mean - len(mean) - np.linalg.slogdet(covariance)[1]) / 2


def infer(problem: Problem, simulations: int, seed: int = 0) -> np.ndarray:
    prior = dict.fromkeys(problem.names, stats.norm(0, PRIOR_SD))
    with warnings.catch_warnings(action="ignore", category=hpc_abc.InferenceWarning):
        return hpc_abc.infer(
            problem.simulate, prior, problem.observed, DRAWS, simulations, seed, quiet=True
        ).samples


def sufficient_budget(problem: Problem) -> int:
    for budget in BUDGETS:
        errors = [problem.divergence(infer(replace(problem, times=[]), budget, s)) for s in range(SEEDS)]
        if np.median(errors) <= problem.good_enough:
            return budget
    raise SystemExit("No budget was accurate enough.")


def _on_ranks(ranks: int, budgets: list[int], *fields: Any) -> None:
    problem = Problem(*fields)
    infer(replace(problem, mean=0.02), 20 * ranks)  # every rank imports what it needs
    for budget in budgets:
        began = time.perf_counter()
        draws = infer(problem, budget)
        if is_master():
            print(json.dumps([time.perf_counter() - began, draws.tolist()]), flush=True)


def time_ours(problem: Problem, budgets: list[int], ranks: int, launcher: str) -> list[float]:
    arguments = json.dumps([ranks, budgets, problem.parameters, problem.mean, problem.slope])
    program = [sys.executable, "-m", "benchmarks.scaling_single", "--on-ranks", arguments]
    command = [*shlex.split(launcher), "-n", str(ranks), *program]
    printed = subprocess.run(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, check=True).stdout
    timings = [json.loads(line) for line in printed.splitlines()]
    for budget, (seconds, draws) in zip(budgets, timings, strict=True):
        times: list[float] = []
        is_same = np.array_equal(draws, infer(replace(problem, times=times), budget))
        error, efficiency = problem.divergence(np.array(draws)), sum(times) / ranks / seconds
        print(f"hpc_abc: {budget:,} simulations in {seconds:.1f} s, divergence {error:.3f}.")
        print(f"  Efficiency {efficiency:.1%}. Same draws as one process that does not sleep: {is_same}.")
        if not is_same:
            raise SystemExit(1)
    return [seconds for seconds, _ in timings]


def time_pyabc(problem: Problem, workers: int, most_seconds: float) -> tuple[float, bool]:
    """With its defaults, until a generation is accurate enough or ends late. And whether it got there."""
    import pyabc

    def model(parameters: dict[str, float]) -> dict[str, np.ndarray]:
        theta = np.array([parameters[name] for name in problem.names])
        return {"x": problem.simulate(theta, np.random.default_rng())}

    class UntilAccurate(pyabc.ABCSMC):
        def check_terminate(self, t: int, acceptance_rate: float) -> bool:
            self.seconds, (table, weights) = time.perf_counter() - began, self.history.get_distribution(t=t)
            self.error = problem.divergence(table[problem.names].to_numpy(), weights)
            return self.error <= problem.good_enough or self.seconds > most_seconds

    logging.getLogger("ABC").setLevel(logging.ERROR)
    prior = pyabc.Distribution(**{name: pyabc.RV("norm", 0, PRIOR_SD) for name in problem.names})
    dynamic = pyabc.MulticoreEvalParallelSampler(workers)
    sampler = UntilAccurate(model, prior, pyabc.PNormDistance(), DRAWS, sampler=dynamic)
    sampler.new("sqlite://", {"x": problem.observed})
    began = time.perf_counter()
    simulations = sampler.run().total_nr_simulations
    print(f"pyABC: {simulations:,} simulations in {sampler.seconds:.1f} s, divergence {sampler.error:.3f}.")
    return sampler.seconds, sampler.error <= problem.good_enough


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--simulations", type=int, default=24_000)
    parser.add_argument("--parameters", type=int, default=3)
    parser.add_argument("--sleep", type=float, default=0.2, help="the mean time of a simulation")
    parser.add_argument("--slope", type=float, default=0, help="times vary with θ by up to exp(± this)")
    parser.add_argument("--launcher", default=MPIRUN, help='for example "srun --mpi=pmix"')
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--on-ranks", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.on_ranks:
        _on_ranks(*json.loads(args.on_ranks))
        return

    problem = Problem(args.parameters, args.sleep, args.slope)
    print(f"EMULATION on {args.ranks} ranks. A divergence of {problem.good_enough:.3f} is good enough.")
    if args.no_peer or not find_spec("pyabc"):
        time_ours(problem, [args.simulations], args.ranks, args.launcher)
        print("Skipped pyABC: see `make peers`.")
        return
    budgets = [args.simulations, sufficient_budget(problem)]
    _, ours = time_ours(problem, budgets, args.ranks, args.launcher)
    theirs, is_accurate = time_pyabc(problem, args.ranks, most_seconds=10 * ours)
    bound = "" if is_accurate else "over "
    print(f"To be good enough, pyABC takes {bound}{theirs / ours:.1f}× our time (target 5×).")


if __name__ == "__main__":
    main()
