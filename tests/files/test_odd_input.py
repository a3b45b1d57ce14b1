"""The job files and stores of inferences and populations, with any one part spoilt."""

import itertools
import shutil
import sys
from contextlib import suppress

import h5py
import numpy as np
import pytest
from scipy import stats

import hpc_abc
from hpc_abc.errors import InputError
from hpc_abc.populations.settings import read_population_file
from hpc_abc.populations.store import read_populations
from hpc_abc.running.request import read_request

pytestmark = pytest.mark.filterwarnings("ignore")  # of tiny budgets

HUGE = "9" * 400
VALUES = ["0", "-1", "1e308", "nan", "true", '""', '"x"', '"\\u0000:x"', "2020-01-01", HUGE, f"[{HUGE}]"]
VALUES += ["[]", "[[1], [1, 2]]", '["a", "a"]', "{}", "{a = {b = 1}}", "{a = [1], b = [1, 2]}"]
INFERENCE = {"simulator": '"operator:add"', "observed": "[1, 2]", "prior.a.low": "0", "prior.a.high": "1"}
INFERENCE |= {"prior.b.distribution": '"gamma"', "prior.b.a": "2"}


@pytest.mark.parametrize(
    ("read", "sound", "other_keys"),
    [
        (
            lambda path: read_request(path, "run", {}),
            INFERENCE,
            "prior prior.a prior.b.scale columns summary noise noise.dof batched particles out validation",
        ),
        (
            read_population_file,
            {"data": '"cells.csv"'},
            "held_out model outputs box box.s_Na block.s_Na atrial.T particles rho_hat_without out",
        ),
    ],
    ids=["inference", "population"],
)
def test_any_value_in_a_job_file_gives_a_job_or_a_message(read, sound, other_keys, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def read_table(table):
        (tmp_path / "job.toml").write_text("\n".join(map(" = ".join, table.items())))
        return read(tmp_path / "job.toml")

    assert read_table(sound).out.suffix == ".h5"
    for key, value in itertools.product([*sound, *other_keys.split()], VALUES):
        others = {name: text for name, text in sound.items() if not name.startswith(f"{key}.")}
        with suppress(InputError):
            assert read_table(others | {key: value}).out.name


def spoilt_copies(store):
    """Yields the store without each group or array, with each array cut short or as text, and so on."""
    with h5py.File(store) as file:
        names = []
        file.visit(names.append)
        arrays = {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}
        attributes = list(file.attrs)
    changes = [(name, None) for name in names]
    changes += [(name, values[..., :-1]) for name, values in arrays.items()]
    changes += [(name, np.full(values.shape, b"x")) for name, values in arrays.items()]
    for name, values in changes:
        with h5py.File(copy := shutil.copy(store, store.with_name("spoilt.h5")), "r+") as file:
            del file[name]
            if values is not None:
                file[name] = values
        yield copy
    for name, value in itertools.product(attributes, ("{}", "[1]", 7)):
        with h5py.File(copy := shutil.copy(store, store.with_name("spoilt.h5")), "r+") as file:
            file.attrs[name] = value
        yield copy


@pytest.mark.usefixtures("brief_training")
def test_a_spoilt_inference_gives_draws_or_a_message(tmp_path):
    out, prior = tmp_path / "store.h5", {"a": stats.norm()}
    hpc_abc.infer(lambda theta, rng: rng.normal(theta), prior, [1], particles=20, simulations=300, out=out)
    for path in spoilt_copies(out):
        with suppress(InputError):
            assert np.isfinite(hpc_abc.load(path).summary()["mean"]).all()


def test_a_spoilt_population_gives_members_or_a_message(tmp_path):
    out, data = tmp_path / "store.h5", {"y": np.linspace(0.3, 0.7, 12)}
    hpc_abc.populate(lambda theta: theta, {"a": (0, 1)}, data, particles=40, check=False, out=out)
    for path in spoilt_copies(out):
        with suppress(InputError):
            assert all(len(cohort.member_theta) for cohort in read_populations(path).cohorts)
