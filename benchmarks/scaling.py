"""Strong and weak scaling of the default study, and its cost against the size of the cohort.

python -m benchmarks.scaling --ranks 1,2 --donors 48                 target: 1.8 times one process
python -m benchmarks.scaling --ranks 1,2,4,8 --donors 4 --weak       4 donors for each rank
python -m benchmarks.scaling --ranks 2 --donors 48,480               target: within 10%, checkpoints under 2%
python -m benchmarks.scaling --ranks 32 --donors 48 --sleep 0.02     emulation; target: 90% efficiency
"""

import argparse
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

from benchmarks.scaling_point import MPIRUN, measure
from hpc_abc.files.tables.export import to_text


def counts(text: str) -> list[int]:
    return sorted(map(int, text.split(",")))


def row(point: SimpleNamespace, first: SimpleNamespace, emulated: bool) -> dict[str, float]:
    # One process would take the sum of the sleeps. Real work is compared with the first point.
    slept = point.simulation_seconds + point.step_seconds
    alone = slept if emulated else first.seconds * first.ranks * point.donors / first.donors
    return {
        "ranks": point.ranks,
        "donors": point.donors,
        "seconds": point.seconds,
        "s/donor": point.seconds / point.donors,
        "speed-up": alone / point.seconds,
        "efficiency %": 100 * alone / point.seconds / point.ranks,
        "busy %": 100 * slept / point.sampling_seconds / point.ranks,
        "master %": 100 * point.routing_cpu / point.sampling_seconds,
        "checkpoints %": 100 * point.saving_seconds / point.seconds,
    }


def plot(table: pd.DataFrame, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = {"speed-up": "speed-up", "efficiency %": "efficiency (%)", "master %": "master's share (%)"}
    for axes, (column, label) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.plot(table["ranks"], table[column], "o-")
        if column == "speed-up":
            axes.plot(table["ranks"], table["ranks"], ":", color="grey", label="ideal")
            axes.legend(frameon=False)
        axes.set_xscale("log", base=2)
        axes.set_xticks(table["ranks"], table["ranks"])
        axes.set(xlabel="ranks", ylabel=label, ylim=(0, 1.1 * axes.get_ylim()[1]))
    figure.suptitle(title)
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ranks", type=counts, default=[1, 2])
    parser.add_argument("--donors", type=counts, default=[6])
    parser.add_argument("--weak", action="store_true", help="--donors is for each rank")
    parser.add_argument("--particles", type=int, default=510)
    parser.add_argument("--sleep", type=float, default=0, help="emulate, with simulations of this mean time")
    parser.add_argument("--launcher", default=MPIRUN, help='for example "srun --mpi=pmix"')
    parser.add_argument("--plot", type=Path, default=Path("results/scaling.png"))
    args = parser.parse_args()

    points = [
        measure(
            ranks, donors * (ranks if args.weak else 1), args.particles, args.sleep, launcher=args.launcher
        )
        for donors in args.donors
        for ranks in args.ranks
    ]
    table = pd.DataFrame([row(point, points[0], bool(args.sleep)) for point in points])
    work = f"EMULATION, sleeping {1e3 * args.sleep:g} ms on average" if args.sleep else "the default study"
    title = f"{'Weak' if args.weak else 'Strong'} scaling: {work}, {args.particles} particles"
    print(title, to_text(table), sep="\n")
    print("busy: time in tasks, while sampling. master: its CPU time outside simulations, while sampling.")
    print("checkpoints: with more than 16 ranks a thread writes them, and no rank waits.")
    args.plot.parent.mkdir(parents=True, exist_ok=True)
    plot(table.tail(len(args.ranks)), title, args.plot)
    print(f"The plot is in {args.plot}.")


if __name__ == "__main__":
    main()
