"""Writes the synthetic biomarker tables of jobs/atrial and jobs/cardiac. None holds a measurement."""

from pathlib import Path

import numpy as np
import pandas as pd

from hpc_abc.models import atrial
from hpc_abc.populations.settings import read_population_file
from hpc_abc.problem.batch import generator

FOLDER = Path(__file__).parents[1] / "jobs" / "atrial" / "data"
PLANTED = {"s_to": 0.5, "s_CaL": 0.5}
# The size, then each biomarker's mean, sd, minimum and maximum: plausible, but checked against no source.
STAND_INS = {
    "sr": (254, [(7, 8, 1, 60), (139, 44, 6, 200), (318, 42, 190, 440), (95, 7, 75, 120),
                 (-74, 4, -85, -65), (-16, 6, -35, 10), (220, 68, 40, 420)]),
    "caf": (215, [(30, 18, 1, 75), (102, 28, 30, 180), (216, 35, 140, 330), (102, 8, 80, 130),
                  (-77, 4, -85, -65), (-4, 11, -30, 20), (232, 70, 40, 420)]),
}  # fmt: skip


def stand_in(name: str) -> np.ndarray:
    """Independent normals, kept if they lie in the ranges and their durations are in order."""
    count, shapes = STAND_INS[name]
    mean, sd, low, high = np.transpose(shapes)
    draws = generator(name).normal(mean, sd, (10 * count, len(mean)))
    ordered = (np.diff(draws[:, :3]) > 0).all(axis=1)
    return draws[ordered & ((draws >= low) & (draws <= high)).all(axis=1)][:count]


def known_cells(rng: np.random.Generator, scales: dict[str, float] | None = None) -> np.ndarray:
    """254 simulated cells whose factors are normal(1, 0.2), times any `scales`."""
    factors = rng.normal(1, 0.2, (270, 11)).clip(0, 2) * [
        (scales or {}).get(n, 1) for n in atrial.FACTORS[:11]
    ]
    cells = atrial.biomarkers(factors)
    return cells[np.isfinite(cells).all(axis=1)][:254]


def write_table(path: Path, values: np.ndarray) -> None:
    header = ",".join(f"{name} ({unit})" for name, unit in atrial.UNITS.items()) + ",synthetic"
    np.savetxt(path, values, ",".join(["%.2f"] * 7) + ",yes", header=header, comments="")


def write_two_rates(job: Path) -> None:
    """120 cells whose factors are normal(1, 0.2). A third were not paced at the second rate."""
    settings, tables, *_ = read_population_file(job)
    cell = settings.cardiac.paced(tuple(settings.box), settings.cardiac.source(job.parent))
    values = cell(generator("two rates").normal(1, 0.2, (130, len(settings.box))))
    frame = pd.DataFrame(values, columns=list(settings.output_units)).dropna().head(120).round(2)
    frame.iloc[::3, len(atrial.BIOMARKERS) :] = np.nan
    kept = [name for name in frame if name.startswith(("APD50", "APD90", "APA", "RMP"))]
    frame[kept].assign(synthetic="yes").to_csv(tables["data"], index=False)


if __name__ == "__main__":
    write_two_rates(FOLDER.parents[1] / "cardiac" / "two_rates.toml")
    for cohort in STAND_INS:
        write_table(FOLDER / f"synthetic_{cohort}.csv", stand_in(cohort))
    for cohort, scales in (("cells", None), ("cells_held_out", None), ("cells_planted", PLANTED)):
        write_table(FOLDER / f"synthetic_{cohort}.csv", known_cells(generator(cohort), scales))
