"""Opens stores, of any format."""

from pathlib import Path
from typing import Any

from hpc_abc import registry
from hpc_abc.files.jobs.jobfile import file_path
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.result import read_result
from hpc_abc.problem.result import ONLY, Result


def open_result(path: Path, brief: bool = False) -> Result:
    """See `read_result`."""
    result = read_result(path, brief)
    if result.format != 1:
        return result
    from hpc_abc.running.format1 import upgraded

    return upgraded(result)


def load(path: str | Path) -> Any:
    """What `infer` or `populate` returned when it wrote this store. A study gives a dict of posteriors.

    Args:
        path: A store of any kind, from this release or an earlier one. Opening it runs no code.
    """
    if hdf5.kind_of(path := file_path(path)) == "population":
        return registry.resolve("hpc_abc.populations.store:load")(path)
    result = open_result(path)
    return result if result.is_named else result[ONLY]
