"""Held-out scores of a test for a new case, beside those of the raw measurements."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpc_abc.analysis.diagnosis import COHORT_MODEL, scorer_notes
from hpc_abc.analysis.held_out import SMALLEST_GROUP
from hpc_abc.analysis.words import hundredths, interval
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Note, Plot, Section, Table
from hpc_abc.report.sections.tables import Tables

SCORES = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}
_LOOKS = {  # of each classifier
    COHORT_MODEL: (style.INK, "D"),
    "nearest median": (style.COLOURS[3], "^"),
    "logistic on posteriors": (style.BLUE, "o"),
    "logistic on raw measurements": (style.GREY, "s"),
}


def diagnosis_section(tables: Tables, table: pd.DataFrame) -> Section:
    noun = tables.model.noun
    introduction = (
        f"Each other group is compared with {table['reference'].iloc[0]}. Every rule was trained on some "
        f"{noun}s and scored on the others, many times over. Sensitivity is the share of the other group "
        "that it finds, and specificity the share of the reference group that it clears. The AUC is the "
        f"chance that it ranks one of each in the right order. A group needs {SMALLEST_GROUP} {noun}s. "
    )
    if reason := tables.data.incomparable:
        introduction += f"The raw measurements were not compared, as {reason}."
    else:
        introduction += "The raw measurements, with no model, are the control."
    blocks: list[Block] = [introduction, *scorer_notes(tables.posteriors, tables.modelled.scorer)]
    if tables.posteriors.saw_labels:
        text = "DSSL had already seen every label when the parameters were estimated."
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
        f"The published way to score the nearest-median rule, on the {noun}s that it was fitted to. These "
        "figures are too hopeful for a new one."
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
    return Section(f"A test for a new {noun}", blocks)


def _intervals(table: pd.DataFrame, score: str) -> np.ndarray:
    return table[[score, f"{score}_low", f"{score}_high"]].to_numpy()


def _scores(table: pd.DataFrame) -> Figure:
    places, groups = pd.factorize(table["group"])
    looks = {name: look for name, look in _LOOKS.items() if name in set(table["classifier"])}
    offsets = 0.2 * (np.arange(len(looks)) - (len(looks) - 1) / 2)
    figure, (panels,) = style.subplots(1, 3, min(9, 1 + 0.55 * len(groups)), sharey=True)
    for axes, (score, title) in zip(panels, SCORES.items(), strict=True):
        for step, (name, (colour, marker)) in enumerate(looks.items()):
            own = (table["classifier"] == name).to_numpy()
            values = _intervals(table[own], score).T
            style.intervals(
                axes, places[own] + offsets[step], *values, color=colour, marker=marker, label=name
            )
        axes.set(title=title, xlim=(-0.03, 1.03), ylim=(len(groups) - 0.5, -0.5))
    panels[0].axvline(0.5, color=style.GREY, linestyle=":", linewidth=0.8)
    panels[0].set_yticks(range(len(groups)), map(style.label, groups))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
