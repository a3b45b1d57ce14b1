from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import Format, FormatOption, print_table


def command(
    out: Annotated[Path, typer.Option(metavar="STUDY.h5", help="The output, or its folder.")] = Path(
        "study.h5"
    ),
    format: FormatOption = Format.table,
) -> None:
    """Check MPI, the launcher, the hosts, the kernel cache and the output folder.

    Run it alone, and then under the launcher that your jobs use. The exit status is 1 if a check fails.
    """
    from hpc_abc.cluster.doctor import examine
    from hpc_abc.parallel import launch

    findings = launch(lambda pool: examine(pool, out), workers=1)
    import pandas as pd

    print_table(pd.DataFrame(findings), format)
    raise typer.Exit(int(any(finding.result == "problem" for finding in findings)))
