"""What can be asked of the cohort model, and the messages for what cannot."""

import numpy as np
import pytest
from support.studies import made_up_study

from hpc_abc.analysis.design import Question, make_design, pairing_columns
from hpc_abc.errors import InputError
from hpc_abc.problem.case import Case

MODEL = made_up_study({"": 1}).model


def design(question=None, groups="aaaabbbb", **columns):
    cells = [{name: str(x[i]) for name, x in columns.items() if x[i] != "-"} for i in range(len(groups))]
    cases = [Case(f"D{i}", np.ones(1), {}, group, cells[i]) for i, group in enumerate(groups)]
    return make_design(MODEL, cases, question or Question())


@pytest.mark.parametrize(
    ("question", "cells", "message"),
    [
        (Question(("site",)), "xxxxxxxx", "'site' is the same for all donors"),
        (Question(("site",)), "xy---x--", "'site' is missing for 5 of the 8"),
        (Question(("site",)), "xxxxyyyy", "'site' follows the groups exactly"),
        (Question(("site",)), "12346789", "'site' has ranges in the groups that do not meet"),
        (Question(("site",)), "1827364>", "'site' holds numbers, but .* has '>'"),
        (Question(("site",)), "pqrstuvp", "too few to adjust for each value of 'site'"),
        (Question(("sight",)), "xyxyxyxy", "unknown column 'sight'"),
        (Question(paired="site"), "pqrstuvw", "'site' pairs nothing"),
        (Question(paired="site"), "xxxxyyyy", "'site' is the same as the groups"),
    ],
)
def test_a_column_that_cannot_serve_is_named(question, cells, message):
    with pytest.raises(InputError, match=message):
        design(question, site=cells)


def test_case_parts_genotypes_and_no_other_values():
    for cells, levels in (["Aa", "aa"], 2), (["Male", "male", "f", "F"], 2):
        (covariate,) = design(Question(("x",)), x=cells * 4).covariates
        assert len(covariate.levels) == levels


def test_a_donor_with_no_partner_or_no_value_is_named():
    assert "D3 and D7" in design(Question(paired="Subject"), subject="pqrspqrt").notes[0]
    found = design(Question(("site",)), site="xy-yxyxy")
    assert "D2" in found.notes[0] and len(found.cases) == 7


def test_a_pairing_is_pointed_out_and_visits_within_a_group_are_tied_unasked():
    assert pairing_columns(design(subject="pqrspqrs", sex="mfmfmfmf", age=range(8))) == ["subject"]
    assert design(subject="pqrspqrs").paired is None
    assert list(design(subject="ppqqrrss").layout.persons) == [0, 0, 1, 1, 2, 2, 3, 3]


def test_shear_is_adjusted_for_unless_it_is_declined_and_may_be_lost_in_the_groups():
    shear = [100, 100, 400, "400.0", 400, 400, 400, 400]
    found = design(shear=shear)
    assert found.setting == "at shear 400" and not found.entangled("b", "a")
    assert list(found.comparable(["a", "b"])) == [False] * 2 + [True] * 6
    assert not design(Question(("none",)), shear=shear).adjusted
    three = design(groups="aaabbbccc", shear=[100] * 3 + [400] * 6)
    assert three.entangled("b", "a") == ["shear"] and not three.entangled("c", "b")


def test_a_group_beyond_the_others_range_of_a_quantity_is_not_compared_by_extrapolation():
    found = design(Question(("age",)), groups="aaabbbccc", age=[20, 25, 30, 28, 33, 40, 60, 65, 70])
    assert not found.entangled("b", "a") and found.entangled("c", "b") == ["age"]


def test_a_new_donor_needs_a_shear_that_the_study_has():
    found = design(shear=[400] * 8)
    assert "no shear of 100, only 400" in found.lacks(Case("new", np.ones(1), covariates={"shear": "100"}))
    assert not found.lacks(Case("new", np.ones(1)))
