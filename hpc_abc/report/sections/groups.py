"""Box plots of the MAPs, the group tests and the effect sizes (Dutta et al. 2022, Fig 2, Tables 1 and 2)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpc_abc.analysis.comparisons import EFFECT, ORDER, comparison_name, comparison_notes, is_notable
from hpc_abc.analysis.groups import BORDERLINE, LEVEL
from hpc_abc.analysis.population import CohortFit, noise_table, population_table
from hpc_abc.analysis.posteriors import map_table
from hpc_abc.analysis.words import interval, number
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Plot, Section, Table
from hpc_abc.report.sections.tables import (
    MARK,
    MARK_MEANING,
    Group,
    Tables,
    heading,
    long_table,
    marked_names,
    only_first,
)
from hpc_abc.wording import listed

MOST_PANELS = 11  # parameters with a panel, and with a column on the page


def groups_section(tables: Tables) -> Section:
    noun, left_out = tables.model.noun, only_first(MOST_PANELS, len(tables.model.names), "parameter")
    boxes = (
        f"Each point is a {noun}'s MAP, and is hollow if its data do not inform it. A box holds the middle "
        f"half of a group. {MARK_MEANING}{left_out}"
    )
    blocks: list[Block] = [Plot("box plots", boxes, partial(_box_plots, tables))]
    if isinstance(tables.tests, str):
        return Section("The parameters", blocks)
    fit = tables.modelled.fit
    if fit:
        source = (
            f"The effects come from a model of the whole cohort, which learns the groups' means, the spread "
            f"between {noun}s and the noise together."
        )
        method = (
            "The finding and its p come from the cohort model, adjusted for all rows (Benjamini-Hochberg)."
        )
    else:
        source = f"The intervals include each {noun}'s own uncertainty."
        method = (
            "The test on whole posteriors shuffles the labels, and is adjusted for the number of parameters."
        )
    reading = " ".join([*comparison_notes(tables.tests, tables.modelled), *tables.modelled.notes])
    effects = (
        f"{ORDER} So a point to the right of the dotted line means higher in the group that is named first. "
        f"Lines are 95% intervals. {source}{left_out}"
    )
    tests = (
        f"{reading} A ratio is marked ×. {method} The published test is Kruskal-Wallis (H) on the MAPs, "
        f"adjusted within each comparison. {MARK_MEANING}"
    )
    differing = (
        f"The quantities with an adjusted p below {LEVEL}. One from {BORDERLINE[0]} to {BORDERLINE[1]} is "
        "listed as borderline."
    )
    blocks += [
        Table("differing parameters", differing, _differing(tables)),
        Plot("effect sizes", effects, partial(_effects, tables)),
        long_table("group tests", tests, tables.tests, _shown_tests(tables.tests)),
    ]
    if fit and not fit.fault:
        blocks += _cohort_tables(tables, fit)
    return Section("Differences between the groups", blocks)


def maps_table(tables: Tables) -> Table:
    table = map_table(tables.posteriors)
    marks = np.where(tables.uninformed, MARK, "")
    names, maps = tables.model.names, tables.posteriors.maps
    columns = {
        name: [number(x) + mark for x, mark in zip(maps[:, i], marks[:, i], strict=True)]
        for i, name in enumerate(names[:MOST_PANELS])
    }
    caption = (
        f"Each {tables.model.noun}'s MAP. {MARK_MEANING}{only_first(MOST_PANELS, len(names), 'parameter')}"
    )
    return long_table("maps", caption, table, pd.concat([table.iloc[:, :2], pd.DataFrame(columns)], axis=1))


def _notable_names(tests: pd.DataFrame) -> pd.Series:
    return (marked_names(tests) + np.where(tests["borderline"], " (borderline)", ""))[is_notable(tests)]


def _differing(tables: Tables) -> pd.DataFrame:
    rows = [
        (
            comparison_name(pair.group, pair.baseline),
            listed(_notable_names(pair.tests)) or "none",
            listed(marked_names(pair.tests)[pair.tests["p_adjusted"] < LEVEL]) or "none",
        )
        for pair in tables.pairs
    ]
    return pd.DataFrame(rows, columns=["comparison", "found to differ", "by MAPs (published test)"])


def _intervals(table: pd.DataFrame, name: str) -> list[str]:
    rows = table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
    return ["" if np.isnan(row[0]) else interval(*row) for row in rows]


def _shown_effects(tests: pd.DataFrame, name: str) -> list[str]:
    pairs = zip(_intervals(tests, name), tests["measure"], strict=True)
    return [f"×{text}" if text and measure == "ratio" else text for text, measure in pairs]


def _shown_tests(tests: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "comparison": tests["comparison"],
        "parameter": marked_names(tests),
        "finding": tests["finding"],
        "effect (95% interval)": _shown_effects(tests, "effect"),
        "adjusted p": tests["p_posterior_adjusted"],
    }
    if "further_effect" in tests:
        columns["further effect"] = _shown_effects(tests, "further_effect")
        columns["further finding"] = tests["further_finding"]
    return pd.DataFrame(columns | {"H": tests["H"], "adjusted p, MAPs": tests["p_adjusted"]})


def _cohort_tables(tables: Tables, fit: CohortFit) -> list[Table]:
    people, noise = population_table(fit, tables.posteriors.compared_groups()), noise_table(fit)
    shown = people[["parameter", "group"]].assign(
        mean=_intervals(people, "mean"), sd=_intervals(people, "sd")
    )
    shown["parameter"] = [heading(tables.model, name) for name in people["parameter"]]
    populations = (
        f"Each group's mean and the spread between its members {fit.design.setting}".strip()
        + ", with 95% intervals. A mean is geometric where the effect is a ratio. A row is empty where the "
        "data say little."
    )
    scales = "The scale of the measurements' errors, beside the one that the posteriors were inferred with."
    return [
        long_table("populations", populations, people, shown),
        Table(
            "noise", scales, noise, noise[["output", "stated"]].assign(inferred=_intervals(noise, "scale"))
        ),
    ]


def _parameter_panels(
    tables: Tables, names: Sequence[str], vague: Sequence[str], columns: int, height: float, **options: bool
) -> tuple[Figure, np.ndarray]:
    """One for each parameter, in rows of this height. The last place explains the mark."""
    names = names[:MOST_PANELS]
    rows = len(names) // columns + 1
    figure, grid = style.subplots(rows, columns, min(9, rows * height), **options)
    panels, spare = np.split(grid.ravel(), [len(names)])
    for axes, name in zip(panels, names, strict=True):
        axes.set_title(heading(tables.model, name) + (f" {MARK}" if name in vague else ""))
    for axes in spare:
        axes.set_axis_off()
    if vague:
        text = f"{MARK} not informed\nin most {tables.model.noun}s"
        spare[0].text(0, 0.5, text, transform=spare[0].transAxes, va="center")
    return figure, panels


def _box_plots(tables: Tables) -> Figure:
    groups, posteriors = tables.groups, tables.posteriors
    figure, panels = _parameter_panels(
        tables, tables.model.names, tables.vague, 4 if len(groups) <= 6 else 2, 2.3
    )
    names = [style.label(group.label, 14) for group in groups]
    for i, axes in enumerate(panels):
        for place, group in enumerate(groups):
            _draw_box(
                axes, place, group, posteriors.maps[group.members, i], tables.uninformed[group.members, i]
            )
        axes.set(yscale="log" if posteriors.logarithmic[i] else "linear", xlim=(-0.6, len(groups) - 0.4))
        axes.set_xticks(range(len(groups)), names, rotation=40, ha="right", rotation_mode="anchor")
    return figure


def _draw_box(axes: Axes, place: int, group: Group, values: np.ndarray, hollow: np.ndarray) -> None:
    line = {"color": style.INK, "linewidth": 0.7}
    parts: style.Look = {"boxprops": line, "whiskerprops": line, "medianprops": line | {"linewidth": 1.5}}
    axes.boxplot(values, positions=[place], widths=0.65, showfliers=False, showcaps=False, zorder=3, **parts)
    across = place + style.jitter(len(values))
    for chosen, face in ((hollow, "none"), (~hollow, group.colour)):
        style.dots(
            axes, across[chosen], values[chosen], len(values), color=group.colour, markerfacecolor=face
        )


def _effects(tables: Tables) -> Figure:
    # With many groups, the pairs that hold the reference are enough; they come first.
    reference = tables.pairs[0].baseline
    pairs = [pair for pair in tables.pairs if len(tables.pairs) <= 3 or pair.baseline == reference]
    quantities, vague = [one.name for one in tables.quantities], [] if tables.modelled.fit else tables.vague
    figure, panels = _parameter_panels(tables, quantities, vague, 4, 1 + 0.18 * len(pairs), sharey=True)
    for i, axes in enumerate(panels):
        rows, ratio = pd.DataFrame([pair.tests.iloc[i] for pair in pairs]), tables.quantities[i].logarithmic
        style.intervals(axes, np.arange(len(pairs)), *rows[EFFECT].to_numpy(float).T)
        for place in np.flatnonzero(rows["effect"].isna()):
            text, across = style.label(rows["finding"].iloc[place], 20), axes.get_yaxis_transform()
            axes.text(0.5, place, text, transform=across, ha="center", va="center", color=style.GREY)
        axes.axvline(float(ratio), color=style.GREY, linestyle=":", linewidth=0.8)
        axes.set(xscale="log" if ratio else "linear", xlabel="ratio" if ratio else "difference")
        if not ratio:
            axes.locator_params(axis="x", nbins=2)
    names = [comparison_name(style.label(pair.group, 14), style.label(pair.baseline, 14)) for pair in pairs]
    panels[0].set_yticks(range(len(pairs)), names)
    panels[0].set_ylim(len(pairs) - 0.5, -0.5)
    return figure
