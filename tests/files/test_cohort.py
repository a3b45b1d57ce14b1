import contextlib
import random

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.edits import edited

from hpc_abc.errors import InputError
from hpc_abc.models.platelet import cohort as limits
from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.models.platelet.donors import MEASURED, Donor, Donors

HEADER = "donor,group,time,clusters,size,nap,ap\n"
TIDY = HEADER + (
    "V10,healthy,0,,,172200,4808\nV10,healthy,20,1689,26.8,155100,\nV10,healthy,300,1500,60,,\n"
    "V9,COPD,0,,,150000,\nV9,COPD,120,1700,41.5,120000,\n"
)
AUTHORS = (
    "V10,,1689,,,1500,,26.8,,,60,172200,155100,,,,4808,,,,,100,1,1\n"
    "V9,,,,1700,,,,,41.5,,150000,,,120000,,,,,,,400,4,3\n"
)


def from_frame(frame):
    """Undoes `Donors.to_frame`."""
    donors = []
    for name, rows in frame.groupby("donor", sort=False):
        facts = rows.drop(columns=["donor", "group", "time", *MEASURED, "synthetic"], errors="ignore").iloc[0]
        recorded = {key: cell for key, cell in facts.items() if cell}
        numbers = rows["time"].to_numpy(), rows[list(MEASURED)].to_numpy()
        donors.append(Donor.from_rows(name, rows["group"].iloc[0], *numbers, recorded))
    return Donors(tuple(donors), "synthetic" in frame)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("cohort") / "cohort.csv"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_cohort(path)

    return read


def test_the_tidy_layout(read):
    cohort = read(TIDY)
    second, first = cohort.donors
    assert (first.name, first.group, first.nap0, first.ap0) == ("V10", "healthy", 172200, 4808)
    np.testing.assert_array_equal(first.values, [[1689, 26.8, 155100, np.nan], [1500, 60, np.nan, np.nan]])
    assert (second.name, second.times.tolist(), np.isnan(second.ap0)) == ("V9", [120], True)
    assert cohort.times.tolist() == [20, 120, 300]
    np.testing.assert_array_equal(cohort.grid()[..., 0], [[np.nan, 1700, np.nan], [1689, np.nan, 1500]])
    assert not cohort.synthetic and not cohort.notes


@pytest.mark.parametrize(
    "text",
    [
        AUTHORS,
        "Results, 2021\n\n" + AUTHORS.replace(",", ";").replace(".", ","),
        "," + AUTHORS.replace("\nV", "\n,V"),
    ],
)
def test_the_authors_layout_is_the_same_cohort(read, text):
    cohort = read(text)
    assert cohort.donors[0].recorded == {"shear": "400", "subgroup": "4"}
    assert from_frame(cohort.to_frame().drop(columns=["shear", "subgroup"])) == read(TIDY)


def test_the_published_cohort(reference):
    cohort = read_cohort(reference / "data/cohort48.csv")
    groups = [donor.group for donor in cohort.donors]
    assert {group: groups.count(group) for group in groups} == {"healthy": 16, "dialysis": 16, "COPD": 16}
    assert (~np.isnan(cohort.grid())).all(axis=0).sum() == 8
    assert cohort.cohort().select(["D5-"], "donor").cases[0].conditions["time"].tolist() == [20, 120, 300]


def test_the_order_of_rows_changes_nothing(read):
    rows = (
        TIDY.replace("V10,healthy,20", "V10 ,Heal thy,20").replace("V9,COPD,120", "V9,,120").splitlines()[1:]
    )
    for seed in range(5):
        random.Random(seed).shuffle(rows)
        assert read(HEADER + "\n".join(rows)) == read(TIDY)
    assert read(TIDY.replace("26.8", "26.9")) != read(TIDY)


