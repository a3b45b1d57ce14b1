"""The evidence behind "how far to trust it": fit, information, convergence and confounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hpc_abc.analysis.checks import information_table, recorded_settings
from hpc_abc.analysis.copies import unsearched
from hpc_abc.analysis.information import UNINFORMED
from hpc_abc.analysis.validation import repeatability
from hpc_abc.report import charts, style
from hpc_abc.report.blocks import Block, Chart, Section, Table
from hpc_abc.report.charts import Axis, Dots, Graph, Line, Mark, Scale
from hpc_abc.report.sections.cohort_charts import by_group, lane_keys
from hpc_abc.report.sections.curves import MOST_PANELS
from hpc_abc.report.sections.phrases import only_first, titled
from hpc_abc.report.sections.tables import MOST_ROWS, Tables, case_table

LARGEST = 12  # misfits that are listed
MOST_DOTS = 5_000  # in one graph
_SHOWN = {
    "fit": "fit",
    "p_value": "p",
    "rms_residual": "misfit",
    "suspect": "suspect value",
    "converged": "finished",
    "simulations": "simulations",
    "mc_error": "MC error",
    "mean_error": "mean error",
    "spread_error": "spread error",
    "log_evidence": "log evidence",
    "log_evidence_error": "its error",
}
_DECIMALS = {"log_evidence": 1, "log_evidence_error": 2, "mc_error": 2, "mean_error": 2, "spread_error": 2}
_EXPLAINED = {
    "mc_error": "The Monte Carlo (MC) error is that of the worst parameter's mean, in posterior standard "
    "deviations.",
    "mean_error": "The mean and spread errors say how far off the worst parameter may be: its mean in "
    "posterior standard deviations, and its spread as a share.",
    "log_evidence": "Of two models, the data favour the one with the higher log evidence.",
}


def checks_table(tables: Tables) -> Table:
    others = (information_table(tables.result), tables.convergence)
    checks = pd.concat([tables.fits, *(table.iloc[:, 2:] for table in others)], axis=1)
    residuals = "log residuals: 0.1 is about 10%" if tables.log_floor else "residuals"
    shown = checks[list(_SHOWN)].dropna(axis=1, how="all")
    shown = shown.loc[:, (shown != "").any()].round(_DECIMALS)
    caption = (
        "A small p says that the data lie further from the model than chance explains. The misfit is the "
        f"root mean square of the {residuals}."
    )
    if checks["mean_error"].notna().all():  # a learned likelihood errs by more than its draws do
        shown = shown.drop(columns="mc_error", errors="ignore")
    caption = " ".join([caption, *(text for name, text in _EXPLAINED.items() if name in shown)])
    shown = shown.rename(columns=_SHOWN).iloc[tables.with_sheets]
    if not tables.result.is_named:
        return Table("checks", caption, checks, shown)
    return case_table(tables, "checks", caption, checks, shown)


def checks_section(tables: Tables) -> Section:
    blocks: list[Block] = [*_residuals(tables), *_largest_misfits(tables), _information(tables)]
    blocks += [checks_table(tables), _cohort(tables)]
    if len(tables.confounding):
        caption = "How closely each recorded setting follows the groups, from 0 (not at all) to 1 (exactly)."
        blocks.append(Table("confounding", caption, tables.confounding))
    if reason := unsearched(tables.data):
        blocks.append(f"Copied values were not looked for: {reason}.")
    return Section("Checks", blocks)


def repeatability_section(tables: Tables) -> Section:
    caption = "The mean and standard deviation (sd) of the MAPs, over data sets simulated at one truth."
    return Section(
        "How repeatable a MAP is", [Table("repeatability", caption, repeatability(tables.posteriors))]
    )


def _residuals(tables: Tables) -> Iterator[Chart]:
    in_logs, graphs = bool(tables.log_floor), []
    values = [np.exp(own.residual) if in_logs else own.scaled for own in tables.residuals]
    cases = range(int(np.clip(MOST_DOTS // len(tables.data.series[0].places), 1, len(values))))
    for output, (across, _) in tables.axes.items():
        curves = [tables.curve(case, output, values[case]) for case in cases]
        owners = np.repeat(cases, [len(places) for places, _ in curves])
        x, y = map(np.hstack, zip(*curves, strict=True))
        if not (known := np.isfinite(y)).any():
            continue
        width = across.scale.high - across.scale.low
        x = x + width / max(len(np.unique(x[known])) * 3 - 2, 1) * style.jitter(len(cases))[owners]
        size = charts.dot_size(max(2 * len(cases), len(x) // 20))
        across = across._replace(scale=Scale.around(np.append(x[known], across.scale[:2])))
        marks: list[Mark] = [Line(across.scale[:2], float(in_logs), style.INK, 1)]
        marks += [
            Dots(x[own.members[owners]], y[own.members[owners]], own.colour, size, 0.7)
            for own in tables.groups
        ]
        up = Axis(Scale.around(np.append(y, float(in_logs)), in_logs))
        graphs.append(Graph(**titled(tables.output(output)._replace(unit="")), x=across, y=up, marks=marks))
    measure = (
        "over the model's fit to it" if in_logs else "less the model's fit to it, in standard deviations"
    )
    caption = f"Each measurement {measure}. Where the model fits, the dots scatter evenly about the line."
    if graphs:
        caption += only_first(len(cases), len(values), tables.model.noun)
        yield Chart("residuals", caption, graphs, lane_keys(tables))


def _largest_misfits(tables: Tables) -> Iterator[Table]:
    rows: list[tuple[Any, ...]] = []
    for name, series, own in zip(tables.result, tables.data.series, tables.residuals, strict=True):
        sizes = np.nan_to_num(np.abs(own.scaled))
        row, column = np.unravel_index(sizes.argmax(), sizes.shape)
        label = tables.label(series.outputs[column], series.places[row])
        values = (x[row, column] for x in (series.values, own.fitted, own.scaled))
        rows.append((sizes.max(), name, label, *values))
    model = tables.model
    columns = [model.headings.get(model.dimension, model.noun), "value", "measured", "fitted", "gap"]
    worst = [row[1:] for row in sorted(rows, key=lambda row: -row[0])[:LARGEST] if row[0] > 0]
    caption = (
        f"The values that lie furthest from the model's fit, with at most one for each {model.noun}. "
        "The gap is in units of the expected error."
    )
    if worst:
        yield Table("", caption, pd.DataFrame(worst, columns=columns), names_cases=True)


def _information(tables: Tables) -> Chart:
    parameters, lanes = tables.model.parameters[:MOST_PANELS], len(tables.groups)
    scale, graphs = Scale(0, max(1.1, 1.05 * np.nan_to_num(tables.spread).max())), []
    for i, quantity in enumerate(parameters):
        x = (
            Axis(scale, "share of the doubt that is left")
            if i == len(parameters) - 1
            else Axis(scale, "", None)
        )
        marks = [charts.rule(UNINFORMED, lanes), *by_group(tables, tables.spread[:, i])]
        graphs.append(Graph(**titled(quantity._replace(unit="")), x=x, y=None, marks=marks, lanes=lanes))
    caption = (
        "How much of the prior's spread is left in each posterior. Near 1, the data said nothing. "
        f"Above {UNINFORMED} (dotted), the parameter counts as not informed."
    )
    caption += only_first(MOST_PANELS, len(tables.model.names), "parameter")
    return Chart("information", caption, graphs, lane_keys(tables))


def _cohort(tables: Tables) -> Table:
    """One long table, with a row for each case and place. The page has only the groups' sizes."""
    model, cases, series = tables.model, tables.result.cohort.cases, tables.data.series
    owners = np.repeat(np.arange(len(cases)), [len(own.places) for own in series])
    names = pd.DataFrame({model.dimension: list(tables.result), "group": tables.posteriors.groups})
    facts = pd.DataFrame([recorded_settings(model, case) for case in cases]).sort_index(axis=1)
    values = pd.concat([pd.DataFrame(own.values, columns=own.outputs) for own in series], ignore_index=True)
    places = pd.DataFrame({model.place: np.concatenate([own.places for own in series])})
    names, facts = (frame.iloc[owners].reset_index(drop=True) for frame in (names, facts))
    table = pd.concat([names, places, values, facts], axis=1)[values.notna().any(axis=1)]
    counts = pd.Series(tables.posteriors.groups).replace("", "no group").value_counts(sort=False)
    sizes = pd.DataFrame({"group": counts.index, f"{model.noun}s": counts.to_numpy()}).head(MOST_ROWS)
    return Table("cohort", f"The {model.noun}s. The exported table holds every measurement.", table, sizes)
