from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.options import ExportOption, FigureFormat, FiguresOption, ReferenceOption
from hpc_abc.cli.output import note


def command(
    store: Annotated[Path, typer.Argument(metavar="STORE.h5", help="Of a study, population or inference.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    export: ExportOption = None,
    figures: FiguresOption = FigureFormat.pdf,
    reference: ReferenceOption = None,
) -> None:
    """Write one page that works offline and prints: what was found, and how far to trust it."""
    from hpc_abc.report.writing import write_report

    write_report(store, out, export, figures.value, reference)
    note(f"Wrote {out}" + (f", and the figures and tables in {export}." if export else "."))
