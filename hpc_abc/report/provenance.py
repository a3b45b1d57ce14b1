"""The last section of any page: what made the store."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.files.stores import hdf5
from hpc_abc.report.blocks import Section, Table
from hpc_abc.wording import listed

LONGEST = 2_000  # characters of one part, on the page


def settings_section(store: Path) -> Section:
    with hdf5.reading(store) as file:
        return recorded_section(hdf5.record(file, "settings"), {"": hdf5.record(file, "versions")})


def recorded_section(record: dict[str, Any], versions: Mapping[str, Mapping[str, str]]) -> Section:
    """`versions` are those of the packages that computed each case."""
    settings = flat(record)
    values = [v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in settings.values()]
    frame = pd.DataFrame({"setting": list(settings), "value": values})
    # On the page, each table of the job file takes one row.
    tables, _, keys = (frame["setting"].str.rpartition(".")[part] for part in range(3))
    lines = (keys + " = " + frame["value"]).groupby(tables.replace("", "general"), sort=False).agg(", ".join)
    cut = [line if len(line) <= LONGEST else f"{line[:LONGEST]}…" for line in lines]
    table = Table(
        "settings", "As the store records them.", frame, pd.DataFrame({"part": lines.index, "settings": cut})
    )
    cases: dict[str, list[str]] = {}
    for case, own in versions.items():
        cases.setdefault(", ".join(map(" ".join, own.items())) or "unknown versions", []).append(case)
    if len(cases) == 1:
        return Section("Settings", [table, f"Computed with {next(iter(cases))}."])
    return Section(
        "Settings", [table, *(f"{listed(own)}: computed with {text}." for text, own in cases.items())]
    )
