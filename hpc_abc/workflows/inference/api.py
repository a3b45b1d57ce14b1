"""`hpc_abc.infer` and `hpc_abc.validate`."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpc_abc.parallel import is_master, launch

if TYPE_CHECKING:
    from hpc_abc.files.stores.inference import Inference
    from hpc_abc.parallel.pool import Pool
    from hpc_abc.report.findings.calibration import RankTests

Function = Callable[..., Any]


class InferenceWarning(UserWarning):
    """A reason to doubt a posterior."""


def infer(
    simulator: Function,
    prior: Mapping[str, Any],
    observed: Any,
    particles: int = 500,
    simulations: int = 50_000,
    seed: int = 0,
    workers: int | None = 1,
    *,
    summary: Function | None = None,
    distance: Function | None = None,
    noise: Any = None,
    learn: str | None = None,
    pilot: int | None = None,
    method: str = "auto",
    batched: bool | int = False,
    time_limit: float | None = None,
    out: str | Path | None = None,
    quiet: bool = False,
) -> Any:
    """The `Posterior` of a simulator's parameters given the data, or a dict of them for a dict of data sets.

    Args:
        simulator: `simulator(theta, rng)` returns an array shaped like the data. `theta` is in the order of
            the prior, and randomness comes from `rng` or `np.random`. NaN or infinity marks a failure.
        prior: A frozen scipy.stats distribution for each parameter's name.
        observed: An array, with NaN for missing values, or a dict of them.
        particles: How many equally weighted draws to return.
        simulations: A hard limit for each data set. Pilot and predictive simulations count.
        seed: With the other arguments it fixes the result, on any number of workers.
        workers: Local processes, or None for all cores. Under mpirun or srun the ranks are used instead,
            and each of them returns the result.
        summary: `summary(x)` turns the data, and each simulation, into the array that is compared.
            Each simulation is first given the gaps of its data set.
        distance: `distance(simulated, observed)` returns one or more numbers that are never negative.
            By default a distance is learned, whatever the outputs' scales.
        noise: The standard deviation of measurement errors that the simulator leaves out: a number, an
            array, or a dict of `scale`, `dof` and `log_floor`. The posterior then has no tolerance.
        learn: "sasl" or "tlsl", to learn summaries with a network from `pilot` simulations.
        method: "auto", or classic annealing with one temperature ("sabc") or several ("sabc-multiple").
        batched: The simulator takes theta (n, parameters) and returns n results. A number sets the most
            rows in a call; True is 64.
        time_limit: Seconds after which a simulation is ended, and counts as failed.
        out: A store to write. The same call resumes after any stop, or reads the finished store.
        quiet: Show no progress.
    """
    settings = {"particles": particles, "simulations": simulations, "seed": seed, "method": method}
    settings |= {"noise": noise, "learn": learn, "pilot": pilot, "batched": batched, "time_limit": time_limit}
    return _launch((simulator, prior, observed, summary, distance), settings, workers, out, quiet).result


def validate(
    simulator: Function,
    prior: Mapping[str, Any],
    observed: Any,
    datasets: int = 100,
    *,
    summary: Function | None = None,
    distance: Function | None = None,
    workers: int | None = 1,
    out: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> "RankTests":
    """Infer data sets drawn from the prior, and test if the posteriors hold the truth as often as they claim.

    It takes the arguments of `infer`. The observed data lend only their shape and their gaps.
    """
    from hpc_abc.files.jobs.inference import Replicates
    from hpc_abc.files.jobs.jobfile import parse
    from hpc_abc.report.findings.calibration import calibrate

    datasets = parse(Replicates, {"datasets": datasets}).datasets
    found = _launch((simulator, prior, observed, summary, distance), settings, workers, out, quiet, datasets)
    assert found.truth is not None
    return calibrate(found.samples.parameters, found.truth, found.samples.theta)


def _launch(
    parts: tuple[Function, Any, Any, Function | None, Function | None],
    settings: dict[str, Any],
    workers: int | None,
    out: str | Path | None,
    quiet: bool,
    synthetic: int = 0,
) -> "Inference":
    def drive(pool: "Pool") -> "Inference":  # on the master alone, so the other ranks import little
        from hpc_abc.files.jobs.inference import InferenceSettings
        from hpc_abc.files.jobs.jobfile import file_path, parse
        from hpc_abc.workflows.inference.problem import Problem
        from hpc_abc.workflows.inference.run import run_inference

        problem = Problem.checked(*parts, parse(InferenceSettings, settings))
        return run_inference(pool, problem, file_path(out) if out else None, synthetic, quiet)

    inference = launch(drive, workers, everywhere=True)
    for warning in inference.warnings() if is_master() else ():
        warnings.warn(warning, InferenceWarning, stacklevel=3)
    return inference
