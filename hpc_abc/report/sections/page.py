"""The sections of a result's page, in order; and the page of new cases."""

from collections.abc import Iterator

import pandas as pd

from hpc_abc.analysis.population import Modelled
from hpc_abc.problem.result import Result
from hpc_abc.report.blocks import Page, Section
from hpc_abc.report.provenance import recorded_section
from hpc_abc.report.ranks import calibration_section
from hpc_abc.report.sections.cases import cases_section
from hpc_abc.report.sections.checks import checks_section, repeatability_section
from hpc_abc.report.sections.diagnosis import diagnosis_section
from hpc_abc.report.sections.glossary import glossary_section
from hpc_abc.report.sections.groups import groups_section
from hpc_abc.report.sections.one_case import one_case_sections
from hpc_abc.report.sections.opening import opening_section
from hpc_abc.report.sections.planes import planes_section
from hpc_abc.report.sections.sheets import Sheets
from hpc_abc.report.sections.tables import Tables
from hpc_abc.report.sections.trust import trust_section
from hpc_abc.wording import counted, listed


def result_page(
    result: Result,
    reference: str | None = None,
    modelled: Modelled | None = None,
    verdicts: pd.DataFrame | None = None,
    no_verdict: str = "",
) -> Page:
    """`verdicts` and `no_verdict` are those of `Sheets`."""
    tables, model = Tables(result, reference, modelled or Modelled()), result.model
    if reference is not None:
        tables.posteriors.reference()  # refuses a misspelt name, which would only empty the comparisons
    versions = {name: posterior.versions for name, posterior in result.items()}
    closing = [glossary_section(tables), recorded_section(model.record(), versions)]
    if not result.is_named:
        subtitle = f"One data set, {model.description()}."
        return Page(model.title, subtitle, [*one_case_sections(tables), *closing], result.synthetic)
    sheets = Sheets(tables, tables, verdicts, no_verdict)
    sections = [*_sections(tables, sheets), *closing]
    subtitle = f"{_members(tables)}, {model.description()}."
    return Page(model.title, subtitle, sections, result.synthetic, sheets.all(), model.noun)


def new_cases_page(study: Tables, new: Result, verdicts: pd.DataFrame) -> Page:
    """A sheet for each."""
    sheets, model = Sheets(Tables(new), study, verdicts, ""), study.model
    sections = [cases_section(sheets)] if len(new) > 1 else []
    sections += [trust_section(study, "How far to trust the study"), glossary_section(study)]
    subtitle = f"{counted(len(new), f'new {model.noun}')}, beside a study of {_members(study)}."
    synthetic = new.synthetic or study.result.synthetic
    return Page(model.title, subtitle, sections, synthetic, sheets.all(), model.noun, shows_sheets=True)


def _members(tables: Tables) -> str:
    cases = counted(len(tables.result), tables.model.noun)
    groups = (f"{group.members.sum():,} {group.label}" for group in tables.groups)
    return f"{cases} ({listed(groups, 6)})" if len(tables.groups) > 1 else cases


def _sections(tables: Tables, sheets: Sheets) -> Iterator[Section]:
    yield opening_section(tables)
    yield trust_section(tables)
    if tables.calibration:
        yield calibration_section(tables.calibration)
    elif tables.result.truth is not None:
        yield repeatability_section(tables)
    yield cases_section(sheets)
    yield groups_section(tables)
    if not isinstance(tables.held_out, str):
        yield diagnosis_section(tables, tables.held_out)
    if tables.result.learned:
        yield planes_section(tables, tables.result.learned)
    yield checks_section(tables)
