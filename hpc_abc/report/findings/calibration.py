"""The results of simulation-based calibration, for a platelet study or for any other model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis import calibration
from hpc_abc.analysis.modes import to_coordinates
from hpc_abc.files.stores.study import Study
from hpc_abc.models.platelet import PARAMETERS
from hpc_abc.problem.batch import generator
from hpc_abc.report.findings.posteriors import Posteriors, logarithmic_parameters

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


def calibrate(parameters: Sequence[str], truth: np.ndarray, samples: np.ndarray) -> RankTests:
    """From truth (runs, parameters), drawn from the prior, and samples (runs, draws, parameters)."""
    rng = generator("calibration")
    marginal, joint = (
        calibration.truth_ranks(truth, samples, rng),
        calibration.tarp_ranks(truth, samples, rng),
    )
    ranks = np.column_stack([marginal, joint])
    curves = calibration.uniformity(ranks, rng)
    table = pd.DataFrame({"parameter": [*parameters, JOINT]})
    for percent in (50, 90):
        # TARP's regions are balls around its random points, so they start at rank 0.
        level = percent / 100
        table[f"coverage_{percent}"] = [*calibration.coverage(marginal, level), (joint <= level).mean()]
    correlation, error = (pd.Series(values) for values in calibration.recovery(truth, samples))
    table = table.assign(p_uniform=curves.p, calibrated=curves.inside, correlation=correlation, error=error)
    return RankTests(table, ranks, curves)


def calibrate_study(study: Study, narrow: float = 1.0) -> RankTests:
    """Of a store from `validate`. As a control, `narrow` first shrinks each posterior about its mean."""
    assert study.truth is not None
    logarithmic = logarithmic_parameters(study.settings)
    truth = to_coordinates(study.truth[:, : len(PARAMETERS)], logarithmic)
    samples = to_coordinates(study.posterior, logarithmic)
    samples -= (1 - narrow) * (samples - samples.mean(axis=1, keepdims=True))
    return calibrate(PARAMETERS, truth, samples)


def has_one_truth(study: Study) -> bool:
    """Whether all donors were simulated at one θ. That measures repeatability, not calibration."""
    return study.truth is not None and not np.ptp(study.truth, axis=0).any()


def repeatability(posteriors: Posteriors) -> pd.DataFrame:
    """The MAPs' mean and standard deviation over donors simulated at one θ: the paper's MAP uncertainty."""
    study, maps = posteriors.study, posteriors.maps
    assert study is not None and study.truth is not None
    table = pd.DataFrame({"parameter": PARAMETERS, "truth": study.truth[0, : len(PARAMETERS)]})
    return table.assign(mean=maps.mean(axis=0), sd=maps.std(axis=0, ddof=1), uninformed=posteriors.vague())
