"""The pacing protocol. Cells pass through a fixed number of lanes, and a lane that finishes takes the next.

A cell goes through phases: 0 is the first rest, then each beat has a stimulus (odd) and a recovery (even).
This kernel serves every model: it calls the model's own machine code by its address.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hpc_abc.models.cardiac.definitions import APD90, MAX_VOLTAGE, Flaw, Stimulus
from hpc_abc.models.cardiac.measure import interval, measure
from hpc_abc.models.cardiac.rosenbrock import NEXT_STEP, PACE, SLOPE, STEP, TAKEN, TOLERANCE, V
from hpc_abc.models.jit import bare, bare_inline, bare_kernel
from hpc_abc.models.lanes import WIDTH

FIRST_STEP, SHORTEST_STEP, LONGEST_STEP = 0.02, 1e-10, 100.0  # ms
MAX_ATTEMPTS = 20_000  # in one beat, which takes a few hundred
SAMPLES = 6  # of each step, for the biomarkers
ALTERNANS = 0.05  # of APD90: two beats that differ by more are not alike
IDLE = -1

LANE = np.dtype(
    [(name, float) for name in ("time", "end", "first")]
    + [(name, int) for name in ("cell", "phase", "attempts", "nodes")]
)  # times are ms from the last stimulus, and `first` is the initial potential


class Task(NamedTuple):
    prepare: int  # the addresses of the model's two functions
    attempt: int
    factors: np.ndarray
    beats: int
    stimulus: Stimulus
    tolerance: float
    times: np.ndarray  # ms from the last stimulus, and at most a period before it
    both: bool  # whether the last two beats are judged, and not the last alone


class Group(NamedTuple):
    """The cells in progress."""

    table: np.ndarray  # (rows, lanes), which the model's code works on
    lanes: np.ndarray  # of LANE
    newcomer: np.ndarray  # a cell's first rows, then its factors
    record: np.ndarray  # (lanes, nodes, 3): time, V and dV/dt, along the last two beats
    samples: np.ndarray  # (3, samples): the same, finely, along one beat


def new_group(rows: int, starts: int, factors: int, dtype: type) -> Group:
    # Rows start on cache lines, as a vector that straddles two costs two accesses.
    memory: np.ndarray = np.zeros((rows + 1) * WIDTH, dtype)
    table = memory[-memory.ctypes.data % 64 // memory.itemsize :][: rows * WIDTH].reshape(rows, WIDTH)
    record, samples = np.empty((WIDTH, 2 * MAX_ATTEMPTS + 1, 3)), np.empty((3, SAMPLES * MAX_ATTEMPTS))
    return Group(table, np.zeros(WIDTH, LANE), np.ones(starts + factors), record, samples)


def _run_at(_: Any, address: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[1]).data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        builder.call(function, [builder.bitcast(data, cgutils.voidptr_t)])

    return types.void(address, array), generate


_run: Any = intrinsic(_run_at)


@bare
def _enter_phase(task: Task, group: Group, lane: int, phase: int) -> None:
    state, stimulus = group.lanes[lane], task.stimulus
    onset = ((phase + 1) // 2 - task.beats) * stimulus.period  # of this beat; the first rest ends beat 0
    state.phase, state.time = phase, state.end
    state.end = onset + (stimulus.duration if phase % 2 else stimulus.period)
    if phase == 0:
        state.time = state.end - stimulus.start
    if phase == 0 or phase % 2:
        state.attempts = 0
    group.table[PACE, lane] = stimulus.level if phase % 2 else 0.0
    group.table[STEP, lane] = min(FIRST_STEP, state.end - state.time)


@bare
def _admit(task: Task, group: Group, lane: int, cell: int) -> None:
    """Start a cell. Past the last one the lane idles, and what it computes is ignored."""
    state, starts = group.lanes[lane], len(group.newcomer) - task.factors.shape[1]
    state.cell = cell if cell < len(task.factors) else IDLE
    state.nodes = 0
    if state.cell == IDLE:
        return
    for i in range(task.factors.shape[1]):
        group.newcomer[starts + i] = task.factors[cell, i]
    _run(task.prepare, group.newcomer)
    for i in range(starts):
        group.table[V + i, lane] = group.newcomer[i]
    group.table[TOLERANCE, lane] = task.tolerance
    _enter_phase(task, group, lane, 0)
    state.first = group.table[V, lane]
    group.record[lane, 0, 0], group.record[lane, 0, 1] = state.time, state.first


@bare_inline
def _cubic(nodes: np.ndarray, i: int, share: float) -> tuple[float, float]:
    """V and dV/dt at a share of the way through step i, by Hermite's interpolation."""
    h, first, last = nodes[i + 1, 0] - nodes[i, 0], nodes[i, 2], nodes[i + 1, 2]
    mean = (nodes[i + 1, 1] - nodes[i, 1]) / h
    square, cube = 3 * mean - 2 * first - last, first + last - 2 * mean
    value = nodes[i, 1] + h * share * (first + share * (square + share * cube))
    return value, first + share * (2 * square + 3 * share * cube)


