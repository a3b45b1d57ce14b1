from dataclasses import replace

import numpy as np
import pytest
from support.studies import made_up_study

from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.models.platelet.donors import MEASURED, Donor
from hpc_abc.report.findings.checks import confounding_table, convergence_table, study_cautions
from hpc_abc.report.findings.fit import fit_table, residual_table, shared_residuals


def scaled(study, factors):
    """The study, with its one donor's rows multiplied."""
    (donor,) = study.cohort.donors
    rows = donor.rows()
    changed = Donor.from_rows(donor.name, donor.group, rows[:, 0], rows[:, 1:] * factors, {})
    return replace(study, cohort=replace(study.cohort, donors=(changed,)))


@pytest.mark.parametrize("protocol", ["calibrated", "paper"])
def test_a_fit_and_a_misfit(protocol):
    study = made_up_study({"": 1}, protocol=protocol)
    study.samples.runs["D0"].theta[:, 6] *= 2  # off the edge of either prior
    assert list(fit_table(study)["fit"]) == ["ok"]
    assert study_cautions(study) == []
    wrong = scaled(study, [2, 0.4, 1, 1])
    assert fit_table(wrong)[["fit", "suspect"]].to_numpy().tolist() == [["misfit", ""]]
    assert "does not fit 1" in study_cautions(wrong)[0]


@pytest.mark.parametrize("factor", [10, 0.1])
@pytest.mark.parametrize(("row", "column"), [(0, 2), (0, 3), (1, 0), (1, 2), (2, 1), (3, 2)])
def test_a_slipped_decimal_point_is_named(row, column, factor):
    factors = np.ones((4, 4))
    factors[row, column] = factor
    study = scaled(made_up_study({"": 1}), factors)
    name = f"{MEASURED[column]} at {[0, 20, 120, 300][row]} s"
    assert fit_table(study)[["fit", "suspect"]].to_numpy().tolist() == [["suspect value", name]]
    assert name in study_cautions(study)[0]
    assert residual_table(study)["residual"].abs().max() == pytest.approx(np.log(10), abs=0.1)


def test_a_small_error_that_all_donors_share_is_named():
    study = made_up_study({"": 24})
    study.simulated[:, :, 0, 1] *= 1.05  # every donor leans, but by no more than noise could
    assert not shared_residuals(study)["systematic"].any()
    study.simulated[:, :, 0, 1] *= 1.08
    assert set(fit_table(study)["fit"]) == {"ok"}
    (caution,) = study_cautions(study)
    assert "fit: size at 20 s (-" in caution


def test_failed_predictive_draws_are_left_out_and_counted():
    study = made_up_study({"": 3})
    study.simulated[1, :3], study.simulated[1, 3:5, 0, 0], study.simulated[2] = np.nan, np.inf, np.nan
    table = fit_table(study)
    assert list(table["fit"]) == ["ok", "ok", "failed"]
    assert np.isfinite(table.loc[1, ["p_value", "rms_residual"]].astype(float)).all()
    assert list(convergence_table(study)["failed"]) == [0, 5, 100]


def test_a_posterior_from_few_lineages_is_named():
    study = made_up_study({"": 3})
    assert study_cautions(study) == []
    study.samples.runs["D1"].ancestor[:] = study.posterior[1, :, 0].argsort().argsort() // 20
    study.samples.runs["D2"].ancestor[:] = 0
    assert study_cautions(study) == ["Too few particles, so these posteriors may be too narrow: D1 and D2."]


def test_mass_on_an_edge_is_named():
    study = made_up_study({"": 2})
    study.samples.runs["D1"].theta[:80, 4] = 10.9
    assert list(convergence_table(study)["piled"]) == ["", "aT:high"]


def test_only_a_setting_that_follows_the_groups_is_confounded():
    cohort = made_up_study({"a": 8, "b": 8}).cohort
    facts = [{"site": "xy"[i < 8], "batch": str(i % 2), "lab": "one", "id": f"n{i}"} for i in range(16)]
    donors = tuple(replace(donor, recorded=fact) for donor, fact in zip(cohort.donors, facts, strict=True))
    table = confounding_table(replace(cohort, donors=donors))
    assert dict(table[["setting", "confounded"]].to_numpy()) == {"batch": False, "id": False, "site": True}


def test_shear_is_confounded_in_the_real_cohort(reference):
    table = confounding_table(read_cohort(reference / "data/cohort48.csv")).set_index("setting")
    assert table.loc["shear", "confounded"]
