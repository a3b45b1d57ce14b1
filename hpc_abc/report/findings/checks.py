"""How far to trust a study: information, convergence and confounding, and all that in a few sentences."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from hpc_abc.analysis import information
from hpc_abc.analysis.confounding import association
from hpc_abc.analysis.groups import LEVEL
from hpc_abc.files.stores.study import Study
from hpc_abc.files.tables.export import printable
from hpc_abc.models.platelet import PARAMETERS
from hpc_abc.models.platelet.donors import Cohort
from hpc_abc.problem.sample import UNRELIABLE_STOPS
from hpc_abc.report.findings.copies import copies
from hpc_abc.report.findings.fit import fit_table, for_each_donor, shared_residuals
from hpc_abc.report.findings.lookalikes import study_doubts
from hpc_abc.report.findings.posteriors import Posteriors, marked, prior_quantiles
from hpc_abc.wording import first_few, listed

MEASURED_VALUES = "which values were measured"
NAMED = 8  # donors, in one sentence


def information_table(study: Study) -> pd.DataFrame:
    """donor, group, each parameter's posterior over prior standard deviation, and the uninformed ones."""
    ratios = information.spread_ratio(prior_quantiles(study))
    table = pd.DataFrame(ratios, columns=[f"spread_{name}" for name in PARAMETERS])
    return for_each_donor(study, table.assign(uninformed=marked(PARAMETERS, ratios > information.UNINFORMED)))


def convergence_table(study: Study) -> pd.DataFrame:
    """mc_error is that of the worst parameter's mean, in posterior standard deviations.

    edge_mass is the most that any parameter has on one edge of its prior; `piled` names those with too much.
    """
    edges = tuple(f"{name}:{side}" for side in ("low", "high") for name in PARAMETERS)
    rows = []
    for run, quantiles, simulated in zip(
        study.samples.runs.values(), prior_quantiles(study), study.simulated, strict=True
    ):
        mass = information.edge_mass(quantiles).reshape(1, -1)
        rows.append(
            {
                "converged": run.stop not in UNRELIABLE_STOPS,
                "stop": run.stop,
                "simulations": run.simulations,
                "failed": run.failures.total + (~np.isfinite(simulated).all(axis=(1, 2))).sum(),
                "distinct": run.distinct,
                "acceptance": run.acceptance,
                "mc_error": information.monte_carlo_error(quantiles, run.ancestor).max(),
                "log_evidence": run.log_evidence,
                "edge_mass": mass.max(),
                "piled": marked(edges, mass > information.PILED)[0],
            }
        )
    return for_each_donor(study, pd.DataFrame(rows))


def confounding_table(cohort: Cohort) -> pd.DataFrame:
    """A row for each recorded setting that varies: its tie to the groups from 0 to 1, p, and `confounded`."""
    labelled = np.array([bool(donor.group) for donor in cohort.donors])
    groups = np.array([donor.group for donor in cohort.donors])
    settings = pd.DataFrame([donor.recorded for donor in cohort.donors]).sort_index(axis=1)
    settings = settings.drop(columns="subgroup", errors="ignore")  # a finer label, not a setting
    settings[MEASURED_VALUES] = [f"{np.packbits(np.isnan(x)).tobytes()!r}" for x in cohort.grid()]
    rows = []
    for name, column in settings.items():
        known = labelled & column.notna().to_numpy()
        if column[known].nunique() > 1 and len(set(groups[known])) > 1:
            numbers = pd.to_numeric(column[known], errors="coerce").to_numpy(float)
            values = numbers if np.isfinite(numbers).all() else column[known].to_numpy(str)
            rows.append((name, *association(values, groups[known])))
    table = pd.DataFrame(rows, columns=["setting", "association", "p"])
    return table.assign(confounded=table["p"] < LEVEL)


def _some(names: Iterable[str]) -> str:
    return listed(map(printable, names), NAMED)


def is_misfit(fit: pd.DataFrame) -> pd.Series:
    """For each row of `fit_table`, whether the donor's parameters mean little."""
    return fit["fit"].isin(["misfit", "failed"])


def is_rough(convergence: pd.DataFrame) -> pd.Series:
    """For each row of `convergence_table`, whether too few lineages survived. With one, the error is NaN."""
    return convergence["converged"] & ~(convergence["mc_error"] <= information.ROUGH)


def systematic_errors(study: Study) -> list[str]:
    """The values that lie to one side of the fit across donors, as in "size at 20 s (+12%)"."""
    rows = shared_residuals(study).query("systematic").itertuples()
    return [f"{row.output} at {row.time:g} s ({np.expm1(row.residual):+.0%})" for row in rows]


def copied_values(study: Study) -> str:
    """The measurements that seem to be copies of others, or nothing."""
    return first_few(copies(study.cohort, study.settings.noise), NAMED)


def piled_donors(convergence: pd.DataFrame) -> list[str]:
    """From `convergence_table`, as in "V1 (pAg low)"."""
    piled = convergence[convergence["piled"] != ""]
    return list(piled["donor"] + " (" + piled["piled"].str.replace(" ", ", ").str.replace(":", " ") + ")")


def study_cautions(study: Study) -> list[str]:
    """What bears on every result of this study, in plain words."""
    fit, cautions = fit_table(study), study.samples.warnings()
    if len(misfit := fit["donor"][is_misfit(fit)]):
        cautions.append(
            f"The model does not fit {len(misfit)} of the study's {len(fit)} donors, "
            f"so their parameters mean little: {_some(misfit)}."
        )
    if len(suspects := fit[fit["suspect"] != ""]):
        cautions.append(
            f"Possibly mistyped in the study: {_some(suspects['donor'] + ' ' + suspects['suspect'])}."
        )
    if copied := copied_values(study):
        cautions.append(f"Possibly copied, and not measured: {copied}.")
    convergence = convergence_table(study)
    if piled := piled_donors(convergence):
        cautions.append(f"The true value may lie beyond the edge of the prior in {_some(piled)}.")
    cautions += study_doubts(study)
    if len(rough := fit["donor"][is_rough(convergence)]):
        cautions.append(f"Too few particles, so these posteriors may be too narrow: {_some(rough)}.")
    if leans := systematic_errors(study):
        cautions.append(f"Across donors, these values lie to one side of the model's fit: {_some(leans)}.")
    confounding = confounding_table(study.cohort)
    if len(settings := confounding["setting"][confounding["confounded"]]):
        cautions.append(
            f"Confounded with the groups, and so a possible cause of any difference: {_some(settings)}."
        )
    if study.shard.total > 1:
        cautions.append(f"This is only shard {study.shard} of a study.")
    return cautions


def cautions(posteriors: Posteriors) -> list[str]:
    """The same for any posteriors, with what their source adds."""
    notes = ["The study's donors are synthetic."] * posteriors.synthetic
    if posteriors.saw_labels:
        notes.append(
            "DSSL has already seen the group labels, and they shaped these posteriors. So p-values are too "
            "small, and no score from the posteriors is truly held out."
        )
    if posteriors.study is not None:
        return notes + study_cautions(posteriors.study)
    unknown = "whether the labels shaped its estimates, or whether the model fits"
    if posteriors.uninformed is None:
        unknown = "which parameters the data inform, " + unknown
    return [*notes, f"A plain table does not say {unknown}."]
