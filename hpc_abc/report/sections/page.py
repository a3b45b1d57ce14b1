"""The sections of a result's page, in order."""

from collections.abc import Iterator

from hpc_abc.analysis.population import Modelled
from hpc_abc.problem.result import Result
from hpc_abc.report.blocks import Page, Section
from hpc_abc.report.provenance import recorded_section
from hpc_abc.report.ranks import calibration_section
from hpc_abc.report.sections.cases import cases_section, only_case_section
from hpc_abc.report.sections.checks import checks_section, repeatability_section
from hpc_abc.report.sections.diagnosis import diagnosis_section
from hpc_abc.report.sections.groups import groups_section
from hpc_abc.report.sections.measurements import measurements_section
from hpc_abc.report.sections.opening import opening_section
from hpc_abc.report.sections.planes import planes_section
from hpc_abc.report.sections.tables import Tables
from hpc_abc.report.sections.trust import estimates_section, trust_section
from hpc_abc.wording import counted, listed


def result_page(result: Result, reference: str | None = None, modelled: Modelled | None = None) -> Page:
    tables = Tables(result, reference, modelled or Modelled())
    if reference is not None:
        tables.posteriors.reference()  # refuses a misspelt name, which would only empty the comparisons
    if result.is_named:
        subtitle, sections = _subtitle(tables), list(_sections(tables))
    else:
        subtitle = f"{counted(len(result.first.samples), 'draw')} from the posterior of one data set."
        sections = [estimates_section(tables), only_case_section(tables)]
    versions = {name: posterior.versions for name, posterior in result.items()}
    settings = recorded_section(result.model.record(), versions)
    return Page(result.model.title, subtitle, [*sections, settings], result.synthetic)


def _subtitle(tables: Tables) -> str:
    cases = counted(len(tables.result), tables.model.noun)
    if len(tables.groups) > 1:
        cases += (
            f" ({listed((f'{group.members.sum():,} {group.label.strip()}' for group in tables.groups), 6)})"
        )
    return f"{cases}, {tables.model.description()}."


def _sections(tables: Tables) -> Iterator[Section]:
    yield opening_section(tables)
    yield trust_section(tables)
    if tables.calibration:
        yield calibration_section(tables.calibration)
    elif tables.result.truth is not None:
        yield repeatability_section(tables)
    yield measurements_section(tables)
    if len(tables.result) > 1:
        yield groups_section(tables)
    if not isinstance(tables.held_out, str):
        yield diagnosis_section(tables, tables.held_out)
    if tables.result.learned:
        yield planes_section(tables, tables.result.learned)
    yield checks_section(tables)
    yield cases_section(tables)
