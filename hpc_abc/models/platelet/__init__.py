"""Platelet deposition in the Impact-R device (Dutta et al. 2022). numba is loaded by the first simulation."""

import importlib
from typing import TYPE_CHECKING, Any

from hpc_abc.models.platelet.device import (
    DT,
    LAYERS,
    MAX_AP,
    MAX_NAP,
    MAX_THETA,
    MAX_TIME,
    MEANINGS,
    OUTPUTS,
    PARAMETERS,
    TIMES,
    TYPICAL,
    TYPICAL_AP,
    TYPICAL_NAP,
    UNITS,
    Plate,
)

if TYPE_CHECKING:
    from hpc_abc.models.platelet.simulation import cluster_map, simulate

__all__ = [
    "DT",
    "LAYERS",
    "MAX_AP",
    "MAX_NAP",
    "MAX_THETA",
    "MAX_TIME",
    "MEANINGS",
    "OUTPUTS",
    "PARAMETERS",
    "TIMES",
    "TYPICAL",
    "TYPICAL_AP",
    "TYPICAL_NAP",
    "UNITS",
    "Plate",
    "cluster_map",
    "simulate",
]


def __getattr__(name: str) -> Any:
    """NumPy too is loaded late, as `hpc-abc --help` imports this package's commands."""
    if name not in ("cluster_map", "simulate"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.simulation"), name)
