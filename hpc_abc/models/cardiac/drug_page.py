"""The page of a drug trial: dose-response curves."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpc_abc.analysis.words import interval, number
from hpc_abc.models import cardiac
from hpc_abc.models.cardiac import drug_effects
from hpc_abc.models.cardiac.drug_effects import QUANTILES, RISKS
from hpc_abc.models.cardiac.drug_store import Trial, read_trial
from hpc_abc.populations.settings import ONLY_COHORT
from hpc_abc.report.blocks import Block, Note, Page, Plot, Section, Table
from hpc_abc.report.provenance import settings_section
from hpc_abc.report.style import GREY, colour, label, marker, subplots
from hpc_abc.wording import counted, listed

MAX_DRAWN = 30  # drugs
_RISK_TITLES = dict(zip(RISKS, ("fail to repolarise", "depolarise early"), strict=True))


def _series(cohort: object, rate: float) -> str:
    return f"{number(rate)} Hz" if cohort == ONLY_COHORT else f"{cohort}, {number(rate)} Hz"


def _percent(share: float) -> str:
    return "–" if np.isnan(share) else f"{number(100 * share, 2 if share < 0.99 else 4)}%"


def curves(rows: pd.DataFrame, heading: str) -> Figure:
    """One drug: a panel for each biomarker, and then for each risk."""
    figure, grid = subplots(3, 3, 5.4, sharex=True)
    panels = list(grid.flat)
    names = sorted(cardiac.BIOMARKERS, key=lambda name: name != "APD90")
    for axes, name in zip(panels[:1] + panels[3:], names, strict=True):
        axes.set(title=f"change in {name} ({cardiac.UNITS[name]})")
        axes.axhline(0, color=GREY, linewidth=0.6)
    for axes, title in zip(panels[1:3], _RISK_TITLES.values(), strict=True):
        axes.set(title=f"cells that {title} (%)", ylim=(-4, 104))
    for i, ((cohort, rate), series) in enumerate(rows.groupby(["cohort", "rate_Hz"], sort=False)):
        look = {"color": colour(i), "marker": marker(i)}
        for axes, name in zip(panels[:1] + panels[3:], names, strict=True):
            x, low, median, high = series.loc[series["biomarker"] == name, [heading, *QUANTILES]].to_numpy().T
            axes.fill_between(x, low, high, color=colour(i), alpha=0.12, linewidth=0)
            axes.vlines(x, low, high, color=colour(i), alpha=0.4, linewidth=0.8)
            axes.plot(x, median, label=label(_series(cohort, rate), 30), **look)
        for axes, risk in zip(panels[1:3], RISKS, strict=True):
            axes.plot(x, 100 * series.loc[series["biomarker"] == names[0], risk], **look)
    for axes in grid[-1]:
        axes.set(xscale="log", xlabel=label(heading, 30))
    panels[0].set_xlim(rows[heading].min() / 1.5, rows[heading].max() * 1.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def _durations(rows: pd.DataFrame, heading: str) -> pd.DataFrame:
    """APD90 and the risks, in words."""
    rows = rows[rows["biomarker"] == "APD90"]
    ends = rows[list(QUANTILES)].to_numpy().round(1)
    columns = {
        "drug": rows["drug"],
        heading: rows[heading],
        "paced at": [_series(*pair) for pair in zip(rows["cohort"], rows["rate_Hz"], strict=True)],
        "change in APD90 (ms)": [interval(median, low, high) for low, median, high in ends],
    }
    titles = {"normal": "stay normal"} | _RISK_TITLES
    return pd.DataFrame(columns | {title: rows[name].map(_percent) for name, title in titles.items()})


def _drug(trial: Trial, drug: str, rows: pd.DataFrame) -> Section:
    heading, doses = drug_effects.concentration_heading(trial), trial.doses
    remaining = doses.remaining[np.array(doses.drugs) == drug][-1]
    blocked = [
        f"{_percent(1 - left)} of {name}"
        for name, left in zip(doses.currents, remaining, strict=True)
        if left < 1
    ]
    caption = "Changes are the median and the middle 90% of the cells that stay normal."
    blocks: list[Block] = [
        f"The highest concentration blocks {listed(blocked) or 'nothing'}.",
        Plot(f"curves-{drug}", caption, partial(curves, rows, heading)),
        Table(
            "", "APD90 and the risks, at each concentration.", _durations(rows, heading).drop(columns="drug")
        ),
    ]
    return Section(drug, blocks)


def page(store: Path) -> Page:
    trial = read_trial(store)
    changes, heading = drug_effects.changes(trial), drug_effects.concentration_heading(trial)
    drugs = list(changes.groupby("drug", sort=False))
    sections = [_drug(trial, str(drug), rows) for drug, rows in drugs[:MAX_DRAWN]]
    highest = changes[changes[heading] == changes.groupby("drug")[heading].transform("max")]
    caption = "Each drug at its highest concentration: the median change, and the middle 90% of the cells."
    overview: list[Block] = [
        f"Every member of the population was paced for {counted(trial.settings['beats'], 'beat')}, with and "
        "without each dose, and its last beats were compared. The spread is that between the model's cells. "
        "It leaves out the errors of the IC50s and of the model itself, which can be far larger.",
        *(Note("Caution.", warning, "caution") for warning in drug_effects.warnings(trial)),
        Table("changes", caption, changes, _durations(highest, heading)),
    ]
    if len(drugs) > MAX_DRAWN:
        overview.append(f"Only the first {MAX_DRAWN} drugs have curves. The export has all their changes.")
    subtitle = (
        f"{trial.settings['title']}: {counted(len(trial.cohorts), 'member')}, {counted(len(drugs), 'drug')}"
    )
    parts = [Section("Summary", overview), *sections, settings_section(store)]
    return Page("Drug trial on a population of models", subtitle, parts, trial.synthetic)
