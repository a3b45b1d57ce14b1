"""How often the test of `reuse=(theta, x)` refuses the right simulations, and those of other code.

The simulator is synthetic: five outputs, linear in two parameters, with standard normal noise.
"""

import numpy as np

from hpc_abc.running.agreement import agreement
from hpc_abc.running.given import FIRST_TRIED, LEVEL

SLOPES = np.array([[3, 0, 2, 1, 0], [0, 3, 2, -1, 1]])
FIRST = np.eye(5)[0]
CHANGES = {
    "none": lambda theta, noise: theta @ SLOPES + noise,
    "columns of theta swapped": lambda theta, noise: theta[:, ::-1] @ SLOPES + noise,
    "rows of x in another order": lambda theta, noise: theta[::-1] @ SLOPES + noise,
    "one output 0.5 noise sd higher": lambda theta, noise: theta @ SLOPES + noise + 0.5 * FIRST,
    "one output 1.5 noise sd higher": lambda theta, noise: theta @ SLOPES + noise + 1.5 * FIRST,
    "noise 1.3 times as large": lambda theta, noise: theta @ SLOPES + 1.3 * noise,
    "noise twice as large": lambda theta, noise: theta @ SLOPES + 2 * noise,
    "no noise": lambda theta, noise: theta @ SLOPES,
}


def is_refused(change: str, seed: int, tried: int) -> bool:
    rng = np.random.default_rng(seed)
    theta, noise = rng.normal(size=(tried, 2)), rng.normal(size=(3, tried, 5))
    results = [CHANGES[change](theta, noise[0]), *(theta @ SLOPES + noise[1:])]
    triples = np.stack(results, axis=1)
    return any(agreement(triples[:count], rng).p <= LEVEL for count in sorted({FIRST_TRIED, tried}))


if __name__ == "__main__":
    for name in CHANGES:
        trials = 1_000 if name == "none" else 100
        counts = [
            sum(is_refused(name, seed, tried) for seed in range(trials)) for tried in (FIRST_TRIED, 200)
        ]
        print(f"{name}: of {trials}, {counts[0]} refused by 60 calls and {counts[1]} by 400")
