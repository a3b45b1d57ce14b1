"""Checks of the things that go wrong on clusters, each with its fix."""

import fcntl
import shutil
import socket
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from hpc_abc.errors import HpcAbcError
from hpc_abc.parallel import mpi
from hpc_abc.parallel.cores import allowed_cores, usable_cores
from hpc_abc.parallel.launcher import find_launcher
from hpc_abc.parallel.pool import Pool

ENOUGH_SPACE = 200e6  # bytes: the checkpoints and store of some hundred donors


class Finding(NamedTuple):
    check: str
    result: Literal["ok", "warning", "problem"]
    detail: str
    fix: str = ""


class Rank(NamedTuple):
    host: str
    cores: set[int]
    cpu: str
    versions: str
    sees_cache: bool


def _describe_rank(marker: Path | None) -> Rank:
    from llvmlite.binding import get_host_cpu_name

    versions = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("hpc_abc", "numpy", "scipy", "numba")
    )
    sees_cache = bool(marker and marker.exists())
    return Rank(socket.gethostname(), allowed_cores(), get_host_cpu_name(), versions, sees_cache)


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
    if shutil.which("srun") and (plugins := _output_of("srun", "--mpi=list")) and "pmi" in plugins:
        plugin = mpi.slurm_plugin(library)
        if plugin in plugins:
            yield Finding("srun", "ok", f"use `srun --mpi={plugin}`")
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
    if len(versions := sorted({rank.versions for rank in ranks})) > 1:
        yield Finding("packages", "problem", " against ".join(versions), "Use one environment on all hosts.")
    if len(cpus := sorted({rank.cpu for rank in ranks})) > 1:
        detail = f"{', '.join(cpus)}: results may differ in their last bits from run to run"
        yield Finding("CPU types", "warning", detail, "Ask for one type, with Slurm's --constraint.")


def _check_cache_and_hosts(pool: Pool) -> Iterator[Finding]:
    from hpc_abc.models.jit import cache_root

    fix = "Set NUMBA_CACHE_DIR to a writable folder that all hosts share."
    with ExitStack() as stack:
        try:
            marker = Path(stack.enter_context(tempfile.NamedTemporaryFile(dir=cache_root())).name)
        except (HpcAbcError, OSError):
            marker = None
        ranks = pool.ask_all(partial(_describe_rank, marker))
    yield from _check_hosts(ranks)
    if marker is None:
        yield Finding("numba cache", "problem", "no folder for it can be written", fix)
    elif blind := sorted({rank.host for rank in ranks if not rank.sees_cache}):
        detail = f"{', '.join(blind):.200} cannot see {marker.parent}, so each rank there compiles"
        yield Finding("numba cache", "warning", detail, fix)
    else:
        yield Finding("numba cache", "ok", str(marker.parent))


def _check_output(folder: Path) -> Finding:
    finding = partial(Finding, "output folder")
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return finding("warning", f"{folder} has no locks", "Never start two runs on one output.")
    except OSError as error:
        return finding("problem", f"{folder}: {error.strerror}", "Create it, or choose another --out.")
    free = shutil.disk_usage(folder).free
    if free < ENOUGH_SPACE:
        return finding(
            "warning", f"{folder} has {free / 1e6:.0f} MB free", "Make room, or choose another --out."
        )
    return finding("ok", f"{folder}, with {free / 1e9:.1f} GB free")


def examine(pool: Pool, out: Path) -> list[Finding]:
    folder = out if out.is_dir() else out.parent
    return [*_check_mpi(pool), *_check_cache_and_hosts(pool), _check_output(folder.absolute())]
