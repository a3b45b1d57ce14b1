"""Who is denied a verdict as unlike anyone in the study, and which changes pass for others.

    python -m benchmarks.verdicts STUDY.h5 [--donors N] [--folder DIR] [--workers N]

Each far donor is synthetic: a posterior draw of one of the study's donors, with one parameter set far beyond
the prior, and with measurement noise. Every second one is measured at other times than the study's.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.platelets import measurement_noise
from hpc_abc.analysis.information import leaning, prior_levels
from hpc_abc.analysis.measurements import resampled
from hpc_abc.analysis.posteriors import Posteriors, marked
from hpc_abc.analysis.unlike import UNLIKE
from hpc_abc.analysis.verdicts import NO_BETTER, verdict_table
from hpc_abc.files.tables.export import to_text
from hpc_abc.models import platelet
from hpc_abc.models.platelet.donors import Donor, Donors
from hpc_abc.parallel import launch
from hpc_abc.problem.batch import generator
from hpc_abc.problem.result import Result
from hpc_abc.running.driver import run
from hpc_abc.running.loading import open_result
from hpc_abc.running.request import Request

# Ten times beyond each end of the default prior, and for pAd a hundred times below it too.
FAR = [
    ("pAg", 0.2),
    ("pAg", 2000),
    ("pAd", 0.02),
    ("pAd", 0.2),
    ("pAd", 2000),
    ("vNAP", 7e-6),
    ("vNAP", 9e-3),
]
# These can leave every measurement within the study's range, where no rule could see them.
CAN_HIDE = ["pAg=2000", "pAd=0.2", "pAd=2000"]
TIMES = (np.array([20.0, 120, 300]), np.array([30.0, 90, 240]))
MOST_WITHHELD = 0.1  # of the study's own donors, each held out


def far_donors(study: Result, count: int) -> tuple[Donors, np.ndarray]:
    """The donors, and how many noise scales the change moves the value of each that it moves most."""
    rng, noise = generator("far donors"), measurement_noise()
    donors: list[Donor] = []
    shifts = []
    # With no shear, every one of them would be denied a verdict for that alone.
    settings = pd.DataFrame([case.covariates for case in study.cohort.cases]).mode().head(1)
    recorded = {name: str(commonest) for name, (commonest,) in settings.items()}
    for name, value in FAR:
        for i in range(count):
            draws = list(study.values())[rng.integers(len(study))].samples
            true, times = np.tile(rng.choice(draws), (2, 1)), TIMES[i % 2]
            true[1, platelet.PARAMETERS.index(name)] = value
            outputs = platelet.simulate(true[:, :7], true[:, 7], true[:, 8], times=times, seed=len(donors))
            shifts.append((np.abs(np.diff(np.log1p(outputs), axis=0)) / noise.scale)[..., :3].max())
            values = noise.measure(outputs[1:], rng)[0] * [1, 1, 1, np.nan]
            donors.append(Donor(f"{name}={value:g}/{i}", "", times, values, *true[1, 7:], recorded))
    return Donors(tuple(donors), synthetic=True), np.array(shifts)


def in_range(cohort: Donors, donor: Donor) -> bool:
    """Whether every measurement lies within the cohort's plain range, with no margin."""
    rows = donor.rows()
    curves = [resampled(r[:, 0], np.log1p(r[:, 1:]), rows[:, 0]) for r in map(Donor.rows, cohort.donors)]
    logs = np.log1p(rows[:, 1:])
    return not ((logs < np.fmin.reduce(curves)) | (logs > np.fmax.reduce(curves))).any()


def outcomes(known: Posteriors, far: Result, shifts: np.ndarray) -> pd.DataFrame:
    """A row for each far donor."""
    table = verdict_table(known, far)
    sides = tuple(f"{name}:{side}" for side in ("low", "high") for name in platelet.PARAMETERS)
    leans = np.array([leaning(quantiles).ravel() for quantiles in prior_levels(far)])
    columns = {"change": table["donor"].str.partition("/")[0], "shift": shifts, "leans": marked(sides, leans)}
    # A study whose test beats no guess gives no verdict at all, which would hide who passes the other checks.
    passes = (table["verdict"] != "") | table["withheld"].str.contains(NO_BETTER)
    columns |= {"unlike": table["withheld"].str.startswith(UNLIKE), "verdict": passes}
    assert known.result is not None
    cohort = Donors.of(known.result.cohort)
    inside = [in_range(cohort, donor) for donor in Donors.of(far.cohort).donors]
    return pd.DataFrame(columns).assign(inside=inside).eval("missed = verdict & ~inside")


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("change", sort=False, as_index=False).agg(
        donors=("shift", "size"),
        median_shift=("shift", "median"),
        in_range=("inside", "sum"),
        unlike=("unlike", "sum"),
        verdicts=("verdict", "sum"),
        verdicts_out_of_range=("missed", "sum"),
        commonest_leans=("leans", lambda leans: leans.mode()[0]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path, help="a store of the default protocol, with groups")
    parser.add_argument("--donors", type=int, default=10, help="for each change")
    parser.add_argument("--folder", type=Path, help="keep the far donors' store here, and reuse it")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    study = open_result(options.study)
    known, (cohort, shifts) = Posteriors.of(study), far_donors(study, options.donors)
    with tempfile.TemporaryDirectory() as scratch:
        out = (options.folder or Path(scratch)) / f"far{options.donors}.h5"
        far = launch(lambda pool: run(pool, Request(study.model, cohort.cohort(), out)), options.workers)
    rows = outcomes(known, far, shifts)
    print(to_text(summary(rows)))
    withheld = verdict_table(known, study)["withheld"].str.startswith(UNLIKE)
    print(f"The study's own donors, each held out: {withheld.sum()} of {len(withheld)} are {UNLIKE}.")
    judged = rows["verdict"] & ~rows["change"].isin(CAN_HIDE)
    is_blind = not rows["verdict"].any()  # some changes do hide, so a run that passes nobody tests nothing
    sys.exit(bool(judged.any() or is_blind or withheld.mean() > MOST_WITHHELD))


if __name__ == "__main__":
    main()
