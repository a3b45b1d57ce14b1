"""Simulation-based inference on MPI ranks."""

import importlib
import os
from typing import Any

from hpc_abc import registry

__version__ = "0.2.0"

# Imported on first use, so that `import hpc_abc` and `hpc-abc --help` load no science.
_EXPORTS = {
    "infer": "hpc_abc.running.api:infer",
    "validate": "hpc_abc.running.api:validate",
    "plan": "hpc_abc.running.api:plan",
    "InferenceWarning": "hpc_abc.running.api:InferenceWarning",
    "Posterior": "hpc_abc.problem.result:Posterior",
    "Result": "hpc_abc.problem.result:Result",
    "load": "hpc_abc.running.loading:load",
    "Program": "hpc_abc.running.users.programs.program:Program",
    "stream": "hpc_abc.running.users.streams:stream",
    "infer_abcpy": "hpc_abc.running.users.abcpy_api:infer_abcpy",
    "populate": "hpc_abc.populations.api:populate",
} | registry.EXPORTS
_SUBPACKAGES = ("parallel",)

if "PMI_FD" in os.environ:  # a rank that fails from here on must end its job
    importlib.import_module("hpc_abc.parallel")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"hpc_abc.{name}")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'hpc_abc' has no attribute {name!r}")
    return registry.resolve(_EXPORTS[name])


def __dir__() -> list[str]:
    return list({*globals(), *_EXPORTS, *_SUBPACKAGES})
