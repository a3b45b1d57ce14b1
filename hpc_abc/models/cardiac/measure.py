"""The seven biomarkers of one beat, and its flaws. Time starts at the stimulus."""

import numpy as np

from hpc_abc.models.cardiac.definitions import Flaw
from hpc_abc.models.jit import bare, bare_kernel

EXCITED = -30.0  # mV: a cell rests below this, and peaks above it
PROMINENCE = 0.1  # mV, of a peak
AFTERDEPOLARISATION = 1.0  # mV: the least rise that is one
LATEST_NOTCH = 100.0  # ms after the upstroke: a rise that starts later is no dome
UNFINISHED = 10.0  # mV: a cell with this far still to fall has not repolarised
FALLING = -0.02  # mV/ms: any slower, and the cell is at rest
STRANDED = 30.0  # mV above the initial potential: a cell that rests there is caught on its plateau


@bare
def _peaks(v: np.ndarray) -> tuple[int, int]:
    """The number of peaks, and the index of the first."""
    count = first = extreme = 0
    rising = True
    for i in range(len(v)):
        gain = v[i] - v[extreme] if rising else v[extreme] - v[i]
        if gain > 0:
            extreme = i
        elif gain <= -PROMINENCE:
            if rising and v[extreme] >= EXCITED:
                first = first if count else extreme
                count += 1
            rising, extreme = not rising, i
    return count, first


@bare
def _repolarisation_flaws(t: np.ndarray, v: np.ndarray, peak: int, level: float, upstroke: float) -> int:
    flaws, trough, i = 0, peak, peak
    while i < len(v) and v[i] >= level:
        if t[i] <= upstroke + LATEST_NOTCH or v[i] < v[i - 1]:
            trough = i
        elif v[i] - v[trough] >= AFTERDEPOLARISATION and v[trough] < v[trough - 1]:
            flaws |= Flaw.AFTERDEPOLARISATION.value
        i += 1
    if i == len(v):
        return flaws | Flaw.NO_REPOLARISATION.value
    for later in range(i, len(v)):
        if v[later] >= level:
            return flaws | Flaw.DEPOLARISES_AGAIN.value
    return flaws


@bare
def _is_unfinished(v: np.ndarray, slope: np.ndarray, first: float) -> bool:
    """Whether a stimulus comes before the cell is back at rest. APD90 would then stop short of the period."""
    began_on_a_tail = v[0] > v[-1] + UNFINISHED
    ends_on_a_tail = v[-1] > first + UNFINISHED and slope[-1] < FALLING
    return began_on_a_tail or ends_on_a_tail or v[-1] > first + STRANDED


@bare
def _steepest(slope: np.ndarray) -> int:
    best = 0
    for i in range(len(slope)):
        if slope[i] > slope[best]:
            best = i
    return best


@bare
def _last_fall(t: np.ndarray, v: np.ndarray, level: float) -> float:
    i = len(v) - 2
    while i > 0 and v[i] < level:
        i -= 1
    return t[i] + (t[i + 1] - t[i]) * (v[i] - level) / (v[i] - v[i + 1])


@bare
def interval(t: np.ndarray, time: float, near: int) -> int:
    """The i for which t[i] <= time < t[i + 1], or the nearest there is. The search starts at `near`."""
    while near > 0 and t[near] > time:
        near -= 1
    while near < len(t) - 2 and t[near + 1] <= time:
        near += 1
    return near


@bare
def measure(t: np.ndarray, v: np.ndarray, slope: np.ndarray, first: float, out: np.ndarray) -> int:
    """Return the flaws of a finely sampled beat, and fill `out` with its biomarkers if it has a peak.

    `first` is the model's initial potential.
    """
    peaks, peak = _peaks(v)
    flaws = Flaw.NOT_AT_REST.value if v[0] >= EXCITED else 0
    if peaks == 0:
        return flaws | Flaw.NO_PEAK.value
    if peaks > 2:
        flaws |= Flaw.MANY_PEAKS.value
    if _is_unfinished(v, slope, first):
        flaws |= Flaw.STILL_REPOLARISING.value
    rest, amplitude, upstroke = v[0], v[peak] - v[0], _steepest(slope)
    for column, remaining in enumerate((0.8, 0.5, 0.1)):
        out[column] = _last_fall(t, v, rest + remaining * amplitude) - t[upstroke]
    early = t[upstroke] + 0.2 * out[2]
    i = interval(t, early, upstroke)
    out[3], out[4], out[6] = amplitude, rest, slope[upstroke]
    out[5] = v[i] + (v[i + 1] - v[i]) * (early - t[i]) / (t[i + 1] - t[i])
    return flaws | _repolarisation_flaws(t, v, peak, rest + 0.1 * amplitude, t[upstroke])


measure_samples = bare_kernel(measure)  # for a beat that another solver made
