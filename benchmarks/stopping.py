"""Seconds from a stop signal to the exit of `hpc-abc run`, checkpoint included."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.scaling_point import MPIRUN, donors_for_timing
from hpc_abc.files.checkpoints.checkpoint import SAVED, checkpoint_folder

MAX_SECONDS = 5
UNDER_WAY = 5  # saved files. Up to two are of the emulator's stage, and the others of finished donors.


def seconds_to_stop(launcher: list[str], options: list[str], stop: signal.Signals) -> float:
    with tempfile.TemporaryDirectory() as folder:
        donors_for_timing(48).to_frame().to_csv(Path(folder, "cohort.csv"), index=False)
        command = [*launcher, sys.executable, "-m", "hpc_abc", "run", "--cohort", "cohort.csv", *options]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, **quiet) as process:
            checkpoints = checkpoint_folder(f"{folder}/study.h5")
            while process.poll() is None and len(list(checkpoints.glob(SAVED))) < UNDER_WAY:
                time.sleep(0.1)
            began = time.perf_counter()
            process.send_signal(stop)
        if process.returncode != 75:
            raise SystemExit(f"{command} ended with status {process.returncode}, not 75")
        return time.perf_counter() - began


def main() -> None:
    seconds = []
    for name, launcher, options, stop in (
        ("one process", [], ["--workers", "1"], signal.SIGINT),
        ("two local workers", [], ["--workers", "2"], signal.SIGTERM),
        ("two ranks", [MPIRUN, "-n", "2"], [], signal.SIGUSR1),
    ):
        seconds.append(seconds_to_stop(launcher, options, stop))
        print(f"{name}, {stop.name}: {seconds[-1]:.2f} s (target: under {MAX_SECONDS})")
    sys.exit(max(seconds) >= MAX_SECONDS)


if __name__ == "__main__":
    main()
