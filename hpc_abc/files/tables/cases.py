"""Reads one long table of cases, under the user's own headings, for the user's own simulator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names, numerals
from hpc_abc.files.tables.covariates import read_covariates
from hpc_abc.files.tables.headers import AS_WRITTEN, letters
from hpc_abc.files.tables.table import Column, Table, read_table
from hpc_abc.wording import listed


class CaseRows(NamedTuple):
    name: str
    observed: np.ndarray  # (rows,) for one output and (rows, outputs) for several, NaN where missing
    conditions: dict[str, float | str | np.ndarray]  # by the simulator's argument; an array is (rows,)
    group: str  # "" for none
    covariates: dict[str, str]  # by heading, without the missing ones


class CaseTable(NamedTuple):
    cases: list[CaseRows]
    synthetic: bool
    notes: tuple[str, ...]  # what the reader merged, coded or left out


def read_cases(
    path: str | Path,
    *,
    case: str,
    outputs: Sequence[str],
    conditions: Mapping[str, str],
    constants: Mapping[str, str] = {},
    group: str | None = None,
    keep: Sequence[str] = (),
) -> CaseTable:
    """Cases come in the order in which they first appear, and their rows in the file's. No unit is converted.

    Args:
        path: a table with a row for each measurement.
        case: the heading of the column that names the cases.
        outputs: the headings of what the simulator returns, in its order.
        conditions: for each argument of the simulator that takes a number for each row, such as the times,
            its heading.
        constants: the same for arguments that take one number or text for a case, such as the dose.
        group: the heading of the cases' groups.
        keep: headings of further columns to be stored as they are, even if they may point to a person.
    """
    _check_roles(case, outputs, conditions, constants)
    labels = [case, *constants.values(), *([group] if group else [])]
    columns = {letters(name): Column(name) for name in labels}
    columns |= {letters(name): Column(name, AS_WRITTEN) for name in (*outputs, *conditions.values())}
    columns.setdefault(names.SYNTHETIC.name, names.SYNTHETIC)
    table = read_table(path, list(columns.values()))
    case = table.find(case)
    rows = names.rows_by_case(table, case)
    names.check_spellings(table, case, rows)
    observed = _observed(table, case, rows, list(map(table.find, outputs)))
    given: dict[str, Mapping[str, float | str | np.ndarray]] = {}
    for argument, heading in conditions.items():
        given[argument] = _for_each_row(table, case, rows, table.find(heading))
    for argument, heading in constants.items():
        given[argument] = _for_each_case(table, case, rows, table.find(heading))
    groups, merged = _groups(table, case, rows, table.find(group)) if group else ({}, [])
    covariates, notes = read_covariates(table, case, rows, keep=keep)
    cases = [
        CaseRows(
            name,
            observed[name],
            {argument: values[name] for argument, values in given.items()},
            groups.get(name, ""),
            covariates[name],
        )
        for name in rows
    ]
    return CaseTable(cases, table.synthetic, (*table.notes, *merged, *notes))


def _check_roles(
    case: str, outputs: Sequence[str], conditions: Mapping[str, str], constants: Mapping[str, str]
) -> None:
    if isinstance(outputs, str) or not outputs:
        raise InputError('outputs should be a list of one or more headings, such as ["concentration"]')
    if both := [repr(argument) for argument in conditions if argument in constants]:
        raise InputError(f"{listed(both)} cannot be under both conditions and constants")
    used = [letters(heading) for heading in (case, *outputs, *conditions.values(), *constants.values())]
    for output in outputs:
        if used.count(letters(output)) > 1:
            raise InputError(f"the output {output!r} is named twice, whatever its case and punctuation")


def _observed(table: Table, case: str, rows: names.Rows, outputs: list[str]) -> dict[str, np.ndarray]:
    values = np.column_stack([table.numbers(output) for output in outputs])
    for name, own in rows.items():
        if np.isnan(values[own]).all():
            raise table.error(own[0], f"{case} {name!r} has no value of {listed(outputs)}. Delete its rows")
    return {name: values[own, 0] if len(outputs) == 1 else values[own] for name, own in rows.items()}


def _for_each_row(table: Table, case: str, rows: names.Rows, column: str) -> dict[str, np.ndarray]:
    values = table.numbers(column)
    for name, own in rows.items():
        if missing := [row for row in own if np.isnan(values[row])]:
            raise table.error(
                missing[0],
                f"{case} {name!r} has no {column} here, but every row needs one. "
                f"If there is one {column} for each {case}, name it under constants",
            )
    return {name: values[own] for name, own in rows.items()}


def _for_each_case(table: Table, case: str, rows: names.Rows, column: str) -> dict[str, float | str]:
    found = names.one_value_each(
        table, case, rows, _numbers_or_text(table, column), f"has two values of {column}"
    )
    for name, own in rows.items():
        if name not in found:
            raise table.error(own[0], f"{case} {name!r} has no {column}. Give it on one of its rows")
    return found


def _numbers_or_text(table: Table, column: str) -> Sequence[float | str | None]:
    """Numbers if half the cells are, so that a mistyped number is refused and does not pass for text."""
    labels = names.labels(table, column)
    filled = list(filter(None, labels))
    if 2 * sum(map(numerals.is_number, filled)) < len(filled):
        return [label or None for label in labels]
    return [None if np.isnan(value) else value for value in table.numbers(column).tolist()]


def _groups(table: Table, case: str, rows: names.Rows, column: str) -> tuple[dict[str, str], list[str]]:
    """The groups, and a note if spellings were merged: `AA` and `Aa` may be meant to differ."""
    groups = names.groups_of(table, case, rows, column)
    merged = sorted(set(names.labels(table, column)) - {"", *groups.values()})
    if not merged:
        return groups, []
    return groups, [f"Merged with a group that differs only in case or spaces: {listed(map(repr, merged))}."]
