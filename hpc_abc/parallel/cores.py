"""How many cores this process may fill."""

import math
import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Each names the cores of a task, or of a job on this node. The first that is set counts.
ALLOCATIONS = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",  # PBS Pro and OpenPBS
    "PBS_NUM_PPN",  # Torque
    "NSLOTS",  # Grid Engine
)


def allowed_cores() -> set[int]:
    """Those that this process is bound to. macOS binds none."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def _slots_here(hosts: list[str], slots: list[str]) -> int:
    here = socket.gethostname().partition(".")[0]
    return sum(int(n) for host, n in zip(hosts, slots, strict=True) if host.partition(".")[0] == here)


def _allocated() -> Iterator[int]:
    yield from [int(os.environ[name]) for name in ALLOCATIONS if os.environ.get(name, "").isdigit()][:1]
    lsf = os.environ.get("LSB_MCPU_HOSTS", "").split()  # "hostA 4 hostB 2"
    yield _slots_here(lsf[::2], lsf[1::2])
    with suppress(KeyError, OSError):  # Grid Engine's NSLOTS covers all hosts
        rows = [line.split() for line in Path(os.environ["PE_HOSTFILE"]).read_text().splitlines()]
        yield _slots_here([row[0] for row in rows], [row[1] for row in rows])


def _quotas(root: Path) -> Iterator[int]:
    """Those of our control group and of all above it, in cgroup v2 and v1."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            with suppress(OSError, ValueError):  # not shown in this container, or a quota of "max"
                quota, period = " ".join((folder / file).read_text() for file in files).split()
                yield math.ceil(int(quota) / int(period))


def usable_cores(root: Path = Path("/")) -> int:
    """Within the limits of a batch job or a container."""
    limits = (len(allowed_cores()), *_allocated(), *_quotas(root))
    return min(limit for limit in limits if limit > 0)  # 0 and -1 stand for no limit
