"""Reads a cohort in the tidy layout or in that of Dutta et al. 2022, and refuses what no donor could give."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names, visits
from hpc_abc.files.tables.covariates import read_covariates
from hpc_abc.files.tables.headers import letters
from hpc_abc.files.tables.names import Rows
from hpc_abc.files.tables.table import Column, Table, read_table
from hpc_abc.models import platelet
from hpc_abc.models.platelet import coverage, wells
from hpc_abc.models.platelet.donors import MEASURED, Donor, Donors
from hpc_abc.wording import listed

DONOR = names.case_column("donor")
MAX_TIMES = 200  # distinct, over the whole cohort, and each well of a time counts
MAX_GRID = 100_000  # donors × distinct times: a store keeps predictive draws for each pair
_COUNTED = ("platelet", "platelets", "plt", "cluster", "clusters")
_MAX_RISE = 100  # of nap: far past any error of measurement, and well short of the 1,000 between its units
_NOT_ZERO = "Leave a cell empty if it was not measured"


class Quantity(NamedTuple):
    column: Column
    most: float
    # Where a donor's values start or stay below this and the heading has no unit, it is probably another.
    suspect_below: float
    other_unit: str  # the likeliest


QUANTITIES = {
    "time": Quantity(Column("time", "s"), platelet.MAX_TIME, 10, "min"),
    "clusters": Quantity(Column("clusters", "1/mm²", counted=_COUNTED), 200_000, 1, "1/µm²"),  # one per cell
    "size": Quantity(Column("size", "µm²", counted=_COUNTED), 1_000_000, 1, "mm²"),  # the whole plate
    "nap": Quantity(
        Column("nap", "1/µl", thousands=True, counted=_COUNTED), platelet.MAX_NAP, 2_000, "10^9/L"
    ),
    "ap": Quantity(Column("ap", "1/µl", counted=_COUNTED), platelet.MAX_AP, 50, "10^9/L"),
}
_RECORDED = (Column("shear", aliases=("shear rate",)), Column("subgroup"))
_TIDY = (DONOR, names.GROUP, *(q.column for q in QUANTITIES.values()), *_RECORDED, names.SYNTHETIC)

_AUTHORS_TIMES = (0, 20, 60, 120, 300)
_AUTHORS_GROUPS = ("healthy", "dialysis", "COPD")  # written as 1, 2 and 3
_AUTHORS = (
    DONOR,
    *(QUANTITIES[name].column._replace(name=f"{name} at {t} s") for name in MEASURED for t in _AUTHORS_TIMES),
    *_RECORDED,
    Column("group", ""),
)


def read_cohort(path: str | Path, keep: Sequence[str] = ()) -> Donors:
    """Donors come in the natural order of their names, so the order of rows changes nothing.

    Further columns that may point to a person are coded or left out, unless `keep` has their headings.
    """
    table = _read(path)
    table.require("donor")
    if table.has_header:
        _check_columns(table)
    on_design = visits.split_visits(table, "donor", keep)
    rows = names.in_natural_order(names.rows_by_case(table, "donor"))
    if table.has_header:
        times, values, on_values = _tidy_values(table, rows)
        on_design += on_values
    known = [column.name for column in _RECORDED]
    covariates, notes = read_covariates(table, "donor", rows, keep=keep, known=known, quantities=_COUNTED)
    recorded = {name: {key.lower(): text for key, text in own.items()} for name, own in covariates.items()}
    if table.has_header:
        groups = names.groups_of(table, "donor", rows)
        donors = [
            Donor.from_rows(name, groups[name], times[own], values[own], recorded[name])
            for name, own in rows.items()
        ]
    else:
        donors = _authors_donors(table, rows, recorded)
    for donor in donors:
        _check_donor(table, rows[donor.name][0], donor)
        _check_rise(table, rows[donor.name], donor)
        _check_units(table, rows[donor.name], donor)
        _check_zero_counts(table, rows[donor.name], donor)
    cohort = Donors(tuple(donors), table.synthetic, _notes(table, donors, on_design + notes))
    _check_minutes(table, rows, donors)
    _check_times(table, cohort)
    _check_zeros(table, cohort)
    return cohort


def unit_headings(cohort: Donors) -> dict[str, str]:
    """Headings with units, for the columns that would be mistaken for another unit when read back without."""
    suspects = {name for donor in cohort.donors for name in _suspect_values(donor)}
    return {name: f"{name} ({QUANTITIES[name].column.unit})" for name in suspects}


def _read(path: str | Path) -> Table:
    read_fn = partial(read_table, path, headerless=_AUTHORS, max_rows=MAX_GRID + names.MAX_CASES)
    table = read_fn(_TIDY)
    columns = coverage.instrument_columns(table, _TIDY)
    return read_fn(columns) if table.others and columns != _TIDY else table


def _check_columns(table: Table) -> None:
    if "time" not in table and not table.lookalike("time"):
        raise InputError(
            f"{table.source} has no column 'time'. Give each donor and time a row, not columns for each "
            "time, under the headings donor, group, time, clusters, size, nap and ap"
        )
    table.require("time")
    for heading in table.others:
        if letters(heading) in ("nap0", "ap0"):
            raise InputError(
                f"{table.source}: the column {heading!r} would be ignored. "
                "Give the starting counts as nap and ap, in a row at time 0"
            )
    # A column may be left out, unless it is probably there under another name.
    unknown = set(table.others) - set(table.others_named([*wells.HEADINGS, *visits.HEADINGS]))
    for name in ("group", *MEASURED):
        is_implied = name == "clusters" and coverage.COVERAGE.name in table
        if name in table or is_implied:
            continue
        if table.lookalike(name) or (unknown and name in MEASURED[:3]):
            table.require(name)


def _tidy_values(table: Table, rows: Rows) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's time and measurements, and notes on how they were read."""
    times = _in_range(table, "time", "time")
    table.refuse(np.isnan(times), "time", "but every row needs one. If this is a footnote, start it with #")
    if table.conversion("time") != 1:
        times = times.round(3)  # 0.333333 min is 20 s
    values = np.column_stack([_measurements(table, name, name, times == 0) for name in MEASURED])
    _check_repeats(table, rows, times)
    notes = []
    if coverage.COVERAGE.name in table:
        values[:, 0] = coverage.with_coverage(table, rows, times, values[:, 0], values[:, 1])
        most = QUANTITIES["clusters"].most
        table.refuse(values[:, 0] > most, "size", f"which with that coverage makes over {most:,} clusters")
        notes.append(coverage.NOTE)
    if wells.has_repeats(rows, times):
        wells.check_starting_counts(table, rows, times, values)
        notes += wells.notes(rows, times, values)
        for heading in table.others_named(wells.HEADINGS):  # they describe rows, not donors
            table.others.remove(heading)
    return times, values, notes


