"""Held-out scores and the permutation test, on the saved trials of `benchmarks.cohort`; and large cohorts.

python -m benchmarks.cohort_scores FOLDER auc|refits|permutation|scale
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks.cohort import finished, fitted, kept
from benchmarks.synthetic_cohorts import MODEL, NAMES, donors, populations
from hpc_abc.analysis import classifiers, groups, held_out, pathology
from hpc_abc.analysis.measurements import resampled
from hpc_abc.analysis.population import noise_table
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import generator
from hpc_abc.problem.case import Cohort
from hpc_abc.running.driver import run
from hpc_abc.running.request import Request


def auc(folder):
    """The raw curves are read off at common times, with the starting counts, as `diagnose` does."""
    found = {"times": [], "null": []}
    for kind, _, fit, *_ in finished(folder, found):
        ill = fit.design.codes == 1
        ours = held_out.paired_auc(pathology.leave_one_out(fit).paired_log_odds(1, 0), ill).value
        cases = list(map(MODEL.measurements, fit.design.cases))
        times = np.median([case.conditions["time"] for case in cases], axis=0)
        raw = np.array([resampled(x.conditions["time"], np.log1p(x.observed), times).ravel() for x in cases])
        raw, folds = (
            raw[:, np.isfinite(raw).mean(axis=0) >= 0.5],
            held_out.training_sets(ill, generator("folds")),
        )
        found[kind].append((ours, held_out.cross_validate(classifiers.logistic, raw, ill, folds).auc.value))
    for kind, rows in found.items():
        wins = sum(ours > raw for ours, raw in rows)
        print(
            kind,
            "AUC of the model, and raw:",
            np.mean(rows, axis=0).round(3),
            f"higher in {wins} of {len(rows)}",
        )


def refits(folder):
    """Log odds by importance weights, against those from a fit without the donor."""
    _, _, fit, *_ = next(finished(folder, ["times"]))
    cases, weighted = fit.design.cases, np.diff(pathology.leave_one_out(fit).log_density)[:, 0]
    for i in range(0, len(cases), 4):
        own, even = fit.fitted.cases.of(np.array([i])), np.zeros(pathology.DRAWS)
        without = fitted([*cases[:i], *cases[i + 1 :]])
        inside, outside = (
            np.diff(pathology.score(x, own, cases[i], even).log_density)[0] for x in (fit, without)
        )
        chances = special.expit([inside, weighted[i], outside]).round(2)
        print(
            cases[i].name,
            "in the fit, weighted out, refitted:",
            np.round([inside, weighted[i], outside], 2),
            chances,
        )


def permutation(folder):
    """The test on each donor's own posterior, for the same cohorts."""

    def p_values(cases):
        result = run(Pool(), Request(MODEL, Cohort(cases)), quiet=True)
        labels = np.array([case.group for case in cases])
        ranks = groups.mean_ranks(list(result.samples))
        return groups.settled_p([(ranks, labels)], generator("permutations"))[0]

    for kind, number, fit, *_ in finished(folder, ["vAP 32"]):
        p = kept(folder / f"{kind},{number}.permutation", lambda fit=fit: p_values(fit.design.cases))
        ours = fit.effects("ill", "healthy")["p_posterior"][5]
        print(
            number,
            f"p of vAP: {p[5]:.4f}, adjusted {groups.benjamini_hochberg(p)[5]:.4f}; ours {ours:.4f}",
            flush=True,
        )


def scale(folder):
    """CPU time for ten times the donors, of one population. Each size is compiled anew."""
    for size in (24, 240):
        rng = generator("scale")
        healthy, ill = populations(np.zeros(len(NAMES)), rng)
        cases = donors("healthy", healthy.draw(size, rng), rng) + donors("ill", ill.draw(size, rng), rng)
        began, fit = time.process_time(), fitted(cases)
        seconds, sampled = time.process_time() - began, fit.fitted.sampled
        print(
            f"{2 * size} donors: {seconds:.0f} s, {len(sampled.draws.spread)} draws",
            fit.fault,
            sampled.mixing,
        )
        print(
            fit.effects("ill", "healthy").round(3).to_string(),
            noise_table(fit).round(3),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    tasks = {"auc": auc, "refits": refits, "permutation": permutation, "scale": scale}
    tasks[sys.argv[2]](Path(sys.argv[1]))
