import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hpc_abc.errors import InputError
from hpc_abc.files.tables import sheets
from hpc_abc.files.tables.table import Column, read_table

COLUMNS = [Column("name"), Column("time", "s"), Column("count", "1/µl", thousands=True)]
CLEAN = "name,time,count\n007,1.5,172200\nNA,120,\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


def read(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    table = read_table(path, COLUMNS)
    table.require("name", "time", "count")
    return (
        table.text("name"),
        table.numbers("time").tolist(),
        np.nan_to_num(table.numbers("count"), nan=-1).tolist(),
    )


def workbook(**tables):
    book = openpyxl.Workbook()
    for title, rows in tables.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


SAME = {
    "clean": CLEAN,
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": "sep=;\nname;time;count\n007;1,5;172200\nNA;120;\n",
    "quoted decimal commas": 'name,time,count\n007,"1,5",172200\nNA,120,\n',
    "thousands points": "name;time;count\n007;1,5;172.200\nNA;120;\n",
    "thousands commas": 'name,time,count\n007,1.5,"172,200"\nNA,120,\n',
    "Indian thousands": "name\ttime\tcount\n007\t1.5\t1,72,200\nNA\t120\t\n",
    "thousands spaces": "name;time;count\n007;1,5;172\u202f200\nNA;120;\n",
    "thousands apostrophes": "name;time;count\n007;1.5;172'200\nNA;120;\n",
    "titles and empty rows": "Run 3; time, and more\n\n# name,time,count\n"
    + CLEAN.replace("\n", "\n,,\n \n"),
    "comments and a repeated header": CLEAN.replace("NA,", "# second day\nname,time,count\nNA,"),
    "words for missing": "name,time,count\n007,1.5,172200\nNA,120,n/a\n",
    "order, case and spaces": " COUNT , Name, Time \n172200, 007, 1.5\n, NA, 120\n",
    "margins": ",name,time,count,\n0,007,1.5,172200,\n1,NA,120,,\n",
    "no empty ends": "name,time,count\n007,1.5,172200\nNA,120",
    "units in brackets": "name,Time [min],count (×10⁹/L)\n007,0.025,172.2\nNA,2,\n",
    "units as suffixes": "name,time_ms,count per nl\n007,1500,172.2\nNA,1.2e5,\n",
    "units in a row": "name,time,count\n,min,(10^9/L)\n007,0.025,172.2\nNA,2,\n",
    "units twice": "name,time (min),count\n-,min,-\n007,0.025,172200\nNA,2,\n",
    "a row of NA": CLEAN + "NA,NA,NA\n",
    "units in cells": "name,time,count\n007,1.5 s,172200/µl\nNA,2min,\n",
    "wide digits": "name,time,count\n007,１.５,172200\nNA,120,\n",
}


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them_read_as_the_clean_one(path, form):
    assert read(path, SAME[form]) == (["007", "NA"], [1.5, 120], [172200, -1])


@pytest.mark.parametrize(
    ("text", "time", "count"),
    [
        ("name,time,count\na,1.234,5\n", 1.234, 5),  # commas separate, so points are decimal
        ("name;time;count\na;1.234;2.5\n", 1.234, 2.5),
        ("name;time;count\na;1.234;2,5\n", 1234, 2.5),
        ("name;time;count\na;1.234;172.200\n", 1234, 172200),
        ("name;time;count\na;1,234;172.200\n", 1.234, 172200),
    ],
)
def test_the_rest_of_the_file_settles_three_digits_after_a_mark(path, text, time, count):
    assert read(path, text) == (["a"], [time], [count])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("name,time,count\n", "no rows"),
        ("name;time;count\n\na;1.234;5\n", r"row 3: time is '1\.234', which could be 1\.234 or 1234"),
        ("name;time;count (G/L)\na;1;172,200\n", "could be 172.2 or 172200"),
        ("name;time;count\na;1.5;172.200\nb;1,5;7\n", "row 2: count.*could be"),
        ("name,time,count\na,1,\nb,1,5,\n", "row 3 has 4 cells.*quotation marks"),
        ("name,time,count\na,1,\nb,172200\n", "row 3 has 2 cells"),
        ('name,time,count\n"a,1,2\nb,1,2\nc,1,2\n', "row 2: a quotation mark is not closed"),
        ("name,time,count\na,1,<5\n", "row 2: count is '<5', not a number"),
        ("name,time,count\na,1,inf\n", "not a number"),
        ("name,time,count\na,1,1e999\n", "too large"),
        ("name,time,count\na,1,10³\n", "row 2"),
        ("name,time (days),count\na,1,2\n", "cannot convert time from 'days' to s"),
        ("name,time,count\n,s,mg/dl\na,1,2\n", "cannot convert count from 'mg/dl'"),
        ("name,time,count %\na,1,2\n", "cannot convert count from '%'"),
        ("name,time (s),count\na,1 min,2\n", "row 2.*its heading says 's'"),
        ("name,time,count,unit\na,1,2,min\n", "'unit' would be ignored"),
        ("All times in minutes\nname,time,count\na,1,2\n", "title mentions the unit 'minutes'"),
        ("name,time,Time (min),count\na,1,1,2\n", "two columns.*'time'"),
        ("name,time,cuont\na,1,2\n", "no column 'count'. Is it 'cuont'"),
        ("name,time,count\na,1,2\nTotal,1,2\n", "row 3: 'Total' looks like a summary"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(path, text, message):
    with pytest.raises(InputError, match=message):
        read(path, text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"name,time\n\x81\x8d,1\n", "not text in UTF-8, UTF-16 or Windows-1252"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected"),
    ],
)
def test_other_kinds_of_file_are_named(path, data, message):
    path.write_bytes(data)
    with pytest.raises(InputError, match=message):
        read(path)


@given(
    st.lists(st.text("ZoëÑ€Çà×³µ–ß#?<5", min_size=1, max_size=4), min_size=1, max_size=4),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(sheets.SEPARATORS),
)
@example(["Ñ", "Ñ"], "utf-8", "|")
def test_text_comes_back_as_typed_in_each_encoding(path, names, encoding, separator):
    text = "time,count (1/µl),name\r\n" + "".join(f"20,#NV,a{name}{',' * 20}\r\n" for name in names)
    path.write_bytes(text.replace(",", separator).encode(encoding))
    assert read(path)[0] == [f"a{name}" for name in names]


def test_a_missing_file_or_a_folder_is_bad_input(tmp_path):
    for place in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="cannot read"):
            read(place)


