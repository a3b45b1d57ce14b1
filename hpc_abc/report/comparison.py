"""The page of `hpc-abc score`: each store's predictions of the same donors."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from hpc_abc.models.platelet.settings import LOG_FLOOR
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Page, Plot, Section, Table
from hpc_abc.report.study.results import with_unit
from hpc_abc.wording import listed

MAX_DRAWN = 12  # donors


def page(scores: pd.DataFrame, bands: pd.DataFrame) -> Page:
    """From the two tables of `predictions`."""
    stores, donors = list(bands["store"].unique()), list(bands["donor"].unique())
    caption = "The median and 95% band of simulations from the posterior. Below: the same over the data."
    plots: list[Block] = [
        Plot(f"bands {name}", f"{name}. {caption}", partial(_bands, bands[bands["donor"] == name], stores))
        for name in donors[:MAX_DRAWN]
    ]
    if len(donors) > MAX_DRAWN:
        plots.append(f"These are the first {MAX_DRAWN} donors. Choose others with --donors.")
    meaning = "The distance of the predictions from the data, in each output's unit. Lower is better."
    sections = [
        Section("Energy scores", [Table("energy scores", meaning, scores)]),
        Section("Predictive bands", [*plots, Table("bands", "The same as numbers.", bands)]),
    ]
    synthetic = "synthetic" in bands and bool((bands["synthetic"] == "yes").all())
    return Page("Posterior predictions", f"From {listed(stores)}.", sections, synthetic)


def _bands(table: pd.DataFrame, stores: list[str]) -> Figure:
    outputs = table.groupby("output", sort=False)
    figure, panels = style.subplots(2, len(outputs), 4.4, sharex=True)
    for (values, ratios), (output, own) in zip(panels.T, outputs, strict=True):
        for store, rows in own.groupby("store", sort=False):
            number = stores.index(str(store))
            low, median, high, observed = (
                rows[["low", "median", "high", "observed"]].clip(LOG_FLOOR).to_numpy().T
            )
            look = {"color": style.colour(number), "marker": style.marker(number), "markersize": 3}
            values.fill_between(rows["time"], low, high, color=look["color"], alpha=0.15, linewidth=0)
            values.plot(rows["time"], median, label=style.label(str(store)), **look)
            # Side by side, as bands that overlap cannot be told apart.
            times = rows["time"] + 0.12 * table["time"].max() * ((number + 0.5) / len(stores) - 0.5)
            ratios.vlines(times, low / observed, high / observed, color=look["color"])
            ratios.plot(times, median / observed, linestyle="none", **look)
        values.plot(own["time"], own["observed"].clip(LOG_FLOOR), "x", color=style.INK, label="data")
        values.set(title=with_unit(str(output)), yscale="log")
        ratios.axhline(1, color=style.INK, linewidth=0.6)
        ratios.set(xlabel="time (s)", yscale="log")
    panels[1, 0].set_ylabel("predicted / data")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure
