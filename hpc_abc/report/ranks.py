"""Rank plots and coverage, for the calibration of any model."""

import numpy as np

from hpc_abc.analysis.calibration import GRID
from hpc_abc.analysis.validation import RankTests
from hpc_abc.report import style
from hpc_abc.report.blocks import Chart, Section, Table
from hpc_abc.report.charts import Axis, Band, Graph, Line, Scale

MOST_DRAWN = 24  # parameters
_HEADINGS = {
    "coverage_50": "in the 50% interval",
    "coverage_90": "in the 90% interval",
    "p_uniform": "p, ranks uniform",
    "correlation": "correlation with truth",
}


def calibration_section(calibration: RankTests) -> Section:
    ranks = (
        "Where the truth falls within each posterior, as the cumulative share less the even one. "
        "Calibrated posteriors keep every line inside the band, 95 times in 100. A line that rises and "
        "then dips means posteriors that are too narrow, the reverse too wide, and a single hump a bias."
    )
    if len(calibration.table) > MOST_DRAWN:
        ranks += f" Only the first {MOST_DRAWN} are drawn."
    coverage = (
        "How often each interval held the truth. A method that ignores the data is calibrated too; it would "
        "have a correlation of 0, and an error (over the truth's spread) of 1."
    )
    table = Table("calibration", coverage, calibration.table, calibration.table.rename(columns=_HEADINGS))
    return Section("Calibration", [Chart("ranks", ranks, _ranks(calibration)), table])


def _ranks(calibration: RankTests) -> list[Graph]:
    names, curves = calibration.table["parameter"][:MOST_DRAWN], calibration.curves
    band = Band(GRID, curves.low - GRID, curves.high - GRID, style.GREY)
    x = Axis(Scale(0, 1), "rank of the truth")
    y = Axis(Scale.around(np.array([curves.low, curves.high, *curves.ecdf.T]) - GRID))
    return [
        Graph(
            name + ("" if inside else ": outside"),
            x,
            y,
            [band, Line(GRID, ecdf - GRID, style.BLUE if inside else style.ORANGE)],
        )
        for name, ecdf, inside in zip(names, curves.ecdf.T, curves.inside, strict=False)
    ]
