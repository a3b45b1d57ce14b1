"""What the commands that read results start from: stores, or a plain table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from hpc_abc import registry
from hpc_abc.analysis.design import Question
from hpc_abc.analysis.population import Modelled
from hpc_abc.analysis.posteriors import MAX_GROUPS, Posteriors
from hpc_abc.errors import InputError
from hpc_abc.files.stores.hdf5 import is_store
from hpc_abc.files.tables.estimates import read_estimates
from hpc_abc.parallel import launch
from hpc_abc.parallel.cores import usable_cores
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.result import Result
from hpc_abc.report.blocks import Page
from hpc_abc.running import asking
from hpc_abc.running.loading import open_result
from hpc_abc.samplers.cohort.fitting import CHAINS

T = TypeVar("T")


def read_posteriors(path: Path) -> Posteriors:
    """From a store, or from a table of MAPs or of samples."""
    if is_store(path):
        return Posteriors.of(open_result(path))
    model = registry.model_class({})
    return Posteriors.of_table(read_estimates(path, model.table_units, model.dimension))


def with_chains(driver: Callable[[Pool], T], workers: int | None = None) -> T:
    """More local workers than chains would only wait."""
    return launch(driver, min(CHAINS, usable_cores()) if workers is None else workers)


def judged(pool: Pool, posteriors: Posteriors) -> Posteriors:
    """See `at_inferred_noise`."""
    return replace(posteriors, result=posteriors.result and asking.at_inferred_noise(pool, posteriors.result))


def page(store: Path, reference: str | None = None) -> Page:
    from hpc_abc.report.sections.page import result_page

    result = open_result(store)
    if reference is not None:
        Posteriors.of(result).against(reference).reference()  # a misspelt name is refused before any work
    if not 1 < len({case.group for case in result.cohort.cases} - {""}) <= MAX_GROUPS:
        return result_page(with_chains(partial(asking.at_inferred_noise, result=result)), reference)

    def ask(pool: Pool) -> tuple[Result, Modelled]:
        modelled, scorer = (
            asking.ask(pool, result, Question()),
            asking.ask_scorer(pool, result, Question()).scorer,
        )
        return asking.at_inferred_noise(pool, result), modelled._replace(scorer=scorer)

    judged, modelled = with_chains(ask)
    return result_page(judged, reference, modelled)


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
