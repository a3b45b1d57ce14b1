"""Names, units and settings of the atrial cell, none of which needs numba."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hpc_abc.models.cardiac.definitions import Flaw

FACTORS = (
    "s_Na", "s_to", "s_Kur", "s_Kr", "s_Ks", "s_K1", "s_CaL", "s_NaK", "s_NaCa", "s_up", "s_rel", "s_tauh",
)  # fmt: skip


class Bath(NamedTuple):
    """Temperature (K) and outer concentrations (mM). The 1998 paper has T=310, Nao=140 and Ko=5.4."""

    T: float = 309.65
    Nao: float = 149.42
    Ko: float = 4.5
    Cao: float = 1.8


class Status(IntEnum):
    """Why a trace has no biomarkers."""

    ACCEPTED = 0
    NOT_AT_REST = 1
    NO_EXCITATION = 2
    OSCILLATION = 3
    NO_REPOLARISATION = 4
    DEPOLARISES_AGAIN = 5
    SOLVER_FAILED = 6


# The first flaw that a beat shows gives its status.
VERDICTS: dict[Flaw, int] = {
    Flaw.SOLVER_FAILED: Status.SOLVER_FAILED,
    Flaw.NOT_AT_REST: Status.NOT_AT_REST,
    Flaw.NO_PEAK: Status.NO_EXCITATION,
    Flaw.MANY_PEAKS: Status.OSCILLATION,
    Flaw.NO_REPOLARISATION: Status.NO_REPOLARISATION,
    Flaw.DEPOLARISES_AGAIN: Status.DEPOLARISES_AGAIN,
}


class Cells(NamedTuple):
    """The last beat of each cell."""

    biomarkers: np.ndarray  # (n, 7); NaN where the trace is rejected
    statuses: np.ndarray  # (n,) values of Status
    traces: np.ndarray  # (n, times) mV, rejected beats included; NaN only where the solver failed
