"""The pictures of a cohort: its curves, the effects, and where each group's cases lie."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hpc_abc.analysis.comparisons import EFFECT, is_notable
from hpc_abc.analysis.trade_offs import is_traded
from hpc_abc.analysis.words import number
from hpc_abc.problem.model import Quantity
from hpc_abc.report import charts, style
from hpc_abc.report.blocks import Chart
from hpc_abc.report.charts import Axis, Dots, Graph, Key, Line, Mark, Scale
from hpc_abc.report.sections.curves import MOST_OUTPUTS, MOST_PANELS, Curve
from hpc_abc.report.sections.phrases import called, only_first, titled
from hpc_abc.report.sections.tables import MARK, MARK_MEANING, Group, Pair, Tables
from hpc_abc.wording import listed

MOST_LINES, MOST_POINTS = 60, 20_000  # thin lines of a group; and points on all of one group's
MOST_MARKED = 20  # places on a curve that still get a dot each
FEW_STRIPS = 3  # of more, the first is too far from the last to share its labels
ALIKE = "no clear difference"
LEAST_REACH = 2.0  # the axis of ratios runs from at most its inverse to at least this
_OTHER_SHAPES = ("D", "P", "X")  # in grey, of the pairs without the reference


def group_keys(tables: Tables) -> list[Key]:
    return [group.key for group in tables.groups] if len(tables.groups) > 1 else []


def by_group(tables: Tables, values: np.ndarray, faint: np.ndarray | None = None) -> list[Mark]:
    """For a strip with a lane for each group: a dot for each case, over the middle half and the median."""
    marks: list[Mark] = []
    faint = np.zeros(len(values), bool) if faint is None else faint
    for lane, group in enumerate(tables.groups):
        own = group.members & np.isfinite(values)
        if not own.any():
            continue
        low, median, high = np.quantile(values[own], [0.25, 0.5, 0.75])
        y, size = lane + style.jitter(len(values)), charts.dot_size(2 * own.sum())
        marks += [
            charts.Band([low, high], lane - 0.42, lane + 0.42, group.colour),
            Dots(values[own & ~faint], y[own & ~faint], group.colour, size, 0.85),
            Dots(values[own & faint], y[own & faint], group.colour, size, 0.3),
            Line(median, [lane - 0.42, lane + 0.42], style.INK),
        ]
    return marks


def _group_strip(
    tables: Tables, title: dict, values: np.ndarray, faint: np.ndarray | None, logs: bool
) -> Graph:
    marks, x = by_group(tables, values, faint), Axis(Scale.around(values, logs))
    return Graph(**title, x=x, y=None, marks=marks, lanes=len(tables.groups))


def lane_keys(tables: Tables) -> list[Key]:
    """The lanes are in this order, so they need no shapes."""
    return [key._replace(shape="o") for key in group_keys(tables)]


def maps_chart(tables: Tables) -> Chart:
    graphs = []
    for i, quantity in enumerate(tables.estimated[: min(len(tables.model.names), MOST_PANELS)]):
        title = titled(
            quantity._replace(name=quantity.name + (MARK if quantity.name in tables.vague else ""))
        )
        values, faint = tables.posteriors.maps[:, i], tables.uninformed[:, i] | ~tables.is_sound
        graphs.append(_group_strip(tables, title, values, faint, quantity.logarithmic))
    caption = (
        f"Each dot is a {tables.model.noun}'s likeliest value (MAP), and is faint if it means little. "
        f"A box holds the middle half of a group, around its median. {MARK_MEANING}"
    )
    caption += f" The dots are not adjusted for {listed(tables.allowed_for)}." if tables.allowed_for else ""
    caption += only_first(MOST_PANELS, len(tables.model.names), "parameter")
    return Chart("box plots", caption, graphs, lane_keys(tables))


def curves_chart(tables: Tables) -> Chart:
    noun = tables.model.noun
    if tables.lone_outputs:
        columns = tables.floored(tables.data.grid[:, 0]).T
        graphs = [
            _group_strip(tables, titled(tables.output(name)), values, None, bool(tables.log_floor))
            for name, values in zip(tables.lone_outputs, columns, strict=True)
            if np.isfinite(values).any()
        ]
        caption = f"What was measured. Each dot is a {noun}, and a box holds the middle half of a group."
        return Chart("curves", caption, graphs, lane_keys(tables))
    graphs = []
    for output, (x, y) in tables.axes.items():
        layers = [_group_curves(tables, number, group, output) for number, group in enumerate(tables.groups)]
        marks = [mark for layer in zip(*layers, strict=True) for mark in layer]
        graphs.append(Graph(**titled(tables.output(output)), x=x, y=y, marks=marks))
    caption = f"What was measured. Thin lines are {noun}s, and thick ones each group's median."
    if tables.at_other_settings.any():
        caption += f" Those of another {listed(tables.allowed_for)} are dotted, and left out of the medians."
    caption += only_first(MOST_OUTPUTS, len(tables.outputs), "output")
    if max(group.members.sum() for group in tables.groups) > _most_lines(tables):
        caption += f" Only the first {_most_lines(tables)} of each group have a thin line."
    return Chart("curves", caption, graphs, group_keys(tables))


def _most_lines(tables: Tables) -> int:
    return int(np.clip(MOST_POINTS // tables.data.series[0].values.size, 1, MOST_LINES))


def _medians(tables: Tables, members: np.ndarray, output: str) -> Curve:
    """Where half of the members were measured."""
    places, values = tables.nominal_curve(output, tables.data.interpolated[members])
    common = np.isfinite(values).sum(axis=0) >= max(len(values) / 2, 1)
    return places[common], tables.floored(np.nanmedian(values[:, common], axis=0))


def _group_curves(tables: Tables, number: int, group: Group, output: str) -> list[Mark]:
    """From the back to the front."""
    members, across = np.flatnonzero(group.members)[: _most_lines(tables)], tables.axes[output][0]
    curves = [tables.observed(case, output) for case in members]
    x, y = charts.joined(curves)
    is_apart = np.repeat(tables.at_other_settings[members], [len(own) + 1 for own, _ in curves])
    places, medians = _medians(tables, group.members & ~tables.at_other_settings, output)
    if across.write_fn is None:  # all were measured at one place, so the groups stand side by side
        step = 0.8 * (across.scale.high - across.scale.low) / len(tables.groups)
        shift = step * (number - (len(tables.groups) - 1) / 2)
        x, places = x + shift + step * style.jitter(len(x)), places + shift
    opacity = min(0.6, 2 / np.sqrt(len(curves) * len(tables.groups)))
    marked = slice(None) if len(tables.data.places) <= MOST_MARKED else slice(0)  # all places, or none
    return [
        Line(x[is_apart], y[is_apart], group.colour, 1, min(2 * opacity, 1), dotted=True),
        Line(x[~is_apart], y[~is_apart], group.colour, 1, opacity),
        Dots(x[marked], y[marked], group.colour, 3, 1.5 * opacity),
        Line(places, medians, group.colour, 3),
        Dots(places[marked], medians[marked], group.colour, 9, shape=group.marker),
    ]


def _ratio_label(value: float) -> str:
    return "same" if np.isclose(value, 1) else f"×{number(value)}"


def _remark(rows: pd.DataFrame) -> str:
    if (rows["discriminates"] & ~rows["borderline"]).any():
        return "differs"
    return "may differ" if (is_notable(rows) | is_traded(rows)).any() else ALIKE


def _effect_strip(
    quantity: Quantity, rows: pd.DataFrame, looks: list[tuple[str, str]], x: Axis, remark: str
) -> Graph:
    marks: list[Mark] = [charts.rule(float(quantity.logarithmic), len(rows))]
    notable = is_notable(rows)
    for lane, (ends, is_found) in enumerate(zip(rows[EFFECT].to_numpy(float), notable, strict=True)):
        if not np.isnan(ends[0]):
            marks += charts.estimate(x.scale, lane, ends, *looks[lane], hollow=not is_found)
    title = titled(quantity._replace(unit=""))
    return Graph(**title, x=x, y=None, marks=marks, lanes=len(rows), remark=remark, flagged=remark != ALIKE)


def _ratio_scale(rows: pd.DataFrame) -> Scale:
    """Wide intervals run off it, or they would leave the telling ones no room."""
    ends = np.append(rows["effect"], rows[EFFECT][is_notable(rows)].to_numpy(float))
    reach = max(LEAST_REACH, np.exp(np.nanmax(np.abs(np.log(np.append(ends, 1)))))) ** 1.15
    return Scale(1 / reach, reach, True)


def _shown_pairs(tables: Tables) -> list[Pair]:
    """Of many groups: those with the reference, which come first, and the few others that differ most."""
    if len(tables.pairs) <= 3:
        return tables.pairs
    reference = tables.pairs[0].baseline
    others = [pair for pair in tables.pairs if pair.baseline != reference and is_notable(pair.tests).any()]
    others.sort(key=lambda pair: pair.tests["p_posterior_adjusted"].min())
    return [pair for pair in tables.pairs if pair.baseline == reference] + others[: len(_OTHER_SHAPES)]


def _by_quantity(tables: Tables, pairs: list[Pair]) -> dict[Quantity, pd.DataFrame]:
    """The tests, with a row for each pair."""
    tests = pd.concat([pair.tests for pair in pairs])
    return {one: tests.iloc[i :: len(tables.quantities)] for i, one in enumerate(tables.quantities)}


def _axes(rows: dict[Quantity, pd.DataFrame]) -> dict[Quantity, Axis]:
    """The ratios come first, on one scale. Each difference has its own."""
    axes = {}
    if ratios := [one for one in rows if one.logarithmic]:
        scale = _ratio_scale(pd.concat([rows[one] for one in ratios]))
        axes = dict.fromkeys(ratios, Axis(scale, "", None))
        if len(ratios) > FEW_STRIPS:
            axes[ratios[0]] = Axis(scale, "", _ratio_label)
        axes[ratios[-1]] = Axis(scale, "← lower · higher →", _ratio_label)
    for one in (one for one in rows if not one.logarithmic):
        ends = rows[one][EFFECT].to_numpy(float)
        axes[one] = Axis(Scale.around(np.append(ends, -ends)), Quantity("difference", one.unit).heading)
    return axes


def effects_chart(tables: Tables) -> Iterator[Chart]:
    if not (pairs := _shown_pairs(tables)):
        return
    groups = dict(zip(tables.posteriors.compared_groups(), tables.groups, strict=False))
    measured = [groups[pair.group] for pair in pairs if pair.baseline == pairs[0].baseline]
    looks = [(one.colour, one.marker) for one in measured] + [(style.GREY, shape) for shape in _OTHER_SHAPES]
    rows = _by_quantity(tables, pairs)
    remarks = {one: _remark(own) for one, own in _by_quantity(tables, tables.pairs).items()}
    known = [one for one, own in rows.items() if own["effect"].notna().any()]
    if not known:
        return
    known.sort(key=lambda one: (remarks[one] == ALIKE, _width(rows[one], one)))
    axes = _axes({one: rows[one] for one in known[:MOST_PANELS]})
    graphs = [_effect_strip(one, rows[one], looks, x, remarks[one]) for one, x in axes.items()]
    keys = [
        Key(f"{groups[pair.group].label} against {groups[pair.baseline].label}", colour, shape=shape)
        for pair, (colour, shape) in zip(pairs, looks, strict=False)
    ]
    caption = (
        "How the groups differ in what the model estimates. Each line is a 95% interval: the range that "
        "agrees with the data. The dotted line is no difference. Among many intervals one may miss it by "
        "chance, so only a filled mark counts."
    )
    if len(pairs) < len(tables.pairs):
        caption += f" Only {len(pairs)} of the {len(tables.pairs)} pairs of groups are drawn."
    if unknown := [called(one) for one in rows if one not in known]:
        caption += f" The data say too little to compare {listed(unknown)}."
    yield Chart("effect sizes", caption + only_first(MOST_PANELS, len(known), "parameter"), graphs, keys)


def _width(rows: pd.DataFrame, quantity: Quantity) -> float:
    """Of the intervals of a ratio, in logs. Differences have no common scale."""
    return float(np.log(rows["effect_high"] / rows["effect_low"]).mean()) if quantity.logarithmic else np.inf
