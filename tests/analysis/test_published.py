"""Tables 1 to 3 of Dutta et al. 2022, from the authors' MAPs."""

import numpy as np
import pytest

from hpc_abc.analysis.comparisons import group_tests
from hpc_abc.analysis.diagnosis import held_out_table
from hpc_abc.running.reading import read_posteriors


@pytest.fixture
def published(reference):
    return read_posteriors(reference / "data/published_map.csv")


def test_table_1(published):
    table = group_tests(published).set_index(["comparison", "parameter"])
    np.testing.assert_allclose(table.loc["all", "H"], [2.73, 9.31, 0.0236, 1.43, 4.99, 3.72, 8.51], rtol=4e-3)
    expected = [0.256, 0.00951, 0.988, 0.490, 0.0826, 0.156, 0.0142]
    np.testing.assert_allclose(table.loc["all", "p"], expected, rtol=4e-3)
    pairs = [("dialysis vs healthy", "aT"), ("COPD vs healthy", "pAg")]
    pairs += [("dialysis vs COPD", "pAg"), ("dialysis vs COPD", "vNAP")]
    np.testing.assert_allclose(table.loc[pairs, "H"], [3.84, 7.36, 6.38, 7.36], atol=0.005)
    assert table.loc[pairs[0], "p_adjusted"] == pytest.approx(0.23, abs=0.005)


def test_table_2(published):
    found = group_tests(published).query("discriminates and comparison != 'all'")
    assert found[["comparison", "parameter"]].to_numpy().tolist() == [
        ["COPD vs healthy", "pAg"],
        ["dialysis vs COPD", "pAg"],
        ["dialysis vs COPD", "vNAP"],
    ]


def test_table_3(published):
    table = held_out_table(published).query("classifier == 'nearest median'")
    columns = ["group", "parameter", "sensitivity_in_sample", "specificity_in_sample"]
    assert table[columns].to_numpy().tolist() == [
        ["COPD", "pAg", 0.75, 0.75],
        ["dialysis", "aT", 0.5625, 0.625],
    ]
