"""A sheet for each case: the posterior with its MAP (Dutta et al. 2022, Fig 1), and the fit."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hpc_abc.analysis.cautions import other_warnings
from hpc_abc.analysis.information import discrete_parameters, prior_ends
from hpc_abc.analysis.modes import to_coordinates
from hpc_abc.analysis.predictions import finite_band, replicates
from hpc_abc.analysis.residuals import is_misfit, suspect_value
from hpc_abc.analysis.scores import predictive_band
from hpc_abc.analysis.words import apart, number
from hpc_abc.problem.sample import STOP_REASONS
from hpc_abc.report import pairs, style
from hpc_abc.report.blocks import Block, Links, Note, Plot, Section, Table
from hpc_abc.report.panels import Panel, Scale, add_paths, add_points, label_x, label_y, sheet
from hpc_abc.report.sections.checks import checks_table
from hpc_abc.report.sections.groups import maps_table
from hpc_abc.report.sections.tables import MARK, MARK_MEANING, MOST_OUTPUTS, Tables, heading, only_first

HEIGHT = 4.05  # inches: two cases to a printed page
MOST_SHEETS, FIRST_SHEETS = 500, 24  # of a larger cohort, only the first few cases get one
MOST_PARAMETERS = 8
MOST_PLACES = 500  # at which values are drawn; of more, evenly spaced ones
ZOOM = 0.25  # draws that fill less than this of the prior's range get an axis of their own
TRUTH: style.Look = {"color": style.COLOURS[2], "marker": "X"}
IN_BANDS = "in half-bands"  # the title of a panel that scales every value alike


def cases_section(tables: Tables) -> Section:
    noun, total = tables.model.noun, len(tables.result)
    sheets = _Sheets(tables, total if total <= MOST_SHEETS else FIRST_SHEETS)
    rivals = list(tables.model.rival_causes(tables.result))
    sections = [_case(tables, sheets, index, rivals) for index in range(sheets.count)]
    introduction = (
        f"{sheets.caption} All share the same axes. {MARK_MEANING}{only_first(sheets.count, total, noun)}"
    )
    return Section(f"Each {noun}", [maps_table(tables), introduction, Links(sections), *sections])


def only_case_section(tables: Tables) -> Section:
    sheets = _Sheets(tables, 1)
    plot = Plot("posterior", sheets.caption, sheets.frame, partial(sheets.marks, 0))
    return Section("The posterior and the fit", [plot, checks_table(tables)])


def _case(tables: Tables, sheets: "_Sheets", index: int, rivals: list[tuple[str, dict[str, str]]]) -> Section:
    name, noun = tables.posteriors.cases[index], tables.model.noun
    posterior, faults = tables.result[name], []
    if is_misfit(posterior):
        faults.append(f"The model does not fit this {noun}, so these parameters mean little.")
    if suspect := suspect_value(tables.model, posterior):
        faults.append(f"The value of {suspect} may be mistyped.")
    if not posterior.record.converged:
        faults.append(f"The computation did not finish: {STOP_REASONS[posterior.record.stop]}.")
    faults += [text[0].upper() + text[1:] for text in other_warnings(posterior)]
    faults += [f"The fit has {signs[name]}, but {causes}" for causes, signs in rivals if name in signs]
    blocks: list[Block] = [Note("Caution.", " ".join(faults), "caution")] if faults else []
    blocks += [
        Plot(f"{noun} {name}", "", sheets.frame, partial(sheets.marks, index)),
        Table("", "", _estimates(tables, index)),
    ]
    return Section(f"{name} ({group})" if (group := posterior.case.group) else name, blocks, together=True)


def _estimates(tables: Tables, index: int) -> pd.DataFrame:
    ends = predictive_band(tables.posteriors.samples[index], 0.9)[::2].T
    maps = zip(tables.posteriors.maps[index], tables.uninformed[index], strict=True)
    rows = [
        ["MAP", *(number(value) + (MARK if marked else "") for value, marked in maps)],
        ["90%", *(("–" if pair[0] >= 0 else " to ").join(apart(pair)) for pair in ends)],
    ]
    table = pd.DataFrame(rows, columns=["", *(x.heading for x in tables.model.parameters)], dtype=object)
    return table.iloc[:, : 1 + MOST_PARAMETERS]


def _scale(draws: np.ndarray, quantiles: np.ndarray, logarithmic: bool, zoomed: bool) -> Scale:
    """The prior's range, unless the draws fill little of it."""
    own, prior = (to_coordinates(x, np.array(logarithmic)) for x in (draws, quantiles))
    low, high = prior_ends(prior)
    if zoomed or not np.ptp(own) >= ZOOM * (high - low) > 0:
        return Scale.around(draws, logarithmic)
    ends = np.array([min(low, own.min()), max(high, own.max())])
    low, high = np.exp(ends) if logarithmic else ends
    return Scale(low, high, logarithmic)


