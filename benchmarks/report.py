"""The report's size and time once the cohort model is fitted, and how often a sheet says "unusual".

python -m benchmarks.report [FOLDER]

It infers 48 synthetic donors with the default settings, and tiles them to 500. Two groups are drawn from one
population, and in the third vNAP is halved. FOLDER keeps the stores and pages, and a second run reads them.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import PROGRAM, measure
from benchmarks.synthetic_cohorts import IN_LOGS, MODEL, Population, donors
from benchmarks.tiling import tile
from hpc_abc.files.tables.export import to_text
from hpc_abc.models import platelet
from hpc_abc.parallel import launch
from hpc_abc.problem.case import Cohort
from hpc_abc.running.driver import run
from hpc_abc.running.reading import page
from hpc_abc.running.request import Request

INFERRED, TILED = 48, 500
SPREAD = 0.2  # between donors, in logs
MAX_MEGABYTES, MAX_SECONDS = 10, 15


def cohort(count: int) -> Cohort:
    """The groups take turns."""
    rng = np.random.default_rng(0)
    typical = np.array([*platelet.TYPICAL, platelet.TYPICAL_NAP, platelet.TYPICAL_AP])
    healthy = Population(np.where(IN_LOGS, np.log(typical), typical), np.full(len(typical), SPREAD))
    groups = {"healthy": healthy, "alike": healthy, "shifted": healthy.shifted({"vNAP": 2})}
    each = [donors(name, one.draw(count, rng), rng) for name, one in groups.items()]
    return Cohort(tuple(case for turn in zip(*each, strict=True) for case in turn)[:count], synthetic=True)


def unusual_shares(store: Path) -> dict[str, float]:
    (listing,) = next(section.blocks for section in page(store).sections if section.lists_cases)
    shares = (listing.shown["reading"] == "unusual").groupby(listing.shown["group"], sort=False).mean()
    return shares.add_prefix("unusual: ").to_dict()


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    small, large = (folder / f"study{count}.h5" for count in (INFERRED, TILED))
    launch(lambda pool: run(pool, Request(MODEL, cohort(INFERRED), small)), None)
    tile(small, TILED, large)
    rows = []
    for count, store in ((INFERRED, small), (TILED, large)):
        out = store.with_suffix(".html")
        shares = unusual_shares(store)  # which fits the cohort model
        cost = measure([PROGRAM, "report", store, "--out", out])
        sizes = {"page (MB)": out.stat().st_size / 1e6, "wall (s)": cost.wall, "CPU (s)": cost.cpu}
        rows.append({"donors": count} | sizes | shares)
    table = pd.DataFrame(rows)
    print(to_text(table.round(2)), end="")
    met = table["page (MB)"].max() < MAX_MEGABYTES and table["wall (s)"].max() < MAX_SECONDS
    print(f"Target: under {MAX_MEGABYTES} MB and {MAX_SECONDS} s.", "Met." if met else "MISSED.")
    return int(not met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch)))
