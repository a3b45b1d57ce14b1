"""The figures of a population store."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hpc_abc.populations.settings import ONLY_COHORT
from hpc_abc.populations.store import Calibration, Populations
from hpc_abc.populations.tables import block_changes
from hpc_abc.report.pairs import framed_pairs
from hpc_abc.report.panels import Scale, add_paths, add_points
from hpc_abc.report.style import BLUE, FAINT, GREY, INK, ORANGE, colour, label, subplots

MAX_PAIRED = 12  # more variables make a pairs plot illegible
MAX_POINTS = 600  # of one set, in a pairs plot
BINS = 24
PAIRED_BINS = 22  # so that bins end where the 5% margins of a scale do


def _titles(populations: Populations) -> list[str]:
    units = populations.settings.units
    return [label(name) + (f" ({units[name]})" if units[name] else "") for name in populations.biomarkers]


def _grid(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """A panel for each title, and a last, empty one for the legend."""
    rows = len(titles) // 4 + 1
    figure, grid = subplots(rows, 4, 1.5 * rows)
    for axes, title in zip(grid.flat, titles, strict=False):
        axes.set(xlabel=title, yticks=[])
        axes.spines["left"].set_visible(False)
    for axes in grid.flat[len(titles) :]:
        axes.set_axis_off()
    return figure, list(grid.flat[: len(titles) + 1])


def _given(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _histogram(axes: Axes, values: np.ndarray, scale: Scale, **style: Any) -> None:
    """Values beyond the scale count towards the height, but are not drawn."""
    counts, edges = np.histogram(_given(values), BINS, scale[:2])
    axes.stairs(counts / max(len(_given(values)), 1), edges, **style)


def _legend(panels: list[Axes]) -> None:
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center")


def marginals(populations: Populations, cohort: Calibration) -> Figure:
    figure, panels = _grid(_titles(populations))
    for k, axes in enumerate(panels[:-1]):
        scale = Scale.around(np.r_[_given(cohort.data[:, k]), cohort.member_outputs[:, k]])
        _histogram(axes, cohort.data[:, k], scale, fill=True, color=FAINT, label="data")
        if len(cohort.range_outputs):
            _histogram(axes, cohort.range_outputs[:, k], scale, color=ORANGE, linewidth=0.7, label="ranges")
        _histogram(axes, cohort.member_outputs[:, k], scale, color=BLUE, linewidth=1.4, label="population")
    _legend(panels)
    return figure


def _scatter_pairs(
    names: Sequence[str], scales: Sequence[Scale], sets: Sequence[tuple[str, str, np.ndarray]]
) -> Figure:
    """Each set is a name, a colour and its points."""
    names = names[:MAX_PAIRED]
    pairs, figure = framed_pairs(names, scales)
    axes = figure.axes[0]
    for k in range(len(names)):
        shares = [scales[k].share(_given(points[:, k])) for *_, points in sets]
        counts = [np.histogram(share, PAIRED_BINS, (0, 1))[0] / len(share) for share in shares]
        edges = np.repeat(np.linspace(*scales[k][:2], PAIRED_BINS + 1), 2)
        for (_, shade, _), heights in zip(sets, np.array(counts) / (1.1 * np.max(counts)), strict=True):
            outline = pairs.panel(k, k).place(edges, np.r_[0, np.repeat(heights, 2), 0])
            add_paths(axes, [outline], edgecolor=shade, linewidth=0.9)
    for _, shade, points in sets:
        shown = points[:: -(-len(points) // MAX_POINTS)]
        places = [pairs.panel(i, j).place(*shown.T[[i, j]]) for i, j in combinations(range(len(names)), 2)]
        dot = {"marker": "o", "markersize": 14 / (3 + len(names)) + 0.3, "markeredgewidth": 0}
        add_points(axes, places, color=shade, alpha=0.6, **dot)
    keys = [Line2D([], [], color=shade, marker="o", linestyle="none") for _, shade, _ in sets]
    axes.legend(keys, [label(name) for name, *_ in sets], loc="upper right")
    return figure


def biomarker_pairs(populations: Populations, cohort: Calibration) -> Figure:
    scales = [Scale.around(_given(values)) for values in np.vstack([cohort.data, cohort.member_outputs]).T]
    sets = [("data", INK, cohort.data), ("population", colour(5), cohort.member_outputs)]
    return _scatter_pairs(populations.biomarkers, scales, sets)


def _set_names(populations: Populations) -> list[str]:
    """For each cohort's simulated models."""
    return ["models" if c.name == ONLY_COHORT else c.name for c in populations.cohorts]


