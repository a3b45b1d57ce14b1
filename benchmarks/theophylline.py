"""The cohort model on Upton's theophylline data, against a long Metropolis run on the exact model.

python -m benchmarks.theophylline theophylline.csv FOLDER
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import exprel

from hpc_abc.analysis.design import Question
from hpc_abc.parallel.pool import Pool
from hpc_abc.running.asking import ask
from hpc_abc.running.loading import open_result
from hpc_abc.samplers.cohort.hierarchy import NOISE_SD, UNEQUAL_DOF, UNEQUAL_SD

JOB = Path(__file__).parents[1] / "jobs" / "pharmacokinetics"
CENTRE, WIDTH = np.log([1.5, 0.04, 0.5]), np.array([1, 0.7, 0.5])  # of the job's priors, in logs
CHAINS, SWEEPS = 40, 2_500


def exact(cases, stated, rng):
    """Draws of the population's mean and sd in logs, by Metropolis within Gibbs."""
    time = np.array([case.conditions["time"] for case in cases])
    dose, y = (
        np.array([[case.conditions["dose"]] for case in cases]),
        np.array([c.observed.ravel() for c in cases]),
    )

    def squares(z):
        ka, clearance, volume = np.moveaxis(np.exp(CENTRE + WIDTH * z), -1, 0)[..., None]
        slower, gap = np.minimum(ka, clearance / volume), np.abs(ka - clearance / volume)
        return ((dose / volume * ka * time * np.exp(-slower * time) * exprel(-gap * time) - y) ** 2).sum(-1)

    def metropolis(x, step, log_density_fn):
        new = x + step * rng.standard_normal(x.shape)
        is_taken = np.log(rng.random(x.shape[:-1])) < log_density_fn(new) - log_density_fn(x)
        return np.where(is_taken[..., None], new, x)

    def spread(scales):
        return np.exp(scales[..., 0] + UNEQUAL_SD * scales[..., 1])[:, None]

    def of_subjects(z):
        return (
            -(squares(z) / (stated * np.exp(noise)) ** 2 + (((z - mean) / spread(scales)) ** 2).sum(-1)) / 2
        )

    def of_scales(x):
        prior = x[..., 0] - np.exp(2 * x[..., 0]) / 2 + stats.t.logpdf(x[..., 1], UNEQUAL_DOF)
        return prior - (((z - mean) / spread(x)) ** 2 / 2 + np.log(spread(x))).sum(axis=1)

    def of_noise(x):
        return -total / (stated * np.exp(x[:, 0])) ** 2 / 2 - y.size * x[:, 0] - (x[:, 0] / NOISE_SD) ** 2 / 2

    z, mean = np.zeros((CHAINS, len(cases), 3)), np.zeros((CHAINS, 1, 3))
    scales, noise, draws = np.zeros((CHAINS, 3, 2)), np.zeros((CHAINS, 1)), []
    for _ in range(SWEEPS):
        z = metropolis(z, 0.15, of_subjects)
        precision, total = 1 + len(cases) / spread(scales) ** 2, squares(z).sum(axis=1)
        mean = rng.normal(z.sum(axis=1, keepdims=True) / spread(scales) ** 2 / precision, precision**-0.5)
        scales, noise = metropolis(scales, np.array([0.3, 0.8]), of_scales), metropolis(noise, 0.12, of_noise)
        draws.append(np.hstack([CENTRE + WIDTH * mean[:, 0], WIDTH * spread(scales)[:, 0]]))
    return np.vstack(draws[SWEEPS // 5 :])


def main(table, folder):
    shutil.copytree(JOB, folder, dirs_exist_ok=True)
    job, store = folder / "study.toml", folder / "theophylline.h5"
    job.write_text(job.read_text().replace('group = "Arm"', ""))
    run = ["run", job, "--cohort", table, "--out", store, "--workers", "1"]
    subprocess.run([sys.executable, "-m", "hpc_abc", *run], check=True, capture_output=True)
    fit = ask(Pool(), open_result(store), Question(), required=True).fit
    people = fit.people("")
    ours = np.hstack([people.mean(axis=0), people.std(axis=0)])
    theirs = exact(fit.design.cases, fit.fitted.stated[0], np.random.default_rng(0))
    columns = {"exact": theirs.mean(axis=0), "error_in_sd": (ours.mean(0) - theirs.mean(0)) / theirs.std(0)}
    index = [f"{part} of log {name}" for part in ("mean", "sd") for name in fit.names]
    print(fit.fitted.sampled.mixing, len(ours), "draws")
    print(pd.DataFrame(columns | {"sd_ratio": ours.std(axis=0) / theirs.std(axis=0)}, index).round(3))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
