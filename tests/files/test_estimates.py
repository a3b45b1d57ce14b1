import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from support.edits import edited

from hpc_abc.errors import InputError
from hpc_abc.files.tables.estimates import read_estimates
from hpc_abc.files.tables.export import to_csv
from hpc_abc.models.platelet import PARAMETERS, UNITS


def read_donors(path):
    return read_estimates(path, {name: UNITS[name] for name in PARAMETERS}, "donor")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("estimates") / "H01.csv"

    def read(table):
        path.write_text(table if isinstance(table, str) else to_csv(table), encoding="utf-8")
        return read_donors(path)

    return read


def draws(count):
    return pd.DataFrame(np.random.default_rng(0).lognormal(-3, 3, (count, 7)), columns=PARAMETERS)


def test_exported_maps_read_back_exactly(read):
    table = draws(3).assign(
        donor=["007", "=1+1", "NA"], group=["a", "", "-b"], uninformed=["pAd pT", "", "aT"]
    )
    estimates = read(table[::-1])
    assert len(estimates.samples[0]) == 1 and estimates.parameters == tuple(PARAMETERS)
    assert (estimates.cases, estimates.groups) == (("007", "=1+1", "NA"), ("a", "", "-b"))
    assert estimates.uninformed == (("pAd", "pT"), (), ("aT",))
    np.testing.assert_array_equal(np.vstack(estimates.samples), draws(3))


def test_a_parameter_with_a_space_in_its_name_keeps_its_mark(tmp_path):
    rows = ["case,rate,growth rate,uninformed", "a,1,2,Growth  rate", "b,2,1,rate growth rate", "c,1,1,rate"]
    (path := tmp_path / "maps.csv").write_text("\n".join(rows))
    assert read_estimates(path, {}).uninformed == (("growth rate",), ("rate", "growth rate"), ("rate",))


def test_samples_belong_to_their_donor_in_any_order(read):
    table = draws(60).assign(donor=["A", "B"] * 30)
    estimates, shuffled = read(table), read(table.sample(frac=1, random_state=1))
    assert len(estimates.samples[0]) > 1
    np.testing.assert_array_equal(estimates.samples, shuffled.samples)
    assert set(estimates.samples[1][:, 0]) == set(table.pAd[1::2])


def test_samples_without_a_donor_are_named_after_the_file(read):
    estimates = read(draws(30))
    assert (estimates.cases, estimates.groups, estimates.samples[0].shape) == (("H01",), ("",), (30, 7))


def test_any_models_parameters_and_cases(tmp_path):
    (tmp_path / "maps.csv").write_text("Subject ID,ka (1/min)\nS10,1\nS9,2\n")
    estimates = read_estimates(tmp_path / "maps.csv", {"ka": "1/h", "V": "l"}, "subject")
    assert (estimates.cases, np.ravel(estimates.samples).tolist()) == (("S9", "S10"), [120, 60])


def test_some_parameters_in_other_units(read):
    estimates = read("Donor;VAP (mm/s);pad (1/min)\nA;3,5;60\n")
    assert (estimates.parameters, estimates.samples[0].tolist()) == (
        ("pAd", "vAP"),
        [[pytest.approx(1), 0.0035]],
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("donor,pAd\nA,1\nB,2\nA,3\n", "row 4: donor 'A' has 2 row"),
        ("donor,pAd\nA,1\n" + "B,2\n" * 30, "row 2: donor 'A' has 1 row"),
        ("donor,pAd\nA,NA\n", "row 2: pAd is 'NA'"),
        ("donor,pAd\nA,-1\n", "negative"),
        ("donor,pAd,pAgg\nA,1,2\n", "no column 'pAg'. Is it 'pAgg'"),
        ("group,pAd\n" + "a,1\nb,2\n" * 20, "no column 'donor'"),
        (draws(30).assign(patient=["A", "B"] * 15), "If 'patient' names the donors"),
        (draws(30).assign(weight=np.arange(30)), "equally weighted"),
    ],
)
def test_bad_tables_are_refused(read, table, message):
    with pytest.raises(InputError, match=message):
        read(table)


@given(edited("donor,group,pAd,vAP\nA,ill,110.5,3e-3\nB,,20,0.004\n"))
def test_any_edit_gives_finite_estimates_or_a_message(read, text):
    with contextlib.suppress(InputError):
        assert np.isfinite(read(text).samples).all()


def test_the_published_tables(reference):
    maps = read_donors(reference / "data/published_map.csv")
    assert [len(draws) for draws in maps.samples] == [1] * 48
    assert set(maps.groups) == {"healthy", "dialysis", "COPD"}
    assert read_donors(reference / "data/published_posterior_BPCOe68.csv").samples[0].shape == (511, 7)
