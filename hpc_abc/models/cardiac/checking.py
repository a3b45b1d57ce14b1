"""Choose how finely to integrate a model, by trying a few cells against a tight solution.

The tight solution shares only the equations: it is LSODA's, in double precision, with no Jacobian of ours.
"""

import ctypes
import warnings
from collections.abc import Callable

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from hpc_abc.errors import InputError
from hpc_abc.models.cardiac import machine
from hpc_abc.models.cardiac.definitions import (
    APD90,
    BIOMARKERS,
    VERDICTS,
    Beats,
    Equations,
    Flaw,
    Solver,
    Stimulus,
    judge,
)
from hpc_abc.models.cardiac.graph import Graph, Node, thaw
from hpc_abc.models.cardiac.measure import measure_samples
from hpc_abc.models.cardiac.rosenbrock import DOUBLE_MARGIN
from hpc_abc.models.cardiac.singularities import avoid
from hpc_abc.models.cardiac.solving import solve

CELLS, BEATS, SPREAD = 16, 3, 0.4
CANDIDATES, FAILURES = 256, 4  # of these many cells, at most these few on which we fail are tried too
# Tried in turn: (tolerance, whether in single precision).
SETTINGS = ((1e-3, True), (2e-4, True), (1e-3, False), (1e-4, False), (1e-6, False))
APD90_ERROR, TRACE_ERROR = 0.004, 0.5  # allowed: relative, and in mV on average over the beat
TIGHT = 1e-8  # LSODA's relative tolerance
SMALLEST_SIZE = 2.0**-40


class _Model:
    """The right-hand side in double precision, on rows of: states, rates, first states, pace, factors."""

    def __init__(self, equations: Equations, factors: int) -> None:
        graph, size = Graph(), len(equations.rates)
        offsets = {"state": 0, "pace": 3 * size, "factor": 3 * size + 1}
        potential = avoid(graph.input("row", 0), equations.singularities, DOUBLE_MARGIN)

        def source(kind: str, place: int) -> Node:
            return potential if (kind, place) == ("state", 0) else graph.input("row", offsets[kind] + place)

        nodes = thaw(graph, equations.nodes, source)
        routine = {row: nodes[i] for row, i in enumerate(equations.rates + equations.initial, size)}
        self._library = machine.Library(machine.assemble({"rates": ([routine], machine.SCALAR)}))
        self._function: Callable[..., None] = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
            self._library.address("rates")
        )
        rows = np.zeros(3 * size + 1 + factors)
        self._address = rows.ctypes.data
        self._y, self._rates, self._initial, self.pace, self._factors = np.split(
            rows, [size, 2 * size, 3 * size, 3 * size + 1]
        )

    def rates(self, y: np.ndarray, _: float = 0.0) -> np.ndarray:
        self._y[:] = y
        self._function(self._address)
        return self._rates

    def start(self, factors: np.ndarray) -> np.ndarray:
        self._factors[:] = factors
        self._function(self._address)
        return self._initial.copy()


def _phases(stimulus: Stimulus) -> list[tuple[float, np.ndarray]]:
    """The pacing signal and sampling times of a pulse and of its recovery. Early times are dense."""
    rest = stimulus.period - stimulus.duration
    pulse, recovery = np.linspace(0, stimulus.duration, 200), rest * np.linspace(0, 1, 3000) ** 2
    return [(stimulus.level, pulse), (0.0, stimulus.duration + recovery)]


