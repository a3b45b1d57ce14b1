"""The master's CPU for each simulation, and from it a prediction of the efficiency on up to 1,000 ranks.

The model runs the real scheduler against a virtual clock. Tasks take their measured mean time, with 30%
scatter. The master pays the measured CPU time for each message, and checkpoints queue for the disk.
"""

import argparse
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd

from benchmarks.scaling_clock import VirtualPool
from benchmarks.scaling_point import SleepingJob, measure
from hpc_abc.files.tables.export import to_text
from hpc_abc.parallel.runs import Run
from hpc_abc.parallel.scheduler import Scheduler
from hpc_abc.parallel.tasks import Reply, Simulate, Task


def pretended_reply(job: SleepingJob, costs: SimpleNamespace, rng: np.random.Generator, task: Task) -> Reply:
    scatter = rng.lognormal(-0.045, 0.3)
    if isinstance(task, Simulate):
        rows = len(task.batch.keys)
        return Reply(np.zeros((rows, 16)), rows, scatter * rows * costs.simulation, 128 * rows)
    rows = len(task.state.batch.keys) if task.rows else 0
    state = job._state(task.run, task.state.step + 1 if task.state else 0)
    return Reply(state, rows, scatter * rows * costs.simulation, 128 * rows, 1, scatter * costs.step)


def predict(costs: SimpleNamespace, ranks: int, donors: int) -> tuple[float, float]:
    """The efficiency while sampling, and the seconds that it takes."""
    job = SleepingJob(0, costs.rows, costs.batches, state_bytes=0)
    pool = VirtualPool(ranks, costs.message, partial(pretended_reply, job, costs, np.random.default_rng(0)))
    scheduler = Scheduler(pool, job, (Run(str(number)) for number in range(donors)))
    written = 0.0  # when the thread that writes checkpoints is free
    for _ in scheduler.turns():
        while scheduler.finished:
            scheduler.finished.pop()
            written = max(written, pool.now) + costs.checkpoint
    return (pool.tally.simulation_seconds + pool.tally.step_seconds) / (ranks * written), written


def costs_of(point: SimpleNamespace) -> SimpleNamespace:
    batches = point.steps - point.donors
    return SimpleNamespace(
        batches=round(batches / point.donors),
        rows=round(point.simulations / batches),
        simulation=point.simulation_seconds / point.simulations,
        step=point.step_seconds / point.steps,
        message=point.routing_cpu / point.messages,  # the polling between messages too, so on the high side
        checkpoint=point.saving_seconds / point.donors,
        start_and_store=point.seconds - point.sampling_seconds,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=3, help="for the measurement; the master only routes")
    parser.add_argument("--donors", type=int, default=12)
    args = parser.parse_args()

    print("The master's CPU for each simulation (target: at most 1% of a kernel run)")
    # With fewer than two donors a worker, batches go out in chunks, as they do for 48 donors on 100 ranks.
    for mode, donors in (("whole steps", args.donors), ("chunks", 2 * args.ranks - 3)):
        point = measure(args.ranks, donors, route_only=True)
        each = point.routing_cpu / point.simulations
        print(f"  {mode}, {donors} donors: {1e6 * each:.1f} µs, {each / point.kernel_seconds:.2%}")
    costs = costs_of(point)
    print("Measured, in seconds:", ", ".join(f"{name} {value:.3g}" for name, value in vars(costs).items()))

    rows = []
    for donors, shards in ((48, 1), (480, 1), (48, 4), (480, 4), (480, 10)):
        for ranks in (32, 100, 200, 400, 1000):
            if ranks // shards > 16:
                efficiency, seconds = predict(costs, ranks // shards, donors // shards)
                whole = efficiency * seconds / (seconds + costs.start_and_store)
                rows.append((donors, ranks, shards, seconds, 100 * efficiency, 100 * whole))
    columns = ["donors", "ranks", "shards", "sampling s", "efficiency %", "with start and store %"]
    print("\nPREDICTED", to_text(pd.DataFrame(sorted(rows), columns=columns)), sep="\n")


if __name__ == "__main__":
    main()
