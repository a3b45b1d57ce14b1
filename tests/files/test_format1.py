"""The stores that release 0.1.0 wrote."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import stats
from support.commands import command
from support.small_study import contents

import hpc_abc
from hpc_abc.errors import InputError
from hpc_abc.files.jobs.jobfile import flat

pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")

DATA = Path(__file__).parents[1] / "data" / "format1"
STORES = sorted(path.name for path in DATA.glob("*.h5"))
COMMANDS = {
    "study.h5": "run study.toml",
    "study-1-of-2.h5": "run study.toml --shard 1/2",
    "learned.h5": "run learned.toml --out learned.h5",
    "validation.h5": "validate validation.toml --format csv",
    "job.h5": "run job.toml --out job.h5",
}
CALLS = ["plain", "noise", "summary", "distance", "named"]
NAMES = [b"Invented", b"Madeup", b"Unreal", b"Pretend"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A copy to work in. No test may change the stores in it, unless it puts them back."""
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("lines", None)
    assert [name for name in STORES if Path(name).read_bytes() != (DATA / name).read_bytes()] == []


@pytest.fixture
def lines(folder):
    return runpy.run_path("lines.py")


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.mark.parametrize("store", STORES)
def test_every_array_is_what_h5py_reads(store):
    raw, loaded = contents(store), hpc_abc.load(store)
    posteriors = list(loaded.values()) if isinstance(loaded, dict) else [loaded]
    assert raw["format_version"] == 1
    outputs = ["clusters", "size", "nap", "ap"] if raw["kind"] == "study" else []
    for i, one in enumerate(posteriors):
        found = {f"posterior/{name}": one[name] for name in one.parameters}
        found |= {
            f"sample_stats/{n}": getattr(one.record, n) for n in ("distance", "energy", "key", "ancestor")
        }
        for group, draws in (("posterior_predictive", one.predictive), ("simulated", one.simulated)):
            found |= {f"{group}/{name}": draws[..., k] for k, name in enumerate(outputs)} or {
                f"{group}/x": draws
            }
        for name in raw:
            if name.startswith(("posterior", "sample_stats/", "simulated/")) and raw[name].ndim > 2:
                np.testing.assert_array_equal(found[name], raw[name][0, :, i], err_msg=name)
        observed = [raw[f"observed_data/{name}"][i] for name in outputs]
        np.testing.assert_array_equal(
            one.observed, np.transpose(observed) if outputs else raw["observed_data/x"][i]
        )
        for name, column in one.record.history._asdict().items():
            np.testing.assert_array_equal(column, raw[f"history/{name}"][raw["history/run"] == i])
        assert (one.simulations, one.failures.total) == (raw["runs/simulations"][i], raw["runs/failed"][i])
        assert one.versions == json.loads(raw["versions"])
        if outputs:
            assert one.case.group == raw["constant_data/group"][i].decode()
            assert one.case.covariates == json.loads(raw["constant_data/recorded"][i])
            assert one.case.conditions["nap0"] == raw["constant_data/nap0"][i]
        if "truth/theta" in raw:
            np.testing.assert_array_equal(one.truth, raw["truth/theta"][i])
        elif "truth/pAd" in raw:
            np.testing.assert_array_equal(one.truth, [raw[f"truth/{name}"][i] for name in one.parameters])
    for name in (name for name in raw if name.startswith("summaries/")):
        np.testing.assert_array_equal(loaded.learned.arrays()[name.removeprefix("summaries/")], raw[name])


@pytest.mark.parametrize("store", STORES)
def test_each_store_opens_in_the_commands(store):
    assert re.search("slope|vNAP", command("map", store).stdout)
    assert command("check", store).stdout
    if store not in ("study-2-of-2.h5", "summary.h5", "distance.h5"):  # pages like those of others
        command("report", store, "--out", "page.html")
        assert re.search("slope|vNAP", Path("page.html").read_text(encoding="utf-8"))


def test_a_study_opens_in_the_other_commands():
    assert "vNAP" in command("test", "study.h5").stdout
    assert "clusters" in command("score", "study.h5").stdout
    command("journal", "study.h5", "--run", "H01", "--out", "donor.jnl")
    command("journal", "donor.jnl", "--out", "donor.h5")
    np.testing.assert_array_equal(hpc_abc.load("donor.h5")["vNAP"], hpc_abc.load("study.h5")["H01"]["vNAP"])


