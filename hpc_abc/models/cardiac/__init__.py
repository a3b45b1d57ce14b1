"""Any heart cell model from a Myokit or CellML file, paced, with a factor on each of some constants."""

from typing import TYPE_CHECKING, Any

from hpc_abc.registry import resolve

if TYPE_CHECKING:
    from hpc_abc.models.cardiac.cell import Cell
    from hpc_abc.models.cardiac.definitions import BIOMARKERS, STATUS, UNITS, Beats, Status
    from hpc_abc.models.cardiac.loading import load

__all__ = ["BIOMARKERS", "STATUS", "UNITS", "Beats", "Cell", "Status", "load"]


def __getattr__(name: str) -> Any:
    """Imported on first use, as `hpc-abc --help` comes through here for its command."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"Cell": "cell", "load": "loading"}.get(name, "definitions")
    return resolve(f"{__name__}.{module}:{name}")
