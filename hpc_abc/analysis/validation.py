"""The results of simulation-based calibration, for any model."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis import calibration
from hpc_abc.analysis.coordinates import to_coordinates
from hpc_abc.analysis.information import logarithmic_parameters
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.problem.batch import generator
from hpc_abc.problem.result import Result

JOINT = "joint (TARP)"


class RankTests(NamedTuple):
    """Rows of `table` and columns of `ranks` and `curves.ecdf` are the parameters, then the joint test."""

    table: pd.DataFrame  # parameter, coverage_50, coverage_90, p_uniform, calibrated, correlation, error
    ranks: np.ndarray  # (runs, parameters + 1), from 0 to 1
    curves: calibration.Uniformity  # for rank plots, on `analysis.calibration.GRID`

    def summary(self) -> str:
        runs, failed = len(self.ranks), self.table["parameter"][~self.table["calibrated"]]
        if len(failed):
            return f"Not calibrated: the ranks of {runs} data sets leave their band for {', '.join(failed)}."
        return f"No sign of miscalibration: the ranks of {runs} data sets all stay inside their band."


def calibrate(result: Result, narrow: float = 1.0) -> RankTests:
    """Of cases drawn from the prior. As a control, `narrow` first shrinks each posterior about its mean."""
    assert result.truth is not None
    logarithmic = logarithmic_parameters(result) & (result.truth > 0).all(axis=0)
    truth, samples = (to_coordinates(values, logarithmic) for values in (result.truth, result.samples))
    samples -= (1 - narrow) * (samples - samples.mean(axis=1, keepdims=True))
    rng = generator("calibration")
    marginal, joint = (
        calibration.truth_ranks(truth, samples, rng),
        calibration.tarp_ranks(truth, samples, rng),
    )
    ranks = np.column_stack([marginal, joint])
    curves = calibration.uniformity(ranks, rng)
    table = pd.DataFrame({"parameter": [*result.model.names, JOINT]})
    for percent in (50, 90):
        # TARP's regions are balls around its random points, so they start at rank 0.
        level = percent / 100
        table[f"coverage_{percent}"] = [*calibration.coverage(marginal, level), (joint <= level).mean()]
    correlation, error = (pd.Series(values) for values in calibration.recovery(truth, samples))
    table = table.assign(p_uniform=curves.p, calibrated=curves.inside, correlation=correlation, error=error)
    return RankTests(table, ranks, curves)


def has_one_truth(result: Result) -> bool:
    """Whether all cases were simulated at one θ. That measures repeatability, not calibration."""
    return result.truth is not None and not np.ptp(result.truth, axis=0).any()


def repeatability(posteriors: Posteriors) -> pd.DataFrame:
    """The MAPs' mean and standard deviation over cases simulated at one θ: the paper's MAP uncertainty."""
    result, maps = posteriors.result, posteriors.maps
    assert result is not None and result.truth is not None
    table = pd.DataFrame({"parameter": posteriors.parameters, "truth": result.truth[0]})
    return table.assign(mean=maps.mean(axis=0), sd=maps.std(axis=0, ddof=1), uninformed=posteriors.vague())
