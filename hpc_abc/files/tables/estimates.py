"""Reads a plain table of estimates: one MAP for each case, or equally weighted posterior samples."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names, numerals
from hpc_abc.files.tables.headers import AS_WRITTEN
from hpc_abc.files.tables.table import Column, Table, read_table

MIN_SAMPLES = 20  # fewer rows for one case are repeated estimates, not a posterior
CASE_HEADINGS = ("dataset", "case", "subject")
QUANTILES = {"_q05": 0.05, "_q50": 0.5, "_q95": 0.95}  # `map` gives them after the parameters
_UNINFORMED = Column("uninformed")


class Estimates(NamedTuple):
    """The tuples after `parameters` have an entry for each case, in the natural order of names."""

    parameters: tuple[str, ...]
    cases: tuple[str, ...]
    groups: tuple[str, ...]  # "" for none
    samples: tuple[np.ndarray, ...]  # (draws, parameters); a MAP is one draw
    uninformed: tuple[tuple[str, ...], ...]  # the parameters that the table marks so
    synthetic: bool
    heading: str  # of the cases' names


def read_estimates(path: str | Path, units: Mapping[str, str], case: str = "case") -> Estimates:
    """Reads some or all of the parameters named in `units`, in those units. If it has none, any others.

    `case` is the heading of the column that names the cases. A table without it holds the samples of one
    case, which is named after the file.
    """
    labels = [names.GROUP, _UNINFORMED, names.SYNTHETIC]
    columns = [Column(name, unit) for name, unit in units.items()]
    headings = list(dict.fromkeys([case, *CASE_HEADINGS]))
    table = read_table(path, [*map(names.case_column, headings), *labels, *columns])
    if parameters := tuple(name for name in units if name in table):
        table = read_table(path, [names.case_column(case), *labels, *columns])
        if _without_quantiles(table.others, parameters):  # a parameter may be left out, but not misspelled
            table.require(*units)
    else:
        others = _without_quantiles(table.others, table.others)
        numeric = (name for name in others if any(map(numerals.is_number, table.text(name))))
        parameters = tuple(name for name in numeric if names.likeness(name) not in ("weight", "weights"))
        if not parameters or not any(name in table for name in headings):
            table.require(*units)
        case = next(name for name in headings if name in table)
        table = read_table(
            path, [names.case_column(case), *labels, *(Column(x, AS_WRITTEN) for x in parameters)]
        )
    for name in (case, "group"):
        if table.lookalike(name):
            table.require(name)
    values = np.column_stack([_parameter(table, name, name in units) for name in parameters])
    if case in table:
        rows = names.in_natural_order(names.rows_by_case(table, case))
    else:
        _check_one_case(table, case)
        rows = {Path(path).stem: list(range(len(table)))}
    _check_draws(table, case, rows)
    _check_weights(table, rows)
    for name, column in zip(parameters, values.T, strict=True):
        if name not in units:
            _check_is_drawn(table, name, [column[own] for own in rows.values()])
    cells = table.text(_UNINFORMED.name)
    meanings = {cell: _named(cell, parameters) for cell in set(cells)}
    uninformed = (set().union(*(meanings[cells[row]] for row in own)) for own in rows.values())
    return Estimates(
        parameters,
        tuple(rows),
        tuple(names.groups_of(table, case, rows).values()),
        # Sorted, so that even the rounding of a sum does not depend on the order of rows.
        tuple(values[own][np.lexsort(values[own].T)] for own in rows.values()),
        tuple(tuple(name for name in parameters if name in marked) for marked in uninformed),
        table.synthetic,
        case,
    )


def _named(cell: str, parameters: Sequence[str]) -> set[str]:
    """Those in a list with spaces or commas. A name may have spaces too, so the longest are found first."""
    longest_first = "|".join(map(re.escape, sorted(parameters, key=len, reverse=True)))
    words = re.findall(rf"(?<![^\s,])(?:{longest_first})(?![^\s,])", names.tidy(cell), re.IGNORECASE)
    return {name for name in parameters if name.casefold() in map(str.casefold, words)}


def _without_quantiles(headings: Sequence[str], parameters: Sequence[str]) -> list[str]:
    quantiles = {name + suffix for name in parameters for suffix in QUANTILES}
    return [heading for heading in headings if heading not in quantiles]


def _parameter(table: Table, name: str, is_positive: bool) -> np.ndarray:
    values = table.numbers(name)
    table.refuse(np.isnan(values), name, "but every row needs a value")
    if is_positive:
        table.refuse(values < 0, name, "but cannot be negative")
    return values


def _check_one_case(table: Table, case: str) -> None:
    several_groups = len(set(map(names.likeness, names.labels(table, "group"))) - {""}) > 1
    if several_groups or 1 < len(table) < MIN_SAMPLES:
        table.require(case)
    for heading in table.others:
        labels = set(table.text(heading))
        if len(labels) > 1 and any(label[:1].isalpha() for label in labels):
            raise InputError(
                f"{table.source} has no column {case!r}, so its rows would all be samples of one {case}. "
                f"If {heading!r} names the {case}s, rename it; if not, delete it"
            )


def _check_draws(table: Table, case: str, rows: names.Rows) -> None:
    few = [name for name, own in rows.items() if len(own) < MIN_SAMPLES]
    repeated = [name for name in few if len(rows[name]) > 1]
    if repeated or 0 < len(few) < len(rows):
        name = (repeated or few)[0]
        raise table.error(
            rows[name][-1],
            f"{case} {name!r} has {len(rows[name])} row(s). Give each {case} one row (its MAP), "
            f"or give every {case} at least {MIN_SAMPLES} (posterior samples)",
        )


def _check_is_drawn(table: Table, name: str, columns: list[np.ndarray]) -> None:
    """A table of measurements must not pass for samples."""
    if all(len(own) > 1 and np.ptp(own) and (np.diff(own) >= 0).all() for own in columns):
        raise InputError(
            f"{table.source}: {name!r} rises from row to row, like a time or a counter. "
            "If these are measurements, infer them with `hpc-abc run`; if not, delete that column"
        )


def _check_weights(table: Table, rows: names.Rows) -> None:
    for heading in table.others:
        if names.likeness(heading) in ("w", "weight", "weights"):
            weights = table.text(heading)
            if any(len({weights[row] for row in own}) > 1 for own in rows.values()):
                raise InputError(
                    f"{table.source}: samples must be equally weighted. Resample them by {heading!r}"
                )
