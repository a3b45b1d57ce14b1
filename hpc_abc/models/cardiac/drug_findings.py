"""What a drug trial shows, in words. The terminal and the page say the same. Each takes rows of `changes`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hpc_abc.analysis.words import interval, number
from hpc_abc.models.cardiac.drug_effects import QUANTILES, RISKS, concentration_heading
from hpc_abc.models.cardiac.drug_store import Trial
from hpc_abc.populations.settings import ONLY_COHORT
from hpc_abc.wording import counted

RISK_TITLES = dict(zip(RISKS, ("fail to repolarise", "depolarise early"), strict=True))
MOST_SAID = 10  # drugs
NOTABLE_CHANGE = 5.0  # ms


def series(cohort: object, rate: float) -> str:
    return f"{number(rate)} Hz" if cohort == ONLY_COHORT else f"{cohort}, {number(rate)} Hz"


def percent(share: float) -> str:
    return "–" if np.isnan(share) else f"{number(100 * share, 2 if share < 0.99 else 4)}%"


def durations(rows: pd.DataFrame, heading: str) -> pd.DataFrame:
    """APD90 and the risks."""
    rows = rows[rows["biomarker"] == "APD90"]
    ends = rows[list(QUANTILES)].to_numpy().round(1)
    columns = {
        "drug": rows["drug"],
        heading: rows[heading],
        "paced at": [series(*pair) for pair in zip(rows["cohort"], rows["rate_Hz"], strict=True)],
        "change in APD90 (ms)": [interval(median, low, high) for low, median, high in ends],
    }
    titles = {"normal": "stay normal"} | RISK_TITLES
    return pd.DataFrame(columns | {title: rows[name].map(percent) for name, title in titles.items()})


def at_highest(rows: pd.DataFrame, heading: str) -> pd.DataFrame:
    return rows[rows[heading] == rows.groupby("drug")[heading].transform("max")]


def _effect(row: pd.Series) -> str:
    """Where few cells stay normal their change says little, so the others come first."""
    lost, change = 1 - row["normal"], round(row["change_median"], 1)
    if np.isnan(lost):
        return "no cell beats normally even without it"
    if np.isnan(change):
        return "no cell still beats normally"
    if change:
        effect = f"APD90 {'lengthens' if change > 0 else 'shortens'} by a median of {number(abs(change))} ms"
    else:
        effect = "the median APD90 stays as it is"
    if lost:
        return f"{percent(lost)} of the cells no longer beat normally, and in the rest {effect}"
    return effect


def _at(trial: Trial, row: pd.Series) -> str:
    dose = f"{number(row[concentration_heading(trial)])} {trial.doses.unit}".strip()
    return f"At {dose} ({series(row['cohort'], row['rate_Hz'])}), {_effect(row)}."


def _unforeseen(said: pd.Series, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows that the one said gives no hint of. A drug that blocks two currents may do most harm midway."""
    change = rows["change_median"]
    is_reversed = (change * said["change_median"] < 0) & (change.abs() >= NOTABLE_CHANGE)
    return rows[(rows["normal"] < said["normal"]) | is_reversed]


def opening(trial: Trial, changes: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Each drug at its highest concentration, in the cohort and at the rate that it upsets most."""
    rows = changes[changes["biomarker"] == "APD90"]
    rows = rows.assign(mildness=-rows["change_median"].abs()).sort_values(["normal", "mildness"])
    highest = at_highest(rows, concentration_heading(trial)).drop_duplicates("drug")
    for _, row in highest.head(MOST_SAID).iterrows():
        others = _unforeseen(row, rows[rows["drug"] == row["drug"]])
        yield f"{row['drug']}:", _at(trial, row) + (f" {_at(trial, others.iloc[0])}" if len(others) else "")
    if len(highest) > MOST_SAID:
        yield f"{counted(len(highest) - MOST_SAID, 'more drug')}:", "See the table."
