"""C2ST on the ten tasks of sbibm, with the defaults, beside the best published method for each.

As published, a classifier tells 10,000 draws, as `infer` returns them, from 10,000 reference draws; 0.5 is
perfect. Observations and references come from sbibm's wheel: `pip download --no-deps sbibm==1.1.0`.
Each score is appended to a file, so a run resumes, and several processes may share the tasks.
"""

import argparse
import bz2
import json
import sys
import time
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier

import hpc_abc
from benchmarks.sbibm_tasks import TASKS

DRAWS, FOLDS = 10_000, 5
TARGETS = {1_000: 0.68, 10_000: 0.575, 100_000: 0.54}  # of the mean
BEHIND, SECONDS = 0.02, 30  # at most, for any task at 10,000 simulations

# The best of Lueckmann et al. (2021) at those three budgets, as means of ten observations.
PUBLISHED = {
    "gaussian_linear": ((0.628, "SNLE"), (0.536, "SNRE"), (0.506, "NPE")),
    "gaussian_linear_uniform": ((0.631, "SNPE"), (0.527, "SNPE"), (0.506, "NLE")),
    "gaussian_mixture": ((0.669, "SNPE"), (0.551, "SNPE"), (0.531, "SNRE")),
    "two_moons": ((0.643, "SNPE"), (0.554, "SNPE"), (0.530, "SNPE")),
    "slcp": ((0.921, "SNLE"), (0.713, "SNLE"), (0.578, "SNLE")),
    "slcp_distractors": ((0.979, "SNPE"), (0.931, "SNPE"), (0.766, "SNRE")),
    "bernoulli_glm": ((0.634, "SNLE"), (0.553, "SNLE"), (0.522, "SNLE")),
    "bernoulli_glm_raw": ((0.870, "NLE"), (0.658, "SNPE"), (0.552, "SNRE")),
    "sir": ((0.636, "SNRE"), (0.561, "SNPE"), (0.547, "SNRE")),
    "lotka_volterra": ((0.909, "SNLE"), (0.738, "SNLE"), (0.695, "SNLE")),
}


def c2st(samples: np.ndarray, exact: np.ndarray, folds: int) -> float:
    """sbibm's own test. With fewer than five folds it has the same mean, and more noise."""
    points = ((np.vstack([exact, samples]) - exact.mean(axis=0)) / exact.std(axis=0)).astype(np.float32)
    labels = np.arange(len(points)) >= len(exact)
    classifier = MLPClassifier((10 * exact.shape[1],) * 2, max_iter=10_000, random_state=1)
    splits = list(KFold(FOLDS, shuffle=True, random_state=1).split(points))[:folds]
    return np.mean([classifier.fit(points[a], labels[a]).score(points[b], labels[b]) for a, b in splits])


def observe(wheel: Path, name: str, number: int) -> tuple[np.ndarray, np.ndarray]:
    """An observation, and draws from its posterior."""
    task = TASKS[name]
    folder = f"sbibm/tasks/{task.folder or name}/files/num_observation_{number}"
    with zipfile.ZipFile(wheel) as files:
        observed = files.read(f"{folder}/{task.observation}.csv")
        exact = bz2.decompress(files.read(f"{folder}/reference_posterior_samples.csv.bz2"))
    return tuple(np.loadtxt(text.splitlines(), delimiter=",", skiprows=1) for text in (observed, exact))


def infer(name: str, observed: np.ndarray, simulations: int) -> tuple[hpc_abc.Posterior, float]:
    """With its CPU seconds, apart from the simulator's."""
    task, simulating = TASKS[name], []

    def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        began = time.process_time()
        results = task.simulate(theta, rng)
        simulating.append(time.process_time() - began)
        return results

    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        posterior = hpc_abc.infer(
            simulate, task.prior, observed, DRAWS, simulations, batched=1_000, quiet=True
        )
    return posterior, time.process_time() - began - sum(simulating)


def _scores(path: Path, simulations: int) -> list[dict]:
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else ())
    return [row for row in rows if row["simulations"] == simulations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--simulations", type=int, choices=TARGETS, default=10_000)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--observations", nargs="+", type=int, help="4 to 10, or 4 to 6 at other budgets")
    parser.add_argument("--folds", type=int, choices=range(1, FOLDS + 1), default=1, help="sbibm uses 5")
    parser.add_argument("--scores", type=Path, default=Path("sbibm-scores.jsonl"))
    options = parser.parse_args()
    budget = options.simulations
    for number in options.observations or range(4, 11 if budget == 10_000 else 7):
        for name in options.tasks:
            if any(
                (row["task"], row["observation"]) == (name, number) for row in _scores(options.scores, budget)
            ):
                continue
            observed, exact = observe(options.wheel, name, number)
            posterior, seconds = infer(name, observed, budget)
            row = {"task": name, "observation": number, "simulations": budget, "seconds": seconds}
            row |= {"warned": bool(posterior.warnings), "c2st": c2st(posterior.samples, exact, options.folds)}
            with options.scores.open("a") as file:
                print(json.dumps(row), file=file)
    tasks = pd.DataFrame(_scores(options.scores, budget)).groupby("task", sort=False)
    table = tasks.agg(
        runs=("c2st", "size"), c2st=("c2st", "mean"), seconds=("seconds", "max"), warned=("warned", "sum")
    )
    table[["published", "by"]] = [PUBLISHED[name][list(TARGETS).index(budget)] for name in table.index]
    print(table.round(3), f"Mean: {table.c2st.mean():.3f} (target {TARGETS[budget]})", sep="\n")
    is_behind = (table.c2st > table.published.astype(float) + BEHIND).any() or table.seconds.max() > SECONDS
    sys.exit(bool(table.c2st.mean() > TARGETS[budget] or (budget == 10_000 and is_behind)))


if __name__ == "__main__":
    main()
