from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.options import DonorsOption, ExportOption, FigureFormat, FiguresOption, comma_separated
from hpc_abc.cli.output import Format, FormatOption, note, print_answer, print_table
from hpc_abc.errors import InputError


def command(
    stores: Annotated[list[Path], typer.Argument(metavar="STUDY.h5...", help="One, or several to compare.")],
    bands: Annotated[bool, typer.Option("--bands", help="Print medians and 95% bands instead.")] = False,
    noise_free: Annotated[
        bool, typer.Option("--noise-free", help="Add no measurement noise to the predictions.")
    ] = False,
    donors: DonorsOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with the bands.")
    ] = None,
    export: ExportOption = None,
    figures: FiguresOption = FigureFormat.pdf,
    format: FormatOption = Format.table,
) -> None:
    """Energy scores: how near each case's posterior predictions come to the data. Lower is better."""
    from hpc_abc.analysis.predictions import band_table, score_findings, score_table
    from hpc_abc.running.reading import read_selected

    if export and not out:
        raise InputError("--export writes the figures of a page. Give --out FILE too")
    results = read_selected(stores, comma_separated(donors))
    scores, intervals = score_table(results, noise_free), band_table(results, noise_free)
    first = next(iter(results.values()))
    if out:
        from hpc_abc.report.comparison import page
        from hpc_abc.report.writing import write_page

        write_page(page(first, scores, intervals), out, export, figures.value)
        note(f"Wrote {out}.")
    if format is Format.table and not bands:
        print_answer(score_findings(scores, first.model.noun), scores)
    else:
        print_table(intervals if bands else scores, format)
