"""What the commands that read results start from: stores, or a plain table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from hpc_abc import registry
from hpc_abc.analysis.design import Question
from hpc_abc.analysis.population import Modelled, Scorer
from hpc_abc.analysis.posteriors import MAX_GROUPS, Posteriors
from hpc_abc.errors import InputError
from hpc_abc.files.stores.hdf5 import is_store
from hpc_abc.files.tables.estimates import read_estimates
from hpc_abc.parallel import launch
from hpc_abc.parallel.cores import usable_cores
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.report.blocks import Page
from hpc_abc.running import asking
from hpc_abc.running.cohort_model import new_likelihoods
from hpc_abc.running.loading import open_result
from hpc_abc.samplers.cohort.fitting import CHAINS
from hpc_abc.samplers.cohort.likelihood import Likelihoods

T = TypeVar("T")
MOST_VERDICTS = 60  # on a study's own page. Each takes longer, the larger the study is.


def read_posteriors(path: Path, brief: bool = False) -> Posteriors:
    """From a store, or from a table of MAPs or of samples. For `brief`, see `read_result`."""
    if is_store(path):
        return Posteriors.of(open_result(path, brief))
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

    def ask(pool: Pool) -> Page:
        modelled = asking.ask(pool, result, Question())
        scorer = asking.ask_scorer(pool, result, Question(), modelled).scorer
        judged = asking.at_inferred_noise(pool, result, modelled)
        verdicts = _own_verdicts(pool, Posteriors.of(judged).against(reference), scorer)
        return result_page(judged, reference, modelled._replace(scorer=scorer), *verdicts)

    return with_chains(ask)


def _own_verdicts(pool: Pool, known: Posteriors, scorer: Scorer | None) -> tuple[pd.DataFrame | None, str]:
    """Those that `diagnose` would give the study's cases, and why the others have none."""
    from hpc_abc.analysis.verdicts import verdict_table

    study = known.result
    assert study is not None
    if known.saw_labels:
        return None, f"its group's label has shaped this {known.noun}'s estimates"
    wanted = [one for one in study.values() if len(study) <= MOST_VERDICTS or not one.case.group]
    left_out = (
        f"a study of over {MOST_VERDICTS} {known.noun}s leaves it to `hpc-abc diagnose`, given a table with "
        f"this {known.noun}"
    )
    if not wanted:
        return None, left_out

    def likelihoods(posterior: Posterior) -> Likelihoods:
        assert scorer is not None
        names = [case.name for case in scorer.fit.design.cases]
        if posterior.case.name in names:
            return scorer.fit.fitted.cases.of(np.array([names.index(posterior.case.name)]))
        return new_likelihoods(pool, study, scorer.fit.design, posterior)

    try:
        return verdict_table(known, study.with_(wanted[:MOST_VERDICTS]), scorer, likelihoods), left_out
    except InputError as error:
        return None, str(error)


def write_sheets(
    known: Posteriors,
    scorer: Scorer | None,
    new: Result,
    verdicts: pd.DataFrame,
    files: Sequence[Path],
    out: Path,
) -> None:
    """The page of new cases. `files` are those of the cases and of the study."""
    from hpc_abc.report.sections.page import new_cases_page
    from hpc_abc.report.sections.tables import Tables
    from hpc_abc.report.writing import source, write_page

    assert known.result is not None
    study = Tables(known.result, known.diagnosis.reference, Modelled(scorer and scorer.fit, scorer=scorer))
    write_page(replace(new_cases_page(study, new, verdicts), source=source(*files)), out)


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
