"""The page of a drug trial: dose-response curves."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpc_abc.analysis.words import number
from hpc_abc.models import cardiac
from hpc_abc.models.cardiac import drug_effects
from hpc_abc.models.cardiac.definitions import MEANINGS
from hpc_abc.models.cardiac.drug_effects import QUANTILES, RISKS
from hpc_abc.models.cardiac.drug_findings import RISK_TITLES, at_highest, durations, opening, percent, series
from hpc_abc.models.cardiac.drug_store import Trial, read_trial
from hpc_abc.report.blocks import Block, Glossary, Note, Page, Plot, Section, Table
from hpc_abc.report.provenance import settings_section
from hpc_abc.report.sections.phrases import sentence
from hpc_abc.report.style import GREY, colour, label, legend, marker, subplots
from hpc_abc.wording import counted, listed

MAX_DRAWN = 30  # drugs
MOST_UNFOLDED = 20  # rows of a drug's table, which then prints on one page with its curves
TERMS = {name: sentence(meaning) for name, meaning in MEANINGS.items()} | {
    "IC50": "The concentration at which a drug blocks half of a current.",
    "fail to repolarise": "The potential has not come back to rest by the next stimulus.",
    "depolarise early": "The potential turns and rises again on its way back: an early afterdepolarisation.",
    "other fault": "The cell is not excited, beats by itself or irregularly, or could not be computed.",
}


def curves(rows: pd.DataFrame, heading: str) -> Figure:
    """One drug: a panel for each biomarker, and then for each risk."""
    figure, grid = subplots(3, 3, 5.2, sharex=True)
    panels = list(grid.flat)
    names = sorted(cardiac.BIOMARKERS, key=lambda name: name != "APD90")
    for axes, name in zip(panels[:1] + panels[3:], names, strict=True):
        axes.set(title=f"change in {name} ({cardiac.UNITS[name]})")
        axes.axhline(0, color=GREY, linewidth=0.6)
    for axes, title in zip(panels[1:3], RISK_TITLES.values(), strict=True):
        axes.set(title=f"cells that {title} (%)", ylim=(-4, 104))
    lines = rows.groupby(["cohort", "rate_Hz"], sort=False)
    for i, (_, own) in enumerate(lines):
        look = {"color": colour(i), "marker": marker(i)}
        for axes, name in zip(panels[:1] + panels[3:], names, strict=True):
            x, low, median, high = own.loc[own["biomarker"] == name, [heading, *QUANTILES]].to_numpy().T
            axes.fill_between(x, low, high, color=colour(i), alpha=0.12, linewidth=0)
            axes.vlines(x, low, high, color=colour(i), alpha=0.4, linewidth=0.8)
            axes.plot(x, median, **look)
        for axes, risk in zip(panels[1:3], RISKS, strict=True):
            axes.plot(x, 100 * own.loc[own["biomarker"] == names[0], risk], **look)
    for axes in grid[-1]:
        axes.set(xscale="log", xlabel=label(heading, 30))
    panels[0].set_xlim(rows[heading].min() / 1.5, rows[heading].max() * 1.5)
    legend(figure, list(panels[1].lines), [series(*place) for place, _ in lines])
    return figure


def _outcomes(rows: pd.DataFrame, heading: str) -> pd.DataFrame:
    """APD90, and shares that add up to all of the cells."""
    rest = 1 - rows.loc[rows["biomarker"] == "APD90", ["normal", *RISKS]].sum(axis=1, skipna=False)
    return durations(rows, heading).assign(**{"other fault": rest.round(9).map(percent)})


def _baseline(trial: Trial) -> str:
    """What the changes are changes from."""
    control = pd.DataFrame(trial.biomarkers[0, :, :, cardiac.BIOMARKERS.index("APD90")], columns=trial.rates)
    medians = control.groupby(trial.cohorts, sort=False).median().stack().dropna()
    said = listed(f"{number(median)} ms ({series(*place)})" for place, median in medians.items())
    return f"The median APD90 is {said}." if said else "No cell beats normally."


def _current(trial: Trial, name: str) -> str:
    meaning = trial.settings.get("currents", {}).get(name)
    return f"{name} ({meaning})" if meaning else name


def _drug(trial: Trial, drug: str, rows: pd.DataFrame) -> Section:
    heading, doses = drug_effects.concentration_heading(trial), trial.doses
    remaining = doses.remaining[np.array(doses.drugs) == drug][-1]
    blocked = [
        f"{percent(1 - left)} of {_current(trial, name)}"
        for name, left in zip(doses.currents, remaining, strict=True)
        if left < 1
    ]
    caption = "Changes are the median and the middle 90% of the cells that stay normal."
    shown = _outcomes(rows, heading).drop(columns="drug").rename(columns={heading: "concentration"})
    shown["concentration"] = [f"{number(dose)} {doses.unit}".strip() for dose in shown["concentration"]]
    table = Table("", f"{drug}. APD90 and the risks at each concentration.", shown)
    blocks: list[Block] = [
        f"The highest concentration blocks {listed(blocked) or 'nothing'}.",
        Plot(f"curves-{drug}", f"{drug}. {caption}", partial(curves, rows, heading)),
        table if len(shown) <= MOST_UNFOLDED else Section("Each concentration", [table], folded=True),
    ]
    return Section(drug, blocks)


def page(store: Path) -> Page:
    trial = read_trial(store)
    changes, heading = drug_effects.changes(trial), drug_effects.concentration_heading(trial)
    drugs = list(changes.groupby("drug", sort=False))
    sections = [_drug(trial, str(drug), rows) for drug, rows in drugs[:MAX_DRAWN]]
    highest = at_highest(changes, heading)
    caption = "Each drug at its highest concentration: the median change, and the middle 90% of the cells."
    overview: list[Block] = [
        *(Note(lead, text) for lead, text in opening(trial, changes)),
        Note("Without a drug:", _baseline(trial)),
        f"Every member of the population was paced for {counted(trial.settings['beats'], 'beat')}, with and "
        "without each dose, and its last beats were compared. The spread is that between the model's cells. "
        "It leaves out the errors of the IC50s and of the model itself, which can be far larger.",
        *(Note("Caution.", warning, "caution") for warning in drug_effects.warnings(trial)),
        Table("changes", caption, changes, _outcomes(highest, heading)),
    ]
    if len(drugs) > MAX_DRAWN:
        overview.append(f"Only the first {MAX_DRAWN} drugs have curves. The export has all their changes.")
    subtitle = (
        f"{trial.settings['title']}: {counted(len(trial.cohorts), 'member')}, {counted(len(drugs), 'drug')}"
    )
    parts = [
        Section("Findings", overview),
        *sections,
        Section("Terms", [Glossary(TERMS)]),
        settings_section(store),
    ]
    return Page("Drug trial on a population of models", subtitle, parts, trial.synthetic)
