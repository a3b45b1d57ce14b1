"""The page of `hpc-abc score`: each store's predictions of the same cases."""

import numpy as np
import pandas as pd

from hpc_abc.analysis.measurements import Series
from hpc_abc.analysis.predictions import MEANING
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Result
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Chart, Page, Section, Table
from hpc_abc.report.charts import Axis, Band, Dots, Graph, Key, Line, Mark, Scale, joined
from hpc_abc.report.sections.curves import MOST_OUTPUTS
from hpc_abc.report.sections.phrases import heading
from hpc_abc.wording import listed

MAX_DRAWN = 12  # cases


def page(first: Result, scores: pd.DataFrame, bands: pd.DataFrame) -> Page:
    """From the first store, and the two tables of `analysis.predictions`."""
    model, names = first.model, bands[first.model.dimension]
    stores, cases = list(bands["store"].unique()), list(names.unique())
    floor = Series.of(model, first.first).log_floor
    caption = "The median and 95% band of simulations from the posterior, and then the same beside the data."
    keys = [Key(store, style.colour(i), shape=style.marker(i)) for i, store in enumerate(stores)]
    keys.append(Key("data", style.INK, shape="X"))
    plots: list[Block] = [
        Chart(f"bands {name}", f"{name}. {caption}", _bands(model, floor, stores, bands[names == name]), keys)
        for name in cases[:MAX_DRAWN]
    ]
    if len(cases) > MAX_DRAWN:
        plots.append(f"These are the first {MAX_DRAWN} {model.noun}s. Choose others with --donors.")
    sections = [
        Section("Energy scores", [Table("energy scores", MEANING, scores)]),
        Section("Predictive bands", [*plots, Table("bands", "The same as numbers.", bands)]),
    ]
    synthetic = "synthetic" in bands and bool((bands["synthetic"] == "yes").all())
    return Page("Posterior predictions", f"From {listed(stores)}.", sections, synthetic)


def _bands(model: Model, floor: float | None, stores: list[str], table: pd.DataFrame) -> list[Graph]:
    """Two for each output. With a floor, in logs."""
    graphs, place = [], model.place
    beside, agreement = (np.divide, 1) if floor else (np.subtract, 0)
    width = np.ptp(table[place]) or 1
    x = Axis(
        Scale.around(np.add.outer(table[place].to_numpy(), [-0.03 * width, 0.03 * width])),
        heading(model, place),
    )
    for output, own in list(table.groupby("output", sort=False))[:MOST_OUTPUTS]:
        values: list[Mark] = []
        ratios: list[Mark] = [Line(x.scale[:2], agreement, style.INK, 1)]
        for store, rows in own.sort_values(place, kind="stable").groupby("store", sort=False):
            number = stores.index(str(store))
            colour, shape, places = style.colour(number), style.marker(number), rows[place].to_numpy()
            *band, observed = rows[["low", "median", "high", "observed"]].clip(floor).to_numpy().T
            values += [Band(places, band[0], band[2], colour, 0.15), Line(places, band[1], colour)]
            # Side by side, as bands that overlap cannot be told apart.
            places = places + 0.12 * width * ((number + 0.5) / len(stores) - 0.5)
            low, median, high = beside(band, observed)
            bars = joined(
                [(np.array([at, at]), ends) for at, ends in zip(places, np.c_[low, high], strict=True)]
            )
            ratios += [Line(*bars, colour), Dots(places, median, colour, 6, shape=shape)]
        numbers = own[["observed", "low", "high"]].clip(floor).to_numpy().T
        values.append(Dots(own[place], numbers[0], style.INK, 8, shape="X"))
        y, y_beside = (Axis(Scale.around(one, bool(floor))) for one in (numbers, beside(numbers, numbers[0])))
        graphs.append(Graph(heading(model, str(output)), x, y, values))
        graphs.append(Graph("predicted / data" if floor else "predicted − data", x, y_beside, ratios))
    return graphs
