import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from hpc_abc.cli import app
from hpc_abc.models.platelet.cohort import read_cohort

NAMES = ["007", "NA", "=1+1", "D5-", "-x", "'@y", "a,b;c", 'say "x"', "#1", "Zoë", "1e5"]


def printed(path, format):
    result = CliRunner().invoke(app, ["cohort", str(path), "--format", format])
    assert result.exit_code == 0
    return result.stdout


@pytest.mark.parametrize(("title", "nap", "time"), [("", 172.2, 20), ("synthetic\n", 0.001125, 1.234)])
def test_the_csv_reads_back_as_the_same_cohort(tmp_path, title, nap, time):
    typed = ["'" + name if name.startswith(("'", "#")) else name for name in NAMES]
    rows = "".join(f"{name}\t+ill\t{time}\t1689\t26.125\t{nap}\t=2\n" for name in typed)
    source, copy = tmp_path / "cohort.tsv", tmp_path / "copy.csv"
    source.write_text(
        f"{title}donor\tgroup\ttime (s)\tclusters\tsize\tnap (G/L)\t@lab\n{rows}", encoding="utf-8"
    )
    copy.write_text(printed(source, "csv"), encoding="utf-8")
    assert read_cohort(copy) == read_cohort(source)
    assert {record["donor"] for record in json.loads(printed(copy, "json"))} == set(NAMES)


def test_bad_input_is_one_line_and_status_2(tmp_path):
    (tmp_path / "cohort.csv").write_text("donor,time,nap\nA,20,-5\n")
    command = [sys.executable, "-m", "hpc_abc", "cohort", "cohort.csv"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "hpc-abc: cohort.csv, row 2: nap is '-5', but cannot be negative\n"
