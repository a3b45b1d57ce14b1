"""One Gaussian problem of seven parameters, set up for hpc_abc, pyABC's ABC-SMC and ABCpy's SABC.

`python -m benchmarks.overhead_peers NAME SIMULATIONS` runs one with a 1 ms simulator, under mpirun.
"""

import importlib
import json
import logging
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import hpc_abc

PARTICLES, NOISE = 500, 0.1
OBSERVED = np.linspace(0.2, 0.8, 7)
NAMES = [f"theta{i + 1}" for i in range(len(OBSERVED))]
EXACT = stats.truncnorm(-OBSERVED / NOISE, (1 - OBSERVED) / NOISE, OBSERVED, NOISE)  # the prior is U(0, 1)

Simulator = Callable[[np.ndarray, Any], np.ndarray]


class Result(NamedTuple):
    samples: np.ndarray
    weights: np.ndarray
    simulations: int


def trivial(theta: np.ndarray, rng: Any) -> np.ndarray:
    return theta + NOISE * rng.standard_normal(theta.shape)


def one_millisecond(theta: np.ndarray, rng: Any) -> np.ndarray:
    end = time.thread_time() + 1e-3
    while time.thread_time() < end:
        pass
    return trivial(theta, rng)


def run_ours(simulator: Simulator, simulations: int, batched: bool = False) -> Result:
    prior = dict.fromkeys(NAMES, stats.uniform(0, 1))
    with warnings.catch_warnings(action="ignore", category=hpc_abc.InferenceWarning):
        posterior = hpc_abc.infer(
            simulator, prior, OBSERVED, PARTICLES, simulations, batched=batched, quiet=True
        )
    return Result(posterior.samples, np.ones(PARTICLES), posterior.simulations)


def run_pyabc(simulator: Simulator, simulations: int) -> Result:
    """Its defaults, on one core, with its database in memory. It finishes its last generation."""
    import pyabc

    logging.getLogger("ABC").setLevel(logging.ERROR)
    np.random.seed(0)  # noqa: NPY002  (pyABC draws from the global generator)
    rng, calls = np.random.default_rng(0), []

    def model(parameters: dict[str, float]) -> dict[str, np.ndarray]:
        calls.append(None)
        return {"x": simulator(np.array([parameters[name] for name in NAMES]), rng)}

    prior = pyabc.Distribution(**{name: pyabc.RV("uniform", 0, 1) for name in NAMES})
    sampler = pyabc.ABCSMC(model, prior, pyabc.PNormDistance(), PARTICLES, sampler=pyabc.SingleCoreSampler())
    sampler.new("sqlite://", {"x": OBSERVED})
    table, weights = sampler.run(max_total_nr_simulations=simulations).get_distribution()
    return Result(table[NAMES].to_numpy(), weights, len(calls))


def restore_numpy_aliases() -> None:
    """ABCpy 0.6.3 uses names that NumPy has dropped."""
    vars(np).update(float=float, int=int, product=np.prod, infty=np.inf)


def abcpy_model(simulator: Simulator) -> Any:
    from abcpy.continuousmodels import Uniform
    from abcpy.probabilisticmodels import Continuous, InputConnector, ProbabilisticModel

    class Model(ProbabilisticModel, Continuous):
        def _check_input(self, input_values: list[float]) -> bool:
            return True

        def _check_output(self, values: Any) -> bool:
            return True

        def get_output_dimension(self) -> int:
            return len(OBSERVED)

        def forward_simulate(self, input_values: list[float], k: int, rng: Any) -> list[np.ndarray]:
            return [simulator(np.array(input_values), rng) for _ in range(k)]

    return Model(InputConnector.from_list([Uniform([[0], [1]], name) for name in NAMES]), "model")


def run_abcpy(simulator: Simulator, simulations: int, backend: Any = None) -> Result:
    """Its defaults, but with no early stop, and a first tolerance that accepts nearly every prior draw."""
    from abcpy.backends import BackendDummy
    from abcpy.distances import Euclidean
    from abcpy.inferences import SABC
    from abcpy.statistics import Identity

    restore_numpy_aliases()
    sampler = SABC([abcpy_model(simulator)], [Euclidean(Identity())], backend or BackendDummy(), seed=0)
    journal = sampler.sample([[OBSERVED]], simulations // PARTICLES, 100, PARTICLES, ar_cutoff=0)
    samples = np.array(journal.get_accepted_parameters()).reshape(PARTICLES, -1)
    return Result(samples, np.ravel(journal.get_weights()), journal.number_of_simulations[-1])


def _on_ranks(name: str, simulations: int) -> None:
    from mpi4py import MPI

    # Each side is imported before the clock starts. Ours would otherwise load on first use.
    importlib.import_module("abcpy.inferences" if name == "abcpy" else "hpc_abc.running.driver")
    options = {}
    if name == "abcpy":
        from abcpy.backends import BackendMPI

        restore_numpy_aliases()
        options["backend"] = BackendMPI()  # the workers stay in here
    began = time.perf_counter()
    result = (run_abcpy if name == "abcpy" else run_ours)(one_millisecond, simulations, **options)
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps((time.perf_counter() - began) / result.simulations), flush=True)


if __name__ == "__main__":
    _on_ranks(sys.argv[1], int(sys.argv[2]))
