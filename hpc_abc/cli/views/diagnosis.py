"""`diagnose`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from hpc_abc.analysis.diagnosis import COHORT_MODEL
from hpc_abc.analysis.held_out import GUESS
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.verdicts import ERROR, RANGE
from hpc_abc.cli.output import print_answer
from hpc_abc.cli.views.cells import estimate, probability, share, span, with_intervals

SCORES = {"auc": "AUC (95%)", "sensitivity": "sensitivity", "specificity": "specificity"}
IN_SAMPLE = ["parameter", "sensitivity_in_sample", "specificity_in_sample"]


def _auc(row: Any) -> str:
    return f"AUC {row.auc:.2f} ({row.auc_low:.2f} to {row.auc_high:.2f})"


def _scores_in_words(scores: pd.DataFrame) -> Iterator[str]:
    """Of the rule that gives verdicts, and not of whichever scored best."""
    for group, own in scores.groupby("group", sort=False):
        rules = {row.classifier: row for row in own.itertuples()}
        raw = rules.pop("logistic on raw measurements", None)
        rule = rules.get(COHORT_MODEL) or next(row for name, row in rules.items() if "logistic" in str(name))
        judgement = "better than a guess" if rule.auc_low > GUESS else "not shown to be better than a guess"
        text = f"{group} vs {rule.reference}: the test is {judgement}, with {_auc(rule)}."
        yield f"{text} The raw measurements have {_auc(raw)}." if raw else text


def print_scores(scores: pd.DataFrame, posteriors: Posteriors) -> None:
    table = scores[["group", "classifier"]].assign(
        **{heading: with_intervals(scores, name, share) for name, heading in SCORES.items()}
    )
    tables = [table]
    if posteriors.are_maps or posteriors.saw_labels:  # the published method, with its own scores
        tables.append(scores[["group", *IN_SAMPLE]].dropna())
    print_answer(_scores_in_words(scores), *tables)


def print_verdicts(verdicts: pd.DataFrame) -> None:
    """Each verdict or the reason for none; then each informed quantity beside the reference group's range."""
    names, probabilities = verdicts.iloc[:, :1], verdicts.filter(regex="^probability_")
    given = verdicts["verdict"] != ""
    errors = verdicts[list(ERROR)].to_numpy(float)
    columns = {
        "verdict": verdicts["verdict"].where(given, "withheld"),
        "probability": probabilities.max(axis=1).where(given).map(probability),
        "error rate (95%)": [share(*row) for row in errors],
        "why": verdicts["drivers"].where(given, verdicts["withheld"]),
    }
    reference = probabilities.columns[0].removeprefix("probability_")
    print_answer(
        [], names.assign(**columns), _quantities(verdicts, reference), synthetic="synthetic" in verdicts
    )


def _remark(low: float, high: float, least: float, most: float) -> str:
    if high < least:
        return "below the range"
    return "above the range" if low > most else ""


def _quantities(verdicts: pd.DataFrame, reference: str) -> pd.DataFrame:
    rows = []
    names = [name.removeprefix("range_low_") for name in verdicts.filter(regex="^range_low_")]
    for case in verdicts.to_dict("records"):
        for name in names:
            value, low, high, least, most = (case[f"{part}_{name}"] for part in RANGE)
            if not pd.isna(value):
                cells = estimate(value, low, high), span(least, most), _remark(low, high, least, most)
                rows.append((case[verdicts.columns[0]], name, *cells))
    headings = [verdicts.columns[0], "quantity", "value (95% interval)", f"range in {reference}", "remark"]
    return pd.DataFrame(rows, columns=headings)
