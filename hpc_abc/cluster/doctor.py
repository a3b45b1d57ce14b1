"""Checks of the things that go wrong on clusters, each with its fix."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from hpc_abc.errors import HpcAbcError
from hpc_abc.files.checkpoints.lock import try_lock
from hpc_abc.parallel import mpi
from hpc_abc.parallel.cores import allowed_cores, usable_cores
from hpc_abc.parallel.launcher import find_launcher
from hpc_abc.parallel.pool import Pool
from hpc_abc.user_cache import cache_root

ONE_RUN = "Never start two runs on one output."
ENOUGH_SPACE = 200e6  # bytes: the checkpoints and store of some hundred donors


class Finding(NamedTuple):
    check: str
    result: Literal["ok", "unverified", "warning", "problem"]
    detail: str
    fix: str = ""


class Rank(NamedTuple):
    host: str
    cores: set[int]
    cpu: str
    versions: str
    sees_cache: bool
    lock: str  # what became of its try for a lock that the master holds


def _try_lock_on(path: Path | None) -> str:
    with suppress(OSError):
        if path:
            with path.open("r+b") as file:
                return try_lock(file)
    return "unseen"


def _describe_rank(marker: Path | None, locked: Path | None, master: tuple[str, int]) -> Rank:
    from llvmlite.binding import get_host_cpu_name

    versions = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("hpc_abc", "numpy", "scipy", "numba")
    )
    sees_cache = bool(marker and marker.exists())
    host = socket.gethostname()
    is_holder = (host, os.getpid()) == master  # it would lose the lock by opening the file again
    lock = "held" if is_holder else _try_lock_on(locked)
    return Rank(host, allowed_cores(), get_host_cpu_name(), versions, sees_cache, lock)


def _output_of(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout + done.stderr


def _check_mpi(pool: Pool) -> Iterator[Finding]:
    try:
        library = mpi.load_library()
    except HpcAbcError as error:
        yield Finding("MPI library", "warning", "none, so only local cores can be used", str(error))
        return
    yield Finding("MPI library", "ok", mpi.library_name(library))
    if pool.size > 1 and (launcher := find_launcher()):
        yield Finding("launcher", "ok", f"{launcher.name}: all {pool.size} ranks answer")
        return
    yield _check_mpirun(mpi.is_open_mpi(library))
    if shutil.which("srun"):
        plugin = mpi.slurm_plugin(library)
        if plugin in _output_of("srun", "--mpi=list"):
            trial = f"Run `srun --nodes=2 --mpi={plugin} hpc-abc doctor`."
            yield Finding("srun", "unverified", f"its {plugin} plugin should suit the library", trial)
        else:
            yield Finding("srun", "warning", f"it has no {plugin} plugin", "Use mpirun inside the batch job.")


def _check_mpirun(is_open_mpi: bool) -> Finding:
    fix = "Activate the virtual environment, or load the MPI module that matches the library."
    if not (mpirun := shutil.which("mpirun")):
        return Finding("launcher", "warning", "there is no mpirun on the PATH", fix)
    version = _output_of(mpirun, "--version")
    if not version or any(name in version for name in ("Open MPI", "OpenRTE")) != is_open_mpi:
        return Finding("launcher", "problem", f"{mpirun} does not belong to this MPI library", fix)
    return Finding("launcher", "ok", f"{mpirun} matches the library")


def _check_hosts(ranks: list[Rank]) -> Iterator[Finding]:
    hosts = defaultdict(list)
    for rank in ranks:
        hosts[rank.host].append(rank.cores)
    crowded = [
        f"{host} has {len(cores)} ranks on {available} cores"
        for host, cores in hosts.items()
        if len(cores) > (available := len(set().union(*cores)))
    ]
    if crowded:
        yield Finding(
            "hosts", "warning", crowded[0], "Start fewer ranks there, or check the launcher's binding."
        )
    elif len(ranks) == 1:
        yield Finding("hosts", "ok", f"{ranks[0].host}, with {usable_cores()} usable cores")
    else:
        yield Finding("hosts", "ok", f"{len(ranks)} ranks on {len(hosts)}: {', '.join(hosts):.200}")
    if len(ranks) > 1 and (each := os.environ.get("SLURM_CPUS_PER_TASK", "1")) != "1":
        detail = f"each rank has {each} CPUs, and uses one"
        yield Finding("cores", "warning", detail, "Ask for more tasks, with --cpus-per-task=1.")
    if len(versions := sorted({rank.versions for rank in ranks})) > 1:
        yield Finding("packages", "problem", " against ".join(versions), "Use one environment on all hosts.")
    if len(cpus := sorted({rank.cpu for rank in ranks})) > 1:
        detail = f"{', '.join(cpus)}: results may differ in their last bits from run to run"
        yield Finding("CPU types", "warning", detail, "Ask for one type, with Slurm's --constraint.")


def _check_cache(marker: Path | None, ranks: list[Rank]) -> Finding:
    fix = "Set NUMBA_CACHE_DIR to a writable folder that all hosts share."
    if marker is None:
        return Finding("numba cache", "problem", "no folder for it can be written", fix)
    if blind := sorted({rank.host for rank in ranks if not rank.sees_cache}):
        detail = f"{', '.join(blind):.200} cannot see {marker.parent}, so each rank there compiles"
        return Finding("numba cache", "warning", detail, fix)
    return Finding("numba cache", "ok", str(marker.parent))


def _check_output(folder: Path) -> Finding:
    finding = partial(Finding, "output folder")
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            if try_lock(file) != "taken":
                return finding("warning", f"{folder} has no locks", ONE_RUN)
    except OSError as error:
        return finding("problem", f"{folder}: {error.strerror}", "Create it, or choose another --out.")
    free = shutil.disk_usage(folder).free
    if free < ENOUGH_SPACE:
        return finding(
            "warning", f"{folder} has {free / 1e6:.0f} MB free", "Make room, or choose another --out."
        )
    return finding("ok", f"{folder}, with {free / 1e9:.1f} GB free")


def _check_other_hosts(folder: Path, ranks: list[Rank]) -> Finding:
    finding = partial(Finding, "other hosts")
    others = [rank for rank in ranks if rank.host != ranks[0].host]
    if not others:
        detail = "whether they connect, have the same packages and CPUs, and share the folders and locks"
        return finding("unverified", detail, "On a cluster, run doctor under your launcher on two nodes.")
    if blind := sorted({rank.host for rank in others if rank.lock == "unseen"}):
        detail = f"{', '.join(blind):.200} cannot write in {folder}, so a job could not resume there"
        return finding("warning", detail, "Put --out on a file system that all hosts share.")
    if deaf := sorted({rank.host for rank in others if rank.lock != "held"}):
        return finding("warning", f"a lock in {folder} does not hold on {', '.join(deaf):.200}", ONE_RUN)
    return finding("ok", "they see the output folder, and respect its locks")


def examine(pool: Pool, out: Path) -> list[Finding]:
    folder = (out if out.is_dir() else out.parent).absolute()
    marker = locked = None
    with ExitStack() as files:
        with suppress(HpcAbcError, OSError):
            marker = Path(files.enter_context(tempfile.NamedTemporaryFile(dir=cache_root())).name)
        with suppress(OSError):
            try_lock(file := files.enter_context(tempfile.NamedTemporaryFile(dir=folder)))
            locked = Path(file.name)
        ranks = pool.ask_all(partial(_describe_rank, marker, locked, (socket.gethostname(), os.getpid())))
    return [
        *_check_mpi(pool),
        *_check_hosts(ranks),
        _check_cache(marker, ranks),
        _check_output(folder),
        _check_other_hosts(folder, ranks),
    ]
