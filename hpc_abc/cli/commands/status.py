from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import Format, FormatOption, print_table


def command(
    study: Annotated[Path, typer.Argument(metavar="STUDY.h5", help="The output of a run, finished or not.")],
    format: FormatOption = Format.table,
) -> None:
    """Show a run's progress, throughput and time remaining, without disturbing it."""
    from hpc_abc.cluster.status import status_table

    print_table(status_table(study), format)
