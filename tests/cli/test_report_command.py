import io
import subprocess
import sys

import pandas as pd
import pytest
from support.reports import AWKWARD_DONORS, renamed, stored
from support.studies import made_up_study
from typer.testing import CliRunner

from hpc_abc.cli import app
from hpc_abc.errors import InputError
from hpc_abc.report.writing import write_report


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return stored(made_up_study({"": 1}), tmp_path)


def test_the_page_needs_neither_numba_nor_mpi_and_is_the_same_each_time(store, tmp_path):
    script = "from hpc_abc.cli import app; import sys; app(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "report", store], capture_output=True, text=True, check=True
    )
    assert not {"numba", "mpi4py"} & set(done.stdout.split())
    first = (tmp_path / "report.html").read_bytes()
    write_report(store, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_bytes() == first


def test_exported_files_stay_in_their_folder(tmp_path):
    store = stored(renamed(made_up_study({"": 8}), AWKWARD_DONORS), tmp_path)
    folder = tmp_path / "new" / "figures"
    write_report(store, folder / "page.html", folder, "svg")
    files = {path for path in tmp_path.rglob("*") if path.is_file()} - {store}
    assert {path.parent for path in files} == {folder}
    assert len(list(folder.glob("donor-*.svg"))) == len(AWKWARD_DONORS)
    assert {"cohort.csv", "maps.csv", "checks.csv", "settings.csv", "curves.svg"} <= {
        path.name for path in files
    }


@pytest.mark.parametrize(
    "out, folder, message",
    [
        ("study.h5", None, "is not a report"),
        ("link.html", None, "is not a report"),
        ("notes.html", None, "is not a report"),
        (".", None, "is not a report"),
        ("missing/report.html", None, "there is no folder"),
        ("report.html", ".", "not an empty folder"),
        ("report.html", "notes.html", "not an empty folder"),
        ("both", "both", "cannot be both"),
    ],
)
def test_nothing_else_is_overwritten(store, tmp_path, out, folder, message):
    (tmp_path / "notes.html").write_text("<p>mine</p>")
    (tmp_path / "link.html").symlink_to(store)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message) as refusal:
        write_report(store, tmp_path / out, folder and tmp_path / folder)
    assert "remove" not in str(refusal.value)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_guessed_reference_is_flagged_and_can_be_set(tmp_path):
    store, out = stored(made_up_study({"COPD": 3, "well": 3}), tmp_path), tmp_path / "report.html"

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    run("report", store, "--out", out)
    assert "only a guess" in out.read_text() and "only a guess" in run("test", store).stderr
    run("report", store, "--out", out, "--reference", "Well")
    assert "only a guess" not in out.read_text() and "COPD from well" in out.read_text()
    assert "COPD vs well" in run("test", store, "--reference", "well").stdout
    with pytest.raises(InputError, match="Did you mean 'well'"):
        run("report", store, "--out", out, "--reference", "wel")


def test_a_file_that_is_no_store_is_refused(tmp_path):
    (tmp_path / "cohort.csv").write_text("donor,time\n")
    with pytest.raises(InputError, match="not a store"):
        write_report(tmp_path / "cohort.csv", tmp_path / "report.html")


def test_score_compares_stores(store, tmp_path):
    stored(made_up_study({"": 2}, seed=1), tmp_path, "other.h5")
    arguments = ["score", "study.h5", "other.h5", "--format", "csv", "--donors"]
    result = CliRunner().invoke(app, [*arguments, "D0", "--out", "page.html", "--export", "files"])
    assert pd.read_csv(io.StringIO(result.stdout))["store"].tolist() == ["study.h5", "other.h5"]
    assert (tmp_path / "files" / "energy-scores.csv").read_text() == result.stdout
    assert (tmp_path / "files" / "bands-D0.pdf").read_bytes().startswith(b"%PDF")
    assert len(CliRunner().invoke(app, [*arguments, "D0", "--bands"]).stdout.splitlines()) == 1 + 2 * 9
    assert "study.h5: the cohort has no donor 'D1'" in str(
        CliRunner().invoke(app, [*arguments, "D1"]).exception
    )