def _authors_donors(table: Table, rows: Rows, recorded: dict[str, dict[str, str]]) -> list[Donor]:
    _check_repeats(table, rows, np.zeros(len(table)))
    values = np.array(
        [
            [_measurements(table, f"{name} at {t} s", name, np.bool(t == 0)) for name in MEASURED]
            for t in _AUTHORS_TIMES
        ]
    )
    codes = np.nan_to_num(table.numbers("group"), nan=-1)
    groups = {-1: "", **dict(enumerate(_AUTHORS_GROUPS, start=1))}
    table.refuse(~np.isin(codes, list(groups)), "group", "but must be 1 (healthy), 2 (dialysis) or 3 (COPD)")
    times = np.array(_AUTHORS_TIMES, float)
    return [
        Donor.from_rows(name, groups[codes[row]], times, values[..., row], recorded[name])
        for name, (row,) in rows.items()
    ]


def _in_range(table: Table, heading: str, name: str) -> np.ndarray:
    column, most, *_ = QUANTITIES[name]
    values = table.numbers(heading)
    table.refuse(values < 0, heading, "but cannot be negative")
    table.refuse(values > most, heading, f"which is past the limit of {most:,.0f} (in {column.unit})")
    return values


def _measurements(table: Table, heading: str, name: str, at_start: np.ndarray | np.bool) -> np.ndarray:
    values = _in_range(table, heading, name)
    if name in ("clusters", "size"):
        table.refuse(at_start & (values > 0), heading, "but the plate is empty at time 0. Leave it empty")
    else:
        table.refuse(at_start & (values == 0), heading, f"but a starting count must be above 0. {_NOT_ZERO}")
    return values


def _check_repeats(table: Table, rows: Rows, times: np.ndarray) -> None:
    alike: dict[str, tuple[str, set[float]]] = {}
    labels = wells.well_labels(table)
    for name, own in rows.items():
        seen: dict[tuple[float, tuple[str, ...]], int] = {}
        for row, time in zip(own, times[own].tolist(), strict=True):
            if (first := seen.setdefault((time, labels[row]), row)) != row:
                duplicate = f"is a duplicate of row {table.row_numbers[first]}"
                if not table.has_header:
                    raise table.error(row, f"donor {name!r} {duplicate}")
                raise table.error(
                    row,
                    f"donor {name!r} at time {time:g} {duplicate}. "
                    "If both were measured, tell them apart in a column 'well' or 'visit'",
                )
        own_times = {time for time, _ in seen}
        other, other_times = alike.setdefault(names.likeness(name), (name, own_times))
        if other_times.isdisjoint(own_times):  # two real donors would share a time
            raise table.error(
                min(own, rows[other], key=len)[0],
                f"donors {name!r} and {other!r} differ only in case or spaces. Spell one donor in one way",
            )


def _suspect_values(donor: Donor) -> dict[str, float]:
    """Judged by the starting counts and the largest values: a single later value may be a mere outlier."""
    telling = dict(zip(QUANTITIES, np.fmax.reduce(donor.rows()), strict=True)) | {"ap": donor.ap0}
    if not np.isnan(donor.nap0):
        telling["nap"] = donor.nap0
    return {name: value for name, value in telling.items() if 0 < value < QUANTITIES[name].suspect_below}


