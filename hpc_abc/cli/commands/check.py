from enum import StrEnum
from functools import reduce
from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import Format, FormatOption, note, print_table


class Part(StrEnum):
    fit = "fit"
    information = "information"
    convergence = "convergence"
    systematic = "systematic"
    confounding = "confounding"
    residuals = "residuals"


FOR_EACH_DONOR = (Part.fit, Part.information, Part.convergence)


def command(
    store: Annotated[Path, typer.Argument(metavar="STUDY.h5", help="A study's store.")],
    show: Annotated[Part | None, typer.Option(help="Print this table alone.")] = None,
    format: FormatOption = Format.table,
) -> None:
    """Say for each donor whether the model fits, what the data inform, and whether the sampler converged.

    CSV and JSON join those three tables into one. Errors that the donors share, values that seem
    copied, other causes that would look the same, and settings that are confounded with the groups are named
    too.
    """
    from hpc_abc.files.stores.study import read_study
    from hpc_abc.report.findings import checks, fit
    from hpc_abc.report.findings.posteriors import Posteriors

    study = read_study(store)
    tables = {
        Part.fit: fit.fit_table,
        Part.information: checks.information_table,
        Part.convergence: checks.convergence_table,
        Part.systematic: fit.shared_residuals,
        Part.confounding: lambda study: checks.confounding_table(study.cohort),
        Part.residuals: fit.residual_table,
    }
    if show:
        print_table(tables[show](study), format)
    elif format is Format.table:
        for part in (*FOR_EACH_DONOR, Part.systematic, Part.confounding):
            if len(table := tables[part](study)):
                print("\n" * (part is not Part.fit) + part.title())
                print_table(table, format)
    else:
        print_table(reduce(lambda a, b: a.merge(b), (tables[part](study) for part in FOR_EACH_DONOR)), format)
    note(*checks.cautions(Posteriors.of(study)))
