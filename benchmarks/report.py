"""The report's size and time once the cohort model is fitted, and how often a sheet says "unusual".

python -m benchmarks.report [FOLDER]

It infers 48 and 500 synthetic donors with the default settings. Two groups are drawn from one population, and
in the third vNAP is halved. New donors of each kind are then set beside the 48. The cohort model of the 500
takes about 13 CPU minutes. FOLDER keeps the stores and pages, and a second run reads them.
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import PROGRAM, measure
from benchmarks.synthetic_cohorts import IN_LOGS, MODEL, Population, donors
from hpc_abc.analysis.design import Question
from hpc_abc.files.tables.export import to_text
from hpc_abc.models import platelet
from hpc_abc.parallel import launch
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.case import Cohort
from hpc_abc.report.sections.sheets import Sheets
from hpc_abc.report.sections.tables import Tables
from hpc_abc.running.asking import ask
from hpc_abc.running.driver import run
from hpc_abc.running.request import Request

SMALL, LARGE, NEW = 48, 500, 120
SPREAD = 0.2  # between donors, in logs
MAX_MEGABYTES, MAX_SECONDS = 10, 15


def cohort(count: int, seed: int) -> Cohort:
    """The groups take turns."""
    rng = np.random.default_rng(seed)
    typical = np.array([*platelet.TYPICAL, platelet.TYPICAL_NAP, platelet.TYPICAL_AP])
    healthy = Population(np.where(IN_LOGS, np.log(typical), typical), np.full(len(typical), SPREAD))
    groups = {"healthy": healthy, "alike": healthy, "shifted": healthy.shifted({"vNAP": 2})}
    each = [donors(name, one.draw(count, rng), rng) for name, one in groups.items()]
    return Cohort(tuple(case for turn in zip(*each, strict=True) for case in turn)[:count], synthetic=True)


def answers(small: Path, pool: Pool) -> pd.DataFrame:
    """How many new donors of each population get each answer."""
    study = run(pool, Request(MODEL, cohort(SMALL, seed=0), small))
    cases = tuple(replace(case, name=f"new {case.name}") for case in cohort(NEW, seed=1).cases)
    new = run(pool, Request(MODEL, Cohort(cases, synthetic=True), small.with_name("new.h5")))
    sheets = Sheets(Tables(new), Tables(study, modelled=ask(pool, study, Question())), None, "")
    kinds = pd.Series(
        ["shifted" if case.group == "shifted" else "healthy" for case in cases], name="new donors"
    )
    return pd.crosstab(kinds, pd.Series([one.answer or "a fault" for one in sheets.readings.values()]))


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    small, large = (folder / f"study{count}.h5" for count in (SMALL, LARGE))
    print(to_text(launch(partial(answers, small), None).reset_index()))
    launch(lambda pool: len(run(pool, Request(MODEL, cohort(LARGE, seed=5), large))), None)
    rows = []
    for count, store in ((SMALL, small), (LARGE, large)):
        command = [PROGRAM, "report", store, "--out", out := store.with_suffix(".html")]
        measure(command)  # which fits the cohort model
        cost = measure(command)
        rows.append((count, out.stat().st_size / 1e6, cost.wall, cost.cpu))
    table = pd.DataFrame(rows, columns=["donors", "page (MB)", "wall (s)", "CPU (s)"])
    print(to_text(table.round(2)), end="")
    met = table["page (MB)"].max() < MAX_MEGABYTES and table["wall (s)"].max() < MAX_SECONDS
    print(f"Target: under {MAX_MEGABYTES} MB and {MAX_SECONDS} s.", "Met." if met else "MISSED.")
    return int(not met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch)))
