"""Reads measured biomarkers, one row for each cell or recording, to calibrate a population of models to."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names, numerals
from hpc_abc.files.tables.headers import letters
from hpc_abc.files.tables.table import Column, Table, read_table

MIN_RECORDINGS = 10  # a density in several dimensions cannot be estimated from fewer
MAX_RECORDINGS = 20_000
# Columns of numbers that say which recording a row is. Any column of text may do so too.
_LABELS = ("id", "row", "name", "cell", "recording", "sample", "patient", "donor", "date")


class Biomarkers(NamedTuple):
    names: tuple[str, ...]  # those that the table has, in the order in which they were asked for
    values: np.ndarray  # (recordings, biomarkers), NaN where one lacks a value; sorted, so no order matters
    synthetic: bool


def read_biomarkers(
    path: str | Path, units: Mapping[str, str], *, min_rows: int = MIN_RECORDINGS
) -> Biomarkers:
    """Reads some or all of the biomarkers named in `units`, in those units."""
    table = read_table(path, _columns(units), max_rows=MAX_RECORDINGS)
    present = tuple(name for name in units if name in table)
    unknown = [heading for heading in table.others if _is_numeric(table.text(heading))]
    if unknown or not present:
        problem = f"the column {unknown[0]!r} is not a biomarker" if unknown else "no column is a biomarker"
        raise InputError(
            f"{table.source}: {problem}. The biomarkers are {', '.join(units)}; "
            f"a column of labels may be called {', '.join(_LABELS)}"
        )
    if "group" not in units:
        _check_one_group(table)
    values = np.column_stack([table.numbers(name) for name in present])
    return checked_biomarkers(table.source, present, values, table.synthetic, min_rows)


def checked_biomarkers(
    source: str,
    names: tuple[str, ...],
    values: np.ndarray,
    synthetic: bool = False,
    min_rows: int = MIN_RECORDINGS,
) -> Biomarkers:
    """Refuses values (recordings, biomarkers) that give no distribution. Drops empty rows and columns."""
    has = np.isfinite(values)
    names = tuple(compress(names, has.any(axis=0)))
    values = values[np.ix_(has.any(axis=1), has.any(axis=0))]
    if len(values) < min_rows:
        raise InputError(f"{source} has too few rows: {len(values)}, where at least {min_rows} are needed")
    if len(values) > MAX_RECORDINGS:
        raise InputError(f"{source} has more than the limit of {MAX_RECORDINGS:,} rows")
    for name, column in zip(names, values.T, strict=True):
        given = column[np.isfinite(column)]
        if len(given) < min_rows:
            raise InputError(
                f"{source}: {name} has a value in only {len(given)} of the rows, where at least {min_rows} "
                "are needed. Delete the column"
            )
        if given.min() == given.max():
            raise InputError(
                f"{source}: {name} is constant ({given[0]:g} in every row), so it has no "
                "distribution to calibrate to. Delete the column"
            )
    return Biomarkers(names, values[np.lexsort(values.T)], synthetic)


def _columns(units: Mapping[str, str]) -> list[Column]:
    """The biomarkers, then the labels whose names they have left free."""
    columns: dict[str, Column] = {}
    for name, unit in units.items():
        if (first := columns.setdefault(letters(name), Column(name, unit)).name) != name:
            raise InputError(
                f"the outputs {first!r} and {name!r} differ only in case or punctuation. Rename one"
            )
    for label in (*map(Column, _LABELS), names.GROUP, names.SYNTHETIC):
        columns.setdefault(label.name, label)
    return list(columns.values())


def _is_numeric(cells: list[str]) -> bool:
    filled = [cell for cell in cells if not numerals.is_missing(cell)]
    return 2 * sum(bool(numerals.readings(cell)) for cell in filled) > len(filled)


def _check_one_group(table: Table) -> None:
    groups = {names.likeness(label): label for label in names.labels(table, "group") if label}
    if len(groups) > 1:
        first, second, *_ = sorted(groups.values())
        raise InputError(
            f"{table.source} mixes the groups {first!r} and {second!r}. Put each in a table of its own, "
            "or delete the group column to pool them"
        )
