"""Tables as laboratories save them, through the command line. All data here are made up."""

import datetime
import json
import re
import zipfile

import openpyxl
import pytest
from typer.testing import CliRunner

import hpc_abc
from hpc_abc.cli import app
from hpc_abc.errors import InputError


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result


def save_workbook(path, rows, *, cached=None, stale=True):
    """`cached` is stored as the value of each formula, and `stale` asks for it to be recalculated."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            if cached is not None:
                xml = re.sub(r"</f>(<v ?/>|<v></v>)", f"</f><v>{cached}</v>", xml)
            archive.writestr(name, xml if stale else xml.replace('fullCalcOnLoad="1"', ""))
    return path


PEOPLE = {
    "name": ["Anna Quandt", "Bruno Zwygart", "anna quandt"],
    "born": ["4.3.1961", "17.11.1974", "4.3.1961"],
    "Untersucht": [datetime.date(2019, 5, day) for day in (21, 22, 23)],
    "Fall": [48151623, 42108311, 48151624],
    "reach": ["aq@example.org", "+41 22 555 01 99", None],
    "Notes": ["fainted", None, None],
    "sex": ["f", "m", "f"],
    "age": [58, 44, 58],
}
SECRETS = [
    "Quandt",
    "quandt",
    "Zwygart",
    "4.3.1961",
    "2019-05",
    "48151623",
    "example.org",
    "555 01",
    "fainted",
]


def test_nothing_that_points_to_a_person_reaches_the_store_or_the_page(tmp_path):
    rows = [["donor", "group", "time", "clusters", "size", "nap", "ap", *PEOPLE]]
    for i, facts in enumerate(zip(*PEOPLE.values(), strict=True)):
        rows.append([f"D{i}", "ab"[i % 2], 0, None, None, 172200, 4808, *facts])
        rows.append([f"D{i}", "ab"[i % 2], 20, 1689 + i, 26.8, 155100, None, *facts])
    cohort, store = save_workbook(tmp_path / "cohort.xlsx", rows), tmp_path / "study.h5"
    said = run("run", "--cohort", cohort, "--out", store, "--particles", 40, "--workers", 1).stderr
    run("report", store, "--out", tmp_path / "page.html")
    assert [case.covariates for case in hpc_abc.load(store).cohort.cases] == [
        {"name": "code 1", "sex": "f", "age": "58"},
        {"name": "code 2", "sex": "m", "age": "44"},
        {"name": "code 1", "sex": "f", "age": "58"},
    ]
    written = store.read_bytes() + (tmp_path / "page.html").read_bytes()
    assert [secret for secret in SECRETS if secret.encode() in written] == []
    assert re.search(r"Left out.*'born', 'Fall', 'Notes', 'reach' and 'Untersucht'", said)
    assert re.search(r"anonymous codes.*'name'", said)


def job_with(table):
    job = table.with_name("job.toml")
    prior = "[prior]\na = { low = 0, high = 1 }"
    job.write_text(f'simulator = "operator:add"\nobserved = "{table.name}"\ncolumns = ["y"]\n{prior}')
    return job


COHORT = [["donor", "time", "nap"], ["A", 0, 172200], ["A", 20, "=159*1000"]]
READERS = {
    "cohort": (COHORT, lambda table: ["cohort", table]),
    "label": (
        [["time", "nap", "donor"], [0, 172200, "A"], [20, 150000, "=C2"]],
        lambda table: ["cohort", table],
    ),
    "estimates": ([["donor", "pT", "pAd"], ["A", 1, 9], ["B", 2, "=3*3"]], lambda table: ["map", table]),
    "biomarkers": (
        [
            ["id", "APD90", "RMP"],
            [1, 300, -75],
            [2, 310, "=-70-4"],
            *([i, 300 + i, -70] for i in range(3, 12)),
        ],
        lambda table: ["populate", "--data", table, "--out", table.with_suffix(".h5")],
    ),
    "job": ([["day", "x", "y"], [1, 1, 4], [2, 1, "=2+3"]], lambda table: ["run", job_with(table)]),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_formula_that_was_not_calculated_is_refused_by_its_cell(reader, tmp_path):
    rows, command = READERS[reader]
    with pytest.raises(InputError, match=r"\(cell C3\), a formula that was not calculated"):
        run(*command(save_workbook(tmp_path / "table.xlsx", rows, cached=0)))


def test_a_calculated_formula_is_read(tmp_path):
    table = save_workbook(tmp_path / "table.xlsx", COHORT, cached=159000, stale=False)
    assert json.loads(run("cohort", table, "--format", "json").stdout)[1]["nap"] == 159000


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("cohort", "group;donor;time;size (µm²);nap\n{0};Zoë;0;;172\xa0200\ntémoin;Zoë;20;26,8;{0}\n"),
        ("map", "group;donor;vAP (µm/s)\ntémoin;Zoë;3,5\n{0};René;2,5\n"),
    ],
    ids=["cohort", "estimates"],
)
def test_a_table_from_a_european_excel_reads_as_the_clean_one(command, text, encoding, tmp_path):
    (tmp_path / "clean.csv").write_text(text.format(""), encoding="utf-8")
    (tmp_path / "saved.csv").write_text(text.format("#NV"), encoding=encoding, newline="\r\n")
    clean, saved = (run(command, tmp_path / f"{name}.csv").stdout for name in ("clean", "saved"))
    assert saved == clean and "témoin" in saved
