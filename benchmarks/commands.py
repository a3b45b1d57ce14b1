"""Seconds of each command and Python call that reads a study, as users start it, and ratios to a release.

python -m benchmarks.commands STUDY.h5 [LARGER.h5 ...] [--release CHECKOUT OLD.h5 [OLD_LARGER.h5 ...]]

The release reads stores of its own, with as many donors. `benchmarks.tiling` makes large ones. Each time is
the least of several, so the first `test` and `diagnose`, which fit the cohort model, do not count.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hpc_abc.files.tables.export import to_text
from hpc_abc.running.loading import open_result

PROGRAM = str(Path(sys.executable).with_name("hpc-abc"))
COMPARED = ("map", "check", "diagnose")
COMMANDS = (*COMPARED, "status", "test", "score", "report")
CALLS = ("load", "summary", "to_dataframe", "to_arviz", "plot")
TIMED_CALLS = f"""
import sys, time, hpc_abc
start = time.perf_counter()
result = hpc_abc.load(sys.argv[1])
for name in {CALLS}:
    if name != "load":
        getattr(result, name)()
    print(-start + (start := time.perf_counter()))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # at the peak, which is never below this process's own


def measure(command: list[object], folder: Path | None = None, **variables: str) -> Cost:
    with tempfile.TemporaryFile("w+") as log:
        start, environment = time.perf_counter(), os.environ | variables
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, cwd=folder, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()[-2000:]}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def command_rows(
    store: Path, release: list[Path], names: list[str], repeats: int, folder: Path
) -> Iterator[dict[str, object]]:
    """`release` is its checkout and its store, or empty. The two take turns, so any load falls on both."""
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}  # as in an installation
    donors = len(open_result(store))
    for name in names:
        sides = [[Path(__file__).parents[1], store], *([release] if release and name in COMPARED else [])]
        costs = [
            [measure([PROGRAM, name, own], folder, PYTHONPATH=str(root), **compiled) for root, own in sides]
            for _ in range(repeats if name in COMPARED else 2)
        ]
        ours, *theirs = (Cost(*map(min, zip(*side, strict=True))) for side in zip(*costs, strict=True))
        row = {
            "donors": donors,
            "command": name,
            "s": ours.wall,
            "CPU s": ours.cpu,
            "MB": int(ours.megabytes),
        }
        for old in theirs:
            row |= {"release s": old.wall, "ratio": ours.wall / old.wall, "CPU ratio": ours.cpu / old.cpu}
        yield row


def call_row(store: Path) -> dict[str, object]:
    """In one fresh process, so each call pays for what it is the first to import."""
    printed = subprocess.check_output([sys.executable, "-c", TIMED_CALLS, store], text=True)
    return {"store": store.name} | dict(zip(CALLS, map(float, printed.split()), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("stores", nargs="+", type=os.path.abspath)
    parser.add_argument("--release", nargs="+", type=os.path.abspath, default=[])
    parser.add_argument(
        "--only", type=lambda names: names.split(","), help="Of the commands, as in map,check"
    )
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    stores, rows = list(map(Path, given.stores)), []
    checkout, *old = given.release or [None]
    releases = [[checkout, store] for store in old] or [[]] * len(stores)
    with tempfile.TemporaryDirectory() as folder:
        for store, release in zip(stores, releases, strict=True):
            rows += command_rows(store, release, given.only or COMMANDS, given.repeats, Path(folder))
    print(to_text(pd.DataFrame(rows).round(2)))
    if not given.only:
        print(to_text(pd.DataFrame(map(call_row, stores)).round(2)))
        starts = [sys.executable, "-c", "import typer"], [PROGRAM, "--help"]
        floor, ours = (min(measure(command).wall for _ in range(5)) for command in starts)
        print(f"--help: {ours:.3f} s, {ours / floor:.1f} times Python with typer (target: at most 3)")


if __name__ == "__main__":
    main()