def parameter_pairs(populations: Populations) -> Figure:
    scales = [Scale.around(np.array(ends)) for ends in populations.settings.box.values()]
    names = _set_names(populations)
    sets = [(names[i], colour(i), c.member_theta) for i, c in enumerate(populations.cohorts)]
    return _scatter_pairs(populations.parameters, scales, sets)


def _methods(populations: Populations) -> list[str]:
    return (
        ["population", "ranges"] if any(len(c.range_theta) for c in populations.cohorts) else ["population"]
    )


def _cohort_legend(figure: Figure, populations: Populations) -> None:
    names = [label(name) for name in _set_names(populations)]
    keys = [Line2D([], [], color=colour(i), linewidth=3) for i in range(len(names))]
    figure.legend(keys, names, loc="outside upper right", ncols=4)


def parameter_boxes(populations: Populations) -> Figure:
    methods, count = _methods(populations), len(populations.cohorts)
    figure, grid = subplots(len(methods), 1, 0.7 + 1.7 * len(methods), sharex=True)
    low, high = np.transpose(list(populations.settings.box.values()))
    is_shared = np.ptp(low) == np.ptp(high) == 0 or populations.settings.built_in is not None
    places = np.arange(len(low))
    for axes, method in zip(grid.flat, methods, strict=True):
        for i, cohort in enumerate(populations.cohorts):
            theta = cohort.member_theta if method == "population" else cohort.range_theta
            if len(theta):
                q = np.percentile(
                    theta if is_shared else (theta - low) / (high - low), [5, 25, 50, 75, 95], 0
                )
                x = places + 0.5 * (i - (count - 1) / 2) / count
                axes.vlines(x, q[0], q[4], color=colour(i), linewidth=0.8)
                axes.vlines(x, q[1], q[3], color=colour(i), linewidth=min(7, 110 / (count * len(low))))
                axes.plot(x, q[2], "o", color="white", markeredgecolor=colour(i))
        axes.set(title=method, ylabel="value" if is_shared else "share of the box")
        axes.set_ylim((low.min(), high.max()) if is_shared else (0, 1))
        axes.set_xticks(
            places, [label(name, 12) for name in populations.parameters], rotation=90 * (len(low) > 12)
        )
    _cohort_legend(figure, populations)
    return figure


def waveforms(populations: Populations) -> Figure:
    methods, times = _methods(populations), populations.settings.times
    figure, grid = subplots(1, len(methods), 3, sharey=True)
    for axes, method in zip(grid.flat, methods, strict=True):
        for i, cohort in enumerate(populations.cohorts):
            traces = cohort.traces if method == "population" else cohort.range_traces
            if len(traces):
                lines = np.stack(np.broadcast_arrays(times, traces), axis=-1)
                alpha = float(np.clip(25 / len(traces), 0.01, 0.3))
                axes.add_collection(
                    LineCollection(
                        list(lines), color=colour(i), alpha=alpha, lw=0.5, rasterized=True, zorder=1
                    )
                )
                axes.plot(times, traces.mean(axis=0), color="white", linewidth=3.5)
                axes.plot(times, traces.mean(axis=0), color=colour(i), linewidth=2)
        axes.set(title=method, xlabel="time after the stimulus (ms)", xlim=(-15, 600))
    grid[0, 0].set_ylabel("membrane potential (mV)")
    _cohort_legend(figure, populations)
    return figure


def block_effects(populations: Populations) -> Figure:
    figure, panels = _grid([f"change in {title}" for title in _titles(populations)])
    changes = [block_changes(populations, cohort) for cohort in populations.cohorts]
    for k, axes in enumerate(panels[:-1]):
        pooled = np.concatenate([change[:, k] for change in changes])
        scale = Scale.around(np.r_[0, np.percentile(np.nan_to_num(pooled), [1, 99])])
        axes.axvline(0, color=GREY, linewidth=0.6)
        for i, change in enumerate(changes):
            _histogram(axes, change[:, k], scale, color=colour(i), linewidth=1.2)
    panels[-1].set_visible(False)
    _cohort_legend(figure, populations)
    return figure
