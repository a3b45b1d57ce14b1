from dataclasses import replace

import numpy as np
import pytest
from support.studies import made_up_study, simulated, unfitted, with_donors, with_fields

from hpc_abc.analysis.cautions import study_cautions
from hpc_abc.analysis.checks import confounding_table, convergence_table
from hpc_abc.analysis.residuals import fit_table, residual_table, shared_residuals
from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.models.platelet.donors import MEASURED, Donor
from hpc_abc.running.format1 import upgraded


def scaled(study, factors):
    """The study, with its one donor's rows multiplied."""
    return with_donors(
        study, lambda d: Donor.from_rows(d.name, d.group, d.rows()[:, 0], d.rows()[:, 1:] * factors, {})
    )


@pytest.mark.parametrize("protocol", ["calibrated", "paper"])
def test_a_fit_and_a_misfit(protocol):
    study = made_up_study({"": 1}, protocol=protocol)
    study["D0"].samples[:, 6] *= 2  # off the edge of either prior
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
    study = with_fields(study, simulated=simulated(study) * [[1, 1.05, 1, 1], [1] * 4, [1] * 4])
    # every donor leans, but by no more than noise could
    assert not shared_residuals(study)["systematic"].any()
    study = with_fields(study, simulated=simulated(study) * [[1, 1.08, 1, 1], [1] * 4, [1] * 4])
    assert set(fit_table(study)["fit"]) == {"ok"}
    (caution,) = study_cautions(study)
    assert "fit: size at 20 s (-" in caution


def test_failed_predictive_draws_are_left_out_and_counted():
    study = made_up_study({"": 3})
    draws = simulated(study)
    draws[1, :3], draws[1, 3:5, 0, 0], draws[2] = np.nan, np.inf, np.nan
    study = with_fields(study, simulated=draws)
    table = fit_table(study)
    assert list(table["fit"]) == ["ok", "ok", "failed"]
    assert np.isfinite(table.loc[1, ["p_value", "rms_residual"]].astype(float)).all()
    assert list(convergence_table(upgraded(study))["failed"]) == [0, 5, 100]  # as a run now counts them


def test_a_posterior_from_few_lineages_is_named():
    study = made_up_study({"": 3})
    assert study_cautions(study) == []
    study["D1"].record.ancestor[:] = study.samples[1, :, 0].argsort().argsort() // 20
    study["D2"].record.ancestor[:] = 0
    assert study_cautions(study) == ["Too few particles, so these posteriors may be too narrow: D1 and D2."]


def test_mass_on_an_edge_is_named():
    study = made_up_study({"": 2})
    study["D1"].samples[:80, 4] = 10.9
    assert list(convergence_table(study)["piled"]) == ["", "aT:high"]


def test_only_a_setting_that_follows_the_groups_is_confounded():
    study = made_up_study({"a": 8, "b": 8})
    facts = [{"site": "xy"[i < 8], "batch": str(i % 2), "lab": "one", "id": f"n{i}"} for i in range(16)]
    table = confounding_table(with_donors(study, lambda d: replace(d, recorded=facts[int(d.name[1:])])))
    assert dict(table[["setting", "confounded"]].to_numpy()) == {"batch": False, "id": False, "site": True}


def test_shear_is_confounded_in_the_real_cohort(reference):
    table = confounding_table(unfitted(read_cohort(reference / "data/cohort48.csv"))).set_index("setting")
    assert table.loc["shear", "confounded"]
