"""The folder of reference data and baselines, which HPC_ABC_REFERENCE names. Nothing is written to it."""

import hashlib
import importlib
import os
import sys
import time
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from hpc_abc.files.atomic import replacing
from hpc_abc.models import platelet
from hpc_abc.user_cache import cache_root

SKIPPED = "skipped: HPC_ABC_REFERENCE does not name the folder of reference data"


def folder() -> Path | None:
    name = os.environ.get("HPC_ABC_REFERENCE")
    return Path(name).resolve() if name else None


@cache
def baseline() -> ModuleType | None:
    """The untuned platelet kernels `mixed` and `pinned`, or None without the folder."""
    if (root := folder()) is None:
        return None
    # Python and numba keep their caches beside a module, so it is imported from a copy.
    source = (root / "baseline" / "platelet_baseline.py").read_bytes()
    copy = cache_root() / "baseline" / f"platelet_baseline_{hashlib.sha256(source).hexdigest()[:16]}.py"
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        with replacing(copy) as temporary:
            temporary.write_bytes(source)
    sys.path.append(str(copy.parent))
    importlib.invalidate_caches()
    return importlib.import_module(copy.stem)


def baseline_seconds(runs: int, layer: str = "mixed") -> float:
    """CPU seconds of one baseline run at the typical values. NaN without the folder."""
    if baseline() is None:
        return np.nan
    simulate = getattr(baseline(), layer)
    inputs = np.array(platelet.TYPICAL), platelet.TYPICAL_NAP, platelet.TYPICAL_AP
    simulate(*inputs, 0)  # compiles
    start = time.process_time()
    for seed in range(runs):
        simulate(*inputs, seed)
    return (time.process_time() - start) / runs
