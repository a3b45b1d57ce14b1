"""The one place that names what is built in. Each entry is "module:name", imported when it is first used."""

import importlib
from typing import Any

# The first is the default of `hpc-abc populate`.
POPULATION_MODELS = {
    "atrial": "hpc_abc.models.atrial.population:Atrial",
    "cardiac": "hpc_abc.models.cardiac.population:Cardiac",
}

# The commands that belong to one model, each with its line in `--help`.
COMMANDS: dict[str, tuple[str, str]] = {
    "drug": ("hpc_abc.models.cardiac.drug_command:command", "Try drugs on a population of heart cells."),
}


def resolve(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)
