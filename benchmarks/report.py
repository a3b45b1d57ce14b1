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
from pathlib import Path

import numpy as np
import pandas as pd
from hpc_abc.files.jobs.validation import ValidationSettings
from hpc_abc.files.stores.samples import Samples
from hpc_abc.files.stores.study import Study, write_study
from hpc_abc.workflows.study.validation import run_validation
from threadpoolctl import threadpool_limits

from hpc_abc.files.tables.export import to_text
from hpc_abc.models import platelet
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.parallel.pool import Pool

INFERRED = 4
SIZES = (48, 500)
GROUPS = ("healthy", "first", "second")
MAX_MEGABYTES = 10  # for 48 donors


def tiled(study: Study, count: int) -> Study:
    rows = np.arange(count) % len(study.cohort.donors)
    donors = tuple(
        replace(study.cohort.donors[row], name=f"D{i}", group=GROUPS[i % len(GROUPS)])
        for i, row in enumerate(rows)
    )
    runs = list(study.samples.runs.values())
    samples = Samples(
        study.samples.parameters, {d.name: runs[row] for d, row in zip(donors, rows, strict=True)}
    )
    draws = {"simulated": study.simulated[rows], "predictive": study.predictive[rows]}
    return replace(study, cohort=replace(study.cohort, donors=donors), samples=samples, truth=None, **draws)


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
        study = run_validation(Pool(), make_settings(), ValidationSettings(donors=INFERRED), None)
    each = (time.process_time() - start) / INFERRED
    rows = []
    for count in SIZES:
        store, page = folder / f"tiled{count}.h5", folder / f"tiled{count}.html"
        write_study(store, tiled(study, count))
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
