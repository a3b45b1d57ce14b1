import contextlib

import numpy as np
import pytest
from hypothesis import given
from support.edits import edited

from hpc_abc.errors import InputError
from hpc_abc.models.cardiac.drug_table import read_doses

HEADER = "drug,current,IC50 (uM),Hill,concentration (uM)\n"
CLEAN = HEADER + "A,ikr.g,0.5,1,0.5 1.5\nA,ical.g,1.5,2,\nB,ikr.g,2,1,6\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("drugs") / "drugs.csv"

    def read(text, concentrations=None):
        path.write_text(text, encoding="utf-8")
        return read_doses(path, concentrations)

    return read


def test_each_dose_blocks_by_hills_equation(read):
    doses = read(CLEAN)
    assert (doses.drugs, doses.currents, doses.unit) == (("A", "A", "B"), ("ical.g", "ikr.g"), "µM")
    assert doses.concentrations.tolist() == [0.5, 1.5, 6]
    np.testing.assert_allclose(doses.remaining, [[0.9, 0.5], [0.5, 0.25], [1, 0.25]])


@pytest.mark.parametrize(
    "text",
    [
        "Compound;Channel;IC50_µM;nH;Conc [μmol/L]\nA;ikr.g;0,5;1;1,5 0,5\na;ical.g;1,5;2;0\nB;ikr.g;2;1;6\n",
        'drug,current,IC50,Hill,concentrations,unit\nA,ikr.g,.5,1,"0.5,1.5",uM\n'
        "A,ical.g,1.5,2,,uM\nB,ikr.g,2,1,6,uM\n",
        'drug,current,IC50,Hill,conc\nA,ikr.g,0.5 uM,1,"0, 0.5, 1.5 uM"\n'
        "A,ical.g,1.5uM,2,NA\nB,ikr.g,2 uM,1,6 uM\n",
        HEADER + "A,ikr.g,0.5,1,0.5\nA,ikr.g,0.5,1,1.5\nA,ical.g,1.5,2,0.5\nB,ikr.g,2,1,\nB,,,,6\n",
    ],
)
def test_other_ways_of_typing_it_read_the_same(read, text):
    np.testing.assert_equal(read(text), read(CLEAN))


def test_the_option_gives_every_drug_its_concentrations(read):
    assert read(CLEAN, "10, 1,2").concentrations.tolist() == [1, 2, 10] * 2
    with pytest.raises(InputError, match="in the unit of the IC50s"):
        read(CLEAN, "10nM")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("IC50 (uM)", "IC50 (nM)"), "mixed units: the column IC50 is in nM, but .* is in µM"),
        (CLEAN.replace("IC50 (uM)", "IC50 (ng/ml)"), "mixed units: the column IC50 is in ng/ml"),
        (CLEAN.replace(",2,1,6", ",2 mM,1,6"), "mixed units: IC50 in row 4 is in mM"),
        (CLEAN.replace("0.5 1.5", "500 nM; 1.5 uM"), "mixed units: concentration in row 2 is in nM"),
        ("drug,current,IC50,unit,Hill,conc\nA,k,1,nM,1,1\nB,k,1,uM,1,1\n", "mixed units: .*row 2.*row 3"),
        (CLEAN.replace("concentration (uM)", "concentration"), "has no unit.* may be mixed"),
        (CLEAN.replace("IC50 (uM)", "pIC50"), "no column 'IC50'"),
        (CLEAN.replace("(uM)", "(log nM)"), "not their logarithms"),
        (CLEAN.replace("Hill", "slope"), "no column 'Hill'"),
        (CLEAN.replace("0.5 1.5", '"1,5"'), "row 2: .* comma is ambiguous"),
        (CLEAN.replace("0.5 1.5", "1 000"), "row 2: concentration is '1 000'"),
        (CLEAN.replace(",2,1,6", ",>100,1,6"), "row 4: IC50 is '>100'"),
        (CLEAN.replace(",2,1,6", ",0,1,6"), "row 4: .* IC50 above 0"),
        (CLEAN.replace(",2,1,6", ",2,,6"), "row 4: Hill"),
        (CLEAN.replace(",2,1,6", ",2,1,"), "'B' has no concentration"),
        (CLEAN.replace("ical.g", "ikr.g"), "row 3: 'A' already has another IC50"),
        (CLEAN.replace("A,ical", ",ical"), "row 3: drug is empty"),
    ],
)
def test_bad_tables_name_their_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(edited(CLEAN))
def test_any_edit_gives_shares_or_a_message(read, text):
    with contextlib.suppress(InputError):
        doses = read(text)
        assert ((doses.remaining >= 0) & (doses.remaining <= 1)).all() and (doses.concentrations > 0).all()
