"""Held-out scores of a test for a new case, beside those of the raw measurements."""

import numpy as np
import pandas as pd

from hpc_abc.analysis.diagnosis import COHORT_MODEL, scorer_notes
from hpc_abc.analysis.held_out import SMALLEST_GROUP
from hpc_abc.analysis.words import hundredths, interval
from hpc_abc.report import charts, style
from hpc_abc.report.blocks import Block, Chart, Note, Section, Table
from hpc_abc.report.charts import Axis, Graph, Key, Mark, Scale
from hpc_abc.report.sections.tables import Tables

SCORES = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}
_LOOKS = {  # of each classifier
    COHORT_MODEL: (style.INK, "D"),
    "nearest median": (style.COLOURS[3], "^"),
    "logistic on posteriors": (style.BLUE, "o"),
    "logistic on raw measurements": (style.GREY, "s"),
}
_MEANINGS = {
    COHORT_MODEL: "The cohort model is the model's own test, and gives the verdicts.",
    "nearest median": "“Nearest median” is the published rule: the group that is nearest in one parameter.",
    "logistic on posteriors": "“Logistic on posteriors” is a weighted sum of the estimates.",
    "logistic on raw measurements": "“Logistic on raw measurements” is the same with no model: the control.",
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
    rules = " ".join(_MEANINGS[name] for name in _LOOKS if name in set(table["classifier"]))
    blocks: list[Block] = [introduction, rules, *scorer_notes(tables.posteriors, tables.modelled.scorer)]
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
        _chart(table),
        Table("diagnosis", "All the scores, with 95% intervals.", table, shown),
        Table("", published, in_sample),
    ]
    return Section(f"A test for a new {noun}", blocks)


def _intervals(table: pd.DataFrame, score: str) -> np.ndarray:
    return table[[score, f"{score}_low", f"{score}_high"]].to_numpy()


def _chart(table: pd.DataFrame) -> Chart:
    looks = {name: look for name, look in _LOOKS.items() if name in set(table["classifier"])}
    x, graphs = Axis(Scale(0, 1), "AUC"), []
    for group, rows in table.groupby("group", sort=False):
        marks: list[Mark] = [charts.rule(0.5, len(looks))]
        for name, ends in zip(rows["classifier"], _intervals(rows, "auc"), strict=True):
            marks += charts.estimate(x.scale, list(looks).index(name), ends, *looks[name])
        title = f"{group} against {rows['reference'].iloc[0]}"
        graphs.append(Graph(title, x, None, marks, lanes=len(looks)))
    keys = [Key(name, colour, shape=shape) for name, (colour, shape) in looks.items()]
    caption = "Each rule's AUC, with its 95% interval. The dotted line is chance, and 1 is perfect."
    return Chart("diagnosis", caption, graphs, keys)
