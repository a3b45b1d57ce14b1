"""The figures of a population store."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hpc_abc.populations.built_in import BuiltIn
from hpc_abc.populations.drivers import find_drivers
from hpc_abc.populations.findings import METHODS
from hpc_abc.populations.settings import ONLY_COHORT
from hpc_abc.populations.store import Populations
from hpc_abc.populations.tables import block_changes
from hpc_abc.report.blocks import ScatterPairs
from hpc_abc.report.charts import Axis, Key, Scale, ticks
from hpc_abc.report.style import BLUE, FAINT, GREY, INK, ORANGE, Look, colour, label, legend, subplots

MAX_PAIRED = 12  # more variables make a pairs plot illegible
MOST_PANELS = 24  # parameters
BINS = 24
SETTLED = 0.05  # of the furthest that a trace moves
RECORDINGS = "recordings"


def _lines(text: str, width: int = 22) -> str:
    """A title for one of four panels in a row."""
    return textwrap.fill(label(text, 4 * width), width)


def _titles(populations: Populations) -> list[str]:
    return [populations.settings.heading(name) for name in populations.biomarkers]


def _set_scale(axes: Axes, scale: Scale) -> None:
    """Of one of four panels in a row."""
    across = dict(ticks(Axis(scale), stacked=False))
    axes.set_xticks(list(across), list(across.values()))
    axes.set_xlim(scale.low, scale.high)


def _grid(count: int, height: float = 1.5, **options: Any) -> tuple[Figure, list[Axes]]:
    """So many panels, in rows of up to four."""
    columns = min(max(count, 2), 4)
    rows = math.ceil(count / columns)
    figure, grid = subplots(rows, columns, 0.1 + height * rows, **options)
    for axes in grid.flat[count:]:
        axes.set_axis_off()
    return figure, list(grid.flat[:count])


def _histogram_grid(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    figure, panels = _grid(len(titles))
    for axes, title in zip(panels, titles, strict=True):
        axes.set(xlabel=_lines(title), yticks=[])
        axes.spines["left"].set_visible(False)
    return figure, panels


def _given(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _histogram(axes: Axes, values: np.ndarray, scale: Scale, **style: Any) -> None:
    """Values beyond the scale count towards the height, but are not drawn."""
    counts, edges = np.histogram(_given(values), BINS, scale[:2])
    axes.stairs(counts / max(len(_given(values)), 1), edges, **style)
    _set_scale(axes, scale)


def marginals(populations: Populations) -> Figure:
    """Of the one cohort."""
    (cohort,), (figure, panels) = populations.cohorts, _histogram_grid(_titles(populations))
    for k, axes in enumerate(panels):
        scale = Scale.around(np.r_[_given(cohort.data[:, k]), cohort.member_outputs[:, k]])
        _histogram(axes, cohort.data[:, k], scale, fill=True, color=FAINT, label=RECORDINGS)
        if len(cohort.range_outputs):
            look = {"color": ORANGE, "linewidth": 0.7, "label": METHODS["ranges"]}
            _histogram(axes, cohort.range_outputs[:, k], scale, **look)
        look = {"color": BLUE, "linewidth": 1.4, "label": METHODS["population"]}
        _histogram(axes, cohort.member_outputs[:, k], scale, **look)
    legend(figure, *panels[0].get_legend_handles_labels())
    return figure


def drivers(populations: Populations) -> Figure:
    """Of the one cohort: a panel for each biomarker, with a bar for each of the strongest parameters."""
    (cohort,) = populations.cohorts
    found = find_drivers(cohort.theta, cohort.outputs)
    effects = np.nan_to_num(found.effect)
    shown = np.sort(np.argsort(-np.abs(effects).max(axis=1))[:MAX_PAIRED])
    names = [_lines(populations.parameters[j], 20) for j in shown]
    lines = max(name.count("\n") + 1 for name in names)
    figure, panels = _grid(len(populations.biomarkers), 0.75 + 0.14 * lines * len(shown), sharey=True)
    reach = 1.1 * max(np.abs(effects).max(), 1)
    for k, axes in enumerate(panels):
        shades = np.where(found.drives[shown, k], np.where(effects[shown, k] > 0, ORANGE, BLUE), FAINT)
        axes.barh(range(len(shown)), effects[shown, k], color=shades.tolist())
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.set(title=_lines(populations.biomarkers[k], 18), xlim=(-reach, reach), xlabel="effect")
        axes.locator_params(axis="x", nbins=5)
    panels[0].set_yticks(range(len(shown)), names)
    panels[0].invert_yaxis()
    keys = [Patch(color=shade) for shade in (ORANGE, BLUE, FAINT)]
    legend(figure, keys, ["raises it", "lowers it", "slight or unsure"])
    return figure


def _scatter_pairs(
    name: str,
    caption: str,
    names: Sequence[str],
    scales: list[Scale],
    sets: list[tuple[str, str, np.ndarray]],
) -> ScatterPairs:
    """Each set is a name, a colour and its points."""
    keys, shown = [Key(*one[:2]) for one in sets], slice(MAX_PAIRED)
    return ScatterPairs(name, caption, names[shown], scales[shown], keys, [points for *_, points in sets])


def biomarker_pairs(populations: Populations, name: str, caption: str) -> ScatterPairs:
    """Of the one cohort."""
    (cohort,) = populations.cohorts
    scales = [Scale.around(_given(values)) for values in np.vstack([cohort.data, cohort.member_outputs]).T]
    sets = [(RECORDINGS, INK, cohort.data), ("population", colour(5), cohort.member_outputs)]
    return _scatter_pairs(name, caption, populations.biomarkers, scales, sets)


def _set_names(populations: Populations) -> list[str]:
    """For each cohort's simulated models."""
    return ["models" if c.name == ONLY_COHORT else c.name for c in populations.cohorts]


