"""Simulation-based inference on MPI ranks."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `import hpc_abc` and `hpc-abc --help` load no science.
_EXPORTS = {
    "infer": "hpc_abc.workflows.inference.api",
    "validate": "hpc_abc.workflows.inference.api",
    "InferenceWarning": "hpc_abc.workflows.inference.api",
    "Posterior": "hpc_abc.files.stores.inference",
    "load": "hpc_abc.files.stores.inference",
    "stream": "hpc_abc.running.users.streams",
    "infer_abcpy": "hpc_abc.workflows.inference.abcpy_api",
    "abcpy_platelets": "hpc_abc.workflows.inference.abcpy_api",
    "populate": "hpc_abc.populations.api",
}
_SUBPACKAGES = ("parallel",)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"hpc_abc.{name}")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'hpc_abc' has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return list({*globals(), *_EXPORTS, *_SUBPACKAGES})
