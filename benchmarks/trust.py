"""Can the answers be trusted? Calibration, misfit flags, and shuffled and planted labels.

    python -m benchmarks.trust [NAME ...] [--full] [--folder DIR] [--workers N]

Without --full the samples are small, so the figures are rough and no target is judged.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.trust_runs import NoReference, Runs, mistyped_cohort, planted_cohort, real_cohort
from hpc_abc import Result
from hpc_abc.analysis.comparisons import group_tests
from hpc_abc.analysis.diagnosis import held_out_table
from hpc_abc.analysis.groups import LEVEL
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.residuals import fit_table, shared_residuals
from hpc_abc.analysis.validation import calibrate
from hpc_abc.files.tables.export import to_text
from hpc_abc.models.platelet.settings import Validation
from hpc_abc.parallel import launch
from hpc_abc.problem.batch import generator
from hpc_abc.running.driver import run
from hpc_abc.running.request import Request

Figures = Iterator[tuple[str, float, float, float]]  # what, its value, and the target's two ends


def _flagged(study: Result) -> float:
    return (fit_table(study)["fit"] != "ok").mean()


def _systematic(study: Result) -> int:
    return shared_residuals(study)["systematic"].sum()


def _failures(study: Result, narrow: float = 1.0) -> int:
    return (~calibrate(study, narrow).table["calibrated"]).sum()


def calibration(runs: Runs) -> Figures:
    # Few particles make the test no easier, and a thousand donors affordable.
    study = runs.validation("validate", Validation(donors=runs.size(1000, 20)), sampler={"particles": 200})
    table = calibrate(study).table
    print(to_text(table))
    yield "lowest coverage of the 90% intervals", table["coverage_90"][:-1].min(), 0.87, 0.93
    yield "highest coverage of the 90% intervals", table["coverage_90"][:-1].max(), 0.87, 0.93
    yield "flagged, of the model's own donors", _flagged(study), 0, 0.07
    yield "systematic residuals, in the model's own donors", _systematic(study), 0, 0
    yield "rank tests failed of 8, posteriors narrowed by half", _failures(study, 0.5), 1, 8


def wrong_layer(runs: Runs) -> Figures:
    for data, model, count in (("pinned", "mixed", runs.size(30, 10)), ("mixed", "pinned", runs.size(12, 4))):
        study = runs.validation(f"{data}_as_{model}", Validation(donors=count, layer=data), layer=model)
        what = f"{data} donors inferred as {model}"
        yield f"{what}: rank tests failed of 8", _failures(study), 1, 8
        yield f"{what}: systematic residuals", _systematic(study), 1, np.inf
        yield f"{what}: flagged one by one (no target)", _flagged(study), 0, 1


def pinned(runs: Runs) -> Figures:
    yield "flagged, of real donors under pinned", _flagged(runs.real("pinned", layer="pinned")), 0.9, 1


def typos(runs: Runs) -> Figures:
    study = runs.study("typos", mistyped_cohort(real_cohort(), runs.size(48, 8)))
    table = fit_table(study).assign(typo=[case.covariates["typo"] for case in study.cohort.cases])
    named = table["suspect"] == table["typo"]
    print(to_text(table[~named]))
    yield "named, of values multiplied by 10", named.mean(), 0.9, 1


def shuffled(runs: Runs) -> Figures:
    posteriors = Posteriors.of(runs.real("default"))
    print(to_text(held_out_table(posteriors)))
    rng, labels = generator("shuffles"), posteriors.groups.copy()
    tests, scores = [], []
    for _ in range(runs.size(1000, 50)):
        posteriors.groups[:] = rng.permutation(labels)  # in place, to keep the cached MAPs
        tests.append(group_tests(posteriors))
        scores.append(held_out_table(posteriors))
    every = pd.concat(tests)
    for column in ("p", "p_posterior"):
        rates = (every[column] < LEVEL).groupby([every["parameter"], every["comparison"]]).mean()
        yield f"{column} < 0.05 on shuffled labels: mean of {len(rates)} tests", rates.mean(), 0, 0.07
        yield f"{column} < 0.05 on shuffled labels: worst test", rates.max(), 0, 0.07
    for (classifier, group), auc in pd.concat(scores).groupby(["classifier", "group"])["auc"].mean().items():
        yield f"mean AUC on shuffled labels: {classifier}, {group}", auc, 0.45, 0.55


def planted(runs: Runs) -> Figures:
    posteriors = Posteriors.of(runs.study("planted", planted_cohort(runs.size(16, 6))))
    table = group_tests(posteriors).query("comparison != 'all'").set_index("parameter")
    print(to_text(table.reset_index()), to_text(held_out_table(posteriors)), sep="\n")
    for column in ("p_adjusted", "p_posterior_adjusted"):
        yield f"planted vNAP: {column}", table[column]["vNAP"], 0, LEVEL
    yield "planted vNAP: ratio found", table["effect"]["vNAP"], 1.5, 2.7
    lead = table["H"]["vNAP"] / table["H"].drop("vNAP").max()
    yield "planted vNAP: its H over the next parameter's", lead, 1, np.inf


def labels(runs: Runs) -> Figures:
    study = runs.study("planted", planted_cohort(runs.size(16, 6)))
    donors = tuple(replace(donor, group=f"new{i % 2}") for i, donor in enumerate(study.cohort.cases[::4]))
    again = run(runs.pool, Request(study.model, replace(study.cohort, cases=donors)))
    changed = sum((one.samples != study[name].samples).sum() for name, one in again.items())
    yield "posterior values changed by new labels", changed, 0, 0


MEASUREMENTS: dict[str, Callable[[Runs], Figures]] = {
    f.__name__: f for f in (calibration, wrong_layer, pinned, typos, shuffled, planted, labels)
}


def measure(runs: Runs, names: list[str]) -> bool:
    """Prints the figures, and returns whether all met their targets."""
    rows = []
    for name in names:
        try:
            rows += MEASUREMENTS[name](runs)
        except NoReference:
            print(f"{name}: skipped, as HPC_ABC_REFERENCE does not name the real donors' folder")
    table = pd.DataFrame(rows, columns=["what", "value", "at least", "at most"])
    if runs.full:
        table["met"] = table["value"].between(table["at least"], table["at most"])
    print(to_text(table))
    return not runs.full or table["met"].all()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MEASUREMENTS))
    parser.add_argument("--full", action="store_true", help="the sample sizes of docs/accuracy.md")
    parser.add_argument("--folder", type=Path, help="keep the stores here, and reuse them")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if unknown := set(options.names) - set(MEASUREMENTS):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        folder, names = options.folder or Path(scratch), options.names or list(MEASUREMENTS)
        folder.mkdir(parents=True, exist_ok=True)
        met = launch(lambda pool: measure(Runs(pool, folder, options.full), names), options.workers)
    sys.exit(not met)


if __name__ == "__main__":
    main()
