"""The emulator as a stage of a run: its cache, its store, and the results that ask for one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.commands import command
from support.processes import PROGRAM, mpirun, output_of, run
from support.small_study import assert_same_study, write_job

import hpc_abc
from hpc_abc.errors import InputError
from hpc_abc.models import platelet
from hpc_abc.running import emulating, emulator_cache
from hpc_abc.running.emulated import Scores, emulated
from hpc_abc.running.loading import open_result
from hpc_abc.samplers.emulation import emulator as emulation
from hpc_abc.samplers.emulation import sampler
from hpc_abc.samplers.emulation.network import predict

PRIOR = {"rate": stats.loguniform(0.02, 2), "start": stats.norm(10, 2)}
TIMES = np.array([0.5, 2, 5])
DYING = """import os, signal, time

def simulate(theta, rng):
    with open(os.environ["LOG"], "a") as log:
        log.write(".")
        calls = log.tell()
    if stop := os.environ.get("STOP"):
        time.sleep(0.003)
        if calls == {"SIGTERM": 350, "SIGKILL": 400}[stop]:
            os.kill(os.getpid(), getattr(signal, stop))
    return theta
"""
DYING_JOB = """simulator = "dying:simulate"
observed = 1.5
noise = 0.3
method = "emulation"
particles = 50
simulations = 2000
prior.mu = { low = 0, high = 3 }
"""


def decay(theta, rng, time=TIMES):
    return theta[1] * np.exp(-theta[0] * time)


@pytest.fixture
def quick(monkeypatch, tmp_path):
    """An empty cache, a small network, and a list of the times that one was trained."""
    monkeypatch.setenv(emulator_cache.FOLDER, str(tmp_path / "cache"))
    monkeypatch.setattr(emulation, "WIDE", emulation.Size(16, 2, 200))
    trainings, fit_domain = [], emulating.fit_domain
    monkeypatch.setattr(emulating, "fit_domain", lambda *given: trainings.append(1) or fit_domain(*given))
    return trainings


def infer(rates=(0.3, 0.1), simulator=decay, prior=PRIOR, **settings):
    observed = {f"k{rate}": 9 * np.exp(-rate * TIMES) for rate in rates}
    settings = {"noise": 0.3, "method": "emulation", "particles": 200, "simulations": 4_000} | settings
    return hpc_abc.infer(simulator, prior, observed, **settings)


def test_cases_share_one_emulator_and_none_depends_on_another(quick):
    both, alone = infer(), infer([0.1])
    assert len(quick) == len(both.emulators) == 1
    np.testing.assert_array_equal(both["k0.1"].samples, alone["k0.1"].samples)
    tempered = infer([0.1], method="auto", particles=500, simulations=20_000).first
    assert (both["k0.1"].record.route, tempered.record.route) == ("emulator", "simulator")
    gaps = (both["k0.1"].samples.mean(axis=0) - tempered.samples.mean(axis=0)) / tempered.samples.std(axis=0)
    assert np.abs(gaps).max() < 0.3


def test_training_counts_against_the_limit(quick):
    calls = []
    posterior = infer([0.3], lambda theta, rng: calls.append(1) or decay(theta, rng), simulations=1_600).first
    assert len(calls) == posterior.simulations <= 1_600


def test_a_damaged_entry_is_rebuilt_to_the_same_bits(quick, tmp_path):
    first = infer([0.3]).first
    (entry,) = (tmp_path / "cache").iterdir()
    whole = entry.read_bytes()
    intact = emulator_cache.read(entry.stem)
    for place in range(0, len(whole), 53):
        entry.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        np.testing.assert_equal(emulator_cache.read(entry.stem) or intact, intact)
    entry.write_bytes(whole[:1000])
    np.testing.assert_array_equal(infer([0.3]).first.samples, first.samples)
    assert len(quick) == 2 and emulator_cache.read(entry.stem)


def test_the_cache_tells_apart_all_that_an_emulator_depends_on(quick, tmp_path):
    factor = tmp_path / "factor.txt"

    def scaled(theta, rng):
        return decay(theta, rng) * float(factor.read_text())

    factor.write_text("1")
    infer([0.3], scaled)
    infer([0.3], scaled, seed=1, noise=0.4)
    assert len(quick) == 1
    infer([0.3], scaled, prior=PRIOR | {"start": stats.norm(9, 2)})
    factor.write_text("1.01")
    infer([0.3], scaled)
    assert len(quick) == 3


def test_a_cache_that_cannot_be_written_does_no_harm(quick, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert infer([0.3]).first.record.converged


def test_a_reused_store_brings_its_emulator(quick, tmp_path):
    infer([0.3], out=tmp_path / "old.h5")
    infer(out=tmp_path / "fresh.h5")
    shutil.rmtree(tmp_path / "cache")
    infer(out=tmp_path / "grown.h5", reuse=tmp_path / "old.h5")
    assert len(quick) == 1
    assert_same_study(tmp_path / "grown.h5", tmp_path / "fresh.h5")


def test_a_mode_in_a_window_that_the_network_passes_over_is_found(quick, monkeypatch, tmp_path):
    def window(theta, rng):
        return np.array([-1 if abs(theta[0] - 1.5) < 0.04 else theta[0], theta[1]])

    def share_in_window(**more):
        prior = dict.fromkeys("ab", stats.uniform(-2, 4))
        settings = {"noise": 0.05, "method": "emulation", "simulations": 20_000, "seed": 1}
        return np.mean(hpc_abc.infer(window, prior, [-1, 0], **settings, **more)["a"] > 0)

    exact = 0.08 / (0.08 + 0.05 * np.sqrt(2 * np.pi))
    assert share_in_window(out=tmp_path / "store.h5") == pytest.approx(exact, abs=0.12)
    (stored,) = open_result(tmp_path / "store.h5").emulators.values()
    (entry,) = (tmp_path / "cache").iterdir()
    np.testing.assert_equal(stored, emulator_cache.read(entry.stem))
    # The control: neither the probes nor the weights see it.
    monkeypatch.setattr(sampler, "MOST_OVERLOOKED", np.inf)
    assert share_in_window() == 0


def test_emulation_needs_noise_and_a_budget():
    with pytest.raises(InputError, match="emulation needs a noise model"):
        infer(noise=None)
    with pytest.raises(InputError, match="emulation needs simulations = 800"):
        infer(simulations=500)


def test_a_study_is_the_same_cold_on_two_ranks_as_warm_on_one(tmp_path):
    job = write_job(tmp_path)
    command("run", job, "--out", tmp_path / "study.h5")
    cold = {emulator_cache.FOLDER: str(tmp_path / "cache")}
    output_of([*mpirun(2), *PROGRAM, "run", job, "--out", tmp_path / "cold.h5"], env=cold)
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert_same_study(tmp_path / "study.h5", tmp_path / "cold.h5")
    assert "emulator" in command("check", tmp_path / "study.h5", "--show", "convergence").stdout
    # Each prediction is a real simulation of its draw.
    posterior = hpc_abc.load(tmp_path / "study.h5").first
    theta, times = posterior.samples, posterior.case.conditions["time"]
    replayed = platelet.simulate(theta[:, :7], *theta[:, 7:].T, times=times, keys=posterior.record.key)
    np.testing.assert_array_equal(replayed, posterior.simulated)


def test_a_run_that_is_stopped_and_killed_in_training_resumes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "dying.py").write_text(DYING)
    (job := tmp_path / "job.toml").write_text(DYING_JOB)

    def prepared(name):
        monkeypatch.setenv(emulator_cache.FOLDER, str(tmp_path / name))
        monkeypatch.setenv("LOG", str(tmp_path / f"{name}.log"))
        return "run", job, "--workers", 1, "--out", tmp_path / f"{name}.h5"

    for stop, status in (("SIGTERM", 75), ("SIGKILL", -9)):
        assert run([*PROGRAM, *prepared("resumed")], env={"STOP": stop}).returncode == status
    assert not (tmp_path / "resumed").exists()  # the emulator had not been learned
    for name in ("resumed", "whole"):
        command(*prepared(name))
    assert_same_study(tmp_path / "resumed.h5", tmp_path / "whole.h5")
    calls = [(tmp_path / f"{name}.log").stat().st_size for name in ("resumed", "whole")]
    assert calls[0] - calls[1] < 300  # starting afresh would repeat 400


def errors(found):
    return predict(found.network, found.position[: len(found.simulated)])[0] - found.simulated


def test_a_study_of_the_first_format_gets_the_shared_emulator():
    study = hpc_abc.load(Path(__file__).parents[1] / "data" / "study-0.1.0.h5")
    for found in emulated(study).values():
        assert found.position.shape[1] == 9
        assert np.median(np.abs(errors(found))) < 0.03 < np.median(found.simulated.std(axis=0)) * 2


def test_a_users_store_gets_emulators_without_its_simulator(tmp_path):
    infer(method="auto", out=tmp_path / "store.h5")
    stored = hpc_abc.load(tmp_path / "store.h5")
    scores = Scores(stored)
    for name, found in emulated(stored).items():
        np.testing.assert_allclose(scores.theta(found.position), stored[name].samples)
        unseen = (found.position[:50] + found.position[50:100]) / 2
        truth = np.array([decay(theta, None) for theta in scores.theta(unseen)])
        assert np.abs(predict(found.network, unseen)[0] - truth).max() < 0.03  # a tenth of the noise
