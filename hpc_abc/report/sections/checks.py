"""The evidence behind "how far to trust it": fit, information, convergence and confounding."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpc_abc.analysis.checks import confounding_table, information_table
from hpc_abc.analysis.copies import unsearched
from hpc_abc.analysis.information import UNINFORMED
from hpc_abc.analysis.residuals import Residuals, fit_table
from hpc_abc.analysis.validation import repeatability
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Plot, Section, Table
from hpc_abc.report.sections.tables import MOST_OUTPUTS, MOST_ROWS, Tables, long_table, only_first

MOST_PARAMETERS = 30  # in a figure
_SHOWN = {
    "fit": "fit",
    "p_value": "p",
    "rms_residual": "misfit",
    "suspect": "suspect value",
    "converged": "finished",
    "simulations": "simulations",
    "distinct": "distinct draws",
    "acceptance": "acceptance",
    "mc_error": "MC error",
    "log_evidence": "log evidence",
    "log_evidence_error": "its error",
}


def checks_table(tables: Tables) -> Table:
    others = (information_table(tables.result), tables.convergence)
    checks = pd.concat([fit_table(tables.result), *(table.iloc[:, 2:] for table in others)], axis=1)
    residuals = "log residuals: 0.1 is about 10%" if tables.log_floor else "residuals"
    caption = (
        "A small p says that the data lie further from the model than chance explains. The misfit is the "
        f"root mean square of the {residuals}. The Monte Carlo (MC) error is that of the worst parameter's "
        "mean, in posterior standard deviations."
    )
    shown = checks[[tables.model.dimension, *_SHOWN] if tables.result.is_named else list(_SHOWN)]
    digits = {"log_evidence": 1, "log_evidence_error": 2, "acceptance": 2, "mc_error": 2}
    shown = shown.dropna(axis=1, how="all").round(digits)
    return long_table("checks", caption, checks, shown.rename(columns=_SHOWN))


def checks_section(tables: Tables) -> Section:
    fit = (
        "Each measurement against the model's fit to it. Where the model fits, the points scatter evenly "
        "about the line. Colours are the groups."
    )
    fit += only_first(MOST_ROWS, len(tables.result), tables.model.noun)
    spread = (
        "How much of the prior's spread is left in each posterior. Near 1, the data said nothing. "
        f"Above {UNINFORMED} (dotted), the parameter counts as not informed."
    )
    spread += only_first(MOST_PARAMETERS, len(tables.model.names), "parameter")
    blocks: list[Block] = [
        Plot("residuals", fit, partial(_residuals, tables)),
        Plot("information", spread, partial(_information, tables)),
        checks_table(tables),
    ]
    if len(confounding := confounding_table(tables.result)):
        caption = "How closely each recorded setting follows the groups, from 0 (not at all) to 1 (exactly)."
        blocks.append(Table("confounding", caption, confounding))
    if reason := unsearched(tables.data):
        blocks.append(f"Copied values were not looked for: {reason}.")
    return Section("Checks", blocks)


def repeatability_section(tables: Tables) -> Section:
    caption = "The mean and standard deviation (sd) of the MAPs, over data sets simulated at one truth."
    return Section(
        "How repeatable a MAP is", [Table("repeatability", caption, repeatability(tables.posteriors))]
    )


def _residuals(tables: Tables) -> Figure:
    outputs, cases = tables.outputs[:MOST_OUTPUTS], list(tables.result.values())[:MOST_ROWS]
    figure, (panels,) = style.subplots(1, len(outputs), 2.2, sharey=True)
    found = map(partial(Residuals.of, tables.model), cases, tables.data.series)
    values = [np.exp(own.residual) if tables.log_floor else own.scaled for own in found]
    for axes, output in zip(panels, outputs, strict=True):
        curves = [tables.curve(case, output, own) for case, own in enumerate(values)]
        owners = np.repeat(np.arange(len(cases)), [len(places) for places, _ in curves])
        x, y = map(np.hstack, zip(*curves, strict=True))
        x = x + 0.5 * (np.ptp(x) or 1) / max(4, len(np.unique(x))) * style.jitter(len(cases))[owners]
        for group in tables.groups:
            own = group.members[owners]
            style.dots(axes, x[own], y[own], max(len(cases), len(x) // 20), color=group.colour)
        axes.axhline(1 if tables.log_floor else 0, color=style.INK, linewidth=0.6)
        axes.set(
            title=style.label(output), xlabel=tables.place, yscale="log" if tables.log_floor else "linear"
        )
    panels[0].set_ylabel("measured / fitted" if tables.log_floor else "(measured − fitted) / sd")
    return figure


def _information(tables: Tables) -> Figure:
    figure, ((axes,),) = style.subplots(1, 1, 2.2)
    spread, names = tables.spread[:, :MOST_PARAMETERS], tables.model.names[:MOST_PARAMETERS]
    x = np.arange(len(names)) + style.jitter(len(spread))[:, None]
    for group in tables.groups:
        style.dots(
            axes, x[group.members].ravel(), spread[group.members].ravel(), len(spread), color=group.colour
        )
    axes.axhline(UNINFORMED, color=style.INK, linestyle=":", linewidth=0.8)
    axes.set_xticks(range(len(names)), map(style.label, names), rotation=90 if len(names) > 8 else 0)
    axes.set(
        xlabel="parameter",
        ylabel="posterior / prior spread",
        ylim=(0, max(1.1, 1.05 * np.nan_to_num(spread).max())),
    )
    return figure
