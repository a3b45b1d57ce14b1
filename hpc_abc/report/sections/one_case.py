"""The short page of one data set with no name."""

import numpy as np

from hpc_abc.analysis.information import UNINFORMED
from hpc_abc.analysis.population import ENDS
from hpc_abc.analysis.residuals import verdict_on_fit
from hpc_abc.report import charts, style
from hpc_abc.report.blocks import Block, Chart, Note, Section, Table
from hpc_abc.report.charts import Axis, Graph, Key, Scale
from hpc_abc.report.sections.case_charts import SHADE, CaseCharts
from hpc_abc.report.sections.checks import checks_table
from hpc_abc.report.sections.curves import MOST_PANELS
from hpc_abc.report.sections.opening import estimates_note
from hpc_abc.report.sections.phrases import called, only_first, roughly, titled, with_unit
from hpc_abc.report.sections.tables import INFERRED_NOISE, Tables
from hpc_abc.report.sections.trust import caution_notes
from hpc_abc.wording import listed


def one_case_sections(tables: Tables) -> list[Section]:
    pictures = CaseCharts(tables, tables)
    blocks: list[Block] = [*caution_notes(tables), *estimates_note(tables)]
    if vague := [called(one) for one in tables.model.parameters if one.name in tables.vague]:
        text = "Most of what was allowed before the data (the prior) remains, so do not quote an estimate."
        blocks.append(Note(f"The data say little about {listed(vague)}.", text, "caution"))
    if not tables.cautions and verdict_on_fit(tables.result.first) == "ok":
        text = INFERRED_NOISE if tables.infers_noise else "The run showed no sign of trouble."
        text += " To test the intervals themselves, use `validate`."
        blocks.append(Note("No misfit was found.", text, "plain" if vague or tables.infers_noise else "good"))
    blocks += [_estimates_chart(tables), *pictures.fit(0, None)]
    blocks += tables.result.learned.notes if tables.result.learned else ()

    table = tables.result.first.summary().loc[list(tables.model.names)].reset_index()
    table = table.assign(MAP=tables.posteriors.maps[0], spread=tables.spread[0])
    caption = f"“spread” is the posterior's over the prior's: above {UNINFORMED}, the data say little."
    details: list[Block] = [Table("estimates", caption, table), pictures.pairs(0), checks_table(tables)]
    return [Section("What was found", blocks), Section("The posterior in detail", details)]


def _estimates_chart(tables: Tables) -> Chart:
    model, graphs = tables.model, []
    for i, quantity in enumerate(tables.estimated[: min(len(model.names), MOST_PANELS)]):
        ends = np.quantile(tables.result.first[quantity.name], ENDS)
        prior = np.quantile(model.prior_quantiles[:, i], ENDS[1:])
        scale = Scale.around(np.append(ends, prior), quantity.logarithmic)
        marks = [charts.span(prior, style.GREY, SHADE), *charts.estimate(scale, 0, ends, style.BLUE)]
        value, low, high = roughly(ends)
        remark = "not informed" if quantity.name in tables.vague else with_unit(value, quantity.unit)
        graphs.append(
            Graph(
                **titled(quantity),
                x=Axis(scale),
                y=None,
                marks=marks,
                remark=remark,
                details=[f"{low} to {high}"],
            )
        )
    keys = [Key("estimate, with its 95% interval", style.BLUE), Key("95% of the prior", style.GREY, "band")]
    caption = "Each parameter after the data, over what was allowed before them."
    return Chart("estimates", caption + only_first(MOST_PANELS, len(model.names), "parameter"), graphs, keys)