class _Fit(NamedTuple):
    """Of one case, in one panel."""

    places: np.ndarray
    observed: np.ndarray
    band_places: np.ndarray
    band: np.ndarray  # (low median high, places)


def _thinned(places: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    step = max(1, -(-len(places) // MOST_PLACES))
    return places[::step], values[..., ::step]


@dataclass(frozen=True, eq=False)
class _Sheets:
    tables: Tables
    count: int  # of the first cases

    @property
    def caption(self) -> str:
        tables = self.tables
        text = f"On the left is the posterior, over the prior's range or a part of it. {pairs.CAPTION}"
        text += only_first(MOST_PARAMETERS, len(tables.model.names), "parameter")
        if tables.outputs:
            noise = "with" if tables.model.has_noise else "with no added"
            text += (
                " On the right are the measurements, against the median and 95% band of simulations "
                f"from that posterior, {noise} measurement noise."
            )
        if IN_BANDS in self._panels:
            text += " Below is the same in half-widths of the band. Dots far outside speak against the model."
        return text + only_first(MOST_OUTPUTS, len(tables.outputs), "output")

    @cached_property
    def _pairs(self) -> pairs.Pairs:
        model, posteriors = self.tables.model, self.tables.posteriors
        draws = np.vstack(posteriors.samples[: self.count]).T[:MOST_PARAMETERS]
        zoomed = discrete_parameters(model) | (not self.tables.result.is_named)
        scales = list(map(_scale, draws, model.prior_quantiles.T, posteriors.logarithmic, zoomed))
        return pairs.Pairs(
            model.names[:MOST_PARAMETERS], scales, min(HEIGHT - pairs.MARGIN, 1.7 * len(scales))
        )

    def _fit(self, index: int) -> dict[str, _Fit]:
        tables, fits = self.tables, {}
        series, posterior = tables.data.series[index], tables.result[tables.posteriors.cases[index]]
        band = finite_band(replicates(tables.model, posterior, series)).clip(tables.log_floor or -np.inf)
        for output in tables.outputs[:MOST_OUTPUTS]:
            fits[output] = _Fit(
                *_thinned(*tables.observed(index, output)), *_thinned(*tables.curve(index, output, band))
            )
        if len(fits) == 1 and not series.start:
            low, median, high = series.transformed(band)
            half = np.where(high > low, (high - low) / 2, np.nan)
            scaled = (series.transformed(np.array([series.values, *band])) - median) / half
            places, values = _thinned(*tables.curve(index, tables.outputs[0], scaled))
            fits[IN_BANDS] = _Fit(places, values[0], places, values[1:])
        return fits

    @cached_property
    def _fits(self) -> list[dict[str, _Fit]]:
        return [self._fit(index) if self.tables.outputs else {} for index in range(self.count)]

    @cached_property
    def _panels(self) -> dict[str, Panel]:
        """For each fit, from the bottom right upwards."""
        panels, titles = {}, list(self._fits[0])
        for row, title in enumerate(reversed(titles)):
            fits, pitch = [own[title] for own in self._fits], (HEIGHT - 0.4) / len(titles)
            logarithmic = bool(self.tables.log_floor) and title != IN_BANDS
            places = np.hstack(
                [self.tables.data.places, *(x for own in self._fits for x in own[titles[0]][::2])]
            )
            values = np.hstack(
                [np.append(fit.observed, fit.band[1] if logarithmic else fit.band) for fit in fits]
            )
            values = values if np.isfinite(values).any() else np.ones(1)
            y = Scale.around(np.outer(values, [0.8, 1.25]) if logarithmic else values, logarithmic)
            panels[title] = Panel(5.15, 0.4 + row * pitch, 2, pitch - 0.1, Scale.around(places), y)
        return panels

    def frame(self) -> Figure:
        figure = sheet(style.WIDTH, HEIGHT)
        (axes,) = figure.axes
        self._pairs.draw_frame(axes)
        add_paths(axes, [panel.outline() for panel in self._panels.values()], edgecolor=style.FAINT)
        for output, panel in self._panels.items():
            label_y(axes, panel, heading(self.tables.model, output))
        if self._panels:
            label_x(axes, next(iter(self._panels.values())), self.tables.place)
        key = [
            Line2D([], [], color=style.ORANGE, marker="o", label="MAP"),
            Patch(color=style.BLUE, alpha=0.7, linewidth=0, label="informed by the data"),
            Patch(color=style.GREY, alpha=0.45, linewidth=0, label="not informed: MAP is noise"),
            Line2D([], [], color=style.INK, marker="o", markersize=3, linestyle="none", label="measured"),
            Line2D([], [], color=style.BLUE, label="fitted, with 95% band"),
        ]
        if self.tables.result.truth is not None:
            key.append(Line2D([], [], label="truth", **TRUTH))
        axes.legend(handles=key, loc="upper left", bbox_to_anchor=(0.36, 0.95), fontsize=7)
        return figure

    def marks(self, index: int, axes: Axes) -> None:
        tables, shown = self.tables, slice(MOST_PARAMETERS)
        name = tables.posteriors.cases[index]
        if tables.result.is_named:
            axes.text(2.67, HEIGHT - 0.06, style.label(name), weight="bold", va="top")
        grey = np.flatnonzero(tables.uninformed[index]).tolist()
        self._pairs.draw_posterior(axes, tables.posteriors.samples[index][:, shown], grey)
        self._pairs.draw_point(axes, tables.posteriors.maps[index, shown])
        if (truth := tables.result[name].truth) is not None:
            self._pairs.draw_point(axes, truth[: len(self._pairs.names)], **TRUTH)
        self._draw_fit(axes, index)

    def _draw_fit(self, axes: Axes, index: int) -> None:
        areas, lines, points = [], [], []
        for title, panel in self._panels.items():
            places, observed, x, band = self._fits[index][title]
            points.append(panel.place(places, observed)[np.isfinite(observed)])
            if (known := np.isfinite(band).all(axis=0)).any():
                x, band = x[known], band[:, known]
                if self.tables.model.axis is None or len(x) == 1:  # values that form no curve get a step each
                    reach = 0.5 if self.tables.model.axis is None else 0.03 * (panel.x.high - panel.x.low)
                    x, band = np.add.outer(x, [-reach, reach]).ravel(), np.repeat(band, 2, axis=1)
                low, median, high = (panel.place(x, edge) for edge in band)
                areas.append(np.vstack([low, high[::-1]]))
                lines.append(median)
        add_paths(axes, areas, facecolor=style.BLUE, alpha=0.25)
        add_paths(axes, lines, edgecolor=style.BLUE, linewidth=1)
        add_points(
            axes,
            points,
            color=style.INK,
            marker="o",
            markersize=3 if len(self.tables.data.places) < 60 else 1,
        )
