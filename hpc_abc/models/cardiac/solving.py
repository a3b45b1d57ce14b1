"""Compile a model's step, once, and run cells through it."""

import functools
import struct

import llvmlite
import numpy as np

from hpc_abc.models.cardiac import machine, pacing, rosenbrock
from hpc_abc.models.cardiac.cache import cached
from hpc_abc.models.cardiac.definitions import BIOMARKERS, Equations, Flaw, Solver, Stimulus

_HEADER = struct.Struct("qq")  # the program's rows and starts, ahead of its object file


def _assemble(equations: Equations, solver: Solver) -> bytes:
    program = rosenbrock.program(equations, solver)
    functions = {
        "prepare": ([program.prepare], machine.SCALAR),
        "attempt": (program.attempt, machine.SINGLES if solver.single else machine.DOUBLES),
    }
    return _HEADER.pack(program.rows, program.starts) + machine.assemble(functions)


@functools.lru_cache(maxsize=32)
def _compiled(equations: Equations, solver: Solver) -> tuple[machine.Library, int, int]:
    key = (equations, solver, machine.host(), llvmlite.__version__)
    content = cached(key, lambda: _assemble(equations, solver))
    rows, starts = _HEADER.unpack_from(content)
    return machine.Library(content[_HEADER.size :]), rows, starts


def solve(
    equations: Equations,
    solver: Solver,
    stimulus: Stimulus,
    factors: np.ndarray,
    beats: int,
    times: np.ndarray,
    both: bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The biomarkers, flaws and traces of each cell's last beat. Times are ms from its stimulus.

    With `both`, the flaws of the beat before count too.
    """
    library, rows, starts = _compiled(equations, solver._replace(tolerance=0.0))  # that is not in the code
    dtype = np.float32 if solver.single else np.float64
    biomarkers = np.full((len(factors), len(BIOMARKERS)), np.nan)
    flaws = np.full(len(factors), int(Flaw.SOLVER_FAILED))
    traces = np.full((len(factors), len(times)), np.nan)
    addresses = library.address("prepare"), library.address("attempt")
    task = pacing.Task(
        *addresses, np.array(factors, float, order="C"), beats, stimulus, solver.tolerance, times, both
    )
    pacing.pace(task, pacing.new_group(rows, starts, factors.shape[1], dtype), biomarkers, flaws, traces)
    return biomarkers, flaws, traces
