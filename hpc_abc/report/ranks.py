"""Rank plots and coverage, for the calibration of any model."""

from functools import partial

from matplotlib.figure import Figure

from hpc_abc.analysis.calibration import GRID
from hpc_abc.analysis.validation import RankTests
from hpc_abc.report import style
from hpc_abc.report.blocks import Plot, Section, Table

COLUMNS = 4
MOST_DRAWN = 24  # parameters
_HEADINGS = {
    "coverage_50": "in the 50% interval",
    "coverage_90": "in the 90% interval",
    "p_uniform": "p, ranks uniform",
    "correlation": "correlation with truth",
}


def calibration_section(calibration: RankTests) -> Section:
    ranks = (
        "Where the truth falls within each posterior, against an even spread. Calibrated posteriors keep "
        "every line inside the band, 95 times in 100. A line that rises and then dips means posteriors that "
        "are too narrow, the reverse means too wide, and a single hump means a bias."
    )
    if len(calibration.table) > MOST_DRAWN:
        ranks += f" Only the first {MOST_DRAWN} are drawn."
    coverage = (
        "How often each interval held the truth. A method that ignores the data is calibrated too; it would "
        "have a correlation of 0, and an error (over the truth's spread) of 1."
    )
    table = Table("calibration", coverage, calibration.table, calibration.table.rename(columns=_HEADINGS))
    return Section("Calibration", [Plot("ranks", ranks, partial(_ranks, calibration)), table])


def _ranks(calibration: RankTests) -> Figure:
    names, curves = calibration.table["parameter"][:MOST_DRAWN], calibration.curves
    rows = -(-len(names) // COLUMNS)
    figure, panels = style.subplots(rows, COLUMNS, 0.4 + 1.5 * rows, sharey=True)
    for axes, name, ecdf, inside in zip(panels.flat, names, curves.ecdf.T, curves.inside, strict=False):
        axes.fill_between(GRID, curves.low - GRID, curves.high - GRID, color=style.FAINT, linewidth=0)
        axes.plot(GRID, ecdf - GRID, color=style.BLUE if inside else style.ORANGE)
        axes.set_title(style.label(name) + ("" if inside else ": outside"))
    for axes in panels.flat[len(names) :]:
        axes.set_axis_off()
    figure.supxlabel("rank of the truth", size=8)
    figure.supylabel("cumulative share, less the even one", size=8)
    return figure
