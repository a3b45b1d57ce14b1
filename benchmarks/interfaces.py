"""Wall time of the default study on two cores, from start to store, through each interface that users call.

python -m benchmarks.interfaces [COHORT.csv]      by default, the bundled synthetic cohort

It times the first two donors, then all of them. The row for sbatch needs Slurm, and includes the queue.
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd

from benchmarks.commands import PROGRAM, measure
from benchmarks.platelets import EXAMPLE
from benchmarks.scaling_point import MPIRUN, kernel_seconds
from hpc_abc.files.tables.export import to_text
from hpc_abc.models.platelet.cohort import read_cohort

SCRIPT = """
from pathlib import Path
from hpc_abc.parallel import launch
from hpc_abc.running.driver import run
from hpc_abc.running.request import read_request

launch(lambda pool: run(pool, read_request(Path("job.toml"), "run", {})), 2)
"""
INTERFACES: dict[str, list[object]] = {
    "Python": [sys.executable, "-c", SCRIPT],
    "command line": [PROGRAM, "run", "job.toml", "--workers", 2],
    "mpirun": [MPIRUN, "-n", 2, PROGRAM, "run", "job.toml"],
    "sbatch": [PROGRAM, "submit", "job.toml"],
}


def seconds(command: list[object], cohort: Path, donors: list[str]) -> float:
    keys = {"cohort": str(cohort), "donors": donors, "out": "study.h5"}
    keys |= {"slurm.ntasks": 2, "slurm.options.wait": True}
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder, chdir(folder):  # which compute nodes can see
        Path("job.toml").write_text("\n".join(f"{key} = {json.dumps(x)}" for key, x in keys.items()))
        measure(command)  # `sbatch --wait` looks up the job only now and then, so the files tell the time
        return Path("study.h5").stat().st_mtime - Path("job.toml").stat().st_mtime


def main() -> None:
    cohort = Path(sys.argv[1]).resolve() if sys.argv[1:] else EXAMPLE
    names = [donor.name for donor in read_cohort(cohort).donors]
    kernel_seconds()  # compiles
    rows = [
        {"interface": name}
        | {f"{len(some)} donors": seconds(command, cohort, some) for some in (names[:2], names)}
        for name, command in INTERFACES.items()
        if name != "sbatch" or shutil.which("sbatch")
    ]
    print(to_text(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
