"""Published cell models against Myokit with CVODES: the time to load, the error in APD90, and cells a second.

Each constant that looks like a conductance or a largest rate is varied by ±40%. The speed is against Myokit's
default tolerances with no logging, while ours includes the biomarkers. The error is against CVODES at
tolerances of 1e-10 and 1e-8, over the cells that we call normal.
Myokit needs a C compiler and the SUNDIALS headers (Debian: libsundials-dev).
"""

import argparse
import hashlib
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import myokit
import myokit.formats
import numpy as np
from myokit.lib import guess

from benchmarks import reference
from benchmarks.commands import measure
from hpc_abc.models import cardiac

BEATS, SPREAD = 5, 0.4
MEDIAN_RATIO, WORST_RATIO, SHARE_WITHIN, COLD_SECONDS, WARM_SECONDS = 10, 4, 0.95, 60, 3
CONDUCTANCE = re.compile(
    r"(g|p)_?(bar|max)?_?(na|ca|k|to|t|sus|b|p|f|cl)\w*|\w*(nak|naca|ncx|up)_?(max|bar)|k_?naca|v_?max_?up|v_?rel",
    re.IGNORECASE,
)


def open_model(path: Path) -> tuple[myokit.Model, myokit.Protocol]:
    if path.suffix == ".mmt":
        return myokit.load(str(path))[:2]
    model = myokit.formats.importer("cellml").model(str(path))
    return model, guess.remove_embedded_protocol(model)


def conductances(path: Path) -> list[str]:
    constants = open_model(path)[0].variables(const=True)
    return [v.qname() for v in constants if CONDUCTANCE.fullmatch(v.name()) and v.is_literal() and v.eval()]


class Peer:
    """Myokit's simulation of a file, in ms and mV."""

    def __init__(self, path: Path, scale: list[str]) -> None:
        model, protocol = open_model(path)
        self.potential = guess.membrane_potential(model)
        self.ms = float(myokit.Unit.conversion_factor(model.time_unit() or myokit.units.ms, myokit.units.ms))
        self.values = {name: model.get(name).eval() for name in scale}
        self.period, self.start = protocol.head().period(), protocol.head().start()
        self.simulation = myokit.Simulation(model, protocol)

    def run(self, factors: np.ndarray, extra: float = 0.0, **logging: object) -> myokit.DataLog | None:
        self.simulation.reset()
        for (name, value), factor in zip(self.values.items(), factors, strict=True):
            self.simulation.set_constant(name, value * factor)
        try:
            return self.simulation.run(BEATS * self.period + extra, **logging)
        except myokit.SimulationError:
            return None

    def seconds(self, factors: np.ndarray) -> float:
        """NaN if CVODES fails, as Myokit then takes long to word the error."""
        start = time.process_time()
        failed = self.run(factors, log=myokit.LOG_NONE) is None
        return np.nan if failed else time.process_time() - start

    def apd90(self, factors: np.ndarray) -> float:
        """By the definition in the docs, worked out apart from the product's code. NaN if there is none."""
        t = np.r_[0:20:0.005, 20 : self.period * self.ms : 0.25]
        name, onset = self.potential.qname(), self.start + (BEATS - 1) * self.period
        log = self.run(factors, self.start, log=[name], log_times=onset + t / self.ms)
        if log is None:
            return np.nan
        v = np.array(log[name]) * float(myokit.Unit.conversion_factor(self.potential.unit(), myokit.units.mV))
        peak = np.argmax((np.maximum.accumulate(v) - v >= 0.1) & (np.maximum.accumulate(v) >= -30))
        level = v[0] + 0.1 * (v[: peak + 1].max() - v[0])
        last = np.flatnonzero(v >= level)[-1]
        if peak == 0 or last + 1 == len(t):
            return np.nan
        return np.interp(level, v[[last + 1, last]], t[[last + 1, last]]) - t[np.gradient(v, t).argmax()]


