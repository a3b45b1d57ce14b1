"""A job file that names a simulator, for `run`, `validate` and `submit`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.inference import read_inference_file
from hpc_abc.files.stores.inference import check_storable
from hpc_abc.running.users.simulator import load_function
from hpc_abc.workflows.inference.problem import Problem


class Request(NamedTuple):
    problem: Problem
    out: Path
    synthetic: int  # data sets to simulate, for `validate`


def read_request(path: Path, command: str, options: dict[str, Any]) -> Request:
    """The checked problem, under the command line's options. Those that were not given are None."""
    options = {name: value for name, value in options.items() if value is not None}
    for name in options.keys() - {"out", "seed", "particles"}:
        raise InputError(f"--{name.replace('_', '-')} is for a platelet study, but {path} names a simulator")
    job = read_inference_file(path, **options)
    summary, distance = (
        load_function(name, path.parent) if name else None for name in (job.summary, job.distance)
    )
    simulator = load_function(job.simulator, path.parent)
    observed, synthetic = job.data(path.parent)
    problem = Problem.checked(simulator, job.marginals(), observed, summary, distance, job.settings)
    problem = replace(problem, synthetic=synthetic)
    check_storable(problem.parameters)
    out = job.output(command, "inference.h5", overridden="out" in options)
    return Request(problem, out, job.validation.datasets if command == "validate" else 0)