def test_a_workbook_keeps_its_own_numbers_and_what_it_shows(path):
    rows = [
        ["Title"],
        [],
        [None, "name", "time", "count"],
        [None, 7, 1.234, "172 200"],
        [None, "NA", "2,5", "#N/A"],
    ]
    book = workbook(notes=[["time", "is short"]], data=rows)
    book["data"]["B4"].number_format = "000"
    book.save(path)
    assert read(path) == (["007", "NA"], [1.234, 2.5], [172200, -1])


def test_a_formula_without_a_value_is_not_a_missing_value(path):
    workbook(data=[["name", "time", "count"], ["a", 1, "=B2*2"]]).save(path)
    with pytest.raises(InputError, match=r"sheet 'data', row 2: count is '=B2\*2'"):
        read(path)


def test_a_second_sheet_of_data_is_never_dropped(path):
    rows = [["name", "time", "count"], ["a", 1, 2]]
    workbook(healthy=rows, ill=rows).save(path)
    with pytest.raises(InputError, match=r"sheet 'ill', row 2: .*only sheet 'healthy' is read"):
        read(path)


def test_limits_are_refused(path):
    with path.open("wb") as file:
        file.truncate(sheets.MEGABYTES * 2**20 + 1)
    with pytest.raises(InputError, match="limit of 64 MB"):
        read(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("sheet.xml", bytes(sheets.MEGABYTES * 2**20 + 1))
    with pytest.raises(InputError, match="limit of 64 MB"):
        read(path)
    with pytest.raises(InputError, match="limit of 1,000 columns"):
        read(path, "name,time,count" + ",x" * sheets.MAX_COLUMNS)
    with pytest.raises(InputError, match="row 5: the row is longer than"):
        read(path, CLEAN + "b,1,2\n" + "," * 100_001)
    path.write_text(CLEAN)
    with pytest.raises(InputError, match="limit of 1 rows"):
        read_table(path, COLUMNS, max_rows=1)


@given(
    st.lists(st.integers(0, 10**11), min_size=1, max_size=5),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
    st.integers(0, 4),
)
def test_a_number_in_any_convention_is_read_exactly_or_refused(path, digits, marks, decimals):
    values = [float(f"{number}e-{decimals}") for number in digits]
    cells = [f"{value:,.{decimals}f}".translate(dict(zip(b",.", marks, strict=True))) for value in values]
    try:
        times = read(path, "name;time;count\n" + "".join(f"a;{cell};\n" for cell in cells))[1]
    except InputError as error:
        assert "could be" in str(error) and decimals in (0, 3)
    else:
        assert times == values
