from enum import StrEnum
from functools import partial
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


FOR_EACH_CASE = (Part.fit, Part.information, Part.convergence)


def command(
    store: Annotated[Path, typer.Argument(metavar="STUDY.h5", help="Any model's store.")],
    show: Annotated[Part | None, typer.Option(help="Print this table alone.")] = None,
    format: FormatOption = Format.table,
) -> None:
    """Say for each case whether the model fits, what the data inform, and whether the sampler converged.

    CSV and JSON join the tables of fit, information and convergence. Errors that the cases share, values that
    seem copied, other causes that would look the same, and settings that are confounded with the groups are
    named too.
    """
    import pandas as pd

    from hpc_abc.analysis import checks, residuals
    from hpc_abc.analysis.cautions import cautions
    from hpc_abc.analysis.copies import unsearched
    from hpc_abc.analysis.measurements import Measurements
    from hpc_abc.analysis.posteriors import Posteriors
    from hpc_abc.cli.views.cases import print_checks
    from hpc_abc.running.asking import at_inferred_noise
    from hpc_abc.running.loading import open_result
    from hpc_abc.running.reading import with_chains

    result = with_chains(partial(at_inferred_noise, result=open_result(store, brief=True)))
    posteriors = Posteriors.of(result)
    tables = {
        Part.fit: residuals.fit_table,
        Part.information: checks.information_table,
        Part.convergence: checks.convergence_table,
        Part.systematic: residuals.shared_residuals,
        Part.confounding: checks.confounding_table,
        Part.residuals: residuals.residual_table,
    }
    if show:
        print_table(tables[show](result), format)
    elif format is Format.table:
        print_checks(posteriors)
    elif format is Format.wide:
        for part in (*FOR_EACH_CASE, Part.systematic, Part.confounding):
            if len(table := tables[part](result)):
                print(part.title() if part is Part.fit else f"\n{part.title()}")
                print_table(table, format)
    else:
        first, *others = (tables[part](result) for part in FOR_EACH_CASE)  # each starts with case and group
        print_table(pd.concat([first, *(table.iloc[:, 2:] for table in others)], axis=1), format)
    note(*cautions(posteriors))
    if len(result) > 1 and (reason := unsearched(Measurements.of(result))):
        note(f"Copied values were not looked for: {reason}.")
