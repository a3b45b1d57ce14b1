"""The one place that names what is built in. Each entry is "module:name", imported when it is first used."""

import importlib
from collections.abc import Mapping
from typing import Any

from hpc_abc.errors import InputError
from hpc_abc.wording import unknown

# Subclasses of `problem.model.Model`, by the `model` of a job file.
MODELS = {
    "platelet": "hpc_abc.models.platelet.study:Platelets",
    "own": "hpc_abc.running.users.model:OwnModel",
}
DEFAULT_MODEL = "platelet"

# Each builds a `samplers.interface.Sampler` from a target and a plan. They are the `method` of `infer`.
SAMPLERS = {
    "likelihood": "hpc_abc.samplers.likelihood.sampler:LearnedLikelihood",
    "smc-abc": "hpc_abc.samplers.smc_abc.sampler:SmcAbc",
    "own-distance": "hpc_abc.samplers.distance.sampler:OwnDistance",
    "known-noise": "hpc_abc.samplers.smc.handover:KnownNoise",
    "tempering": "hpc_abc.samplers.sabc.methods:tempering",
    "emulation": "hpc_abc.samplers.emulation.sampler:emulation",
    "sabc": "hpc_abc.samplers.sabc.methods:classic",
    "sabc-multiple": "hpc_abc.samplers.sabc.methods:classic_multiple",
}

# The first is the default of `hpc-abc populate`.
POPULATION_MODELS = {
    "atrial": "hpc_abc.models.atrial.population:Atrial",
    "cardiac": "hpc_abc.models.cardiac.population:Cardiac",
}

# The commands that belong to one model, each with its line in `--help`.
COMMANDS = {
    "example": ("hpc_abc.models.platelet.commands:example", "Print a synthetic cohort to try."),
    "cohort": ("hpc_abc.models.platelet.commands:cohort", "Show how a table of donors is understood."),
    "simulate": ("hpc_abc.models.platelet.commands:simulate", "Run the platelet model, or draw its plate."),
    "drug": ("hpc_abc.models.cardiac.drug_command:command", "Try drugs on a population of heart cells."),
}

# For such a command with a job file, what checks that file before it is queued, and returns its output.
JOB_CHECKS = {"drug": "hpc_abc.models.cardiac.drug_job:check"}

# For each kind of store, what makes its page.
PAGES = {
    "study": "hpc_abc.running.reading:page",
    "inference": "hpc_abc.running.reading:page",
    "population": "hpc_abc.populations.page:page",
    "drug": "hpc_abc.models.cardiac.drug_page:page",
}

# The names of `hpc_abc` itself that belong to one model.
EXPORTS = {"abcpy_platelets": "hpc_abc.models.platelet.for_abcpy:abcpy_platelets"}


def resolve(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def model_class(table: Mapping[str, Any]) -> Any:
    """Of a job file or a store. Any one of three keys means a user's own, so a slip in another is named."""
    is_own = not {"simulator", "program", "observed"}.isdisjoint(table)
    name = table.get("model", "own" if is_own else DEFAULT_MODEL)
    if str(name) not in MODELS:
        raise InputError(unknown("model", str(name), MODELS))
    return resolve(MODELS[name])
