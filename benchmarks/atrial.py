"""Atrial cells a second on one thread, against Myokit with CVODES at its default tolerances.

Myokit needs a C compiler and the SUNDIALS headers (Debian: libsundials-dev). Our time includes
the biomarkers; Myokit's includes no logging at all. `--accuracy` also scores both against tight CVODES runs.
"""

import argparse
import sys
import time

import myokit
import numpy as np

from benchmarks.cardiac import parse_with_peer
from hpc_abc.models import atrial
from hpc_abc.models.atrial.definitions import VERDICTS
from hpc_abc.models.cardiac.definitions import Flaw, judge
from hpc_abc.models.cardiac.measure import measure_samples

TARGET = 12
PERIOD, LAST_BEAT = 1000.0, 6500.0  # ms
GRID = np.r_[0:20000, 20000:1000000:50] / 1000  # ms


def new_peer() -> myokit.Simulation:
    return myokit.Simulation(*myokit.load(str(atrial.FILE))[:2])


def run_peer(peer: myokit.Simulation, factors: np.ndarray, **logging: object) -> myokit.DataLog | None:
    peer.reset()
    for name, factor in zip(atrial.FACTORS, factors, strict=False):
        peer.set_constant(f"cell.{name}", factor)
    try:
        return peer.run(LAST_BEAT + PERIOD, **logging)
    except myokit.SimulationError:
        return None


def peer_seconds(peer: myokit.Simulation, factors: np.ndarray) -> float:
    """NaN if CVODES fails, as Myokit then takes long to word the error."""
    start = time.process_time()
    failed = run_peer(peer, factors, log=myokit.LOG_NONE) is None
    return np.nan if failed else time.process_time() - start


def peer_cells(peer: myokit.Simulation, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    biomarkers, flaws = np.full((len(factors), 7), np.nan), np.full(len(factors), int(Flaw.SOLVER_FAILED))
    for i, row in enumerate(factors):
        log = run_peer(peer, row, log=["cell.V", "dot(cell.V)"], log_times=LAST_BEAT + GRID)
        if log is not None:
            v, slope = np.array(log["cell.V"]), np.array(log["dot(cell.V)"])
            flaws[i] = measure_samples(GRID, v, slope, v[0], biomarkers[i])
    return judge(biomarkers, flaws, np.empty(0), VERDICTS)[:2]


def compare_accuracy(peer: myokit.Simulation, factors: np.ndarray) -> None:
    solvers = {"Myokit, default": peer_cells(peer, factors)}
    for accuracy in ("production", "fine"):
        solvers[f"hpc_abc, {accuracy}"] = atrial.simulate(factors, accuracy=accuracy)[:2]
    peer.set_tolerance(1e-10, 1e-8)
    exact, exact_statuses = peer_cells(peer, factors)
    print(f"{len(factors)} cells, of which CVODES at 1e-10/1e-8 rejects {np.count_nonzero(exact_statuses)}")
    for name, (biomarkers, statuses) in solvers.items():
        median, high = np.nanpercentile(100 * abs(biomarkers[:, 2] / exact[:, 2] - 1), [50, 95])
        changed = np.count_nonzero(statuses != exact_statuses)
        print(f"{name}: APD90 error {median:.3f}% (median), {high:.2f}% (95th); {changed} statuses differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=200, help="in each of three rounds")
    parser.add_argument("--accuracy", action="store_true")
    arguments = parse_with_peer(parser)
    rounds = np.random.default_rng(0).uniform(0, 2, (3, arguments.cells, 11))
    peer = new_peer()
    atrial.biomarkers(rounds[0, :1])

    our_times, their_times = [], []
    for factors in rounds:
        start = time.process_time()
        atrial.biomarkers(factors)
        our_times.append((time.process_time() - start) / len(factors))
        their_times += [peer_seconds(peer, row) for row in factors]
    ours, theirs = np.mean(our_times), np.nanmean(their_times)
    print(f"hpc_abc {1 / ours:.0f} cells/s, Myokit {1 / theirs:.1f} (SUNDIALS {myokit.Sundials.version()})")
    print(f"Myokit failed on {np.isnan(their_times).sum()} of {len(their_times)} cells, which are not timed")
    print(f"ratio {theirs / ours:.1f} (target {TARGET})")
    if arguments.accuracy:
        compare_accuracy(peer, rounds[0])
    sys.exit(int(theirs / ours < TARGET))


if __name__ == "__main__":
    main()
