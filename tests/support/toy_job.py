"""A small job whose result depends on every simulation and on their order, and a script that runs it.

python -m support.toy_job '{"runs": 3, "sleep": 0.001}'
"""

import hashlib
import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.parallel import launch
from hpc_abc.problem.batch import Batch, generator, simulation_keys


class Walk(NamedTuple):
    step: int
    position: np.ndarray
    batch: Batch | None
    ahead: tuple[Batch, ...] = ()


@dataclass(frozen=True)
class ToyJob:
    rows: int = 20
    steps: int = 4
    sleep: float = 0.0  # the mean of a random sleep, which no seed controls
    pause: float = 0.0  # a fixed sleep
    width: int = 2
    fail: str = ""  # simulate, advance, worker or crash
    log: str = ""  # a file that gets a line for each call of simulate
    lag: int = 0  # batches that are asked for ahead

    def _state(self, run, step, position, asked=()):
        for number in range(step + len(asked), min(step + 1 + self.lag, self.steps)):
            theta = position + generator(run, number).normal(size=(2, self.rows)).T  # not in C order
            asked += (Batch(theta, simulation_keys(self.rows, run, number)),)
        return Walk(step, position, asked[0] if asked else None, asked[1:])

    def start(self, run):
        return self._state(run, 0, np.zeros(2))

    def simulate(self, run, batch):
        if self.log:
            with Path(self.log).open("a") as log:
                log.write(f"{os.getpid()} {len(batch.keys)} {run}\n")
        if self.fail == "simulate" and self.bad_key in batch.keys:
            raise ZeroDivisionError("the toy broke")
        if self.fail in ("worker", "crash"):
            self._fail_on_workers()
        if self.pause:
            time.sleep(self.pause * len(batch.keys))
        if self.sleep:
            time.sleep(np.random.default_rng().exponential(self.sleep, len(batch.keys)).sum())
        return (batch.theta.sum(axis=1) + batch.keys / 2.0**64)[:, None] * np.ones(self.width)

    def _fail_on_workers(self):
        if os.environ.get("TOY_MASTER") == str(os.getpid()):
            time.sleep(60)
        elif self.fail == "crash":
            os.kill(os.getpid(), 9)
        raise ZeroDivisionError("the toy broke")

    @property
    def bad_key(self):
        return simulation_keys(self.rows, "run 0", 2)[3]

    def advance(self, run, state, outputs):
        if self.fail == "advance" and state.step == 1:
            raise InputError("the toy refuses")
        return self._state(run, state.step + 1, np.sin(np.arange(self.rows) @ outputs[:, :2]), state.ahead)

    def progress(self, state):
        return state.step / self.steps


def names(count):
    return [f"run {index}" for index in range(count)]


def by_hand(job, runs):
    """The plain loop that every pool must equal."""
    states = {}
    for run in runs:
        state = job.start(run)
        while state.batch is not None:
            state = job.advance(run, state, job.simulate(run, state.batch))
        states[run] = state
    return states


def digest(states):
    return hashlib.sha256(b"".join(state.position.tobytes() for state in states.values())).hexdigest()


def expected(runs=3, rows=20, steps=4, lag=0, **_):
    return digest(by_hand(ToyJob(rows, steps, lag=lag), names(runs)))


def main(runs=3, workers=None, out=None, route_only=False, save_every=None, **settings):
    def driver(pool):
        from hpc_abc.running import resumable, saving
        from support.toy_job import ToyJob, Walk  # by name, as an installed job travels

        os.environ["TOY_MASTER"] = str(os.getpid())
        if settings.get("fail") == "driver":
            raise InputError("the toy has no data")
        if save_every:
            saving.SAVE_EVERY, saving.SAVING_SHARE = save_every, 1
        pool.master_works &= not route_only
        with resumable.Session(pool, out, {"runs": runs}) as session:
            states = session.complete(ToyJob(**settings), names(runs), Walk)
            session.finish()
        return {"digest": digest(states), "size": pool.size, **vars(pool.tally)}

    try:
        print(json.dumps(launch(driver, workers)))
    except HpcAbcError as error:
        print(f"toy: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
