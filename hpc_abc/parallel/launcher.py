"""Whether a launcher started this process. That decides if MPI is asked; MPI then gives the rank and size."""

import os
import re
import sys
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from hpc_abc.parallel import ancestors
from hpc_abc.parallel.threads import ONE_THREAD

# The variables through which MPI finds its launcher, in the groups that are set together. Users' own
# settings, such as OMPI_MCA_btl and PMIX_MCA_gds, are not among them.
OPEN_MPI = r"OMPI_(COMM_WORLD|UNIVERSE|APP_CTX|NUM_APP|FIRST_RANKS|MCA_(ess|orte_|pmix$|num_procs))"
PMI = r"PMI_|MPI_LOCAL(NRANKS|RANKID)$"
PMIX = r"PMIX_(?!MCA_|INSTALL_PREFIX)"
SRUN = r"SLURM_STEP"
GROUPS = (OPEN_MPI, PMI, PMIX, SRUN, r"PALS_", r"ALPS_APP_", r"MV2_COMM_WORLD_|MPIRUN_")


class Kind(NamedTuple):
    name: str
    rank: str  # the variable that gives it
    size: str = ""
    local_size: str = ""  # on this node, where the whole size is not given


# An mpirun inside a Slurm job sets Slurm's variables too, so order matters. SLURM_NTASKS is no evidence:
# a serial command in a batch script inherits it.
KINDS = (
    Kind("Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    Kind("MVAPICH's mpirun_rsh", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    Kind("mpiexec -pmi-port", "PMI_ID", local_size="MPI_LOCALNRANKS"),
    Kind("MPICH's mpirun, or another with PMI", "PMI_RANK", "PMI_SIZE"),
    Kind("PALS's mpiexec", "PALS_RANKID", local_size="PALS_LOCAL_SIZE"),
    Kind("aprun", "ALPS_APP_PE"),
    Kind("a launcher with PMIx", "PMIX_RANK"),
)


class Launcher(NamedTuple):
    name: str
    rank: int
    size: int  # at least
    is_counted: bool = True  # the size is exact

    @property
    def may_have_company(self) -> bool:
        return self.size > 1 or not self.is_counted


def _group(pattern: str, environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if re.match(pattern, name)}


def launcher_variables() -> set[str]:
    return {*_group("|".join(GROUPS), os.environ), ancestors.RANK_PROCESS} & os.environ.keys()


def child_environment() -> dict[str, str]:
    """For a process that works for this one: it has one thread, and may start MPI without joining our job."""
    launchers = launcher_variables()
    return {name: value for name, value in os.environ.items() if name not in launchers} | ONE_THREAD


def python_environment() -> dict[str, str]:
    """The same for a fresh interpreter, which finds the modules that this one does."""
    return child_environment() | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}


def _shared_with(environment: Mapping[str, str]) -> set[str]:
    """The variables of each group that no launcher has touched since an ancestor had `environment`."""
    same = [pattern for pattern in GROUPS if _group(pattern, os.environ) == _group(pattern, environment)]
    return {name for pattern in same for name in _group(pattern, os.environ)}


def _from_another_step() -> set[str]:
    """srun passes its caller's variables on. Its plugins say which job and step theirs are for."""
    job, step = os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURM_STEP_ID")
    foreign = [OPEN_MPI]
    for pattern, variable in ((PMI, "PMI_JOBID"), (PMIX, "PMIX_NAMESPACE")):
        named = re.fullmatch(r"(?:slurm\.pmix\.)?(\d+)\.(\d+)", os.environ.get(variable, ""))
        if named and named.groups() != (job, step) and "SLURM_HET_SIZE" not in os.environ:  # several ids
            foreign.append(pattern)
    return set(_group("|".join(foreign), os.environ))


def inherited_variables() -> set[str]:
    """Those that a launcher meant for another process, such as the shell of `srun --pty bash`."""
    inherited = {name for held in ancestors.not_our_launch() for name in _shared_with(held)}
    from_srun = _shared_with(ancestors.slurm_task())
    # MPICH's mpirun starts its proxies with srun. If that offers PMIx too, the library refuses to choose.
    under_hydra = "MPI_LOCALNRANKS" in os.environ.keys() - inherited - from_srun
    if under_hydra and os.environ.get("PMIX_NAMESPACE", "").startswith("slurm."):
        inherited |= _group(PMIX, os.environ).keys()
    return inherited | (from_srun & _from_another_step())


def _named_by(variables: Mapping[str, str]) -> Launcher | None:
    for kind in KINDS:
        if kind.rank in variables or kind.size in variables:
            size = int(variables.get(kind.size) or variables.get(kind.local_size) or 1)
            return Launcher(kind.name, int(variables.get(kind.rank, 0)), size, kind.size in variables)
    return None


@cache
def find_launcher() -> Launcher | None:
    if not launcher_variables():
        return None
    inherited = inherited_variables()
    ours = {name: value for name, value in os.environ.items() if name not in inherited}
    if "SLURM_STEP_NUM_TASKS" not in ours:
        return _named_by(ours)
    from_srun = _shared_with(ancestors.slurm_task())
    inner = _named_by({name: value for name, value in ours.items() if name not in from_srun})
    return inner or Launcher("srun", int(ours.get("SLURM_PROCID", 0)), int(ours["SLURM_STEP_NUM_TASKS"]))
