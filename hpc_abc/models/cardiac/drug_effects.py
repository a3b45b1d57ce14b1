"""The tables of a drug trial. Each cell is compared with itself, paced in the same way without the drug."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.models import cardiac
from hpc_abc.models.cardiac.drug_store import Trial
from hpc_abc.wording import counted, listed

QUANTILES = {"change_5%": 0.05, "change_median": 0.5, "change_95%": 0.95}
OUTCOMES = tuple(name.replace(" ", "_") for name in cardiac.STATUS)
RISKS = ("failed_to_repolarise", "early_afterdepolarisation")
NO_BLOCK, FULL_BLOCK = 1e-3, 1 - 1e-3  # a drug that is past either at every dose may be in the wrong unit
Rows = Iterator[dict[str, Any]]


class _Group(NamedTuple):
    """The cells of one cohort that beat normally without a drug, at one dose and rate."""

    members: np.ndarray  # their places in the cohort
    changes: np.ndarray  # (cells, biomarkers); NaN for those that no longer beat normally
    status: np.ndarray

    def shares(self) -> dict[str, float]:
        counts = np.bincount(self.status, minlength=len(OUTCOMES))
        return dict(zip(OUTCOMES, counts / (len(self.status) or np.nan), strict=True))


def _table(trial: Trial, rows_fn: Callable[[_Group], Rows]) -> pd.DataFrame:
    doses, rows = trial.doses, []
    mark = {"synthetic": "yes"} if trial.synthetic else {}
    for cohort in dict.fromkeys(trial.cohorts.tolist()):
        own = np.flatnonzero(trial.cohorts == cohort)
        for dose, (drug, concentration) in enumerate(zip(doses.drugs, doses.concentrations, strict=True), 1):
            for k, rate in enumerate(trial.rates):
                members = np.flatnonzero(trial.status[0, own, k] == cardiac.Status.NORMAL)
                control, drugged = (trial.biomarkers[i, own[members], k] for i in (0, dose))
                group = _Group(members, drugged - control, trial.status[dose, own[members], k])
                labels = {"cohort": cohort, "drug": drug, concentration_heading(trial): concentration}
                rows += [labels | {"rate_Hz": rate} | row | mark for row in rows_fn(group)]
    return pd.DataFrame(rows)


def concentration_heading(trial: Trial) -> str:
    return f"concentration ({trial.doses.unit})" if trial.doses.unit else "concentration"


def changes(trial: Trial) -> pd.DataFrame:
    """Each biomarker's change over the cells that stay normal, beside the shares that do not."""

    def rows(group: _Group) -> Rows:
        normal, shares = group.changes[group.status == cardiac.Status.NORMAL], group.shares()
        for (name, unit), values in zip(cardiac.UNITS.items(), normal.T, strict=True):
            ends = np.quantile(values, list(QUANTILES.values())) if len(values) else np.full(3, np.nan)
            row = {"biomarker": name, "unit": unit} | dict(zip(QUANTILES, ends, strict=True))
            yield row | {outcome: shares[outcome] for outcome in ("normal", *RISKS)}

    return _table(trial, rows)


def outcomes(trial: Trial) -> pd.DataFrame:
    """The share of the cells with each status."""
    return _table(trial, lambda group: iter([{"cells": len(group.members)} | group.shares()]))


def members(trial: Trial) -> pd.DataFrame:
    """Every cell's status and changes. Members count from 0 in each cohort, as the population lists them."""

    def rows(group: _Group) -> Rows:
        for member, status, change in zip(group.members, group.status, group.changes, strict=True):
            headings = (f"change in {name}" for name in cardiac.BIOMARKERS)
            yield {"member": member, "status": cardiac.STATUS[status]} | dict(
                zip(headings, change, strict=True)
            )

    return _table(trial, rows)


TABLES = {table.__name__: table for table in (changes, outcomes, members)}


def warnings(trial: Trial) -> list[str]:
    """Why some part of the result should not be taken at face value."""
    found, drugs = [], np.array(trial.doses.drugs)
    is_normal = trial.status == cardiac.Status.NORMAL
    for rate, count in zip(trial.rates, (~is_normal[0]).sum(axis=0), strict=True):
        if count:
            found.append(
                f"At {rate:.3g} Hz, {count:,} of {len(trial.cohorts):,} members do not beat normally even "
                "without a drug. They are left out."
            )
    if lost := dict.fromkeys(drugs[(is_normal[0] & ~is_normal[1:]).any(axis=(1, 2))].tolist()):
        found.append(
            f"Under {listed(lost)}, some cells no longer beat normally. The changes are those of the other "
            "cells, and so understate the effect."
        )
    if failed := int((trial.status == cardiac.Status.NUMERICALLY_FAILED).sum()):
        found.append(
            f"The solver failed in {counted(failed, 'simulation')}. They count as neither normal nor "
            "at risk, so the shares at risk may be too low."
        )
    strongest = 1 - trial.doses.remaining.min(axis=1)
    for drug in dict.fromkeys(trial.doses.drugs):
        blocks = strongest[drugs == drug]
        if blocks.max() < NO_BLOCK or blocks.min() > FULL_BLOCK:
            extent = "almost nothing" if blocks.max() < NO_BLOCK else "a current completely"
            found.append(
                f"{drug} blocks {extent} at every dose. Are its IC50s and concentrations in one unit?"
            )
    return found