def exact_apd90(peer: Peer, path: Path, factors: np.ndarray) -> np.ndarray:
    """Slow, so kept in the temporary folder."""
    key = hashlib.sha256(path.read_bytes() + factors.tobytes() + repr(peer.values).encode()).hexdigest()[:16]
    saved = Path(tempfile.gettempdir()) / f"hpc_abc-cvodes-{key}.npy"
    if not saved.exists():
        peer.simulation.set_tolerance(1e-10, 1e-8)
        np.save(saved, [peer.apd90(row) for row in factors])
    return np.load(saved)


def first_result_seconds(path: Path, scale: list[str], cache: str) -> float:
    """CPU time of a new process, imports included."""
    code = "import sys; from hpc_abc.models import cardiac; cardiac.load(sys.argv[1], sys.argv[2:])"
    code += f".simulate([1] * {len(scale)})"
    return measure([sys.executable, "-Wignore", "-c", code, path, *scale], NUMBA_CACHE_DIR=cache).cpu


def compare(path: Path, cells: int) -> tuple[float, bool]:
    """The ratio of speeds, and whether the other targets are met."""
    scale = conductances(path)
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (first_result_seconds(path, scale, cache) for _ in range(2))
    cell, peer = cardiac.load(path, scale), Peer(path, scale)
    factors = np.random.default_rng(1).uniform(1 - SPREAD, 1 + SPREAD, (max(cells, 320), len(scale)))
    cell.warm_up()
    start = time.process_time()
    ours = cell.simulate(factors, BEATS)
    seconds = (time.process_time() - start) / len(factors)
    ratio = np.nanmean([peer.seconds(row) for row in factors[:30]]) / seconds

    exact, normal = exact_apd90(peer, path, factors[:cells]), ours.status[:cells] == 0
    errors = abs(ours.biomarkers[:cells, 2] / exact - 1)[normal]
    within = np.mean(errors < 0.01)
    print(
        f"| {path.name} | {len(cell.equations.rates)} | {len(scale)} | {1 / seconds:,.0f} | {ratio:.0f}× "
        f"| {normal.sum()} | {within:.0%} | {np.median(errors):.3%} | {errors.max():.2%} "
        f"| {cold:.0f} s | {warm:.1f} s |",
        flush=True,
    )
    return ratio, within >= SHARE_WITHIN and cold < COLD_SECONDS and warm < WARM_SECONDS


def parse_with_peer(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("--sundials", type=Path, help="a prefix with include/ and lib/, such as a conda one")
    arguments = parser.parse_args()
    if arguments.sundials:
        myokit.SUNDIALS_INC = [str(arguments.sundials.resolve() / "include")]
        myokit.SUNDIALS_LIB = [str(arguments.sundials.resolve() / "lib")]
    warnings.filterwarnings("ignore", "CVODES")  # its failures are counted instead
    warnings.filterwarnings("ignore", ".*changes nothing")  # constants are picked by their names alone
    return arguments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: those in $HPC_ABC_REFERENCE/cardiac")
    parser.add_argument("--cells", type=int, default=100, help="how many are compared with tight CVODES runs")
    arguments = parse_with_peer(parser)
    folder = (reference.folder() or Path()) / "cardiac"
    files = arguments.files or sorted([*folder.glob("*.mmt"), *folder.glob("*.cellml")])
    if not files:
        parser.error("name some model files, or set HPC_ABC_REFERENCE")
    print(
        "| File | States | Varied | Cells/s | ÷ Myokit | Normal | In 1% | Median | Largest | New | Cached |"
    )
    ratios, met = zip(*(compare(path, arguments.cells) for path in files), strict=True)
    print(
        f"median {np.median(ratios):.0f}× (target {MEDIAN_RATIO}), worst {min(ratios):.0f}× ({WORST_RATIO})"
    )
    sys.exit(int(not (all(met) and np.median(ratios) >= MEDIAN_RATIO and min(ratios) >= WORST_RATIO)))


if __name__ == "__main__":
    main()
