"""A sheet for each donor: the posterior with its MAP (Dutta et al. 2022, Fig 1), and the fit."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hpc_abc.analysis.scores import predictive_band
from hpc_abc.analysis.words import number
from hpc_abc.models.platelet import OUTPUTS, PARAMETERS
from hpc_abc.models.platelet.settings import LOG_FLOOR
from hpc_abc.problem.sample import STOP_REASONS
from hpc_abc.report import pairs, style
from hpc_abc.report.blocks import Block, Links, Note, Plot, Section, Table
from hpc_abc.report.panels import Panel, Scale, add_paths, add_points, label_x, label_y, sheet
from hpc_abc.report.predictions import finite_band
from hpc_abc.report.study.groups import maps_table
from hpc_abc.report.study.results import MARK, MARK_MEANING, Results, with_unit

HEIGHT = 4.05  # inches: two donors to a printed page
MAX_TIMES = 50  # at which a band is drawn
TRUTH: style.Look = {"color": style.COLOURS[2], "marker": "X"}
_MISFIT = {
    "misfit": "The model does not fit this donor, so these parameters mean little.",
    "failed": "Every simulation from this posterior failed.",
}


def donors_section(results: Results) -> Section:
    sheets = _Sheets(results)
    sections = [_donor(results, sheets, index) for index in range(len(results.fit))]
    noise = "with" if results.study.settings.has_noise else "without"
    introduction = (
        f"On the left of each figure is the donor's posterior, on axes that span the prior. {pairs.CAPTION} "
        "On the right are the measurements, against the median and 95% band of simulations from that "
        f"posterior, {noise} measurement noise. All donors share the same axes. {MARK_MEANING}"
    )
    return Section("Each donor", [maps_table(results), introduction, Links(sections), *sections])


def _donor(results: Results, sheets: "_Sheets", index: int) -> Section:
    donor, fit = results.study.cohort.donors[index], results.fit.iloc[index]
    faults = [_MISFIT[fit["fit"]]] if fit["fit"] in _MISFIT else []
    if fit["suspect"]:
        faults.append(f"The value of {fit['suspect']} may be mistyped.")
    if not (run := results.convergence.iloc[index])["converged"]:
        faults.append(f"The computation did not finish: {STOP_REASONS[run['stop']]}.")
    faults += results.doubts[donor.name]
    blocks: list[Block] = [Note("Caution.", " ".join(faults), "caution")] if faults else []
    blocks += [
        Plot(f"donor {donor.name}", "", sheets.frame, partial(sheets.marks, index)),
        Table("", "", _estimates(results, index)),
    ]
    return Section(f"{donor.name} ({donor.group})" if donor.group else donor.name, blocks, together=True)


def _estimates(results: Results, index: int) -> pd.DataFrame:
    low, _, high = predictive_band(results.posteriors.samples[index], 0.9)
    maps = zip(results.posteriors.maps[index], results.uninformed[index], strict=True)
    rows = [
        ["MAP", *(number(value) + MARK * bool(marked) for value, marked in maps)],
        ["90%", *(f"{number(a, 2)}–{number(b, 2)}" for a, b in zip(low, high, strict=True))],
    ]
    return pd.DataFrame(rows, columns=["", *map(with_unit, PARAMETERS)], dtype=object)


@dataclass(frozen=True, eq=False)
class _Sheets:
    results: Results

    @cached_property
    def _pairs(self) -> pairs.Pairs:
        prior = self.results.study.settings.prior
        scales = [Scale(prior[name].low, prior[name].high, prior[name].logarithmic) for name in PARAMETERS]
        return pairs.Pairs(PARAMETERS, scales, HEIGHT - pairs.MARGIN)

    @cached_property
    def _shown_times(self) -> np.ndarray:
        return np.unique(np.linspace(0, len(self.results.study.times) - 1, MAX_TIMES).round().astype(int))

    @cached_property
    def _bands(self) -> np.ndarray:
        """(donors, low median high, shown times, outputs)"""
        draws = (predictive[:, self._shown_times] for predictive in self.results.study.predictive)
        return np.maximum([finite_band(own) for own in draws], LOG_FLOOR)

    @cached_property
    def _panels(self) -> dict[int, Panel]:
        """For each output's fit, down the right."""
        outputs, observed = self.results.outputs, np.maximum(self.results.observed, LOG_FLOOR)
        pitch, time = (HEIGHT - 0.4) / len(outputs), Scale.around(self.results.times)
        panels = {}
        for row, output in enumerate(reversed(outputs)):
            values = np.append(observed[..., output], self._bands[:, 1, :, output])
            y = Scale.around(np.outer(values, [0.8, 1.25]), logarithmic=True)
            panels[output] = Panel(5.15, 0.4 + row * pitch, 2, pitch - 0.1, time, y)
        return panels

    def frame(self) -> Figure:
        figure = sheet(style.WIDTH, HEIGHT)
        (axes,) = figure.axes
        self._pairs.draw_frame(axes)
        add_paths(axes, [panel.outline() for panel in self._panels.values()], edgecolor=style.FAINT)
        for output, panel in self._panels.items():
            label_y(axes, panel, with_unit(OUTPUTS[output]))
        label_x(axes, self._panels[self.results.outputs[-1]], "time (s)")
        key = [
            Line2D([], [], color=style.ORANGE, marker="o", label="MAP"),
            Patch(color=style.BLUE, alpha=0.7, linewidth=0, label="informed by the data"),
            Patch(color=style.GREY, alpha=0.45, linewidth=0, label="not informed: MAP is noise"),
            Line2D([], [], color=style.INK, marker="o", markersize=3, linestyle="none", label="measured"),
            Line2D([], [], color=style.BLUE, label="fitted, with 95% band"),
        ]
        key += [Line2D([], [], label="truth", **TRUTH)] * (self.results.study.truth is not None)
        axes.legend(handles=key, loc="upper left", bbox_to_anchor=(0.36, 0.95), fontsize=7)
        return figure

    def marks(self, index: int, axes: Axes) -> None:
        results, truth = self.results, self.results.study.truth
        axes.text(2.67, HEIGHT - 0.06, style.label(results.posteriors.donors[index]), weight="bold", va="top")
        grey = np.flatnonzero(results.uninformed[index]).tolist()
        self._pairs.draw_posterior(axes, results.posteriors.samples[index], grey)
        self._pairs.draw_point(axes, results.posteriors.maps[index])
        if truth is not None:
            self._pairs.draw_point(axes, truth[index, : len(PARAMETERS)], **TRUTH)
        self._draw_fit(axes, index)

    def _draw_fit(self, axes: Axes, index: int) -> None:
        times, areas, lines, points = self.results.study.times[self._shown_times], [], [], []
        for output, panel in self._panels.items():
            observed, band = self.results.observed[index, :, output], self._bands[index, ..., output]
            points.append(panel.place(self.results.times, observed)[np.isfinite(observed)])
            if np.isfinite(band).all():
                # A band at one time only is given some width.
                x = times if len(times) > 1 else times * [0.96, 1.04]
                low, median, high = (panel.place(x, edge) for edge in band)
                areas.append(np.vstack([low, high[::-1]]))
                lines.append(median)
        add_paths(axes, areas, facecolor=style.BLUE, alpha=0.25)
        add_paths(axes, lines, edgecolor=style.BLUE, linewidth=1)
        add_points(axes, points, color=style.INK, marker="o", markersize=3)
