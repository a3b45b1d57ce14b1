"""The pictures of one case: its fit, its estimates, and its posterior (Dutta et al. 2022, Fig 1)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpc_abc.analysis.coordinates import to_coordinates
from hpc_abc.analysis.information import discrete_parameters, prior_ends
from hpc_abc.analysis.predictions import finite_band, replicates
from hpc_abc.analysis.usual import Measured, Standing
from hpc_abc.problem.batch import generator
from hpc_abc.problem.noise import Noise
from hpc_abc.report import charts, pairs, style
from hpc_abc.report.blocks import Chart, PairsPlot
from hpc_abc.report.charts import Axis, Band, Dots, Graph, Key, Line, Mark, Scale
from hpc_abc.report.sections.curves import MOST_OUTPUTS
from hpc_abc.report.sections.phrases import only_first, roughly, titled, with_unit
from hpc_abc.report.sections.tables import Tables

MOST_PARAMETERS = 8  # in a pairs plot
MOST_STRIPS = 9  # that fit on a printed sheet
MOST_PLACES = 300  # at which values are drawn; of more, evenly spaced ones
ZOOM = 0.25  # draws that fill less than this of the prior's range get an axis of their own
USUAL, TRUTH = style.COLOURS[2], style.COLOURS[3]
SHADE = 0.22  # the opacity of a band


def _prior_scale(draws: np.ndarray, quantiles: np.ndarray, logarithmic: bool, zoomed: bool) -> Scale:
    """The prior's range, unless the draws fill little of it."""
    own, prior = (to_coordinates(x, np.array(logarithmic)) for x in (draws, quantiles))
    low, high = prior_ends(prior)
    if zoomed or not np.ptp(own) >= ZOOM * (high - low) > 0:
        return Scale.around(draws, logarithmic)
    ends = np.array([min(low, own.min()), max(high, own.max())])
    low, high = np.exp(ends) if logarithmic else ends
    return Scale(low, high, logarithmic)


def _widened(scale: Scale, values: np.ndarray) -> Scale:
    """So that no value of the case itself stops at an end."""
    if np.any((values < scale.low) | (values > scale.high)):
        return Scale.around(np.append(values, scale[:2]), scale.logarithmic)
    return scale


