"""The Impact-R's own outputs: surface coverage (SC) and average size (AS)."""

from collections.abc import Sequence

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names
from hpc_abc.files.tables.headers import Headings
from hpc_abc.files.tables.table import Column, Table

COVERAGE = Column("coverage", "%", aliases=("SC", "surface coverage", "surface covered"))
SIZE_HEADINGS = ("AS", "average size", "avg size", "mean size")
NOTE = "Where clusters is not given, it is the coverage in % × 10⁴ ÷ size."
_PER_CENT = 1e4  # µm² in 1% of a mm²
_FEWEST = 100  # clusters per mm²; a fraction that is read as a per cent gives a few dozen
_AGREEING = 0.1, 0.5  # how far two coverages may differ by rounding: a share, and points of per cent


def instrument_columns(table: Table, ours: Sequence[Column]) -> tuple[Column, ...]:
    """Our columns, with those of the instrument's that the table has.

    SC and AS also abbreviate diagnoses, so they are not taken from a table that has no need of them.
    """
    columns = tuple(
        column._replace(aliases=SIZE_HEADINGS) if column.name == "size" and "size" not in table else column
        for column in ours
    )
    for heading in filter(Headings([COVERAGE]).match, table.others):
        values = {pair for pair in zip(table.text("donor"), table.text(heading), strict=True) if pair[1]}
        is_of_donors = len(values) == len(dict(values))
        if not (is_of_donors and any(table.text("clusters"))):
            return *columns, COVERAGE
    return columns


def with_coverage(
    table: Table, rows: names.Rows, times: np.ndarray, clusters: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """The clusters, and where they are missing, those that the coverage and the size imply."""
    if "size" not in table:
        raise InputError(
            f"{table.source} has a coverage but no column 'size' or 'AS'. The coverage alone cannot tell "
            "many small clusters from a few large ones: add their average size"
        )
    coverage, name = table.numbers(COVERAGE.name), COVERAGE.name
    table.refuse((coverage < 0) | (coverage > 100), name, "but must be from none to all of the plate")
    table.refuse((times == 0) & (coverage > 0), name, "but the plate is empty at time 0. Leave it empty")
    needed = np.isnan(clusters) & (coverage > 0)
    table.refuse(
        needed & ~(size > 0), name, "but gives no clusters without a size. Add that, or leave both out"
    )
    table.refuse(
        np.abs(clusters * size / _PER_CENT - coverage) > _AGREEING[0] * coverage + _AGREEING[1],
        name,
        "but clusters (1/mm²) × size (µm²) ÷ 10⁴ is another per cent. Correct them, or delete one column",
    )
    implied = np.where(coverage == 0, 0, coverage * _PER_CENT / np.where(size > 0, size, np.nan))
    for own in rows.values():
        if used := [row for row in own if needed[row]]:
            _check_per_cent(table, used[0], np.nanmax(coverage[own]), np.nanmax(implied[own]))
    return np.where(np.isnan(clusters), implied, clusters)


def _check_per_cent(table: Table, row: int, coverage: float, clusters: float) -> None:
    """By a donor's largest values. A spreadsheet holds 4.5% as 0.045, whatever the heading says."""
    has_unit = COVERAGE.name in table.written_units
    if coverage > 1 or table.conversion(COVERAGE.name) != 1 or (has_unit and clusters >= _FEWEST):
        return
    other = "If it is a per cent, give this donor's clusters instead" if has_unit else "If not, 'SC (%)'"
    raise table.error(
        row,
        f"this donor's coverage is at most {coverage:g}, which looks like a fraction, not a per cent. "
        f"If the whole column is, head it 'SC (fraction)'. {other}",
    )
