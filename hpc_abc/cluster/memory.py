"""The memory for the job that merges an array. It holds every donor, where a shard's task held a few."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

PROGRAM = 500  # MB for the interpreter and its libraries
NEGLIGIBLE = 100  # MB. Some sites refuse any request for memory, so a small merge makes none.
COPIES = 4  # the shards, the joined arrays, the same in order, and one to spare
UNITS = {"K": 2**-10, "": 1, "M": 1, "G": 2**10, "T": 2**20}


def merged_megabytes(job_file: Path) -> float:
    """What joining the study's arrays takes, at most."""
    from hpc_abc.running.request import kept_simulations, read_request

    request = read_request(job_file, "run", {})
    model, cases = request.model, request.selected.cases
    record = model.method(cases[0]).particles * (len(model.prior(cases[0]).names) + 4)
    values = max(case.observed.size for case in cases)
    predicted = 2 * kept_simulations(model, request.selected, len(cases)) * values  # with and without noise
    archived = 0
    if request.archived:
        archived = min(request.archived, model.settings.simulations) * request.archived_numbers
    return COPIES * 8 * (record + predicted + archived) * len(cases) / 2**20


def _megabytes(size: object) -> float:
    found = re.fullmatch(r"(\d+)([KMGT]?)B?", str(size).upper())
    return int(found[1]) * UNITS[found[2]] if found else 0


def merge_memory(options: Mapping[str, Any], megabytes: float) -> dict[str, Any]:
    """sbatch's options for it, in place of those in the shards' `options`."""
    asked = max(_megabytes(options.get(name)) for name in ("mem", "mem-per-cpu"))
    if megabytes < NEGLIGIBLE and not asked:
        return {}
    needed = math.ceil(max(PROGRAM + megabytes, asked))
    return {"mem-per-cpu": False, "mem-per-gpu": False, "mem": f"{needed}M"}
