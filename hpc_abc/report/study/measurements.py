"""The cohort's curves, and what the names on the page mean."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpc_abc.analysis.words import number
from hpc_abc.models.platelet import MEANINGS, OUTPUTS, PARAMETERS, UNITS
from hpc_abc.models.platelet.settings import LOG_FLOOR
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Plot, Section, Table
from hpc_abc.report.study.results import Group, Results, with_unit

_INTRODUCTION = (
    "A donor's blood runs over a plate, where platelets stick and form clusters. A model of that process has "
    "seven parameters. Before the test, each may lie anywhere in its allowed range (the prior). The values "
    "that still agree with a donor's measurements are that donor's posterior, and the likeliest of them is "
    "the MAP."
)


def measurements_section(results: Results) -> Section:
    caption = (
        "Thin lines are donors. Thick lines are each group's median, where half of the group was measured."
    )
    cohort, sizes = results.study.cohort.to_frame(), _sizes(results)
    blocks: list[Block] = [
        Plot("curves", caption, partial(_curves, results)),
        Table("cohort", "The donors. The exported table holds every measurement.", cohort, sizes),
        Table("", "The names used on this page.", _glossary(results)),
    ]
    return Section("The measurements", [_INTRODUCTION, *blocks])


def _sizes(results: Results) -> pd.DataFrame:
    counts = pd.Series(results.posteriors.groups).replace("", "no group").value_counts(sort=False)
    return pd.DataFrame({"group": counts.index, "donors": counts.to_numpy()})


def _glossary(results: Results) -> pd.DataFrame:
    names = [*(OUTPUTS[i] for i in results.outputs), *PARAMETERS]
    ranges = {
        name: f"{number(bounds.low)} to {number(bounds.high)}, {bounds.distribution}"
        for name, bounds in results.study.settings.prior.items()
    }
    rows = [(name, MEANINGS[name], UNITS[name], ranges.get(name, "(measured)")) for name in names]
    return pd.DataFrame(rows, columns=["name", "meaning", "unit", "allowed range"])


def _curves(results: Results) -> Figure:
    figure, (panels,) = style.subplots(1, len(results.outputs), 2.7 + 0.17 * (len(results.groups) // 3))
    for axes, output in zip(panels, results.outputs, strict=True):
        for group in results.groups:
            _draw_group(axes, group, results.times, np.maximum(results.observed[..., output], LOG_FLOOR))
        axes.set(xlabel="time (s)", title=with_unit(OUTPUTS[output]), yscale="log")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _draw_group(axes: Axes, group: Group, times: np.ndarray, values: np.ndarray) -> None:
    own = values[group.members]
    measured = np.isfinite(own)
    # One line with a gap after each donor is far cheaper than a line each.
    gaps = np.full((len(own), 1), np.nan)
    kept = np.hstack([measured, np.isnan(gaps)])
    x, y = (np.hstack([part, gaps])[kept] for part in (np.broadcast_to(times, own.shape), own))
    alpha = min(0.6, 2.5 / np.sqrt(len(values)))
    axes.plot(
        x, y, ".-", color=group.colour, linewidth=0.5, markersize=1.5, alpha=alpha, rasterized=len(x) > 2000
    )
    common = measured.mean(axis=0) >= 0.5
    look: style.Look = {
        "color": group.colour,
        "marker": group.marker,
        "markeredgecolor": "white",
        "markeredgewidth": 0.5,
    }
    medians = np.nanmedian(own[:, common], axis=0)
    axes.plot(times[common], medians, linewidth=2, markersize=5, zorder=3, label=group.label, **look)
