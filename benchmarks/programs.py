"""What a call of a separate program costs beyond `subprocess.run` of the same command.

python -m benchmarks.programs

Ours also makes and removes a folder, fills a template, keeps a time limit and reads 100 numbers. The two
take turns, so that a busy machine slows both alike.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from hpc_abc.running.users.programs.program import Program
from hpc_abc.running.users.simulator import Simulator

CALLS, NUMBERS = 500, 100
TARGET = 2.0  # ms


def main(folder: Path) -> int:
    names = [f"p{k}" for k in range(10)]
    (folder / "template").write_text("".join(f"<<{names[k % 10]}>>\n" for k in range(NUMBERS)))
    program = Program(["cat", "input"], inputs={"input": "template"}, folder=folder).checked(names)
    simulator = Simulator(program, names, (NUMBERS,), time_limit=60)
    theta, keys = np.random.default_rng(0).random((1, 10)), np.ones(1, np.uint64)
    assert np.array_equal(simulator(theta, keys)[0], np.tile(theta[0], 10))
    calls = {
        "subprocess.run": lambda: subprocess.run(
            ["cat", folder / "template"], capture_output=True, check=True
        ),
        "Program": lambda: simulator(theta, keys),
    }
    seconds = np.empty((CALLS, len(calls), 2))
    for turn in range(CALLS):
        for index, call in enumerate(calls.values()):
            began = np.array([time.perf_counter(), time.process_time()])
            call()
            seconds[turn, index] = np.array([time.perf_counter(), time.process_time()]) - began
    medians = 1000 * np.median(seconds, axis=0)
    for name, (wall, cpu) in zip(calls, medians, strict=True):
        print(f"{name:15} median {wall:.2f} ms of wall time, {cpu:.2f} ms of this process's CPU time")
    wall, cpu = medians[1] - medians[0]
    print(f"Overhead: {wall:.2f} ms of wall time, {cpu:.2f} ms of CPU time. Target: at most {TARGET:g} ms.")
    quickest = 1000 * np.quantile(seconds[:, :, 0], 0.1, axis=0)  # these seldom waited for a core
    print(f"At the tenth percentile of each: {quickest[1] - quickest[0]:.2f} ms of wall time.")
    print("Met." if wall <= TARGET else "MISSED.")
    return int(wall > TARGET)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
