"""What the commands that read results start from: stores, or a plain table."""

from collections.abc import Sequence
from pathlib import Path

from hpc_abc import registry
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.errors import InputError
from hpc_abc.files.stores.hdf5 import is_store
from hpc_abc.files.tables.estimates import read_estimates
from hpc_abc.problem.result import Result
from hpc_abc.report.blocks import Page
from hpc_abc.running.loading import open_result


def read_posteriors(path: Path) -> Posteriors:
    """From a store, or from a table of MAPs or of samples."""
    if is_store(path):
        return Posteriors.of(open_result(path))
    model = registry.model_class({})
    return Posteriors.of_table(read_estimates(path, model.table_units, model.dimension))


def page(store: Path, reference: str | None = None) -> Page:
    from hpc_abc.report.sections.page import result_page

    return result_page(open_result(store), reference)


def read_selected(stores: Sequence[Path], names: Sequence[str] | None) -> dict[str, Result]:
    """The same cases of each store, or all of them."""
    results = {}
    for store in dict.fromkeys(stores):
        result = open_result(store)
        try:
            cohort = result.cohort if names is None else result.cohort.select(names, result.model.noun)
        except InputError as error:
            raise InputError(f"{store}: {error}") from None
        results[str(store)] = result.with_(result[case.name] for case in cohort.cases)
    return results
