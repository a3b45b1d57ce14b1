"""The list of the cases, which leads to their sheets."""

import numpy as np
import pandas as pd

from hpc_abc.analysis.posteriors import map_table
from hpc_abc.analysis.usual import LIKELY
from hpc_abc.analysis.words import number
from hpc_abc.report.blocks import Block, Section, Table
from hpc_abc.report.sections.curves import MOST_PANELS
from hpc_abc.report.sections.phrases import heading, only_first
from hpc_abc.report.sections.sheets import PERHAPS, UNUSUAL, Reading, Sheets
from hpc_abc.report.sections.tables import MARK, MARK_MEANING, Tables, case_table
from hpc_abc.wording import listed


def _standing_out(reading: Reading) -> str:
    is_unusual = reading.answer == UNUSUAL
    found = [(one.quantity.name, one.side) for one in reading.outside if one.is_clear or not is_unusual]
    found += [(one.output, one.side) for one in reading.far]
    return listed(
        (f"{name} {'high' if side == 'above' else 'low'}" for name, side in dict.fromkeys(found)), 4
    )


def cases_section(sheets: Sheets) -> Section:
    tables, readings = sheets.cases, list(sheets.readings.values())
    noun, names = tables.model.noun, [one.posterior.case.name for one in readings]
    fits = tables.fits.iloc[list(sheets.readings)]
    columns = {
        "reading": [one.answer for one in readings],
        "what stands out": list(map(_standing_out, readings)),
        "fit": fits["fit"].tolist(),
        "p of the fit": fits["p_value"].round(3).tolist(),
        "verdict": list(map(sheets.verdict_on, names)),
    }
    shown = pd.DataFrame({name: own for name, own in columns.items() if any(own)})
    caption = "Each name opens its sheet. The smaller the p of the fit, the worse the model fits."
    if "reading" in shown:
        caption += (
            f" Beside {sheets.others}, a {noun} is “{UNUSUAL}” if an estimate's whole 95% interval is "
            f"outside the usual range, or a measurement is far outside. It is “{PERHAPS}” if an "
            f"estimate is outside with a chance of {LIKELY:.0%}."
        )
    if "verdict" in shown:
        caption += " The verdict is the group that it is most like. Its sheet says why one is withheld."
    blocks: list[Block] = [case_table(tables, "", caption, shown, shown)]
    return Section(f"Each {noun}", blocks, lists_cases=True)


def maps_table(tables: Tables) -> Table:
    marks, names, maps = np.where(tables.uninformed, MARK, ""), tables.model.names, tables.posteriors.maps
    columns = {
        heading(tables.model, name): [number(maps[row, i]) + marks[row, i] for row in tables.with_sheets]
        for i, name in enumerate(names[:MOST_PANELS])
    }
    caption = f"Each {tables.model.noun}'s likeliest values (its MAP). {MARK_MEANING}"
    caption += only_first(MOST_PANELS, len(names), "parameter")
    return case_table(tables, "maps", caption, map_table(tables.posteriors), pd.DataFrame(columns))
