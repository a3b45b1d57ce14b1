"""Held-out scores of the pathology test, beside those of the raw measurements."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpc_abc.analysis.held_out import SMALLEST_GROUP
from hpc_abc.analysis.words import hundredths, interval
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Note, Plot, Section, Table
from hpc_abc.report.study.results import Results

SCORES = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}
_LOOKS = {  # of each classifier
    "nearest median": (style.COLOURS[3], "^"),
    "logistic on posteriors": (style.BLUE, "o"),
    "logistic on raw measurements": (style.GREY, "s"),
}


def diagnosis_section(results: Results, table: pd.DataFrame) -> Section:
    introduction = (
        f"Each patient group is compared with {table['reference'].iloc[0]}. Every rule was trained on some "
        "donors and scored on the others, many times over. Sensitivity is the share of patients that it "
        "finds, and specificity the share of the reference group that it clears. The AUC is the chance that "
        "it ranks a patient above a reference donor. The raw measurements, with no model, are the control. A "
        f"group needs {SMALLEST_GROUP} donors to be scored."
    )
    blocks: list[Block] = [introduction]
    if results.posteriors.saw_labels:
        text = "DSSL had already seen every donor's label when the parameters were estimated."
        blocks.append(Note("Only the raw measurements' scores are truly held out.", text, "caution"))
    shown = table[["group", "classifier"]].assign(
        **{
            title: [interval(x, low, high, hundredths) for x, low, high in _intervals(table, name)]
            for name, title in SCORES.items()
        }
    )
    columns = ["group", "parameter", "sensitivity_in_sample", "specificity_in_sample"]
    in_sample = table[columns].dropna().rename(columns=lambda name: name.removesuffix("_in_sample"))
    published = (
        "The published way to score the nearest-median rule, on the donors that it was fitted to. These "
        "figures are too hopeful for a new person."
    )
    blocks += [
        Plot(
            "diagnosis",
            "Held-out scores with 95% intervals. The dotted line is chance.",
            partial(_scores, table),
        ),
        Table("diagnosis", "The same as numbers.", table, shown),
        Table("", published, in_sample),
    ]
    return Section("A test for a new person", blocks)


def _intervals(table: pd.DataFrame, score: str) -> np.ndarray:
    return table[[score, f"{score}_low", f"{score}_high"]].to_numpy()


def _scores(table: pd.DataFrame) -> Figure:
    places, groups = pd.factorize(table["group"])
    figure, (panels,) = style.subplots(1, 3, min(9, 1 + 0.55 * len(groups)), sharey=True)
    for axes, (score, title) in zip(panels, SCORES.items(), strict=True):
        for step, (name, (colour, marker)) in enumerate(_LOOKS.items()):
            own = (table["classifier"] == name).to_numpy()
            values = _intervals(table[own], score).T
            style.intervals(
                axes, places[own] + 0.24 * (step - 1), *values, color=colour, marker=marker, label=name
            )
        axes.set(title=title, xlim=(-0.03, 1.03), ylim=(len(groups) - 0.5, -0.5))
    panels[0].axvline(0.5, color=style.GREY, linestyle=":", linewidth=0.8)
    panels[0].set_yticks(range(len(groups)), map(style.label, groups))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
