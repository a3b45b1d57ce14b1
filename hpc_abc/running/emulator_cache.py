"""Emulators and cohort models in the user's cache, each under a checksum of all that it depends on."""

import hashlib
import inspect
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from hpc_abc.errors import HpcAbcError
from hpc_abc.files.checkpoints.trees import read_tree, write_tree
from hpc_abc.files.identity import package_versions, to_json
from hpc_abc.problem.model import Domain, Model
from hpc_abc.running.banks import design
from hpc_abc.samplers.emulation.emulator import Emulator
from hpc_abc.user_cache import cache_root

FOLDER = "HPC_ABC_EMULATORS"  # the variable that names another one


def _path(name: str) -> Path:
    if folder := os.environ.get(FOLDER):
        return Path(folder) / f"{name}.npz"
    return cache_root() / "emulators" / f"{name}.npz"


def checksum(model: Model, domain: Domain, theta: np.ndarray, results: np.ndarray) -> str:
    """θ is that of all training simulations, and the results are those of the first few."""
    folders = (Path(inspect.getfile(kind)).parent for kind in (type(model), Emulator))
    sources = [file.read_bytes() for folder in folders for file in sorted(folder.glob("*.py"))]
    # Training rounds differently on another kind of CPU, which may share the folder.
    processors = sorted(
        {str(pool.get("architecture")) for pool in threadpool_info() if pool["user_api"] == "blas"}
    )
    noise = model.noise(domain.case)
    facts = model.simulator_identity(), noise and noise.log_floor, design(domain.case)
    text = to_json((facts, package_versions(), processors), sort_keys=True)
    content = b"".join([*sources, text.encode(), theta.tobytes(), results.tobytes()])
    return hashlib.sha256(content).hexdigest()[:32]


def read(name: str, kind: type = Emulator) -> Any:
    """None if it is missing or damaged."""
    with suppress(OSError, ValueError, HpcAbcError):
        own_name, tree = read_tree(_path(name), kind)
        return tree if own_name == name else None
    return None


def write(name: str, tree: Any) -> None:
    """A cache that cannot be written costs time, and nothing else."""
    with suppress(OSError, HpcAbcError):
        _path(name).parent.mkdir(parents=True, exist_ok=True)
        write_tree(_path(name), (name, tree))


def remove(name: str) -> None:
    with suppress(OSError):
        _path(name).unlink()
