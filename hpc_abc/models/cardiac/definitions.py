"""Names, units and plain data of a paced cell, none of which needs numba or Myokit."""

from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

import numpy as np

UNITS = {
    "APD20": "ms", "APD50": "ms", "APD90": "ms", "APA": "mV", "RMP": "mV", "V20": "mV", "dVdt_max": "mV/ms",
}  # fmt: skip
MEANINGS = {
    **{f"APD{x}": f"how long the action potential lasts, until {x}% of it has gone" for x in (20, 50, 90)},
    "APA": "the height of the action potential",
    "RMP": "the membrane potential at rest",
    "V20": "the potential of the plateau, at a fifth of APD90",
    "dVdt_max": "the steepest rise of the potential",
}
BIOMARKERS = tuple(UNITS)
APD90 = BIOMARKERS.index("APD90")

MAX_BEATS = 100_000
SETTLING_BEATS = 5  # before this, one beat is unlike the next as the cell leaves its initial state
MAX_FACTOR = 100.0
MAX_PERIOD = 100_000.0  # ms
MAX_VOLTAGE = 200.0  # mV: a cell that leaves this range has failed
ACCURACIES = {"production": 1.0, "fine": 1 / 30}  # each multiplies a cell's tolerance


class Flaw(IntFlag):
    """What may be seen in a beat. Several can hold at once."""

    NOT_AT_REST = 1  # the stimulus finds the cell excited
    NO_PEAK = 2
    MANY_PEAKS = 4  # more than a spike and a dome, however small
    NO_REPOLARISATION = 8
    DEPOLARISES_AGAIN = 16  # after repolarising
    AFTERDEPOLARISATION = 32  # before repolarising
    STILL_REPOLARISING = 64  # a stimulus falls on the tail of a beat, or on its plateau
    SOLVER_FAILED = 128
    ALTERNATES = 256  # its APD90 is unlike that of the beat before


class Status(IntEnum):
    """Why a cell has no biomarkers."""

    NORMAL = 0
    NOT_EXCITED = 1
    FAILED_TO_REPOLARISE = 2
    EARLY_AFTERDEPOLARISATION = 3
    SPONTANEOUS = 4
    NUMERICALLY_FAILED = 5
    IRREGULAR = 6


STATUS = tuple(status.name.lower().replace("_", " ") for status in Status)

# The first flaw that a beat shows gives its status.
VERDICTS: dict[Flaw, int] = {
    Flaw.SOLVER_FAILED: Status.NUMERICALLY_FAILED,
    Flaw.NOT_AT_REST: Status.FAILED_TO_REPOLARISE,
    Flaw.NO_PEAK: Status.NOT_EXCITED,
    Flaw.NO_REPOLARISATION: Status.FAILED_TO_REPOLARISE,
    Flaw.AFTERDEPOLARISATION: Status.EARLY_AFTERDEPOLARISATION,
    Flaw.DEPOLARISES_AGAIN: Status.SPONTANEOUS,
    Flaw.STILL_REPOLARISING: Status.FAILED_TO_REPOLARISE,
    Flaw.ALTERNATES: Status.IRREGULAR,
}


class Stimulus(NamedTuple):
    """A train of square pulses. Times are in ms."""

    start: float
    duration: float
    period: float
    level: float  # of the model's pacing signal during a pulse


class Equations(NamedTuple):
    """A model as numbers alone. Time is in ms, and state 0 is the membrane potential in mV."""

    nodes: tuple[tuple[Any, ...], ...]  # see graph.freeze; the inputs are "state", "factor" and "pace"
    rates: tuple[int, ...]  # the node of each state's time derivative
    initial: tuple[int, ...]  # the node of each state's first value
    singularities: tuple[float, ...]  # mV: where a denominator vanishes


class Solver(NamedTuple):
    """How finely a model is integrated."""

    sizes: tuple[float, ...]  # the largest magnitude of each state, roughly
    tolerance: float
    single: bool  # precision, or else double


class Beats(NamedTuple):
    """The last beat of each cell."""

    biomarkers: np.ndarray  # (n, 7); NaN where the beat is rejected
    status: np.ndarray  # (n,) places in STATUS
    traces: np.ndarray  # (n, times) mV, rejected beats included; NaN only where the solver failed


def judge(biomarkers: np.ndarray, flaws: np.ndarray, traces: np.ndarray, verdicts: dict[Flaw, int]) -> Beats:
    shown = [flaws & int(flaw) != 0 for flaw in verdicts]
    status = np.select(shown, [int(verdict) for verdict in verdicts.values()], 0).astype(np.int8)
    return Beats(np.where(status[:, None] == 0, biomarkers, np.nan), status, traces)


def is_factor(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values <= MAX_FACTOR)