@pytest.mark.parametrize("store", COMMANDS)
def test_the_command_that_finished_a_store_does_nothing(store):
    assert f"{store} holds the" in command(*COMMANDS[store].split()).stderr
    assert sorted(path.name for path in Path().glob("*.h5*")) == STORES


def test_so_does_one_on_a_table_without_names():
    shutil.copy(old := DATA.parent / "study-0.1.0.h5", "first.h5")
    Path("example.csv").write_text(command("example").stdout)
    keys = flat(json.loads(contents(old)["settings"])) | {"cohort": "example.csv", "donors": ["H01", "P01"]}
    Path("first.toml").write_text(
        "\n".join(f"{k} = {json.dumps(x)}" for k, x in keys.items() if x is not None)
    )
    command("run", "first.toml", "--out", "first.h5")
    assert Path("first.h5").read_bytes() == old.read_bytes()


@pytest.mark.parametrize(
    ("store", "file", "old", "new", "message"),
    [
        ("study.h5", "cohort.csv", "1836", "1837", "clusters at 20 s of donor 'H01' was 1836"),
        ("study.h5", "cohort.csv", ",400,", ",500,", "shear of donor 'H01'"),
        ("study.h5", "study.toml", "= 40", "= 40\nprior.aT.high = 9", "prior.aT.high"),
        ("study-1-of-2.h5", "study.toml", "= 40", "= 44", "sampler.particles"),
        ("learned.h5", "cohort.csv", "H03,healthy,20,", "H03,healthy,20,1", "those it learned from"),
        ("validation.h5", "validation.toml", "donors = 2", "donors = 3", "validation.donors"),
        ("job.h5", "lines.py", "0, 0.3, 4", "0, 0.40, 4", "simulator"),
        ("job.h5", "line.csv", "2.7", "2.8", "was 2.7 and is now 2.8"),
        ("job.h5", "job.toml", "scale = 2", "scale = 3", "prior"),
        ("job.h5", "job.toml", "900", "901", "simulations"),
    ],
)
def test_a_changed_job_is_still_refused(store, file, old, new, message):
    edit(file, old, new)
    with pytest.raises(InputError, match=f"holds other results: .*{message}"):
        command(*COMMANDS[store].split())


@pytest.mark.parametrize("name", CALLS)
def test_the_call_that_finished_a_store_reads_it_and_no_other_call_does(name, lines):
    call = lines["INFER"][name] | {"out": f"{name}.h5"}
    np.testing.assert_equal(
        hpc_abc.infer(**call).summary().to_numpy(), hpc_abc.load(call["out"]).summary().to_numpy()
    )
    changes = [
        {"prior": call["prior"] | {"slope": stats.norm(0, 2.1)}},
        {
            "observed": {"first": lines["DATA"], "second": lines["DATA"]}
            if name == "named"
            else lines["DATA"] + 1
        },
        {"seed": 1},
    ]
    for role in {"simulator", "summary", "distance"} & call.keys():

        def other(first, *rest, original=call[role]):
            return original(first + 0.1, *rest)

        other.__qualname__ = call[role].__qualname__
        changes.append({role: other})
    for change in changes:
        with pytest.raises(InputError, match="holds other results"):
            hpc_abc.infer(**call | change)


def test_a_posterior_that_overlooked_gaps_is_not_taken(lines, capsys):
    call = lines["INFER"]["summary"] | {"observed": [0.6, np.nan, np.nan, 3.4]}  # with the same summary
    with pytest.raises(InputError, match="did not give simulations the gaps"):
        hpc_abc.infer(**call, out="summary.h5")
    hpc_abc.infer(**call, reuse="summary.h5")
    assert "and inferring 1." in capsys.readouterr().err


def test_the_call_that_finished_a_validation_reads_it(lines):
    assert len(hpc_abc.validate(**lines["VALIDATE"], out="replicates.h5").ranks) == 20
    for change in ({"datasets": 21}, {"observed": [1, np.nan, 2, 3]}):
        with pytest.raises(InputError, match="holds other results"):
            hpc_abc.validate(**lines["VALIDATE"] | change, out="replicates.h5")


