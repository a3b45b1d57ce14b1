"""Several wells at one time are repeats. What was measured once counts once, however often it is written."""

import numpy as np

from hpc_abc.files.tables import names
from hpc_abc.files.tables.table import Table
from hpc_abc.models.platelet import OUTPUTS
from hpc_abc.problem.case import Case
from hpc_abc.wording import listed

HEADINGS = ("well", "well id", "well no", "well number", "replicate", "repeat")
PLATE, COUNTS = slice(0, 2), (2, 3)  # among the outputs
# One blood sample's starting counts that differ by more than this factor hold a slip, or are two samples.
MOST_APART = {"nap": 1.5, "ap": 5.0}


def has_repeats(rows: names.Rows, times: np.ndarray) -> bool:
    return any(len(np.unique(times[own])) < len(own) for own in rows.values())


def well_labels(table: Table) -> list[tuple[str, ...]]:
    """What tells each row from the donor's others at its time."""
    columns = [names.labels(table, heading) for heading in table.others_named(HEADINGS)]
    return [tuple(names.likeness(column[row]) for column in columns) for row in range(len(table))]


def starting_count(counts: np.ndarray) -> float:
    """The median in logs, which for two is their geometric mean. NaN if there are none."""
    distinct = _distinct(counts)
    if len(distinct) > 1:
        return float(f"{np.exp(np.median(np.log(distinct))):.7g}")
    return float(distinct[0]) if len(distinct) else np.nan


def measurements(wells: np.ndarray) -> np.ndarray:
    """The wells (n, outputs) of one time in an order of their own, without copies and empty ones."""
    if len(wells) > 1:
        wells = wells.copy()
        shared = {i: counts[0] for i in COUNTS if len(counts := _distinct(wells[:, i])) == 1}
        wells[:, list(shared)] = np.nan
        wells = _in_order(wells)
        wells[1:][_is_copy(wells), PLATE] = np.nan
        wells = _in_order(wells)
        wells[0, list(shared)] = list(shared.values())
    return wells[~np.isnan(wells).all(axis=1)]


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values[~np.isnan(values)])


def _in_order(wells: np.ndarray) -> np.ndarray:
    return wells[np.lexsort(wells.T[::-1])]


def _is_copy(wells: np.ndarray) -> np.ndarray:
    """Whether each plate but the first has both values of the one before it. Empty ones agree anyway."""
    plates = wells[:, PLATE]
    return ((plates[1:] == plates[:-1]) & (plates[1:] > 0)).all(axis=1)


def check_starting_counts(table: Table, rows: names.Rows, times: np.ndarray, values: np.ndarray) -> None:
    for donor, own in rows.items():
        starts = [row for row in own if times[row] == 0]
        for name, factor in MOST_APART.items():
            counts = _distinct(values[starts, OUTPUTS.index(name)])
            if len(counts) > 1 and counts[-1] > factor * counts[0]:
                raise table.error(
                    starts[-1],
                    f"{name} of donor {donor!r} starts at both {counts[0]:g} and {counts[-1]:g}. Correct "
                    "one, or tell two blood samples apart by a column 'visit'",
                )


def notes(rows: names.Rows, times: np.ndarray, values: np.ndarray) -> list[str]:
    """What became of the repeats."""
    averaged, once = [], []
    for donor, own in rows.items():
        at, written = times[own], values[own]
        if any(len(_distinct(written[at == 0, i])) > 1 for i in COUNTS):
            averaged.append(donor)
        kept = sum(np.isfinite(measurements(written[at == time])).sum() for time in np.unique(at[at > 0]))
        if kept < np.isfinite(written[at > 0]).sum():
            once.append(donor)
    found = ["Several wells at one time are read as repeats."]
    if averaged:
        found.append(f"Several starting counts are averaged, and count as one: {listed(averaged)}.")
    if once:
        found.append(
            "A count that all wells of a time share, or clusters and size that two share, "
            f"are taken as one measurement: {listed(once)}."
        )
    return found


def ranks(case: Case) -> list[str]:
    """For each of the flattened values, words that tell it from its repeats, or nothing."""
    words, times = np.full(case.observed.shape, "", object), case.conditions["time"]
    for time in np.unique(times[1:][np.diff(times) == 0]):
        for output, column in enumerate(case.observed.T):
            own = np.flatnonzero((times == time) & ~np.isnan(column))
            if len(own) > 1:
                places = ["lowest", *(f"rank {rank}" for rank in range(2, len(own))), "highest"]
                in_order = own[np.argsort(column[own], kind="stable")]
                words[in_order, output] = [f" ({place} of {len(own)} wells)" for place in places]
    return words.ravel().tolist()
