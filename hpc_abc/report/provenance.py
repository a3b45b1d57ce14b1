"""The last section of any page: what made the store."""

import json
from collections.abc import Iterator, Mapping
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


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _rows(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """One for each table of the job file, with the keys that are set. A key may have dots of its own."""
    keys = [key for key, x in table.items() if not isinstance(x, Mapping) and x not in (None, "", [], ())]
    if line := ", ".join(f"{key} = {_text(table[key])}" for key in keys):
        yield ".".join(path) or "general", line if len(line) <= LONGEST else f"{line[:LONGEST]}…"
    for key, inner in table.items():
        if isinstance(inner, Mapping):
            yield from _rows(inner, (*path, key))


def recorded_section(record: dict[str, Any], versions: Mapping[str, Mapping[str, str]]) -> Section:
    """`versions` are those of the packages that computed each case."""
    settings = flat(record)
    frame = pd.DataFrame({"setting": list(settings), "value": list(map(_text, settings.values()))})
    shown = pd.DataFrame(_rows(record), columns=["part", "settings"])
    table = Table("settings", "Those that are set, as the store records them.", frame, shown)
    cases: dict[str, list[str]] = {}
    for case, own in versions.items():
        cases.setdefault(", ".join(map(" ".join, own.items())) or "unknown versions", []).append(case)
    if len(cases) == 1:
        return Section("Settings", [table, f"Computed with {next(iter(cases))}."])
    return Section(
        "Settings", [table, *(f"{listed(own)}: computed with {text}." for text, own in cases.items())]
    )
