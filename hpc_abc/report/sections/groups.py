"""Box plots of the MAPs, the group tests and the effect sizes (Dutta et al. 2022, Fig 2, Tables 1 and 2)."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpc_abc.analysis.comparisons import ORDER, comparison_name, is_notable
from hpc_abc.analysis.groups import BORDERLINE, LEVEL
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
    effects = (
        f"{ORDER} So a point to the right of the dotted line means higher in the group that is named first. "
        f"The 95% intervals include each {noun}'s own uncertainty. The prior pulls estimates together, so a "
        f"true effect may be larger, most of all where the data inform little.{left_out}"
    )
    tests = (
        f"{ORDER} A ratio is marked ×. "
        "The test on whole posteriors shuffles the labels, and weighs a vague one little. The published "
        "test is Kruskal-Wallis (H) on the MAPs. Each p is adjusted for the number of parameters "
        f"(Benjamini-Hochberg), but not for the number of pairs. {MARK_MEANING}"
    )
    differing = (
        f"The parameters with an adjusted p below {LEVEL}. By whole posteriors, one from {BORDERLINE[0]} to "
        f"{BORDERLINE[1]} is listed as borderline."
    )
    blocks += [
        Table("differing parameters", differing, _differing(tables)),
        Plot("effect sizes", effects, partial(_effects, tables)),
        long_table("group tests", tests, tables.tests, _shown_tests(tables.tests, len(tables.pairs))),
    ]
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
            listed(marked_names(pair.tests)[pair.tests["discriminates"]]) or "none",
        )
        for pair in tables.pairs
    ]
    return pd.DataFrame(rows, columns=["comparison", "by whole posteriors", "by MAPs (published test)"])


def _shown_tests(tests: pd.DataFrame, pairs: int) -> pd.DataFrame:
    tests = tests.iloc[len(tests) // 2 if pairs == 1 else 0 :]  # with two groups, `all` repeats the pair
    effects = [
        ("×" if row.measure == "ratio" else "") + interval(row.effect, row.effect_low, row.effect_high)
        if row.measure
        else ""
        for row in tests.itertuples()
    ]
    columns = {
        "comparison": tests["comparison"],
        "parameter": marked_names(tests),
        "effect (95% interval)": effects,
    }
    columns |= {
        "adjusted p, posteriors": tests["p_posterior_adjusted"],
        "H": tests["H"],
        "p, MAPs": tests["p"],
    }
    return pd.DataFrame(columns | {"adjusted p, MAPs": tests["p_adjusted"]})


def _parameter_panels(
    tables: Tables, columns: int, height: float, **options: bool
) -> tuple[Figure, np.ndarray]:
    """One for each parameter, in rows of this height. The last place explains the mark."""
    names = tables.model.names[:MOST_PANELS]
    rows = len(names) // columns + 1
    figure, grid = style.subplots(rows, columns, min(9, rows * height), **options)
    panels, spare = np.split(grid.ravel(), [len(names)])
    for axes, name in zip(panels, names, strict=True):
        axes.set_title(heading(tables.model, name) + (f" {MARK}" if name in tables.vague else ""))
    for axes in spare:
        axes.set_axis_off()
    if tables.vague:
        text = f"{MARK} not informed\nin most {tables.model.noun}s"
        spare[0].text(0, 0.5, text, transform=spare[0].transAxes, va="center")
    return figure, panels


def _box_plots(tables: Tables) -> Figure:
    groups, posteriors = tables.groups, tables.posteriors
    figure, panels = _parameter_panels(tables, 4 if len(groups) <= 6 else 2, 2.3)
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
    figure, panels = _parameter_panels(tables, 4, 1 + 0.18 * len(pairs), sharey=True)
    for i, axes in enumerate(panels):
        rows, ratio = pd.DataFrame([pair.tests.iloc[i] for pair in pairs]), tables.posteriors.logarithmic[i]
        style.intervals(
            axes, np.arange(len(pairs)), *rows[["effect", "effect_low", "effect_high"]].to_numpy().T
        )
        axes.axvline(float(ratio), color=style.GREY, linestyle=":", linewidth=0.8)
        axes.set(xscale="log" if ratio else "linear", xlabel="ratio" if ratio else "difference")
        if not ratio:
            axes.locator_params(axis="x", nbins=2)
    names = [comparison_name(style.label(pair.group, 14), style.label(pair.baseline, 14)) for pair in pairs]
    panels[0].set_yticks(range(len(pairs)), names)
    panels[0].set_ylim(len(pairs) - 0.5, -0.5)
    return figure
