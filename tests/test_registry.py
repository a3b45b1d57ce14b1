"""A new built-in model, or a new sampler, is one folder and one line in the registry."""

import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.commands import command
from support.small_study import assert_same_study

import hpc_abc
from hpc_abc import registry
from hpc_abc.errors import HpcAbcError

MODEL = """
import numpy as np

from hpc_abc.running.users.model import OwnModel


def simulate(theta, rng, time):
    return 80 * np.exp(-theta[0] * time)


class Cooling(OwnModel):
    name, noun = "cooling", "cup"
    defaults = {
        "simulator": "cooling:simulate",
        "prior": {"rate": {"low": 0, "high": 1}},
        "noise": 1.0,
        "table": {"case": "cup", "outputs": ["excess"], "conditions": {"time": "minutes"}},
    }
"""
SAMPLER = """
from typing import NamedTuple

import numpy as np

from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.sample import Failures, History, Sample
from hpc_abc.samplers.interface import Outcome

ROUNDS = 4


class Closest(NamedTuple):
    batch: Batch | None
    theta: np.ndarray
    key: np.ndarray
    distance: np.ndarray
    round: int = 0

    @property
    def progress(self):
        return self.round / ROUNDS


class Rejection:
    def __init__(self, target, plan):
        self.target, self.plan, self.size = target, plan, plan.budget // ROUNDS

    def _batch(self, round):
        stream = self.plan.seed, self.plan.name, round
        theta = self.target.prior.sample(self.size, generator(*stream))
        return Batch(theta, simulation_keys(self.size, *stream))

    def start(self):
        batch = self._batch(0)
        return Closest(batch, batch.theta[:0], batch.keys[:0], np.empty(0))

    def advance(self, state, outputs):
        new = state.batch.theta, state.batch.keys, np.linalg.norm(outputs - self.target.observed, axis=1)
        columns = [np.concatenate(pair) for pair in zip(state[1:4], new)]
        best, round = np.argsort(columns[2])[: self.plan.particles], state.round + 1
        return Closest(self._batch(round) if round < ROUNDS else None, *(x[best] for x in columns), round)

    def result(self, state):
        history = History().with_row(ROUNDS * self.size, np.nan, state.distance.max(), 1.0)
        draws = state.theta, state.distance, state.distance, state.key, np.arange(len(state.key))
        return Outcome(Sample(*draws, np.nan, "budget", history, Failures.none(state.theta.shape[1])))
"""


@pytest.fixture
def add_folder(tmp_path, monkeypatch):
    def add(name, source):
        (tmp_path / "package" / name).mkdir(parents=True)
        (tmp_path / "package" / name / "__init__.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path / "package")

    monkeypatch.chdir(tmp_path)
    yield add
    for name in ("cooling", "rejection"):
        sys.modules.pop(name, None)


def test_a_third_model(add_folder, monkeypatch):
    add_folder("cooling", MODEL)
    monkeypatch.setitem(registry.MODELS, "cooling", "cooling:Cooling")
    rates = {"tea": 0.1, "coffee": 0.3}
    rows = [f"{cup},{t},{80 * np.exp(-rate * t):.1f}" for cup, rate in rates.items() for t in (1, 3, 6)]
    Path("cups.csv").write_text("\n".join(["cup,minutes,excess", *rows]))
    Path("job.toml").write_text('model = "cooling"\ncohort = "cups.csv"\nout = "cups.h5"\nparticles = 50')
    assert "2 cups" in command("run", "job.toml").stderr
    found = {cup: posterior["rate"].mean() for cup, posterior in hpc_abc.load("cups.h5").items()}
    assert found == pytest.approx(rates, abs=0.01)
    assert "coffee" in command("map", "cups.h5").stdout
    command("report", "cups.h5", "--out", "page.html")
    assert "coffee" in Path("page.html").read_text(encoding="utf-8")


def test_another_sampler_with_a_resume(add_folder, monkeypatch):
    add_folder("rejection", SAMPLER)
    monkeypatch.setitem(registry.SAMPLERS, "rejection", "rejection:Rejection")
    sampler = registry.resolve("rejection:Rejection")
    rounds, advance = [], sampler.advance

    def infer(out):
        problem = lambda theta, rng: rng.normal(theta), {"mean": stats.norm()}, [2.0]
        return hpc_abc.infer(*problem, particles=200, simulations=6_000, method="rejection", out=out)

    def stop_once(self, state, outputs):
        rounds.append(state.round)
        if rounds == [0, 1, 2]:
            raise HpcAbcError("stopped")
        return advance(self, state, outputs)

    posterior = infer("whole.h5")
    assert (posterior["mean"].mean(), posterior["mean"].std()) == pytest.approx((1, 0.5**0.5), abs=0.15)
    monkeypatch.setattr(sampler, "advance", stop_once)
    with pytest.raises(HpcAbcError, match="stopped"):
        infer("resumed.h5")
    infer("resumed.h5")
    assert (rounds.count(0), rounds[-2:]) == (1, [2, 3])
    assert_same_study("resumed.h5", "whole.h5")