def test_code_that_cannot_be_checked_is_pointed_out_and_not_reused(lines):
    with h5py.File(shutil.copy("plain.h5", "few.h5"), "r+") as file:
        del file["posterior_predictive"]  # as after a small budget
    with pytest.warns(hpc_abc.InferenceWarning, match="whether your code has changed"):
        hpc_abc.infer(**lines["SHARED"], out="few.h5")
    with pytest.raises(InputError, match="cannot be reused"):
        hpc_abc.infer(**lines["SHARED"], reuse="few.h5")


def test_a_study_is_reused_without_its_names():
    said = command(
        "run", "study.toml", "--donors", "H01,H02,H03", "--reuse", "study.h5", "--out", "new.h5"
    ).stderr
    assert "Keeping the posteriors of 2 donors from study.h5, and inferring 1." in said
    old, new = hpc_abc.load("study.h5"), hpc_abc.load("new.h5")
    np.testing.assert_array_equal(new["H02"].predictive, old["H02"].predictive)
    assert [one.versions["hpc_abc"] for one in new.values()] == ["0.1.0", "0.1.0", hpc_abc.__version__]
    assert all(name in Path("study.h5").read_bytes() for name in NAMES)
    assert not any(name in Path("new.h5").read_bytes() for name in NAMES)


@pytest.mark.parametrize("name", CALLS)
def test_an_inference_is_reused(name, lines, capsys):
    hpc_abc.infer(**lines["INFER"][name], reuse=f"{name}.h5", out="new.h5")
    assert "and inferring 0." in capsys.readouterr().err
    for array in ("posterior/slope", "posterior_predictive/x"):
        np.testing.assert_array_equal(contents("new.h5")[array], contents(f"{name}.h5")[array])


def test_shards_merge_without_their_names():
    shards = ["study-2-of-2.h5", "study-1-of-2.h5"]
    command("merge", *shards, "--out", "study.h5")
    assert "anonymous codes" in command("merge", *shards, "--out", "new.h5").stderr
    command("merge", *shards, "--out", "new.h5")
    old, new = contents("study.h5"), contents("new.h5")
    arrays = [name for name in old if "/" in name and name != "constant_data/recorded"]
    np.testing.assert_equal([new[name] for name in arrays], [old[name] for name in arrays])
    assert not any(name in Path("new.h5").read_bytes() for name in NAMES)


def test_new_diagnosis_settings_bring_no_name_into_the_new_format():
    edit("study.toml", "= 40", '= 40\ndiagnosis.reference = "patient"')
    command("run", "study.toml", "--out", shutil.copy("study.h5", "new.h5"))
    assert hpc_abc.load("new.h5").model.settings.diagnosis.reference == "patient"
    assert not any(name in Path("new.h5").read_bytes() for name in NAMES)


def test_a_checkpoint_is_refused_with_advice_and_left_as_it_is():
    (folder := Path("new.h5.checkpoint")).mkdir()
    identity = {"hpc_abc version": "0.1.0"} | json.loads(contents("study.h5")["identity"])
    files = {"identity.json": json.dumps(identity), "lock": "", "saved-0.npz": "work", "status.json": "{}"}
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(InputError, match=r"Finish it with 0\.1\.0, .* or delete the folder"):
        command("run", "study.toml", "--out", "new.h5")
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


def test_a_page_gives_a_priors_range_and_vouches_for_no_fit_that_it_could_not_check():
    shutil.copy("plain.h5", "bare.h5")
    with h5py.File("bare.h5", "r+") as file:
        del file["posterior_predictive"]
        settings = json.loads(file.attrs["settings"])
        settings["prior"] = dict.fromkeys(settings["prior"], "uniform(1, 5)")
        file.attrs["settings"] = json.dumps(settings)
    command("report", "bare.h5", "--out", "bare.html")
    page = Path("bare.html").read_text()
    assert "uniform from 1 to 6" in page and "uniform(1, 5)" not in page
    assert "too few fresh simulations" in page and "no sign of trouble" not in page
