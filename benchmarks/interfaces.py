"""Seconds (and CPU seconds) of each task that simulates, on two cores, through each interface, at two sizes.

python -m benchmarks.interfaces [TASK ...]

All inputs are synthetic, and no default was tuned on them. The column for sbatch needs Slurm, as under
tests/cluster/run.sh. It includes the queue.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import interfaces_model as own
from benchmarks.commands import PROGRAM, measure
from benchmarks.platelets import measurement_noise
from benchmarks.scaling_point import MPIRUN
from hpc_abc.files.tables.export import to_text
from hpc_abc.models import atrial, platelet

# The command, and the small size: donors, data sets, simulated ones, cases, particles and doses.
TASKS = {
    "study": ("run", 3),
    "infer": ("run", 3),
    "validate": ("validate", 20),
    "plan": ("plan", 8),
    "populate": ("populate", 200),
    "drug": ("drug", 4),
}
FROM_PYTHON = ("infer", "validate", "plan", "populate")
SLURM = {"slurm.ntasks": 2, "slurm.options.wait": True}


def _donors(folder: Path, count: int, rng: np.random.Generator) -> dict[str, Any]:
    times, rows = (15, 45, 150, 240), []
    for donor in range(count):
        theta, counts = platelet.TYPICAL * rng.lognormal(0, 0.15, 7), [2e5, 4e3] * rng.lognormal(0, 0.2, 2)
        (outputs,) = platelet.simulate(theta[None], *counts, times=times, seed=donor)
        later = zip(times, measurement_noise().measure(outputs, rng)[:, :3], strict=True)
        rows += [(donor, 0, None, None, *counts), *((donor, at, *values, None) for at, values in later)]
    pd.DataFrame(rows, columns=["donor", "time", *platelet.OUTPUTS]).to_csv(
        folder / "donors.csv", index=False
    )
    return {"cohort": "donors.csv"}


def _flasks(folder: Path, count: int, rng: np.random.Generator) -> dict[str, Any]:
    curves = (own.growth([0.6, 12] * rng.lognormal(0, 0.15, 2), rng, own.TIMES) for _ in range(count))
    flasks = [
        pd.DataFrame({"flask": f"F{i}", "time": own.TIMES, "cells": rng.normal(curve, own.NOISE)})
        for i, curve in enumerate(curves)
    ]
    pd.concat(flasks).to_csv(folder / "flasks.csv", index=False)
    keys = {"simulator": "model:growth", "cohort": "flasks.csv", "noise": own.NOISE}
    keys |= {"table.case": "flask", "table.outputs": ["cells"], "table.conditions.time": "time"}
    for name, (low, high) in own.BOX.items():
        keys |= {f"prior.{name}.low": low, f"prior.{name}.high": high}
    return keys


def _recordings(folder: Path, particles: int, rng: np.random.Generator) -> dict[str, Any]:
    rows = map(own.biomarkers, [0.6, 12] * rng.lognormal(0, 0.12, (150, 2)))
    pd.DataFrame(rows, columns=own.OUTPUTS).to_csv(folder / "recordings.csv", index=False)
    keys = {"model": "model:biomarkers", "data": "recordings.csv", "outputs": own.OUTPUTS}
    return keys | {"particles": particles} | {f"box.{name}": ends for name, ends in own.BOX.items()}


def _drugs(folder: Path, doses: int, rng: np.random.Generator) -> dict[str, Any]:
    cells = atrial.biomarkers(rng.lognormal(0, 0.2, (60, 11)))
    pd.DataFrame(cells[:, 2:4], columns=["APD90", "APA"]).to_csv(folder / "cells.csv", index=False)
    measure([PROGRAM, "populate", "--data", "cells.csv", "--particles", 100, "--out", "cells.h5"], folder)
    (folder / "drugs.csv").write_text("drug,current,IC50,Hill\nA,s_Kr,1,1\n")
    keys = {"population": "cells.h5", "drugs": "drugs.csv", "beats": 50}
    return keys | {"concentrations": np.geomspace(0.01, 10, doses).tolist()}


def write_job(folder: Path, task: str, size: int) -> None:
    rng = np.random.default_rng(size)
    if task == "validate":
        keys = _flasks(folder, 1, rng) | {"particles": 50, "validation.datasets": size}
    elif task == "plan":
        keys = _flasks(folder, 1, rng)
    else:
        makers = {"study": _donors, "infer": _flasks, "populate": _recordings, "drug": _drugs}
        keys = makers[task](folder, size, rng)
    keys |= {"out": "out.h5"} | SLURM | ({} if task == "plan" else {"command": TASKS[task][0]})
    (folder / "job.toml").write_text("\n".join(f"{key} = {json.dumps(x)}" for key, x in keys.items()))
    shutil.copy(own.__file__, folder / "model.py")


def interfaces(task: str, size: int) -> dict[str, list[object]]:
    words = [PROGRAM, TASKS[task][0], "job.toml", *(["--donors", size] if task == "plan" else [])]
    found = {"command line": [*words, "--workers", 2], "mpirun": [MPIRUN, "-n", 2, *words]}
    if task in FROM_PYTHON:
        found["Python"] = [sys.executable, "model.py", task, size]
        found["Python under mpirun"] = [MPIRUN, "-n", 2, *found["Python"]]
    if task != "plan" and shutil.which("sbatch") and "SLURM_CONF" in os.environ:
        found["sbatch"] = [PROGRAM, "submit", "job.toml"]
    return found


def timed(command: list[object], folder: Path) -> str:
    """`sbatch --wait` looks up its job only now and then, so there the store tells the time."""
    (out := folder / "out.h5").unlink(missing_ok=True)
    start, cost = time.time(), measure(command, folder)
    return (
        f"{out.stat().st_mtime - start:.1f}" if "submit" in command else f"{cost.wall:.1f} ({cost.cpu:.1f})"
    )


def main() -> None:
    rows = []
    for task in sys.argv[1:] or TASKS:
        for size in (small := TASKS[task][1], 10 * small):
            with tempfile.TemporaryDirectory(dir=Path.cwd()) as name:  # which compute nodes can see
                write_job(folder := Path(name), task, size)
                commands = interfaces(task, size)
                if size == small:
                    timed(commands["command line"], folder)  # compiles kernels and trains emulators, once
                times = {way: timed(command, folder) for way, command in commands.items()}
            rows.append({"task": task, "size": size} | times)
            print(task, size, *times.values(), file=sys.stderr)
    print(to_text(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
