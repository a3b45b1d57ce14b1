import numpy as np
import pandas as pd
import pytest
from support.studies import made_up_study, with_fields

from hpc_abc.analysis.predictions import band_table, score_table


@pytest.fixture
def study():
    """Its donor lacks 120 s. The noise-free draws hit the data; the noisy ones are 3 and 4 too high."""
    study = made_up_study({"": 1})
    case = study.first.case
    exact = np.broadcast_to(np.nan_to_num(case.observed), study.first.simulated.shape).copy()
    case.observed[1] = np.nan
    return with_fields(study, simulated=[exact], predictive=[exact + np.array([[3], [999], [4]])])


def test_scores_use_the_donors_own_times_and_the_chosen_draws(study):
    table = pd.concat([score_table({"noisy": study}), score_table({"exact": study}, noise_free=True)])
    assert list(table) == ["store", "donor", "clusters", "size", "nap", "synthetic"]
    np.testing.assert_allclose(table[["clusters", "size", "nap"]], [[10] * 3, [0] * 3])


def test_bands_have_a_row_for_each_measured_value(study):
    table = band_table({"a": study})
    assert table["time"].tolist() == [20, 300] * 3
    np.testing.assert_allclose(table["median"] - table["observed"], [3, 4] * 3)


def test_failed_simulations_are_left_out(study):
    study.first.predictive[:10] = np.nan
    np.testing.assert_allclose(score_table({"a": study})["nap"], 10)
    assert band_table({"a": study})["low"].notna().all()
    study.first.predictive[:] = np.nan
    assert score_table({"a": study})["nap"].isna().all()
