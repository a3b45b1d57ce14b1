"""The cohort's curves, and what the names on the page mean."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpc_abc.analysis.checks import recorded_settings
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Plot, Section, Table
from hpc_abc.report.sections.tables import MOST_OUTPUTS, MOST_ROWS, Group, Tables, heading, only_first


def measurements_section(tables: Tables) -> Section:
    noun = tables.model.noun
    introduction = (
        f"{tables.model.introduction} Before the data, each parameter may lie anywhere in its allowed range "
        f"(the prior). The values that still agree with a {noun}'s measurements are its posterior, and the "
        "likeliest of them is the MAP."
    )
    caption = f"Thin lines are {noun}s. Thick lines are each group's median, where half of it was measured."
    caption += only_first(MOST_OUTPUTS, len(tables.outputs), "output")
    caption += only_first(MOST_ROWS, max(group.members.sum() for group in tables.groups), "thin line")
    counts = pd.Series(tables.posteriors.groups).replace("", "no group").value_counts(sort=False)
    sizes = pd.DataFrame({"group": counts.index, f"{noun}s": counts.to_numpy()}).head(MOST_ROWS)
    blocks: list[Block] = [
        Plot("curves", caption, partial(_curves, tables)),
        Table("cohort", f"The {noun}s. The exported table holds every measurement.", _cohort(tables), sizes),
        Table("", "The names used on this page.", _glossary(tables)),
    ]
    return Section("The measurements", [introduction.strip(), *blocks])


def _cohort(tables: Tables) -> pd.DataFrame:
    """One long table, with a row for each case and place."""
    model, cases, series = tables.model, tables.result.cohort.cases, tables.data.series
    owners = np.repeat(np.arange(len(cases)), [len(own.places) for own in series])
    names = pd.DataFrame({model.dimension: list(tables.result), "group": tables.posteriors.groups})
    facts = pd.DataFrame([recorded_settings(model, case) for case in cases]).sort_index(axis=1)
    values = pd.concat([pd.DataFrame(own.values, columns=own.outputs) for own in series], ignore_index=True)
    places = pd.DataFrame({model.place: np.concatenate([own.places for own in series])})
    names, facts = (frame.iloc[owners].reset_index(drop=True) for frame in (names, facts))
    return pd.concat([names, places, values, facts], axis=1)[values.notna().any(axis=1)]


def _glossary(tables: Tables) -> pd.DataFrame:
    model = tables.model
    rows = [(x.name, x.meaning, x.unit, "(measured)") for x in model.outputs if x.name in tables.outputs]
    rows = rows[:MOST_OUTPUTS] + [
        (x.name, x.meaning, x.unit, model.prior_text(x.name)) for x in model.parameters
    ]
    table = pd.DataFrame(rows, columns=["name", "meaning", "unit", "allowed range"])
    return table.loc[:, (table != "").any()]


def _curves(tables: Tables) -> Figure:
    outputs = tables.outputs[:MOST_OUTPUTS]
    figure, (panels,) = style.subplots(1, len(outputs), 2.7 + 0.17 * (len(tables.groups) // 3))
    for axes, output in zip(panels, outputs, strict=True):
        for group in tables.groups:
            _draw_group(axes, tables, group, output)
        axes.set(xlabel=tables.place, title=heading(tables.model, output))
        axes.set_yscale("log" if tables.log_floor else "linear")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _draw_group(axes: Axes, tables: Tables, group: Group, output: str) -> None:
    members, data = np.flatnonzero(group.members), tables.data
    # One line with a gap after each case is far cheaper than a line each.
    curves = [tables.observed(case, output) for case in members[:MOST_ROWS]]
    x, y = (np.hstack([np.append(part, np.nan) for part in parts]) for parts in zip(*curves, strict=True))
    alpha = min(0.6, 2.5 / np.sqrt(min(len(data.series), MOST_ROWS)))
    axes.plot(
        x, y, ".-", color=group.colour, linewidth=0.5, markersize=1.5, alpha=alpha, rasterized=len(x) > 2000
    )
    if output:
        places, own = data.places, data.interpolated[members, :, data.outputs.index(output)]
    else:
        places, own = np.arange(1, len(data.outputs) + 1), data.grid[members, 0]
    common = np.isfinite(own).mean(axis=0) >= 0.5
    medians = np.nanmedian(own[:, common], axis=0).clip(tables.log_floor or -np.inf)
    look: style.Look = {"color": group.colour, "markeredgecolor": "white", "markeredgewidth": 0.5}
    look["marker"] = group.marker if common.sum() < 50 else ""
    axes.plot(places[common], medians, linewidth=2, markersize=5, zorder=3, label=group.label, **look)
