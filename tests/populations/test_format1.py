"""Stores that release 0.1.0 wrote."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hpc_abc.errors import InputError
from hpc_abc.parallel.pool import Pool
from hpc_abc.populations import page, store, tables
from hpc_abc.populations.inputs import read_inputs
from hpc_abc.populations.run import run_populations
from hpc_abc.populations.settings import read_population_file
from hpc_abc.report import html

OLD = Path(__file__).parents[1] / "data" / "format1" / "populations"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield shutil.copytree(OLD, tmp_path / "old")
    sys.modules.pop("exposure", None)


def repeat(folder, name):
    job = read_population_file(folder / f"{name}.toml")
    return run_populations(Pool(), read_inputs(job), folder / f"{name}.h5")


@pytest.mark.parametrize("name", ["atrial", "own"])
def test_repeating_the_job_does_nothing(folder, name):
    found = repeat(folder, name)
    np.testing.assert_equal(found.cohorts, store.read_populations(OLD / f"{name}.h5").cohorts)
    assert (folder / f"{name}.h5").read_bytes() == (OLD / f"{name}.h5").read_bytes()
    assert not list(folder.glob("*.checkpoint"))


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "message"),
    [
        ("own", "exposure.py", "dose / clearance", "dose / clearance + 0.001", "other outputs"),
        ("own", "exposure.csv", "5.101", "5.102", "checksum of the data"),
        ("own", "exposure_held_out.csv", "5.276", "5.3", "checksum of the held-out data"),
        ("own", "own.toml", "particles = 60", "particles = 61", "particles is 60"),
        ("atrial", "atrial.toml", "[block]", "[atrial]\nKo = 4.4\n[block]", "atrial.Ko is 4.5"),
    ],
)
def test_a_changed_job_is_refused(folder, name, file, old, new, message):
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=f"other results.*{message}"):
        repeat(folder, name)


def test_every_table_and_the_page_open():
    cohorts = store.load(OLD / "atrial.h5")
    assert list(cohorts) == ["normal", "planted"] and cohorts["planted"].theta.shape == (20, 11)
    for name in tables.TABLES:
        assert set(cohorts["planted"].table(name)["cohort"]) == {"planted"}
    assert "From normal to planted" in html.render(page.page(OLD / "atrial.h5"))


def test_one_cohort_loads_as_populate_returned_it():
    population = store.load(str(OLD / "own.h5"))
    assert (population.rho, population.held_out_rho) == pytest.approx((0.3313, 0.4007), abs=1e-4)
    members = population.table()
    pd.testing.assert_series_equal(
        members["exposure"], members["dose"] / members["clearance"], check_names=False
    )