def _tight_beat(model: _Model, stimulus: Stimulus, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states and dV/dt along the last beat."""
    y, beat = model.start(factors), _phases(stimulus)
    floor = 1e-3 * TIGHT * np.clip(abs(y), 1e-4, 1)
    earlier = [(0.0, np.array([0, stimulus.start]))] + [(pace, t[[0, -1]]) for pace, t in beat] * (BEATS - 1)
    paths, slopes = [], []
    for pace, t in earlier + beat:
        model.pace[0] = pace
        with warnings.catch_warnings(action="error", category=ODEintWarning):
            paths.append(odeint(model.rates, y, t, rtol=TIGHT, atol=floor, mxstep=50_000))
        slopes.append([model.rates(state)[0] for state in paths[-1]])
        y = paths[-1][-1]
    return np.vstack(paths[-2:]), np.concatenate(slopes[-2:])


def tight(
    equations: Equations, stimulus: Stimulus, factors: np.ndarray
) -> tuple[Beats, np.ndarray, np.ndarray]:
    """The last beats by LSODA, the times of their traces, and the largest magnitude of each state."""
    model, times = _Model(equations, factors.shape[1]), np.concatenate([t for _, t in _phases(stimulus)])
    biomarkers = np.full((len(factors), len(BIOMARKERS)), np.nan)
    flaws = np.full(len(factors), int(Flaw.SOLVER_FAILED))
    traces = np.full((len(factors), len(times)), np.nan)
    sizes = np.full(len(equations.rates), SMALLEST_SIZE)
    for cell, row in enumerate(factors):
        try:
            states, slopes = _tight_beat(model, stimulus, row)
        except ODEintWarning:
            continue
        if np.isfinite(states).all():
            traces[cell], sizes = states[:, 0], np.maximum(sizes, abs(states).max(axis=0))
            flaws[cell] = measure_samples(times, traces[cell], slopes, model.start(row)[0], biomarkers[cell])
    return judge(biomarkers, flaws, traces, VERDICTS), times, sizes


def _agrees(ours: Beats, exact: Beats, times: np.ndarray) -> np.ndarray:
    duration = abs(ours.biomarkers[:, APD90] / exact.biomarkers[:, APD90] - 1)
    voltage = np.trapezoid(abs(ours.traces - exact.traces), times) / times[-1]
    return (ours.status == exact.status) & ~(duration > APD90_ERROR) & (voltage < TRACE_ERROR)


def candidates(scaled: int) -> np.ndarray:
    """The file's own cell, then others with factors in 1 ± SPREAD."""
    factors = np.random.default_rng(0).uniform(1 - SPREAD, 1 + SPREAD, (CANDIDATES if scaled else 1, scaled))
    factors[0] = 1
    return factors


def _fails_needlessly(equations: Equations, stimulus: Stimulus, solver: Solver, scaled: int) -> bool:
    """Whether it fails on a cell that LSODA can solve. An overflow may be too rare for the trial cells."""
    factors = candidates(scaled)
    flaws = solve(equations, solver, stimulus, factors, BEATS, np.empty(0))[1]
    failed = factors[flaws == Flaw.SOLVER_FAILED][:FAILURES]
    return len(failed) > 0 and bool(np.isfinite(tight(equations, stimulus, failed)[0].traces).any())


def choose_solver(equations: Equations, stimulus: Stimulus, scaled: int) -> Solver:
    """The first of SETTINGS that agrees with the tight solution."""
    factors = candidates(scaled)[:CELLS]
    exact, times, largest = tight(equations, stimulus, factors)
    solved = np.isfinite(exact.traces[:, 0])
    if not solved[0]:
        raise InputError(
            "its equations cannot be integrated from its initial state: they give NaN or diverge."
        )
    sizes = tuple((2 ** np.round(np.log2(largest))).tolist())  # rounded, so that all machines find the same
    misses: dict[Solver, set[int]] = {}
    for solver in (Solver(sizes, *setting) for setting in SETTINGS):
        if solver.single and _fails_needlessly(equations, stimulus, solver, scaled):
            continue
        ours = judge(*solve(equations, solver, stimulus, factors, BEATS, times), VERDICTS)
        misses[solver] = set(np.flatnonzero(solved & ~_agrees(ours, exact, times)))
        if not misses[solver]:
            return solver
    # One varied cell may lie at a threshold, where even the finest setting and LSODA part ways.
    lasting = misses[solver]
    if len(lasting) > 1 or 0 in lasting:
        raise InputError(
            f"it cannot be integrated accurately: at the finest setting, {len(lasting)} of {solved.sum()} "
            "trial cells still differ from a tight solution. Its beats may be chaotic."
        )
    return next(solver for solver, missed in misses.items() if missed <= lasting)
