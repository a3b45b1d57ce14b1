import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpc_abc.errors import InputError
from hpc_abc.files.tables.privacy import anonymised
from hpc_abc.models.platelet.cohort import read_cohort


def stored(heading, text):
    return anonymised({heading: text.split("|")})[0].get(heading)


@pytest.mark.parametrize(
    ("heading", "text"),
    [
        ("Patient age", "54|61|"),
        ("birth weight", "3400|2875"),
        ("NO", "12.5|13"),
        ("creatinine", "1980|110"),
        ("Wt", "79.6|72,4"),
        ("CRP", "<5|12.5|n.d.|30"),
        ("dose", "5 mg|10 mg"),
        ("WBC (/µl)", "11234|12876"),
        ("load", "172200|201000"),
        ("hct", "0.4123456789|0.3987654321"),
        ("BP", "120/80|135/85"),
        ("Sex", "female|male"),
        ("Diagnosis", "Von Willebrand disease|COPD"),
        ("drug name", "Aspirin|Clopidogrel"),
        ("Hospital", "Geneva|Charleroi"),
        ("visit no", "1|2"),
        ("Raucher", "yes|no"),
        ("tube", "citrate|heparin|" * 3),
    ],
)
def test_quantities_and_categories_are_kept(heading, text):
    assert stored(heading, text) == text.split("|")


@pytest.mark.parametrize(
    ("heading", "text"),
    [
        ("DOB", "22344|27350"),
        ("Geburtsjahr", "61|74"),
        ("DateOfBirth", "x|y"),
        ("x", "1961|1974"),
        ("x", "22344|27350"),
        ("visit", "2020-03-04|baseline"),
        ("visit", "20200304|20200305"),
        ("diagnosis", "4 mars 1961|"),
        ("x", "March 4, 1961|"),
        ("x", "04MAR61|"),
        ("hospital number", "4711|815"),
        ("hospital", "H-1234567|H-1234568"),
        ("x", "943 476 5919|401 023 2137"),
        ("x", "079 555 01 99|"),
        ("x", "(212) 555-0199|"),
        ("x", "a@example.org|"),
        ("Comments", "ok|ok"),
        ("status", "her sister Eva called to move the visit|fine"),
    ],
)
def test_dates_identifiers_and_free_text_are_left_out(heading, text):
    assert stored(heading, text) is None


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        ("subject", "P7", "P3"),
        ("PatientID", "48151623", "42108311"),
        ("Prénom", "anna", "bruno"),
        ("patient and diagnosis", "Anna Meier, COPD", "Bruno Roth, COPD"),
        ("site contact", "Meier", "Roth"),
        ("paciente", "Ana", "Bruno"),
        ("患者", "山田太郎", "佐藤花子"),
        ("AHV", "756.1234.5678.97", "756.9217.0769.85"),
        ("patient (first/last)", "anna", "bruno"),
        ("lot number", "AB1234", "AB1235"),
    ],
)
def test_other_text_becomes_codes_that_pair(heading, first, second):
    assert stored(heading, f"{first}|{second}||{first.upper()}") == ["code 1", "code 2", "", "code 1"]


def test_people_with_many_samples_are_no_category():
    assert set(stored("x", "Anna Meier|Bruno Roth|" * 10)) == {"code 1", "code 2", ""}
    assert "Ana" not in stored("x", "Ana|Bruno|Carla|Dora|" * 3)


@given(st.lists(st.integers(0, 5), min_size=1), st.permutations(["Ana", "Bo", "Cy Li", "D7", "é", "1961"]))
def test_codes_tell_who_is_the_same_and_nothing_else(people, names):
    codes = anonymised({"name": [names[i] for i in people]})[0]
    assert codes == anonymised({"name": [str(i) for i in people]})[0] == anonymised(codes)[0]
    assert len(set(zip(people, codes["name"], strict=True))) == len(set(people)) == len(set(codes["name"]))


def test_a_cohort_keeps_the_columns_that_are_asked_for(tmp_path):
    path = tmp_path / "cohort.csv"
    path.write_text(
        "donor,time,clusters,size,nap,Born on,name,platelets,subgroup\n"
        "Anna Meier,20,1689,27,,4.3.61,Anna,172213,Xy\n"
    )
    cohort = read_cohort(path, keep=["born_on"])
    recorded = {"born on": "4.3.61", "name": "code 1", "platelets": "172213", "subgroup": "Xy"}
    assert cohort.donors[0].recorded == recorded
    assert any("'donor' labels the results as it is" in note for note in cohort.notes)
    with pytest.raises(InputError, match=r"no column 'nane'\. Is it 'name'"):
        read_cohort(path, keep=["nane"])
