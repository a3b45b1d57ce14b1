from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import Format, FormatOption, print_answer, print_table
from hpc_abc.wording import counted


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

    table = pd.DataFrame(findings)
    problems, warnings = (table["result"].tolist().count(result) for result in ("problem", "warning"))
    if format is Format.table:
        details = [f"{one.detail}. Fix: {one.fix}" if one.fix else one.detail for one in findings]
        answer = f"The checks found {counted(problems, 'problem')} and {counted(warnings, 'warning')}."
        print_answer([answer], table[["check", "result"]].assign(detail=details))
    else:
        print_table(table, format)
    raise typer.Exit(int(problems > 0))