def test_other_units_give_exactly_the_same_cohort(read):
    cohort = read(
        "Donor;Group;Time (min);Clusters (/mm²);Size (µm²);NAP (10⁹/L);AP (10⁹ plt/L)\n"
        "V10;healthy;0;0;0;172,2;4,808\nV10;healthy;0,333333;1.689;26,8;155,1;\nV10;healthy;5;1.500;60;NA;\n"
        "V9;COPD;0;;;150;\nV9;COPD;2;1.700;41,5;120;\nV9;COPD;5;;;;\n"
    )
    assert cohort == read(TIDY)
    assert cohort.notes[:2] == ("Converted time from min to s.", "Converted nap from 10^9/L to 1/µl.")


def test_further_columns_are_recorded_if_they_describe_the_donor(read):
    cohort = read(HEADER.strip() + ",Sex,remark\nA,,0,,,172200,,f,x\nA,,20,1689,,,,,y\nB,NA,20,1500,,,,NA,\n")
    assert [(donor.group, donor.recorded) for donor in cohort.donors] == [("", {"sex": "f"}), ("", {})]
    assert "'remark' is not used" in cohort.notes[0]


def test_shear_is_recorded_under_one_name_and_spelling(read):
    cohort = read("donor,time,nap,Shear rate (1/s)\nA,0,172200,400.0\nA,20,150000,400\n")
    assert cohort.donors[0].recorded == {"shear": "400"}


def test_columns_that_were_not_measured_may_be_left_out(read):
    assert read("donor,time,nap\nA,20,150000\n") == read(HEADER + "A,,20,,,150000,\n")