@bare
def _measure_beat(nodes: np.ndarray, samples: np.ndarray, first: float, biomarkers: np.ndarray) -> int:
    t, count = nodes[:, 0], 0
    for i in range(len(t)):
        is_edge = i + 1 == len(t) or t[i + 1] == t[i]  # of a phase, where the slope jumps
        for part in range(1 if is_edge else SAMPLES):
            time, value, slope = nodes[i, 0], nodes[i, 1], nodes[i, 2]
            if part:
                time += (t[i + 1] - t[i]) * (part / SAMPLES)
                value, slope = _cubic(nodes, i, part / SAMPLES)
            samples[0, count], samples[1, count], samples[2, count] = time, value, slope
            count += 1
    return measure(samples[0, :count], samples[1, :count], samples[2, :count], first, biomarkers)


@bare
def _report(task: Task, group: Group, lane: int, biomarkers: np.ndarray, trace: np.ndarray) -> int:
    nodes, first = group.record[lane, : group.lanes[lane].nodes], group.lanes[lane].first
    t, i = nodes[:, 0], 0
    for column, time in enumerate(task.times):
        i = interval(t, time, i)
        trace[column] = _cubic(nodes, i, (time - t[i]) / (t[i + 1] - t[i]))[0]
    last = interval(t, 0.0, 0)
    if not task.both:
        return _measure_beat(nodes[last:], group.samples, first, biomarkers)
    # Block and afterdepolarisations often come on every other beat.
    flaws = _measure_beat(nodes[:last], group.samples, first, biomarkers)
    before = biomarkers[APD90]
    flaws |= _measure_beat(nodes[last:], group.samples, first, biomarkers)
    if abs(biomarkers[APD90] - before) > ALTERNANS * max(biomarkers[APD90], before):
        flaws |= Flaw.ALTERNATES.value
    return flaws


@bare_inline
def _note_attempt(task: Task, group: Group, lane: int) -> bool:
    """Move the lane's clock, and set its next step. Tell whether its phase is over.

    A node's slope comes with the attempt that leaves it, so a phase ends with one attempt of no length.
    """
    state, table, record = group.lanes[lane], group.table, group.record
    left, taken = state.end - state.time, table[TAKEN, lane]
    state.time = state.end if taken >= left * (1 - 1e-6) else state.time + taken
    state.attempts += 1
    node = state.nodes
    record[lane, node, 2] = table[SLOPE, lane]
    if state.phase >= 2 * task.beats - 3:  # one of the last two beats
        node += taken > 0 or left == 0
    record[lane, node, 0] = state.time
    record[lane, node, 1], state.nodes = table[V, lane], node
    table[STEP, lane] = min(table[NEXT_STEP, lane], LONGEST_STEP, state.end - state.time)
    return left == 0


@bare_kernel
def pace(task: Task, group: Group, biomarkers: np.ndarray, flaws: np.ndarray, traces: np.ndarray) -> None:
    """Fill in the row of each cell that the solver can follow to the end."""
    table, finished = group.table, 0
    for lane in range(WIDTH):
        _admit(task, group, lane, lane)
    while finished < len(task.factors):
        _run(task.attempt, table)
        for lane in range(WIDTH):
            state = group.lanes[lane]
            if state.cell == IDLE:
                continue
            is_over = _note_attempt(task, group, lane)
            is_sound = abs(table[V, lane]) < MAX_VOLTAGE and state.attempts < MAX_ATTEMPTS  # not if V is NaN
            is_stuck = table[TAKEN, lane] == 0 and 0 < table[STEP, lane] < SHORTEST_STEP
            if is_sound and not is_stuck:
                if not is_over:
                    continue
                if state.phase < 2 * task.beats:
                    _enter_phase(task, group, lane, state.phase + 1)
                    continue
                flaws[state.cell] = _report(task, group, lane, biomarkers[state.cell], traces[state.cell])
            _admit(task, group, lane, WIDTH + finished)
            finished += 1
