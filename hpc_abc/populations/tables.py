"""The tables of a population store, for the terminal, for export and for the page."""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from hpc_abc.errors import InputError
from hpc_abc.populations import comparisons
from hpc_abc.populations import shifts as cohort_shifts
from hpc_abc.populations.comparisons import rho
from hpc_abc.populations.drivers import find_drivers
from hpc_abc.populations.settings import PopulationSettings
from hpc_abc.populations.store import METHODS, Calibration, Populations
from hpc_abc.problem.batch import generator

Rows = Iterator[dict[str, Any]]


def _table(populations: Populations, rows_fn: Callable[[Calibration], Rows], start: int = 0) -> pd.DataFrame:
    """Rows of every cohort, labelled. Whatever comes from synthetic data says so in each row."""
    mark = {"synthetic": "yes"} if populations.synthetic else {}
    cohorts = populations.cohorts[start:]
    return pd.DataFrame([{"cohort": c.name} | row | mark for c in cohorts for row in rows_fn(c)])


def methods(populations: Populations) -> pd.DataFrame:
    """ρ and ρ̂ of each method, and ρ on rows that it never saw."""
    kept = [name not in populations.settings.rho_hat_without for name in populations.biomarkers]

    def rows(c: Calibration) -> Rows:
        sizes = len(c.range_theta), len(c.theta), c.is_member.sum(), len(c.data)
        is_absent = {"ranges": not populations.settings.hypercube_size, "data": not len(c.held_out)}
        for method, size in zip(METHODS, sizes, strict=True):
            fitted = c.distance("fitted", method)
            row = {"method": method, "members": size, "rho": rho(fitted)}
            row |= {} if all(kept) else {"rho_hat": rho(fitted[np.ix_(kept, kept)])}
            row |= {"rho_half": rho(c.distance("half", method))} if c.check_stop else {}
            if not is_absent.get(method):
                yield row | {"rho_held_out": rho(c.distance("held_out", method))}

    return _table(populations, rows)


def summary(populations: Populations) -> pd.DataFrame:
    """Each biomarker in the data and in the population."""

    def rows(c: Calibration) -> Rows:
        for k, name in enumerate(populations.biomarkers):
            row = {"biomarker": name, "unit": populations.settings.output_units[name]}
            for source, values in (("data", c.data[:, k]), ("population", c.member_outputs[:, k])):
                row |= {f"{source}_mean": np.nanmean(values), f"{source}_sd": np.nanstd(values, ddof=1)}
            yield row | {"jsd": c.distance("fitted", "population")[k, k]}

    return _table(populations, rows)


def members(populations: Populations) -> pd.DataFrame:
    """Every member's parameters and outputs, for use in another simulator."""
    names = [*populations.parameters, *populations.biomarkers]

    def rows(c: Calibration) -> Rows:
        return (dict(zip(names, row, strict=True)) for row in np.hstack([c.member_theta, c.member_outputs]))

    return _table(populations, rows)


def drivers(populations: Populations) -> pd.DataFrame:
    """Each parameter's effect on each biomarker, over all the particles."""

    def rows(c: Calibration) -> Rows:
        found = find_drivers(c.theta, c.outputs)
        for k, biomarker in enumerate(populations.biomarkers):
            for j, parameter in enumerate(populations.parameters):
                row = {"biomarker": biomarker, "parameter": parameter, "effect": found.effect[j, k]}
                yield row | {"drives": found.drives[j, k], "explained": found.explained[k]}

    return _table(populations, rows)


def _widths(populations: Populations) -> np.ndarray:
    return np.ptp(list(populations.settings.box.values()), axis=1)


def _inverse(populations: Populations, *cohorts: Calibration) -> cohort_shifts.Inverse:
    theta, outputs = np.vstack([c.theta for c in cohorts]), np.vstack([c.outputs for c in cohorts])
    return cohort_shifts.Inverse.fit(theta / _widths(populations), outputs)


def _resolution(populations: Populations, inverse: cohort_shifts.Inverse) -> list[dict[str, Any]]:
    shares = np.diag(inverse.resolution).clip(0, 1)
    return [
        {"resolution": share, "confounded_with": ", ".join(compress(populations.parameters, others))}
        for share, others in zip(shares, inverse.confounded(), strict=True)
    ]


