"""Dutta et al. 2022, from the job files in jobs/paper.

python -m benchmarks.paper          the two targets: CPU a donor, and the energy score of our best settings
python -m benchmarks.paper FOLDER   every job, most over three seeds, for docs/reproducing-the-paper.md

Finished stores in FOLDER are reused, and unfinished ones resume.
"""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import reference
from hpc_abc.analysis.comparisons import group_tests
from hpc_abc.analysis.diagnosis import held_out_table
from hpc_abc.analysis.posteriors import Posteriors, map_table
from hpc_abc.analysis.predictions import score_table
from hpc_abc.analysis.residuals import fit_table
from hpc_abc.analysis.validation import repeatability
from hpc_abc.files.jobs.jobfile import read_toml
from hpc_abc.files.tables.export import to_text
from hpc_abc.models import platelet
from hpc_abc.parallel.pool import Pool
from hpc_abc.report.sections.tables import Tables
from hpc_abc.running.driver import run
from hpc_abc.running.loading import open_result
from hpc_abc.running.reading import read_posteriors, read_selected
from hpc_abc.running.request import read_request

JOBS = Path(__file__).parents[1] / "jobs" / "paper"
SEEDS = (0, 1, 2)
MAX_SCORES = {"clusters": 135, "size": 173, "nap": 2_500}
MAX_BASELINE_RUNS = 5_000  # of CPU, for one donor
TIMED_DONORS = ("BPCOe68", "V1")
FIG_1_DONOR = "BPCOe68"


def show(title: str, table: pd.DataFrame) -> None:
    print(f"{title}\n{to_text(table)}", flush=True)


def score_target() -> bool:
    study = run(Pool(), replace(read_request(JOBS / "best.toml", "run", {}), out=None))
    table = pd.concat([score_table({"noise-free": study}, True), score_table({"with noise": study})])
    show(f"Energy scores of best.toml. Target: at most {MAX_SCORES}", table)
    return all(table[name].max() <= limit for name, limit in MAX_SCORES.items())


def cost_target(data: Path) -> bool:
    baseline = reference.baseline_seconds(30, "pinned")
    start, options = time.process_time(), {"cohort": data / "cohort48.csv", "donors": list(TIMED_DONORS)}
    run(Pool(), replace(read_request(JOBS / "study.toml", "run", options), out=None))
    donor = (time.process_time() - start) / len(TIMED_DONORS)
    print(
        f"A donor under `paper`, DSSL included: {donor:.1f} s of CPU, or {donor / baseline:,.0f} baseline "
        "runs."
    )
    print(f"Target: at most {MAX_BASELINE_RUNS:,}. A baseline `pinned` run takes {baseline * 1e3:.1f} ms.")
    return donor / baseline <= MAX_BASELINE_RUNS


def targets(data: Path | None) -> bool:
    with threadpool_limits(1):
        met = score_target()
        if data is None:
            print(f"CPU a donor: {reference.SKIPPED}")
        return (data is None or cost_target(data)) and met


def stores(folder: Path, job: str, *options: str | Path, seeds: tuple[int, ...] = SEEDS) -> list[Path]:
    """One for each seed, by the documented command."""
    path, outs = JOBS / f"{job}.toml", [folder / f"{job}-{seed}.h5" for seed in seeds]
    for seed, out in zip(seeds, outs, strict=True):
        if not out.exists():
            command = read_toml(path).get("command", "run")
            arguments = [command, path, *options, "--seed", str(seed), "--out", out]
            subprocess.run([sys.executable, "-m", "hpc_abc", *arguments], check=True, stdout=sys.stderr)
    return outs


def by_source(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["source"]).reset_index(level=0)


def compare_studies(paths: list[Path], data: Path) -> None:
    ours = {f"seed {seed}": Tables(open_result(path)) for seed, path in zip(SEEDS, paths, strict=True)}
    published = read_posteriors(data / "published_map.csv")
    sources: dict[str, Posteriors] = {"published": published} | {n: r.posteriors for n, r in ours.items()}
    maps = by_source({name: map_table(p) for name, p in sources.items()})
    show(f"Fig 1: the MAP of {FIG_1_DONOR}", maps[maps["donor"] == FIG_1_DONOR])
    tests = by_source({name: group_tests(p) for name, p in sources.items()})
    columns = ["source", "comparison", "parameter", "H", "p", "p_adjusted"]
    show("Table 1, all groups", tests[tests["comparison"] == "all"][columns])
    pairs = tests[tests["comparison"] != "all"]
    show("Table 1, pairs: H", pairs.pivot(index=columns[1:3], columns="source", values="H").reset_index())
    show("Table 2", pairs[pairs["discriminates"]][columns])
    scores = by_source({name: held_out_table(p) for name, p in sources.items()}).dropna(subset="parameter")
    show("Table 3", scores.filter(regex="^(source|group|parameter|s.*ity(_in_sample)?)$"))
    theirs, rows = maps[maps["source"] == "published"].set_index("donor"), []
    for name, results in ours.items():
        own = maps[maps["source"] == name].set_index("donor")
        agreement = [own[p].corr(theirs[p], method="spearman") for p in platelet.PARAMETERS]
        rows.append((name, "posterior / prior sd, median", *np.median(results.spread, axis=0)))
        rows.append((name, "rank correlation with published MAPs", *agreement))
        misfit, residual = results.misfit.sum(), fit_table(results.result)["rms_residual"].median()
        print(f"{name}: {misfit} donors do not fit; median rms log residual {residual:.2f}")
    show("", pd.DataFrame(rows, columns=["source", "figure", *platelet.PARAMETERS]).round(2))


def reproduce(folder: Path, data: Path | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    compared = [path for job in ("best", "sasl", "tlsl") for path in stores(folder, job)]
    if data:
        compared += stores(folder, "dssl", "--learn-from", data / "cohort48.csv")
    show("Table 4", score_table(read_selected(compared, None), noise_free=True))
    if data is None:
        print(f"All that needs the authors' donors is {reference.SKIPPED}")
        return
    (repeats,) = stores(folder, "map_uncertainty", "--cohort", data / "cohort48.csv", seeds=SEEDS[:1])
    show("MAP uncertainty", repeatability(read_posteriors(repeats)))
    compare_studies(stores(folder, "study", "--cohort", data / "cohort48.csv"), data)


if __name__ == "__main__":
    root = reference.folder()
    if sys.argv[1:]:
        reproduce(Path(sys.argv[1]), root and root / "data")
    elif not targets(root and root / "data"):
        sys.exit("A target was missed.")
