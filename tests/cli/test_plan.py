"""Plans: against a posterior that is known, and for the platelet study."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import cohorts
from support.commands import command
from support.small_study import write_job

import hpc_abc
from hpc_abc.errors import InputError
from hpc_abc.samplers.emulation import emulator

PRIOR = {"start": stats.norm(0, 1), "slope": stats.norm(0, 2)}


def line(theta, rng, time):
    return theta[0] + theta[1] * time


@pytest.fixture
def small_network(monkeypatch, tmp_path):
    monkeypatch.setenv("HPC_ABC_EMULATORS", str(tmp_path / "cache"))
    monkeypatch.setattr(emulator, "WIDE", emulator.Size(24, 2, 200))


def plan(**question):
    conditions = {"time": np.array([0.4, 0.5])}
    return hpc_abc.plan(line, PRIOR, [1, 1], noise=0.5, conditions=conditions, **{"cases": 6} | question)


def exact(times):
    design = np.column_stack([np.ones(len(times)), times]) / 0.5
    return np.sqrt(np.diag(np.linalg.inv(np.diag([1, 1 / 4]) + design.T @ design)))


def table(*arguments):
    printed = command("plan", *arguments, "--workers", 1, "--format", "csv")
    return pd.read_csv(io.StringIO(printed.stdout)), printed.stderr


@pytest.mark.parametrize(
    ("question", "times"),
    [({}, [0.4, 0.5]), ({"times": np.array([0, 3]), "wells": 3}, [0, 3] * 3), ({"times": [1, 1]}, [1, 1])],
)
def test_the_spreads_of_a_linear_model(small_network, question, times):
    found = plan(**question)
    assert list(found.spreads["sd"]) == pytest.approx(exact(times), rel=0.08)
    assert found.design["wells"].sum() == len(times)


def test_a_search_serves_the_parameters_that_are_named(small_network):
    question = {"times": [-2, -1, 0, 1, 2], "wells": 2, "measurements": 2}
    assert list(plan(parameters=["start"], **question | {"times": [0, 1, 2]}).design["time"]) == [0]
    found = plan(parameters=["slope"], **question)
    assert list(found.design["time"]) == [-2, 2]
    assert found.spreads["spread"][1] < 0.3 * found.spreads["spread_now"][1]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"outputs": ["size"]}, "unknown output 'size'"),
        ({"parameters": ["slop"], "add": 1}, "Did you mean 'slope'"),
        ({"parameters": ["slope"]}, "needs a limit"),
        ({"times": [1], "measurements": 2}, "only 1 measurement"),
        ({"times": [np.nan]}, "times"),
        ({"add": 1, "measurements": 2}, "not both"),
    ],
)
def test_a_bad_question_is_refused(question, message):
    with pytest.raises(InputError, match=message):
        plan(**question)


def test_a_search_for_a_noise_scale_is_refused():
    with pytest.raises(InputError, match="cannot serve 'noise'"):
        question = {"conditions": {"time": np.array([0.4, 0.5])}, "add": 1, "parameters": ["noise"]}
        hpc_abc.plan(line, PRIOR, [1, 1], noise=stats.halfnorm(), **question)


def test_other_outputs_are_planned_at_the_times_that_most_donors_have(tmp_path):
    job = write_job(tmp_path)
    with (tmp_path / "cohort.csv").open("a") as cohort:
        cohort.write("\nD0,,45,2000,30,150000,")
    command("run", job, "--out", tmp_path / "study.h5")
    design, _ = table(tmp_path / "study.h5", "--donors", 2, "--outputs", "ap", "--show", "design")
    assert list(design["time"]) == [20, 60, 120, 300]
    assert "asked for: 0, 5 and 20." in table("--donors", 2, "--times", "0,5,20")[1]


def test_early_times_inform_aggregation_and_counting_ap_its_speed(tmp_path):
    command("run", write_job(tmp_path), "--out", store := tmp_path / "study.h5")
    now, early = (
        table(store, "--donors", 6, *more)[0].set_index("parameter")["spread"]
        for more in ([], ["--times", "0,2,5,10,20,300"])
    )
    assert early["pAg"] < 0.6 * now["pAg"]
    design, notes = table(store, "--donors", 4, "--add", 1, "--parameters", "vAP", "--show", "design")
    assert list(design.query("wells_now == 0")["output"]) == ["ap"] and "Add ap at" in notes
    with pytest.raises(InputError, match=r"from 0\.5 to 3600"):
        table("--times", "0.1,20")


def test_a_users_store_or_job_file(small_network, tmp_path):
    job, store = cohorts.write_job(tmp_path), tmp_path / "store.h5"
    command("run", job, "--out", store, "--donors", "S0,S1")
    short, long = (table(store, "--donors", 4, "--times", times)[0] for times in ("0.1,0.2", "0.1,6"))
    assert long["spread"][0] < 0.5 * short["spread"][0]
    answer = command("plan", job, "--donors", 2, "--times", "1,2", "--workers", 1).stdout.partition("\n\n")[0]
    assert answer.startswith("In most cases, the design would inform") and "from the prior" in answer


def test_a_store_without_its_simulator_says_what_to_do(small_network, tmp_path):
    store, conditions = tmp_path / "store.h5", {"time": np.array([0.4, 0.5])}
    hpc_abc.infer(line, PRIOR, [1, 1], 100, 5_000, noise=0.5, conditions=conditions, out=store)
    with pytest.raises(InputError, match=r"hpc_abc\.plan"):
        table(store)
    assert "from the study" in plan(study=store).notes[0]
