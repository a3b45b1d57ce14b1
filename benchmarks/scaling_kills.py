"""Kills `infer` at random moments with simulations in flight, and resumes it on another number of workers.

The result must equal that of one uninterrupted process, and no process or checkpoint may be left.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from scipy import stats

import hpc_abc
from benchmarks.scaling_clock import skewed
from hpc_abc.running import saving

SAMPLERS: dict[str, dict[str, Any]] = {
    "default": {"simulations": 6_000},
    "noise": {"noise": 0.1, "particles": 300},
}


def simulate(theta: np.ndarray, rng: np.random.Generator, mean: float, mark: str) -> np.ndarray:
    seconds = float(skewed(mean, rng))
    if Path(mark).parent.exists():
        Path(mark).touch()
        time.sleep(seconds)
    return rng.normal([theta[0], theta[1] - 3 * np.sin(2 * theta[0])], 0.1)


def infer(sampler: str, folder: Path, workers: int = 1, out: Path | None = None) -> np.ndarray:
    """Simulations sleep only while the folder `slow` exists, and leave a mark there."""
    prior, conditions = dict.fromkeys("ab", stats.norm()), {"mean": 0.005, "mark": f"{folder}/slow/mark"}
    options = {"conditions": conditions, "workers": workers, "out": out, "quiet": True, **SAMPLERS[sampler]}
    return hpc_abc.infer(simulate, prior, [0.5, -2], **options).samples


def kill_once(sampler: str, folder: Path, rng: np.random.Generator) -> int:
    """Returns how many of its workers outlive it."""
    (mark := folder / "slow" / "mark").unlink(missing_ok=True)
    count = rng.integers(2, 4)
    command = [sys.executable, "-m", "benchmarks.scaling_kills", "--child", sampler, folder, count]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        while not mark.exists() and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0.1, 1.5))
        if process.poll() is not None:
            raise SystemExit(f"The run ended by itself, with status {process.returncode}.")
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM]))
    deadline = time.monotonic() + 5
    while (left := sum(map(is_alive, workers))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def trial(sampler: str, kills: int, folder: Path) -> bool:
    rng, out = np.random.default_rng(0), folder / "out.h5"
    (folder / "slow").mkdir()
    left = sum(kill_once(sampler, folder, rng) for _ in range(kills))
    saved = len(list(folder.glob("out.h5.checkpoint/saved-*"))) - 1  # one is the check of the randomness
    (folder / "slow").rename(folder / "quick")
    is_same = np.array_equal(infer(sampler, folder, out=out), infer(sampler, folder))
    is_tidy = sorted(path.name for path in folder.iterdir()) == ["out.h5", "quick"]
    print(f"{sampler}: {kills} kills left {left} processes and {saved} checkpoints to resume from.", end=" ")
    print(f"Same draws: {is_same}. Only the store remains: {is_tidy}.", flush=True)
    return is_same and is_tidy and saved > 0 and not left


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10, help="for each of two samplers")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        saving.SAVE_EVERY, saving.SAVING_SHARE = 0.05, 1.0  # so that a kill may fall within a write
        sampler, folder, workers = args.child
        infer(sampler, Path(folder), int(workers), Path(folder, "out.h5"))
        return
    passed = []
    for sampler in SAMPLERS:
        with tempfile.TemporaryDirectory() as folder:
            passed.append(trial(sampler, args.kills, Path(folder)))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
