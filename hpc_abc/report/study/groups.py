"""Box plots of the MAPs, the group tests and the effect sizes (Dutta et al. 2022, Fig 2, Tables 1 and 2)."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpc_abc.analysis.groups import BORDERLINE, LEVEL
from hpc_abc.analysis.words import interval, number
from hpc_abc.models.platelet import PARAMETERS
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Plot, Section, Table
from hpc_abc.report.findings.groups import ORDER, comparison_name, is_notable
from hpc_abc.report.findings.posteriors import map_table
from hpc_abc.report.study.results import (
    MARK,
    MARK_MEANING,
    Group,
    Results,
    marked_names,
    with_unit,
)
from hpc_abc.wording import listed


def groups_section(results: Results) -> Section:
    boxes = (
        "Each point is a donor's MAP, and is hollow if that donor's data do not inform it. A box holds the "
    )
    boxes += f"middle half of a group. {MARK_MEANING}"
    blocks: list[Block] = [Plot("box plots", boxes, partial(_box_plots, results))]
    if isinstance(results.tests, str):
        return Section("The parameters", blocks)
    effects = (
        f"{ORDER} So a point to the right of the dotted line means higher in the group that is named first. "
        "The 95% intervals include each donor's own uncertainty. The prior pulls estimates together, so a "
        "true effect may be larger, most of all where the data inform little."
    )
    tests = (
        f"{ORDER} A ratio is marked ×. "
        "The test on whole posteriors shuffles the labels, and weighs a vague donor little. The published "
        "test is Kruskal-Wallis (H) on the MAPs. Each p is adjusted for the seven parameters "
        f"(Benjamini-Hochberg), but not for the number of pairs. {MARK_MEANING}"
    )
    differing = (
        f"The parameters with an adjusted p below {LEVEL}. By whole posteriors, one from {BORDERLINE[0]} to "
        f"{BORDERLINE[1]} is listed as borderline."
    )
    blocks += [
        Table("differing parameters", differing, _differing(results)),
        Plot("effect sizes", effects, partial(_effects, results)),
        Table("group tests", tests, results.tests, _shown_tests(results.tests, len(results.pairs))),
    ]
    return Section("Differences between the groups", blocks)


def maps_table(results: Results) -> Table:
    table = map_table(results.posteriors)
    marks = np.where(results.uninformed, MARK, "")
    shown = table[["donor", "group"]].assign(
        **{name: table[name].map(number) + marks[:, i] for i, name in enumerate(PARAMETERS)}
    )
    return Table("maps", f"Each donor's MAP. {MARK_MEANING}", table, shown)


def _notable_names(tests: pd.DataFrame) -> pd.Series:
    return (marked_names(tests) + np.where(tests["borderline"], " (borderline)", ""))[is_notable(tests)]


def _differing(results: Results) -> pd.DataFrame:
    rows = [
        (
            comparison_name(pair.group, pair.baseline),
            listed(_notable_names(pair.tests)) or "none",
            listed(marked_names(pair.tests)[pair.tests["discriminates"]]) or "none",
        )
        for pair in results.pairs
    ]
    return pd.DataFrame(rows, columns=["comparison", "by whole posteriors", "by MAPs (published test)"])


def _shown_tests(tests: pd.DataFrame, pairs: int) -> pd.DataFrame:
    tests = tests.iloc[len(PARAMETERS) if pairs == 1 else 0 :]  # with two groups, `all` repeats the pair
    effects = [
        "×" * (row.measure == "ratio") + interval(row.effect, row.effect_low, row.effect_high)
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
    results: Results, columns: int, height: float, **options: bool
) -> tuple[Figure, np.ndarray]:
    """One for each parameter. The eighth place explains the mark."""
    figure, grid = style.subplots(8 // columns, columns, height, **options)
    *panels, spare = grid.flat
    for axes, name in zip(panels, PARAMETERS, strict=True):
        axes.set_title(with_unit(name) + f" {MARK}" * (name in results.vague))
    spare.set_axis_off()
    if results.vague:
        spare.text(0, 0.5, f"{MARK} not informed\nin most donors", transform=spare.transAxes, va="center")
    return figure, np.array(panels)


def _box_plots(results: Results) -> Figure:
    groups, posteriors = results.groups, results.posteriors
    figure, panels = _parameter_panels(results, *((4, 4.6) if len(groups) <= 6 else (2, 9)))
    names = [style.label(group.label, 14) for group in groups]
    for i, axes in enumerate(panels):
        for place, group in enumerate(groups):
            _draw_box(
                axes, place, group, posteriors.maps[group.members, i], results.uninformed[group.members, i]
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


def _effects(results: Results) -> Figure:
    # With many groups, the pairs that hold the reference are enough; they come first.
    reference = results.pairs[0].baseline
    pairs = [pair for pair in results.pairs if len(results.pairs) <= 3 or pair.baseline == reference]
    figure, panels = _parameter_panels(results, 4, 1.7 + 0.36 * len(pairs), sharey=True)
    for i, axes in enumerate(panels):
        rows, ratio = pd.DataFrame([pair.tests.iloc[i] for pair in pairs]), results.posteriors.logarithmic[i]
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
