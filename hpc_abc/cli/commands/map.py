from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import Format, FormatOption, note, print_table


def command(
    source: Annotated[
        Path, typer.Argument(metavar="STUDY.h5", help="A store, or a table of posterior samples.")
    ],
    format: FormatOption = Format.table,
) -> None:
    """Print each case's most probable parameters (the MAP), each with its median and 90% interval."""
    import pandas as pd

    from hpc_abc.analysis.cautions import cautions
    from hpc_abc.analysis.posteriors import map_table, quantile_table
    from hpc_abc.cli.views.cases import print_estimates
    from hpc_abc.running.reading import read_posteriors

    posteriors = read_posteriors(source, brief=True)
    if format is Format.table:
        print_estimates(posteriors)
    else:
        print_table(pd.concat([map_table(posteriors), quantile_table(posteriors)], axis=1), format)
    note(*cautions(posteriors))
