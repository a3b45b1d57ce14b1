"""The page of `hpc-abc score`: each store's predictions of the same cases."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpc_abc.analysis.measurements import Series
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Result
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Page, Plot, Section, Table
from hpc_abc.report.sections.tables import MOST_OUTPUTS, heading
from hpc_abc.wording import listed

MAX_DRAWN = 12  # cases


def page(first: Result, scores: pd.DataFrame, bands: pd.DataFrame) -> Page:
    """From the first store, and the two tables of `analysis.predictions`."""
    model, names = first.model, bands[first.model.dimension]
    stores, cases = list(bands["store"].unique()), list(names.unique())
    draw = partial(_bands, model, Series.of(model, first.first).log_floor, stores)
    caption = "The median and 95% band of simulations from the posterior. Below: the same beside the data."
    plots: list[Block] = [
        Plot(f"bands {name}", f"{name}. {caption}", partial(draw, bands[names == name]))
        for name in cases[:MAX_DRAWN]
    ]
    if len(cases) > MAX_DRAWN:
        plots.append(f"These are the first {MAX_DRAWN} {model.noun}s. Choose others with --donors.")
    meaning = "The distance of the predictions from the data, in each output's unit. Lower is better."
    sections = [
        Section("Energy scores", [Table("energy scores", meaning, scores)]),
        Section("Predictive bands", [*plots, Table("bands", "The same as numbers.", bands)]),
    ]
    synthetic = "synthetic" in bands and bool((bands["synthetic"] == "yes").all())
    return Page("Posterior predictions", f"From {listed(stores)}.", sections, synthetic)


def _bands(model: Model, floor: float | None, stores: list[str], table: pd.DataFrame) -> Figure:
    """With a floor, in logs."""
    outputs = list(table.groupby("output", sort=False))[:MOST_OUTPUTS]
    place, scale = model.place, "log" if floor else "linear"
    beside = np.divide if floor else np.subtract
    figure, panels = style.subplots(2, len(outputs), 4.4, sharex=True)
    for (values, ratios), (output, own) in zip(panels.T, outputs, strict=True):
        for store, rows in own.sort_values(place, kind="stable").groupby("store", sort=False):
            number = stores.index(str(store))
            low, median, high, observed = rows[["low", "median", "high", "observed"]].clip(floor).to_numpy().T
            look = {"color": style.colour(number), "marker": style.marker(number), "markersize": 3}
            values.fill_between(rows[place], low, high, color=look["color"], alpha=0.15, linewidth=0)
            values.plot(rows[place], median, label=style.label(str(store)), **look)
            # Side by side, as bands that overlap cannot be told apart.
            times = rows[place] + 0.12 * table[place].max() * ((number + 0.5) / len(stores) - 0.5)
            ratios.vlines(times, beside(low, observed), beside(high, observed), color=look["color"])
            ratios.plot(times, beside(median, observed), linestyle="none", **look)
        values.plot(own[place], own["observed"].clip(floor), "x", color=style.INK, label="data")
        values.set(title=heading(model, str(output)), yscale=scale)
        ratios.axhline(beside(1, 1), color=style.INK, linewidth=0.6)
        ratios.set(xlabel=heading(model, place), yscale=scale)
    panels[1, 0].set_ylabel("predicted / data" if floor else "predicted − data")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure
