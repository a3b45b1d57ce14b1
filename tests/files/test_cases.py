import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.edits import edited

from hpc_abc.errors import InputError
from hpc_abc.files.tables.cases import read_cases

HEADER = "Subject,Arm,Wt,Dose,Time,conc\n"
ROWS = "S10,fed,71,4.5,2,8.3\nS9,fasting,64,3,1,\nS10,,,,0.5,4.1\nS9,fasting,64,3.0,3,3.2\n"
TABLE = HEADER + ROWS
ROLES = {
    "case": "Subject",
    "outputs": ["conc"],
    "conditions": {"t": "Time"},
    "constants": {"dose": "Dose"},
    "group": "Arm",
}
CASES = [
    ("S10", [8.3, 4.1], {"t": [2, 0.5], "dose": 4.5}, "fed", {"Wt": "71"}),
    ("S9", [np.nan, 3.2], {"t": [1, 3], "dose": 3}, "fasting", {"Wt": "64"}),
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("cases") / "cases.csv"

    def read(text, **roles):
        path.write_text(text, encoding="utf-8")
        return read_cases(path, **ROLES | roles)

    return read


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        (TABLE, {}),
        (TABLE, {"case": "SUBJECT", "outputs": ["Conc."], "constants": {"dose": "dose"}}),
        ("Study 3, all times in minutes\n\n" + TABLE.replace(",", ";").replace(".", ","), {}),
        ("subject,ARM,Wt,Dose (mg/kg),Time [h],conc (%)\n" + ROWS, {}),
        ("Subject,Arm,Wt,Dose,Time (h),conc\n" + ROWS, {"conditions": {"t": "time_h"}}),
        ("Subject,Arm,Wt,Dose (mg),Time,conc\n" + ROWS.replace("4.5", "4.5 mg"), {}),
        (HEADER + ",,kg,mg,h,mg/L\n" + ROWS, {}),
    ],
)
def test_a_table_as_people_write_it_gives_its_cases_in_order(read, text, roles):
    np.testing.assert_equal(read(text, **roles).cases, CASES)


def test_several_outputs_and_a_constant_of_text(read):
    table = read("Synthetic data\n" + TABLE, outputs=["conc", "Wt"], constants={"meal": "arm"})
    np.testing.assert_equal(table.cases[0].observed, [[8.3, 71], [4.1, np.nan]])
    assert [(case.conditions["meal"], case.group) for case in table.cases] == [("fed",) * 2, ("fasting",) * 2]
    assert table.synthetic and not read(TABLE).synthetic


def test_a_condition_is_an_array_even_if_it_never_changes(read):
    case = read(HEADER + "A,,,4,1,2\n", group=None).cases[0]
    assert (case.conditions["t"].shape, type(case.conditions["dose"]), case.group) == ((1,), float, "")


def test_a_covariate_is_the_same_number_with_a_decimal_comma(read):
    text = TABLE.replace("71", "71.5").replace(",", ";").replace(".", ",").replace("64", "1.200")
    assert [case.covariates["Wt"] for case in read(text).cases] == ["71.5", "1200"]


def test_covariates_are_private_unless_they_are_asked_for(read):
    text = HEADER.strip() + ",name,born,unit\nA,fed,,4,1,2,Anna Meier,4.3.61,mg\nB,Fed,,4,1,2,Bo Roth,,mg\n"
    table = read(text)
    assert table.cases[0].covariates.keys() == {"name", "unit"} and "Anna" not in repr(table)
    assert "'Fed'" in table.notes[0] and any("Left out" in note and "'born'" in note for note in table.notes)
    assert read(text, keep=["BORN"]).cases[0].covariates["born"] == "4.3.61"


@pytest.mark.parametrize(
    ("text", "roles", "message"),
    [
        (TABLE, {"outputs": ["concentration"]}, r"no column 'concentration'\. Is it 'conc'"),
        (TABLE, {"case": "Subjekt"}, r"no column 'Subjekt'\. Is it 'Subject'"),
        (TABLE, {"group": "xyz"}, r"no column 'xyz'\. It has Subject, Arm, Wt, Dose, Time and conc"),
        (TABLE.replace("Time", "Time (min)"), {"conditions": {"t": "Time (h)"}}, r"Is it 'Time \(min\)'"),
        (TABLE, {"outputs": "conc"}, "list of one or more headings"),
        (TABLE, {"outputs": ["conc", "time"]}, "'time' is named twice"),
        (TABLE, {"constants": {"t": "Dose"}}, "'t' cannot be under both"),
        (TABLE, {"conditions": {"d": "Dose"}}, "row 4: Subject 'S10' has no Dose here.*under constants"),
        (TABLE, {"constants": {"u": "Time"}}, "row 4: Subject 'S10' has two values of Time, 2.0 and 0.5"),
        (TABLE.replace("4.5", "NA"), {}, "row 2: Subject 'S10' has no Dose"),
        (TABLE.replace("4.5", "4.S"), {}, "row 2: Dose is '4.S', not a number"),
        (TABLE.replace(",0.5,", ",30 min,"), {}, "row 4: Time is '30 min'.*unit belongs in the heading"),
        (TABLE.replace("3.2", "<0.1"), {}, "row 5: conc is '<0.1', not a number"),
        (TABLE.replace("3.2", ""), {}, "row 3: Subject 'S9' has no value of conc"),
        (TABLE.replace("S10,,", "S10,fasting,"), {}, "row 4: Subject 'S10' is in two groups"),
        (TABLE.replace("S10,,", "s10,,"), {}, "row 4: .*differ only in case"),
        (TABLE.replace("S10,,", ",,"), {}, "row 4: the Subject is empty"),
        (TABLE.replace("Wt", "time unit"), {}, "'time unit' would be ignored"),
    ],
)
def test_a_table_that_does_not_match_gets_one_message(read, text, roles, message):
    with pytest.raises(InputError, match=message):
        read(text, **roles)


numbers = st.floats(-1e9, 1e9).map(lambda number: round(number, 2))


@given(
    st.lists(st.tuples(st.sampled_from(["007", "NA", "Zoë", "7"]), numbers, numbers), min_size=1),
    st.sampled_from([",.", ";,", "\t.", "\t,"]),
    st.permutations(range(4)),
    st.booleans(),
)
def test_any_long_table_reads_back_exactly(read, rows, marks, order, repeat_dose):
    expected, lines = {}, [["Subject", "Time", "conc", "Dose"]]
    for name, time, conc in rows:
        dose = len(name) / 4
        lines.append([name, time, conc, dose if repeat_dose or name not in expected else ""])
        _, observed, given, *_ = expected.setdefault(name, (name, [], {"t": [], "dose": dose}, "", {}))
        observed.append(conc)
        given["t"].append(time)
    text = "\n".join(marks[0].join(str(line[i]).replace(".", marks[1]) for i in order) for line in lines)
    np.testing.assert_equal(read(text, group=None).cases, list(expected.values()))


@settings(max_examples=200)
@given(edited(TABLE, TABLE.replace(",", ";")))
def test_any_edit_gives_usable_cases_or_a_message(read, text):
    with contextlib.suppress(InputError):
        for case in read(text).cases:
            assert case.observed.shape == case.conditions["t"].shape and np.isfinite(case.observed).any()
            assert np.isfinite(case.conditions["t"]).all() and case.conditions["dose"] != ""


def test_the_theophylline_study(reference):
    table = read_cases(reference / "data/theophylline.csv", **ROLES | {"group": None})
    assert [(case.name, case.observed.shape) for case in table.cases] == [
        (str(n), (11,)) for n in range(1, 13)
    ]
    assert (table.cases[0].conditions["dose"], table.cases[0].covariates) == (4.02, {"Wt": "79.6"})
