"""Differences between groups that the data show, but cannot give to one parameter.

On a ridge it is the priors that share a difference out, and more cases only make that look surer.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import compress
from operator import or_

import numpy as np
import pandas as pd
import scipy

from hpc_abc.analysis import ridges
from hpc_abc.analysis.population import CohortFit
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.wording import first_few, listed

TRADED = "trades off with"  # the groups differ, in this parameter or in those named
JOINT = 0.01  # the level of a test of such parameters together, which comes on top of their own
FEW = 2  # cases for each parameter, up to which a pair of groups may well miss its own ridges
MOST_SAID = 3  # in one sentence

Pair = tuple[str, str]


def is_traded(tests: pd.DataFrame) -> pd.Series:
    return tests["finding"].str.startswith(TRADED)


def trade_offs(tests: pd.DataFrame) -> str:
    """As in "a trades off with b", or nothing. Two that name each other are said once."""
    said: list[str] = []
    for name, finding in tests.loc[is_traded(tests), ["parameter", "finding"]].to_numpy():
        if f"{finding.removeprefix(f'{TRADED} ')} {TRADED} {name}" not in said:
            said.append(f"{name} {finding}")
    return first_few(dict.fromkeys(said), MOST_SAID)


def ridge_notes(posteriors: Posteriors, is_pooled: bool) -> dict[str, str]:
    """For each parameter with rivals, a caution on its values. `is_pooled` if those are a whole group's."""
    if posteriors.are_maps or posteriors.saw_labels:
        return {}
    marks = ridges.rivals(list(_members(posteriors).values()), is_pooled) & _is_open(posteriors)
    return {
        name: f"The data show only a combination of {listed(compress(posteriors.parameters, own))}, so a "
        "change in one of them may pass for a change in another."
        for own in _linked(marks)
        for name in compress(posteriors.parameters, own & marks.any(axis=1))
    }


def all_ridge_notes(posteriors: Posteriors, is_pooled: bool) -> list[str]:
    return list(dict.fromkeys(ridge_notes(posteriors, is_pooled).values()))


def with_trade_offs(
    tables: list[pd.DataFrame], pairs: Sequence[Pair], posteriors: Posteriors, fit: CohortFit | None
) -> list[pd.DataFrame]:
    """The tests of each pair, after any table for all the groups."""
    overall, paired = tables[: -len(pairs)], tables[-len(pairs) :]
    rivals = _rivals(posteriors, pairs, paired[0]["parameter"], is_pooled=bool(fit))
    for i, (pair, own) in enumerate(zip(pairs, rivals, strict=True)):
        if not own.any(axis=None) or (fit and fit.design.entangled(*pair)):
            continue
        paired[i] = _withdrawn(paired[i], own, own.any(axis=1).to_numpy())
        unexplained = _unexplained(paired[i], own)
        for tied, together in unexplained:
            if _joint_p(posteriors, fit, pair, together) < JOINT / len(pairs) / len(unexplained):
                paired[i] = _traded(paired[i], own, tied)
                paired[i].loc[tied, ["p_posterior", "p_posterior_adjusted"]] = np.nan
    anywhere = reduce(or_, rivals)
    doubted = anywhere.any(axis=1).to_numpy() & ~np.any([own["discriminates"] for own in paired], axis=0)
    return [*(_withdrawn(own, anywhere, doubted) for own in overall), *paired]


def _members(posteriors: Posteriors) -> dict[str, ridges.Members]:
    """Of each group, and of the cases with none."""
    return {
        name: ridges.Members.of(list(compress(posteriors.coordinates, posteriors.groups == name)))
        for name in dict.fromkeys(posteriors.groups.tolist())
    }


def _is_open(posteriors: Posteriors) -> np.ndarray:
    """(parameters, 1). A model that knows a parameter's rivals names them itself."""
    result, names = posteriors.result, posteriors.parameters
    return np.array([[not (result and result.model.rivals_of_difference(result, name))] for name in names])


def _linked(marks: np.ndarray) -> list[np.ndarray]:
    """Marks each set of parameters that are tied to one another."""
    if not marks.any():  # as is usual, and it spares a slow import
        return []
    labels = scipy.sparse.csgraph.connected_components(marks, directed=False)[1]
    return [labels == label for label in np.unique(labels[marks.any(axis=1)])]


def _rivals(
    posteriors: Posteriors, pairs: Sequence[Pair], names: pd.Series, is_pooled: bool
) -> list[pd.DataFrame]:
    """For each pair, marks each row's rivals."""
    groups, is_open, known = _members(posteriors), _is_open(posteriors), list(posteriors.parameters)

    def of_pair(first: ridges.Members, second: ridges.Members) -> np.ndarray:
        shift = first.means.mean(axis=0) - second.means.mean(axis=0)
        marks = ridges.rivals([first, second], is_pooled, shift)
        if len(first.means) + len(second.means) - 2 <= FEW * len(known):
            marks |= ridges.rivals(list(groups.values()), is_pooled, shift)
        return marks & is_open

    marks = [of_pair(groups[first], groups[second]) for first, second in pairs]
    return [pd.DataFrame(own, known, known).reindex(names, columns=names, fill_value=False) for own in marks]


def _traded(table: pd.DataFrame, rivals: pd.DataFrame, rows: np.ndarray, prefix: str = "") -> pd.DataFrame:
    """With these rows' rivals in place of their finding and its size."""
    table = table.copy()
    table.loc[rows, f"{prefix}finding"] = [
        f"{TRADED} {listed(rivals.columns[x])}" for x in rivals.values[rows]
    ]
    table.loc[rows, table.columns.str.startswith(f"{prefix}effect")] = np.nan
    return table


def _withdrawn(table: pd.DataFrame, rivals: pd.DataFrame, doubted: np.ndarray) -> pd.DataFrame:
    """Without the doubted rows' differences. Their p still tells of the groups."""
    table = _traded(table, rivals, doubted & table["discriminates"].to_numpy())
    if "further_finding" in table:
        is_found = table["further_finding"].isin(["higher", "lower"]).to_numpy()
        table = _traded(table, rivals, doubted & is_found, "further_")
    table.loc[doubted, ["discriminates", "borderline"]] = False
    return table


def _unexplained(table: pd.DataFrame, rivals: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each ridge: the rows with rivals and no finding among them, and those rows with their rivals."""
    has_finding = (table["discriminates"] | is_traded(table)).to_numpy()
    tied = rivals.any(axis=1).to_numpy() & ~has_finding & ~rivals.values[:, has_finding].any(axis=1)
    return [(tied & together, together) for together in _linked(rivals.values & tied[:, None])]


def _joint_p(posteriors: Posteriors, fit: CohortFit | None, pair: Pair, rows: np.ndarray) -> float:
    """Groups may lie far apart across a ridge, though no parameter alone shows it."""
    members = [posteriors.groups == name for name in pair]
    if fit:
        shifts = np.subtract(*(fit.distribution(name)[0][:, rows] for name in pair))
        return ridges.joint_p(shifts.mean(axis=0), np.cov(shifts.T), int(np.sum(members)) - 2)
    first, second = (posteriors.means[own][:, rows] for own in members)
    if (fewest := min(len(first), len(second))) < 2:
        return 1.0
    covariance = np.cov(first.T) / len(first) + np.cov(second.T) / len(second)
    return ridges.joint_p(first.mean(axis=0) - second.mean(axis=0), covariance, fewest - 1)
