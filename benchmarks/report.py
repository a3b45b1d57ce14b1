"""The report's size and CPU time, against the inference that it describes.

python -m benchmarks.report [FOLDER]

It infers a few synthetic donors with the default settings, and repeats them to fill stores of 48 and 500.
FOLDER keeps the stores and pages.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from hpc_abc.files.stores.result import write_result
from hpc_abc.files.tables.export import to_text
from hpc_abc.models import platelet
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.result import Result
from hpc_abc.running.driver import run
from hpc_abc.running.request import read_request

INFERRED = 4
SIZES = (48, 500)
GROUPS = ("healthy", "first", "second")
MAX_MEGABYTES = 10  # for 48 donors


def tiled(study: Result, count: int) -> Result:
    return study.with_(
        replace(one, case=replace(one.case, name=f"D{i}", group=group), truth=None)
        for i, one, group in zip(range(count), cycle(study.values()), cycle(GROUPS))
    )


def report_seconds(store: Path, page: Path) -> float:
    """The CPU time of the whole command, start-up included."""
    command = [sys.executable, "-m", "hpc_abc", "report", str(store), "--out", str(page)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    platelet.simulate(np.array([platelet.TYPICAL]), 1, 1)  # compiles
    start = time.process_time()
    with threadpool_limits(1):
        study = run(
            Pool(), replace(read_request(None, "validate", {"validation": {"donors": INFERRED}}), out=None)
        )
    each = (time.process_time() - start) / INFERRED
    rows = []
    for count in SIZES:
        store, page = folder / f"tiled{count}.h5", folder / f"tiled{count}.html"
        write_result(store, tiled(study, count))
        seconds = report_seconds(store, page)
        rows.append((count, page.stat().st_size / 1e6, seconds, each * count, seconds / (each * count)))
    table = pd.DataFrame(rows, columns=["donors", "MB", "report (s)", "inference (s)", "ratio"])
    print(to_text(table.round(3)), end="")
    met = table["MB"][0] < MAX_MEGABYTES and table["ratio"][0] < 1
    print(
        f"The inference is scaled from {INFERRED} donors. Target for 48: under {MAX_MEGABYTES} MB and a "
        "ratio below 1."
    )
    print("Met." if met else "MISSED.")
    return int(not met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch)))
