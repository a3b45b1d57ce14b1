"""One timed study, for the scaling benchmarks. `measure` starts this module under a launcher."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from hpc_abc.models.platelet.donors import Donor, Donors
from hpc_abc.parallel import launch
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import Batch, simulation_keys
from hpc_abc.running.resumable import Session

MPIRUN = str(wheel) if (wheel := Path(sys.executable).with_name("mpirun")).exists() else "mpirun"


class SleepingState(NamedTuple):
    batch: Batch | None
    step: int
    ballast: np.ndarray


@dataclass(frozen=True)
class SleepingJob:
    """The shape of a study, with sleeps in place of its work. Simulations take a log-normal time (σ = 1)."""

    mean: float
    particles: int
    steps: int = 12
    step_seconds: float = 0.03
    state_bytes: int = 300_000

    def _state(self, run: str, step: int) -> SleepingState:
        batch = Batch(np.zeros((self.particles, 9)), simulation_keys(self.particles, run, step))
        return SleepingState(batch if step < self.steps else None, step, np.zeros(self.state_bytes, np.uint8))

    def start(self, run: str) -> SleepingState:
        return self._state(run, 0)

    def simulate(self, run: str, batch: Batch) -> np.ndarray:
        time.sleep(sum(self.mean * np.random.default_rng(key).lognormal(-0.5, 1) for key in batch.keys))
        return np.zeros((len(batch.keys), 4, 4))

    def advance(self, run: str, state: SleepingState, outputs: np.ndarray) -> SleepingState:
        time.sleep(self.step_seconds)
        return self._state(run, state.step + 1)

    def progress(self, state: SleepingState) -> float:
        return state.step / self.steps


def donors_for_timing(count: int) -> Donors:
    """The 48 real donors, or without them synthetic ones, repeated under new names as often as needed."""
    from benchmarks.platelets import real_donors
    from hpc_abc.models import platelet

    if (cohort := real_donors()) is None:
        theta = platelet.TYPICAL * np.random.default_rng(0).lognormal(0, 0.2, (48, 7))
        times, counts = np.array(platelet.TIMES, float), (platelet.TYPICAL_NAP, platelet.TYPICAL_AP)
        values = platelet.simulate(theta, *counts)[..., :4] * [1, 1, 1, np.nan]
        cohort = Donors(tuple(Donor("", "", times, rows, *counts) for rows in values), synthetic=True)
    return replace(cohort, donors=tuple(replace(cohort.donors[n % 48], name=f"D{n}") for n in range(count)))


def kernel_seconds() -> float:
    """CPU seconds of one kernel run at the typical values."""
    from hpc_abc.models import platelet

    inputs = platelet.TYPICAL_NAP, platelet.TYPICAL_AP
    platelet.simulate(np.array([platelet.TYPICAL]), *inputs)
    began = time.process_time()
    platelet.simulate(np.tile(platelet.TYPICAL, (100, 1)), *inputs)
    return (time.process_time() - began) / 100


@cache
def _warm_up() -> None:
    """Or else the first point alone would compile the kernel and learn the emulator, and flatter the rest."""
    from benchmarks.platelets import run_study

    run_study(Pool(), donors_for_timing(1))


def _drive(pool: Pool, donors: int, particles: int, sleep: float, route_only: bool) -> dict[str, float]:
    from benchmarks.platelets import run_study

    pool.master_works &= not (route_only and pool.workers)
    if sleep:
        pool.ask_all(os.getpid)  # many ranks start slowly on few cores, which is no part of an emulation
    cohort, kernel = (None, sleep) if sleep else (donors_for_timing(donors), kernel_seconds())
    with tempfile.TemporaryDirectory(dir=".") as folder:
        out, began, cpu = Path(folder, "study.h5"), time.perf_counter(), time.process_time()
        if cohort is None:
            with Session(pool, out, {}) as session:
                session.complete(SleepingJob(sleep, particles), map(str, range(donors)), SleepingState)
        else:
            run_study(pool, cohort, out, sampler={"particles": particles})
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    routing = cpu - pool.tally.master_task_cpu
    return {"sampling_seconds": seconds, "routing_cpu": routing, "kernel_seconds": kernel, **vars(pool.tally)}


def measure(
    ranks: int,
    donors: int,
    particles: int = 510,
    sleep: float = 0,
    route_only: bool = False,
    launcher: str = MPIRUN,
) -> SimpleNamespace:
    """The pool's tally and the times. `seconds` is the whole command, unless this is an emulation."""
    if not sleep:
        _warm_up()
    prefix = [*shlex.split(launcher), "-n", str(ranks)]
    command = [*prefix, sys.executable, "-m", __name__, json.dumps([donors, particles, sleep, route_only])]
    began = time.perf_counter()
    printed = subprocess.run(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, check=True).stdout
    point = SimpleNamespace(ranks=ranks, donors=donors, **json.loads(printed.splitlines()[-1]))
    point.seconds = point.sampling_seconds if sleep else time.perf_counter() - began
    return point


if __name__ == "__main__":
    from benchmarks import scaling_point  # so that its classes travel by name

    print(json.dumps(launch(lambda pool: scaling_point._drive(pool, *json.loads(sys.argv[1])), workers=1)))