@pytest.mark.parametrize(
    ("title", "synthetic"),
    [
        ("# Synthetic donors\n", True),
        ("SYNTHETIC,,\n", True),
        ("Run 3\n# Synthetic: made by the model\n", True),
        ("A synthetic test dataset\n", True),
        ("These data are synthetic and have no noise\n", True),
        ("Synthetic platelet data\n", True),
        ("Cohort 2 (synthetic)\n", True),
        ("Real, not synthetic\n", False),
        ("Not a synthetic cohort\n", False),
        ("Dialysis with synthetic membranes 2026\n", False),
        ("Synthetic heparin patients\n", False),
        ("Dialysis patients, synthetic membranes\n", False),
        ("Membrane: synthetic\n", False),
        ("", False),
    ],
)
def test_the_title_marks_a_cohort_as_synthetic(read, title, synthetic):
    cohort = read(title + TIDY)
    assert cohort.synthetic == from_frame(cohort.to_frame()).synthetic == synthetic


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1689", "-1689", "row 3: clusters is '-1689', but cannot be negative"),
        ("26.8", "0", "'V10' has 1689 clusters of size 0 at time 20"),
        ("4808", "0", "row 2: ap is '0'"),
        ("0,,,172200", "0,12,,172200", "row 2: clusters.*empty at time 0"),
        (",300,", ",20,", "row 4: donor 'V10' at time 20 is a duplicate of row 3"),
        (",300,", ",,", "row 4: time is empty"),
        (",300,", ",3601,", "row 4: time.*limit of 3,600"),
        ("172200", "172200000000", "row 2: nap.*limit"),
        ("V10,healthy,300", "V10,COPD,300", "row 4: donor 'V10' is in two groups"),
        ("V10,healthy,300", ",healthy,300", "row 4: the donor is empty"),
        ("V10,healthy,300", "v10,healthy,300", "row 4: .*differ only in case"),
        ("V9", "V\x1b[0m", "row 5: .*control character"),
        ("1700,41.5,120000,", ",,,300", "row 5: donor 'V9' has no clusters, size or nap"),
        ("0000,", "0,", r"row 5: nap of donor 'V9' starts at 150, .*'nap \(10\^9/L\)'"),
        ("150000", "1500", "row 5: nap of donor 'V9' starts at 1500, .*another unit"),
        ("4808", "2.8", "ap of donor 'V10'.*another unit"),
        (",nap,", ",platelets,", "no column 'nap'.*'platelets'"),
        (",ap\n", ",AP0\n", "'AP0' would be ignored"),
        (",size,", ",,", "no column 'size'.*'column 5'"),
        ("group", "gruop", "no column 'group'"),
        ("donor", "Spender", "no column 'donor'. Known headings: donor, group, time, clusters"),
        ("time,clusters", "Size at 20 s,clusters", "columns for each time"),
        ("26.8", "n.d.", "row 3: size is 'n.d.', not a number. A missing value is empty"),
        ("120000,\n", "120000,\nn.d. = not done,,,,,,\n", "row 7: .*footnote, start it with #"),
    ],
)
def test_a_bad_tidy_table_is_refused_by_row(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(TIDY.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("400,4,3", "400,4,7", "row 2: group is '7'"),
        ("V9", "V10", "row 2: donor 'V10' is a duplicate of row 1"),
        ("1700", "-1", "row 2: clusters at 120 s is '-1'"),
        ("41.5", "41,5", "row 2 has 25 cells"),
    ],
)
def test_a_bad_table_in_the_authors_layout_is_refused_by_row(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(AUTHORS.replace(old, new))


def test_an_empty_plate_is_a_finding_unless_every_donor_has_one(read):
    assert read(TIDY.replace("1700,41.5", "0,0")).donors[0].values[0, :2].tolist() == [0, 0]
    with pytest.raises(InputError, match="clusters is 0 for every donor"):
        read("donor,time,clusters\nA,20,0\nB,20,0\n")


def test_minutes_without_a_unit_are_refused(read):
    with pytest.raises(InputError, match=r"last time of donor 'A' is 5.*'time \(min\)'"):
        read("donor,time,nap\nA,5,150000\n")
    assert read("donor,time (s),nap\nA,5,150000\n").times.tolist() == [5]


def test_limits_on_donors_and_times(read):
    with pytest.raises(InputError, match="limit of 10,000 donors"):
        read("donor,time,nap\n" + "".join(f"D{i},20,150000\n" for i in range(10_001)))
    with pytest.raises(InputError, match="201 distinct times"):
        read("donor,time,nap\n" + "".join(f"D{i},{i + 10},150000\n" for i in range(limits.MAX_TIMES + 1)))
    with pytest.raises(InputError, match="600 donors and 200 distinct times"):
        read("donor,time,nap\n" + "".join(f"D{i},{i % 200 + 10},150000\n" for i in range(600)))


def test_select_keeps_the_cohorts_order_and_names_an_unknown_donor(read):
    cohort = read(TIDY)
    assert Donors.of(cohort.cohort().select(["V10", "V9", "V9"], "donor")) == cohort
    with pytest.raises(InputError, match=r"no donor 'V100'\. Did you mean 'V10'"):
        cohort.cohort().select(["V100"], "donor")


def assert_usable_or_refused(read, data):
    with contextlib.suppress(InputError):
        cohort = read(data)
        assert from_frame(cohort.to_frame()) == cohort
        for donor in cohort.donors:
            assert (np.diff(donor.times, prepend=0) > 0).all()
            assert np.nanmin(donor.values[:, :3]) >= 0 and not np.isinf(donor.values).any()


@settings(max_examples=400)
@given(edited(TIDY, AUTHORS, TIDY.replace(",", ";")))
def test_any_edit_gives_a_usable_cohort_or_a_message(read, text):
    assert_usable_or_refused(read, text)


@given(st.binary(max_size=100))
def test_any_bytes_give_a_usable_cohort_or_a_message(read, data):
    assert_usable_or_refused(read, data)


def test_a_damaged_workbook_gives_a_usable_cohort_or_a_message(read, tmp_path):
    book = openpyxl.Workbook()
    for line in TIDY.splitlines():
        book.active.append(line.split(","))
    book.save(tmp_path / "cohort.xlsx")
    data = (tmp_path / "cohort.xlsx").read_bytes()
    assert read(data) == read(TIDY)
    for position in range(0, len(data), 97):
        assert_usable_or_refused(read, data[:position] + b"\xff" + data[position + 1 :])


def test_a_column_is_never_set_aside_in_silence(tmp_path):
    text = "donor,Diagnosis,time,clusters,size,nap,ap,count\nA,healthy,20,1689,26.8,155100,,272200\n"
    (path := tmp_path / "cohort.csv").write_text(text)
    assert read_cohort(path).notes == (
        "Recorded, but not read as a measurement or a group: 'Diagnosis' and 'count'.",
        "No nap at time 0, so a typical count is assumed: A.",
    )
    path.write_text(text.replace("count", "NAP_0"))
    with pytest.raises(InputError, match="'NAP_0' would be ignored"):
        read_cohort(path)


@pytest.mark.parametrize("name", ["nap", "ap"])
def test_a_count_of_zero_throughout_is_refused_unless_it_was_simulated(read, name):
    counts = {"nap": "{},4000", "ap": "150000,{}"}[name]
    text = HEADER + f"A,,0,,,172200,4808\nA,,300,1500,60,{counts}\nA,,20,1689,26.8,{counts}\n"
    with pytest.raises(InputError, match=f"row 4: {name} of donor 'A' is 0 from time 20 on.*write 1"):
        read(text.format(0, 0))
    for later, first in [(0, 3000), (0, ""), (1, 1)]:
        assert read(text.format(later, first)).donors[0].values[1, MEASURED.index(name)] == later
    assert read("Synthetic donors\n" + text.format(0, 0)).synthetic


@pytest.mark.parametrize(
    ("heading", "message"),
    [("time", r"is 5, .*'time \(min\)'"), ("time (s)", "is 5, but others were measured at 300")],
)
def test_one_donor_timed_in_minutes_is_refused(read, heading, message):
    text = TIDY.replace(",time,", f",{heading},")
    with pytest.raises(InputError, match=f"row 6: the last time of donor 'V9' {message}"):
        read(text.replace(",120,", ",5,"))


def test_a_donor_may_stop_early_if_the_unit_is_given(read):
    cohort = read("donor,time (s),nap\nA,5,150000\nA,300,120000\nB,5,150000\n")
    assert limits.unit_headings(cohort) == {"time": "time (s)"}


@pytest.mark.parametrize("heading", ["nap", "nap (1/µl)"])
def test_a_starting_count_in_another_unit_is_refused(read, heading):
    text = TIDY.replace(",nap,", f",{heading},")
    with pytest.raises(InputError, match=r"row 2: nap of donor 'V10' starts at 172\.2, but is 155100 later"):
        read(text.replace("172200", "172.2"))
    for slip in (15510, 1551000):  # for `check` to name
        assert read(text.replace("155100", str(slip))).donors[1].values[0, 2] == slip


@pytest.mark.parametrize("missing", ["-", "–", "null", "N.A.", "."])
def test_a_missing_group_is_no_group(read, missing):
    assert read(TIDY.replace("COPD", missing)) == read(TIDY.replace("COPD", ""))
    assert read(TIDY.replace("COPD,120", f"{missing},120")) == read(TIDY)


@pytest.mark.parametrize("groups", [("AA", "Aa"), ("r/r", "R/r"), ("AaBb", "aabb")])
def test_genotypes_are_not_merged_as_spellings_of_one_group(read, groups):
    with pytest.raises(InputError, match="If they are genotypes"):
        read(TIDY.replace("healthy", groups[0]).replace("COPD", groups[1]))
    assert len({one.group for one in read(TIDY.replace("COPD", "Healthy")).donors}) == 1


@pytest.mark.parametrize("minus", ["-", "–", "'-"])
def test_a_minus_is_a_group_beside_a_plus(read, minus):
    cohort = read(TIDY.replace("healthy", "+").replace("COPD", minus) + "W,null,20,1500,,,\n")
    assert [donor.group for donor in cohort.donors] == ["-", "+", ""]


@pytest.mark.parametrize(
    "remark",
    [
        "# B left out, sample clotted",
        "#clotted, twice,,,,,",
        "# B left out on May 3, 2026",
        "# a, b, c, d, e, f, g, h",
    ],
)
def test_a_comment_may_have_commas(read, remark):
    assert read(f"{TIDY}{remark}\n") == read(TIDY.replace(HEADER, f"{HEADER}{remark}\n")) == read(TIDY)


@pytest.mark.parametrize("name", ["#B", "# B", "#12"])
def test_a_row_that_may_be_commented_out_is_refused(read, name):
    with pytest.raises(InputError, match=f"row 5: '{name}' starts with #, but row 2 does not"):
        read(TIDY.replace("V9", name))
    assert read(TIDY.replace("V9", f"'{name}")).cohort().select([name], "donor")


def test_a_hash_is_not_always_a_comment(read):
    numbered = TIDY.replace("V", "#")
    assert [donor.name for donor in read(numbered + "# clotted, twice\n").donors] == ["#9", "#10"]
    with pytest.raises(InputError, match="row 7: time is empty"):
        read(numbered + "#11,COPD,,,,,\n")
    assert len(read("group,donor,time,nap\n#N/A,A,20,150000\nill,#2,20,150000\n").donors) == 2
    assert read("donor,time,nap\n# units,min,G/L\nA,20,150\n").times.tolist() == [1200]


CELLS = [line.split(",") for line in TIDY.splitlines()]
MORE = [["B", "ill", 0, None, None, 201000, 3000], ["B", "ill", 20, 2100, 31.5, 180000]]
SUBJECTS = [["ID", "smoker", "age", "BMI", "platelets", "WBC"], ["V9", 0, 54, 26.1, 172000, 7.1]]


@pytest.fixture
def read_book(tmp_path):
    def read_book(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title == "old" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "cohort.xlsx")
        return read_cohort(tmp_path / "cohort.xlsx")

    return read_book


def beside(block):
    return [CELLS[0], *([*row, None, *more] for row, more in zip(CELLS[1:], block, strict=False)), *CELLS[3:]]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"more": MORE}, "sheet 'more', row 1: .*only sheet 'data' is read"),
        ({"more": [["Patient", "Diagnosis", "t", "Clusters", "Area"], *MORE]}, "sheet 'more', row 3: "),
        ({"more": [["donor", "time (min)", "nap (G/L)"], ["B", 2, 180]]}, "sheet 'more', row 2: "),
        ({"more": [row[::-1] for row in MORE]}, "sheet 'more', row 1: "),
        ({"data": beside(MORE)}, "sheet 'data', row 2: .*no heading"),
        ({"data": MORE + CELLS}, "sheet 'data', row 1: .*above the header"),
    ],
)
def test_measurements_outside_the_table_are_refused(read_book, sheets, message):
    with pytest.raises(InputError, match=message):
        read_book(**{"data": CELLS} | sheets)


def test_a_block_beside_the_table_is_refused_in_a_csv_too(read):
    with pytest.raises(InputError, match=r"row 2: .*no heading"):
        read(HEADER.strip() + ",,,,,,,\nA,,20,1689,26.8,155100,,,B,,20,2100,31.5,180000\n")


def test_a_note_says_what_else_a_workbook_holds(read, read_book):
    cohort = read_book(data=beside([[], ["clotted?", 2]]), subjects=SUBJECTS, old=CELLS)
    assert cohort == read(TIDY)
    assert cohort.notes == (
        "Read the table on sheet 'data', but not the cells to its right (from row 3), "
        "sheet 'subjects' and hidden sheet 'old'.",
    )
    assert not read_book(data=CELLS).notes
    assert (
        read_book(key=[["time", "since the start"], ["size", "mean area"], ["version", 2]], data=CELLS)
        == cohort
    )
