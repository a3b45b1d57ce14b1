"""`hpc_abc.infer` and `hpc_abc.validate`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpc_abc.parallel import is_master, launch

if TYPE_CHECKING:
    from hpc_abc.analysis.validation import RankTests
    from hpc_abc.parallel.pool import Pool
    from hpc_abc.problem.result import Result
    from hpc_abc.running.planning import Plan

Function = Callable[..., Any]


class InferenceWarning(UserWarning):
    """A reason to doubt a posterior."""


def infer(
    simulator: Function,
    prior: Mapping[Any, Any],
    observed: Any,
    particles: int = 500,
    simulations: int = 50_000,
    seed: int = 0,
    workers: int | None = 1,
    *,
    conditions: Mapping[str, Any] | None = None,
    groups: Mapping[str, Any] | None = None,
    covariates: Mapping[str, Any] | None = None,
    keep: Sequence[str] = (),
    constraint: Function | None = None,
    summary: Function | None = None,
    distance: Function | None = None,
    noise: Any = None,
    iid: bool = False,
    learn: str | None = None,
    pilot: int | None = None,
    method: str = "auto",
    batched: bool | int = False,
    time_limit: float | None = None,
    page: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    reuse: str | Path | tuple[Any, Any] | None = None,
    quiet: bool = False,
) -> Any:
    """The `Posterior` of a simulator's parameters given the data, or a dict of them for a dict of data sets.

    Args:
        simulator: `simulator(theta, rng)` returns an array shaped like the data. `theta` is in the order of
            the prior, and all randomness should come from `rng`. NaN or infinity marks a failed simulation.
        prior: For each parameter's name, a scipy.stats distribution; or a number, a constant in `theta`;
            or a function of earlier parameters that returns a distribution. A tuple of names takes a
            multivariate_normal, multivariate_t or dirichlet.
        observed: An array, with NaN for missing values, or a dict of them.
        particles: How many equally weighted draws to return.
        simulations: A hard limit for each data set. Pilot and predictive simulations count.
        seed: With the other arguments it fixes the result, on any number of workers.
        workers: Local processes, or None for all cores. Under mpirun or srun the ranks are used instead,
            and each of them returns the result.
        conditions: For each data set, keyword arguments of the simulator, such as its times and its dose.
        groups: For each data set, the group that `hpc-abc test` compares it in. No posterior depends on it.
        covariates: For each data set, a dict of other facts to store, such as its weight.
        keep: Covariates to store as they are. Otherwise names are coded, and dates and identifiers left out.
        constraint: `constraint(theta)` is true where the prior holds. No draw breaks it.
        summary: `summary(x)` turns the data, and each simulation, into the array that is compared.
        distance: `distance(simulated, observed)` returns one or more numbers that are never negative.
            Without it the likelihood is learned, whatever the outputs' scales.
        noise: The standard deviation of measurement errors that the simulator leaves out: a number, or a
            distribution to infer it as `posterior["noise"]`; one of those for each output; or a dict of
            `scale`, `dof` and `log_floor`. The posterior then has no tolerance.
        iid: The first axis of the data, and of each simulation, holds independent repeats.
        learn: "sasl" or "tlsl", to learn summaries with a network from `pilot` simulations.
        method: "auto", "smc-abc" for plain ABC, or classic annealing with one temperature ("sabc") or
            several ("sabc-multiple"). With `noise`, "emulation" learns the simulator once for all data sets
            with the same conditions.
        batched: The simulator takes theta (n, parameters) and returns n results. A number sets the most
            rows in a call; True is 64.
        time_limit: Seconds after which a simulation is ended, and counts as failed.
        page: Your words for the store's report: a `title`, and dicts of `units` and `meanings` by name.
        out: A store to write. The same call resumes after any stop, or reads the finished store.
            With more `simulations` it extends the finished run, and simulates only the difference.
        reuse: An earlier store of the same simulator. Each data set that is unchanged keeps its posterior,
            and the others start from its simulations. Or a pair `(theta, x)` of simulations that you have.
        quiet: Show no progress.
    """
    settings = {
        "particles": particles,
        "simulations": simulations,
        "seed": seed,
        "method": method,
        "iid": iid,
        "noise": noise,
        "learn": learn,
        "pilot": pilot,
        "batched": batched,
        "time_limit": time_limit,
        "page": page or {},
    }
    cases = observed, conditions, groups, covariates, keep
    functions = simulator, summary, distance, constraint
    result = _launch(functions, prior, cases, settings, workers, out, quiet, reuse)
    return result if result.is_named else result.first


def validate(
    simulator: Function,
    prior: Mapping[Any, Any],
    observed: Any,
    datasets: int = 100,
    *,
    conditions: Mapping[str, Any] | None = None,
    groups: Mapping[str, Any] | None = None,
    covariates: Mapping[str, Any] | None = None,
    keep: Sequence[str] = (),
    constraint: Function | None = None,
    summary: Function | None = None,
    distance: Function | None = None,
    workers: int | None = 1,
    out: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> "RankTests":
    """Infer data sets drawn from the prior, and test if the posteriors hold the truth as often as they claim.

    Args:
        observed: The simulated data sets copy the shapes, gaps and conditions of these, in turn.
        datasets: How many to simulate, at least 20.
        settings: With the other arguments, those of `infer`.
    """
    from hpc_abc.analysis.validation import calibrate

    cases = observed, conditions, groups, covariates, keep
    functions = simulator, summary, distance, constraint
    return calibrate(_launch(functions, prior, cases, settings, workers, out, quiet, datasets=datasets))


def plan(
    simulator: Function,
    prior: Mapping[Any, Any],
    observed: Any,
    *,
    noise: Any,
    conditions: Mapping[str, Any] | None = None,
    study: str | Path | None = None,
    constraint: Function | None = None,
    summary: Function | None = None,
    batched: bool | int = False,
    time_limit: float | None = None,
    workers: int | None = 1,
    **question: Any,
) -> "Plan":
    """How well a design would inform each parameter, as `spreads`, `design` and `notes`.

    Args:
        observed: With `conditions`, the present design: only its shapes and gaps matter.
        study: A store of these data sets. Its posteriors give the true values, which else the prior does.
        question: `times`, `outputs` and `wells` are the design. With `measurements` or `add` they are the
            candidates of a search that informs `parameters`. `cases` are simulated, from `seed`.

    The other arguments are those of `infer`.
    """

    def drive(pool: "Pool") -> "Plan":
        from hpc_abc.files.jobs.jobfile import file_path, parse
        from hpc_abc.running import planning
        from hpc_abc.running.loading import open_result
        from hpc_abc.running.users.data import given_cohort
        from hpc_abc.running.users.functions import Functions
        from hpc_abc.running.users.model import OwnModel

        settings = {"noise": noise, "batched": batched, "time_limit": time_limit}
        functions, given = Functions(simulator, summary, None, constraint), given_cohort(observed, conditions)
        asked = {
            key: list(x) if hasattr(x, "__len__") and not isinstance(x, str) else x
            for key, x in question.items()
        }
        stored = open_result(file_path(study)) if study else None
        model, cohort = OwnModel.made(functions, prior, given, settings)
        return planning.plan(pool, model, cohort, stored, parse(planning.Question, asked))

    return launch(drive, workers, everywhere=True)


def _launch(
    functions: tuple[Any, ...],
    prior: Any,
    cases: tuple[Any, ...],
    settings: dict[str, Any],
    workers: int | None,
    out: str | Path | None,
    quiet: bool,
    reuse: Any = None,
    datasets: int | None = None,
) -> "Result":
    """`functions` are the fields of `Functions`, and `cases` the arguments of `given_cohort`."""
    whole: list[Result] = []  # on the master

    def drive(pool: "Pool") -> "Result":  # on the master alone, so the other ranks import little
        from hpc_abc.files.jobs.jobfile import file_path, parse
        from hpc_abc.running.driver import run
        from hpc_abc.running.request import Request, validation_request
        from hpc_abc.running.users.data import given_cohort, series_names
        from hpc_abc.running.users.functions import Functions
        from hpc_abc.running.users.model import OwnModel

        named, given, own = isinstance(cases[0], Mapping), given_cohort(*cases), Functions(*functions)
        names = {} if own.summary else series_names(given)
        model, cohort = OwnModel.made(own, prior, given, settings, named=named, **names)
        for note in cohort.notes:
            warnings.warn(note, stacklevel=1)
        path = file_path(out) if out else None
        if datasets is None:
            request = Request(model, cohort, path).reusing(reuse, hasattr(given.cases[0].observed, "keys"))
        else:
            request = validation_request(model, cohort, parse(model.Validation, {"datasets": datasets}), path)
        whole.append(result := run(pool, request, quiet))
        return result.without_archives()  # a copy of those for every rank would fill a node

    shared = launch(drive, workers, everywhere=True)
    result = whole[0] if whole else shared
    for warning in result.warnings if is_master() else ():
        warnings.warn(warning, InferenceWarning, stacklevel=3)
    return result