def parameters(populations: Populations) -> pd.DataFrame:
    """Each parameter among the members, and how well the biomarkers tell it from the others."""
    meanings, units = populations.meanings, populations.settings.units

    def rows(c: Calibration) -> Rows:
        quantiles = np.quantile(c.member_theta, [0.05, 0.5, 0.95], axis=0).T
        told = _resolution(populations, _inverse(populations, c))
        for name, (low, median, high), marks in zip(populations.parameters, quantiles, told, strict=True):
            row = {"parameter": name} | ({"meaning": meanings[name].words} if name in meanings else {})
            row |= {"unit": units.get(name, "")} if units else {}
            yield row | {"5%": low, "median": median, "95%": high} | marks

    return _table(populations, rows)


def _between_members(populations: Populations, first: np.ndarray, second: np.ndarray) -> Rows:
    """What two sets of models look like. They are no observations, so this makes no claim."""
    columns = np.median(first, axis=0), np.median(second, axis=0), comparisons.rank_biserial(first, second)
    for name, before, after, effect in zip(populations.parameters, *columns, strict=True):
        yield {"parameter": name, "median_against": before, "median": after, "rank_biserial": effect}


def _between_recordings(populations: Populations, first: Calibration, second: Calibration) -> Rows:
    inverse = _inverse(populations, first, second)
    level = cohort_shifts.LEVEL / (len(populations.cohorts) - 1)
    rng = generator(populations.settings.seed, second.name, "shifts")
    found = cohort_shifts.shifts(inverse, first.data, second.data, rng, level)
    for k, (width, marks) in enumerate(
        zip(_widths(populations), _resolution(populations, inverse), strict=True)
    ):
        sizes = {"shift": found.shift[k], "shift_low": found.low[k], "shift_high": found.high[k]}
        # found.p alone is small also where another parameter is the cause, and would be misread.
        claim = {"p": max(found.p[k], 1 - found.chance[k]), "chance": found.chance[k]}
        claim |= {"significant": found.significant[k], "cohorts_differ": found.differ}
        yield {name: size * width for name, size in sizes.items()} | claim | marks


def shifts(populations: Populations) -> pd.DataFrame:
    """Each parameter, from the first cohort to each later one."""
    first = populations.cohorts[0]

    def rows(c: Calibration) -> Rows:
        seen = _between_members(populations, first.member_theta, c.member_theta)
        for row, claim in zip(seen, _between_recordings(populations, first, c), strict=True):
            yield {"against": first.name, "method": "population"} | row | claim
        if min(len(first.range_theta), len(c.range_theta)) > 1:
            for row in _between_members(populations, first.range_theta, c.range_theta):
                unclaimed = {"shift": row["median"] - row["median_against"], "significant": False}
                yield {"against": first.name, "method": "ranges", "confounded_with": ""} | row | unclaimed

    return _table(populations, rows, start=1)


def block_changes(cohort: Calibration) -> np.ndarray:
    """(members, biomarkers); NaN for a member that the block gets rejected."""
    is_accepted = np.isfinite(cohort.blocked).all(axis=1, keepdims=True)
    return np.where(is_accepted, cohort.blocked - cohort.member_outputs, np.nan)


def block(populations: Populations) -> pd.DataFrame:
    """What the block does to each biomarker, over the members that stay accepted."""

    def rows(c: Calibration) -> Rows:
        for name, change in zip(populations.biomarkers, block_changes(c).T, strict=True):
            quantiles = pd.Series(change).quantile([0.05, 0.5, 0.95])
            row = dict(zip(("change_5%", "change_median", "change_95%"), quantiles, strict=True))
            yield {"biomarker": name} | row | {"newly_rejected": np.isnan(change).mean()}

    return _table(populations, rows)


def correlations(populations: Populations) -> pd.DataFrame:
    """The rank correlation of each parameter with each biomarker's change under the block."""

    def rows(c: Calibration) -> Rows:
        columns = [comparisons.rank_correlations(c.member_theta, x) for x in block_changes(c).T]
        for name, values in zip(populations.parameters, np.transpose(columns), strict=True):
            changes = (f"change in {biomarker}" for biomarker in populations.biomarkers)
            yield {"parameter": name} | dict(zip(changes, values, strict=True))

    return _table(populations, rows)


TABLES = {
    table.__name__: table
    for table in (methods, summary, drivers, parameters, members, shifts, block, correlations)
}


def check_available(table: str, settings: PopulationSettings, cohorts: int) -> None:
    if table == "shifts" and cohorts < 2:
        raise InputError(
            "the table of shifts compares cohorts, but there is only one. Name several under [data]"
        )
    if table in ("block", "correlations") and not settings.block:
        raise InputError(f"the table {table!r} needs a job with a [block], such as NAME = 0.5")
