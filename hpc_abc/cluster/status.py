"""How far a run has come, seen from another process."""

import socket
import time
from pathlib import Path
from typing import Any

import pandas as pd

from hpc_abc.errors import InputError
from hpc_abc.files.checkpoints.checkpoint import checkpoint_folder, is_locked
from hpc_abc.files.checkpoints.status import read_status
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.shards import shard_paths
from hpc_abc.running.progress import duration

COLUMNS = ("output", "state", "step", "done", "total", "percent")
COLUMNS_IF_RUNNING = ("simulations_per_second", "time_left", "processes", "seconds_ago")
RECENT = 60.0  # seconds


def _row(out: Path) -> dict[str, Any]:
    folder = checkpoint_folder(out)
    running, status = is_locked(folder), read_status(folder)
    is_extended = status is not None and out.exists() and status.written_at > out.stat().st_mtime
    if out.exists() and not running and not is_extended:
        hdf5.kind_of(out)  # refuses a file that is no store
        return {"state": "finished", "percent": 100.0}
    if not folder.is_dir():
        return {"state": "not started"}
    if status is None:
        return {"state": "starting" if running else "stopped"}
    age = max(time.time() - status.written_at, 0.0)
    if status.host != socket.gethostname():  # on some file systems, a lock shows only on its own node
        running |= status.working and age < RECENT
    row: dict[str, Any] = {"state": "running" if running else "stopped", "step": status.label}
    row |= {"done": status.finished_runs, "total": status.runs, "percent": round(100 * status.fraction, 1)}
    if running:
        row |= {"simulations_per_second": status.simulations_per_second, "processes": status.processes}
        row["seconds_ago"] = round(age)
        row["time_left"] = None if status.seconds_left is None else duration(status.seconds_left)
    return row


def status_table(out: Path) -> pd.DataFrame:
    """One row for the output, or until they are merged one for each of its shards."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name the run's output, such as study.h5")
    outputs = [out] if out.exists() or checkpoint_folder(out).is_dir() else shard_paths(out)
    if not outputs:
        raise InputError(
            f"{out}: there is no such study, and no run has begun it. `squeue` shows queued jobs."
        )
    rows = [
        dict.fromkeys(COLUMNS + COLUMNS_IF_RUNNING) | {"output": str(path)} | _row(path) for path in outputs
    ]
    return pd.DataFrame(rows, dtype=object)
