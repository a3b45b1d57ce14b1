"""Any heart cell model from a Myokit or CellML file, paced, with a factor on each of some constants."""

from hpc_abc.models.cardiac.cell import Cell
from hpc_abc.models.cardiac.definitions import BIOMARKERS, STATUS, UNITS, Beats, Status
from hpc_abc.models.cardiac.loading import load

__all__ = ["BIOMARKERS", "STATUS", "UNITS", "Beats", "Cell", "Status", "load"]
