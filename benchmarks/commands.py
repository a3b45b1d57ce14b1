"""Wall time and peak memory of each command, as users start it, on a study and on one ten times its size.

python -m benchmarks.commands STUDY.h5 [LARGER.h5 ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from hpc_abc.files.tables.export import to_csv, to_text
from hpc_abc.models.platelet.donors import Donors
from hpc_abc.running.loading import open_result

PROGRAM = str(Path(sys.executable).with_name("hpc-abc"))


def measure(command: list[object], repeats: int = 1) -> tuple[float, float]:
    """The least seconds, and the peak MB (which is never below this process's own)."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - start)
        if status:
            raise SystemExit(f"{command} failed")
    return min(times), usage.ru_maxrss / 1024


def store_commands(store: Path, folder: Path) -> dict[str, str]:
    cohort, table = Donors.of(open_result(store).cohort), folder / "cohort.csv"
    table.write_text(to_csv(cohort.to_frame()), encoding="utf-8")
    commands: dict[str, list[object]] = {"cohort": [table]}
    commands |= {name: [store] for name in ("status", "map", "check", "test", "diagnose", "score")}
    commands["report"] = [store, "--out", folder / f"{store.stem}.html"]
    return {
        name: "{:.1f} s, {:.0f} MB".format(*measure([PROGRAM, name, *words]))
        for name, words in commands.items()
    }


def main() -> None:
    floor, ours = (measure(c, 10)[0] for c in ([sys.executable, "-c", "import typer"], [PROGRAM, "--help"]))
    print(f"--help: {ours:.3f} s, {ours / floor:.1f} times Python with typer (target: at most 3)")
    for command in (["example"], ["doctor"], ["simulate"], ["simulate", "--runs", "10000"]):
        print(f"{' '.join(command)}: {measure([PROGRAM, *command], 2)[0]:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        columns = {store: store_commands(Path(store), Path(folder)) for store in sys.argv[1:]}
    print(to_text(pd.DataFrame(columns).rename_axis("command").reset_index()))


if __name__ == "__main__":
    main()