def _thinned(places: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    step = max(1, math.ceil(len(places) / MOST_PLACES))
    return places[::step], values[..., ::step]


def _stepped(places: np.ndarray, values: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Without the unknown ones. A lone value forms no curve, and so gets a step."""
    known = np.isfinite(values).all(axis=0)
    places, values = _thinned(places[known], values[:, known])
    if len(places) == 1:
        return places + np.array([-reach, reach]), np.repeat(values, 2, axis=1)
    return places, values


@dataclass(frozen=True, eq=False)
class CaseCharts:
    cases: Tables
    study: Tables  # whose values set the scales, so that all sheets share them
    others: str = ""  # those that a case is set beside

    def _name(self, kind: str, index: int) -> str:
        return f"{kind} {self.cases.posteriors.cases[index]}" if self.cases.result.is_named else kind

    def _fitted(self, index: int) -> np.ndarray:
        """(low median high, rows, outputs) of the simulated measurements, with the starting values."""
        model, series = self.cases.model, self.cases.data.series[index]
        posterior = self.cases.result[self.cases.posteriors.cases[index]]
        draws = replicates(model, posterior, series)
        if series.start:
            starts = series.succeeded(model.predictions(posterior))[:, : series.start]
            if model.has_noise:
                noise = Noise(series.scales[: series.start], series.dof, series.log_floor)
                starts = noise.measure(starts, generator("starts"))
            return self.cases.floored(np.concatenate([finite_band(starts), finite_band(draws)], axis=1))
        return self.cases.floored(finite_band(draws))

    def fit(self, index: int, measured: Measured | None) -> Iterator[Chart]:
        cases, fitted = self.cases, self._fitted(index)
        usual = measured.band if measured and np.isfinite(measured.band).any() else None
        if cases.lone_outputs:
            graphs = [self._strip(index, i, fitted, usual) for i in range(len(cases.lone_outputs))]
        else:
            graphs = [self._graph(index, output, fitted, usual) for output in cases.outputs[:MOST_OUTPUTS]]
        keys = [Key("measured", style.INK), Key("the model's fit", style.BLUE, "line")]
        if measured and usual is not None:
            keys.append(Key(f"usual in {self.others}", USUAL, "band"))
            caption = (
                f"The measurements. The usual band should hold 95% of {self.others}, going by the "
                f"{measured.peers:,} who were measured alike."
            )
        else:
            keys.append(Key("95% of its simulations", style.BLUE, "band"))
            noise = "with" if cases.model.has_noise else "with no added"
            caption = (
                f"The measurements, beside simulations from the fitted model, {noise} measurement noise."
            )
        if graphs:
            caption += only_first(MOST_OUTPUTS, len(cases.outputs), "output")
            yield Chart(self._name("fit", index), caption, graphs, keys)

    def _graph(self, index: int, output: str, fitted: np.ndarray, usual: np.ndarray | None) -> Graph:
        cases, study = self.cases, self.study
        places, observed = cases.observed(index, output)
        x, y = study.axes[output] if output in study.axes else cases.axes[output]
        x = x._replace(scale=_widened(x.scale, places))
        reach = 0.2 * (x.scale.high - x.scale.low)
        at, band = cases.curve(index, output, fitted)
        shown = (at >= x.scale.low) & (at <= x.scale.high)
        at, (low, median, high) = _stepped(at[shown], band[:, shown], reach)
        if usual is None:
            shade = Band(at, low, high, style.BLUE, SHADE)
        else:
            nominal, ends = _stepped(*study.nominal_curve(output, usual), reach)
            shade = Band(nominal, ends[0], ends[1], USUAL, SHADE)
        size = 7 if len(places) < 60 else 3
        marks: list[Mark] = [shade, Line(at, median), Dots(*_thinned(places, observed), style.INK, size)]
        needed = np.concatenate([observed, median] if y.scale.logarithmic else [observed, low, high])
        return Graph(
            **titled(cases.output(output)), x=x, y=y._replace(scale=_widened(y.scale, needed)), marks=marks
        )

    def _strip(self, index: int, column: int, fitted: np.ndarray, usual: np.ndarray | None) -> Graph:
        """Of an output with one value."""
        cases = self.cases
        observed = cases.floored(cases.data.series[index].values[0, column])
        low, median, high = fitted[:, 0, column]
        colour = style.BLUE if usual is None else USUAL
        low, high = (low, high) if usual is None else usual[:, 0, column]
        marks: list[Mark] = [charts.span([low, high], colour, SHADE), Line(median, [-0.5, 0.5])]
        x = Axis(Scale.around(np.array([observed, low, median, high]), bool(cases.log_floor)))
        title = titled(cases.output(cases.lone_outputs[column]))
        return Graph(**title, x=x, y=None, marks=[*marks, Dots(observed, 0, style.INK, 9)])

    @cached_property
    def _spans(self) -> dict[str, Scale]:
        """Of nearly all the study's draws."""
        draws = np.vstack(
            [one.samples[:: math.ceil(len(one.samples) / 100)] for one in self.study.result.values()]
        )
        ends = dict(
            zip(self.study.result.first.parameters, np.quantile(draws, [0.002, 0.998], axis=0).T, strict=True)
        )
        return {one.name: Scale.around(ends[one.name], one.logarithmic) for one in self.study.estimated}

    def estimates(self, index: int, standings: list[Standing], is_sound: bool) -> Iterator[Chart]:
        """Those that stand out come first."""
        shown = sorted(standings, key=lambda one: (not one.is_clear, not one.side))[:MOST_STRIPS]
        truth = self.cases.result[self.cases.posteriors.cases[index]].truth
        truths = {} if truth is None else dict(zip(self.cases.model.names, truth, strict=False))
        graphs = [self._estimate(one, is_sound, truths.get(one.quantity.name)) for one in shown]
        keys = [Key("estimate, with its 95% interval", style.BLUE)]
        caption = "What the model makes of the measurements."
        caption += " The true value should lie in the interval." if is_sound else " Do not rely on it."
        if any(one.has_range for one in shown):
            keys.append(Key(f"usual in {self.others}", USUAL, "band"))
            caption += f" The usual range should hold 95% of the true values in {self.others}."
        if truths:
            keys.append(Key("truth", TRUTH, shape="X"))
        if graphs:
            yield Chart("", caption + only_first(MOST_STRIPS, len(standings), "estimate"), graphs, keys)

    def _estimate(self, standing: Standing, is_sound: bool, truth: float | None) -> Graph:
        quantity, ends, usual, *_ = standing
        scale = _widened(self._spans[quantity.name], np.array([*ends, *usual, truth], float))  # None is NaN
        value, low, high = roughly(ends)
        remark, marks = with_unit(value, quantity.unit), charts.estimate(scale, 0, ends, style.BLUE)
        details = [f"({low} to {high})"]
        if standing.has_range:
            marks.insert(0, charts.span(usual, USUAL, SHADE))
            details.append(f"usual: {' to '.join(roughly(usual))}")
        if is_sound and standing.side:
            remark += f": {standing.side}" if standing.is_clear else f": probably {standing.side}"
        elif is_sound and standing.is_rough:
            remark += ": too rough to judge"
        if truth is not None:
            marks.append(Dots(truth, 0, TRUTH, 10, shape="X"))
        return Graph(
            **titled(quantity._replace(unit="")),
            x=Axis(scale),
            y=None,
            marks=marks,
            remark=remark,
            details=details,
            flagged=is_sound and standing.is_clear,
        )

    @cached_property
    def _always_zoomed(self) -> np.ndarray:
        return discrete_parameters(self.cases.model) | (not self.cases.result.is_named)

    def pairs(self, index: int) -> PairsPlot:
        cases, shown = self.cases, slice(MOST_PARAMETERS)
        truth = cases.result[cases.posteriors.cases[index]].truth
        draws, priors = cases.posteriors.samples[index][:, shown], cases.model.prior_quantiles.T
        scales = list(map(_prior_scale, draws.T, priors, cases.posteriors.logarithmic, self._always_zoomed))
        if truth is not None:
            truth = truth[: len(scales)]
            scales = list(map(_widened, scales, truth))
        caption = f"{pairs.CAPTION} Orange marks the likeliest values (the MAP)."
        caption += " Grey is not informed by the data." if cases.uninformed[index].any() else ""
        caption += " Green is the truth." if truth is not None else ""
        return PairsPlot(
            self._name(cases.model.noun if cases.result.is_named else "posterior", index),
            caption + only_first(MOST_PARAMETERS, len(cases.model.names), "parameter"),
            draws,
            cases.model.names[shown],
            scales,
            cases.posteriors.maps[index, shown],
            truth,
            np.flatnonzero(cases.uninformed[index]).tolist(),
        )
