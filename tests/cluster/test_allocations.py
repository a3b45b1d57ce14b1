"""What a run takes for its own inside Slurm's jobs, steps and interactive shells."""

import json
import os
import pty
import shlex
from pathlib import Path

import pytest
from support.cluster import MPICH_PYTHON, OPEN_MPI_PYTHON, final_state, needs_cluster
from support.processes import MPIRUN, finish, output_of, result_of, started, toy

from hpc_abc.parallel.cores import usable_cores

pytestmark = needs_cluster

# A launcher, its Python, and the size of the pool that it must give
STARTS = [
    ([], MPICH_PYTHON, 1),
    ([MPIRUN, "-launcher", "fork", "-n", "2"], MPICH_PYTHON, 2),
    (["env", "SLURM_MPI_TYPE=pmix", "SLURM_OVERLAP=1", MPIRUN, "-n", "2"], MPICH_PYTHON, 2),  # through srun
    (["srun", "--overlap", "--mpi=pmi2", "-n2"], MPICH_PYTHON, 2),
    (["srun", "--overlap", "--mpi=pmix", "-n2"], OPEN_MPI_PYTHON, 2),
]
COMMANDS = "; ".join(
    f"{shlex.join(map(str, toy(launcher, python, runs=1, workers=1)))} >>sizes 2>>errors </dev/null"
    for launcher, python, _ in STARTS
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder_with_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COMMANDS", COMMANDS)


def assert_each_start_had_one_master():
    sizes = [json.loads(line)["size"] for line in Path("sizes").read_text().splitlines()]
    assert sizes == [size for _, _, size in STARTS], Path("errors").read_text()


@pytest.mark.parametrize(
    "launcher", [["srun", "--mpi=pmi2", "-n1", "-c8"], ["salloc", "-n1", "-c8", MPIRUN, "-launcher", "fork"]]
)
def test_a_single_task_fills_its_cores(launcher):
    assert result_of(toy(launcher))["size"] == min(usable_cores(), 8)


@pytest.mark.parametrize("plugin", ["pmi2", "pmix"])
def test_an_interactive_shell_is_no_launcher(plugin):
    keyboard, terminal = pty.openpty()
    shell = ["srun", f"--mpi={plugin}", "-n2", "--pty", "bash", "--norc"]
    with started(shell, stdin=terminal, stdout=terminal) as srun:
        os.write(keyboard, b'eval "$COMMANDS"; exit\n')
        finish(srun, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert_each_start_had_one_master()


@pytest.mark.parametrize("step", [("--mpi=pmi2", "-n1"), ("--mpi=pmix", "-n3")])
def test_a_batch_job_ignores_the_step_that_submitted_it(step):
    first_task = '[ $SLURM_PROCID != 0 ] || sbatch --parsable -n2 --wrap "$COMMANDS"'
    job = output_of(["srun", *step, "sh", "-c", first_task]).strip()
    assert final_state(job, timeout=60) == "COMPLETED", Path("errors").read_text()
    assert_each_start_had_one_master()
