"""The problem of the inference stores in this folder, and the calls that wrote them."""

import numpy as np
from scipy import stats

TIMES = np.arange(4.0)
PRIOR = {"slope": stats.norm(0, 2), "offset": stats.uniform(-3, 6)}
DATA = np.array([0.6, 1.4, 2.7, 3.4])


def line(theta, rng):
    return theta[0] * TIMES + theta[1]


def noisy_line(theta, rng):
    return line(theta, rng) + rng.normal(0, 0.3, 4)


def ends(x):
    return np.array([x[0], x[-1]])


def gap(simulated, observed):
    return np.abs(simulated - observed).sum()


SHARED = {"simulator": noisy_line, "prior": PRIOR, "observed": DATA, "particles": 24, "simulations": 900}
INFER = {
    "plain": SHARED,
    "noise": SHARED | {"simulator": line, "noise": 0.3},
    "summary": SHARED | {"summary": ends},
    "distance": SHARED | {"distance": gap},
    "named": SHARED | {"observed": {"first": DATA, "second": DATA[::-1]}},
}
VALIDATE = SHARED | {"datasets": 20, "simulations": 300}
