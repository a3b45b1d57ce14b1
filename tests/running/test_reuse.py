"""A study that grows infers only what changed, and gives the store of a fresh run."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.commands import command
from support.small_study import ROWS, assert_same_study

import hpc_abc
from hpc_abc.running.job import SamplingJob

pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")

USUAL = [row.format(nap=160_000) for row in ROWS]
OLD = {"A": USUAL, "B": USUAL, "C": [*USUAL, "200,2200,60,110000,"]}
CHANGES = {
    "added": (OLD | {"D": USUAL}, ["D"]),
    "corrected": (OLD | {"B": [row.replace("1690", "1960") for row in USUAL]}, ["B"]),
    "dropped": ({"B": OLD["B"], "C": OLD["C"]}, []),
    "reordered": (dict(reversed(OLD.items())), []),
    "added, with a new time": (OLD | {"D": [*USUAL, "33,1800,30,150000,"]}, ["D"]),
    "dropped, with its time": ({"A": OLD["A"], "B": OLD["B"]}, []),
}


@pytest.fixture
def sampled(monkeypatch, tmp_path):
    """The cases whose samplers were started."""
    names, start = [], SamplingJob.start

    def spy(job, name):
        state = start(job, name)
        names.extend([name] if state.sampling else [])
        return state

    monkeypatch.setattr(SamplingJob, "start", spy)
    monkeypatch.chdir(tmp_path)
    return names


def study(donors, out, *options):
    rows = [f"{name},{row}" for name, own in donors.items() for row in own]
    out.with_suffix(".csv").write_text("\n".join(["donor,time,clusters,size,nap,ap", *rows]))
    out.with_suffix(".toml").write_text("sampler = { particles = 40, simulations = 120 }")
    return command(
        "run", out.with_suffix(".toml"), "--cohort", out.with_suffix(".csv"), "--out", out, *options
    ).stderr


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    study(OLD, path := tmp_path_factory.mktemp("old") / "old.h5")
    return path


@pytest.mark.parametrize("change", CHANGES)
def test_only_the_donors_that_changed_are_inferred(change, old, sampled):
    donors, changed = CHANGES[change]
    said = study(donors, Path("new.h5"), "--reuse", old)
    assert sampled == changed
    assert f"of {len(donors) - len(changed)} donors from {old}, and inferring {len(changed)}." in said
    study(donors, Path("fresh.h5"))
    assert_same_study("new.h5", "fresh.h5")


def test_shards_reuse_a_whole_study(old, sampled):
    donors, changed = CHANGES["added, with a new time"]
    for shard in (1, 2):
        study(donors, Path(f"{shard}.h5"), "--reuse", old, "--shard", f"{shard}/2")
    assert sampled == changed
    command("merge", "1.h5", "2.h5", "--out", "new.h5")
    study(donors, Path("fresh.h5"))
    assert_same_study("new.h5", "fresh.h5")


def decay(theta, rng, time):
    return np.exp(-theta[0] * time)


def noisy_decay(theta, rng, time):
    return decay(theta, rng, time) + rng.normal(0, 0.05, len(time))


def fragile_decay(theta, rng, time):
    return noisy_decay(theta, rng, time) * (np.nan if rng.random() < 0.2 * len(time) - 0.3 else 1)


def decays(theta, rng, time):
    return np.exp(-theta * time) + rng.normal(0, 0.05, (len(theta), len(time)))


@pytest.mark.parametrize(
    "options",
    [
        {"simulator": noisy_decay},
        {"simulator": noisy_decay, "particles": 200},  # too many to predict each
        {"simulator": decay, "noise": 0.05},
        {"simulator": decays, "batched": True},
        {"simulator": fragile_decay},
    ],
    ids=["plain", "few predictions", "noise", "batched", "failures"],
)
def test_a_users_cohort_grows_too(options, sampled):
    def infer(times, out, **more):
        conditions = {name: {"time": np.array(own, float)} for name, own in times.items()}
        observed = {name: np.exp(-0.5 * own["time"]) for name, own in conditions.items()}
        call = {"prior": {"rate": stats.uniform(0, 2)}, "particles": 20, "simulations": 600} | options | more
        call["method"] = "auto" if "noise" in call else "smc-abc"  # networks would take seconds for each case
        hpc_abc.infer(**call, observed=observed, conditions=conditions, out=out)

    infer({"a": [1, 2], "b": [1, 3], "c": [2, 4], "gone": [1, 5]}, "old.h5")
    sampled.clear()
    times = {"new": [1, 2, 3], "c": [2, 4], "b": [1, 4], "a": [1, 2]}
    infer(times, "new.h5", reuse="old.h5")
    assert sampled == ["new", "b"]
    infer(times, "fresh.h5")
    assert_same_study("new.h5", "fresh.h5")


OWN_JOB = """
simulator = "fading:simulate"
cohort = "doses.csv"
particles = 20
simulations = 400
method = "smc-abc"
prior.rate = { low = 0, high = 2 }
table = { case = "subject", outputs = ["level"], conditions = { time = "hours" } }
"""


def test_shards_of_a_users_cohort_reuse_and_merge(sampled, monkeypatch):
    def write(times):
        rows = [f"{name},{time},{np.exp(-0.5 * time):.3f}" for name, own in times.items() for time in own]
        Path("doses.csv").write_text("\n".join(["subject,hours,level", *rows]))

    monkeypatch.syspath_prepend(Path.cwd())
    source = "def simulate(theta, rng, time):\n    return rng.normal(2.718 ** (-theta[0] * time), 0.05)\n"
    Path("fading.py").write_text(source)
    Path("job.toml").write_text(OWN_JOB)
    write(times := {"s1": [1, 2], "s2": [1, 3]})
    command("run", "job.toml", "--out", "old.h5")
    write(times | {"s3": [1, 2, 4]})
    sampled.clear()
    for shard in (1, 2):
        command("run", "job.toml", "--reuse", "old.h5", "--shard", f"{shard}/2")
    assert sampled == ["s3"]
    command("merge", "inference-1-of-2.h5", "inference-2-of-2.h5", "--out", "new.h5")
    command("run", "job.toml", "--out", "fresh.h5")
    assert_same_study("new.h5", "fresh.h5")
