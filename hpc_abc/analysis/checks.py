"""What each posterior has learned, whether its sampler converged, and what else follows the groups."""

import numpy as np
import pandas as pd

from hpc_abc.analysis import information
from hpc_abc.analysis.confounding import association
from hpc_abc.analysis.coordinates import to_coordinates
from hpc_abc.analysis.groups import LEVEL
from hpc_abc.analysis.measurements import Measurements
from hpc_abc.analysis.posteriors import marked
from hpc_abc.analysis.residuals import for_each_case
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Result

MEASURED_VALUES = "which values were measured"


def information_table(result: Result) -> pd.DataFrame:
    """For each case: each parameter's posterior over prior standard deviation, and the uninformed ones."""
    names, ratios = result.model.names, information.spread_ratios(result)
    table = pd.DataFrame(ratios, columns=[f"spread_{name}" for name in names])
    return for_each_case(result, table.assign(uninformed=marked(names, ratios > information.UNINFORMED)))


def convergence_table(result: Result) -> pd.DataFrame:
    """mc_error is that of the worst parameter's mean, in posterior standard deviations.

    edge_mass is the most that any parameter has on one edge of its prior; `piled` names those with too much.
    """
    model, rows = result.model, []
    edges = tuple(f"{name}:{side}" for side in ("low", "high") for name in model.names)
    logarithmic = information.logarithmic_parameters(result)
    coordinates = (to_coordinates(np.asfortranarray(draws), logarithmic) for draws in result.each_sample())
    # Nothing lies beyond the last of a discrete parameter's values.
    known = ~information.discrete_parameters(model) & np.isfinite(model.prior_quantiles).all(axis=0)
    masses = np.hstack(list(information.edge_mass(information.prior_levels(result)) * known))
    piled = marked(edges, masses > information.PILED)
    for posterior, draws, mass, sides in zip(result.values(), coordinates, masses, piled, strict=True):
        run = posterior.record
        rows.append(
            {
                "converged": run.converged,
                "stop": run.stop,
                "route": run.route,
                "simulations": run.simulations,
                "failed": run.failures.total,
                "distinct": run.distinct,
                "acceptance": run.acceptance,
                "mc_error": information.monte_carlo_error(draws, run.ancestor).max(),
                "log_evidence": run.log_evidence,
                "log_evidence_error": run.log_evidence_error,
                "edge_mass": mass.max() if known.any() else np.nan,
                "piled": sides,
                "mean_error": run.mean_error,
                "spread_error": run.spread_error,
            }
        )
    return for_each_case(result, pd.DataFrame(rows))


def recorded_settings(model: Model, case: Case) -> dict[str, object]:
    """Its covariates, and the conditions that are one number or word, such as the dose."""
    return {**case.covariates, **{name: x for name, x in model.design(case).items() if np.isscalar(x)}}


def confounding_table(result: Result) -> pd.DataFrame:
    """A row for each recorded setting that varies: its tie to the groups from 0 to 1, p, and `confounded`."""
    model, cases = result.model, result.cohort.cases
    groups = np.array([case.group for case in cases])
    settings = pd.DataFrame([recorded_settings(model, case) for case in cases])
    settings = settings.drop(columns=list(model.finer_labels), errors="ignore").sort_index(axis=1)
    settings[MEASURED_VALUES] = [np.packbits(gaps).tobytes().hex() for gaps in _gaps(result)]
    rows = []
    for name, column in settings.items():
        known = (groups != "") & column.notna().to_numpy()
        if column[known].nunique() > 1 and len(set(groups[known])) > 1:
            numbers = pd.to_numeric(column[known], errors="coerce").to_numpy(float)
            is_quantity = name != MEASURED_VALUES and np.isfinite(numbers).all()
            values = numbers if is_quantity else column[known].to_numpy(str)
            rows.append((name, *association(values, groups[known])))
    table = pd.DataFrame(rows, columns=["setting", "association", "p"])
    return table.assign(confounded=table["p"] < LEVEL)


def _gaps(result: Result) -> np.ndarray:
    data = Measurements.of(result)
    return np.isnan(data.grid[:, data.series[0].start :])
