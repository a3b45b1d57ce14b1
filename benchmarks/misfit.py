"""How often `infer` warns of a misfit, on synthetic problems that are well specified or grossly wrong.

python -m benchmarks.misfit [--problems 100] [--simulations 4000] [--particles 200] [METHOD ...]

Each problem draws its size, truth and gaps from its seed. Targets: at most 5% and at least 95%.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import hpc_abc

SCALE = 0.1
PRIOR = {"a": stats.uniform(0, 2), "b": stats.uniform(0, 2)}
Simulator = Callable[[np.ndarray, np.random.Generator], np.ndarray]


class Case(NamedTuple):
    simulate: Simulator  # batched
    observed: np.ndarray
    noise: Any = SCALE


def line(theta: np.ndarray, size: int) -> np.ndarray:
    return theta[:, :1] + theta[:, 1:] * np.linspace(-1, 1, size)


def decay(theta: np.ndarray, size: int) -> np.ndarray:
    return theta[:, :1] * np.exp(-theta[:, 1:] * np.linspace(0, 3, size))


def counts(theta: np.ndarray, rng: np.random.Generator, size: int) -> np.ndarray:
    return 15.0 + rng.poisson(5 * decay(theta, size))


def two_modes(theta: np.ndarray, rng: np.random.Generator, size: int) -> np.ndarray:
    return decay(theta, size) * rng.choice([-1, 1], (len(theta), 1))


def steady(curve: Callable[[np.ndarray, int], np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda theta, rng, size: curve(theta, size)


# Each is a simulator without its measurement errors, their degrees of freedom, and a range of sizes.
SOUND = {
    "line": (steady(line), None, (10, 40)),
    "decay": (steady(decay), None, (10, 40)),
    "one output": (steady(line), None, (1, 2)),
    "many outputs": (steady(line), None, (100, 300)),
    "counts": (counts, 0, (4, 12)),
    "heavy tails": (steady(decay), 1.5, (5, 30)),
    "two modes": (two_modes, None, (3, 12)),
}
WRONG = ("wrong shape", "unreachable counts", "quarter noise")


def errors(dof: float | None, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Normal for None, and nothing for 0."""
    if dof == 0:
        return np.zeros(shape)
    return SCALE * (rng.standard_t(dof, shape) if dof else rng.standard_normal(shape))


def make_case(kind: str, method: str, rng: np.random.Generator) -> Case:
    base = {"wrong shape": "line", "unreachable counts": "counts", "quarter noise": "decay"}.get(kind, kind)
    model, dof, sizes = SOUND[base]
    if method == "noise" and dof == 0:
        dof = None
    size = int(rng.integers(*sizes))
    truth = model(rng.uniform(0, 2, (1, 2)), rng, size)[0]
    if kind == "wrong shape":
        truth = 3 * special.expit(rng.uniform(8, 20) * np.linspace(-1, 1, size))
    observed = truth + errors(dof, truth.shape, rng) * (4 if kind == "quarter noise" else 1)
    if kind == "unreachable counts":
        observed = rng.integers(1, 4, size).astype(float)
    if size > 12 and rng.random() < 0.5:
        observed[rng.choice(size, size // 5, replace=False)] = np.nan

    def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        values = model(theta, rng, size)
        return values if method == "noise" else values + errors(dof, values.shape, rng)

    return Case(simulate, observed, {"scale": SCALE, "dof": dof or None})


def options(method: str, case: Case) -> dict[str, Any]:
    measured = np.flatnonzero(~np.isnan(case.observed))
    kept = measured[:: -(-len(measured) // 15)]
    return {
        "default": {},
        "sabc": {"method": "sabc"},
        "sabc-multiple": {"method": "sabc-multiple"},
        "noise": {"noise": case.noise},
        "distance": {"distance": lambda x, y: np.abs(x - y)[measured].sum()},
        "summary": {"summary": lambda x: x[kept]},
        "learn": {"learn": "sasl"},
    }[method]


def warns(kind: str, method: str, seed: int, particles: int, simulations: int) -> bool:
    case = make_case(kind, method, np.random.default_rng(seed))
    settings = {"batched": 1000, "quiet": True} | options(method, case)
    with warnings.catch_warnings(action="ignore"):
        found = hpc_abc.infer(case.simulate, PRIOR, case.observed, particles, simulations, seed, **settings)
    return found.fit.doubtful


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    methods = ["default", "sabc", "sabc-multiple", "noise", "distance", "summary", "learn"]
    parser.add_argument("methods", nargs="*", default=methods)
    for name, default in (("problems", 100), ("simulations", 4000), ("particles", 200), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given, met = parser.parse_args(), True
    for method in given.methods:
        for label, kinds, due in (("well specified", list(SOUND), False), ("misfit", WRONG, True)):
            wrong: Counter[str] = Counter()
            for seed in range(given.seed, given.seed + given.problems):
                kind = kinds[seed % len(kinds)]
                if warns(kind, method, seed, given.particles, given.simulations) != due:
                    wrong[kind] += 1
            warned = given.problems - wrong.total() if due else wrong.total()
            print(
                f"{method:14} {label:15} {warned:3} of {given.problems} warn", dict(wrong) or "", flush=True
            )
            met &= wrong.total() <= 0.05 * given.problems
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
