"""A user's model for `benchmarks.interfaces`: logistic growth. As a script, it makes one call from Python."""

import sys

import numpy as np

TIMES = np.array([1.0, 2, 4, 6, 9, 14])
BOX = {"rate": (0.2, 1.5), "capacity": (5, 20)}
OUTPUTS = ["early", "middle", "late"]
NOISE = 0.3


def growth(theta, rng, time):
    rate, capacity = theta
    return capacity / (1 + (capacity - 1) * np.exp(-rate * time))


def biomarkers(theta):
    return growth(theta, None, TIMES[[1, 3, 5]])


def call(task: str, size: int) -> None:
    import pandas as pd
    from scipy import stats

    import hpc_abc

    common = {"workers": 2, "out": "out.h5"}
    if task == "populate":
        hpc_abc.populate(biomarkers, BOX, "recordings.csv", outputs=OUTPUTS, particles=size, **common)
        return
    cases = dict(list(pd.read_csv("flasks.csv").groupby("flask")))
    observed = {name: rows["cells"].to_numpy() for name, rows in cases.items()}
    prior = {name: stats.uniform(low, high - low) for name, (low, high) in BOX.items()}
    known = {"noise": NOISE, "conditions": {name: {"time": TIMES} for name in cases}}
    if task == "plan":
        hpc_abc.plan(growth, prior, observed, cases=size, workers=2, **known)
    elif task == "validate":
        hpc_abc.validate(growth, prior, observed, size, particles=50, **known, **common)
    else:
        hpc_abc.infer(growth, prior, observed, **known, **common)


if __name__ == "__main__":
    call(sys.argv[1], int(sys.argv[2]))