def _ask_for_unit(name: str) -> str:
    column, _, _, other = QUANTITIES[name]
    return (
        f"which looks like another unit than {column.unit}. "
        f"Say which in a header, such as '{name} ({other})' or '{name} ({column.unit})', "
        "and write the whole column in it"
    )


def _check_donor(table: Table, row: int, donor: Donor) -> None:
    if np.isnan(donor.values[:, :3]).all():
        problem = "has no clusters, size or nap after time 0. Delete its rows"
        raise table.error(row, f"donor {donor.name!r} {problem}")
    for time, (clusters, size) in zip(donor.times, donor.values[:, :2].tolist(), strict=True):
        if clusters * size == 0 and clusters + size > 0:
            raise InputError(
                f"{table.source}: donor {donor.name!r} has {clusters:g} clusters of size {size:g} "
                f"at time {time:g}. On an empty plate both are 0. {_NOT_ZERO}"
            )


def _row_at(table: Table, own: list[int], time: float) -> int:
    """Which of a donor's rows holds this time. The authors' layout has only one."""
    times = table.numbers("time")
    return min(own, key=lambda row: abs(times[row] - time))


def _check_rise(table: Table, own: list[int], donor: Donor) -> None:
    """No heading can excuse a count that is in one unit at the start and in another later."""
    later = np.fmin.reduce(donor.values[:, 2])
    if later > _MAX_RISE * donor.nap0:
        raise table.error(
            _row_at(table, own, 0),
            f"nap of donor {donor.name!r} starts at {donor.nap0:g}, but is {later:g} later. "
            "Write the whole column in one unit",
        )


def _check_units(table: Table, own: list[int], donor: Donor) -> None:
    for name, value in _suspect_values(donor).items():
        if name in table.written_units:
            continue
        if name == "time":
            raise _last_time_error(table, own, donor, _ask_for_unit(name))
        verb = "starts at" if value in (donor.nap0, donor.ap0) else "is at most"
        raise table.error(
            _row_at(table, own, 0), f"{name} of donor {donor.name!r} {verb} {value:g}, {_ask_for_unit(name)}"
        )


def _last_time_error(table: Table, own: list[int], donor: Donor, reason: str) -> InputError:
    last = donor.times[-1]
    return table.error(
        _row_at(table, own, last), f"the last time of donor {donor.name!r} is {last:g}, {reason}"
    )


def _check_minutes(table: Table, rows: Rows, donors: list[Donor]) -> None:
    """Whatever the heading says, a donor whose last time fits the others' only as minutes has slipped."""
    short = QUANTITIES["time"].suspect_below
    usual = {time for donor in donors if donor.times[-1] >= short for time in donor.times}
    for donor in donors:
        last = donor.times[-1]
        if last < short and last not in usual and round(60 * last) in usual:
            reason = f"but others were measured at {60 * last:.0f}. Write the whole column in one unit"
            raise _last_time_error(table, rows[donor.name], donor, reason)


def _check_zero_counts(table: Table, own: list[int], donor: Donor) -> None:
    """The model can lose all its ap within seconds, so zeros typed for missing values would be fitted."""
    for name, counts in zip(MEASURED[2:], donor.values[:, 2:].T, strict=True):
        if counts[0] == 0 and np.nanmax(counts) == 0 and not table.synthetic:
            raise table.error(
                _row_at(table, own, donor.times[0]),
                f"{name} of donor {donor.name!r} is 0 from time {donor.times[0]:g} on. {_NOT_ZERO}. "
                "If none were found, write 1 (per µl), which is fitted as 0 is",
            )


def _check_times(table: Table, cohort: Donors) -> None:
    times = cohort.times
    if len(times) > MAX_TIMES or len(times) * len(cohort.donors) > MAX_GRID:
        counting = ", counting each well" if len(np.unique(times)) < len(times) else ""
        raise InputError(
            f"{table.source} has {len(cohort.donors):,} donors and {len(times):,} distinct times{counting}. "
            f"The limit is {MAX_TIMES} times, and {MAX_GRID:,} for donors × times. "
            "Round the times, or split the cohort"
        )


def _check_zeros(table: Table, cohort: Donors) -> None:
    """One donor's platelets may fail to deposit, but a whole cohort's zeros stand for missing values."""
    largest = np.fmax.reduce(np.vstack([donor.values for donor in cohort.donors]))
    for name, value in zip(MEASURED[:3], largest, strict=False):
        if value == 0 and len(cohort.donors) > 1:
            raise InputError(f"{table.source}: {name} is 0 for every donor after time 0. {_NOT_ZERO}")


def _notes(table: Table, donors: list[Donor], on_columns: list[str]) -> tuple[str, ...]:
    converted = [
        f"Converted {name} from {table.written_units[name]} to {quantity.column.unit}."
        for name, quantity in QUANTITIES.items()
        if table.conversion(name) != 1
    ]
    notes = [*table.notes, *converted, *on_columns]
    if unknown := [donor.name for donor in donors if np.isnan(donor.nap0)]:
        notes.append(f"No nap at time 0, so a typical count is assumed: {listed(unknown)}.")
    return tuple(notes)