def parameter_pairs(populations: Populations, name: str, caption: str) -> ScatterPairs:
    scales = [Scale.around(np.array(ends)) for ends in populations.settings.box.values()]
    names = _set_names(populations)
    sets = [(names[i], colour(i), c.member_theta) for i, c in enumerate(populations.cohorts)]
    return _scatter_pairs(name, caption, populations.parameters, scales, sets)


def _cohort_legend(figure: Figure, populations: Populations) -> None:
    if len(populations.cohorts) > 1:
        names = [cohort.name for cohort in populations.cohorts]
        keys = [Line2D([], [], color=colour(i), linewidth=3) for i in range(len(names))]
        legend(figure, keys, names)


def parameter_ranges(populations: Populations) -> Figure:
    """A panel for each parameter, on its own axis and as wide as its box."""
    lanes = [
        (theta, colour(i), opacity, method if cohort.name == ONLY_COHORT else f"{cohort.name}: {method}")
        for i, cohort in enumerate(populations.cohorts)
        for theta, opacity, method in (
            (cohort.member_theta, 1, METHODS["population"]),
            (cohort.range_theta, 0.35, METHODS["ranges"]),
        )
        if len(theta)
    ]
    box = list(populations.settings.box.items())[:MOST_PANELS]
    figure, panels = _grid(len(box), 0.75 + 0.15 * len(lanes))
    for j, (axes, (name, ends)) in enumerate(zip(panels, box, strict=True)):
        for lane, (theta, shade, opacity, _) in enumerate(lanes):
            low, first, median, third, high = np.percentile(theta[:, j], [5, 25, 50, 75, 95])
            axes.hlines(lane, low, high, color=shade, alpha=opacity, linewidth=0.8)
            axes.hlines(lane, first, third, color=shade, alpha=opacity, linewidth=5)
            axes.plot(median, lane, "o", color="white", markeredgecolor=shade)
        _set_scale(axes, Scale(*ends))
        axes.set(ylim=(len(lanes) - 0.4, -0.6), yticks=[])
        axes.set_title(_lines(populations.settings.heading(name)))
        axes.spines["left"].set_visible(False)
    keys = [Patch(color=shade, alpha=opacity, linewidth=0) for _, shade, opacity, _ in lanes]
    legend(figure, keys, [title for *_, title in lanes])
    return figure


def _settled(times: np.ndarray, traces: np.ndarray) -> float:
    """The time after which no trace moves far from where it began."""
    moved = np.nan_to_num(np.abs(traces - traces[:, :1])).max(axis=0)
    return times[moved >= SETTLED * moved.max()][-1]


def waveforms(populations: Populations, model: BuiltIn) -> Figure:
    sets = {"population": [c.traces for c in populations.cohorts]}
    if any(len(c.range_traces) for c in populations.cohorts):
        sets["ranges"] = [c.range_traces for c in populations.cohorts]
    times, (across, up) = model.times, model.trace_axes
    end = min(1.3 * _settled(times, np.vstack(sets["population"])), times[-1])
    figure, grid = subplots(1, len(sets), 3, sharey=True)
    for axes, (method, own) in zip(grid.flat, sets.items(), strict=True):
        for i, traces in enumerate(own):
            if len(traces):
                lines = list(np.stack(np.broadcast_arrays(times, traces), axis=-1))
                look: Look = {"color": colour(i), "alpha": float(np.clip(25 / len(traces), 0.01, 0.3))}
                axes.add_collection(LineCollection(lines, lw=0.5, rasterized=True, zorder=1, **look))
                axes.plot(times, traces.mean(axis=0), color="white", linewidth=3.5)
                axes.plot(times, traces.mean(axis=0), color=colour(i), linewidth=2)
        axes.set(title=METHODS[method], xlabel=across, xlim=(-end / 40, end))
    grid[0, 0].set_ylabel(up)
    _cohort_legend(figure, populations)
    return figure


def block_effects(populations: Populations) -> Figure:
    figure, panels = _histogram_grid([f"change in {title}" for title in _titles(populations)])
    changes = [block_changes(cohort) for cohort in populations.cohorts]
    for k, axes in enumerate(panels):
        pooled = np.concatenate([change[:, k] for change in changes])
        scale = Scale.around(np.r_[0, np.percentile(np.nan_to_num(pooled), [1, 99])])
        axes.axvline(0, color=GREY, linewidth=0.6)
        for i, change in enumerate(changes):
            _histogram(axes, change[:, k], scale, color=colour(i), linewidth=1.2)
    _cohort_legend(figure, populations)
    return figure
